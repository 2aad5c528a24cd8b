//! Hybrid ranking, the default: a linear interpolation of the lexical score and the latent cosine.
//!
//! ```text
//! hybrid(d) = (L(d) + w · max L · max(0, cos(query, d))) / (1 + w)
//! ```
//!
//! `L` is the lexical score. `w` is proportional to the query's coverage, which is near 0 for a
//! rare word. Results come in three tiers, so a first page reads only the vectors of the first:
//!
//! 1. The top lexical matches, reranked by their hybrid score.
//! 2. The other matches, with their hybrid score scaled below the first tier.
//! 3. *Latent-only* documents, which contain no query word but have a high cosine.

use fearless_simd::{Level, dispatch};

use super::{
    IdFilter, QueryEmbedding, QueryPlan, ScoredId, apply_rocchio_feedback, find_top_matches,
    for_each_match, normalize_score, scan_latent_vectors,
};
use crate::{
    Neighbor,
    index::{
        QuantizedQuery,
        params::{self, MIN_LATENT_ONLY_COSINE},
    },
    util::TopK,
};

/// Subtracted from a raw-score threshold to absorb rounding error.
const ROUNDING_MARGIN: f64 = 2.0;

/// Returns the top `n` under [`Ranking::Blended`](crate::Ranking::Blended).
pub(crate) fn search_hybrid(
    plan: &QueryPlan,
    n: usize,
    filter: IdFilter,
    matches_only: bool,
) -> Vec<ScoredId> {
    let Some(scorer) = HybridScorer::new(plan) else {
        return Vec::new();
    };
    let mut top = TopK::new(n);
    for (candidate, &score) in scorer.rerank_candidates.iter().zip(&scorer.rerank_scores) {
        if filter(candidate.id) {
            top.push(candidate.id, score);
        }
    }
    let to_match = |Neighbor { id, score }| ScoredId::new(id, score, true);
    let mut hits = Vec::from_iter(top.into_sorted_vec().into_iter().map(to_match));
    if hits.len() < n {
        let matches = scorer.search_second_tier(n - hits.len(), filter);
        hits.extend(matches.into_iter().map(to_match));
        if hits.len() < n && !matches_only {
            hits.extend(scorer.search_latent_only(n - hits.len(), filter));
        }
    }
    hits
}

pub(super) struct HybridScorer<'a> {
    plan: &'a QueryPlan<'a>,
    embedding: QueryEmbedding,
    /// The query vector after feedback.
    query: QuantizedQuery,
    /// `w` in the module's formula.
    latent_weight: f64,
    /// The first tier with its raw scores, descending.
    pub(super) rerank_candidates: Vec<Neighbor>,
    /// The hybrid score of each candidate.
    rerank_scores: Vec<f64>,
    may_have_second_tier: bool,
}

impl<'a> HybridScorer<'a> {
    /// Returns `None` if no document matches.
    pub(super) fn new(plan: &'a QueryPlan<'a>) -> Option<Self> {
        let clauses = plan.clauses.iter().filter(|c| c.generates_candidates);
        let depth = (params::RERANK_DEPTH_PER_CLAUSE * clauses.count())
            .clamp(params::MIN_RERANK_DEPTH, params::MAX_RERANK_DEPTH);
        let candidates = Some(find_top_matches(plan, depth, |_| true)).filter(|c| !c.is_empty())?;
        let embedding = QueryEmbedding::new(plan);
        let vector = apply_rocchio_feedback(plan, &embedding.vector, &candidates);
        let mut scorer = Self {
            plan,
            query: QuantizedQuery::new(&plan.snapshot().model.remove_singular_scaling(vector)),
            latent_weight: params::HYBRID_LATENT_WEIGHT * embedding.coverage,
            embedding,
            may_have_second_tier: candidates.len() == depth,
            rerank_scores: Vec::with_capacity(candidates.len()),
            rerank_candidates: candidates,
        };
        dispatch!(Level::new(), _ => for candidate in &scorer.rerank_candidates {
            let (lexical, latent) = scorer.compute_components(candidate.id, candidate.score);
            scorer.rerank_scores.push(lexical + latent);
        });
        Some(scorer)
    }

    /// Returns the lexical and latent summands of the hybrid score of a match.
    ///
    /// The best lexical match is given cosine 1, so that it stays first. A document outside the
    /// latent space has no cosine, and keeps its lexical score.
    #[inline(always)]
    fn compute_components(&self, id: usize, raw_score: f64) -> (f64, f64) {
        let max_raw_score = self.rerank_candidates[0].score;
        let vector = self.plan.snapshot().latent_vector(id);
        let raw_latent = match raw_score == max_raw_score || vector.is_zero() {
            true => raw_score,
            false => max_raw_score * self.query.nonnegative_cosine(vector),
        };
        self.weight_components(raw_score, raw_latent)
    }

