//! Cosine similarity on sparse matrices: single pairs, the top n and all pairs.

mod approximate;
mod brute_force;
#[path = "../common/mod.rs"]
mod common;
mod hard_cases;
mod streaming;

use lsi::{Neighbor, TermDocMatrix, cosine::AllPairs};

/// Builds a sparse matrix from dense `columns`, one per document.
fn build_matrix<const TERM_COUNT: usize>(columns: &[[f64; TERM_COUNT]]) -> TermDocMatrix {
    TermDocMatrix::from_array(lsi::ndarray::arr2(columns).t()).unwrap()
}

fn to_tuples(neighbors: Vec<Neighbor>) -> Vec<(usize, f64)> {
    neighbors.into_iter().map(|n| (n.id, n.score)).collect()
}

fn collect_nearest(pairs: AllPairs<'_>, n: usize) -> Vec<Vec<(usize, f64)>> {
    pairs
        .nearest(n)
        .map(|neighbors| to_tuples(neighbors.unwrap()))
        .collect()
}

fn collect_above(pairs: AllPairs<'_>, threshold: f64) -> Vec<(usize, usize, f64)> {
    let pairs = pairs.above(threshold).map(Result::unwrap);
    pairs.map(|pair| (pair.a, pair.b, pair.score)).collect()
}
