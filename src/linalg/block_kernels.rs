//! SIMD kernels for products of blocks: row-major matrices of [`BLOCK_WIDTH`] columns.

use std::array;

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};
use ndarray::{ArrayView2, Axis};

use crate::{Real, Result, alloc, parallel, util::prefetch};

/// The number of vectors in a block. A row in f32 is one cache line.
pub(crate) const BLOCK_WIDTH: usize = 16;

pub(crate) type BlockRow<T> = [T; BLOCK_WIDTH];

/// The row count of a panel: the part of a block that the kernels keep in the L1 cache. It is a
/// multiple of every tile height.
pub(crate) const PANEL_HEIGHT: usize = 120;

/// The row count of a register tile: enough accumulators to hide the latency of an FMA.
const TILE_HEIGHT: usize = 8;

/// Consecutive blocks of equal height, aligned to a cache line.
pub(crate) struct BlockBuffer<T> {
    values: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> BlockBuffer<T> {
    pub(crate) fn zeros(row_count: usize, block_count: usize) -> Result<Self> {
        let len = row_count.saturating_mul(block_count.saturating_mul(BLOCK_WIDTH));
        let values: Vec<T> = alloc::zeroed(len.saturating_add(BLOCK_WIDTH))?;
        let start = values.as_ptr().align_offset(64).min(BLOCK_WIDTH);
        Ok(Self { values, start, len })
    }

    /// Splits the columns of `matrix` into blocks, and pads the last with zeros.
    pub(crate) fn from_matrix(matrix: ArrayView2<f64>) -> Result<Self> {
        Self::from_weighted_columns(matrix, matrix.nrows(), |_| 1.0)
    }

    /// Like [`Self::from_matrix`], with column j times `get_weight(j)`, and zero rows appended up
    /// to `row_count`.
    pub(crate) fn from_weighted_columns<U: Real>(
        matrix: ArrayView2<U>,
        row_count: usize,
        get_weight: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Self> {
        let mut blocks = Self::zeros(row_count, matrix.ncols().div_ceil(BLOCK_WIDTH))?;
        let targets = blocks.rows_mut().chunks_mut(row_count.max(1));
        let tasks = targets.zip(matrix.axis_chunks_iter(Axis(1), BLOCK_WIDTH));
        parallel::for_each(tasks.enumerate(), |(index, (block, columns))| {
            let weights: BlockRow<f64> = array::from_fn(|j| get_weight(index * BLOCK_WIDTH + j));
            for (target, source) in block.iter_mut().zip(columns.rows()) {
                for j in 0..source.len().min(BLOCK_WIDTH) {
                    target[j] = T::from_f64(source[j].into_f64() * weights[j]);
                }
            }
        });
        Ok(blocks)
    }

    /// Every row of the first block, then of the second, and so on.
    pub(crate) fn rows(&self) -> &[BlockRow<T>] {
        self.values[self.start..][..self.len].as_chunks().0
    }

    pub(crate) fn rows_mut(&mut self) -> &mut [BlockRow<T>] {
        self.values[self.start..][..self.len].as_chunks_mut().0
    }
}

/// Whether registers have 256 bits. AVX2 has 16 of them, and two loads per cycle: a tile of 6 × 2
/// takes 8 loads for 12 FMAs, where 8 × 1 takes 9 for 8.
#[inline(always)]
fn is_avx2<S: Simd>(_: S) -> bool {
    size_of::<S::f32s>() == 32
}

/// Returns the registers per tile row: a whole block row with the 32 of AVX-512.
#[inline(always)]
fn count_registers<S: Simd, T: Real>() -> usize {
    match size_of::<T::Native<S>>() {
        64 => BLOCK_WIDTH / T::Native::<S>::LEN,
        32 => 2,
        _ => 1,
    }
}

/// sums ← sums + qᵀ · w, where `sums` has a row for each column of `q`.
pub(crate) fn add_inner_products<T: Real>(
    sums: &mut [BlockRow<T>; BLOCK_WIDTH],
    q: &[BlockRow<T>],
    w: &[BlockRow<T>],
) {
    dispatch!(Level::new(), simd => {
        for (q, w) in q.chunks(PANEL_HEIGHT).zip(w.chunks(PANEL_HEIGHT)) {
            if is_avx2(simd) {
                add_inner_product_tile::<_, T, 0, 6>(simd, sums, q, w);
                add_inner_product_tile::<_, T, 6, 5>(simd, sums, q, w);
                add_inner_product_tile::<_, T, 11, 5>(simd, sums, q, w);
            } else {
                add_inner_product_tile::<_, T, 0, TILE_HEIGHT>(simd, sums, q, w);
                add_inner_product_tile::<_, T, TILE_HEIGHT, TILE_HEIGHT>(simd, sums, q, w);
            }
        }
    });
}

/// Adds to `N` rows of `sums`, starting at `FIRST_ROW`.
#[inline(always)]
fn add_inner_product_tile<S: Simd, T: Real, const FIRST_ROW: usize, const N: usize>(
    simd: S,
    sums: &mut [BlockRow<T>; BLOCK_WIDTH],
    q: &[BlockRow<T>],
    w: &[BlockRow<T>],
) {
    // Every pass over a panel prefetches, so that the memory bus is never idle.
    let prefetch_distance = PANEL_HEIGHT * (FIRST_ROW + N) / BLOCK_WIDTH;
    for column in (0..BLOCK_WIDTH).step_by(count_registers::<S, T>() * T::Native::<S>::LEN) {
        let mut tile = RegisterTile::<S, T, N>::new(simd, column);
        for (q, w) in q.iter().zip(w) {
            prefetch(q, prefetch_distance * BLOCK_WIDTH, 1);
            tile.add_outer_product(|i| q[FIRST_ROW + i], w);
        }
        tile.add_to_rows(
            sums[FIRST_ROW..]
                .first_chunk_mut()
                .expect("tile is within sums"),
        );
    }
}

/// w ← w + Q · c. The blocks of Q start `stride` rows apart in `q`, and `c` has a row for each of
/// their columns, except perhaps for padding.
pub(crate) fn add_product<T: Real>(
    w: &mut [BlockRow<T>],
    q: &[BlockRow<T>],
    stride: usize,
    c: &[BlockRow<T>],
) {
    dispatch!(Level::new(), simd => match is_avx2(simd) {
        true => add_product_tiles::<_, T, 6>(simd, w, q, stride, c),
        false => add_product_tiles::<_, T, TILE_HEIGHT>(simd, w, q, stride, c),
    });
}

#[inline(always)]
fn add_product_tiles<S: Simd, T: Real, const N: usize>(
    simd: S,
    w: &mut [BlockRow<T>],
    q: &[BlockRow<T>],
    stride: usize,
    c: &[BlockRow<T>],
) {
    let (tiles, remainder) = w.as_chunks_mut::<N>();
    for (i, w) in tiles.iter_mut().enumerate() {
        add_product_tile(simd, w, &q[i * N..], stride, c);
    }
    for (i, w) in (tiles.len() * N..).zip(remainder) {
        add_product_tile(simd, array::from_mut(w), &q[i..], stride, c);
    }
}

#[inline(always)]
fn add_product_tile<S: Simd, T: Real, const N: usize>(
    simd: S,
    w: &mut [BlockRow<T>; N],
    q: &[BlockRow<T>],
    stride: usize,
    c: &[BlockRow<T>],
) {
    for column in (0..BLOCK_WIDTH).step_by(count_registers::<S, T>() * T::Native::<S>::LEN) {
        let mut tile = RegisterTile::new(simd, column);
        for (block, c) in c.chunks(BLOCK_WIDTH).enumerate() {
            let q = &q[block * stride..][..N];
            // Packed panels are already in cache.
            if stride > PANEL_HEIGHT {
                let distance = 3 * TILE_HEIGHT * BLOCK_WIDTH;
                prefetch(q.as_flattened(), distance, N * BLOCK_WIDTH);
            }
            for (j, c) in (0..BLOCK_WIDTH).zip(c) {
                tile.add_outer_product(|i| q[i][j], c);
            }
        }
        tile.add_to_rows(w);
    }
}

/// SIMD accumulators for `N` rows of a block, starting at `column`.
struct RegisterTile<S: Simd, T: Real, const N: usize> {
    simd: S,
    column: usize,
    sums: [[T::Native<S>; N]; 2],
}

impl<S: Simd, T: Real, const N: usize> RegisterTile<S, T, N> {
    #[inline(always)]
    fn new(simd: S, column: usize) -> Self {
        let sums = [[T::Native::<S>::splat(simd, T::zero()); N]; 2];
        Self { simd, column, sums }
    }

    /// Adds `get_weight(i)` · `row` to each row i.
    #[inline(always)]
    fn add_outer_product(&mut self, get_weight: impl Fn(usize) -> T, row: &BlockRow<T>) {
        let lane_count = T::Native::<S>::LEN;
        for i in 0..N {
            let weight = T::Native::<S>::splat(self.simd, get_weight(i));
            for r in 0..count_registers::<S, T>() {
                let values = &row[self.column + r * lane_count..][..lane_count];
                let vector = T::Native::<S>::from_slice(self.simd, values);
                self.sums[r][i] = vector.mul_add(weight, self.sums[r][i]);
            }
        }
    }

    #[inline(always)]
    fn add_to_rows(self, rows: &mut [BlockRow<T>; N]) {
        let lane_count = T::Native::<S>::LEN;
        for r in 0..count_registers::<S, T>() {
            for (i, row) in rows.iter_mut().enumerate() {
                let total = &mut row[self.column + r * lane_count..][..lane_count];
                (self.sums[r][i] + T::Native::<S>::from_slice(self.simd, total)).store_slice(total);
            }
        }
    }
}
