//! The document columns that updates have appended since a base model.

use std::ops::Range;

use crate::{CscBuilder, CscMatrix, Real, Result, alloc, corpus::TermRemapping};

/// Up to this many columns per factor are retained, whatever their number of entries.
const RETAINED_COLUMNS_PER_FACTOR: usize = 20;

/// Appended columns, with the decay that has accumulated on each and on the base model.
#[derive(Clone)]
pub(super) struct AppendedColumns<T> {
    /// The product of all decays since the base model, which is that model's weight.
    pub(super) cumulative_decay: f64,
    pub(super) columns: CscMatrix<T>,
    /// For each column, the product of all decays since it was appended.
    pub(super) weights: Vec<f64>,
}

impl<T: Real> AppendedColumns<T> {
    pub(super) fn new(term_count: usize) -> Self {
        Self {
            cumulative_decay: 1.0,
            columns: CscMatrix::new(term_count),
            weights: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    /// The minimum weight of any column or of the base model.
    pub(super) fn min_weight(&self) -> f64 {
        (self.weights.iter().copied()).fold(self.cumulative_decay, f64::min)
    }

    /// Returns these columns with `remapping` and `decay` applied, followed by `new` at weight 1.
    pub(super) fn with_columns(
        &self,
        remapping: Option<&TermRemapping>,
        new: &CscMatrix<T>,
        decay: f64,
    ) -> Result<Self> {
        let remapped = remapping.map(|r| r.apply(&self.columns)).transpose()?;
        let old = remapped.as_ref().unwrap_or(&self.columns);
        let columns = CscMatrix::concatenate(new.row_count(), vec![old, new])?;
        let get_weight = |j| self.weights.get(j).map_or(1.0, |weight| weight * decay);
        Ok(Self {
            cumulative_decay: self.cumulative_decay * decay,
            weights: alloc::collect((0..columns.column_count()).map(get_weight))?,
            columns,
        })
    }

    /// Returns how many trailing columns a rank-`k` model retains: all, until they exceed both the
    /// column limit and the size of U, which dominates an update's cost. Then half of those limits.
    pub(super) fn count_retained(&self, k: usize) -> usize {
        let (len, max_size) = (self.len(), self.columns.row_count().saturating_mul(k));
        let suffix_fits = |start: usize, divisor: usize| {
            let size = self.columns.entry_range(start..len).len() + (len - start);
            len - start <= RETAINED_COLUMNS_PER_FACTOR * k / divisor || size <= max_size / divisor
        };
        if suffix_fits(0, 1) {
            return len;
        }
        (0..len).rev().take_while(|&j| suffix_fits(j, 2)).count()
    }

    /// Returns each column times its weight.
    pub(super) fn to_weighted_columns(&self) -> Result<CscMatrix<T>> {
        let (row_count, entry_count) = (self.columns.row_count(), self.columns.entry_count());
        let mut weighted = CscBuilder::with_capacity(row_count, self.len(), entry_count)?;
        for ((terms, values), weight) in self.columns.columns().zip(&self.weights) {
            let values = values.iter().map(|x| T::from_f64(weight * x.into_f64()));
            let entries = terms.iter().copied().zip(values);
            weighted.push_column(entries.filter(|(_, value)| !value.is_zero()));
        }
        Ok(weighted.build())
    }

    /// Copies the columns in `range`, for a base model whose weight is `cumulative_decay`.
    pub(super) fn copy_range(&self, range: Range<usize>, cumulative_decay: f64) -> Result<Self> {
        let mut columns = CscBuilder::new(self.columns.row_count());
        columns.append_columns(&self.columns, range.clone())?;
        Ok(Self {
            cumulative_decay,
            columns: columns.build(),
            weights: alloc::copy(&self.weights[range])?,
        })
    }
}
