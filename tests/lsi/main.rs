//! `Lsi` through its public API. The solvers' own tests, on hard spectra, are in `src/svd`.

mod api;
mod clusters;
#[path = "../common/mod.rs"]
mod common;
mod data;
mod deerwester;
mod hard_cases;
mod oracle;

use lsi::Corpus;

use crate::common::generate_zipf_texts;

/// Generates texts of 5 to 24 Zipf-distributed words.
fn generate_texts(seed: u64, document_count: usize, vocabulary_size: usize) -> Vec<String> {
    generate_zipf_texts(
        seed,
        vocabulary_size,
        (0..document_count).map(|i| 5 + i % 20),
    )
    .collect()
}

/// Builds one corpus small enough for LAPACK, and one large enough for the sparse solver.
fn build_corpora() -> [Corpus; 2] {
    [(20, 40), (700, 1500)].map(|(document_count, vocabulary_size)| {
        Corpus::new(generate_texts(1, document_count, vocabulary_size)).unwrap()
    })
}
