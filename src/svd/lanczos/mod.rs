//! Block Lanczos (Golub and Underwood, 1977) with thick restart (Wu and Simon, 2000) and Chebyshev
//! filtering, on the smaller Gram matrix G = AAᵀ or AᵀA. Its eigenvalues are the σ².
//!
//! One run usually finds all k eigenpairs. If some are lost in the rounding error of the
//! largest, or a multiplicity exceeds the block width, the run locks its converged vectors and a
//! new run continues in their orthogonal complement. `W` is the working precision throughout.

mod basis;
mod block_operator;
mod cost_model;
mod factorization;
mod gram_operator;

use basis::KrylovBasis;
use block_operator::BlockOperator;
use cost_model::{LanczosCostModel, SURVEY_STEP_COUNT};
use factorization::{ConvergenceCriteria, ConvergenceStatus, LanczosFactorization, RitzPairs};
use gram_operator::{ChebyshevFilter, GramOperator};
use ndarray::Array2;

use super::{MatrixSource, SvdOptions};
use crate::{
    Error, Real, Result, Stage, alloc,
    linalg::{BLOCK_WIDTH, block_products::unpack_blocks},
};

/// A run that needs more restarts fails with [`Error::NotConverged`].
const MAX_RESTART_COUNT: usize = 100;

/// Returns up to `k` approximate eigenvectors of the smaller Gram matrix of `source / scale`, as
/// columns, for the singular values above `cutoff` · σ₁.
pub(super) fn compute_eigenvectors<W: Real, T: Real>(
    source: MatrixSource<T>,
    scale: f64,
    k: usize,
    cutoff: f64,
    may_filter: bool,
    options: &SvdOptions,
) -> Result<Array2<T>> {
    let (a, (m, n)) = (BlockOperator::<W>::new(source, scale)?, source.shape());
    let costs = LanczosCostModel {
        dimension: m.min(n),
        product_cost: a.product_cost(),
        k,
        product_count_factor: 1.0,
    };
    let gram = GramOperator::new(a, (m, n))?;
    let mut basis = KrylovBasis::new(costs.dimension, costs.max_block_count(), options.seed)?;
    // Fail now, since the first convergence check may be minutes away.
    alloc::check_available::<f64>(costs.projected_entry_count())?;
    let mut solver = LanczosSolver {
        gram,
        costs,
        options,
        step_count: 0,
    };
    let vector_count = solver.find_eigenvectors(&mut basis, cutoff, may_filter)?;
    drop(solver);
    let mut vectors = alloc::zeroed_array(costs.dimension, vector_count)?;
    unpack_blocks(basis.blocks(), vectors.view_mut());
    Ok(vectors)
}

struct LanczosSolver<'a, W> {
    gram: GramOperator<W>,
    costs: LanczosCostModel,
    options: &'a SvdOptions,
    step_count: u64,
}

