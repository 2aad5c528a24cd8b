//! The options of a corpus, and the steps that build one. They include collocation detection by
//! normalized pointwise mutual information (NPMI; Bouma, 2009).

use std::ops::ControlFlow;

use super::{
    Corpus, CountLevel, Vectorizer, assemble_matrix, count_terms, language::choose_tokenizer,
    with_str_slice,
};
use crate::{
    CscMatrix, Progress, ProgressMonitor, Result, Stage, TermDocMatrix, Tokenizer, Vocabulary,
    Weighting, error::check_argument, limits::ABSENT_ID, matrix::TermWeights,
    vocabulary::PruningRules,
};

/// The term count of [`CorpusBuilder::for_lsi`], which bounds U for any number of documents.
const MAX_LSI_TERM_COUNT: usize = 1 << 17;

/// The options of a [`Corpus`]. By default every term is kept, with its raw counts.
///
/// A term must pass every bound on its document frequency, and bounds are inclusive.
///
/// ```
/// use lsi::{Corpus, Language, Tokenizer, Weighting};
///
/// let corpus = Corpus::builder()
///     .tokenizer(Tokenizer::for_language(Language::English))
///     .min_documents(2)
///     .max_document_fraction(0.9)
///     .weighting(Weighting::LogEntropy)
///     .build(["Graphs of trees", "A graph and its minors", "Graph minors", "Tree graphs"])?;
/// assert!(corpus.vocabulary().iter().eq(["minor", "tree"]));
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CorpusBuilder {
    pub(crate) tokenizer: Tokenizer,
    /// Whether `tokenizer` is replaced by that of the texts' language.
    pub(crate) detects_language: bool,
    pub(crate) collocations: Option<CollocationCriteria>,
    pub(crate) pruning: PruningRules,
    pub(crate) weighting: Weighting,
    pub(crate) monitor: ProgressMonitor,
}

impl Corpus {
    /// Builds a corpus with the raw counts of every word. A document's id is its index in `texts`.
    ///
    /// # Errors
    /// [`TooLarge`](crate::Error::TooLarge) for more than 2²⁸ documents or terms.
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::builder().build(texts)
    }

    /// Builds a corpus that is ready for [`Lsi::fit`](crate::Lsi::fit), with the choices of
    /// [`CorpusBuilder::for_lsi`]: language, stop words, stems, pruning and weights.
    ///
    /// ```
    /// let corpus = lsi::Corpus::for_lsi(["Die Häuser der Stadt", "Das Haus ist in der Stadt"])?;
    /// assert!(corpus.vocabulary().iter().eq(["haus", "stadt"]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`TooLarge`](crate::Error::TooLarge) for more than 2²⁸ documents or terms.
    pub fn for_lsi(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::builder().for_lsi().build(texts)
    }

    /// Returns a builder, to set the tokenizer, pruning and weighting.
    pub fn builder() -> CorpusBuilder {
        CorpusBuilder::default()
    }
}

