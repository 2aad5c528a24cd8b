//! The cost model that chooses the filter, the basis size and when to check convergence.
//!
//! Costs are nanoseconds estimated from sizes, never measured, so the solver is deterministic. A
//! poor estimate affects only the running time.

use ndarray::{Axis, s};

use super::{ChebyshevFilter, RitzPairs};
use crate::{linalg::BLOCK_WIDTH, real::strided_dot};

/// The number of unfiltered steps that estimate the spectrum before a filter is chosen.
pub(super) const SURVEY_STEP_COUNT: usize = 4;

/// ln(λₖ / λ₃ₖ) of the tf-idf matrices that [`LanczosCostModel::estimate_converged_size`] fits.
const TF_IDF_GAP: f64 = 0.52;

#[derive(Clone, Copy)]
pub(super) struct LanczosCostModel {
    pub(super) dimension: usize,
    /// The entries read in one product of the Gram operator with a block.
    pub(super) product_cost: f64,
    pub(super) k: usize,
    /// The number of products until convergence, relative to a spectrum of tf-idf weights.
    pub(super) product_count_factor: f64,
}

impl LanczosCostModel {
    /// Adapts to the decay of the spectrum. The product count is inversely proportional to the
    /// square root of the relative gap (Saad, 1980), here ln(λₖ / λ₃ₖ).
    pub(super) fn calibrate(&mut self, survey: &RitzPairs) {
        let estimate = |rank: usize| self.estimate_eigenvalue(survey, rank as f64);
        if let Some((upper, lower)) = estimate(self.k).zip(estimate(3 * self.k)) {
            let gap = (upper / lower).ln().max(TF_IDF_GAP);
            self.product_count_factor = (TF_IDF_GAP / gap).sqrt().max(0.5);
        }
    }

    /// The number of active vectors that triggers a restart, in whole blocks.
    pub(super) fn capacity(&self) -> usize {
        let size = 3 * self.k + 10 * BLOCK_WIDTH;
        // A restart needs further dimensions for the locked vectors and a whole next block.
        let can_restart = size + self.k + 2 * BLOCK_WIDTH <= self.dimension;
        if can_restart { size } else { self.dimension }.next_multiple_of(BLOCK_WIDTH)
    }

    /// The locked blocks, the active blocks and the next block.
    pub(super) fn max_block_count(&self) -> usize {
        self.k.div_ceil(BLOCK_WIDTH) + self.capacity() / BLOCK_WIDTH + 1
    }

    /// The entries of the projected matrix, and of the smallest eigenproblem that can end a run.
    pub(super) fn projected_entry_count(&self) -> usize {
        (self.capacity().saturating_pow(2)).saturating_add(3 * self.k.pow(2))
    }

    /// Returns how many vectors a thick restart keeps: `pair_count` and a third of the rest.
    pub(super) fn choose_restart_size(&self, pair_count: usize) -> usize {
        (pair_count + (self.capacity() - pair_count) / 3).next_multiple_of(BLOCK_WIDTH)
    }

    /// Returns the cheapest filter whose rounding error at precision `epsilon` is acceptable for
    /// `tolerance`, if it is cheaper than unfiltered iteration.
    pub(super) fn choose_filter(
        &self,
        survey: &RitzPairs,
        tolerance: f64,
        epsilon: f64,
    ) -> Option<ChebyshevFilter> {
        // If the dimension is not much above k, unfiltered steps soon span the whole space.
        if self.dimension <= 2 * self.k + 8 * BLOCK_WIDTH {
            return None;
        }
        // The margins keep the cutoff below the k-th eigenvalue.
        let cutoff = 0.9 * self.estimate_eigenvalue(survey, 1.5 * self.k as f64 + 16.0)?;

        let estimate_cost = |degree: u32| {
            let size = self.estimate_converged_size(self.k, degree);
            let discarded_step_count = if degree == 1 { 0 } else { SURVEY_STEP_COUNT };
            size / BLOCK_WIDTH as f64 * self.estimate_step_cost(size / 2.0, degree)
                + discarded_step_count as f64 * self.estimate_step_cost(32.0, 1)
                + 2.0 * estimate_check_cost(size)
        };
        let is_stable = |filter: &ChebyshevFilter| {
            cutoff > 0.0 && filter.compute_gain(survey.values[0]) * epsilon <= 500.0 * tolerance
        };
        (2..=5)
            .map(|degree| ChebyshevFilter { degree, cutoff })
            .filter(is_stable)
            .min_by(|a, b| estimate_cost(a.degree).total_cmp(&estimate_cost(b.degree)))
            .filter(|filter| estimate_cost(filter.degree) < estimate_cost(1))
    }

