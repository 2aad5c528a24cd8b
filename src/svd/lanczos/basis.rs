//! An orthonormal Krylov basis Q that grows by blocks, with recovery from breakdown (rank loss).
//! A coefficient matrix has one row for each vector of Q.

use ndarray::{Array2, ArrayView2, Axis, s};

use crate::{
    Real, Result,
    linalg::{
        BLOCK_WIDTH, BlockBuffer, BlockRow, CholeskyQr, STABLE_PIVOT_RATIO,
        block_products::{compute_inner_products, rotate_blocks, subtract_and_project},
        gemm,
    },
    real::strided_dot,
    util::SplitMix64,
};

/// Blocks Q of orthonormal vectors, except for zero vectors that pad a block.
pub(super) struct KrylovBasis<W> {
    storage: BlockBuffer<W>,
    dimension: usize,
    block_count: usize,
    /// Excludes padding.
    vector_count: usize,
    rng: SplitMix64,
}

/// (C, R) in Z = Q · C + N · R, where N is the block that results from orthonormalizing Z.
type BlockCoefficients = (Array2<f64>, Array2<f64>);

impl<W: Real> KrylovBasis<W> {
    pub(super) fn new(dimension: usize, max_block_count: usize, seed: u64) -> Result<Self> {
        Ok(Self {
            storage: BlockBuffer::zeros(dimension, max_block_count)?,
            dimension,
            block_count: 0,
            vector_count: 0,
            rng: SplitMix64(seed),
        })
    }

    pub(super) fn block_count(&self) -> usize {
        self.block_count
    }

    /// Whether the vectors span the whole space.
    pub(super) fn is_complete(&self) -> bool {
        self.vector_count == self.dimension
    }

    pub(super) fn blocks(&self) -> &[BlockRow<W>] {
        &self.storage.rows()[..self.block_count * self.dimension]
    }

    /// Returns Q and the next block Z, which the caller fills before [`Self::push_next_block`].
    pub(super) fn split_at_next_block(&mut self) -> (&[BlockRow<W>], &mut [BlockRow<W>]) {
        let len = self.block_count * self.dimension;
        let (q, unused) = self.storage.rows_mut().split_at_mut(len);
        (q, &mut unused[..self.dimension])
    }

    /// Appends a block of random vectors, padded if fewer dimensions remain.
    pub(super) fn push_random_block(&mut self) -> Result<()> {
        let width = (self.dimension - self.vector_count).min(BLOCK_WIDTH);
        self.split_at_next_block().1.fill([W::zero(); BLOCK_WIDTH]);
        self.randomize_columns(&Vec::from_iter(0..width));
        let c = Array2::zeros((self.block_count * BLOCK_WIDTH, BLOCK_WIDTH));
        self.orthonormalize_next_block(width, c, None).map(drop)
    }

    /// Orthonormalizes Z against Q, and appends it.
    pub(super) fn push_next_block(&mut self) -> Result<BlockCoefficients> {
        let block_count = self.block_count;
        let is_last_block = self.dimension - self.vector_count < BLOCK_WIDTH;
        let (q, z) = self.split_at_next_block();
        if is_last_block {
            // The complement of Q is narrower than a block, so any basis of it serves as N.
            let (c, z) = (compute_inner_products(q, z), z.to_vec());
            self.push_random_block()?;
            let next = &self.blocks()[block_count * z.len()..];
            return Ok((c, compute_inner_products(next, &z)));
        }
        // The three-term recurrence: in exact arithmetic, Z is orthogonal to all but two blocks.
        let first_block = block_count.saturating_sub(2);
        let last_blocks = &q[first_block * z.len()..];
        let local_c = compute_inner_products(last_blocks, z);
        let projection = subtract_and_project(z, last_blocks, &local_c, Some(q))?;
        let mut c = Array2::zeros(projection.dim());
        let offset = first_block * BLOCK_WIDTH;
        c.slice_mut(s![offset.., ..]).assign(&local_c);
        self.orthonormalize_next_block(BLOCK_WIDTH, c, Some(projection))
    }

