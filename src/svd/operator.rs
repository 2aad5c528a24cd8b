//! The matrix A as a pair of linear operators, A and Aᵀ, scaled to avoid overflow.

use std::{borrow::Cow, ops::Range};

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, aview1, s};

use crate::{
    CscMatrix, Error, Real, Result, TermDocMatrix, alloc,
    linalg::{CscView, gemm},
    matrix::array_to_csc,
    real::max_abs,
};

/// The storage of A, terms × documents: [F · diag(w), C], for a dense F and a sparse C.
#[derive(Clone, Copy)]
pub(crate) struct MatrixSource<'a, T> {
    /// F, row-major. It may have no columns, and its missing rows are zero.
    pub(super) dense: ArrayView2<'a, T>,
    /// w, or empty if every weight is 1.
    weights: &'a [f64],
    pub(super) sparse: Option<&'a TermDocMatrix<T>>,
}

impl<'a, T: Real> MatrixSource<'a, T> {
    pub(crate) fn from_sparse(matrix: &'a TermDocMatrix<T>) -> Self {
        let no_columns = ArrayView2::from_shape((0, 0), &[]).expect("shape is empty");
        Self::from_augmented(no_columns, &[], matrix)
    }

    /// `array` must be row-major, with magnitudes between 1e-100 and 1e100.
    pub(crate) fn from_dense(array: &'a ArrayRef2<T>) -> Self {
        Self {
            dense: array.view(),
            weights: &[],
            sparse: None,
        }
    }

    /// [`basis` · diag(`weights`), `columns`], for a row-major `basis` with unit columns.
    pub(crate) fn from_augmented(
        basis: ArrayView2<'a, T>,
        weights: &'a [f64],
        columns: &'a TermDocMatrix<T>,
    ) -> Self {
        Self {
            dense: basis,
            weights,
            sparse: Some(columns),
        }
    }

    pub(super) fn shape(self) -> (usize, usize) {
        let (row_count, width) = self.dense.dim();
        (self.sparse).map_or((row_count, width), |c| (c.terms(), width + c.documents()))
    }

    /// Returns the weight of this `column` of F.
    pub(super) fn get_weight(self, column: usize) -> f64 {
        self.weights.get(column).copied().unwrap_or(1.0)
    }

    /// The number of entries, with those of a basis discounted for their cheaper products.
    pub(super) fn effective_entry_count(self) -> usize {
        (self.sparse).map_or(self.dense.len(), |c| self.dense.len() / 4 + c.nonzeros())
    }

    fn dense_values(self) -> &'a [T] {
        self.dense.to_slice().expect("F is row-major")
    }

    pub(super) fn to_csc(self) -> Result<Cow<'a, CscMatrix<T>>> {
        let sparse = self.sparse.map(TermDocMatrix::by_document);
        if let Some(sparse) = sparse.filter(|_| self.dense.is_empty()) {
            return Ok(Cow::Borrowed(sparse));
        }
        let mut dense = alloc::map_array(&self.dense, |x| x)?;
        for (mut column, weight) in dense.columns_mut().into_iter().zip(self.weights) {
            column.mapv_inplace(|x| T::from_f64(x.into_f64() * weight));
        }
        let dense = array_to_csc(dense.view(), |x| x)?;
        let parts = Vec::from_iter([&dense].into_iter().chain(sparse));
        CscMatrix::concatenate(self.shape().0, parts).map(Cow::Owned)
    }

    /// Whether A has no more rows than columns.
    pub(super) fn is_wide(self) -> bool {
        self.shape().0 <= self.shape().1
    }

    /// Orders (A, Aᵀ) as (tall, wide), so that wide · tall is the smaller Gram matrix.
    pub(super) fn order_tall_first<O>(self, (a, a_t): (O, O)) -> (O, O) {
        if self.is_wide() { (a_t, a) } else { (a, a_t) }
    }

    /// [`find_safe_scale`] of the entries, or [`Error::EmptyMatrix`].
    pub(super) fn find_safe_scale(self) -> Result<f64> {
        let (terms, documents) = self.shape();
        let scale = match self.sparse {
            None => find_safe_scale(self.dense_values()),
            Some(c) => {
                let scales = [
                    find_safe_scale(self.weights),
                    find_safe_scale(c.by_document().values()),
                ];
                scales.into_iter().flatten().reduce(f64::max)
            }
        };
        scale.ok_or(Error::EmptyMatrix { terms, documents })
    }
}

/// Returns the power-of-two divisor that keeps the fourth powers of `values` in the range of f32,
/// or `None` if all are zero. It is 1 for typical counts and weights.
pub(crate) fn find_safe_scale<T: Real>(values: &[T]) -> Option<f64> {
    let max = dispatch!(Level::new(), _ => max_abs(values.iter().map(|value| value.into_f64())));
    match max {
        0.0 => None,
        0.25..=16.0 => Some(1.0),
        _ => Some(max.log2().floor().min(1023.0).exp2()),
    }
}

/// Returns `values / scale`, without a copy if `scale` is 1.
fn scale_values<T: Real>(values: &[T], scale: f64) -> Result<Cow<'_, [T]>> {
    if scale == 1.0 {
        return Ok(Cow::Borrowed(values));
    }
    alloc::collect(values.iter().map(|x| T::from_f64(x.into_f64() / scale))).map(Cow::Owned)
}

