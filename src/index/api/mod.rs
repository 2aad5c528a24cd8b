//! The public interface: [`Index`] with its construction, accessors and updates, and one file for
//! each other group of methods.

mod format1;
mod persist;
mod search;
mod similarity;

use std::{collections::BTreeSet, fmt, ops::ControlFlow};

pub use search::Query;

use super::{
    Document, DocumentBatch, DocumentTexts, IndexOptions, IndexWriter, Ranking, Snapshot,
    UpdateMode,
    writer::{self, commit::Checkpoints},
};
#[cfg(doc)]
use crate::Error;
use crate::{
    Language, Progress, ProgressMonitor, Result, Stage, Tokenizer, Vocabulary, limits,
    parallel::ensure_stack,
};

/// A collection of keyed documents to search, compare and update.
///
/// It ranks by a hybrid of BM25F and latent semantic indexing. It detects each document's
/// language, and needs no tuning at any size, including empty. It stores word counts, not the
/// texts. Any number of threads can search it concurrently, and a clone is cheap at any size and is
/// isolated from later changes.
///
/// ```
/// let mut index = lsi::Index::new([
///     ("kettle", "Boil fresh water for the tea"),
///     ("teapot", "Warm the pot, then add tea leaves"),
///     ("loaf", "Knead dough until smooth"),
/// ])?;
/// index.insert("oven", "Bake dough in a hot oven")?;
///
/// let hits = index.search("tea leaves", 10);
/// assert_eq!(hits[0].key, "teapot");
/// assert_eq!(index.related("loaf", 1)?[0].key, "oven");
/// assert!(index.keys().eq(["kettle", "teapot", "loaf", "oven"]));
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Clone)]
pub struct Index {
    options: IndexOptions,
    writer: IndexWriter,
    checkpoints: Checkpoints,
}

impl Index {
    fn from_snapshot(snapshot: Snapshot, options: IndexOptions) -> Self {
        Self {
            options,
            writer: IndexWriter::new(snapshot),
            checkpoints: Checkpoints::default(),
        }
    }

    fn snapshot(&self) -> &Snapshot {
        self.writer.get_snapshot(&self.options)
    }

    /// The number of documents.
    #[must_use]
    pub fn len(&self) -> usize {
        self.writer.document_count()
    }

    /// Whether there are no documents.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a document has this key.
    #[must_use]
    pub fn contains(&self, key: impl AsRef<str>) -> bool {
        self.writer.contains_key(key.as_ref())
    }

    /// Every key, in insertion order.
    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        let readers = self.snapshot().readers.iter();
        readers.flat_map(|reader| reader.alive_documents().map(|i| reader.segment.keys.get(i)))
    }

    /// The number of latent factors in the last fit.
    #[must_use]
    pub fn rank(&self) -> usize {
        self.snapshot().model.rank()
    }

    /// The tokenizer's language, or else the most frequent one detected in the documents. Each
    /// other script has a separate language. Detection is repeated as the collection changes.
    ///
    /// A document has this language unless it is clearly in [another](Document::language).
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "Die Häuser und der Garten sind nicht zu verkaufen")])?;
    /// assert_eq!(index.language(), Some(lsi::Language::German));
    /// assert_eq!(index.search("Haus", 1).len(), 1);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    #[must_use]
    pub fn language(&self) -> Option<Language> {
        let languages = &self.snapshot().classifier.languages;
        languages.supported.first().copied()
    }

    /// The tokenizer that the index was built with.
    #[must_use]
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.options.tokenizer
    }

    /// The scoring function.
    #[must_use]
    pub fn ranking(&self) -> Ranking {
        self.options.ranking
    }

    /// Sets the scoring function. Nothing is rebuilt.
    pub fn set_ranking(&mut self, ranking: Ranking) {
        self.options.ranking = ranking;
    }
}

impl Default for Index {
    /// An index with no documents and the default options.
    fn default() -> Self {
        let options = IndexOptions::default();
        Self::from_snapshot(Snapshot::empty(&options, Default::default()), options)
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index")
            .field("documents", &self.len())
            .field("rank", &self.rank())
            .field("ranking", &self.ranking())
            .field("drift", &self.drift())
            .finish_non_exhaustive()
    }
}

impl Index {
    /// Indexes `(key, text)` pairs with the default options.
    ///
    /// # Errors
    ///
    /// Those of [`IndexBuilder::build`], chiefly [`Error::DuplicateKey`].
    pub fn new(documents: impl IntoIterator<Item = impl Document>) -> Result<Self> {
        Self::builder().build(documents)
    }

    /// Returns a builder, to set other options.
    pub fn builder() -> IndexBuilder {
        IndexBuilder::default()
    }
}

/// The options of an [`Index`], from [`Index::builder`].
///
/// ```
/// use lsi::{Index, Language, Ranking, Tokenizer};
///
/// let index = Index::builder()
///     .tokenizer(Tokenizer::for_language(Language::English))
///     .ranking(Ranking::Lexical)
///     .build([("a", "The kettles are boiling"), ("b", "The bread is rising")])?;
/// assert_eq!(index.search("boiled kettle", 10)[0].key, "a");
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct IndexBuilder {
    options: IndexOptions,
}

