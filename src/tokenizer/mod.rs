//! Text analysis: turns text into terms.
//!
//! `token_stream` runs the pipeline on one window of a text at a time:
//! 1. `scanner` finds pretokens, the substrings that can be analyzed independently.
//! 2. `analysis_cache` applies the `rules` once to each distinct pretoken: `normalize`, `split`,
//!    stop word lookup and `stemming`. The resulting terms get ids from the `interner`.
//! 3. `phrases` are merged, stop words are removed, and `ngrams` are generated.

mod analysis_cache;
mod format1;
mod index_terms;
mod interner;
mod language;
mod language_detection;
mod ngrams;
mod normalize;
mod options;
mod persist;
mod phrases;
mod rules;
mod scanner;
mod split;
mod stem_recorder;
mod stem_table;
mod stemming;
#[cfg(test)]
mod tests;
mod token_stream;

use std::{convert::Infallible, fmt, ops::RangeInclusive, sync::Arc};

use analysis_cache::{AnalysisCache, ExpansionCache, LETTER_FLAG, STOP_FLAG, is_resolved};
pub(crate) use index_terms::for_each_word;
pub(crate) use interner::InlineString;
use interner::{MAX_INLINE_BYTES, StringInterner};
pub use language::Language;
pub(crate) use language_detection::{
    CollectionLanguages, DocumentDetector, detect_function_words, detect_script,
};
use ngrams::TermWriter;
pub(crate) use normalize::{CharClass, classify_char, get_script, normalize_text, strip_accents};
use normalize::{
    CharMemo, contains_latin, fold_char, fold_to_single_char, is_folded_letter, is_mark,
    is_number_boundary, is_word_extender,
};
use options::{MAX_NGRAM_SIZE, NgramMode, SplitMode, TokenizerOptions, validate_sizes};
use phrases::PhraseTrie;
use rules::{AnalysisRules, TermOverrides};
pub(crate) use scanner::{ScanMode, Scanner};
use split::{OPERATOR_BYTES, split_compounds, split_window};
pub(crate) use split::{
    SUBWORD_MARKER, TokenRole, is_operator_char, is_separator, is_short_acronym, is_symbol,
};
use stem_recorder::StemRecorder;
pub(crate) use stem_table::StemTable;
use stemming::{WordStemmer, strip_clitics};
pub(crate) use token_stream::TokenStream;

use crate::{Result, alloc, util::SparseAccumulator};

/// Splits text into terms.
///
/// The default works for any language. It applies NFKC_Casefold, which folds case and compatibility
/// forms and removes invisible characters, and splits at Unicode word boundaries (UAX #29),
/// including hyphens. Marks, single letters and digits are kept. Scripts without spaces, such as
/// Chinese, Japanese and Thai, yield character bigrams. Stemming and stop words are opt-in.
///
/// The stages run in a fixed order, regardless of the order of the calls: normalization, splitting,
/// stemming and accent folding, phrases, stop words, n-grams. Stop words match unstemmed words.
///
/// ```
/// use lsi::{Language, Tokenizer};
///
/// let text = "The user-perceived Straße";
/// assert_eq!(Tokenizer::default().tokenize(text), ["the", "user", "perceived", "strasse"]);
/// assert_eq!(Tokenizer::default().tokenize("喜欢绿茶"), ["喜欢", "欢绿", "绿茶"]);
///
/// let english = Tokenizer::for_language(Language::English);
/// assert_eq!(english.tokenize("It was raining cats"), ["rain", "cat"]);
/// ```
#[derive(Clone, Default)]
pub struct Tokenizer {
    rules: Arc<AnalysisRules>,
}

