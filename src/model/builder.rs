//! Fitting a model: its options, and rank selection.

use std::ops::ControlFlow;

use ndarray::Array1;

use super::{Lsi, space::compute_relative_norm};
use crate::{
    CscMatrix, Error, Progress, ProgressMonitor, Real, Result, TermDocMatrix, alloc,
    limits::MAX_RANK,
    linalg::gemm,
    matrix::Matrix,
    parallel::{self, take_prefix},
    svd::{MatrixSource, SvdOptions, compute_truncated_svd},
};

/// Matrix entries per parallel task when computing column norms.
const ENTRIES_PER_TASK: usize = 1 << 16;

/// Options for fitting an [`Lsi`], from [`Lsi::builder`].
///
/// ```
/// use lsi::{Lsi, ndarray::array};
///
/// let model = Lsi::builder().tolerance(1e-10).seed(7).fit(&array![[3, 0], [0, 4]], 1)?;
/// assert_eq!(model.singular_values()[0], 4.0);
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LsiBuilder {
    pub(crate) options: SvdOptions,
}

impl<T: Real> Lsi<T> {
    /// Computes the `k` largest singular values of `matrix` and their vectors.
    ///
    /// `matrix` is a [`TermDocMatrix`] or any two-dimensional `ndarray`
    /// array, and the model has its precision. Small problems use LAPACK, and the rest a block
    /// Lanczos solver that keeps the matrix sparse. Singular values have a relative error of at
    /// most 1e-4, or in `f32` an absolute error of 8 ε σ₁ if that is larger; [`Lsi::builder`] can
    /// set a tighter tolerance. On one machine the result is deterministic.
    ///
    /// During LAPACK calls OpenBLAS is limited to one thread, and its previous thread count is then
    /// restored. OpenBLAS needs 129 MB of address space, once.
    ///
    /// # Errors
    ///
    /// - [`EmptyMatrix`](crate::Error::EmptyMatrix) if no entry is nonzero.
    /// - [`InvalidRank`](crate::Error::InvalidRank) unless 1 ≤ k ≤ min(terms, documents, 5000).
    /// - [`NotFinite`](crate::Error::NotFinite) for an array with a NaN or an infinity.
    /// - [`TooLarge`](crate::Error::TooLarge) or [`OutOfMemory`](crate::Error::OutOfMemory) if the
    ///   factors cannot be allocated, and [`Unrepresentable`](crate::Error::Unrepresentable) if a
    ///   singular value overflows or underflows.
    /// - [`NotConverged`](crate::Error::NotConverged) if the tolerance is not reached.
    pub fn fit(matrix: impl Matrix<Real = T>, k: usize) -> Result<Self> {
        LsiBuilder::default().fit(matrix, k)
    }

    /// The cumulative fraction of the energy (squared Frobenius norm) that the first k factors
    /// capture, (σ₁² + … + σₖ²) / Σ aᵢⱼ², for k = 1, …, `rank`.
    ///
    /// ```
    /// let model = lsi::Lsi::fit(&lsi::ndarray::array![[3, 0], [0, 4]], 2)?;
    /// assert!((model.energy()[0] - 16.0 / 25.0).abs() < 1e-12);
    /// assert_eq!(model.rank_for_energy(0.9)?, 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn energy(&self) -> Array1<f64> {
        let mut sum = 0.0;
        self.space.singular_values.mapv(|value| {
            sum += (value.into_f64() / self.largest_singular_value() / self.relative_norm).powi(2);
            sum.min(1.0)
        })
    }

    /// The smallest k whose [energy](Self::energy) is at least `fraction`, up to rounding error.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](Error::InvalidArgument) if `fraction` is negative or above the energy of
    /// all `rank` factors. The message has the valid range.
    pub fn rank_for_energy(&self, fraction: f64) -> Result<usize> {
        let energy = self.energy() + (64.0 * T::EPS).max(1e-12);
        let index = energy.iter().position(|&captured| captured >= fraction);
        if let Some(index) = index.filter(|_| fraction >= 0.0) {
            return Ok(index + 1);
        }
        let rank = self.rank();
        let max = (energy[rank - 1] * 1e4).floor() / 1e4;
        let expected = format!("from 0 to {max:.4} at rank {rank}; a larger k captures more");
        Err(Error::invalid_argument("fraction", fraction, expected))
    }
}