impl IndexBuilder {
    /// Sets the language, which disables detection, or adds stop words.
    ///
    /// An index stores surface forms, split as by [`Tokenizer::split_compounds`]. It uses the
    /// stemmer to conflate them, and the stop list to down-weight them. A tokenizer with phrases or
    /// n-grams, or one that is [`pre_split`](Tokenizer::pre_split), is literal instead: only its
    /// exact terms match.
    pub fn tokenizer(mut self, tokenizer: Tokenizer) -> Self {
        self.options.tokenizer = tokenizer;
        self
    }

    /// Sets the scoring function. [`Index::set_ranking`] can change it later, at no cost.
    pub fn ranking(mut self, ranking: Ranking) -> Self {
        self.options.ranking = ranking;
        self
    }

    /// Sets the BM25F weight of each of a document's [`fields`](Document::fields), relative to 1
    /// for its text. The default is 3 for the first, the title, and 1 for any other.
    pub fn field_weights(mut self, weights: impl IntoIterator<Item = f64>) -> Self {
        self.options.field_weights = weights.into_iter().collect();
        self
    }

    /// Sets groups of words or phrases with the same meaning. They are saved with the index.
    ///
    /// A query that contains one, in any inflection, also matches the others of its group, at a
    /// slightly lower weight. Groups that overlap are not merged. An index has no positions, so a
    /// document matches a phrase by its longest word, and ranks higher with the others. Each
    /// of its words must occur in some document.
    /// [`require`](Query::require) and [`exclude`](Query::exclude) use only single words' synonyms,
    /// and the similarity of documents uses none.
    ///
    /// ```
    /// let index = lsi::Index::builder()
    ///     .synonyms([["sofa", "couch"], ["NYC", "New York"]])
    ///     .build([("a", "A green couch"), ("b", "Flights to New York")])?;
    /// assert_eq!(index.search("sofas", 1)[0].key, "a");
    /// assert_eq!(index.search("nyc", 1)[0].key, "b");
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn synonyms(
        mut self,
        groups: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Self {
        let groups = groups.into_iter().map(IntoIterator::into_iter);
        let groups = groups.map(|group| group.map(|s| s.as_ref().to_owned()).collect());
        self.options.synonyms = groups.collect();
        self
    }

    /// Fits at most `k` latent factors, 96 by default. A small collection may have a lower rank.
    pub fn rank(mut self, k: usize) -> Self {
        self.options.rank = Some(k);
        self
    }

    /// Whether an update refits the latent space when [`Index::drift`] reaches 1, as it does by
    /// default. If false, no update blocks on a fit, and the caller runs [`Index::refit`].
    pub fn auto_refit(mut self, auto_refit: bool) -> Self {
        self.options.auto_refit = auto_refit;
        self
    }

    /// Reports the stages [`Counting`](crate::Stage::Counting) and
    /// [`Fitting`](crate::Stage::Fitting) to `callback`, which can cancel them. The index keeps
    /// `callback` for its inserts and refits, but does not save it.
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.options.monitor = ProgressMonitor::new(callback);
        self
    }

    /// Indexes `(key, text)` pairs, or other [`Document`]s. The input or a text may be empty.
    ///
    /// # Errors
    ///
    /// - [`DuplicateKey`](Error::DuplicateKey) if two documents have the same key.
    /// - [`InvalidRank`](Error::InvalidRank) if [`rank`](Self::rank) is 0 or above 5,000.
    /// - [`InvalidArgument`](Error::InvalidArgument) for a field weight outside 0.001 to 1,000, or
    ///   a blank synonym.
    /// - [`Cancelled`](Error::Cancelled) if the progress callback cancels.
    /// - [`TooLarge`](Error::TooLarge) or [`OutOfMemory`](Error::OutOfMemory) if the input exceeds
    ///   the crate's limits or the available memory.
    /// - [`Lapack`](Error::Lapack) if the SVD fails.
    pub fn build(self, documents: impl IntoIterator<Item = impl Document>) -> Result<Index> {
        self.options.validate()?;
        DocumentTexts::with_collected(documents, |texts| build_index(texts, self.options))
    }
}

fn build_index(texts: DocumentTexts, options: IndexOptions) -> Result<Index> {
    let mut words = Vocabulary::default();
    let batch =
        DocumentBatch::from_texts(&texts, &options.tokenizer, &options.monitor, &mut words)?;
    drop(texts);
    let snapshot = Snapshot::from_batch(batch, &options)?;
    Ok(Index::from_snapshot(snapshot, options))
}

