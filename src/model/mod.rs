//! The fitted LSI model: its factors, folding-in, similarity queries and incremental updates.

mod appended_columns;
mod builder;
mod clusters;
mod persist;
mod similarity;
mod space;
mod update;

use std::{fmt, sync::Arc};

use appended_columns::AppendedColumns;
pub use builder::LsiBuilder;
pub use clusters::Clusters;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};
pub(crate) use space::LatentSpace;

use crate::{
    Real, Result, alloc,
    cosine::QuantizedFlatIndex,
    linalg::gemm,
    svd::{self, SvdFactors},
    util::LazyCache,
};

/// A latent semantic indexing model (Deerwester et al., 1990): the truncated SVD, A ≈ U S Vᵀ, of a
/// terms × documents matrix A.
///
/// Documents compare as rows of V·S and terms as rows of U·S, and a new document q folds in as Uᵀq.
/// Documents with no common term can be similar, if their terms co-occur with the same terms.
///
/// ```
/// use lsi::{Corpus, Lsi};
///
/// let corpus = Corpus::new(["ship ocean", "boat ocean", "ship", "boat", "tree wood", "wood"])?;
/// assert_eq!(corpus.cosine(2, 3)?, 0.0);
///
/// let model = Lsi::fit(corpus.matrix(), 2)?;
/// assert!(model.cosine(2, 3)? > 0.99); // "ship" and "boat"
/// assert_eq!(model.cosine(2, 5)?, 0.0); // "ship" and "wood"
///
/// assert_eq!(model.rank(), 2);
/// assert_eq!(model.term_vectors().dim(), (5, 2));
/// assert_eq!(model.document_vectors().dim(), (6, 2));
/// assert!((model.singular_values()[0].powi(2) - (2.0 + 2f64.sqrt())).abs() < 1e-12);
/// assert!(model.residuals().iter().all(|&residual| residual < 1e-12));
///
/// let (term, _weight) = model.topic(1, 1)?[0];
/// assert_eq!(corpus.vocabulary().term(term), Some("wood"));
/// assert_eq!(model.truncate(1)?.rank(), 1);
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Clone)]
pub struct Lsi<T = f64> {
    pub(crate) space: LatentSpace<T>,
    /// V·S: stored documents × rank, row-major.
    pub(crate) document_vectors: Array2<T>,
    pub(crate) residuals: Array1<f64>,
    /// The requested k. Updates may increase the rank up to it.
    pub(crate) max_rank: usize,
    /// ‖A‖ / σ₁, in the Frobenius norm. Norms are stored relative to σ₁ to avoid overflow.
    pub(crate) relative_norm: f64,
    /// ‖a‖ / σ₁ for each stored document a.
    pub(crate) document_norms: Vec<f64>,
    /// Present after an update whose columns were retained.
    backlog: Option<UpdateBacklog<T>>,
    /// Nearest-neighbor index of `document_vectors`, built lazily.
    document_index: LazyCache<QuantizedFlatIndex>,
}

/// The inputs of the incremental SVD update that produced a model.
#[derive(Clone)]
struct UpdateBacklog<T> {
    /// An earlier state of the model, which has no backlog itself.
    base: Arc<Lsi<T>>,
    appended: AppendedColumns<T>,
}

impl<T: Real> Lsi<T> {
    pub(crate) fn new(
        factors: SvdFactors<T>,
        max_rank: usize,
        relative_norm: f64,
        document_norms: Vec<f64>,
    ) -> Self {
        let (vectors, values) = (factors.term_vectors, factors.singular_values);
        Self {
            space: LatentSpace::new(vectors, values, factors.noise_floor),
            document_vectors: factors.document_vectors,
            residuals: factors.residuals,
            max_rank,
            relative_norm,
            document_norms,
            backlog: None,
            document_index: LazyCache::default(),
        }
    }

    /// The number of factors: k, or the matrix's rank if that is lower. A singular value counts
    /// as zero at 1e-12 · σ₁ or below in `f64`, and at 2e-6 · σ₁ in `f32`.
    pub fn rank(&self) -> usize {
        self.space.rank()
    }

    /// The number of terms.
    pub fn terms(&self) -> usize {
        self.space.term_count()
    }

    /// The number of stored documents.
    pub fn documents(&self) -> usize {
        self.document_vectors.nrows()
    }

    /// S: `rank` positive values, descending.
    pub fn singular_values(&self) -> ArrayView1<'_, T> {
        self.space.singular_values.view()
    }

    /// U: terms × rank, with orthonormal columns. In each column the entry of largest magnitude is
    /// positive; where several are within 1% of it, the first of them is.
    pub fn term_vectors(&self) -> ArrayView2<'_, T> {
        self.space.term_vectors.view()
    }

    /// V·S: documents × rank, equal to AᵀU.
    pub fn document_vectors(&self) -> ArrayView2<'_, T> {
        self.document_vectors.view()
    }

    /// The relative residual ‖A v − σ u‖ / σ of each factor, measured after the fit.
    pub fn residuals(&self) -> ArrayView1<'_, f64> {
        self.residuals.view()
    }

    /// The `n` (term, weight) entries of largest magnitude in column `topic` of U, in descending
    /// order of magnitude. Weights of opposite sign point in opposite directions along the factor.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) unless `topic` is below the rank.
    pub fn topic(&self, topic: usize, n: usize) -> Result<Vec<(usize, f64)>> {
        self.space.get_top_terms(topic, n)
    }

    /// U S Vᵀ: terms × documents, the best approximation of this rank to A (Eckart–Young).
    ///
    /// ```
    /// let model = lsi::Lsi::fit(&lsi::ndarray::array![[2, 1], [1, 2]], 1)?;
    /// assert!((model.reconstruct()?[[0, 1]] - 1.5).abs() < 1e-12);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`TooLarge`](crate::Error::TooLarge) above 2³¹ entries, and
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if they cannot be allocated.
    pub fn reconstruct(&self) -> Result<Array2<T>> {
        gemm::multiply(self.term_vectors(), self.document_vectors.t())
    }

    /// Returns a copy with only the first `k` factors, without refitting.
    ///
    /// # Errors
    ///
    /// [`InvalidRank`](crate::Error::InvalidRank) unless 1 ≤ k ≤ rank, and
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if the copy cannot be allocated.
    pub fn truncate(&self, k: usize) -> Result<Self> {
        svd::check_rank(k, self.rank())?;
        let residuals = self.residuals.slice(s![..k]);
        let factors = SvdFactors {
            singular_values: self.space.singular_values.slice(s![..k]).to_owned(),
            term_vectors: gemm::copy_leading_columns(&self.space.term_vectors, k)?,
            document_vectors: gemm::copy_leading_columns(&self.document_vectors, k)?,
            residuals: residuals.to_owned(),
            noise_floor: svd::estimate_noise_floor::<T>(residuals, self.terms())
                .min(self.space.noise_floor),
        };
        let document_norms = alloc::copy(&self.document_norms)?;
        Ok(Self::new(factors, k, self.relative_norm, document_norms))
    }

    /// σ₁.
    pub(crate) fn largest_singular_value(&self) -> f64 {
        self.space.singular_values[0].into_f64()
    }
}

impl<T: Real> fmt::Debug for Lsi<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lsi")
            .field("terms", &self.terms())
            .field("documents", &self.documents())
            .field("rank", &self.rank())
            .finish_non_exhaustive()
    }
}
