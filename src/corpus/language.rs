//! Chooses the tokenizer of a collection from the languages of a sample of its texts.

use std::collections::BTreeMap;

use super::{CountLevel, count_documents};
use crate::{
    Language, ProgressMonitor, Result, Tokenizer,
    tokenizer::{CollectionLanguages, DocumentDetector},
    util::splitmix64,
};

const MAX_SAMPLE_TEXT_COUNT: usize = 512;
const MAX_SAMPLE_BYTES: usize = 1 << 18;
/// A minority language counts if one sampled text in this many is in it.
const MINORITY_DIVISOR: usize = 20;

/// Returns a tokenizer with the stemmer of the most frequent language, and the stop words of all.
pub(super) fn choose_tokenizer(texts: &[&str]) -> Result<Tokenizer> {
    let (sample, monitor) = (sample_excerpts(texts), &ProgressMonitor::NONE);
    let (vocabulary, _, counts) =
        count_documents(&Tokenizer::default(), &sample, monitor, CountLevel::Counts)?;
    let words = Vec::from_iter(vocabulary.iter());
    let totals = (0..words.len()).filter_map(|id| vocabulary.frequency(id));
    let languages = CollectionLanguages::detect(words.iter().copied().zip(totals));

    let detector = DocumentDetector::new(&words, &languages)?;
    let mut text_counts = BTreeMap::<Language, usize>::new();
    for language in counts
        .columns()
        .filter_map(|(ids, counts)| detector.detect_language(ids, counts))
    {
        *text_counts.entry(language).or_default() += 1;
    }
    text_counts.retain(|_, count| *count * MINORITY_DIVISOR >= sample.len());

    let mut languages = languages.supported.into_iter();
    let tokenizer = languages
        .next()
        .map_or_else(Tokenizer::default, Tokenizer::for_language);
    Ok(tokenizer.stop_words(
        languages
            .chain(text_counts.into_keys())
            .flat_map(Language::stop_words),
    ))
}

/// Returns the middles of pseudorandom `texts`. Headers and markup precede the running text.
fn sample_excerpts<'a>(texts: &[&'a str]) -> Vec<&'a str> {
    let stride = texts.len().div_ceil(MAX_SAMPLE_TEXT_COUNT).max(1);
    let max_bytes = MAX_SAMPLE_BYTES / texts.len().div_ceil(stride).max(1);
    Vec::from_iter(texts.chunks(stride).zip(0..).map(|(texts, seed)| {
        let text = texts[(splitmix64(seed) % texts.len() as u64) as usize];
        let start = text.floor_char_boundary(text.len().saturating_sub(max_bytes) / 2);
        &text[start..text.floor_char_boundary(start + max_bytes)]
    }))
}
