//! The keywords of a document: the largest entries of its sparse vector.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{
    index::{LatentModel, SegmentReader, latent::get_sparse_vector},
    tokenizer::SUBWORD_MARKER,
};

/// Returns the `n` (word, weight) entries of largest weight. Each word is the document's most
/// frequent spelling of its stem class, so the result names no word of another document. Subwords,
/// such as the pieces of an identifier, are omitted.
pub(crate) fn select_keywords(
    model: &LatentModel,
    reader: &SegmentReader,
    document: usize,
    n: usize,
) -> Vec<(String, f64)> {
    let dictionary = &reader.segment.dictionary;
    let mut counts = HashMap::<_, HashMap<&str, u64>>::default();
    reader.segment.for_each_entry(document, |entry| {
        let stem = dictionary.class_stem(dictionary.class_id(entry.word_id));
        let word = dictionary.word(entry.word_id);
        if !word.ends_with(SUBWORD_MARKER) {
            *counts.entry(stem).or_default().entry(word).or_default() += u64::from(entry.count);
        }
    });
    let terms = get_sparse_vector(model, reader, document).into_iter();
    let content = terms.filter(|(stem, _)| !stem.is_stop_word());
    let mut keywords = Vec::from_iter(content.filter_map(|(stem, weight)| {
        let spellings = counts.get(&stem)?.iter();
        let (word, _) =
            spellings.min_by_key(|&(word, count)| (Reverse(count), word.len(), word))?;
        Some((word.to_string(), f64::from(weight)))
    }));
    keywords.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    keywords.truncate(n);
    keywords
}
