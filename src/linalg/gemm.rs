//! Dense matrix products (GEMM) for tall, thin matrices, parallelized over rows.

use std::{
    mem::MaybeUninit,
    ops::{Add, Range},
};

use fearless_simd::{Level, dispatch};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, Zip};

pub(crate) use super::row_chunks::for_each_row_chunk;
use super::{
    block_kernels::{self, BLOCK_WIDTH, BlockBuffer, BlockRow, PANEL_HEIGHT},
    row_chunks::{choose_chunk_len, map_reduce_rows},
};
use crate::{Real, Result, alloc, limits::check_dense_shape, parallel, real::PerPrecision};

/// One thread copies this many entries in the time that another takes to wake.
const MAX_SERIAL_ENTRY_COUNT: usize = 1 << 17;

/// Returns Aᵀ · B.
pub(crate) fn multiply_transposed<T: Real>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<f64> {
    let multiply_chunk = |rows: Range<usize>| {
        let a = a.slice_axis(Axis(0), rows.clone().into());
        let b = b.slice_axis(Axis(0), rows.into());
        let mut product = Array2::zeros((a.ncols(), b.ncols()));
        gemm(product.view_mut(), T::zero(), a.t(), b);
        product.mapv(T::into_f64)
    };
    map_reduce_rows(a.nrows(), multiply_chunk, Add::add)
}

/// Returns the Gram matrix Aᵀ · A of a row-major A.
pub(crate) fn compute_gram<T: Real>(a: &Array2<T>) -> Result<Array2<f64>> {
    let (width, values) = (a.ncols(), a.as_slice().expect("A is row-major"));
    let block_count = width.div_ceil(BLOCK_WIDTH);
    // Packed upper triangle: the product of blocks i ≤ j is the square tile j (j + 1) / 2 + i.
    let sum_chunk = |rows: Range<usize>| {
        let mut tiles = BlockBuffer::zeros(BLOCK_WIDTH, block_count * (block_count + 1) / 2)?;
        let mut packed = BlockBuffer::zeros(PANEL_HEIGHT, block_count)?;
        for panel in values[rows.start * width..rows.end * width].chunks(PANEL_HEIGHT * width) {
            let row_count = pack_panel(panel, width, packed.rows_mut());
            let get_block = |i: usize| &packed.rows()[i * PANEL_HEIGHT..][..row_count];
            let pairs = (0..block_count).flat_map(|j| (0..=j).map(move |i| (i, j)));
            for ((i, j), tile) in pairs.zip(tiles.rows_mut().as_chunks_mut().0) {
                block_kernels::add_inner_products(tile, get_block(i), get_block(j));
            }
        }
        let sums = tiles.rows().as_flattened().iter();
        alloc::collect(sums.map(|sum| sum.into_f64())).map(Array1::from)
    };
    let tiles = map_reduce_rows(a.nrows(), sum_chunk, |a, b| Ok(a? + b?))?;
    let mut gram = alloc::zeroed_array(width, width)?;
    Zip::indexed(&mut gram).for_each(|(i, j), entry| {
        let (i, j) = (i.min(j), i.max(j));
        let first_tile = j / BLOCK_WIDTH * (j / BLOCK_WIDTH + 1) / 2;
        *entry = tiles[(first_tile * BLOCK_WIDTH + i) * BLOCK_WIDTH + j % BLOCK_WIDTH];
    });
    Ok(gram)
}

/// Copies a row-major `panel` into blocks of [`PANEL_HEIGHT`] rows, and returns its row count.
fn pack_panel<T: Real>(panel: &[T], width: usize, blocks: &mut [BlockRow<T>]) -> usize {
    dispatch!(Level::new(), _ => for (i, row) in panel.chunks_exact(width).enumerate() {
        let (full_rows, remainder) = row.as_chunks();
        for (block, block_row) in full_rows.iter().enumerate() {
            blocks[block * PANEL_HEIGHT + i] = *block_row;
        }
        if !remainder.is_empty() {
            blocks[full_rows.len() * PANEL_HEIGHT + i][..remainder.len()].copy_from_slice(remainder);
        }
    });
    panel.len() / width
}

/// Returns the squared Euclidean norm of each column.
pub(crate) fn compute_column_squared_norms<T: Real>(a: ArrayView2<T>) -> Vec<f64> {
    let sum_chunk = |rows: Range<usize>| {
        let mut sums = Array1::zeros(a.ncols());
        for row in a.slice_axis(Axis(0), rows.into()).rows() {
            sums.zip_mut_with(&row, |sum: &mut f64, x| *sum += x.into_f64() * x.into_f64());
        }
        sums
    };
    map_reduce_rows(a.nrows(), sum_chunk, Add::add).to_vec()
}

/// C ← C + A · B.
pub(crate) fn add_product<T: Real>(c: ArrayViewMut2<T>, a: ArrayView2<T>, b: ArrayView2<T>) {
    for_each_row_chunk(c, &|start, c| {
        let a = a.slice_axis(Axis(0), (start..start + c.nrows()).into());
        gemm(c, T::one(), a, b);
    });
}

/// C ← A · B, in chunks that are short enough to parallelize even if A is not tall.
pub(crate) fn multiply_into<T: Real>(c: ArrayViewMut2<T>, a: ArrayView2<T>, b: ArrayView2<T>) {
    write_product(c, a, b);
}

/// Returns A · B. Zeroing the result first would add a third to the time of a thin product.
pub(crate) fn multiply<T: Real>(a: ArrayView2<T>, b: ArrayView2<T>) -> Result<Array2<T>> {
    let shape = (a.nrows(), b.ncols());
    check_dense_shape(shape.0, shape.1)?;
    let values = alloc::filled(MaybeUninit::<T>::uninit(), shape.0 * shape.1)?;
    let mut c = Array2::from_shape_vec(shape, values).expect("length matches shape");
    write_product(c.view_mut(), a, b);
    // SAFETY: with β = 0, `matrixmultiply` writes every entry and reads none, even if A is empty.
    Ok(unsafe { c.assume_init() })
}

