//! Exact top-k search for one example in a segment whose sparse vectors are not built.
//!
//! Posting lists tell which terms a document shares with the example, but not their weights. By
//! Cauchy-Schwarz, its sparse cosine is at most the norm of the example's weights of those terms.
//! Documents are scored from the forward index, by descending bound, while that is competitive.

use std::{collections::BinaryHeap, iter};

use fearless_simd::{Level, dispatch};

use super::similarity::{
    ExampleDocument, combine_cosines, compute_stem_dot, rounding_error_factor,
};
use crate::{
    Ranking, Result, alloc,
    index::{
        IdFilter, SegmentReader, Snapshot, latent::SegmentWeighter,
        params::SIMILARITY_LEAD_MULTIPLIER,
    },
    util::TopK,
};

/// Pushes the competitive documents of the segment at `base` to `top`. Returns the cost: one for
/// each document and word of the segment, and for each byte of the forward index that was read.
pub(super) fn scan_postings(
    snapshot: &Snapshot,
    (base, reader): (usize, &SegmentReader),
    example: &ExampleDocument,
    ranking: Ranking,
    filter: IdFilter,
    matches_only: bool,
    top: &mut TopK,
) -> Result<usize> {
    let squared_norms = sum_shared_squares(reader, example)?;
    let error_factor = rounding_error_factor(example.terms.len());
    let compute_bound = |document: usize, sparse: f64| {
        let square = (example.latent).signed_squared_cosine(reader.vectors.latent.row(document));
        combine_cosines(
            ranking,
            sparse * error_factor,
            square,
            example.latent.is_zero(),
        )
    };
    let mut bounds = alloc::with_capacity(squared_norms.len())?;
    dispatch!(Level::new(), _ => for (document, &(square, _)) in squared_norms.iter().enumerate() {
        let bound = compute_bound(document, square.sqrt().into());
        if bound > 0.0 && (square > 0.0 || !matches_only) {
            // Positive floats are ordered as their bits are.
            bounds.push(u64::from((bound as f32).next_up().to_bits()) << 32 | document as u64);
        }
    });
    let (segment, mut bounds) = (&*reader.segment, BinaryHeap::from(bounds));
    let weighter = SegmentWeighter::new(&snapshot.model, segment)?;
    let mut accumulator = weighter.allocate_accumulator()?;
    let mut example_weights = alloc::zeroed::<f32>(segment.dictionary.class_count())?;
    for &(stem, weight) in &example.terms {
        (segment.dictionary.find_class(stem)).inspect(|&id| example_weights[id] = weight);
    }
    let mut cost = segment.document_count() + segment.dictionary.word_count();
    while let Some(entry) = bounds.pop()
        && f64::from(f32::from_bits((entry >> 32) as u32)) >= top.threshold()
    {
        let (document, id) = (entry as u32 as usize, base + entry as u32 as usize);
        if Some(id) == example.id || !reader.is_alive(document) || !filter(id) {
            continue;
        }
        cost += segment.max_entry_count(document);
        // The latent model's column needs no sorting. It lacks the stop words of a text that has
        // no others, and the boost of the lead, which raises a weight by at most `max_boost`.
        let column = weighter.weight_documents(iter::once(document), &mut accumulator)?;
        let max_boost = f64::from(1 + SIMILARITY_LEAD_MULTIPLIER).log2();
        let multiply = |(&id, weight): (&u32, &f32)| example_weights[id as usize] * weight;
        let dot: f32 = iter::zip(column.row_idx(), column.values())
            .map(multiply)
            .sum();
        if dot == 0.0 || compute_bound(document, max_boost * f64::from(dot)) >= top.threshold() {
            let other = ExampleDocument::new(snapshot, reader, document);
            if !matches_only || compute_stem_dot(&example.terms, &other.terms) > 0.0 {
                top.push(id, example.compute_similarity(&other, ranking));
            }
        }
    }
    Ok(cost)
}

/// Returns, for each document, the sum of the squared weights of the terms of `example` that it
/// contains, and the 1-based index of the last such term.
fn sum_shared_squares(
    reader: &SegmentReader,
    example: &ExampleDocument,
) -> Result<Vec<(f32, u32)>> {
    let (segment, mut buffer) = (&reader.segment, [0; _]);
    let mut sums = alloc::filled((0.0, 0), segment.document_count())?;
    for (&(stem, weight), term) in example.terms.iter().zip(1..) {
        let class = segment.dictionary.find_class(stem).into_iter();
        for word_id in class.flat_map(|id| segment.dictionary.class_members(id)) {
            segment
                .postings(word_id)
                .for_each(&mut buffer, |document, _| {
                    // A document may contain several words of the class.
                    if let Some(sum) = sums.get_mut(document).filter(|sum| sum.1 != term) {
                        *sum = (sum.0 + weight * weight, term);
                    }
                });
        }
    }
    Ok(sums)
}
