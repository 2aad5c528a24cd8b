//! Products of a block with the Gram matrix G, and Chebyshev filtering (Saad, 1984): Lanczos
//! iterates on a polynomial p(G) that damps the eigenvalues below a cutoff.
//!
//! Degree d costs d sparse products per step, but shrinks the basis, and with it the dense work,
//! which is quadratic and cubic in the basis size.
use fearless_simd::{Level, dispatch};

use super::BlockOperator;
use crate::{
    Real, Result,
    linalg::{BlockBuffer, BlockRow, ProductEpilogue},
};

/// p(λ) = T_degree(2λ / cutoff − 1) + 1, which is in [0, 2] up to `cutoff` and then increases.
#[derive(Debug, Clone, Copy)]
pub(super) struct ChebyshevFilter {
    pub(super) degree: u32,
    pub(super) cutoff: f64,
}

impl ChebyshevFilter {
    /// Values of p up to this may come from below the cutoff, where p is not monotonic.
    pub(super) const MAX_DAMPED_VALUE: f64 = 2.2;

    /// Returns p(λ) − 1, by the three-term recurrence.
    pub(super) fn compute_gain(&self, eigenvalue: f64) -> f64 {
        let x = 2.0 * eigenvalue / self.cutoff - 1.0;
        let advance = |(previous, current): (f64, f64), _| (current, 2.0 * x * current - previous);
        (0..self.degree).fold((1.0, x), advance).0
    }
}

/// G = Bᵀ · B, where B is the tall one of A and Aᵀ. G is never formed.
pub(super) struct GramOperator<W> {
    a: BlockOperator<W>,
    /// Whether B is Aᵀ.
    is_wide: bool,
    /// The product with B.
    intermediate: BlockBuffer<W>,
    /// Two terms of the Chebyshev recurrence.
    recurrence_terms: BlockBuffer<W>,
}

impl<W: Real> GramOperator<W> {
    pub(super) fn new(a: BlockOperator<W>, (m, n): (usize, usize)) -> Result<Self> {
        Ok(Self {
            a,
            is_wide: m <= n,
            intermediate: BlockBuffer::zeros(m.max(n), 1)?,
            recurrence_terms: BlockBuffer::zeros(m.min(n), 2)?,
        })
    }

    /// y ← p(G) · q, or G · q without a filter.
    pub(super) fn apply(
        &mut self,
        filter: Option<ChebyshevFilter>,
        q: &[BlockRow<W>],
        y: &mut [BlockRow<W>],
    ) {
        let mut apply_gram = |x: &_, y: &mut _, epilogue: ProductEpilogue<W>| {
            (self.a).apply(self.is_wide, x, self.intermediate.rows_mut(), &|_, _| {});
            (self.a).apply(!self.is_wide, self.intermediate.rows(), y, epilogue);
        };
        let Some(ChebyshevFilter { degree, cutoff }) = filter else {
            return apply_gram(q, y, &|_, _| {});
        };

        // T₀ = q, T₁ = X q and Tₙ = 2 X Tₙ₋₁ − Tₙ₋₂, where X = 2G / cutoff − I. The three buffers
        // rotate, from an offset that stores the last term in `y`.
        let (first, second) = self.recurrence_terms.rows_mut().split_at_mut(q.len());
        let mut buffers = [y, first, second];
        buffers.rotate_right((degree as usize - 1) % 3);
        let slope = W::from_f64(2.0 / cutoff);
        for n in 1..=degree {
            let [next, previous, current] = &mut buffers;
            let previous = if n > 2 { &**previous } else { q };
            let current = if n > 1 { &**current } else { q };
            // Tₙ = α X Tₙ₋₁ − β Tₙ₋₂ + γ q, where γ adds the constant 1 of p to the last term.
            let [alpha, beta, gamma] = [1 + u8::from(n > 1), (n > 1).into(), (n == degree).into()]
                .map(|coefficient| W::from_f64(coefficient.into()));
            apply_gram(current, next, &|start, chunk| {
                // Where γ = 0, reading `current` instead of `q` saves a third of the loads.
                let inputs = [current, previous, if n == degree { q } else { current }];
                let [current, previous, q] = inputs.map(|block| block[start..].as_flattened());
                let inputs = current.iter().zip(previous).zip(q);
                let outputs = chunk.as_flattened_mut().iter_mut();
                dispatch!(Level::new(), _ => for (x, ((&current, &previous), &q)) in outputs.zip(inputs) {
                    *x = alpha * (slope * *x - current) - beta * previous + gamma * q;
                });
            });
            buffers.rotate_left(1);
        }
    }
}
