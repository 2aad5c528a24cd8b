//! A copy of A in the working precision, laid out for products with a block.

use crate::{
    Real, Result,
    linalg::{
        BLOCK_WIDTH, BlockBuffer, BlockRow, ProductEpilogue, SlicedEllpack, block_products,
        choose_chunk_len,
    },
    parallel,
    svd::MatrixSource,
};

/// [F, C] for a dense F and a sparse C, of which either may be absent.
pub(super) struct BlockOperator<W> {
    /// F.
    dense: BlockBuffer<W>,
    dense_width: usize,
    /// C and Cᵀ.
    sparse: Option<[SlicedEllpack<W>; 2]>,
    /// Whether [F, C] is Aᵀ instead of A.
    is_transposed: bool,
}

impl<W: Real> BlockOperator<W> {
    /// Copies `source / scale`.
    pub(super) fn new<T: Real>(source: MatrixSource<T>, scale: f64) -> Result<Self> {
        // Dense products are parallel over rows, so a dense A is stored tall.
        let is_transposed = source.sparse.is_none() && source.is_wide();
        let (dense, row_count) = match is_transposed {
            true => (source.dense.reversed_axes(), source.shape().1),
            false => (source.dense, source.shape().0),
        };
        let mut sparse = None;
        if let Some(matrix) = source.sparse {
            let (by_document, by_term) = (matrix.by_document(), matrix.try_by_term()?);
            let transpose = SlicedEllpack::new(by_term, by_document, scale)?;
            sparse = Some([SlicedEllpack::new(by_document, by_term, scale)?, transpose]);
        }
        let get_weight = |column| source.get_weight(column) / scale;
        Ok(Self {
            dense: BlockBuffer::from_weighted_columns(dense, row_count, get_weight)?,
            dense_width: dense.ncols(),
            sparse,
            is_transposed,
        })
    }

    /// The cost of a product with A and one with Aᵀ, in sparse entries read.
    pub(super) fn product_cost(&self) -> f64 {
        let sparse_costs = (self.sparse.iter().flatten())
            .map(|matrix| matrix.entry_count() + 8 * matrix.column_count());
        (self.dense.rows().len() * BLOCK_WIDTH / 2 + sparse_costs.sum::<usize>()) as f64
    }

    /// y ← Aᵀ · x if `transposes`, or else A · x. Applies `epilogue` to each chunk of `y`.
    pub(super) fn apply(
        &self,
        transposes: bool,
        x: &[BlockRow<W>],
        y: &mut [BlockRow<W>],
        epilogue: ProductEpilogue<W>,
    ) {
        let (dense, dense_width) = (self.dense.rows(), self.dense_width);
        if transposes != self.is_transposed {
            // y ← [Fᵀ · x; Cᵀ · x].
            let (dense_y, sparse_y) = y.split_at_mut(dense_width);
            if dense_width > 0 {
                let products = block_products::compute_inner_products(dense, x);
                let outputs = dense_y.as_flattened_mut().iter_mut();
                (outputs.zip(products)).for_each(|(y, product)| *y = W::from_f64(product));
                epilogue(0, dense_y);
            }
            if let Some([matrix, _]) = &self.sparse {
                matrix.multiply_transposed(x, sparse_y, &|i, y| epilogue(dense_width + i, y));
            }
            return;
        }
        // y ← F · x₁ + C · x₂.
        let ((dense_x, sparse_x), row_count) = (x.split_at(dense_width), y.len());
        let add_dense_product = |start: usize, chunk: &mut [BlockRow<W>]| {
            block_products::add_chunk_product(dense, row_count, start, chunk, dense_x);
            epilogue(start, chunk);
        };
        if let Some([_, transpose]) = &self.sparse {
            return transpose.multiply_transposed(sparse_x, y, &add_dense_product);
        }
        let chunk_len = choose_chunk_len(row_count);
        parallel::for_each(y.chunks_mut(chunk_len).enumerate(), |(index, chunk)| {
            chunk.fill([W::zero(); BLOCK_WIDTH]);
            add_dense_product(index * chunk_len, chunk);
        });
    }
}
