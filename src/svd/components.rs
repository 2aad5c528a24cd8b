//! Connected components of the graph that links terms with a common document.
//!
//! A is block diagonal over them, so the singular vector of a simple value is zero outside one
//! component. A solver leaves its error there, which would give an unrelated document a random
//! direction, so those entries are zeroed.

use std::ops::{Add, Range};

use ndarray::{Array1, Array2, ArrayRef1, ArrayView2};

use crate::{CscMatrix, Real, Result, alloc, linalg::map_reduce_rows, util::DisjointSets};

pub(super) struct TermComponents {
    /// The component of each term.
    labels: Vec<u32>,
    component_count: usize,
}

impl TermComponents {
    /// Labels the rows of [`dense`, `matrix`] by union-find. Missing rows of `dense` are zero.
    pub(super) fn new<T: Real>(dense: ArrayView2<T>, matrix: &CscMatrix<T>) -> Result<Self> {
        // Each dense column is an element, after the terms.
        let mut sets = DisjointSets::new(matrix.row_count() + dense.ncols())?;
        for (terms, _) in matrix.columns().filter(|(terms, _)| !terms.is_empty()) {
            union_all(&mut sets, terms[0], terms.iter().copied());
        }
        for (term, row) in (0..).zip(dense.outer_iter()) {
            let columns = (matrix.row_count() as u32..).zip(row);
            union_all(
                &mut sets,
                term,
                columns.filter(|(_, x)| !x.is_zero()).map(|(j, _)| j),
            );
        }

        // A root is the first term of its set, so it is labeled first.
        let (mut labels, mut component_count) = (alloc::zeroed(matrix.row_count())?, 0);
        for term in 0..labels.len() {
            let root = sets.find_root(term as u32) as usize;
            if root == term {
                labels[root] = component_count as u32;
                component_count += 1;
            }
            labels[term] = labels[root];
        }
        Ok(Self {
            labels,
            component_count,
        })
    }

    /// In each column of `u` (terms × k), zeroes the components whose energy (squared norm) is
    /// below `fraction` of the column's.
    pub(super) fn zero_negligible<T: Real>(&self, u: &mut Array2<T>, fraction: f64) -> Result<()> {
        if self.component_count == 1 {
            return Ok(());
        }
        let add_squares = |sums: &mut ArrayRef1<f64>, term: usize| {
            sums.zip_mut_with(&u.row(term), |sum, x| *sum += x.into_f64() * x.into_f64());
        };
        // One giant component usually has nearly all the terms, and is summed in parallel.
        let giant_label = self.labels[self.labels.len() / 2];
        let sum_chunk = |terms: Range<usize>| {
            let mut sums = Array1::zeros(u.ncols());
            for term in terms.filter(|&term| self.labels[term] == giant_label) {
                add_squares(&mut sums, term);
            }
            sums
        };
        let mut energies = alloc::zeroed_array(self.component_count, u.ncols())?;
        let giant_energy = map_reduce_rows(u.nrows(), sum_chunk, Add::add);
        energies.row_mut(giant_label as usize).assign(&giant_energy);
        for (term, &label) in self.labels.iter().enumerate() {
            if label != giant_label {
                add_squares(&mut energies.row_mut(label as usize), term);
            }
        }
        // Convert the energies in place to masks: 1 keeps a component and 0 zeroes it.
        let mut masks = energies;
        for mut column in masks.columns_mut() {
            let threshold = fraction * column.sum();
            // If many components have the same singular value, its vectors spread over all of them.
            let negligible_energy: f64 = column.iter().filter(|&&x| x < threshold).sum();
            let is_spread = negligible_energy > 100.0 * threshold;
            column.mapv_inplace(|energy| f64::from(is_spread || energy >= threshold));
        }
        let has_zero = masks.outer_iter().map(|row| row.iter().any(|&x| x == 0.0));
        let has_zero = alloc::collect(has_zero)?;
        for (mut row, &label) in u.outer_iter_mut().zip(&self.labels) {
            if has_zero[label as usize] {
                row.zip_mut_with(&masks.row(label as usize), |x, &m| *x *= T::from_f64(m));
            }
        }
        Ok(())
    }
}

/// Merges the sets of `elements` with that of `first`.
fn union_all(sets: &mut DisjointSets, first: u32, elements: impl Iterator<Item = u32>) {
    let mut root = sets.find_root(first);
    for element in elements {
        let other_root = sets.find_root(element);
        if other_root != root {
            root = sets.union_roots(root, other_root);
        }
    }
}
