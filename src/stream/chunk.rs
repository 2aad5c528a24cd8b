//! Chunks of columns: buffering them within the budget, and their SVD and Gram products.

use ndarray::{Array2, ArrayView2, Axis};

use super::{ChunkShape, MemoryBudget, factors};
use crate::{
    CscBuilder, CscMatrix, ProgressMonitor, Result, Stage, TermDocMatrix, alloc,
    linalg::for_each_row_chunk,
    svd::{self, MatrixSource, SvdOptions},
};

/// The solver's maximum tolerance. Only the unimportant trailing factors are this inexact.
const CHUNK_TOLERANCE: f64 = 0.1;

/// Columns of X per multiplication, which bounds the memory of the intermediate products.
const PANEL_WIDTH: usize = 64;

/// Collects columns into the largest chunks that the budget allows.
pub(super) struct ChunkBuffer {
    budget: MemoryBudget,
    pub(super) pending_columns: CscBuilder<f64>,
}

impl ChunkBuffer {
    pub(super) fn new(budget: MemoryBudget, term_count: usize) -> Self {
        Self {
            budget,
            pending_columns: CscBuilder::new(term_count),
        }
    }

    /// Appends `batch`, and passes each full chunk to `consume`. The sketch has `term_count` rows.
    pub(super) fn push_batch(
        &mut self,
        batch: &CscMatrix<f64>,
        term_count: usize,
        consume: &mut dyn FnMut(CscMatrix<f64>) -> Result<()>,
    ) -> Result<()> {
        self.budget.check_terms(term_count)?;
        for (j, (_, values)) in batch.columns().enumerate() {
            let shape = ChunkShape {
                term_count,
                document_count: self.pending_columns.column_count() + 1,
                entry_count: self.pending_columns.entry_count() + values.len(),
            };
            if shape.document_count > 1 && !self.budget.allows_chunk(shape) {
                consume(self.take_pending())?;
            }
            self.pending_columns.extend_rows(batch.row_count());
            self.pending_columns.append_columns(batch, j..j + 1)?;
        }
        Ok(())
    }

    pub(super) fn take_pending(&mut self) -> CscMatrix<f64> {
        let chunk = std::mem::replace(&mut self.pending_columns, CscBuilder::new(0)).build();
        self.pending_columns.extend_rows(chunk.row_count());
        chunk
    }
}

/// A chunk A as the solver takes it: divided by a scale, in `f32`, and without its empty rows.
pub(super) struct ScaledChunk {
    matrix: TermDocMatrix<f32>,
    /// The term id of each row of `matrix`, ascending.
    term_ids: Vec<u32>,
    /// The number of rows before the empty ones were removed.
    term_count: usize,
}

impl ScaledChunk {
    pub(super) fn new(columns: CscMatrix<f64>, scale: f64) -> Result<Self> {
        let mut is_used = alloc::zeroed(columns.row_count())?;
        (columns.row_idx().iter()).for_each(|&term| is_used[term as usize] = true);
        let term_ids = Vec::from_iter((0..is_used.len() as u32).filter(|&id| is_used[id as usize]));
        let row_by_term = alloc::invert_ids(&term_ids, is_used.len())?;
        let matrix = columns.remap_rows(&row_by_term, term_ids.len(), |x| (x / scale) as f32)?;
        Ok(Self {
            matrix: TermDocMatrix::from_csc(matrix),
            term_ids,
            term_count: columns.row_count(),
        })
    }

    /// Returns the squared Frobenius norm, Σ aᵢⱼ².
    pub(super) fn compute_energy(&self) -> f64 {
        let values = self.matrix.by_document().values().iter();
        values.map(|&x| f64::from(x).powi(2)).sum()
    }

    /// Returns U·S, with `term_count` rows and at most `rank` columns.
    pub(super) fn into_factor(self, rank: usize, monitor: &ProgressMonitor) -> Result<Array2<f32>> {
        let options = SvdOptions {
            tolerance: CHUNK_TOLERANCE,
            monitor: monitor.clone(),
            ..SvdOptions::default()
        };
        let rank = rank.min(self.matrix.terms()).min(self.matrix.documents());
        let svd =
            svd::compute_truncated_svd(MatrixSource::from_sparse(&self.matrix), rank, &options)?;
        drop((self.matrix, svd.document_vectors));
        let mut factor = svd.term_vectors * svd.singular_values;
        factors::move_rows(&mut factor, &self.term_ids, self.term_count)?;
        Ok(factor)
    }

    /// Y ← Y + A Aᵀ X, where X and Y are indexed by term id.
    pub(super) fn add_gram_product(
        &self,
        x: ArrayView2<f32>,
        y: &mut Array2<f32>,
        monitor: &ProgressMonitor,
    ) -> Result<()> {
        let panels = x.axis_chunks_iter(Axis(1), PANEL_WIDTH);
        for (x, y) in panels.zip(y.axis_chunks_iter_mut(Axis(1), PANEL_WIDTH)) {
            monitor.report(Stage::Sketching, 0, None)?;
            let mut gathered = alloc::zeroed_array(self.term_ids.len(), x.ncols())?;
            for_each_row_chunk(gathered.view_mut(), &|start, mut rows| {
                for (mut row, &term) in rows.outer_iter_mut().zip(&self.term_ids[start..]) {
                    row.assign(&x.row(term as usize));
                }
            });
            let projected = svd::apply_operator(self.matrix.by_document().into(), &gathered)?;
            drop(gathered);
            let product = svd::apply_operator(self.matrix.try_by_term()?.into(), &projected)?;
            for_each_row_chunk(y, &|start, mut rows| {
                let find_row = |term| self.term_ids.partition_point(|&id| (id as usize) < term);
                let (first_row, end_row) = (find_row(start), find_row(start + rows.nrows()));
                for (i, &term) in (first_row..).zip(&self.term_ids[first_row..end_row]) {
                    let mut row = rows.row_mut(term as usize - start);
                    row += &product.row(i);
                }
            });
        }
        Ok(())
    }
}
