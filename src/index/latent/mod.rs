//! The latent semantic model (Deerwester et al., 1990), and the fold-in of documents.
//!
//! ```text
//! column  a = ln(1 + tf) · the weights of `Weighting::PowerIdf` for each stem class
//! model   A ≈ U S Vᵀ
//! vector  √S Uᵀa, quantized to 8 bits
//! ```
//!
//! The factor √S weights broad topics above narrow ones, which brings cosines closer to human
//! similarity ratings.

mod drift;
mod fit;
mod fold_in;
mod model;

pub(super) use drift::{DriftTracker, Novelty};
pub(super) use fit::fit_model;
pub(super) use fold_in::{SegmentWeighter, fold_in_segment, get_sparse_vector, get_term_vectors};
pub(super) use model::LatentModel;
