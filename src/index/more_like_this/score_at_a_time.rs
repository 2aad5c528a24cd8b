//! Approximate top-k search for many documents, by score-at-a-time traversal of impact-ordered
//! postings with a budget (Anh and Moffat, 2006; Lin and Trotman, 2015).
//!
//! The postings with the largest products give partial sparse cosines. The documents with the best
//! ones, and the example's nearest neighbors by latent cosine, are scored exactly.

use std::{cmp::Reverse, collections::BinaryHeap, iter::zip};

use fearless_simd::{Level, dispatch};

use super::similarity::{ExampleDocument, SimilarityScorer};
use crate::{
    ProgressMonitor, Ranking, Result, Stage, alloc,
    cosine::{AllPairs, DenseRows, MAX_APPROXIMATE_LIST_LEN, QuantizedFlatIndex},
    index::Snapshot,
    parallel,
    util::{JaggedArray, SparseAccumulator, TopK, prefetch},
};

const POSTINGS_PER_BLOCK: usize = 32;
/// The resolution at which partial cosines are ranked.
const BUCKET_COUNT: usize = 512;
/// One document is scored exactly for this many postings that are read.
const POSTINGS_PER_CANDIDATE: usize = 16;
const LATENT_CANDIDATES_PER_NEIGHBOR: usize = 2;

pub(super) struct ImpactOrderedIndex {
    /// For each segment, each class's (document, weight) postings by descending weight.
    postings: Vec<JaggedArray<(u32, f32)>>,
    /// The ids of each document's nearest neighbors by latent cosine, best first.
    latent_neighbors: JaggedArray<u32>,
    /// The budget of the smallest segment, which may hold every neighbor.
    min_budget: usize,
}

/// One thread's buffers. Between searches, `dots` and `weights` are zero.
pub(super) struct SearchBuffers {
    dots: SparseAccumulator<f32>,
    /// The example's weight for each class.
    weights: Vec<f32>,
    partial_cosines: Vec<(u32, u16)>,
}

impl SearchBuffers {
    pub(super) fn new(scorers: &[SimilarityScorer]) -> Result<Self> {
        Ok(Self {
            dots: SimilarityScorer::allocate_accumulator(scorers)?,
            weights: alloc::zeroed(SimilarityScorer::max_class_count(scorers))?,
            partial_cosines: Vec::new(),
        })
    }
}

impl ImpactOrderedIndex {
    /// Prepares searches for `n` neighbors.
    pub(super) fn new(
        snapshot: &Snapshot,
        scorers: &[SimilarityScorer],
        ranking: Ranking,
        n: usize,
        monitor: &ProgressMonitor,
    ) -> Result<Self> {
        let latent_count = if ranking == Ranking::Lexical {
            0
        } else {
            (LATENT_CANDIDATES_PER_NEIGHBOR * n).min(MAX_APPROXIMATE_LIST_LEN)
        };
        Ok(Self {
            latent_neighbors: find_latent_neighbors(snapshot, latent_count, monitor)?,
            postings: scorers.iter().map(sort_postings).collect::<Result<_>>()?,
            min_budget: 2 * (n + 1) * POSTINGS_PER_CANDIDATE,
        })
    }

    /// Pushes the candidates of document `id` to `top`, reading about `budget` postings.
    pub(super) fn search(
        &self,
        scorers: &[SimilarityScorer],
        (id, example): (usize, &ExampleDocument),
        budget: usize,
        buffers: &mut SearchBuffers,
        top: &mut TopK,
    ) {
        for (scorer, postings) in zip(scorers, &self.postings) {
            let (terms, document_count) = (scorer.resolve_terms(example), scorer.document_count());
            // The square root favors small segments, whose best postings are few.
            let fraction = document_count as f64 / self.latent_neighbors.len() as f64;
            let budget = self
                .min_budget
                .max((budget as f64 * fraction.sqrt()) as usize);
            accumulate_dots(postings, &terms, budget, &mut buffers.dots);
            let mut candidates = select_candidates(buffers, budget / POSTINGS_PER_CANDIDATE);
            let ids = self.latent_neighbors.row(id).iter();
            let documents = ids.map(|&id| (id as usize).wrapping_sub(scorer.base));
            candidates.extend(documents.filter(|&document| document < document_count));
            candidates.sort_unstable();
            candidates.dedup();

            terms
                .iter()
                .for_each(|&(class, weight)| buffers.weights[class as usize] = weight);
            let columns = candidates.iter().map(|&document| {
                let (classes, weights) = scorer.vectors.by_document.column(document);
                prefetch(classes, 0, classes.len().min(32));
                prefetch(weights, 0, weights.len().min(32));
                prefetch(&scorer.vectors.norms, document, 1);
                scorer.reader.vectors.latent.prefetch_row(document);
                (document, classes, weights)
            });
            let columns = Vec::from_iter(columns);
            dispatch!(Level::new(), _ => for (document, classes, weights) in columns {
                let dot = zip(classes, weights).fold(0.0, |sum, (&class, &weight)| {
                    sum + f64::from(buffers.weights[class as usize]) * f64::from(weight)
                });
                let square = scorer.latent_square(example, document);
                top.push(scorer.base + document, scorer.score_document(example, document, dot, square));
            });
            terms
                .iter()
                .for_each(|&(class, _)| buffers.weights[class as usize] = 0.0);
        }
    }
}

