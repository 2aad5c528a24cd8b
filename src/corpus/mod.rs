//! The vector space model: a tokenizer, its vocabulary and a weighted term-document matrix.

mod builder;
mod count;
mod extend;
mod keywords;
mod language;
mod vectorizer;

use std::{
    fmt,
    io::{Read, Write},
    path::Path,
};

pub use builder::CorpusBuilder;
pub(crate) use count::{CountLevel, count_documents};
use count::{assemble_matrix, count_terms};
pub(crate) use extend::TermRemapping;
pub(crate) use vectorizer::Vectorizer;

use crate::{
    CscMatrix, Neighbor, Result, SparseVector, TermDocMatrix, Tokenizer, Vocabulary, alloc,
    cosine::AllPairs,
    format::{self, Decoder, Encoder, FileKind, Persist, ensure_valid},
    parallel,
};

/// Documents as bags of words: their terms, their terms × documents matrix, and cosines.
///
/// The cosine of two vectors is a·b / (‖a‖ ‖b‖). Here it ranges from 0 (no common term) to 1.
/// An empty document scores 0 with everything.
///
/// ```
/// let corpus = lsi::Corpus::new([
///     "I love the One Piece manga because of the story.",
///     "I love the story and characters in One Piece.",
///     "One Piece is the best selling manga.",
/// ])?;
/// assert!((corpus.cosine(2, 0)? - 5.0 / 84f64.sqrt()).abs() < 1e-15);
/// assert_eq!(corpus.nearest_documents(2, 1)?[0].id, 0);
/// assert_eq!(corpus.search("best manga", 1)[0].id, 2);
///
/// assert_eq!(corpus.term_cosine("One", "Piece")?, 1.0);
/// let nearest = corpus.nearest_terms("best", 1)?;
/// assert_eq!(corpus.vocabulary().term(nearest[0].id), Some("is"));
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Clone)]
pub struct Corpus {
    pub(crate) vectorizer: Vectorizer,
    pub(crate) matrix: TermDocMatrix,
}

