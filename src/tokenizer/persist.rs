//! Serialization of a tokenizer, and the overrides that preserve a loaded collection's terms after
//! a change of stemmer or Unicode version. `docs/format.md` has the layout.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashSet;

use super::{
    AnalysisRules, Language, NgramMode, SplitMode, StemTable, TermOverrides, Tokenizer,
    TokenizerOptions, format1, normalize_text, validate_sizes,
};
use crate::{
    Result, alloc,
    format::{Decoder, Encoder, Persist, damaged_error, ensure_valid},
    parallel,
};

impl Tokenizer {
    /// Reads a tokenizer and the [`StemTable`] that follows it, for
    /// [`with_saved_terms`](Self::with_saved_terms).
    pub(crate) fn decode_with_stems(input: &mut Decoder<'_>) -> Result<(Self, StemTable)> {
        let tokenizer = Self::decode(input)?;
        let stems = match input.format_version() {
            1 => format1::create_stem_table(),
            _ => StemTable::decode(input)?,
        };
        Ok((tokenizer, stems))
    }
}

impl Persist for Tokenizer {
    fn encode(&self, out: &mut Encoder<'_>) {
        let options = &self.rules.options;
        out.write_string(options.language.map_or("", Language::code));
        out.write_flag(options.stemming);
        out.write_flag(options.fold_accents);
        out.write_string(&String::from_iter(options.separator));
        out.write_numbers(&match &options.ngrams {
            NgramMode::None => [0; 3],
            NgramMode::Words(sizes) => [1, *sizes.start() as u8, *sizes.end() as u8],
            NgramMode::Chars(sizes) => [2, *sizes.start() as u8, *sizes.end() as u8],
            NgramMode::PhraseCandidates => unreachable!("used only while learning phrases"),
        });
        out.write_strings(&options.stop_words);
        out.write_strings(&options.phrases);
        out.write_strings(&options.learned_phrases);
        out.write_strings(&options.stop_letters);
        out.write_flag(options.split_mode != SplitMode::Words);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let parse_code = |code: &str| Language::ALL.iter().copied().find(|x| x.code() == code);
        let mut options = TokenizerOptions {
            language: read_optional(input, "language", parse_code)?,
            stemming: input.read_flag()?,
            fold_accents: input.read_flag()?,
            separator: read_optional(input, "separator", |text| text.parse().ok())?,
            ngrams: match input.read_numbers::<u8>(3)?[..] {
                [0, 0, 0] => NgramMode::None,
                [1, min, max] => NgramMode::Words(validate_sizes(min.into()..=max.into())?),
                [2, min, max] => NgramMode::Chars(validate_sizes(min.into()..=max.into())?),
                ref bytes => return Err(damaged_error(format!("invalid n-gram mode {bytes:?}"))),
            },
            stop_words: read_set(input, "stop words")?,
            phrases: read_set(input, "phrases")?,
            learned_phrases: read_set(input, "learned phrases")?,
            ..TokenizerOptions::default()
        };
        if input.format_version() == 1 {
            format1::skip_probes(input)?;
        } else {
            options.stop_letters = read_set(input, "stop letters")?;
            if input.read_flag()? {
                options.split_mode = SplitMode::Compounds;
            }
        }
        let letter_count = options.stop_letters.len();
        ensure_valid!(
            options.separator.is_none() || letter_count == 0,
            "pre-split tokenizer has {letter_count} stop letters, expected 0"
        );
        Ok(Self::from_options(options))
    }
}

/// Reads a `field` that is saved as a string. The empty string means `None`.
fn read_optional<T>(
    input: &mut Decoder<'_>,
    field: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let text = input.read_string()?;
    let value = parse(&text);
    let is_valid = value.is_some() || text.is_empty();
    ensure_valid!(is_valid, "invalid tokenizer {field} {text:?}");
    Ok(value)
}

fn read_set(input: &mut Decoder<'_>, field: &str) -> Result<BTreeSet<String>> {
    let list = Vec::from_iter(input.read_strings()?.iter().map(str::to_owned));
    for [a, b] in list.array_windows() {
        ensure_valid!(a < b, "{field} are not ascending: {a:?} precedes {b:?}");
    }
    Ok(BTreeSet::from_iter(list))
}

const WORDS_PER_TASK: usize = 1 << 12;

impl Tokenizer {
    /// Whether [`with_saved_terms`](Self::with_saved_terms) found words that this build would
    /// analyze differently.
    pub(crate) fn has_overrides(&self) -> bool {
        !self.rules.overrides.is_empty()
    }

    /// Returns a tokenizer that maps the words of a loaded collection to their saved terms, given
    /// the collection's `stems` and `terms`.
    pub(crate) fn with_saved_terms<'a>(
        self,
        stems: &StemTable,
        terms: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let options = &self.rules.options;
        if options.separator.is_some() {
            return Ok(self);
        }
        let mut pairs = alloc::collect(stems.iter().map(|(word, stem, _)| (word, stem)))?;
        if !self.rules.stemmer.is_enabled() && !matches!(options.ngrams, NgramMode::Chars(_)) {
            // ASCII normalization and splitting do not depend on the Unicode tables.
            let non_ascii = terms.filter(|term| !term.is_ascii());
            for word in non_ascii.flat_map(|term| term.split(' ')) {
                alloc::reserve(&mut pairs, 1)?;
                pairs.push((word, word));
            }
        }
        let overrides = match self.has_overrides() {
            true => find_overrides(&Self::from_options(options.clone()).rules, &pairs),
            false => find_overrides(&self.rules, &pairs),
        };
        if overrides.is_empty() {
            return Ok(self);
        }
        let rules = Arc::new(AnalysisRules::new(options.clone(), overrides));
        Ok(Self { rules })
    }
}

/// Whether `rules` keep `word` as one word, and map it to `term` or to a stop word.
fn is_unchanged(rules: &AnalysisRules, word: &str, term: &str, buffer: &mut String) -> bool {
    let (mut word_count, mut is_match) = (0, false);
    let mut check_word = |word: &str| {
        let (new_term, is_stop_word) = rules.analyze_word(word);
        word_count += 1;
        is_match = new_term == term || is_stop_word;
    };
    // A compound yields several words by design, and each of them is saved.
    if word.is_ascii() || rules.options.split_mode != SplitMode::Words {
        check_word(word);
    } else {
        rules.split_text(word, buffer, check_word);
    }
    word_count == 1 && is_match
}

/// Returns the (word, term) `pairs` that `rules` do not reproduce, keyed by the renormalized word.
fn find_overrides(rules: &AnalysisRules, pairs: &[(&str, &str)]) -> TermOverrides {
    let changes = parallel::map(pairs.chunks(WORDS_PER_TASK), |pairs| {
        let (mut changes, mut buffer) = (Vec::new(), String::new());
        for &(word, term) in pairs {
            if !is_unchanged(rules, word, term, &mut buffer) {
                normalize_text(word, rules.has_dotless_i(), &mut buffer);
                changes.push((word, Box::<str>::from(&*buffer), term));
            }
        }
        changes
    });
    let mut changes = changes.concat();
    // A word that now normalizes to another saved word must not override that word's term.
    if changes.iter().any(|(word, key, _)| **word != **key) {
        let saved_words: HashSet<&str> = pairs.iter().map(|pair| pair.0).collect();
        changes.retain(|(word, key, _)| **word == **key || !saved_words.contains(&**key));
    }
    changes.retain(|(_, key, term)| !key.is_empty() && !term.is_empty());
    TermOverrides::from_iter(changes.into_iter().map(|(_, key, term)| (key, term.into())))
}
