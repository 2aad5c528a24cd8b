//! The fold-in of a query, and exhaustive nearest-neighbor search over the latent vectors. Scans
//! compare squared cosines, and take square roots only of the results.

use fearless_simd::{Level, Simd, dispatch};

use super::{IdFilter, QueryClause, QueryPlan, ScoredId, apply_rocchio_feedback, find_top_matches};
use crate::{
    Neighbor,
    cosine::{LANE_COUNT, find_lanes_at_least, load_lanes},
    index::{
        LatentModel, QuantizedQuery, QuantizedRow,
        params::{self, COSINE_NOISE_FLOOR, FEEDBACK_DOCUMENT_COUNT},
    },
    parallel, real,
    util::TopK,
};

pub(super) struct QueryEmbedding {
    /// √S Uᵀq normalized, or zero.
    pub(super) vector: Vec<f32>,
    /// ‖√S Uᵀq‖.
    norm: f32,
    /// ‖Uᵀq‖ / ‖q‖: the fraction of the query that lies in the latent space.
    pub(super) coverage: f64,
}

impl QueryEmbedding {
    pub(super) fn new(plan: &QueryPlan) -> Self {
        let compute_norm = |vector: &[f32]| real::dot(vector, vector).sqrt();
        let model = &plan.snapshot().model;
        let mut vector = vec![0.0; model.rank()];
        let project = |clause| project_clause(model, clause, &mut vector);
        let weights = plan.clauses.iter().map(project);
        let query_norm = weights.map(|weight| weight * weight).sum::<f64>().sqrt();
        let mut coverage = f64::from(compute_norm(&vector)) / query_norm.max(f64::MIN_POSITIVE);
        if coverage < params::MIN_QUERY_COVERAGE {
            vector.fill(0.0);
            coverage = 0.0;
        }
        model.apply_singular_scaling(&mut vector);
        let norm = compute_norm(&vector).max(f32::MIN_POSITIVE);
        vector.iter_mut().for_each(|x| *x /= norm);
        Self {
            vector,
            norm,
            coverage: coverage.min(1.0),
        }
    }

    /// Returns the summand of `self.vector` that comes from `clause`.
    pub(super) fn embed_clause(&self, model: &LatentModel, clause: &QueryClause) -> Vec<f32> {
        let mut vector = vec![0.0; model.rank()];
        project_clause(model, clause, &mut vector);
        model.apply_singular_scaling(&mut vector);
        vector.iter_mut().for_each(|x| *x /= self.norm);
        vector
    }
}

/// Adds the summand of Uᵀq for `clause` to `sum`. Returns its weight in q.
fn project_clause(model: &LatentModel, clause: &QueryClause, sum: &mut [f32]) -> f64 {
    let is_content = clause.generates_candidates && !clause.term.stem.is_stop_word();
    if !is_content || !clause.term.is_indexed() {
        return 0.0;
    }
    let term = model.find_term(clause.term.stem);
    let weight = clause.boost.ln_1p() * model.global_weight(term);
    term.inspect(|&term| model.add_term_vector(sum, weight as f32, term));
    weight
}

const DOCUMENTS_PER_TASK: usize = 1 << 14;

/// Returns the query vector of [`Ranking::Latent`](crate::Ranking::Latent), and its feedback
/// documents. Feedback applies only if the query lies outside the latent space.
pub(super) fn build_latent_query(plan: &QueryPlan) -> (QuantizedQuery, Vec<Neighbor>) {
    let (embedding, mut feedback_documents) = (QueryEmbedding::new(plan), Vec::new());
    if embedding.coverage == 0.0 {
        feedback_documents = find_top_matches(plan, FEEDBACK_DOCUMENT_COUNT, |_| true);
    }
    let vector = apply_rocchio_feedback(plan, &embedding.vector, &feedback_documents);
    (QuantizedQuery::new(&vector), feedback_documents)
}

/// Returns the top `n` under [`Ranking::Latent`](crate::Ranking::Latent).
pub(crate) fn search_latent(
    plan: &QueryPlan,
    n: usize,
    filter: IdFilter,
    matches_only: bool,
) -> Vec<ScoredId> {
    let (query, _) = build_latent_query(plan);
    let filter = |id| filter(id) && (!matches_only || plan.is_match(id));
    let neighbors = scan_latent_vectors(plan, &query, COSINE_NOISE_FLOOR, n, |_| true, &filter);
    annotate_lexical_matches(plan, neighbors)
}

