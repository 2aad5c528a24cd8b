//! Sliced ELLPACK with sorting (SELL-C-σ; Kreutzer et al., 2014), for repeated products of one
//! sparse matrix with a block.
//!
//! The product is bound by memory latency, and in CSC each mispredicted end of a column flushes the
//! pending loads. Here columns are sorted by length and summed C at a time, so loop exits are
//! predictable, and the entries are one stream from which the rows of x are prefetched.
//!
//! A tall matrix takes one pass for each band of its rows, so that the band of x stays in cache.
//! Moving x between cores that share no cache costs more than multiplying by it, so there are at
//! least two bands, ordered such that each of two cores reads only the half of x that it wrote.

use std::{cmp::Reverse, ops::Range};

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};

use super::{
    block_kernels::{BLOCK_WIDTH, BlockRow},
    spmm::MAX_SEGMENT_LEN,
};
use crate::{
    CscMatrix, Real, Result, alloc,
    parallel::{self, take_prefix},
    util::{JaggedArray, prefetch},
};

/// C: the number of column segments that are summed together.
const SLICE_WIDTH: usize = 4;

/// σ: the maximum number of columns that are sorted together, so that their output stays in cache.
const MAX_WINDOW_LEN: usize = 2048;

/// How many slice rows ahead the rows of x are prefetched. Out-of-order execution reaches too few
/// entries ahead to hide the latency of the last-level cache.
const PREFETCH_DISTANCE: usize = 32;

/// How many slice rows ahead the entries are prefetched, and how many slices ahead the rows of y.
const ENTRY_PREFETCH_DISTANCE: usize = 96;
const OUTPUT_PREFETCH_DISTANCE: usize = 12;

/// The target row count of a band. In f32 its rows of x take 6 MiB.
const BAND_LEN: usize = 96 << 10;

/// Each pass visits every column, so bands are only added while they leave this many entries per
/// column on average.
const MIN_SEGMENT_LEN: usize = 8;

/// A sparse matrix M.
pub(crate) struct SlicedEllpack<T> {
    /// They cover the columns once in each pass.
    windows: Vec<SortingWindow>,
    pass_count: usize,
    /// For each window, the rows of each of its slices, then [`PREFETCH_DISTANCE`] zero rows.
    slice_rows: JaggedArray<SliceRow<T>>,
}

/// Consecutive columns, which form one parallel task.
struct SortingWindow {
    columns: Range<usize>,
    /// Segments by descending length. Each slice is padded with zeros to its first one's length.
    slices: Vec<[ColumnSegment; SLICE_WIDTH]>,
}

/// Up to [`MAX_SEGMENT_LEN`] consecutive entries of one column.
#[derive(Clone, Copy, Default)]
struct ColumnSegment {
    /// Relative to the window's first column.
    column: u16,
    len: u16,
    /// The position of the first entry in its column.
    offset: u32,
    /// Whether its sum is added to the output row, instead of overwriting it.
    accumulates: bool,
}

/// The row index and value of one entry from each segment of a slice.
type SliceRow<T> = ([u32; SLICE_WIDTH], [T; SLICE_WIDTH]);

/// A callback for a finished chunk of a product's rows, and the index of its first row.
pub(crate) type ProductEpilogue<'a, T> = &'a (dyn Fn(usize, &mut [BlockRow<T>]) + Sync);

