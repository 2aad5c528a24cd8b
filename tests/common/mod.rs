//! Helpers that the test binaries share.
//!
//! `allocator.rs` is not declared here, because it replaces the global allocator. A binary that
//! measures memory includes it by path.

#![allow(dead_code, unused_imports, reason = "each test binary uses a subset")]

mod data;
mod numeric;
pub mod observations;
mod progress;
pub mod retrieval;
pub mod saved;
mod serialization;
mod texts;
mod threads;

pub use data::{data_path, read_table};
use lsi::Weighting;
pub use numeric::{
    assert_all_close, assert_close, cosine, max_abs_difference, mean, pearson_correlation,
};
pub use progress::{ProgressCallback, record_progress};
pub use serialization::{HEADER_LEN, to_bytes, update_checksums};
pub use texts::{DEERWESTER_TITLES, generate_zipf_texts, zipf_sampler};
pub use threads::{build_thread_pool, current_test_name, run_on_threads};

pub const WEIGHTINGS: [Weighting; 6] = [
    Weighting::Counts,
    Weighting::Binary,
    Weighting::TfIdf,
    Weighting::SublinearTfIdf,
    Weighting::LogEntropy,
    Weighting::PowerIdf,
];
