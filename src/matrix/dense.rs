//! The [`Matrix`] argument trait, and conversions between sparse matrices and dense arrays.

use std::borrow::Cow;

use ndarray::{Array2, ArrayBase, ArrayRef, ArrayView2, CowArray, Data, Ix2};
use sealed::{ArrayElement, IntegerElement, SealedMatrix};

use super::{CscMatrix, TermDocMatrix, coo, csc::TASK_ENTRY_COUNT};
#[cfg(doc)]
use crate::Error;
use crate::{Real, Result, alloc, limits, parallel, real::sealed::Sealed as _};

/// The maximum size of a dense array that is filled sequentially.
const MAX_SEQUENTIAL_ELEMENTS: usize = 1 << 20;

/// A terms × documents matrix: a [`TermDocMatrix`], any two-dimensional `ndarray` array or view
/// of floats or integers, or a reference to one of those. This trait is sealed.
///
/// ```
/// use lsi::{TermDocMatrix, ndarray::array};
///
/// let counts = array![[1, 0], [2, 3]];
/// assert_eq!(TermDocMatrix::from_array(&counts)?.to_array()?[[1, 0]].sqrt(), 2f64.sqrt());
/// assert_eq!(TermDocMatrix::from_array(counts.t())?.to_array()?[[1, 0]], 0.0);
/// # Ok::<(), lsi::Error>(())
/// ```
pub trait Matrix: SealedMatrix {
    /// The precision of results: `f32` for `f32` entries, and `f64` for all others.
    type Real: Real;

    #[doc(hidden)]
    fn to_sparse(&self) -> Result<Cow<'_, TermDocMatrix<Self::Real>>>;

    /// Returns this in row-major order if it is a large array with all magnitudes in 1e-100..1e100.
    /// Without zeros, dense products are faster than sparse ones.
    #[doc(hidden)]
    fn to_full(&self) -> Option<CowArray<'_, Self::Real, Ix2>> {
        None
    }
}

impl<T: Real> SealedMatrix for TermDocMatrix<T> {}
impl<T: Real> Matrix for TermDocMatrix<T> {
    type Real = T;

    fn to_sparse(&self) -> Result<Cow<'_, Self>> {
        Ok(Cow::Borrowed(self))
    }
}

impl<M: Matrix + ?Sized> SealedMatrix for &M {}
impl<M: Matrix + ?Sized> Matrix for &M {
    type Real = M::Real;

    fn to_sparse(&self) -> Result<Cow<'_, TermDocMatrix<M::Real>>> {
        (**self).to_sparse()
    }

    fn to_full(&self) -> Option<CowArray<'_, M::Real, Ix2>> {
        (**self).to_full()
    }
}

impl<A: ArrayElement> SealedMatrix for ArrayRef<A, Ix2> {}
impl<A: ArrayElement> Matrix for ArrayRef<A, Ix2> {
    type Real = A::Real;

    fn to_full(&self) -> Option<CowArray<'_, A::Real, Ix2>> {
        let is_well_scaled =
            |value: &A| (1e-100..1e100).contains(&value.to_real().into_f64().abs());
        let size_range = TASK_ENTRY_COUNT..=limits::MAX_DIMENSION;
        if !size_range.contains(&self.len()) || !self.iter().all(is_well_scaled) {
            return None;
        }
        match A::as_real(self.view()).filter(|view| view.is_standard_layout()) {
            Some(view) => Some(view.into()),
            None => alloc::map_array(self, A::to_real).ok().map(CowArray::from),
        }
    }

    fn to_sparse(&self) -> Result<Cow<'_, TermDocMatrix<A::Real>>> {
        let columns = array_to_csc(self.view(), A::to_real)?;
        Ok(Cow::Owned(TermDocMatrix::from_csc(columns)))
    }
}

impl<A: ArrayElement, S: Data<Elem = A>> SealedMatrix for ArrayBase<S, Ix2> {}
impl<A: ArrayElement, S: Data<Elem = A>> Matrix for ArrayBase<S, Ix2> {
    type Real = A::Real;

    fn to_sparse(&self) -> Result<Cow<'_, TermDocMatrix<A::Real>>> {
        (**self).to_sparse()
    }

    fn to_full(&self) -> Option<CowArray<'_, A::Real, Ix2>> {
        (**self).to_full()
    }
}

impl<T: Real> TermDocMatrix<T> {
    /// Copies the nonzero entries of a terms × documents array or view. An `f32` array gives
    /// an `f32` matrix; `f64` and integers give `f64`.
    ///
    /// # Errors
    /// [`Error::NotFinite`] for NaN or an infinity, and [`Error::TooLarge`] for a dimension above
    /// 2²⁸ or more than 2³¹ elements.
    pub fn from_array(array: impl Matrix<Real = T>) -> Result<Self> {
        Ok(array.to_sparse()?.into_owned())
    }

