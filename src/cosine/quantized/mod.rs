//! Exact search of dense vectors by 8-bit scalar quantization with exact rescoring.
//!
//! The caller owns the vectors and passes them to each call as [`DenseRows`]. A
//! [`QuantizedFlatIndex`] stores their norms and quantized copies, and is never saved. A row that
//! is marked as outside the latent space has a cosine of 0 with everything. Callers check ids.

mod batch;
mod candidates;
mod estimates;
mod index;
mod inverted_file;
mod join;
mod kernel;
mod neighbor_graph;
mod quantizer;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use batch::{
    BatchLanes, LANE_COUNT, MAX_BATCH_SIZE, QueryBatch, find_lanes_at_least, load_lanes,
};
pub(crate) use index::{DenseRows, QuantizedFlatIndex, dense_cosine};
