//! Reads an index of format 1, which holds a terms × documents matrix and a fit.
//!
//! The terms are tokenized again and indexed as words. The stored fit is discarded and recomputed.

use crate::{
    CscBuilder, CscMatrix, ProgressMonitor, Result, Tokenizer, alloc,
    corpus::{CountLevel, count_documents},
    format::{Decoder, Persist, ensure_valid},
    index::{
        DocumentBatch, IndexOptions, Snapshot,
        codec::forward_index::{BODY_SLOT, TITLE_SLOT},
        segment::sum_duplicate_counts,
    },
};

pub(super) fn decode_index(input: &mut Decoder<'_>) -> Result<(IndexOptions, Snapshot)> {
    let mut options = IndexOptions::decode_common_fields(input)?;
    options.has_stems = options.tokenizer.language().is_some();
    options.validate()?;
    let _drift = input.read_numbers::<u64>(3)?;
    let (keys, terms) = (input.read_strings()?, input.read_strings()?);
    let counts = CscMatrix::<u32>::decode(input)?;
    // Skip the weights, the singular values and the vectors.
    drop((input.read_number::<f64>()?, input.read_slice::<f64>()?));
    drop(input.read_slice::<u32>()?);
    drop((input.read_slice::<f64>()?, input.read_number::<f64>()?));
    drop((input.read_array::<f32>()?, input.read_slice::<f32>()?));
    let (row_count, column_count) = (counts.row_count(), counts.column_count());
    let (term_count, key_count) = (terms.len(), keys.len());
    ensure_valid!(
        (row_count, column_count) == (term_count, key_count),
        "counts are {row_count} × {column_count} for {term_count} terms and {key_count} keys"
    );

    // No term contains this separator, so counting leaves each intact and only sorts them.
    let verbatim = Tokenizer::pre_split(char::MAX);
    let tokenizer = match options.tokenizer.has_custom_terms() {
        true => &verbatim,
        false => Tokenizer::for_surface_forms(),
    };
    let terms = alloc::collect(terms.iter())?;
    let monitor = &ProgressMonitor::NONE;
    let (words, _, term_words) = count_documents(tokenizer, &terms, monitor, CountLevel::Counts)?;
    let batch = DocumentBatch {
        keys: alloc::collect(keys.iter())?,
        languages: alloc::filled(Default::default(), key_count)?,
        words: alloc::collect(words.iter())?,
        word_stems: Vec::new(),
        slot_count: TITLE_SLOT,
        counts: convert_counts(&counts, &term_words)?,
    };
    let snapshot = Snapshot::from_batch(batch, &options)?;
    Ok((options, snapshot))
}

/// Multiplies `term_words` (words × terms) by `counts` (terms × documents) into the body slots.
/// Format 1 does not record word order, so the lead slots are empty.
fn convert_counts(counts: &CscMatrix<u32>, term_words: &CscMatrix<u32>) -> Result<CscMatrix<u32>> {
    let (mut slots, mut entries) = (CscBuilder::new(term_words.row_count()), Vec::new());
    for (terms, term_counts) in counts.columns() {
        for (&term, &term_count) in terms.iter().zip(term_counts) {
            let (word_ids, word_counts) = term_words.column(term as usize);
            let products = word_counts.iter().map(|n| n.saturating_mul(term_count));
            entries.extend(word_ids.iter().copied().zip(products));
        }
        sum_duplicate_counts(&mut entries);
        slots.reserve(entries.len())?;
        slots.finish_columns(slots.column_count() + BODY_SLOT);
        slots.push_column(entries.drain(..));
    }
    Ok(slots.build())
}
