//! Exact top-k search for one example document, by term-at-a-time accumulation, and its result
//! lists.
//!
//! The postings of the example's terms give each document an upper bound on its sparse cosine, and
//! only documents whose bound is competitive are scored exactly. As in MaxScore, frequent terms of
//! low weight are skipped, and their maximum contribution is added to every bound.

use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Level, dispatch};

use super::{
    posting_scan::scan_postings,
    similarity::{
        ExampleDocument, SimilarityScorer, combine_cosines, compute_stem_dot, rounding_error_factor,
    },
};
use crate::{
    Neighbor, Ranking, Result,
    index::{
        IdFilter, ScoredId, Snapshot, StemHash, latent::get_sparse_vector,
        params::NEAR_DUPLICATE_THRESHOLD,
    },
    real::sparse_dot,
    util::{SparseAccumulator, TopK},
};

// These constants affect only speed.
/// The cosine that skipped terms may contribute while the threshold is still unknown.
const INITIAL_SKIP_BUDGET: f32 = 0.05;
/// The fraction of the required sparse cosine that they may contribute. More admits too many.
const SKIP_BUDGET_FRACTION: f32 = 0.5;
/// Lower bound of the sparse coefficient that the budget is divided by.
const MIN_SPARSE_COEFFICIENT: f32 = 0.5;
/// A skipped term's document frequency must exceed the document count divided by this.
const SKIP_CUTOFF_DIVISOR: usize = 512;
/// Lower bound of that cutoff.
const MIN_SKIP_CUTOFF: usize = 256;
/// A search for more results than the document count divided by this builds the sparse vectors.
const UNCACHED_RESULT_DIVISOR: usize = 32;

/// The terms of one example in one segment, and those whose postings are read.
pub(super) struct TermSelection<'a> {
    scorer: SimilarityScorer<'a>,
    pub(super) example: &'a ExampleDocument,
    /// The ascending class ids of all terms, with their weights.
    pub(super) terms: Vec<(u32, f32)>,
    /// The terms to read, rarest first, so that the likeliest neighbors are visited first.
    essential_terms: Vec<(u32, f32)>,
    /// The maximum cosine that the other terms contribute.
    skipped_bound: f64,
    /// Whether results must share a term with the example.
    matches_only: bool,
}

impl<'a> TermSelection<'a> {
    pub(super) fn new(
        scorer: SimilarityScorer<'a>,
        example: &'a ExampleDocument,
        top: &TopK,
        matches_only: bool,
    ) -> Self {
        let (vectors, terms) = (scorer.vectors, scorer.resolve_terms(example));
        let mut essential_terms = terms.clone();
        if scorer.ranking == Ranking::Latent && !matches_only {
            essential_terms.clear();
        }
        essential_terms.sort_by_cached_key(|&(id, _)| vectors.doc_freq(id));

        let (sparse_coefficient, latent_coefficient) = example.bound_coefficients(scorer.ranking);
        let required_cosine = (top.threshold() - f64::from(latent_coefficient)) as f32
            / sparse_coefficient.max(MIN_SPARSE_COEFFICIENT);
        let threshold_budget = (required_cosine * SKIP_BUDGET_FRACTION).min(1.0);
        let budget = match (matches_only, example.latent.is_zero()) {
            (true, _) => 0.0,
            (false, true) => threshold_budget,
            (false, false) => threshold_budget.max(INITIAL_SKIP_BUDGET),
        };
        let cutoff = (scorer.document_count() / SKIP_CUTOFF_DIVISOR).max(MIN_SKIP_CUTOFF);
        let count_others = |id| vectors.doc_freq(id).saturating_sub(1);
        let mut posting_count: usize = essential_terms.iter().map(|t| count_others(t.0)).sum();
        // The bound is the lesser of two: by maximum weights, and by Cauchy-Schwarz.
        let (mut max_weight_bound, mut squared_norm, mut skipped_bound) = (0.0, 0.0, 0.0);
        while let Some(&(id, weight)) = essential_terms.last() {
            posting_count -= count_others(id);
            max_weight_bound += weight * vectors.max_weights[id as usize];
            squared_norm += weight * weight;
            let bound = f32::min(max_weight_bound, squared_norm.sqrt());
            // If the rarer terms cannot fill `top`, this term's documents are needed.
            let is_needed = latent_coefficient == 0.0
                && bound >= threshold_budget
                && posting_count < top.remaining_capacity();
            if vectors.doc_freq(id) <= cutoff || bound >= budget || is_needed {
                break;
            }
            skipped_bound = bound.into();
            essential_terms.pop();
        }
        Self {
            scorer,
            example,
            terms,
            essential_terms,
            skipped_bound,
            matches_only,
        }
    }