    /// Appends the first `width` columns of Z, by passes of block Gram-Schmidt against Q and
    /// CholeskyQR. Q · `c` has been subtracted from Z already, and `projection` is QᵀZ, if known.
    fn orthonormalize_next_block(
        &mut self,
        width: usize,
        mut c: Array2<f64>,
        mut projection: Option<Array2<f64>>,
    ) -> Result<BlockCoefficients> {
        let (dimension, identity) = (self.dimension, Array2::eye(BLOCK_WIDTH));
        let qr = CholeskyQr::iterate(STABLE_PIVOT_RATIO, |previous| {
            let (q, z) = self.split_at_next_block();
            if let Some(previous) = previous {
                rotate_blocks(z, dimension, previous.orthonormalizer())?;
            }
            let r = previous.map_or(identity.view(), CholeskyQr::r);

            // Reorthogonalize: Z ← Z − Q · QᵀZ and C ← C + QᵀZ · R.
            let projection = (projection.take()).unwrap_or_else(|| compute_inner_products(q, z));
            let mut gram = subtract_and_project(z, q, &projection, None)?;
            c += &gemm::multiply(projection.view(), r)?;
            // Padding gets unit pivots, so that it does not prevent convergence.
            gram.diag_mut().slice_mut(s![width..]).fill(1.0);
            let squared_norms = &gram.diag() + projection.pow2().sum_axis(Axis(0));

            // Breakdown: replace each column that holds only rounding error with a random one.
            let block_norm = (c.pow2().sum() + (gemm::multiply(gram.view(), r)? * r).sum()).sqrt();
            let zero_columns = Vec::from_iter((0..width).filter(|&j| {
                let contribution = (gram[[j, j]] * strided_dot(&r.row(j), &r.row(j))).sqrt();
                contribution <= W::EPS * W::EPS.sqrt() * block_norm
                    && gram[[j, j]] <= W::EPS * squared_norms[j]
            }));
            if !zero_columns.is_empty() {
                self.randomize_columns(&zero_columns);
                // This Gram matrix keeps Z, zeroes those rows of R and forces another pass.
                gram.assign(&identity);
                zero_columns.iter().for_each(|&j| gram[[j, j]] = 0.0);
            }
            CholeskyQr::from_gram(&gram, squared_norms.view(), W::EPS)
        })?;
        let (_, z) = self.split_at_next_block();
        rotate_blocks(z, dimension, qr.orthonormalizer())?;
        self.block_count += 1;
        self.vector_count += width;
        Ok((c, qr.r().to_owned()))
    }

    /// Fills these `columns` of Z with random values.
    fn randomize_columns(&mut self, columns: &[usize]) {
        let start = self.block_count * self.dimension;
        for row in &mut self.storage.rows_mut()[start..][..self.dimension] {
            for &column in columns {
                row[column] = self.rng.sample_uniform();
            }
        }
    }

    /// Replaces the blocks from `first_block` on with their product with `y`, which has a row for
    /// each of their vectors. The basis then has `vector_count` vectors.
    pub(super) fn rotate(
        &mut self,
        first_block: usize,
        y: ArrayView2<f64>,
        vector_count: usize,
    ) -> Result<()> {
        let len = y.nrows() / BLOCK_WIDTH * self.dimension;
        let blocks = &mut self.storage.rows_mut()[first_block * self.dimension..][..len];
        rotate_blocks(blocks, self.dimension, y)?;
        self.block_count = first_block + y.ncols().div_ceil(BLOCK_WIDTH);
        self.vector_count = vector_count;
        Ok(())
    }

    /// Appends the block that was at `index` before [`Self::rotate`] truncated the basis.
    pub(super) fn restore_block(&mut self, index: usize) {
        let source = index * self.dimension..(index + 1) * self.dimension;
        let target = self.block_count * self.dimension;
        self.storage.rows_mut().copy_within(source, target);
        self.block_count += 1;
        self.vector_count += BLOCK_WIDTH;
    }
}
