//! Detects the languages of a collection and of each document from their word counts, by character
//! trigrams and by stop word coverage.

use std::{cmp::Reverse, collections::BTreeMap, iter::repeat_n, sync::LazyLock};

use foldhash::HashMap;
use icu_properties::props::Script;
use whatlang::{Info, Lang};

use super::{Language, get_script, normalize_text};
use crate::{Result, alloc, util::iter_set_bits};

/// Number of most frequent words that are sampled.
const LANGUAGE_SAMPLE_SIZE: usize = 2000;
/// Fraction of the sample that a stop list must cover to confirm the trigram detector.
const MIN_STOP_WORD_COVERAGE: f64 = 0.05;
/// Coverage that selects a language without the trigram detector.
const DECISIVE_STOP_WORD_COVERAGE: f64 = 0.12;
/// A sample is not English if more than one distinct word in this many is not ASCII.
const ACCENTED_WORD_DIVISOR: usize = 8;
/// Number of accented words that are allowed in addition, as in `crème brûlée`.
const LOANWORD_ALLOWANCE: usize = 2;
/// Minimum number of function words that belong to its language and not to the collection's.
const MIN_FOREIGN_WORD_COUNT: u64 = 2;
/// The number of them that selects the language if the trigram detector is unreliable.
const DECISIVE_FOREIGN_WORD_COUNT: u64 = 3;
/// They must occur more than this many times as often as those of the collection's language only.
const FOREIGN_WORD_RATIO: u64 = 2;
/// Number of words that the trigram detector reads.
const DOCUMENT_SAMPLE_WORD_COUNT: usize = 200;

#[derive(Default)]
pub(crate) struct CollectionLanguages {
    /// At most one per script, most frequent first.
    pub(crate) supported: Vec<Language>,
    /// For each unsupported language, the one whose stop words it shares most, as Bulgarian does
    /// with Russian. No document is detected as one of these.
    pub(crate) confusable: Vec<Language>,
}

impl CollectionLanguages {
    /// Detects them from the most frequent `words`, given the count of each.
    pub(crate) fn detect<'a>(words: impl Iterator<Item = (&'a str, u64)>) -> Self {
        let words = words.filter(|(word, _)| is_running_text(word));
        let mut sample = Vec::from_iter(words.map(|(word, count)| (Reverse(count), word)));
        if sample.len() > LANGUAGE_SAMPLE_SIZE {
            sample.select_nth_unstable(LANGUAGE_SAMPLE_SIZE);
            sample.truncate(LANGUAGE_SAMPLE_SIZE);
        }
        sample.sort_unstable();

        let mut by_script = BTreeMap::<Script, Vec<_>>::new();
        for (Reverse(count), word) in sample {
            (by_script.entry(detect_script(word)).or_default()).push((word, count));
        }
        let mut by_script = Vec::from_iter(by_script);
        by_script.sort_by_cached_key(|(_, words)| Reverse(words.iter().map(|w| w.1).sum::<u64>()));
        let mut languages = Self::default();
        for (script, words) in by_script {
            match detect_language(script, &words) {
                Some(language) => languages.supported.push(language),
                None => {
                    let words = words
                        .iter()
                        .map(|&(word, count)| (get_language_mask(word), count));
                    let best = find_best_language(words, !to_mask(&[Language::English]));
                    languages.confusable.extend(best);
                }
            }
        }
        languages
    }
}

fn to_mask(languages: &[Language]) -> u64 {
    languages.iter().fold(0, |mask, &l| mask | 1 << l as u32)
}

/// Returns a bit for each language in which `word` is a function word.
fn get_language_mask(word: &str) -> u64 {
    static MASKS: LazyLock<HashMap<String, u64>> = LazyLock::new(|| {
        let (mut masks, mut folded) = (HashMap::default(), String::new());
        for &language in Language::ALL {
            for word in language.function_words().filter(|word| word.len() > 1) {
                normalize_text(word, false, &mut folded);
                *masks.entry(folded.clone()).or_default() |= to_mask(&[language]);
            }
        }
        masks
    });
    MASKS.get(word).copied().unwrap_or(0)
}

/// Returns the language of `candidates` with the most occurrences, given `(mask, count)` pairs.
fn find_best_language(
    words: impl Iterator<Item = (u64, u64)>,
    candidates: u64,
) -> Option<Language> {
    let mut totals = [0; Language::ALL.len()];
    for (mask, count) in words {
        iter_set_bits(mask & candidates).for_each(|index| totals[index] += count);
    }
    let found = Language::ALL
        .iter()
        .copied()
        .filter(|&l| totals[l as usize] > 0);
    found.min_by_key(|&l| (Reverse(totals[l as usize]), l != Language::English))
}

