//! The analysis of single words: normalization, splitting, stop words and stemming.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::{
    Language, PhraseTrie, SUBWORD_MARKER, SplitMode, TokenRole, TokenizerOptions, WordStemmer,
    contains_latin, normalize_text, split, strip_accents, strip_clitics,
};

/// Maps a normalized word to its saved term, where this build would produce a different one.
pub(super) type TermOverrides = HashMap<Box<str>, Box<str>>;

/// [`TokenizerOptions`] with their stop words and phrases compiled for lookup.
pub(super) struct AnalysisRules {
    pub(super) options: TokenizerOptions,
    pub(super) overrides: TermOverrides,
    pub(super) stemmer: WordStemmer,
    pub(super) phrases: PhraseTrie,
    stop_words: HashSet<Box<str>>,
    /// Whether [`analyze_word`](Self::analyze_word) returns every word unchanged.
    pub(super) preserves_words: bool,
}

impl Default for AnalysisRules {
    fn default() -> Self {
        Self::new(TokenizerOptions::default(), TermOverrides::default())
    }
}

impl AnalysisRules {
    pub(super) fn new(options: TokenizerOptions, overrides: TermOverrides) -> Self {
        let mut rules = Self {
            stemmer: WordStemmer::new(&options),
            preserves_words: options.language.is_none()
                && !options.fold_accents
                && options.stop_words.is_empty()
                && overrides.is_empty(),
            options,
            overrides,
            phrases: PhraseTrie::default(),
            stop_words: HashSet::default(),
        };
        let mut buffer = String::new();

        let mut stop_words = HashSet::default();
        for entry in &rules.options.stop_words {
            rules.split_text(entry, &mut buffer, |word| {
                stop_words.extend([word.into(), rules.fold_accents(word).into()]);
            });
        }
        rules.stop_words = stop_words;

        let mut phrases = PhraseTrie::default();
        for phrase in &rules.options.phrases {
            let mut terms = Vec::new();
            rules.split_text(phrase, &mut buffer, |word| {
                terms.push(rules.analyze_word(word).0.into_owned())
            });
            phrases.insert(&terms);
        }
        for phrase in &rules.options.learned_phrases {
            let terms = phrase.split(rules.get_delimiter());
            phrases.insert(&Vec::from_iter(terms.map(|term| rules.fold_accents(term))));
        }
        Self { phrases, ..rules }
    }

    /// Emits the normalized words of `text`. The scanner's fast path must produce the same words.
    pub(super) fn split_text(&self, text: &str, buffer: &mut String, mut emit: impl FnMut(&str)) {
        if let Some(separator) = self.options.separator {
            let tokens = text.split(separator);
            tokens.filter(|token| !token.is_empty()).for_each(emit);
        } else if self.options.split_mode == SplitMode::Words {
            normalize_text(text, self.has_dotless_i(), buffer);
            match self.overrides.contains_key(buffer.as_str()) {
                true => emit(buffer),
                false => split::split_words(buffer, emit),
            }
        } else {
            let is_surface = self.options.split_mode == SplitMode::SurfaceForms;
            split::split_compounds(text, is_surface, &mut |span, role| {
                let original = &text[span];
                normalize_text(original, self.has_dotless_i(), buffer);
                buffer.extend((is_surface && role == TokenRole::Subword).then_some(SUBWORD_MARKER));
                emit(buffer);
                if is_surface && role == TokenRole::Standalone && split::is_short_acronym(original)
                {
                    emit(original);
                }
            });
        }
    }

    /// Returns the term for a normalized `word`, and whether it is a stop word (never stemmed).
    #[inline]
    pub(super) fn analyze_word<'a>(&self, word: &'a str) -> (Cow<'a, str>, bool) {
        if let Some(term) = self.overrides.get(word) {
            return (Cow::Owned(term.to_string()), false);
        }
        let language = self.options.language;
        let host = language.map_or(word, |language| strip_clitics(language, word));
        if self.is_stop_word(host) || host.len() < word.len() && self.is_stop_word(word) {
            (self.fold_accents(host), true)
        } else {
            (self.stemmer.stem_word(host), false)
        }
    }

    /// Under accent folding, Latin accents still distinguish words (`hår` from `har`), but marks in
    /// other scripts do not. A contraction of stop words, such as `can't`, is a stop word.
    pub(super) fn is_stop_word(&self, word: &str) -> bool {
        let is_listed = |word: &str| self.stop_words.contains(word);
        self.has_stop_words()
            && (is_listed(word)
                || self.options.fold_accents
                    && !contains_latin(word)
                    && is_listed(&strip_accents(word))
                || self.options.language.is_some()
                    && word.contains('\'')
                    && word.split('\'').all(is_listed))
    }

    pub(super) fn has_stop_words(&self) -> bool {
        !self.stop_words.is_empty()
    }

    pub(super) fn has_dotless_i(&self) -> bool {
        self.options.language.is_some_and(Language::has_dotless_i)
    }

    /// Returns the character that joins the words of a phrase or n-gram. No word contains it.
    pub(super) fn get_delimiter(&self) -> char {
        self.options.separator.unwrap_or(' ')
    }

    /// Strips the accents of `word` if `options.fold_accents` is set.
    pub(super) fn fold_accents<'a>(&self, word: &'a str) -> Cow<'a, str> {
        match self.options.fold_accents {
            true => strip_accents(word),
            false => Cow::Borrowed(word),
        }
    }
}
