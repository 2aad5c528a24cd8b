//! Randomized subspace iteration (Halko, Martinsson and Tropp, 2011): a fast approximate SVD with a
//! fixed iteration count and no accuracy guarantee.

use ndarray::{Array1, Array2, s};

use super::{
    MatrixSource, ScaledMatrix, SvdFactors, check_rank, compute_numerical_rank, get_rank_cutoff,
};
use crate::{
    ProgressMonitor, Result, Stage, TermDocMatrix, alloc,
    limits::MAX_RANK,
    linalg::{CholeskyQr, gemm, lapack},
    util::SplitMix64,
};

/// CholeskyQR pivot ratios at which one pass makes columns orthonormal, or only well-conditioned.
const ORTHONORMAL_PIVOT_RATIO: f64 = 1.0 / 64.0;
const INDEPENDENT_PIVOT_RATIO: f64 = 1e-4;

/// Approximates the top `k` singular values and term vectors of `matrix`, or fewer if its rank is
/// lower, by `iteration_count` products with AAᵀ or AᵀA. They are exact if a dimension is ≤ 1.25 k.
///
/// U is orthonormal, with arbitrary signs. `document_vectors` and `residuals` are empty.
pub(crate) fn approximate_svd(
    matrix: &TermDocMatrix<f32>,
    k: usize,
    iteration_count: usize,
    monitor: &ProgressMonitor,
) -> Result<SvdFactors<f32>> {
    let source = MatrixSource::from_sparse(matrix);
    let scale = source.find_safe_scale()?;
    check_rank(k, MAX_RANK)?;
    let matrix = ScaledMatrix::new(source, scale)?;
    let (tall, wide) = source.order_tall_first(matrix.operators());
    let report_progress =
        |i| monitor.report(Stage::Fitting, i as u64, Some(iteration_count as u64));

    // With B the tall one of A and Aᵀ, find an orthonormal X and Y = B · X.
    let dimension = wide.row_count();
    let is_exact = dimension <= k + k / 4;
    let mut x = alloc::zeroed_array(dimension, if is_exact { dimension } else { k })?;
    let mut y = alloc::zeroed_array(tall.row_count(), x.ncols())?;
    if is_exact {
        x.diag_mut().fill(1.0);
    } else {
        let mut rng = SplitMix64(0);
        x.map_inplace(|entry| *entry = rng.sample_uniform());
        // Iterate: X ← BᵀB · X, with X kept well-conditioned between products.
        for iteration in 0..iteration_count {
            report_progress(iteration)?;
            tall.apply(&x, &mut y);
            wide.apply(&y, &mut x);
            if iteration + 1 < iteration_count {
                orthonormalize(&mut x, INDEPENDENT_PIVOT_RATIO)?;
                gemm::truncate_columns(&mut y, x.ncols());
            }
        }
        orthonormalize(&mut x, ORTHONORMAL_PIVOT_RATIO)?;
        gemm::truncate_columns(&mut y, x.ncols());
    }
    tall.apply(&x, &mut y);
    report_progress(iteration_count)?;

    // Rayleigh-Ritz: with Y = Q · R, the singular vectors of R rotate Q and X into those of B.
    let qr = CholeskyQr::factorize(&mut y, ORTHONORMAL_PIVOT_RATIO)?;
    let r = qr.r();
    let svd = lapack::compute_svd_to_precision::<f32>(if source.is_wide() { r.t() } else { r })?;
    let rank = compute_numerical_rank::<f32>(&svd.singular_values).min(k);
    let left_vectors = svd.left_vectors.slice(s![.., ..rank]);
    let (mut u, rotation) = if source.is_wide() {
        (x, left_vectors.to_owned())
    } else {
        (y, gemm::multiply(qr.orthonormalizer(), left_vectors)?)
    };
    gemm::multiply_in_place(&mut u, rotation.view())?;
    let sigma = svd.singular_values.slice(s![..rank]);
    Ok(SvdFactors {
        singular_values: sigma.mapv(|value| (value * scale) as f32),
        term_vectors: u,
        document_vectors: Array2::zeros((0, rank)),
        residuals: Array1::zeros(0),
        noise_floor: get_rank_cutoff::<f32>(),
    })
}

/// Replaces `x` with the Q of its QR factorization, which omits dependent columns.
fn orthonormalize(x: &mut Array2<f32>, min_pivot_ratio: f64) -> Result<()> {
    let qr = CholeskyQr::factorize(x, min_pivot_ratio)?;
    gemm::multiply_in_place(x, qr.orthonormalizer())
}