    #[inline(always)]
    fn weight_components(&self, raw_lexical: f64, raw_latent: f64) -> (f64, f64) {
        let scale = 1.0 / (1.0 + self.latent_weight);
        let latent = scale * self.latent_weight * normalize_score(raw_latent);
        // The bound keeps rounding from lifting the sum above 1.
        let lexical = (scale * normalize_score(raw_lexical)).min(1.0 - latent);
        (lexical, latent)
    }

    fn last_candidate(&self) -> Neighbor {
        self.rerank_candidates[self.rerank_candidates.len() - 1]
    }

    fn is_in_first_tier(&self, id: usize, raw_score: f64) -> bool {
        let last = self.last_candidate();
        raw_score > last.score || raw_score == last.score && id <= last.id
    }

    /// Returns the minimum score of the first tier, and the factor that scales the maximum possible
    /// hybrid score of the second tier down to it.
    fn compute_second_tier_scaling(&self) -> (f64, f64) {
        let scores = self.rerank_scores.iter().copied();
        let ceiling = scores.fold(f64::INFINITY, f64::min);
        let (best, last) = (self.rerank_candidates[0], self.last_candidate());
        let (lexical, latent) = self.weight_components(last.score, best.score);
        (ceiling, (ceiling / (lexical + latent)).min(1.0))
    }

    /// Passes each match of the second tier that passes `filter` to `collect`, with its score.
    /// `collect` returns a threshold, below which later matches may be skipped.
    fn scan_second_tier(&self, filter: IdFilter, collect: &mut dyn FnMut(usize, f64) -> f64) {
        let ((ceiling, scale), mut raw_threshold) = (self.compute_second_tier_scaling(), 1);
        // The raw score that reaches `threshold` with a cosine of 1.
        let to_raw_threshold = |threshold: f64| {
            let raw_score = threshold / scale * (1.0 + self.latent_weight) / normalize_score(1.0)
                - self.latent_weight * self.rerank_candidates[0].score;
            ((raw_score - ROUNDING_MARGIN) as u32).max(1)
        };
        if self.may_have_second_tier {
            for_each_match(self.plan, 1, &mut |id, raw_score| {
                if !self.is_in_first_tier(id, raw_score.into()) && filter(id) {
                    let (lexical, latent) =
                        dispatch!(Level::new(), _ => self.compute_components(id, raw_score.into()));
                    let score = (scale * lexical + scale * latent).min(ceiling);
                    raw_threshold = to_raw_threshold(collect(id, score));
                }
                raw_threshold
            });
        }
    }

    fn search_second_tier(&self, n: usize, filter: IdFilter) -> Vec<Neighbor> {
        let mut top = TopK::new(n);
        self.scan_second_tier(filter, &mut |id, score| {
            top.push(id, score);
            top.threshold()
        });
        top.into_sorted_vec()
    }

    /// Returns the top `n` of the third tier, with scores below that of any match.
    fn search_latent_only(&self, n: usize, filter: IdFilter) -> Vec<ScoredId> {
        let (plan, embedding) = (self.plan, &self.embedding);
        if embedding.coverage < MIN_LATENT_ONLY_COSINE {
            return Vec::new();
        }
        let model = &plan.snapshot().model;
        let original =
            QuantizedQuery::new(&model.remove_singular_scaling(embedding.vector.clone()));
        let min_square = (MIN_LATENT_ONLY_COSINE / embedding.coverage).powi(2);
        let neighbors = scan_latent_vectors(
            plan,
            &self.query,
            MIN_LATENT_ONLY_COSINE,
            n,
            #[inline(always)]
            |vector| original.signed_squared_cosine(vector) >= min_square,
            &|id| filter(id) && !plan.is_match(id),
        );
        let (mut min_score, _) = self.compute_second_tier_scaling();
        if !neighbors.is_empty() {
            self.scan_second_tier(&|_| true, &mut |_, score| {
                min_score = min_score.min(score);
                0.0
            });
        }
        let scale = min_score * params::LATENT_ONLY_SCORE_FRACTION;
        let rescale = |Neighbor { id, score }| ScoredId::new(id, score * scale, false);
        neighbors.into_iter().map(rescale).collect()
    }

    /// Returns the score that a search gives `id`, and the lexical part of it.
    pub(super) fn score_document(&self, id: usize, raw_score: f64) -> (f64, f64) {
        if !self.plan.is_match(id) {
            let hits = self.search_latent_only(1, &|other| other == id);
            return (hits.first().map_or(0.0, |hit| hit.score), 0.0);
        }
        let (lexical, latent) = self.compute_components(id, raw_score);
        if self.is_in_first_tier(id, raw_score) {
            return (lexical + latent, lexical);
        }
        let (ceiling, scale) = self.compute_second_tier_scaling();
        let score = (scale * lexical + scale * latent).min(ceiling);
        (score, scale * lexical)
    }
}