impl<W: Real> LanczosSolver<'_, W> {
    /// Locks in `basis` the eigenvectors of up to k eigenvalues of G above `cutoff`² · λ₁, and
    /// returns their count.
    fn find_eigenvectors(
        &mut self,
        basis: &mut KrylovBasis<W>,
        cutoff: f64,
        may_filter: bool,
    ) -> Result<usize> {
        let tolerance = self.options.tolerance.max(256.0 * W::EPS);
        let (mut locked_count, mut max_eigenvalue) = (0, None);
        while locked_count < self.costs.k {
            // Start: N ← a random block, orthogonal to the locked vectors.
            let mut run = LanczosFactorization::new(basis, locked_count, self.costs.capacity())?;

            // Survey: a few steps with M = G estimate λ₁ and the spectral density.
            self.extend_basis(&mut run, SURVEY_STEP_COUNT * BLOCK_WIDTH)?;
            let mut ritz = run.compute_ritz_pairs()?;
            let is_first_run = max_eigenvalue.is_none();
            if is_first_run {
                self.costs.calibrate(&ritz);
            }
            let (costs, pair_count) = (self.costs, self.costs.k - locked_count);
            let criteria = ConvergenceCriteria {
                pair_count,
                tolerance,
                dimension: costs.dimension,
                zero_threshold: cutoff * cutoff * *max_eigenvalue.get_or_insert(ritz.values[0]),
            };

            // Filter: M ← p(G) for a Chebyshev polynomial p, if that lowers the estimated cost.
            if is_first_run
                && may_filter
                && (run.size() <= pair_count
                    || !criteria
                        .check_convergence(&ritz, &run)
                        .is_nearly_converged())
                && let Some(filter) = costs.choose_filter(&ritz, tolerance, W::EPS)
            {
                run.restart_with_filter(filter, &ritz)?;
                self.extend_basis(&mut run, costs.plan_first_check(pair_count, filter.degree))?;
                ritz = run.compute_ritz_pairs()?;
            }

            // Iterate: until ‖M x − θ x‖ is small for the leading Ritz pairs (θ, x).
            let converged_count = self.iterate_to_convergence(&mut run, &criteria, &mut ritz)?;
            // A filter hides the eigenvalues below its cutoff. Without one, only zeros remain.
            let is_rank_reached = converged_count == 0 && run.filter.is_none();

            // Lock: X ← [X, Q · Y] for the converged columns of Y.
            self.report_progress()?;
            run.lock_vectors(&ritz, converged_count)?;
            locked_count += converged_count;
            if is_rank_reached {
                break;
            }
        }
        Ok(locked_count)
    }

    /// The main loop. Updates `run` and its `ritz` pairs, and returns how many can be locked.
    fn iterate_to_convergence(
        &mut self,
        run: &mut LanczosFactorization<W>,
        criteria: &ConvergenceCriteria,
        ritz: &mut RitzPairs,
    ) -> Result<usize> {
        let (costs, pair_count, degree) = (self.costs, criteria.pair_count, run.degree());
        let mut restart_count = 0;
        loop {
            // Check convergence: ‖M x − θ x‖ = ‖B Eᵀ y‖ ≤ its threshold, for each requested pair.
            let residual_ratio = match criteria.check_convergence(ritz, run) {
                ConvergenceStatus::Converged { pair_count } => return Ok(pair_count),
                ConvergenceStatus::Unconverged { residual_ratio } => residual_ratio,
            };

            // Thick restart: Q ← Q · Y and T ← Θ for the leading Ritz pairs, which bounds memory.
            if run.is_full() {
                if restart_count == MAX_RESTART_COUNT {
                    return Err(Error::NotConverged {
                        residual: residual_ratio * criteria.tolerance,
                        tolerance: self.options.tolerance,
                    });
                }
                run.thick_restart(ritz, costs.choose_restart_size(pair_count))?;
                restart_count += 1;
            }

            // Extend: Q ← [Q, N], then N · B ← (I − Q Qᵀ) · M · N, until the next check is due.
            let size = costs.plan_next_check(run.size(), pair_count, residual_ratio, degree);
            self.extend_basis(run, size)?;

            // Rayleigh-Ritz: T = QᵀMQ = Y Θ Yᵀ gives the Ritz pairs (θ, x = Q y).
            *ritz = run.compute_ritz_pairs()?;
        }
    }

    /// Runs at least one Lanczos step, and continues until Q has `size` columns or cannot grow.
    fn extend_basis(&mut self, run: &mut LanczosFactorization<W>, size: usize) -> Result<()> {
        loop {
            self.report_progress()?;
            run.append_block(&mut self.gram)?;
            self.step_count += 1;
            if run.size() >= size || run.is_full() || run.is_exhausted {
                return self.report_progress();
            }
        }
    }

    fn report_progress(&self) -> Result<()> {
        (self.options.monitor).report(Stage::Fitting, self.step_count, None)
    }
}