    /// Returns the number of postings that a search reads.
    pub(super) fn count_postings(&self) -> usize {
        let terms = self.essential_terms.iter();
        terms.map(|&(id, _)| self.scorer.vectors.doc_freq(id)).sum()
    }

    /// Pushes the competitive documents with an id of at least `min_id` to `top`. `accumulator` is
    /// all zero before and after.
    pub(super) fn search_segment(
        &self,
        accumulator: &mut SparseAccumulator<f32>,
        min_id: usize,
        filter: IdFilter,
        top: &mut TopK,
    ) {
        let (scorer, example) = (self.scorer, self.example);
        let start = scorer.first_document(min_id);
        self.accumulate_dots(accumulator, start);
        let error_factor = rounding_error_factor(self.terms.len());
        let (ranking, is_outside) = (scorer.ranking, example.latent.is_zero());
        // The maximum score at this sparse cosine, for any latent cosine.
        let max_score = |sparse: f64| match is_outside {
            true => sparse,
            false => combine_cosines(ranking, sparse, 1.0, false),
        };
        let score_exactly = |top: &mut TopK, document: usize, square: f64, may_overlap: bool| {
            let terms = if may_overlap { &*self.terms } else { &[] };
            let (class_ids, weights) = scorer.vectors.by_document.column(document);
            let multiply = |i: usize, j: usize| f64::from(terms[i].1) * f64::from(weights[j]);
            let dot = sparse_dot((terms, class_ids), |term, &id| (term.0, id), multiply);
            let score = scorer.score_document(example, document, dot, square);
            if score != 0.0 && score >= top.threshold() && filter(scorer.base + document) {
                top.push(scorer.base + document, score);
            }
        };
        dispatch!(Level::new(), _ => {
            let dots = &accumulator.values()[..scorer.document_count()];
            let skipped_bound = self.skipped_bound;
            for document in accumulator.indices().iter().map(|&document| document as usize) {
                let sparse = (f64::from(dots[document]) + skipped_bound) * error_factor;
                if max_score(sparse) >= top.threshold() {
                    let square = scorer.latent_square(example, document);
                    if combine_cosines(ranking, sparse, square, is_outside) >= top.threshold() {
                        score_exactly(top, document, square, true);
                    }
                }
            }
            // Untouched documents can qualify by skipped terms or by their latent cosine.
            let sparse = skipped_bound * error_factor;
            let bound = max_score(sparse);
            if !self.matches_only && bound > 0.0 && bound >= top.threshold() {
                for (document, &dot) in dots.iter().enumerate().skip(start) {
                    let square = scorer.latent_square(example, document);
                    let bound = combine_cosines(ranking, sparse, square, is_outside);
                    if bound >= top.threshold() && dot == 0.0 {
                        score_exactly(top, document, square, skipped_bound > 0.0);
                    }
                }
            }
        });
        accumulator.drain().for_each(drop);
    }