impl<T: Real> SlicedEllpack<T> {
    /// Converts `matrix / scale`. Its `transpose` locates bands with equal entry counts.
    pub(crate) fn new<U: Real>(
        matrix: &CscMatrix<U>,
        transpose: &CscMatrix<U>,
        scale: f64,
    ) -> Result<Self> {
        let entry_count = matrix.entry_count();
        let max_pair_count = entry_count / matrix.column_count().max(1) / (2 * MIN_SEGMENT_LEN);
        let pass_count = match matrix.row_count() > matrix.column_count() {
            true => 2 * (matrix.row_count().div_ceil(2 * BAND_LEN)).min(max_pair_count.max(1)),
            false => 1,
        };
        let get_band_start = |band: usize| {
            let entry = entry_count as u64 * band as u64 / pass_count as u64;
            match band == pass_count {
                true => u32::MAX,
                false => transpose.col_ptr().partition_point(|&end| end < entry) as u32,
            }
        };
        let mut tasks = Vec::new();
        for columns in matrix.partition_columns((entry_count / 64).clamp(1 << 13, 1 << 16)) {
            let starts = columns.clone().step_by(MAX_WINDOW_LEN);
            tasks.extend(starts.map(|start| start..columns.end.min(start + MAX_WINDOW_LEN)));
        }
        let tasks = (0..pass_count).flat_map(|pass| tasks.iter().map(move |task| (task, pass)));
        let windows = parallel::try_map(tasks, |(columns, pass)| {
            // One core reads the upper bands: for the right columns first, and then for the left.
            let is_left = 2 * matrix.entry_range(0..columns.start).len() < entry_count;
            let band = if is_left { pass_count - 1 - pass } else { pass };
            let rows = get_band_start(band)..get_band_start(band + 1);
            SortingWindow::new(matrix, columns.clone(), rows, pass > 0)
        })?;
        let count_rows = |window: &SortingWindow| {
            let lengths = window.slices.iter().map(|slice| usize::from(slice[0].len));
            lengths.sum::<usize>() + PREFETCH_DISTANCE
        };
        let mut slice_rows = JaggedArray::zeroed(windows.iter().map(count_rows))?;
        let tasks = windows.iter().zip(slice_rows.rows_mut());
        parallel::for_each(tasks, |(w, output)| w.copy_entries(matrix, scale, output));
        Ok(Self {
            windows,
            pass_count,
            slice_rows,
        })
    }

    pub(crate) fn column_count(&self) -> usize {
        self.windows.last().map_or(0, |window| window.columns.end)
    }

    /// The number of stored entries, including padding.
    pub(crate) fn entry_count(&self) -> usize {
        self.slice_rows.item_count() * SLICE_WIDTH
    }

    /// y ← Mᵀ · x, with `epilogue` applied to each chunk of `y` while it is in cache.
    pub(crate) fn multiply_transposed(
        &self,
        x: &[BlockRow<T>],
        y: &mut [BlockRow<T>],
        epilogue: ProductEpilogue<T>,
    ) {
        let passes = self
            .windows
            .chunks((self.windows.len() / self.pass_count).max(1));
        for (pass, windows) in (1..).zip(passes) {
            let (is_last_pass, mut remaining) = (pass == self.pass_count, &mut *y);
            let outputs = (windows.iter()).map(|w| take_prefix(&mut remaining, w.columns.len()));
            let indices = (pass - 1) * windows.len()..;
            let mut tasks = Vec::from_iter(indices.zip(windows).zip(outputs));
            if pass <= self.pass_count / 2 {
                tasks.reverse();
            }
            parallel::for_each_from_ends(tasks, |((index, window), y)| {
                let slice_rows = self.slice_rows.row(index);
                dispatch!(Level::new(), simd => window.multiply(simd, slice_rows, x, y));
                if is_last_pass {
                    epilogue(window.columns.start, y);
                }
            });
        }
    }
}

impl SortingWindow {
    /// Lays out the submatrix at `rows` and `columns`. If `accumulates`, every segment does.
    fn new<U: Real>(
        matrix: &CscMatrix<U>,
        columns: Range<usize>,
        rows: Range<u32>,
        accumulates: bool,
    ) -> Result<Self> {
        let split_count = matrix.entry_range(columns.clone()).len() / MAX_SEGMENT_LEN;
        let mut segments = alloc::with_capacity(columns.len() + split_count + SLICE_WIDTH)?;
        for (column, j) in (0..).zip(columns.clone()) {
            let row_idx = matrix.column(j).0;
            let [start, end] = [rows.start, rows.end].map(|bound| match bound {
                0 => 0,
                u32::MAX => row_idx.len(),
                _ => row_idx.partition_point(|&row| row < bound),
            });
            // An empty column needs an empty segment to zero its output row.
            let min_end = start + usize::from(!accumulates);
            let offsets = (start..end.max(min_end)).step_by(MAX_SEGMENT_LEN);
            segments.extend(offsets.map(|offset| ColumnSegment {
                column,
                len: (end - offset).min(MAX_SEGMENT_LEN) as u16,
                offset: offset as u32,
                accumulates: accumulates || offset > start,
            }));
        }
        // A stable sort keeps the overwriting segment of each column first.
        segments.sort_by_key(|segment| Reverse(segment.len));
        let padding = ColumnSegment {
            accumulates: true,
            ..ColumnSegment::default()
        };
        segments.resize(segments.len().next_multiple_of(SLICE_WIDTH), padding);
        let slices = alloc::copy(segments.as_chunks::<SLICE_WIDTH>().0)?;
        Ok(Self { columns, slices })
    }

