//! Assigns words to stem classes.

use std::{ops::Range, sync::OnceLock};

use icu_normalizer::DecomposingNormalizer;
use icu_properties::props::Script;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Language, Tokenizer,
    index::IndexOptions,
    tokenizer::{self, CollectionLanguages, SUBWORD_MARKER, TokenRole, detect_script},
};

/// More passes than any word takes to reach a fixed point of its stemmer.
const MAX_STEMMING_PASSES: usize = 8;

/// Identifies a stem class in any segment: the stem's hash, with the low bit set for a stop word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StemHash(pub(crate) u64);

impl StemHash {
    fn new(stem: &str, is_stop_word: bool) -> Self {
        Self(xxh3_64(stem.as_bytes()) << 1 | u64::from(is_stop_word))
    }

    pub(crate) fn is_stop_word(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(crate) struct StemClassifier {
    pub(crate) languages: CollectionLanguages,
    pub(crate) tokenizer: Tokenizer,
    /// The stemmer and stop list of each language, then those of `tokenizer`. Built on first use.
    stemmers: Vec<OnceLock<Tokenizer>>,
    /// Whether to stem to a fixed point, so that a stored stem is in the class of its word.
    pub(crate) has_stems: bool,
}

impl StemClassifier {
    /// `languages.supported` is ignored if the tokenizer specifies a language.
    pub(crate) fn new(options: &IndexOptions, mut languages: CollectionLanguages) -> Self {
        if let Some(language) = options.tokenizer.language() {
            languages.supported = vec![language];
        }
        Self {
            languages,
            tokenizer: options.tokenizer.clone(),
            stemmers: vec![OnceLock::new(); Language::ALL.len() + 1],
            has_stems: options.has_stems,
        }
    }

    /// Whether the tokenizer's terms are used verbatim, with no stemming or expansion.
    pub(crate) fn is_literal(&self) -> bool {
        self.tokenizer.has_custom_terms()
    }

    /// Emits the tokens of a query's `text`. A literal tokenizer gives no offsets, so its tokens
    /// span all of it.
    pub(crate) fn for_each_token(
        &self,
        text: &str,
        emit: &mut dyn FnMut(Range<usize>, TokenRole, &str),
    ) {
        if self.is_literal() {
            let terms = self.tokenizer.tokenize(text);
            return (terms.iter()).for_each(|term| emit(0..text.len(), TokenRole::Ngram, term));
        }
        tokenizer::for_each_word(text, &mut |span, role, word| {
            // In `std::fs` and `why ??`, an operator is only punctuation.
            let (before, after) = (&text[..span.start], &text[span.end..]);
            let is_punctuation = word.starts_with(tokenizer::is_operator_char)
                && (before.ends_with(char::is_alphanumeric)
                    || after.starts_with(char::is_alphanumeric)
                    || matches!(word, "--" | "---" | "??") && text.trim() != word);
            if !is_punctuation {
                emit(span, role, word);
            }
        });
    }

    /// Returns the span and the folded form of each word of `text`. A compound that satisfies
    /// `is_known` replaces its parts.
    pub(crate) fn split_phrase(
        &self,
        text: &str,
        is_known: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (Range<usize>, String)> {
        let mut tokens = Vec::<(Range<usize>, TokenRole, String)>::new();
        self.for_each_token(text, &mut |span, role, word| {
            let parts = tokens.iter().rev();
            let parts =
                parts.take_while(|t| role == TokenRole::Compound && t.0.start >= span.start);
            let has_grams = parts.clone().any(|part| part.1 == TokenRole::Ngram);
            let part_count = parts.count();
            // `Alice's` is only `Alice`, and n-grams also match a word's other forms.
            let is_possessive = part_count == 1 && word.contains('\'');
            if part_count == 0 || !has_grams && !is_possessive && is_known(word) {
                tokens.truncate(tokens.len() - part_count);
                tokens.push((span, role, word.to_owned()));
            }
        });
        tokens.into_iter().map(|(span, _, word)| (span, word))
    }

    /// Returns the language that stems `script` in a document of `language`.
    fn resolve_language(&self, script: Script, language: Option<Language>) -> Option<Language> {
        let supported = self.languages.supported.iter().copied();
        // Serbian has two scripts, and another language may have been detected for one of them.
        let by_script = supported
            .filter(|l| l.uses_script(script))
            .min_by_key(|&l| l == Language::Serbian);
        let own = language.filter(|l| l.uses_script(script));
        own.or(self.tokenizer.language()).or(by_script)
    }

    /// Returns the class of a stored or folded `word` in a document of `language`.
    pub(crate) fn classify_word(&self, word: &str, language: Option<Language>) -> StemHash {
        if self.is_literal() {
            return StemHash::new(word, false);
        }
        // An acronym or a symbol is stored in addition to the words, and must not count as one.
        if tokenizer::is_short_acronym(word) || tokenizer::is_symbol(word) {
            return StemHash::new(word, true);
        }
        let word = strip_subword_marker(word);
        let language = self.resolve_language(detect_script(word), language);
        let stemmer = self.stemmers[language.map_or(Language::ALL.len(), |l| l as usize)]
            .get_or_init(|| self.tokenizer.for_stem_classes(language));
        let Some(mut stem) = stemmer.stem_content_word(word) else {
            return StemHash::new(&tokenizer::strip_accents(word), true);
        };
        for _ in 0..usize::from(self.has_stems) * MAX_STEMMING_PASSES {
            match stemmer.stem_content_word(&stem) {
                Some(shorter) if shorter != stem => stem = shorter,
                Some(_) => break,
                None => return StemHash::new(&stem, true),
            }
        }
        StemHash::new(&stem, false)
    }

    /// Whether `typed` and `other` are one syllable with different marks, like `cá` and `cà`. Absent
    /// marks differ too if no Latin-script language is stemmed, as in Vietnamese.
    pub(crate) fn differs_by_marks(&self, typed: &str, other: &str) -> bool {
        let letters = tokenizer::strip_accents(typed);
        let vowel_runs = letters.split(|c| !"aeiouy".contains(c));
        let is_syllable = vowel_runs.filter(|run| !run.is_empty()).count() == 1;
        let is_latin = |language: &Language| language.script() == Script::Latin;
        // `hoà` and `hòa` have the same marks.
        let decompose = |word| DecomposingNormalizer::new_nfd().normalize(word);
        let extract_marks = |word| decompose(word).replace(|c: char| c.is_ascii(), "");
        is_syllable
            && tokenizer::strip_accents(other) == letters
            && !(other == letters && self.languages.supported.iter().any(is_latin))
            && extract_marks(typed) != extract_marks(other)
    }

    /// Whether stemming conflates nearly all variants of `word`. It does in English, which has few
    /// inflections and few closed compounds.
    pub(crate) fn is_stemming_sufficient(&self, word: &str, language: Option<Language>) -> bool {
        detect_script(word) == Script::Latin
            && self.resolve_language(Script::Latin, language) == Some(Language::English)
    }
}

/// Returns the spelling of a stored `word`.
pub(crate) fn strip_subword_marker(word: &str) -> &str {
    word.strip_suffix(SUBWORD_MARKER).unwrap_or(word)
}
