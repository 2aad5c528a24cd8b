//! Limits on input sizes, checked before allocation.

use crate::{Error, Result};

/// The maximum term count and document count in memory. Ids leave the top 4 bits of a `u32` free.
pub(crate) const MAX_DIMENSION: usize = 1 << 28;

/// In a mapping of term ids, marks a term that the target vocabulary does not contain.
pub(crate) const ABSENT_ID: u32 = u32::MAX;

/// The maximum number of factors in a model.
pub(crate) const MAX_RANK: usize = 5_000;

/// The maximum number of k-means clusters.
pub(crate) const MAX_CLUSTER_COUNT: usize = 1 << 16;

/// The maximum number of entries in one dense result: 16 GiB of `f64`.
pub(crate) const MAX_DENSE_ENTRIES: usize = 1 << 31;

/// Fails with [`Error::TooLarge`] if `got`, the count of `what`, exceeds `limit`.
pub(crate) fn check_limit(
    what: &'static str,
    got: u128,
    limit: usize,
    remedy: &'static str,
) -> Result<()> {
    let limit = limit as u128;
    if got <= limit {
        return Ok(());
    }
    Err(Error::TooLarge {
        what,
        got,
        limit,
        remedy,
    })
}

/// Checks both dimensions of a matrix against [`MAX_DIMENSION`].
pub(crate) fn check_shape(term_count: usize, document_count: usize) -> Result<()> {
    let check = |what, count, remedy| check_limit(what, count as u128, MAX_DIMENSION, remedy);
    check("terms", term_count, "prune the vocabulary")?;
    check("documents", document_count, "stream them")
}

/// Checks the size of a dense array against [`MAX_DENSE_ENTRIES`].
pub(crate) fn check_dense_shape(row_count: usize, column_count: usize) -> Result<()> {
    let entry_count = row_count as u128 * column_count as u128;
    let remedy = "request one document at a time, or lower k";
    check_limit("dense entries", entry_count, MAX_DENSE_ENTRIES, remedy)
}