    /// The dense terms × documents array.
    ///
    /// # Errors
    /// [`Error::TooLarge`] above 2³¹ elements, and [`Error::OutOfMemory`] if allocation fails.
    pub fn to_array(&self) -> Result<Array2<T>> {
        let (row_count, column_count) = (self.terms(), self.documents());
        let mut array = alloc::zeroed_array(row_count, column_count)?;
        let fill_band = |first_row: usize, band: &mut [T]| {
            for j in 0..column_count {
                let (rows, values) = self.by_document().column(j);
                let start = rows.partition_point(|&row| (row as usize) < first_row);
                for (&row, &value) in rows[start..].iter().zip(&values[start..]) {
                    match band.get_mut((row as usize - first_row) * column_count + j) {
                        Some(element) => *element = value,
                        None => break,
                    }
                }
            }
        };
        // Page faults dominate the cost, so each thread fills a contiguous band of rows.
        let elements = array.as_slice_mut().expect("a new array is row-major");
        if elements.len() <= MAX_SEQUENTIAL_ELEMENTS {
            fill_band(0, elements);
        } else {
            let band_height = row_count.div_ceil(parallel::available_threads());
            let bands = elements.chunks_mut(band_height * column_count).enumerate();
            parallel::for_each(bands, |(i, band)| fill_band(i * band_height, band));
        }
        Ok(array)
    }
}

/// Converts the nonzero entries of `array` to CSC format.
pub(crate) fn array_to_csc<A: Copy + Sync, T: Real>(
    array: ArrayView2<'_, A>,
    to_real: impl Fn(A) -> T + Sync,
) -> Result<CscMatrix<T>> {
    limits::check_shape(array.nrows(), array.ncols())?;
    limits::check_dense_shape(array.nrows(), array.ncols())?;
    // A large array is traversed in memory order.
    let [row_stride, column_stride] = [0, 1].map(|axis| array.strides()[axis].unsigned_abs());
    let (matrix, has_non_finite) = if array.len() > TASK_ENTRY_COUNT && column_stride < row_stride {
        let (transposed, has_non_finite) = compress_columns(array.t(), to_real)?;
        (transposed.transpose()?, has_non_finite)
    } else {
        compress_columns(array, to_real)?
    };
    if has_non_finite {
        coo::check_finite(&matrix)?;
    }
    Ok(matrix)
}

/// Returns the nonzero entries of `array`, and whether any of them is NaN or infinite.
fn compress_columns<A: Copy + Sync, T: Real>(
    array: ArrayView2<'_, A>,
    to_real: impl Fn(A) -> T + Sync,
) -> Result<(CscMatrix<T>, bool)> {
    let is_nonzero = |&value: &A| to_real(value) != T::zero();
    let mut col_ptr = alloc::zeroed::<u64>(array.ncols() + 1)?;
    let task_width = (TASK_ENTRY_COUNT / array.nrows().max(1)).max(1);
    let tasks = col_ptr[1..].chunks_mut(task_width).enumerate();
    parallel::for_each(tasks, |(task, counts)| {
        for (j, count) in (task * task_width..).zip(counts) {
            *count = u64::from((array.column(j)).fold(0, |n, x| n + u32::from(is_nonzero(x))));
        }
    });
    (1..col_ptr.len()).for_each(|j| col_ptr[j] += col_ptr[j - 1]);

    let mut matrix = CscMatrix::from_col_ptr(array.nrows(), col_ptr)?;
    let has_non_finite = matrix.update_columns(|(), j, rows, values: &mut [T]| {
        // Branchless compaction: every element is written, but only a nonzero advances `position`.
        let (column, mut row, mut position) = (array.column(j), 0, 0);
        while position < values.len() {
            (rows[position], values[position]) = (row as u32, to_real(column[row]));
            position += usize::from(is_nonzero(&column[row]));
            row += 1;
        }
        (values.iter()).fold(false, |any, value| any | !value.into_f64().is_finite())
    });
    Ok((matrix, has_non_finite))
}

mod sealed {
    use ndarray::ArrayView2;

    pub trait SealedMatrix {}

    /// An element type of a dense input array.
    pub trait ArrayElement: Copy + Send + Sync {
        type Real: crate::real::Real;
        fn to_real(self) -> Self::Real;
        /// Returns `array` if it needs no conversion.
        fn as_real(_array: ArrayView2<'_, Self>) -> Option<ArrayView2<'_, Self::Real>> {
            None
        }
    }

    pub trait IntegerElement: Copy + Send + Sync {
        fn to_f64(self) -> f64;
    }
}

// One impl for all integers, so that a literal's precision is known before its type is.
impl<I: IntegerElement> ArrayElement for I {
    type Real = f64;

    #[inline(always)]
    fn to_real(self) -> f64 {
        self.to_f64()
    }
}

macro_rules! impl_elements {
    (floats: $($float:ty),*; integers: $($integer:ty),*) => {
        $(impl ArrayElement for $float {
            type Real = Self;

            #[inline(always)]
            fn to_real(self) -> Self {
                self
            }

            fn as_real(array: ArrayView2<'_, Self>) -> Option<ArrayView2<'_, Self>> {
                Some(array)
            }
        })*
        $(impl IntegerElement for $integer {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        })*
    };
}
impl_elements!(floats: f32, f64; integers: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