impl Lsi {
    /// Returns a builder with the options that [`Lsi::fit`] uses.
    pub fn builder() -> LsiBuilder {
        LsiBuilder::default()
    }

    /// A heuristic for k: ⌊√documents⌋ − 1, clamped to the valid range of k for `matrix`.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["a", "b", "c", "d", "e", "f", "g", "h", "i"])?;
    /// assert_eq!(lsi::Lsi::suggested_rank(corpus.matrix()), 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn suggested_rank(matrix: &TermDocMatrix<impl Real>) -> usize {
        let rank = matrix.documents().isqrt().saturating_sub(1);
        rank.min(matrix.terms()).clamp(1, MAX_RANK)
    }
}

impl LsiBuilder {
    /// The largest [residual](Lsi::residuals) to accept, from the precision's ε to 0.1. The default
    /// is 0.005.
    ///
    /// The error is about the residual for vectors and about its square for singular values, so
    /// 1e-6 in `f64` gives values accurate to 1e-10. In a cluster of dozens of singular values, the
    /// error is up to `tolerance` / 100. A residual at the rounding limit, 4e-12 · σ₁ / σ in `f64`
    /// or 8e-6 · σ₁ / σ in `f32`, is always accepted.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.options.tolerance = tolerance;
        self
    }

    /// Seeds the sparse solver's random starting vectors. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Reports the stages [`Fitting`](crate::Stage::Fitting) and
    /// [`Refining`](crate::Stage::Refining) to `callback`, which can cancel the fit.
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.options.monitor = ProgressMonitor::new(callback);
        self
    }

    /// Like [`Lsi::fit`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`Lsi::fit`], [`InvalidArgument`](crate::Error::InvalidArgument) for a tolerance
    /// out of range, and [`Cancelled`](crate::Error::Cancelled).
    pub fn fit<T: Real>(&self, matrix: impl Matrix<Real = T>, k: usize) -> Result<Lsi<T>> {
        let (factors, norms) = if let Some(array) = matrix.to_full() {
            let factors =
                compute_truncated_svd(MatrixSource::from_dense(&array), k, &self.options)?;
            let sigma1 = factors.singular_values[0].into_f64();
            let squares = gemm::compute_column_squared_norms(array.view());
            (factors, squares.iter().map(|x| x.sqrt() / sigma1).collect())
        } else {
            let matrix = matrix.to_sparse()?;
            let factors =
                compute_truncated_svd(MatrixSource::from_sparse(&matrix), k, &self.options)?;
            let sigma1 = factors.singular_values[0].into_f64();
            (factors, compute_column_norms(matrix.by_document(), sigma1)?)
        };
        let energy: f64 = norms.iter().map(|norm| norm * norm).sum();
        Ok(Lsi::new(factors, k, energy.sqrt(), norms))
    }
}

/// Returns ‖a‖ / `unit` for each column a of `matrix`.
pub(super) fn compute_column_norms<T: Real>(matrix: &CscMatrix<T>, unit: f64) -> Result<Vec<f64>> {
    let mut norms = alloc::zeroed(matrix.column_count())?;
    let mut remaining = &mut norms[..];
    let ranges = matrix.partition_columns(ENTRIES_PER_TASK);
    let tasks = (ranges.into_iter())
        .map(|range| range.clone().zip(take_prefix(&mut remaining, range.len())));
    parallel::for_each(tasks, |columns| {
        columns.for_each(|(j, norm)| *norm = compute_relative_norm(matrix.column(j).1, unit));
    });
    Ok(norms)
}