impl Index {
    /// Adds a document, or replaces the one that has this key. The next search sees it, including
    /// any new words.
    ///
    /// A replacement keeps the stored title, other fields and [given language](Document::language):
    /// to change them, use [`insert_all`](Self::insert_all). The replaced document moves to the end
    /// of the insertion order. If `key` already has the same word counts and the same leading
    /// words, nothing changes.
    ///
    /// An insert may trigger a refit: see [`drift`](Self::drift).
    ///
    /// ```
    /// let mut index = lsi::Index::new([("a", "ink pen"), ("b", "pen cap")])?;
    /// index.insert("c", "nib ink")?;
    /// assert_eq!(index.search("nib", 1)[0].key, "c");
    /// assert!(index.remove("c"));
    /// assert!(index.search("nib", 1).is_empty());
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`build`](self::IndexBuilder::build). The index is then unchanged.
    pub fn insert(&mut self, key: impl AsRef<str>, text: impl AsRef<str>) -> Result<()> {
        let (key, text, auto_refit) = (key.as_ref(), text.as_ref(), self.options.auto_refit);
        limits::check_shape(0, self.len() + 1)?;
        self.options.monitor.report(Stage::Counting, 0, Some(1))?;
        if !self.writer.try_buffer_insert(key, text, auto_refit) {
            self.apply_update(DocumentTexts::new(&[(key, text)])?, UpdateMode::ReplaceText)?;
        }
        Ok(())
    }

    /// Inserts many documents, or one with fields, in parallel and with at most one refit. Returns
    /// the number that were new or changed.
    ///
    /// ```
    /// let mut index = lsi::Index::new([("a", "ink pen"), ("b", "pen cap")])?;
    /// assert_eq!(index.insert_all([("a", "ink pen"), ("b", "lost cap"), ("c", "nib")])?, 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`build`](self::IndexBuilder::build). The index is then unchanged.
    pub fn insert_all(
        &mut self,
        documents: impl IntoIterator<Item = impl Document>,
    ) -> Result<usize> {
        DocumentTexts::with_collected(documents, |t| self.apply_update(t, UpdateMode::Upsert))
    }

    /// Makes the index contain exactly `documents`. Returns the number that it added, replaced or
    /// removed. An unchanged document is only tokenized.
    ///
    /// ```
    /// let mut index = lsi::Index::new([("a", "ink pen"), ("b", "pen cap")])?;
    /// assert_eq!(index.sync([("a", "ink pen"), ("c", "nib")])?, 2);
    /// assert!(index.keys().eq(["a", "c"]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`build`](self::IndexBuilder::build). The index is then unchanged.
    pub fn sync(&mut self, documents: impl IntoIterator<Item = impl Document>) -> Result<usize> {
        DocumentTexts::with_collected(documents, |t| self.apply_update(t, UpdateMode::Sync))
    }

    /// Removes a document, and returns whether it existed. It may trigger a refit.
    ///
    /// No later search returns the document or its words, and no saved file contains them: see
    /// [`save`](Self::save). Memory is reclaimed once a third of the documents are removed.
    pub fn remove(&mut self, key: impl AsRef<str>) -> bool {
        self.contains(&key) && self.remove_all([key]) > 0
    }

    /// Removes many documents, with at most one refit. Returns the number that existed.
    ///
    /// ```
    /// let mut index = lsi::Index::new([("a", "ink pen"), ("b", "pen cap"), ("c", "nib")])?;
    /// assert_eq!(index.remove_all(["a", "c", "z"]), 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn remove_all(&mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
        let snapshot = self.writer.flush_pending(&self.options);
        let ids = keys.into_iter().map(|key| snapshot.find_id(key.as_ref()));
        let ids = ids.flatten().collect();
        writer::remove_documents(snapshot, &self.options, ids)
    }

    /// How much the collection has changed since the latent space was fitted: 0 after a fit, and 1
    /// or more when a refit is due.
    ///
    /// A refit is due when the inserts reach an eighth of the fitted documents (approaching a
    /// quarter, above 10,000), or the removals a third. It is also due when a run of documents with
    /// many unknown words signals a new topic, and then each time that the run has grown by a
    /// fifth. If refits do not reduce its unknown words, as with random identifiers, each interval
    /// is four times the last.
    ///
    /// ```
    /// let mut index = lsi::Index::builder().auto_refit(false).build([("a", "ink pen")])?;
    /// index.insert("b", "pen cap")?;
    /// if index.drift() >= 1.0 {
    ///     index.refit()?;
    /// }
    /// assert_eq!(index.drift(), 0.0);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    #[must_use]
    pub fn drift(&self) -> f64 {
        self.snapshot().drift.level()
    }

    /// Detects the language and fits the latent space for the current documents. Every score then
    /// equals that of a bulk build of them, in the order of [`keys`](Self::keys).
    ///
    /// # Errors
    ///
    /// Those of [`build`](self::IndexBuilder::build), and [`File`](crate::Error::File) if the
    /// index was [opened](Self::open) from a damaged file. The index is then unchanged.
    pub fn refit(&mut self) -> Result<()> {
        let rebuilt = writer::rebuild_snapshot(self.snapshot(), &self.options, &BTreeSet::new())?;
        self.writer = IndexWriter::new(rebuilt);
        Ok(())
    }

    fn apply_update(&mut self, documents: DocumentTexts, mode: UpdateMode) -> Result<usize> {
        let snapshot = self.writer.flush_pending(&self.options);
        ensure_stack(|| writer::apply_update(snapshot, &self.options, documents, mode))
    }
}