    /// Stores or accumulates the product of each segment with `x` in its row of `y`.
    #[inline(always)]
    fn multiply<S: Simd, T: Real>(
        &self,
        simd: S,
        mut slice_rows: &[SliceRow<T>],
        x: &[BlockRow<T>],
        y: &mut [BlockRow<T>],
    ) {
        for (index, slice) in self.slices.iter().enumerate() {
            for segment in self
                .slices
                .get(index + OUTPUT_PREFETCH_DISTANCE)
                .unwrap_or(slice)
            {
                prefetch_row(y, segment.column.into());
            }
            let len = usize::from(slice[0].len);
            let future_rows = &slice_rows[PREFETCH_DISTANCE..][..len];
            multiply_slice(simd, slice, &slice_rows[..len], future_rows, x, y);
            slice_rows = &slice_rows[len..];
        }
    }

    /// Writes this window's entries of `matrix / scale` to the zeroed `output`.
    fn copy_entries<U: Real, T: Real>(
        &self,
        matrix: &CscMatrix<U>,
        scale: f64,
        mut output: &mut [SliceRow<T>],
    ) {
        for slice in &self.slices {
            let slice_rows = take_prefix(&mut output, slice[0].len.into());
            for (lane, segment) in slice.iter().enumerate().filter(|(_, s)| s.len > 0) {
                let (row_idx, values) = matrix.column(self.columns.start + segment.column as usize);
                let (offset, len) = (segment.offset as usize, segment.len as usize);
                let entries = row_idx[offset..][..len].iter().zip(&values[offset..]);
                for (target, (&row, value)) in slice_rows.iter_mut().zip(entries) {
                    let value = value.into_f64();
                    target.0[lane] = row;
                    target.1[lane] = T::from_f64(if scale == 1.0 { value } else { value / scale });
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch_row<T>(block: &[BlockRow<T>], row: usize) {
    prefetch(block.as_flattened(), row * BLOCK_WIDTH, BLOCK_WIDTH);
}

/// Multiplies the segments of `slice`, and prefetches the rows of `x` that `future_rows` index.
#[inline(always)]
fn multiply_slice<S: Simd, T: Real>(
    simd: S,
    slice: &[ColumnSegment; SLICE_WIDTH],
    slice_rows: &[SliceRow<T>],
    future_rows: &[SliceRow<T>],
    x: &[BlockRow<T>],
    y: &mut [BlockRow<T>],
) {
    let simd_len = T::Native::<S>::LEN;
    // Only the first `BLOCK_WIDTH / simd_len` accumulators of each lane are used.
    let mut sums = [[T::Native::<S>::splat(simd, T::zero()); BLOCK_WIDTH / 2]; SLICE_WIDTH];
    for ((row_idx, values), future_row) in slice_rows.iter().zip(future_rows) {
        prefetch(std::slice::from_ref(future_row), ENTRY_PREFETCH_DISTANCE, 1);
        for lane in 0..SLICE_WIDTH {
            prefetch_row(x, future_row.0[lane] as usize);
            let row = &x[row_idx[lane] as usize];
            let value = T::Native::<S>::splat(simd, values[lane]);
            for r in 0..BLOCK_WIDTH / simd_len {
                let vector = T::Native::<S>::from_slice(simd, &row[r * simd_len..][..simd_len]);
                sums[lane][r] = vector.mul_add(value, sums[lane][r]);
            }
        }
    }
    for lane in 0..SLICE_WIDTH {
        let row = &mut y[usize::from(slice[lane].column)];
        for r in 0..BLOCK_WIDTH / simd_len {
            let (mut sum, target) = (sums[lane][r], &mut row[r * simd_len..][..simd_len]);
            if slice[lane].accumulates {
                sum += T::Native::<S>::from_slice(simd, target);
            }
            sum.store_slice(target);
        }
    }
}