    /// Estimates the `rank`-th largest eigenvalue by Lanczos quadrature: a Ritz value represents
    /// eigenvalues in proportion to its weight in the random start (Lin, Saad and Yang, 2016).
    fn estimate_eigenvalue(&self, survey: &RitzPairs, rank: f64) -> Option<f64> {
        let start = survey.vectors.slice(s![..BLOCK_WIDTH, ..]);
        let counts = start.pow2().sum_axis(Axis(0)) * (self.dimension as f64 / BLOCK_WIDTH as f64);
        // Each block of Ritz values gives one node: their mean, at the midpoint of their ranks.
        let (mut total_count, mut previous_rank, mut previous_value) = (0.0, 1.0, survey.values[0]);
        let groups = counts.exact_chunks(BLOCK_WIDTH).into_iter();
        for (counts, values) in groups.zip(survey.values.exact_chunks(BLOCK_WIDTH)) {
            let node_rank = total_count + counts.sum() / 2.0;
            let node_value = strided_dot(&values, &counts) / counts.sum();
            if node_rank >= rank {
                // Interpolate in log-log space, since the spectrum of text follows a power law.
                let fraction = (rank / previous_rank).ln() / (node_rank / previous_rank).ln();
                return Some(previous_value * (node_value / previous_value).powf(fraction));
            }
            total_count += counts.sum();
            (previous_rank, previous_value) = (node_rank, node_value);
        }
        None
    }

    /// Returns the basis size for a run's first convergence check.
    pub(super) fn plan_first_check(&self, pair_count: usize, degree: u32) -> usize {
        let size = self.estimate_converged_size(pair_count, degree);
        // The cheaper a check is relative to a step, the earlier it is scheduled.
        let cost_ratio = estimate_check_cost(size) / self.estimate_step_cost(size, degree);
        (size * (1.01 + 0.1 * cost_ratio.ln()).clamp(0.6, 1.0)) as usize
    }

    /// Returns the basis size for the next check, given the `residual_ratio` at `size`.
    pub(super) fn plan_next_check(
        &self,
        size: usize,
        pair_count: usize,
        residual_ratio: f64,
        degree: u32,
    ) -> usize {
        // The residuals of a basis this small do not predict convergence.
        if size <= pair_count {
            return self.plan_first_check(pair_count, degree);
        }
        // Near convergence, a step divides the residuals of a text spectrum by about this factor.
        let convergence_rate = 1.0 + 1.7 * f64::from(degree);
        let size = size as f64;
        let cost_ratio = estimate_check_cost(size) / self.estimate_step_cost(size, degree);
        let step_count = residual_ratio.log(convergence_rate).max(cost_ratio / 4.0);
        (size + (step_count * BLOCK_WIDTH as f64).min(size / 2.0).max(1.0)) as usize
    }

    /// Estimates the basis size at which `pair_count` pairs converge.
    fn estimate_converged_size(&self, pair_count: usize, degree: u32) -> f64 {
        let product_count = self.product_count_factor * (1.9 * pair_count as f64 + 180.0);
        pair_count as f64 + product_count / f64::from(degree)
    }

    fn estimate_step_cost(&self, size: f64, degree: u32) -> f64 {
        let sparse_cost = 0.5 * f64::from(degree) * self.product_cost;
        sparse_cost + 0.3 * self.dimension as f64 * (size + 64.0) + 3e4
    }
}

fn estimate_check_cost(size: f64) -> f64 {
    size * size * (40.0 + 0.055 * size)
}