impl Corpus {
    /// The tokenizer, with any phrases that were learned.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.vectorizer.tokenizer
    }

    /// The terms, whose ids are the rows of the matrix.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vectorizer.vocabulary
    }

    /// The weights, terms × documents.
    pub fn matrix(&self) -> &TermDocMatrix {
        &self.matrix
    }

    /// The id of `word`, which is normalized and stemmed like text or, failing that, looked up
    /// verbatim. [`Lsi`](crate::Lsi) identifies terms by these ids.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["green tea"])?;
    /// assert_eq!(corpus.term_id("Tea")?, 1);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`UnknownTerm`](crate::Error::UnknownTerm) if `word` is not one term of the vocabulary.
    pub fn term_id(&self, word: &str) -> Result<usize> {
        self.vocabulary().resolve_word(self.tokenizer(), word)
    }

    /// The cosine of two documents.
    ///
    /// # Errors
    /// [`OutOfRange`](crate::Error::OutOfRange) if `a` or `b` is not a document id.
    pub fn cosine(&self, a: usize, b: usize) -> Result<f64> {
        self.matrix.cosine(a, b)
    }

    /// The `n` other documents nearest to `document`, as [`TermDocMatrix::nearest_documents`]
    /// ranks them.
    ///
    /// # Errors
    /// [`OutOfRange`](crate::Error::OutOfRange) if `document` is not a document id.
    pub fn nearest_documents(&self, document: usize, n: usize) -> Result<Vec<Neighbor>> {
        self.matrix.nearest_documents(document, n)
    }

    /// The cosine of two words' rows, which measures their co-occurrence in documents. Each word is
    /// resolved as by [`term_id`](Self::term_id).
    ///
    /// # Errors
    /// [`UnknownTerm`](crate::Error::UnknownTerm) if `a` or `b` is not one term of the vocabulary.
    pub fn term_cosine(&self, a: &str, b: &str) -> Result<f64> {
        self.matrix
            .compute_term_cosine(self.term_id(a)?, self.term_id(b)?)
    }

    /// The `n` other terms nearest to `word`, best first. [`Vocabulary::term`] maps ids to text.
    ///
    /// # Errors
    /// [`UnknownTerm`](crate::Error::UnknownTerm) if `word` is not one term of the vocabulary.
    pub fn nearest_terms(&self, word: &str, n: usize) -> Result<Vec<Neighbor>> {
        self.matrix.find_nearest_terms(self.term_id(word)?, n)
    }

    /// Converts `text` to a column, with this corpus's terms and weights.
    ///
    /// Out-of-vocabulary words count in the vector's norm, and the vector lists them. Pruned words
    /// are dropped like stop words, so the text of a document yields exactly its column.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["tea", "bread"])?;
    /// let query = "tea zorb quux flim";
    /// assert_eq!(corpus.vectorize(query).unknown_words(), ["zorb", "quux", "flim"]);
    /// assert!((corpus.text_cosine(query, 0)? - 0.5).abs() < 1e-15);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn vectorize(&self, text: &str) -> SparseVector {
        self.vectorizer.vectorize(text)
    }

    /// Converts `texts` to a terms × texts matrix, in parallel. Each column has the entries and
    /// cosines of [`vectorize`](Self::vectorize). Unknown words count in its norm but are not
    /// listed, and transposing, reweighting or writing a Matrix Market file discards them.
    /// [`Lsi::update_texts`](crate::Lsi::update_texts) adds them as new terms.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["tea", "bread"])?;
    /// let matrix = corpus.vectorize_all(["tea tea", "jam", "bread"])?;
    /// assert_eq!((matrix.terms(), matrix.documents()), (2, 3));
    /// assert!(matrix.triplets().eq([(1, 0, 2.0), (0, 2, 1.0)]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`TooLarge`](crate::Error::TooLarge) for more than 2²⁸ texts or distinct words.
    pub fn vectorize_all(
        &self,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<TermDocMatrix> {
        with_str_slice(texts, |texts| self.vectorizer.vectorize_all(texts))
    }

    /// The cosine of `text` with `document`.
    ///
    /// # Errors
    /// [`OutOfRange`](crate::Error::OutOfRange) if `document` is not a document id.
    pub fn text_cosine(&self, text: &str, document: usize) -> Result<f64> {
        self.matrix.vector_cosine(&self.vectorize(text), document)
    }

    /// The `n` documents nearest to `text`, as [`TermDocMatrix::search`] ranks them.
    ///
    /// The first search builds the matrix's transpose. If that allocation fails, the process
    /// aborts, as it does when a `Vec` cannot grow. [`TermDocMatrix::search`] returns an error
    /// instead.
    pub fn search(&self, text: &str, n: usize) -> Vec<Neighbor> {
        // The dimensions match, so only allocation can fail.
        alloc::unwrap_or_abort(self.matrix.search(&self.vectorize(text), n))
    }

    /// All-pairs similarity: each document's nearest neighbors, or the pairs above a threshold.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["ash oak elm", "fir", "elm oak ash"])?;
    /// let pairs = corpus.all_pairs().above(1.0).collect::<lsi::Result<Vec<_>>>()?;
    /// assert_eq!((pairs.len(), pairs[0].a, pairs[0].b), (1, 0, 2));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn all_pairs(&self) -> AllPairs<'_> {
        self.matrix.all_pairs()
    }

    /// Creates the corpus of a stream, whose matrix has no columns.
    pub(crate) fn without_documents(vectorizer: Vectorizer) -> Self {
        let matrix = TermDocMatrix::from_csc(CscMatrix::new(vectorizer.vocabulary.len()));
        Self { vectorizer, matrix }
    }

    /// Saves the corpus as one file, atomically: after a crash or a full disk, `path` holds either
    /// the complete old file or the complete new one.
    ///
    /// ```
    /// # let directory = tempfile::tempdir().unwrap();
    /// # let path = directory.path().join("drinks.lsi");
    /// lsi::Corpus::new(["green tea", "black tea"])?.save(&path)?;
    /// assert_eq!(lsi::Corpus::load(&path)?.cosine(0, 1)?, 0.5);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Io`](crate::Error::Io) if `path` cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        format::save(path.as_ref(), FileKind::Corpus, self)
    }

    /// Loads what [`save`](Self::save) wrote. The words of its documents keep their terms, even if
    /// this build has a different stemmer, stop list or Unicode version. Format 1 lacks the words
    /// of stemmed documents, so it needs the same stemmer for that.
    ///
    /// # Errors
    /// [`File`](crate::Error::File) if the file is missing, truncated, damaged, not an `lsi` file,
    /// newer or of another kind. [`Io`](crate::Error::Io) if it cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        format::load(path.as_ref(), FileKind::Corpus)
    }

    /// Writes the bytes of a saved file.
    ///
    /// ```
    /// let mut bytes = Vec::new();
    /// lsi::Corpus::new(["green tea"])?.write_to(&mut bytes)?;
    /// assert_eq!(lsi::Corpus::read_from(&bytes[..])?.vocabulary().len(), 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Io`](crate::Error::Io) if `writer` fails.
    pub fn write_to(&self, mut writer: impl Write) -> Result<()> {
        format::write_to(&mut writer, FileKind::Corpus, self)
    }

    /// Reads one saved corpus, and no byte after it.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn read_from(mut reader: impl Read) -> Result<Self> {
        format::read_from(&mut reader, FileKind::Corpus)
    }
}

impl fmt::Debug for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Corpus")
            .field("terms", &self.matrix.terms())
            .field("documents", &self.matrix.documents())
            .field("weighting", &self.vectorizer.weights.weighting())
            .field("tokenizer", self.tokenizer())
            .finish_non_exhaustive()
    }
}

/// Calls `callback` with `texts` as a slice, so that it is not generic and can use threads.
pub(crate) fn with_str_slice<R>(
    texts: impl IntoIterator<Item = impl AsRef<str>>,
    callback: impl FnOnce(&[&str]) -> Result<R>,
) -> Result<R> {
    let owned = alloc::collect_documents(texts)?;
    parallel::ensure_stack(|| callback(&alloc::collect(owned.iter().map(AsRef::as_ref))?))
}

/// `docs/format.md` has the layout.
impl Persist for Corpus {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.vectorizer.encode(out);
        self.matrix.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (vectorizer, matrix) = (Vectorizer::decode(input)?, TermDocMatrix::decode(input)?);
        let (row_count, column_count) = (matrix.terms(), matrix.documents() as u64);
        let vocabulary = &vectorizer.vocabulary;
        let (term_count, document_count) = (vocabulary.len(), vocabulary.document_count());
        // A corpus counted from a stream has no columns.
        ensure_valid!(
            row_count == term_count && [0, document_count].contains(&column_count),
            "matrix is {row_count} × {column_count} but vocabulary has {term_count} terms and \
             {document_count} documents"
        );
        for &weight in matrix.by_document().values() {
            ensure_valid!(weight > 0.0, "matrix weight {weight} is not positive");
        }
        Ok(Self { vectorizer, matrix })
    }
}
