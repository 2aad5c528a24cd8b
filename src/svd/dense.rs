//! The dense solver: LAPACK's SVD of a dense copy of a small matrix.

use ndarray::{Array1, Array2, s};

use super::{
    LinearOperator, SingularTriplets, TermComponents, apply_operator, compute_numerical_rank,
};
use crate::{
    CscMatrix, Error, Real, Result, alloc,
    linalg::{CscView, lapack},
};

/// Returns the top `k` triplets of `matrix / scale`, computed in f64, and their residuals.
pub(super) fn solve<T: Real>(
    matrix: &CscMatrix<T>,
    scale: f64,
    k: usize,
    tolerance: f64,
) -> Result<(SingularTriplets<T>, Array1<f64>)> {
    let values = alloc::collect(matrix.values().iter().map(|value| value.into_f64() / scale))?;
    let mut a = alloc::zeroed_array(matrix.column_count(), matrix.row_count())?.reversed_axes();
    for j in 0..matrix.column_count() {
        for entry in matrix.entry_range(j..j + 1) {
            a[[matrix.row_idx()[entry] as usize, j]] = values[entry];
        }
    }
    let svd = lapack::compute_svd(a.view())?;
    let rank = compute_numerical_rank::<T>(&svd.singular_values).min(k);
    let sigma = svd.singular_values.slice_move(s![..rank]);
    let mut u = alloc::map_array(&svd.left_vectors.slice(s![.., ..rank]), |x| x)?;
    TermComponents::new(Array2::zeros((0, 0)).view(), matrix)?
        .zero_negligible(&mut u, f64::EPSILON)?;

    // These products do not use the backend, so the residuals verify it.
    let a_transposed = LinearOperator::Sparse(CscView::new(matrix, &values));
    let d = apply_operator(a_transposed, &u)?;
    let triplets = SingularTriplets { sigma, u, d };
    let a = LinearOperator::Dense(a.view());
    let residuals = match triplets.check_residuals::<T>(a, tolerance) {
        Err(Error::NotConverged { residual, .. }) => {
            let reason = format!("residual {residual:.1e} exceeds tolerance {tolerance:.1e}");
            return Err(Error::lapack(reason));
        }
        result => result?,
    };
    let SingularTriplets { sigma, u, d } = triplets;
    let u = alloc::map_array(&u, T::from_f64)?;
    let d = alloc::map_array(&d, T::from_f64)?;
    Ok((SingularTriplets { sigma, u, d }, residuals))
}