impl CorpusBuilder {
    /// Makes the choices that an [`Index`](crate::Index) makes for its latent space. Each applies
    /// unless its own option changes the default.
    ///
    /// | option | choice |
    /// |---|---|
    /// | [`tokenizer`](Self::tokenizer) | the stop words and stemmer of the language that is detected in the texts, and the stop words of any other that a twentieth of them are in. Stop words are kept if there are no other words. |
    /// | [`weighting`](Self::weighting) | [`PowerIdf`](Weighting::PowerIdf) |
    /// | [`min_documents`](Self::min_documents) | a term must occur twice, in any documents. All are kept for up to 100 documents, or if most entries of the matrix would be lost. |
    /// | [`max_terms`](Self::max_terms) | 131,072 |
    ///
    /// ```
    /// let builder = lsi::Corpus::builder().for_lsi().min_documents(2);
    /// let corpus = builder.build(["The cats sat", "A cat and a dog"])?;
    /// assert!(corpus.vocabulary().iter().eq(["cat"]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn for_lsi(mut self) -> Self {
        self.detects_language = self.tokenizer == Tokenizer::default();
        if self.weighting == Weighting::Counts {
            self.weighting = Weighting::PowerIdf;
        }
        self.pruning.prunes_hapaxes = true;
        self.pruning.max_terms.get_or_insert(MAX_LSI_TERM_COUNT);
        self
    }

    /// Sets the tokenizer that splits text into terms.
    pub fn tokenizer(mut self, tokenizer: Tokenizer) -> Self {
        (self.tokenizer, self.detects_language) = (tokenizer, false);
        self
    }

    /// Sets the scheme that converts counts to weights.
    pub fn weighting(mut self, weighting: Weighting) -> Self {
        self.weighting = weighting;
        self
    }

    /// Keeps the terms that are in `count` documents or more.
    pub fn min_documents(mut self, count: usize) -> Self {
        self.pruning.min_doc_freq = Some(count);
        self
    }

    /// Keeps the terms that are in `count` documents or fewer.
    pub fn max_documents(mut self, count: usize) -> Self {
        self.pruning.max_doc_freq = Some(count);
        self
    }

    /// Keeps the terms that are in at least this `fraction` of the documents, from 0 to 1.
    pub fn min_document_fraction(mut self, fraction: f64) -> Self {
        self.pruning.min_document_fraction = Some(fraction);
        self
    }

    /// Keeps the terms that are in at most this `fraction` of the documents, from 0 to 1.
    pub fn max_document_fraction(mut self, fraction: f64) -> Self {
        self.pruning.max_document_fraction = Some(fraction);
        self
    }

    /// Of the terms that pass the other rules, keeps the `n` with the highest collection frequency.
    /// Ties are broken by byte order.
    pub fn max_terms(mut self, n: usize) -> Self {
        self.pruning.max_terms = Some(n);
        self
    }

    /// Makes a phrase of each bigram that occurs at least `min_count` times, scores at least
    /// `min_score` and contains no stop word.
    ///
    /// The score is normalized pointwise mutual information (NPMI), ln(p(ab) / (p(a) p(b))) /
    /// −ln p(ab): 0 for independent words, and 1 for words that only occur together. 5 and 0.5 suit
    /// most collections. The phrases are added to [`Corpus::tokenizer`], which can be reused for
    /// another corpus or an index.
    ///
    /// ```
    /// let texts = ["One Piece is long", "I read One Piece", "is One Piece good"];
    /// let corpus = lsi::Corpus::builder().learn_phrases(3, 0.5).build(texts)?;
    /// assert_eq!(corpus.tokenizer().tokenize("One Piece fans"), ["one piece", "fans"]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn learn_phrases(mut self, min_count: usize, min_score: f64) -> Self {
        self.collocations = Some(CollocationCriteria {
            min_count,
            min_score,
        });
        self
    }

    /// Passes `callback` the number of documents done in the stages
    /// [`Counting`](crate::Stage::Counting), [`Sorting`](crate::Stage::Sorting) and
    /// [`Weighting`](crate::Stage::Weighting). Returning `Break` cancels. Learning phrases adds a
    /// second counting pass.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// let builder = lsi::Corpus::builder().on_progress(|_| ControlFlow::Break(()));
    /// assert!(matches!(builder.build(["tea"]), Err(lsi::Error::Cancelled)));
    /// ```
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.monitor = ProgressMonitor::new(callback);
        self
    }

    /// Counts, prunes and weights `texts`. A document's id is its index in `texts`.
    ///
    /// # Errors
    /// - [`EmptyVocabulary`](crate::Error::EmptyVocabulary) names a rule that removed the last term.
    /// - [`InvalidArgument`](crate::Error::InvalidArgument) for a fraction or score out of range.
    /// - [`TooLarge`](crate::Error::TooLarge) for more than 2²⁸ documents or terms.
    /// - [`Cancelled`](crate::Error::Cancelled) if the progress callback returns `Break`.
    pub fn build(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Corpus> {
        with_str_slice(texts, |texts| self.build_from_strs(texts))
    }

    fn build_from_strs(&self, texts: &[&str]) -> Result<Corpus> {
        self.pruning.validate()?;
        if !self.detects_language {
            return self.build_with_tokenizer(&self.tokenizer, texts);
        }
        let tokenizer = choose_tokenizer(texts)?;
        let corpus = self.build_with_tokenizer(&tokenizer, texts)?;
        match corpus.vocabulary().is_empty() {
            true => self.build_with_tokenizer(&tokenizer.without_stop_words(), texts),
            false => Ok(corpus),
        }
    }

    fn build_with_tokenizer(&self, tokenizer: &Tokenizer, texts: &[&str]) -> Result<Corpus> {
        let monitor = &self.monitor;
        let tokenizer = match self.collocations {
            Some(criteria) => criteria.learn_phrases(tokenizer, texts, monitor)?,
            None => tokenizer.clone(),
        };

        let mut counted = count_terms(&tokenizer, texts, monitor, CountLevel::Stems)?;
        let mut pruned_terms = Vocabulary::default();
        if let Some(new_ids) = self.pruning.select_terms(&counted.vocabulary)? {
            counted.remap_ids(&new_ids);
            pruned_terms = counted.vocabulary.filter(|id| new_ids[id] == ABSENT_ID)?;
            counted.vocabulary = counted.vocabulary.filter(|id| new_ids[id] != ABSENT_ID)?;
        }
        let (term_count, document_count) = (counted.vocabulary.len(), texts.len() as u64);
        let report =
            |done_count| monitor.report(Stage::Weighting, done_count, Some(document_count));
        let (columns, weights) = if self.weighting == Weighting::Counts {
            // The counts are the weights, so they are assembled directly as `f64`.
            let columns = assemble_matrix(term_count, counted.workers, monitor)?;
            report(0)?;
            let no_counts = CscMatrix::<u32>::new(term_count);
            (columns, TermWeights::fit(self.weighting, &no_counts)?)
        } else {
            let counts = assemble_matrix(term_count, counted.workers, monitor)?;
            report(0)?;
            let weights = TermWeights::fit(self.weighting, &counts)?;
            report(0)?;
            (weights.apply_owned(counts)?, weights)
        };
        let matrix = TermDocMatrix::from_csc(columns);
        report(document_count)?;
        let vectorizer = Vectorizer {
            tokenizer,
            stems: counted.stems,
            vocabulary: counted.vocabulary,
            pruned_terms,
            weights,
        };
        Ok(Corpus { vectorizer, matrix })
    }
}