    /// Accumulates the essential terms for the documents from `start`.
    #[inline(never)]
    fn accumulate_dots(&self, accumulator: &mut SparseAccumulator<f32>, start: usize) {
        for &(class_id, example_weight) in &self.essential_terms {
            let (documents, weights) = self.scorer.vectors.by_class.column(class_id as usize);
            let first = documents.partition_point(|&document| (document as usize) < start);
            for (&document, &weight) in documents[first..].iter().zip(&weights[first..]) {
                *accumulator.entry(document) += (example_weight * weight).max(f32::MIN_POSITIVE);
            }
        }
    }
}

/// Returns the `n` documents most similar to `example` that score above 0.
pub(crate) fn search_similar(
    snapshot: &Snapshot,
    example: &ExampleDocument,
    ranking: Ranking,
    n: usize,
    filter: IdFilter,
    matches_only: bool,
) -> Result<Vec<ScoredId>> {
    let mut top = TopK::new(n);
    for segment @ (_, reader) in snapshot.iter_segments() {
        let (vectors, document_count) = (&reader.vectors, reader.segment.document_count());
        // The vectors are built once the searches without them have cost as much (ski rental).
        let is_build_due = vectors.uncached_cost.load(Relaxed) >= reader.segment.byte_count()
            || n >= document_count / UNCACHED_RESULT_DIVISOR;
        if example.terms.is_empty() {
            break;
        } else if is_build_due || vectors.sparse.get().is_some() {
            let scorer = SimilarityScorer::new(snapshot, segment, ranking)?;
            let mut dots = SparseAccumulator::new(document_count)?;
            let selection = TermSelection::new(scorer, example, &top, matches_only);
            selection.search_segment(&mut dots, 0, filter, &mut top);
        } else {
            let top = &mut top;
            let cost = scan_postings(
                snapshot,
                segment,
                example,
                ranking,
                filter,
                matches_only,
                top,
            )?;
            vectors.uncached_cost.fetch_add(cost, Relaxed);
        }
    }
    let neighbors = top.into_sorted_vec();
    Ok(annotate_shared_terms(snapshot, &example.terms, neighbors))
}

/// Keeps the `neighbors` that score above 0, and marks those that contain one of `terms`.
pub(crate) fn annotate_shared_terms(
    snapshot: &Snapshot,
    terms: &[(StemHash, f32)],
    neighbors: Vec<Neighbor>,
) -> Vec<ScoredId> {
    let annotate = |Neighbor { id, score }| {
        let (ordinal, document) = snapshot.locate_id(id);
        let vector = get_sparse_vector(&snapshot.model, &snapshot.readers[ordinal], document);
        ScoredId::new(id, score, compute_stem_dot(terms, &vector) > 0.0)
    };
    let positive = neighbors.into_iter().filter(|hit| hit.score > 0.0);
    positive.map(annotate).collect()
}

/// Returns the first `n` results of `search` that are not near-duplicates of an earlier one. It
/// repeats `search` with a geometrically growing limit until it has enough.
pub(crate) fn remove_near_duplicates(
    snapshot: &Snapshot,
    n: usize,
    search: impl Fn(usize) -> Vec<ScoredId>,
) -> Vec<ScoredId> {
    const INITIAL_OVERFETCH: usize = 2;
    const GROWTH_FACTOR: usize = 4;
    let (mut distinct, mut examples) = (Vec::new(), Vec::<ExampleDocument>::new());
    let (mut visited_count, mut limit) = (0, n.saturating_mul(INITIAL_OVERFETCH));
    while distinct.len() < n {
        let hits = search(limit);
        for &hit in hits.iter().skip(visited_count) {
            if distinct.len() == n {
                break;
            }
            let example = ExampleDocument::from_id(snapshot, hit.id);
            let is_duplicate = |kept: &ExampleDocument| {
                kept.compute_similarity(&example, Ranking::Blended) >= NEAR_DUPLICATE_THRESHOLD
            };
            if !examples.iter().any(is_duplicate) {
                distinct.push(hit);
                examples.push(example);
            }
        }
        if hits.len() < limit {
            break;
        }
        (visited_count, limit) = (limit, limit.saturating_mul(GROWTH_FACTOR));
    }
    distinct
}
