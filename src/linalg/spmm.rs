//! Sparse-dense matrix multiplication (SpMM), for a dense matrix of any width.

use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};

use crate::{CscMatrix, Real, parallel, util::prefetch};

/// Columns are summed in segments of this many entries, which bounds the rounding error.
pub(super) const MAX_SEGMENT_LEN: usize = 256;

/// The maximum number of SIMD accumulators.
const MAX_REGISTER_COUNT: usize = 8;

/// How many registers' worth of the dense matrix's rows are prefetched ahead.
const PREFETCH_REGISTER_COUNT: usize = 128;

const MULTIPLICATIONS_PER_TASK: usize = 1 << 19;

/// A borrowed CSC matrix M, whose `values` may be a scaled copy of the stored ones.
#[derive(Clone, Copy)]
pub(crate) struct CscView<'a, T> {
    col_ptr: &'a [u64],
    row_idx: &'a [u32],
    values: &'a [T],
}

impl<'a, T: Real> CscView<'a, T> {
    pub(crate) fn new<U>(pattern: &'a CscMatrix<U>, values: &'a [T]) -> Self {
        Self {
            col_ptr: pattern.col_ptr(),
            row_idx: pattern.row_idx(),
            values,
        }
    }

    pub(crate) fn column_count(&self) -> usize {
        self.col_ptr.len() - 1
    }

    pub(crate) fn slice_columns(self, columns: Range<usize>) -> Self {
        let col_ptr = &self.col_ptr[columns.start..=columns.end];
        Self { col_ptr, ..self }
    }

    /// y ← Mᵀ · x, where `x` and `y` are row-major with `width` columns.
    pub(crate) fn multiply_transposed(&self, x: &[T], width: usize, mut y: &mut [T]) {
        // An empty column still writes a row of `y`.
        let costs = (self.col_ptr.array_windows()).map(|[a, b]| (b - a) as usize + 1);
        let ranges = parallel::partition_by_weight(costs, MULTIPLICATIONS_PER_TASK / width);
        let tasks = ranges.into_iter().map(|columns| {
            let rows = parallel::take_prefix(&mut y, columns.len() * width);
            (self.slice_columns(columns), rows)
        });
        parallel::for_each(tasks, |(view, y)| {
            dispatch!(Level::new(), simd => view.multiply_serial(simd, x, width, y));
        });
    }

    #[inline(always)]
    fn multiply_serial<S: Simd>(&self, simd: S, x: &[T], width: usize, y: &mut [T]) {
        let lane_count = T::Native::<S>::LEN;
        let tile_width = MAX_REGISTER_COUNT * lane_count;
        for (j, row) in y.chunks_exact_mut(width).enumerate() {
            let entries = self.col_ptr[j] as usize..self.col_ptr[j + 1] as usize;
            for (tile, y) in row.chunks_mut(tile_width).enumerate() {
                let (entries, x) = (entries.clone(), &x[x.len().min(tile * tile_width)..]);
                match y.len().div_ceil(lane_count) {
                    1 => self.sum_rows::<S, 1>(simd, entries, x, width, y),
                    2 => self.sum_rows::<S, 2>(simd, entries, x, width, y),
                    3 | 4 => self.sum_rows::<S, 4>(simd, entries, x, width, y),
                    5 => self.sum_rows::<S, 5>(simd, entries, x, width, y),
                    6 | 7 => self.sum_rows::<S, 7>(simd, entries, x, width, y),
                    _ => self.sum_rows::<S, MAX_REGISTER_COUNT>(simd, entries, x, width, y),
                }
            }
        }
    }

    /// y ← Σ `values[p]` · (row `row_idx[p]` of `x`), for p in `entries`, in `N` registers. Lanes
    /// that read past the end of a row are discarded.
    #[inline(always)]
    fn sum_rows<S: Simd, const N: usize>(
        &self,
        simd: S,
        entries: Range<usize>,
        x: &[T],
        width: usize,
        y: &mut [T],
    ) {
        let (lane_count, zero) = (T::Native::<S>::LEN, T::Native::<S>::splat(simd, T::zero()));
        let mut totals = [zero; N];
        for start in entries.clone().step_by(MAX_SEGMENT_LEN) {
            let end = entries.end.min(start + MAX_SEGMENT_LEN);
            let (row_idx, values) = (&self.row_idx[start..end], &self.values[start..end]);
            let mut sums = [zero; N];
            for (p, (&index, &value)) in (start..).zip(row_idx.iter().zip(values)) {
                if let Some(&future_index) = self.row_idx.get(p + PREFETCH_REGISTER_COUNT / N) {
                    prefetch(x, future_index as usize * width, N * lane_count + 1);
                }
                let (suffix, padded) = (&x[index as usize * width..], &mut None);
                let row = match suffix.get(..N * lane_count) {
                    Some(row) => row,
                    None => &padded.insert(pad_with_zeros(suffix))[..N * lane_count],
                };
                let value = T::Native::<S>::splat(simd, value);
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum = T::Native::<S>::from_slice(simd, &row[i * lane_count..][..lane_count])
                        .mul_add(value, *sum);
                }
            }
            for i in 0..N {
                totals[i] += sums[i];
            }
        }
        let mut chunks = y.chunks_mut(lane_count);
        for total in totals {
            match chunks.next() {
                Some(y) if y.len() == lane_count => total.store_slice(y),
                Some(y) => y.copy_from_slice(&total.as_slice()[..y.len()]),
                None => {}
            }
        }
    }
}

#[cold]
fn pad_with_zeros<T: Real>(values: &[T]) -> [T; 16 * MAX_REGISTER_COUNT] {
    std::array::from_fn(|i| values.get(i).copied().unwrap_or(T::zero()))
}