/// A / scale.
pub(super) struct ScaledMatrix<'a, T: Clone> {
    source: MatrixSource<'a, T>,
    /// The scaled values of C, or of F if there is no C.
    values: Cow<'a, [T]>,
    /// The pattern and scaled values of Cᵀ.
    transpose: Option<(&'a CscMatrix<T>, Cow<'a, [T]>)>,
    /// The scaled w, as a column.
    weights: Array2<T>,
}

impl<'a, T: Real> ScaledMatrix<'a, T> {
    pub(super) fn new(source: MatrixSource<'a, T>, scale: f64) -> Result<Self> {
        let (mut values, mut transpose) = (source.dense_values(), None);
        if let Some(matrix) = source.sparse {
            let by_term = matrix.try_by_term()?;
            transpose = Some((by_term, scale_values(by_term.values(), scale)?));
            values = matrix.by_document().values();
        }
        let weights = aview1(source.weights).mapv(|weight| T::from_f64(weight / scale));
        Ok(Self {
            source,
            values: scale_values(values, scale)?,
            transpose,
            weights: weights.insert_axis(Axis(1)),
        })
    }

    /// Returns (A, Aᵀ).
    pub(super) fn operators(&self) -> (LinearOperator<'_, T>, LinearOperator<'_, T>) {
        use LinearOperator::{Augmented, AugmentedTransposed, Dense, Sparse};
        let (Some(c), Some((by_term, values))) = (self.source.sparse, &self.transpose) else {
            let a = ArrayView2::from_shape(self.source.shape(), &self.values).expect("A is dense");
            return (Dense(a), Dense(a.reversed_axes()));
        };
        let by_term = CscView::new(by_term, values);
        let by_document = CscView::new(c.by_document(), &self.values);
        if self.weights.is_empty() {
            return (Sparse(by_term), Sparse(by_document));
        }
        let (f, w) = (self.source.dense.view(), &self.weights);
        (
            Augmented(f, w, by_term),
            AugmentedTransposed(f, w, by_document),
        )
    }
}

/// Left multiplication by a matrix M.
#[derive(Clone, Copy)]
pub(crate) enum LinearOperator<'a, T> {
    /// Mᵀ in CSC, which is M in CSR.
    Sparse(CscView<'a, T>),
    Dense(ArrayView2<'a, T>),
    /// [F · diag(w), C], from F, the column w and Cᵀ.
    Augmented(ArrayView2<'a, T>, &'a Array2<T>, CscView<'a, T>),
    /// [F · diag(w), C]ᵀ, from F, the column w and C.
    AugmentedTransposed(ArrayView2<'a, T>, &'a Array2<T>, CscView<'a, T>),
}

impl<'a, T: Real> From<&'a CscMatrix<T>> for LinearOperator<'a, T> {
    fn from(transpose: &'a CscMatrix<T>) -> Self {
        Self::Sparse(CscView::new(transpose, transpose.values()))
    }
}

impl<T: Real> LinearOperator<'_, T> {
    pub(super) fn row_count(&self) -> usize {
        match self {
            Self::Sparse(transpose) | Self::Augmented(.., transpose) => transpose.column_count(),
            Self::AugmentedTransposed(f, _, c) => f.ncols() + c.column_count(),
            Self::Dense(array) => array.nrows(),
        }
    }

    pub(super) fn slice_rows(self, rows: Range<usize>) -> Self {
        match self {
            Self::Sparse(transpose) => Self::Sparse(transpose.slice_columns(rows)),
            Self::Dense(array) => Self::Dense(array.slice_axis_move(Axis(0), rows.into())),
            Self::Augmented(f, w, transpose) => {
                let f_rows = rows.start.min(f.nrows())..rows.end.min(f.nrows());
                let f = f.slice_axis_move(Axis(0), f_rows.into());
                Self::Augmented(f, w, transpose.slice_columns(rows))
            }
            Self::AugmentedTransposed(..) => unreachable!("only A is sliced"),
        }
    }

    /// y ← M · x, for row-major `x` and `y`.
    pub(super) fn apply(&self, x: &ArrayRef2<T>, y: &mut ArrayRef2<T>) {
        match self {
            _ if x.ncols() == 0 => {}
            Self::Sparse(transpose) => {
                let slices = x.as_slice().zip(y.as_slice_mut());
                let (x_values, y_values) = slices.expect("x and y are row-major");
                transpose.multiply_transposed(x_values, x.ncols(), y_values);
            }
            Self::Dense(array) => gemm::multiply_into(y.view_mut(), *array, x.view()),
            Self::Augmented(f, w, transpose) => {
                let (dense_x, sparse_x) = x.view().split_at(Axis(0), f.ncols());
                Self::Sparse(*transpose).apply(&sparse_x, y);
                gemm::add_product(y.slice_mut(s![..f.nrows(), ..]), *f, (&dense_x * *w).view());
            }
            Self::AugmentedTransposed(f, w, c) => {
                let (mut dense_y, mut sparse_y) = y.view_mut().split_at(Axis(0), f.ncols());
                let product = gemm::multiply_transposed(*f, x.slice(s![..f.nrows(), ..]));
                dense_y.assign(&(product.mapv(T::from_f64) * *w));
                Self::Sparse(*c).apply(x, &mut sparse_y);
            }
        }
    }
}

/// Returns M · x, for a row-major `x`.
pub(crate) fn apply_operator<T: Real>(m: LinearOperator<T>, x: &Array2<T>) -> Result<Array2<T>> {
    let mut product = alloc::zeroed_array(m.row_count(), x.ncols())?;
    m.apply(x, &mut product);
    Ok(product)
}