/// Returns a predicate for the function words of the language of a few distinct `words`. It accepts
/// nothing if they are English, or too few to tell.
pub(crate) fn detect_function_words<'a>(
    words: impl Iterator<Item = &'a str>,
) -> impl Fn(&str) -> bool {
    let masks = Vec::from_iter(words.map(get_language_mask));
    let best = find_best_language(masks.iter().map(|&mask| (mask, 1)), u64::MAX);
    let mask = to_mask(best.as_slice()) & !to_mask(&[Language::English]);
    let count = masks.iter().filter(|&&other| other & mask != 0).count() as u64;
    move |word| count >= DECISIVE_FOREIGN_WORD_COUNT && get_language_mask(word) & mask != 0
}

/// Finds the documents that are not in a language of their collection. Function words reject
/// nearly all others, so the trigram detector, which costs more than indexing, rarely runs.
pub(crate) struct DocumentDetector<'a> {
    words: &'a [&'a str],
    /// The languages of the collection, and the confusable ones.
    native_mask: u64,
    /// For each word: bit 0 for a function word of a native language, bit 1 for one of others only.
    function_word_flags: Vec<u8>,
}

impl<'a> DocumentDetector<'a> {
    pub(crate) fn new(words: &'a [&'a str], languages: &CollectionLanguages) -> Result<Self> {
        let native_mask = to_mask(&languages.supported) | to_mask(&languages.confusable);
        let to_flags = |mask: u64| u8::from(mask != 0) << u8::from(mask & native_mask == 0);
        let function_word_flags =
            alloc::collect(words.iter().map(|word| to_flags(get_language_mask(word))))?;
        Ok(Self {
            words,
            native_mask,
            function_word_flags,
        })
    }

    /// Returns the language of the document with these entries, if it is clearly not native.
    pub(crate) fn detect_language(&self, word_ids: &[u32], counts: &[u32]) -> Option<Language> {
        let function_word_flags = word_ids
            .iter()
            .map(|&id| u64::from(self.function_word_flags[id as usize]));
        let (native_count, foreign_count) =
            function_word_flags.fold((0, 0), |(a, b), k| (a + (k & 1), b + (k >> 1)));
        if foreign_count < MIN_FOREIGN_WORD_COUNT
            || FOREIGN_WORD_RATIO * foreign_count <= native_count
        {
            return None;
        }
        let entries = word_ids.iter().zip(counts);
        let entries = entries.map(|(&id, &count)| (self.words[id as usize], u64::from(count)));
        let words = Vec::from_iter(entries.filter(|(word, _)| is_running_text(word)));
        // A word has an entry in each slot that it occurs in, but is evidence only once.
        let mut totals = BTreeMap::<_, u64>::new();
        (words.iter()).for_each(|&(word, count)| *totals.entry(word).or_default() += count);
        let masks = Vec::from_iter(totals.iter().map(|(w, &n)| (get_language_mask(w), n)));
        let select_counts = |included: u64, excluded: u64| {
            let selected = masks
                .iter()
                .filter(move |w| w.0 & included != 0 && w.0 & excluded == 0);
            selected.map(|word| word.1)
        };
        let total = words.iter().map(|word| word.1).sum::<u64>() as f64;
        let has_evidence = |language: Language, min_count: u64, min_coverage: f64| {
            let (mask, native) = (to_mask(&[language]), self.native_mask);
            let exclusive = select_counts(mask, native);
            exclusive.clone().count() as u64 >= min_count
                && exclusive.sum::<u64>()
                    > FOREIGN_WORD_RATIO * select_counts(native, mask).sum::<u64>()
                && select_counts(mask, 0).sum::<u64>() as f64 >= min_coverage * total
        };
        let is_plausible =
            |&l: &Language| has_evidence(l, MIN_FOREIGN_WORD_COUNT, MIN_STOP_WORD_COVERAGE);
        let is_decisive = |&l: &Language| {
            has_evidence(l, DECISIVE_FOREIGN_WORD_COUNT, DECISIVE_STOP_WORD_COVERAGE)
        };
        let best = find_best_language(masks.iter().copied(), u64::MAX).filter(is_plausible)?;
        let stride = words.len().div_ceil(DOCUMENT_SAMPLE_WORD_COUNT);
        let sample = Vec::from_iter(words.iter().copied().step_by(stride));
        let detection = detect_by_trigrams(&sample, DOCUMENT_SAMPLE_WORD_COUNT)?;
        match detection.is_reliable() {
            true => to_language(&detection).filter(is_plausible),
            false => to_language(&detection)
                .into_iter()
                .chain([best])
                .find(is_decisive),
        }
    }
}