/// [`search_latent`] for 1 to `LANE_COUNT` unconstrained `plans` of one snapshot, in a single scan.
pub(crate) fn search_latent_batch(plans: &[QueryPlan], n: usize) -> Vec<Vec<ScoredId>> {
    const MIN_SQUARE: f64 = COSINE_NOISE_FLOOR * COSINE_NOISE_FLOOR;
    let queries = Vec::from_iter(plans.iter().map(|plan| build_latent_query(plan).0));
    let (mut tops, mut thresholds) = (vec![TopK::new(n); plans.len()], [f32::INFINITY; LANE_COUNT]);
    thresholds[..plans.len()].fill(COSINE_NOISE_FLOOR as f32);
    dispatch!(Level::new(), simd => {
        let mut batch = QuantizedQuery::pack_batch(simd.level(), queries.iter());
        for (base, reader) in plans[0].snapshot().iter_segments() {
            let (vectors, rows) = (&reader.vectors.latent, 0..reader.segment.document_count());
            let batch = Some(&mut batch);
            vectors.for_each_cosine_bound(simd, batch, rows, #[inline(always)] |document, bounds| {
                for lane in find_lanes_at_least(bounds, load_lanes(simd, &thresholds)) {
                    let square = queries[lane].signed_squared_cosine(vectors.row(document));
                    if square >= MIN_SQUARE && reader.is_alive(document) {
                        tops[lane].push(base + document, square);
                        thresholds[lane] = tops[lane].threshold().max(MIN_SQUARE).sqrt() as f32;
                    }
                }
            });
        }
    });
    let finish = |(plan, top)| annotate_lexical_matches(plan, merge_squared_cosines(n, [top]));
    plans.iter().zip(tops).map(finish).collect()
}

fn annotate_lexical_matches(plan: &QueryPlan, neighbors: Vec<Neighbor>) -> Vec<ScoredId> {
    let annotate = |Neighbor { id, score }| ScoredId::new(id, score, plan.is_match(id));
    neighbors.into_iter().map(annotate).collect()
}

/// Returns the `n` documents nearest to `query` that reach `min_cosine`, pass both filters and
/// satisfy the constraints of `plan`. `vector_filter` runs first, on every document.
pub(super) fn scan_latent_vectors(
    plan: &QueryPlan,
    query: &QuantizedQuery,
    min_cosine: f64,
    n: usize,
    vector_filter: impl Fn(QuantizedRow) -> bool + Sync,
    filter: IdFilter,
) -> Vec<Neighbor> {
    let segments = plan.snapshot().iter_segments().filter(|_| !query.is_zero());
    let tasks = segments.flat_map(|(base, reader)| {
        let count = reader.segment.document_count();
        let starts = (0..count).step_by(DOCUMENTS_PER_TASK);
        starts.map(move |start| (base, reader, start..count.min(start + DOCUMENTS_PER_TASK)))
    });
    let tops = parallel::map(Vec::from_iter(tasks), |(base, reader, documents)| {
        let mut top = TopK::new(n);
        dispatch!(Level::new(), _ => for document in documents {
            let (row, id) = (reader.vectors.latent.row(document), base + document);
            if vector_filter(row)
                && let square = query.signed_squared_cosine(row)
                && square >= top.threshold().max(min_cosine * min_cosine)
                && reader.is_alive(document)
                && filter(id)
                && plan.satisfies_constraints(id)
            {
                top.push(id, square);
            }
        });
        top
    });
    merge_squared_cosines(n, tops)
}

/// Merges lists of squared cosines into the top `n` cosines.
fn merge_squared_cosines(n: usize, lists: impl IntoIterator<Item = TopK>) -> Vec<Neighbor> {
    let mut top = TopK::new(n);
    for neighbor in lists.into_iter().flat_map(TopK::into_unsorted_vec) {
        top.push(neighbor.id, neighbor.score.sqrt());
    }
    top.into_sorted_vec()
}
