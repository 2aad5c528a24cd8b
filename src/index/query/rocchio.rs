//! Pseudo-relevance feedback in the latent space (Rocchio, 1971): moves a query toward the weighted
//! centroid of its top lexical matches.

use std::iter::zip;

use fearless_simd::{Level, dispatch};

use super::{QueryModifiers, QueryPlan, find_top_matches};
use crate::{
    Neighbor,
    index::{
        Snapshot, StemHash,
        params::{FEEDBACK_DOCUMENT_COUNT, FEEDBACK_SCORE_EXPONENT, FEEDBACK_WEIGHT},
    },
};

/// Returns Rocchio weights for the top `FEEDBACK_DOCUMENT_COUNT` of `matches`, by id, summing to
/// `FEEDBACK_WEIGHT`.
pub(super) fn compute_feedback_weights(matches: &[Neighbor]) -> impl Iterator<Item = (usize, f64)> {
    let documents = matches.iter().take(FEEDBACK_DOCUMENT_COUNT);
    let weight = |hit: &Neighbor| (hit.score / matches[0].score).powi(FEEDBACK_SCORE_EXPONENT);
    let scale = FEEDBACK_WEIGHT / documents.clone().map(weight).sum::<f64>();
    documents.map(move |hit| (hit.id, scale * weight(hit)))
}

/// Returns `vector` plus the normalized latent vector of each id in `weights`, times its weight.
pub(super) fn add_document_vectors(
    snapshot: &Snapshot,
    mut vector: Vec<f32>,
    weights: impl IntoIterator<Item = (usize, f64)>,
) -> Vec<f32> {
    dispatch!(Level::new(), _ => for (id, weight) in weights {
        snapshot.latent_vector(id).add_normalized_to(&mut vector, weight as f32);
    });
    vector
}

pub(super) fn apply_rocchio_feedback(
    plan: &QueryPlan,
    query: &[f32],
    matches: &[Neighbor],
) -> Vec<f32> {
    let weights = compute_feedback_weights(matches);
    add_document_vectors(plan.snapshot(), query.to_vec(), weights)
}

/// If `text` is one indexed word, returns its stem class and its row of U·S as estimated from its
/// top matches.
pub(crate) fn estimate_word_vector(
    snapshot: &Snapshot,
    text: &str,
) -> Option<(StemHash, Vec<f64>)> {
    let mut modifiers = QueryModifiers::default();
    modifiers.required.push(text.to_owned());
    let plan = QueryPlan::new(snapshot, "", &modifiers, None);
    let mut whole_term = None;
    (snapshot.classifier).for_each_token(text, &mut |span, _, word| {
        if span.len() == text.trim().len() && !snapshot.classifier.is_literal() {
            whole_term = Some(plan.expander.expand_word(word, false)).filter(|term| term.is_known);
        }
    });
    let term = match (&whole_term, &plan.constraints.first()?.terms[..]) {
        (Some(term), _) | (None, [term]) if term.is_known => term,
        _ => return None,
    };
    // U·S = A·V, and a document's vector is its row of V·S·√S.
    let matches = find_top_matches(&plan, FEEDBACK_DOCUMENT_COUNT, |_| true);
    let (model, weights) = (&snapshot.model, matches.iter().map(|hit| (hit.id, 1.0)));
    let sum = add_document_vectors(snapshot, vec![0.0; model.rank()], weights);
    let scales = zip(&model.singular_values, &model.sqrt_singular_values);
    let vector = zip(sum, scales).map(|(x, (s, sqrt_s))| f64::from(x / (s * sqrt_s)));
    Some((term.stem, vector.collect()))
}
