//! The sparse terms × documents matrix: storage, weighting and Matrix Market files.

mod builder;
mod coo;
mod csc;
mod dense;
#[cfg(feature = "sprs")]
mod interop;
mod market;
mod persist;
mod term_doc;
mod transpose;
mod vector;
mod weighting;

pub(crate) use builder::CscBuilder;
use coo::CooEntries;
pub(crate) use csc::CscMatrix;
pub use dense::Matrix;
pub(crate) use dense::array_to_csc;
pub(crate) use term_doc::NormCache;
pub use term_doc::TermDocMatrix;
pub use vector::SparseVector;
pub use weighting::Weighting;
pub(crate) use weighting::{TermStatistics, TermWeights, compute_power_idf};