impl Tokenizer {
    /// The default with the stop words, Snowball stemmer and case folding of `language`. In
    /// English, French, Italian, Catalan, Dutch and German it also removes clitics that are joined
    /// by an apostrophe, as in `that's` and `l'homme`.
    ///
    /// A one-letter stop word is kept where its case and context indicate a label.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::for_language(lsi::Language::English);
    /// assert_eq!(tokenizer.tokenize("A T cell needs vitamin A"), ["t", "cell", "need", "vitamin", "a"]);
    /// ```
    pub fn for_language(language: Language) -> Self {
        let is_letter = |word: &&str| word.parse().is_ok_and(char::is_lowercase);
        Self::from_options(TokenizerOptions {
            language: Some(language),
            stemming: true,
            stop_words: to_strings(language.stop_words()).collect(),
            stop_letters: to_strings(language.stop_words().filter(is_letter)).collect(),
            ..TokenizerOptions::default()
        })
    }

    /// For pre-tokenized documents: splits only at `separator`, and does not normalize the tokens.
    /// Queries, stop words and phrases are split in the same way.
    ///
    /// ```
    /// use lsi::{Corpus, Tokenizer};
    ///
    /// let documents = [vec!["C++", "New York"], vec!["C#", "New York"]];
    /// let texts = documents.iter().map(|tokens| tokens.join("\t"));
    /// let corpus = Corpus::builder().tokenizer(Tokenizer::pre_split('\t')).build(texts)?;
    /// assert!(corpus.vocabulary().iter().eq(["C#", "C++", "New York"]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn pre_split(separator: char) -> Self {
        Self::from_options(TokenizerOptions {
            separator: Some(separator),
            ..TokenizerOptions::default()
        })
    }

    /// Adds `words` to the stop list. Each is normalized and split like text, so `e-mail` adds `e`
    /// and `mail`. Scripts without spaces yield bigrams, so `的` is removed only in isolation.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().stop_words(["Of"]);
    /// assert_eq!(tokenizer.tokenize("Tale of two"), ["tale", "two"]);
    /// ```
    #[must_use]
    pub fn stop_words(self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut buffer = String::new();
        self.map_options(|options| {
            for entry in to_strings(words) {
                self.rules.split_text(&entry, &mut buffer, |word| {
                    options.stop_letters.remove(word);
                });
                options.stop_words.insert(entry);
            }
        })
    }

    /// Clears the stop list, to stem without one or to replace it.
    ///
    /// ```
    /// # use lsi::{Language, Tokenizer};
    /// let tokenizer = Tokenizer::for_language(Language::English).without_stop_words();
    /// assert_eq!(tokenizer.tokenize("the cats"), ["the", "cat"]);
    /// ```
    #[must_use]
    pub fn without_stop_words(self) -> Self {
        self.map_options(|options| {
            options.stop_words.clear();
            options.stop_letters.clear();
        })
    }

    /// Disables the language's stemmer.
    ///
    /// ```
    /// # use lsi::{Language, Tokenizer};
    /// let tokenizer = Tokenizer::for_language(Language::English).without_stemming();
    /// assert_eq!(tokenizer.tokenize("the cats"), ["cats"]);
    /// ```
    #[must_use]
    pub fn without_stemming(self) -> Self {
        self.map_options(|options| options.stemming = false)
    }

    /// Removes Latin and Greek accents, Cyrillic stress marks, and Arabic and Hebrew points. Marks
    /// that form a distinct letter, as in kana, Thai and Devanagari, are kept.
    ///
    /// A word yields the same term with or without its accents. In exchange, the stemmer sees only
    /// the accents of common suffixes, and conflates fewer forms.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().fold_accents();
    /// assert_eq!(tokenizer.tokenize("Crème Łódź バス"), ["creme", "lodz", "バス"]);
    /// ```
    #[must_use]
    pub fn fold_accents(self) -> Self {
        self.map_options(|options| options.fold_accents = true)
    }

    /// Splits as an [`Index`](crate::Index) does: a compound token yields its parts, then itself.
    ///
    /// Parts end at punctuation, at camel-case boundaries and between letters and digits. `C++`,
    /// `.NET`, `2.4.1` and emoji are words. Chinese yields unigrams and bigrams, and a Korean
    /// word also its syllable bigrams. It has no effect on [`pre_split`](Self::pre_split) tokens.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().split_compounds();
    /// assert_eq!(tokenizer.tokenize("BufReader, C#"), ["buf", "reader", "bufreader", "c#"]);
    /// ```
    #[must_use]
    pub fn split_compounds(self) -> Self {
        self.map_options(|options| options.split_mode = SplitMode::Compounds)
    }

    /// Adds word sequences that each become one term. They are normalized and stemmed like text,
    /// and may contain stop words. Overlaps are resolved by leftmost-longest matching.
    /// [`CorpusBuilder::learn_phrases`](crate::corpus::CorpusBuilder::learn_phrases) detects them.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().phrases(["One Piece"]);
    /// assert_eq!(tokenizer.tokenize("One Piece is one"), ["one piece", "is", "one"]);
    /// ```
    #[must_use]
    pub fn phrases(self, phrases: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.map_options(|options| options.phrases.extend(to_strings(phrases)))
    }

    /// Emits the word n-grams for each n in `sizes`, after stop word removal. This replaces any
    /// earlier n-gram option.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().word_ngrams(1..=2)?;
    /// assert_eq!(tokenizer.tokenize("red kite"), ["red", "red kite", "kite"]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if `sizes` is empty or outside `1..=16`.
    pub fn word_ngrams(self, sizes: RangeInclusive<usize>) -> Result<Self> {
        let sizes = validate_sizes(sizes)?;
        Ok(self.map_options(|options| options.ngrams = NgramMode::Words(sizes)))
    }

    /// Emits each word's character n-grams for each n in `sizes`, for fuzzy matching. The word is
    /// stripped of punctuation (unless [`pre_split`](Self::pre_split)), padded with a space at both
    /// ends, and emitted whole if it is still too short. This replaces any earlier n-gram option.
    ///
    /// ```
    /// let tokenizer = lsi::Tokenizer::default().char_ngrams(3..=3)?;
    /// assert_eq!(tokenizer.tokenize("Acme"), [" ac", "acm", "cme", "me "]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if `sizes` is empty or outside `1..=16`.
    pub fn char_ngrams(self, sizes: RangeInclusive<usize>) -> Result<Self> {
        let sizes = validate_sizes(sizes)?;
        Ok(self.map_options(|options| options.ngrams = NgramMode::Chars(sizes)))
    }

    /// Returns the terms of `text`, in order.
    pub fn tokenize(&self, text: &str) -> Vec<String> {
        self.collect_terms(text, &self.rules.options.ngrams)
    }

    /// Emits each distinct term of `text` with its count, in order of first appearance.
    pub(crate) fn for_each_term(&self, text: &str, emit: &mut dyn FnMut(&str, u32)) {
        let mut counts = SparseAccumulator::<u32>::default();
        let stream = self.run_stream(text, &self.rules.options.ngrams, |terms, interner| {
            alloc::unwrap_or_abort(counts.extend_to(interner.len()));
            for &id in terms {
                let count = counts.entry(id);
                *count = count.saturating_add(1);
            }
        });
        (counts.drain()).for_each(|(id, count)| emit(stream.interner().get_str(id), count));
    }

    /// Creates a stream for many documents, preallocated for `capacity` distinct words.
    pub(crate) fn create_stream(&self, capacity: usize) -> TokenStream<'_> {
        TokenStream::new(&self.rules, capacity)
    }

    /// Analyzes `text` without n-grams, and joins its words into one term.
    pub(crate) fn normalize_term(&self, text: &str) -> String {
        let words = self.collect_terms(text, &NgramMode::None);
        words.join(self.rules.get_delimiter().encode_utf8(&mut [0; 4]))
    }

    /// Replaces each stem of `term` by its most frequent word in `stems`.
    pub(crate) fn spell_term(&self, term: &str, stems: &StemTable) -> Result<String> {
        if matches!(self.rules.options.ngrams, NgramMode::Chars(_)) {
            return Ok(term.to_owned());
        }
        // A phrase may contain stop words, which are not stemmed.
        let spell = |part| match term.contains(' ') && self.rules.is_stop_word(part) {
            true => Ok(part),
            false => Ok(stems.find_word(part)?.unwrap_or(part)),
        };
        let words = term.split(' ').map(spell).collect::<Result<Vec<_>>>()?;
        // Case folding maps the Greek final sigma to the medial one.
        let restore_sigma = |word: &str| match word.strip_suffix('σ') {
            Some(rest) if !rest.is_empty() && self.separator().is_none() => format!("{rest}ς"),
            _ => word.to_owned(),
        };
        Ok(Vec::from_iter(words.into_iter().map(restore_sigma)).join(" "))
    }

    fn collect_terms(&self, text: &str, ngrams: &NgramMode) -> Vec<String> {
        let mut tokens = Vec::new();
        self.run_stream(text, ngrams, |terms, interner| {
            tokens.extend(terms.iter().map(|&id| interner.get_str(id).to_owned()));
        });
        tokens
    }

    /// Tokenizes `text` with a new stream, preallocated for one word per 4 bytes.
    fn run_stream(
        &self,
        text: &str,
        ngrams: &NgramMode,
        mut sink: impl FnMut(&[u32], &StringInterner),
    ) -> TokenStream<'_> {
        let mut stream = TokenStream::new(&self.rules, (text.len() / 4).min(1 << 12));
        let Ok(()) = stream.tokenize_with::<Infallible>(text, ngrams, &mut |terms, interner| {
            alloc::unwrap_or_abort(interner.check_overflow());
            sink(terms, interner);
            Ok(())
        });
        stream
    }

    /// A copy without phrases that emits each word, and each bigram that could be a phrase.
    pub(crate) fn for_phrase_candidates(&self) -> Self {
        self.map_options(|options| {
            options.ngrams = NgramMode::PhraseCandidates;
            options.phrases.clear();
            options.learned_phrases.clear();
        })
    }

    /// Returns the two words of `candidate`, or `None` for a unigram.
    pub(crate) fn split_pair<'a>(&self, candidate: &'a str) -> Option<(&'a str, &'a str)> {
        candidate.split_once(self.rules.get_delimiter())
    }

    /// Adds candidate bigrams as phrases.
    pub(crate) fn with_learned_phrases<'a>(&self, pairs: impl Iterator<Item = &'a str>) -> Self {
        self.map_options(|options| options.learned_phrases.extend(to_strings(pairs)))
    }

    fn map_options(&self, update: impl FnOnce(&mut TokenizerOptions)) -> Self {
        let mut options = self.rules.options.clone();
        update(&mut options);
        Self::from_options(options)
    }

    fn from_options(options: TokenizerOptions) -> Self {
        let rules = Arc::new(AnalysisRules::new(options, TermOverrides::default()));
        Self { rules }
    }
}

impl PartialEq for Tokenizer {
    fn eq(&self, other: &Self) -> bool {
        self.rules.options == other.rules.options
    }
}

impl Eq for Tokenizer {}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = &self.rules.options;
        let phrase_count = options.phrases.len() + options.learned_phrases.len();
        f.debug_struct("Tokenizer")
            .field("language", &options.language)
            .field("stemming", &options.stemming)
            .field("fold_accents", &options.fold_accents)
            .field("separator", &options.separator)
            .field("splitting", &options.split_mode)
            .field("ngrams", &options.ngrams)
            .field("stop_words", &options.stop_words.len())
            .field("letters", &options.stop_letters)
            .field("phrases", &phrase_count)
            .finish()
    }
}

fn to_strings(items: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    items.into_iter().map(|item| item.as_ref().to_owned())
}