/// Accumulates blocks of postings by descending product, until `budget` postings are read.
fn accumulate_dots(
    postings: &JaggedArray<(u32, f32)>,
    terms: &[(u32, f32)],
    mut budget: usize,
    dots: &mut SparseAccumulator<f32>,
) {
    let mut lists = Vec::from_iter(terms.iter().map(|&(class, _)| postings.row(class as usize)));
    // Positive floats are ordered as their bits are.
    let get_priority = |term: usize, list: &[(u32, f32)]| {
        Some(((terms[term].1 * list.first()?.1).to_bits(), term))
    };
    let mut heap =
        BinaryHeap::from_iter((0..terms.len()).filter_map(|term| get_priority(term, lists[term])));
    while let Some((_, term)) = heap.pop().filter(|_| budget > 0) {
        let (block, rest) = lists[term].split_at(lists[term].len().min(POSTINGS_PER_BLOCK));
        for &(document, weight) in block {
            *dots.entry(document) += (terms[term].1 * weight).max(f32::MIN_POSITIVE);
        }
        (lists[term], budget) = (rest, budget.saturating_sub(block.len()));
        heap.extend(get_priority(term, rest));
    }
}

/// Drains `buffers.dots`, and returns the `count` documents with the largest, by a histogram.
fn select_candidates(buffers: &mut SearchBuffers, count: usize) -> Vec<usize> {
    let (cosines, mut histogram) = (&mut buffers.partial_cosines, [0; BUCKET_COUNT]);
    cosines.clear();
    cosines.extend(buffers.dots.drain().map(|(document, dot)| {
        let bucket = ((dot * BUCKET_COUNT as f32) as usize).min(BUCKET_COUNT - 1);
        histogram[bucket] += 1;
        (document, bucket as u16)
    }));
    let (mut min_bucket, mut vacancy_count) = (BUCKET_COUNT - 1, count);
    while min_bucket > 0 && histogram[min_bucket] < vacancy_count {
        vacancy_count -= histogram[min_bucket];
        min_bucket -= 1;
    }
    let mut candidates = Vec::with_capacity(count.min(cosines.len()));
    for &(document, bucket) in cosines.iter().filter(|entry| entry.1 >= min_bucket as u16) {
        if bucket > min_bucket as u16 || vacancy_count > 0 {
            vacancy_count -= usize::from(bucket == min_bucket as u16);
            candidates.push(document as usize);
        }
    }
    candidates
}

/// Returns the postings of the alive documents of a segment, by descending weight.
fn sort_postings(scorer: &SimilarityScorer) -> Result<JaggedArray<(u32, f32)>> {
    let mut postings = JaggedArray::new();
    for (documents, weights) in scorer.vectors.by_class.columns() {
        let entries = zip(documents, weights).map(|(&document, &weight)| (document, weight));
        postings.push_row(entries.filter(|entry| scorer.reader.is_alive(entry.0 as usize)))?;
    }
    let to_key = |&(document, weight): &(u32, f32)| (Reverse(weight.to_bits()), document);
    parallel::for_each(postings.rows_mut(), |list| {
        list.sort_unstable_by_key(to_key)
    });
    Ok(postings)
}

/// Returns about the `count` nearest alive documents of each id, by latent cosine.
fn find_latent_neighbors(
    snapshot: &Snapshot,
    count: usize,
    monitor: &ProgressMonitor,
) -> Result<JaggedArray<u32>> {
    let (id_count, rank) = (snapshot.id_count(), snapshot.model.rank());
    let mut neighbors = JaggedArray::new();
    if count == 0 || rank == 0 {
        return JaggedArray::zeroed((0..id_count).map(|_| 0));
    }
    let mut values = alloc::zeroed::<f32>(id_count.saturating_mul(rank))?;
    for (base, reader) in snapshot.iter_segments() {
        for document in reader.alive_documents() {
            let row = reader.vectors.latent.row(document);
            row.add_normalized_to(&mut values[(base + document) * rank..][..rank], 1.0);
        }
    }
    let rows = DenseRows::new(&values, id_count, rank);
    let index = QuantizedFlatIndex::new(rows, &|_| false)?;
    let mut join = AllPairs::from_dense_rows(Ok(&index), rows).approximate();
    join.monitor = monitor.map(|progress| (progress.stage, progress.done) = (Stage::Probing, 0));
    for list in join.nearest(count) {
        neighbors.push_row(list?.iter().map(|neighbor| neighbor.id as u32))?;
    }
    Ok(neighbors)
}
