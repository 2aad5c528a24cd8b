//! Dense and sparse matrix kernels, and the LAPACK backend.

pub(crate) mod block_kernels;
pub(crate) mod block_products;
pub(crate) mod cholesky_qr;
pub(crate) mod gemm;
pub(crate) mod lapack;
pub(crate) mod row_chunks;
pub(crate) mod sliced_ellpack;
pub(crate) mod spmm;

pub(crate) use block_kernels::{BLOCK_WIDTH, BlockBuffer, BlockRow};
pub(crate) use cholesky_qr::{CholeskyQr, STABLE_PIVOT_RATIO};
pub(crate) use row_chunks::{choose_chunk_len, for_each_row_chunk, map_reduce_rows};
pub(crate) use sliced_ellpack::{ProductEpilogue, SlicedEllpack};
pub(crate) use spmm::CscView;