/// A single letter is as likely to be an initial or a label.
fn is_running_text(word: &str) -> bool {
    word.len() > 1
        && word
            .bytes()
            .all(|byte| !byte.is_ascii() || byte.is_ascii_lowercase())
}

/// Trigram profiles are those of running text, so each word is repeated by its frequency, scaled to
/// a total of about `sample_size`.
fn detect_by_trigrams(words: &[(&str, u64)], sample_size: usize) -> Option<Info> {
    let total = words.iter().map(|word| word.1).sum::<u64>().max(1);
    let step = total.div_ceil(sample_size as u64);
    let repeat = |&(word, count): &(_, u64)| repeat_n(word, count.div_ceil(step) as usize);
    whatlang::detect(&Vec::from_iter(words.iter().flat_map(repeat)).join(" "))
}

/// Trigrams cover more languages than the stop lists do, but misclassify names and source code.
fn detect_language(script: Script, words: &[(&str, u64)]) -> Option<Language> {
    let uses_script = |language: &Language| language.uses_script(script);
    let candidates = Vec::from_iter(Language::ALL.iter().copied().filter(uses_script));
    // Hebrew, which has no stemmer, shares its script with Yiddish.
    if candidates.len() <= 1 && script != Script::Hebrew {
        return candidates.first().copied();
    }
    let detection = detect_by_trigrams(words, LANGUAGE_SAMPLE_SIZE);
    let by_trigrams = detection.as_ref().and_then(to_language).filter(uses_script);

    // The fraction of the occurrences that are stop words. One word alone may be a homograph.
    let total = words.iter().map(|word| word.1).sum::<u64>().max(1);
    let counts = HashMap::from_iter(words.iter().copied());
    let compute_coverage = |language: Language| {
        let entries = language.stop_words().map(|word| counts.get_key_value(word));
        let found = HashMap::from_iter(entries.flatten());
        found.values().copied().sum::<u64>() as f64 / total as f64 * f64::from(found.len() > 1)
    };
    let english_coverage = compute_coverage(Language::English);
    let is_plausible = match by_trigrams.filter(|l| l.stop_words().next().is_some()) {
        Some(l) => compute_coverage(l) >= english_coverage.max(MIN_STOP_WORD_COVERAGE),
        None => english_coverage < DECISIVE_STOP_WORD_COVERAGE,
    };
    // Text with many accented words is not English, so the likeliest language is the best guess.
    let accented = words.iter().filter(|word| !word.0.is_ascii());
    let max_count = LOANWORD_ALLOWANCE + words.len() / ACCENTED_WORD_DIVISOR;
    let is_accented = script == Script::Latin && accented.count() > max_count;
    if is_plausible && detection.is_some_and(|info| info.is_reliable() || is_accented) {
        return by_trigrams;
    }
    let coverages = candidates.into_iter().map(|l| (compute_coverage(l), l));
    let covered = coverages.filter(|&(c, _)| c >= DECISIVE_STOP_WORD_COVERAGE);
    // Coverages are nonnegative, so they are ordered as their bits are.
    let best = covered.min_by_key(|&(c, l)| Reverse((c.to_bits(), l == Language::English)));
    best.map(|(_, language)| language).or(match script {
        // Names and source code are usually English, and its stemmer does little harm otherwise.
        Script::Latin => Some(Language::English),
        Script::Hebrew => None,
        _ => by_trigrams,
    })
}

fn to_language(detection: &Info) -> Option<Language> {
    match detection.lang() {
        Lang::Nob => Some(Language::Norwegian),
        // The Serbian stemmer accepts both alphabets, and was designed for Croatian too.
        Lang::Hrv => Some(Language::Serbian),
        language => language.eng_name().parse().ok(),
    }
}

/// Returns the script of the first letter of `word`.
pub(crate) fn detect_script(word: &str) -> Script {
    match word.chars().find(|c| c.is_alphabetic()) {
        Some(letter) if !letter.is_ascii() => get_script(letter),
        Some(_) => Script::Latin,
        None => Script::Common,
    }
}