fn write_product<T: Real>(
    mut c: ArrayViewMut2<impl OutputEntry<T>>,
    a: ArrayView2<T>,
    b: ArrayView2<T>,
) {
    if a.len().saturating_mul(b.ncols()) <= MAX_SERIAL_ENTRY_COUNT * 8 {
        return gemm(c, T::zero(), a, b);
    }
    let chunk_len = choose_chunk_len(a.nrows());
    let chunks = c.axis_chunks_iter_mut(Axis(0), chunk_len);
    let tasks = chunks.zip(a.axis_chunks_iter(Axis(0), chunk_len));
    parallel::for_each(tasks, |(c, a)| gemm(c, T::zero(), a, b));
}

/// An entry of C, with the layout of `T`. It may be uninitialized only if β is 0.
trait OutputEntry<T>: Send + Sync {}
impl<T: Real> OutputEntry<T> for T {}
impl<T: Real> OutputEntry<T> for MaybeUninit<T> {}

/// C ← β · C + A · B, on the calling thread. `ndarray`'s product is avoided because it calls
/// multithreaded OpenBLAS if any crate in the program enables its `blas` feature.
#[rustfmt::skip]
fn gemm<T: Real>(mut c: ArrayViewMut2<impl OutputEntry<T>>, beta: T, a: ArrayView2<T>, b: ArrayView2<T>) {
    struct GemmKernel;
    impl PerPrecision for GemmKernel {
        type Of<T: Real> = unsafe fn(
            usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize,
            T, *mut T, isize, isize,
        );
    }
    let ((m, k), n) = (a.dim(), b.ncols());
    assert_eq!((b.nrows(), c.dim()), (k, (m, n)));
    let [[a0, a1], [b0, b1], [c0, c1]] = [a.strides(), b.strides(), c.strides()].map(|s| [s[0], s[1]]);
    let gemm = T::select::<GemmKernel>(matrixmultiply::sgemm, matrixmultiply::dgemm);
    // SAFETY: the pointers, shapes and strides are those of live views, and C is exclusive.
    unsafe {
        gemm(m, k, n, T::one(), a.as_ptr(), a0, a1, b.as_ptr(), b0, b1, beta, c.as_mut_ptr().cast(), c0, c1);
    }
}

/// A ← A · B, for a row-major A and a small B with no more columns than rows.
pub(crate) fn multiply_in_place<T: Real>(a: &mut Array2<T>, b: ArrayView2<f64>) -> Result<()> {
    let ((width, new_width), chunk_len) = (b.dim(), choose_chunk_len(a.nrows()));
    let (b, block_count) = (BlockBuffer::from_matrix(b)?, width.div_ceil(BLOCK_WIDTH));
    let values = a.as_slice_mut().expect("A is row-major");
    parallel::try_map(values.chunks_mut(chunk_len * width), |chunk| {
        let mut scratch = BlockBuffer::zeros(PANEL_HEIGHT, block_count + 1)?;
        let (packed, product) = scratch.rows_mut().split_at_mut(block_count * PANEL_HEIGHT);
        for panel in chunk.chunks_mut(PANEL_HEIGHT * width) {
            let product = &mut product[..pack_panel(panel, width, packed)];
            for (start, b_block) in (0..).step_by(BLOCK_WIDTH).zip(b.rows().chunks(width)) {
                product.fill([T::zero(); BLOCK_WIDTH]);
                block_kernels::add_product(product, packed, PANEL_HEIGHT, b_block);
                dispatch!(Level::new(), _ => for (row, source) in panel.chunks_exact_mut(width).zip(&*product) {
                    match row[start..].first_chunk_mut() {
                        Some(block_row) => *block_row = *source,
                        None => row[start..].copy_from_slice(&source[..width - start]),
                    }
                });
            }
        }
        Ok(())
    })?;
    truncate_columns(a, new_width);
    Ok(())
}

/// Returns a copy of the first `width` columns of a row-major A.
pub(crate) fn copy_leading_columns<T: Real>(a: &Array2<T>, width: usize) -> Result<Array2<T>> {
    let mut copy = alloc::zeroed_array(a.nrows(), width)?;
    let slices = copy.as_slice_mut().zip(a.as_slice());
    let (target, source) = slices.expect("A and its copy are row-major");
    let chunk_len = MAX_SERIAL_ENTRY_COUNT.div_ceil(width);
    let tasks = (target.chunks_mut(chunk_len * width)).zip(source.chunks(chunk_len * a.ncols()));
    parallel::for_each(tasks, |(target, source)| {
        let source_rows = source.chunks_exact(a.ncols());
        for (target, source) in target.chunks_exact_mut(width).zip(source_rows) {
            target.copy_from_slice(&source[..width]);
        }
    });
    Ok(copy)
}

/// Keeps only the first `new_width` columns of a row-major A, in place.
pub(crate) fn truncate_columns<T: Real>(a: &mut Array2<T>, new_width: usize) {
    let (row_count, width) = a.dim();
    if new_width == width {
        return;
    }
    let (mut values, _) = std::mem::take(a).into_raw_vec_and_offset();
    for row in 0..row_count {
        values.copy_within(row * width..row * width + new_width, row * new_width);
    }
    values.truncate(row_count * new_width);
    values.shrink_to_fit();
    *a = Array2::from_shape_vec((row_count, new_width), values).expect("length matches shape");
}
