//! Truncated SVD, A ≈ U · S · Vᵀ: LAPACK for small matrices, and for the rest block Lanczos, then
//! Rayleigh-Ritz and a residual check. Lanczos runs in f32 first, and again in f64 if the check
//! fails.

mod components;
mod dense;
mod factors;
mod lanczos;
mod operator;
mod rayleigh_ritz;
mod subspace_iteration;
#[cfg(test)]
mod tests;
mod triplets;

use components::TermComponents;
pub(crate) use factors::{SvdFactors, SvdOptions, check_rank, count_above, estimate_noise_floor};
use factors::{compute_numerical_rank, get_rank_cutoff};
use lanczos::compute_eigenvectors;
use ndarray::Array2;
use operator::{LinearOperator, ScaledMatrix};
pub(crate) use operator::{MatrixSource, apply_operator, find_safe_scale};
use rayleigh_ritz::compute_ritz_triplets;
pub(crate) use subspace_iteration::approximate_svd;
use triplets::SingularTriplets;
pub(crate) use triplets::canonicalize_signs;

use crate::{
    Error, Real, Result, Stage, TermDocMatrix, alloc, limits,
    parallel::ensure_stack,
    real::{PerPrecision, is_f32},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Solver {
    Dense,
    Lanczos,
}

/// Returns the top `k` singular triplets of `source`, or fewer if its rank is lower. It calls a
/// non-generic wrapper of [`solve`], so that dependent crates do not recompile it.
pub(crate) fn compute_truncated_svd<T: Real>(
    source: MatrixSource<T>,
    k: usize,
    options: &SvdOptions,
) -> Result<SvdFactors<T>> {
    struct SolvePerPrecision;
    impl PerPrecision for SolvePerPrecision {
        type Of<T: Real> = fn(MatrixSource<T>, usize, &SvdOptions) -> Result<SvdFactors<T>>;
    }
    #[inline(never)]
    fn solve_f32(a: MatrixSource<f32>, k: usize, options: &SvdOptions) -> Result<SvdFactors<f32>> {
        ensure_stack(|| solve(a, k, options, None))
    }
    #[inline(never)]
    fn solve_f64(a: MatrixSource<f64>, k: usize, options: &SvdOptions) -> Result<SvdFactors<f64>> {
        ensure_stack(|| solve(a, k, options, None))
    }
    T::select::<SolvePerPrecision>(solve_f32, solve_f64)(source, k, options)
}

/// Validates the arguments and runs the faster solver, unless a test sets `forced_solver`.
fn solve<T: Real>(
    source: MatrixSource<T>,
    k: usize,
    options: &SvdOptions,
    forced_solver: Option<Solver>,
) -> Result<SvdFactors<T>> {
    let ((m, n), scale) = (source.shape(), source.find_safe_scale()?);
    check_rank(k, m.min(n))?;
    limits::check_dense_shape(m.max(n), k)?;
    options.check_tolerance::<T>()?;
    // Fail before the computation if its result cannot be allocated.
    alloc::check_available::<T>((m + n).saturating_mul(k))?;
    options.monitor.report(Stage::Fitting, 0, None)?;

    let entry_count = source.effective_entry_count();
    let solver = forced_solver.unwrap_or_else(|| choose_solver(m, n, entry_count, k));
    match solver {
        Solver::Dense => {
            let matrix = source.to_csc()?;
            let (triplets, residuals) = dense::solve(&matrix, scale, k, options.tolerance)?;
            triplets.into_factors(residuals, scale)
        }
        Solver::Lanczos => solve_iteratively(source, scale, k, options),
    }
}

/// Returns the faster solver for an `m` × `n` matrix, by estimated costs in nanoseconds.
pub(crate) fn choose_solver(m: usize, n: usize, entry_count: usize, k: usize) -> Solver {
    let (short, long, k) = (m.min(n) as f64, m.max(n) as f64, k as f64);
    // LAPACK slows severalfold once the matrix exceeds the cache, and again once a column does.
    let entry_cost = if long * short < 2e4 {
        8.0
    } else {
        30.0 + (long / 400.0).min(300.0)
    };
    let dense_cost =
        long * short * (entry_cost + 0.15 * short) + short.powi(2) * (100.0 + 0.3 * short);
    let basis_size = (2.0 * k + 64.0).min(short);
    let lanczos_cost = 2e5
        + (entry_count as f64 + 4.0 * long) * basis_size / 4.0
        + (long + short) * k * (10.0 + 0.05 * k)
        + basis_size.powi(2) * (200.0 + 0.6 * basis_size);
    if dense_cost < lanczos_cost {
        Solver::Dense
    } else {
        Solver::Lanczos
    }
}

/// The minimum tolerance that iterating in f32 attains.
const MIN_F32_TOLERANCE: f64 = 1e-4;

/// The minimum σ / σ₁ that iterating in f32 resolves for an f64 matrix.
const F32_CUTOFF: f64 = 1e-3;

/// Returns the top `k` triplets of `source`. The iteration runs on `source / scale`.
fn solve_iteratively<T: Real>(
    source: MatrixSource<T>,
    scale: f64,
    k: usize,
    options: &SvdOptions,
) -> Result<SvdFactors<T>> {
    // Any other scale than 1 costs a copy of the matrix, and f64 rarely needs one.
    let is_in_range = !is_f32::<T>() && (1e-30..1e30).contains(&scale);
    let refinement_scale = if is_in_range { 1.0 } else { scale };
    let find_components = |c: &TermDocMatrix<T>| TermComponents::new(source.dense, c.by_document());
    let components = source.sparse.map(find_components).transpose()?;
    let refine = |eigenvectors: Array2<T>| {
        let matrix = ScaledMatrix::new(source, refinement_scale)?;
        let (a, a_transposed) = matrix.operators();
        // The eigenvectors of AAᵀ are U. Those of AᵀA are V, and A · V = U · S.
        let mut u = eigenvectors;
        if !source.is_wide() {
            options.monitor.report(Stage::Refining, 0, None)?;
            u = apply_operator(a, &u)?;
        }
        if let Some(components) = &components {
            components.zero_negligible(&mut u, 1e-3)?;
        }
        let triplets = compute_ritz_triplets(a_transposed, u, &options.monitor)?;
        options.monitor.report(Stage::Refining, 5, None)?;
        let residuals = triplets.check_residuals::<T>(a, options.tolerance)?;
        triplets.into_factors(residuals, refinement_scale)
    };

    // f32 halves the cost of iterating, and Rayleigh-Ritz restores the precision of `T`.
    let tries_f32 = options.tolerance >= MIN_F32_TOLERANCE;
    let cutoff = get_rank_cutoff::<T>();
    if tries_f32 {
        let cutoff = if is_f32::<T>() { cutoff } else { F32_CUTOFF };
        let vectors = compute_eigenvectors::<f32, T>(source, scale, k, cutoff, true, options)?;
        // Singular values below `F32_CUTOFF` require the f64 iteration.
        if vectors.ncols() == k || is_f32::<T>() {
            match refine(vectors) {
                Err(Error::NotConverged { .. }) => {}
                // The check allows for rounding error, which the f64 iteration may avoid.
                Ok(svd) if svd.residuals.iter().any(|&r| r > options.tolerance) => {}
                result => return result,
            }
        }
    }
    let vectors = compute_eigenvectors::<f64, T>(source, scale, k, cutoff, !tries_f32, options)?;
    refine(vectors)
}