/// The minimum frequency and the minimum NPMI of a bigram that becomes a phrase.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CollocationCriteria {
    min_count: usize,
    min_score: f64,
}

impl CollocationCriteria {
    /// Returns `tokenizer` with the collocations of `texts` added as phrases.
    fn learn_phrases(
        self,
        tokenizer: &Tokenizer,
        texts: &[&str],
        monitor: &ProgressMonitor,
    ) -> Result<Tokenizer> {
        let (min_count, min_score) = (self.min_count as u64, self.min_score);
        let is_valid = (-1.0..=1.0).contains(&min_score);
        check_argument(is_valid, "min_score", min_score, "from -1 to 1")?;
        let bigram_tokenizer = tokenizer.for_phrase_candidates();
        let terms = count_terms(&bigram_tokenizer, texts, monitor, CountLevel::Terms)?.vocabulary;
        let get_count = |id| terms.frequency(id).expect("the id is in range");
        let candidates = (0..terms.len()).map(get_count).zip(terms.iter());
        let is_unigram = |(_, term): &(u64, &str)| tokenizer.split_pair(term).is_none();
        let unigrams = candidates.clone().filter(is_unigram);
        let word_count: u64 = unigrams.map(|(count, _)| count).sum();

        let get_score = |count, term| {
            let (a, b) = tokenizer.split_pair(term)?;
            let (a_count, b_count) = (get_count(terms.id(a)?), get_count(terms.id(b)?));
            Some(compute_npmi(count, a_count, b_count, word_count))
        };
        let frequent = candidates.filter(|&(count, _)| count >= min_count);
        let phrases = frequent.filter(|&(count, term)| get_score(count, term) >= Some(min_score));
        Ok(tokenizer.with_learned_phrases(phrases.map(|(_, term)| term)))
    }
}

/// Returns ln(p(ab) / (p(a) p(b))) / −ln p(ab), in a form that is exactly 1 for words that only
/// occur together. `pair_count < word_count`, so the divisor is positive.
fn compute_npmi(pair_count: u64, a_count: u64, b_count: u64, word_count: u64) -> f64 {
    let surprisal = |count: u64| (word_count as f64 / count as f64).ln();
    (surprisal(a_count) + surprisal(b_count)) / surprisal(pair_count) - 1.0
}
