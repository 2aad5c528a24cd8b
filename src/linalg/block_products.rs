//! Parallel products with a tall matrix Q that is stored as consecutive blocks.

use std::ops::Add;

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::{
    block_kernels::{self, BLOCK_WIDTH, BlockBuffer, BlockRow, PANEL_HEIGHT},
    row_chunks::{choose_chunk_len, for_each_row_chunk, map_reduce},
};
use crate::{Real, Result, parallel};

/// The number of blocks read in one pass. The hardware prefetcher tracks only a few streams.
const STREAM_COUNT: usize = 4;

/// Returns Qᵀ · z.
pub(crate) fn compute_inner_products<T: Real>(q: &[BlockRow<T>], z: &[BlockRow<T>]) -> Array2<f64> {
    let chunk_len = choose_chunk_len(z.len());
    let process = |(index, chunk)| project_chunk(q, z.len(), index * chunk_len, chunk);
    map_reduce(z.chunks(chunk_len).enumerate(), process, Add::add)
}

/// Returns the contribution to Qᵀ · z of `chunk`, which starts at row `start` of `dimension`.
fn project_chunk<T: Real>(
    q: &[BlockRow<T>],
    dimension: usize,
    start: usize,
    chunk: &[BlockRow<T>],
) -> Array2<f64> {
    let mut sums = vec![[T::zero(); BLOCK_WIDTH]; q.len() / dimension * BLOCK_WIDTH];
    for (block, sums) in q.chunks_exact(dimension).zip(sums.as_chunks_mut().0) {
        block_kernels::add_inner_products(sums, &block[start..][..chunk.len()], chunk);
    }
    ArrayView2::from(sums.as_slice()).mapv(T::into_f64)
}

/// Adds to `chunk` its rows of Q · c. It starts at row `start` of `dimension`.
pub(crate) fn add_chunk_product<T: Real>(
    q: &[BlockRow<T>],
    dimension: usize,
    start: usize,
    chunk: &mut [BlockRow<T>],
    c: &[BlockRow<T>],
) {
    let coefficients = c.chunks(STREAM_COUNT * BLOCK_WIDTH);
    for (blocks, c) in q.chunks(STREAM_COUNT * dimension).zip(coefficients) {
        block_kernels::add_product(chunk, &blocks[start..], dimension, c);
    }
}

/// z ← z − Q · c, fused with a second product while z is in cache: returns pᵀ · z, or zᵀ · z if `p`
/// is `None`.
pub(crate) fn subtract_and_project<T: Real>(
    z: &mut [BlockRow<T>],
    q: &[BlockRow<T>],
    c: &Array2<f64>,
    p: Option<&[BlockRow<T>]>,
) -> Result<Array2<f64>> {
    let (dimension, negated_c) = (z.len(), BlockBuffer::from_matrix((-c).view())?);
    let chunk_len = choose_chunk_len(dimension);
    let process = |(index, chunk): (usize, &mut [BlockRow<T>])| {
        let start = index * chunk_len;
        add_chunk_product(q, dimension, start, chunk, negated_c.rows());
        match p {
            Some(p) => project_chunk(p, dimension, start, chunk),
            None => project_chunk(chunk, chunk.len(), 0, chunk),
        }
    };
    let chunks = z.chunks_mut(chunk_len).enumerate();
    Ok(map_reduce(chunks, process, Add::add))
}

/// Q ← Q · y in place, for blocks of `dimension` rows. `y` has no more columns than rows, and the
/// last block of the result is padded with zeros.
pub(crate) fn rotate_blocks<T: Real>(
    q: &mut [BlockRow<T>],
    dimension: usize,
    y: ArrayView2<f64>,
) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    let (y_blocks, chunk_len) = (BlockBuffer::from_matrix(y)?, choose_chunk_len(dimension));
    // Each task gets the same chunk of rows from every block.
    let blocks = q.chunks_exact_mut(dimension);
    let mut chunk_iterators = Vec::from_iter(blocks.map(|block| block.chunks_mut(chunk_len)));
    let tasks = (0..dimension.div_ceil(chunk_len))
        .map(|_| Vec::from_iter(chunk_iterators.iter_mut().flat_map(Iterator::next)));
    parallel::try_map(tasks, |mut chunks| {
        let mut packed = BlockBuffer::zeros(PANEL_HEIGHT, chunks.len())?;
        for start in (0..chunks[0].len()).step_by(PANEL_HEIGHT) {
            let height = PANEL_HEIGHT.min(chunks[0].len() - start);
            let panels = packed.rows_mut().chunks_mut(PANEL_HEIGHT);
            for (chunk, panel) in chunks.iter().zip(panels) {
                panel[..height].copy_from_slice(&chunk[start..][..height]);
            }
            for (chunk, y_block) in chunks.iter_mut().zip(y_blocks.rows().chunks(y.nrows())) {
                let panel = &mut chunk[start..][..height];
                panel.fill([T::zero(); BLOCK_WIDTH]);
                block_kernels::add_product(panel, packed.rows(), PANEL_HEIGHT, y_block);
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// Copies the leading columns of `q` to `target`, whose rows must each be contiguous.
pub(crate) fn unpack_blocks<T: Real, U: Real>(q: &[BlockRow<T>], target: ArrayViewMut2<U>) {
    let dimension = target.nrows();
    for_each_row_chunk(target, &|start, mut chunk| {
        for (i, row) in (start..).zip(chunk.outer_iter_mut()) {
            let row = row.into_slice().expect("rows are contiguous");
            for (block, values) in row.chunks_mut(BLOCK_WIDTH).enumerate() {
                let source = q[block * dimension + i].map(|x| U::from_f64(x.into_f64()));
                match values.first_chunk_mut() {
                    Some(values) => *values = source,
                    None => values.copy_from_slice(&source[..values.len()]),
                }
            }
        }
    });
}
