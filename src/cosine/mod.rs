//! Cosine similarity: one pair, the top n and all pairs, over sparse columns and dense rows.
//!
//! A cosine is a·b / √(‖a‖² ‖b‖²) in `f64`, clamped to [−1, 1], and 0 if either vector is zero.
//! Sums run in a fixed order, and searches use bounds only to skip work, so a pair's score is
//! bit-identical in every call, on every CPU and for every thread count.

// - `sparse`: term-at-a-time scoring and prefix filtering, exposed through `TermDocMatrix`.
// - `quantized`: scalar quantization with exact rescoring, for dense vectors.
// - `join`: all pairs and groups, for any kernel that implements `SimilarityJoin`. A caller with
//   separate postings implements that trait and uses `ScaledNorm`.
//
// Every kernel collects results in a `TopK`: by signed score, then by id, and never a score of 0.

mod join;
mod norm;
mod precision;
mod quantized;
mod sparse;

pub use join::{AllPairs, Pair};
pub(crate) use join::{
    DuplicateResultCache, JoinPredicate, JoinWorker, MAX_APPROXIMATE_LIST_LEN, RecallSample,
    SimilarityJoin, sample_ids,
};
use norm::apply_scale;
pub(crate) use norm::{ScaledNorm, cosine_from_dot};
use precision::{FloatCscRef, FloatSlice, match_precision};
pub(crate) use quantized::{
    BatchLanes, DenseRows, LANE_COUNT, MAX_BATCH_SIZE, QuantizedFlatIndex, QueryBatch,
    dense_cosine, find_lanes_at_least, load_lanes,
};
use sparse::{InvertedIndexRef, NormedColumns, NormedVector, SparseJoin, search_top_k};

#[cfg(doc)]
use crate::Error;
pub use crate::util::Neighbor;
use crate::{
    Real, Result, SparseVector, TermDocMatrix,
    error::{check_equal, check_index},
};

/// # Cosine similarity
///
/// The cosine of two vectors is a·b / (‖a‖ ‖b‖), from −1 to 1. Equal vectors score exactly 1, and
/// an empty one scores 0 with everything, itself included. Sums are taken in `f64`, and entries
/// of any finite size are safe. A pair has the same score in every method here.
/// The first search builds the transpose, which may fail with [`Error::OutOfMemory`].
///
/// ```
/// use lsi::{TermDocMatrix, ndarray::array};
///
/// let matrix = TermDocMatrix::from_array(&array![[3.0, 4.0, 0.0], [4.0, 3.0, 1.0]])?;
/// assert_eq!(matrix.cosine(0, 1)?, 0.96);
/// assert_eq!(matrix.nearest_documents(2, 1)?[0].id, 0);
///
/// let query = matrix.column(2)?;
/// assert_eq!(matrix.vector_cosine(&query, 1)?, 0.6);
/// assert_eq!(matrix.search(&query, 10)?.len(), 3);
/// # Ok::<(), lsi::Error>(())
/// ```
impl<T: Real> TermDocMatrix<T> {
    /// The cosine of documents (columns) `a` and `b`.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if `a` or `b` is out of range.
    pub fn cosine(&self, a: usize, b: usize) -> Result<f64> {
        Ok(self.document_vector(a)?.cosine(self.document_vector(b)?))
    }

    /// The cosine of terms (rows) `a` and `b`.
    pub(crate) fn compute_term_cosine(&self, a: usize, b: usize) -> Result<f64> {
        Ok(self.term_vector(a)?.cosine(self.term_vector(b)?))
    }

    /// The cosine of `vector` and a document. The vector's unknown words contribute to its norm.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if `document` or a term of `vector` is out of range.
    pub fn vector_cosine(&self, vector: &SparseVector, document: usize) -> Result<f64> {
        let query = self.query_vector(vector)?;
        Ok(query.cosine(self.document_vector(document)?))
    }

    /// Up to `n` other documents nearest to `document`, in the order given at [`Neighbor`].
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if `document` is out of range.
    pub fn nearest_documents(&self, document: usize, n: usize) -> Result<Vec<Neighbor>> {
        let query = self.document_vector(document)?;
        let index = self.inverted_index()?;
        Ok(search_top_k(index, query, Some(document), n))
    }

    /// Returns up to `n` other terms nearest to `term`.
    pub(crate) fn find_nearest_terms(&self, term: usize, n: usize) -> Result<Vec<Neighbor>> {
        let query = self.term_vector(term)?;
        let terms = FloatCscRef::new(self.try_by_term()?);
        let targets = NormedColumns::new(terms, &[], &self.term_norms)?;
        let index = InvertedIndexRef::new(targets, FloatCscRef::new(self.by_document()));
        Ok(search_top_k(index, query, Some(term), n))
    }

    /// Up to `n` documents nearest to `query`, in the order given at [`Neighbor`].
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if a term of `query` is out of range.
    pub fn search(&self, query: &SparseVector, n: usize) -> Result<Vec<Neighbor>> {
        let query = self.query_vector(query)?;
        Ok(search_top_k(self.inverted_index()?, query, None, n))
    }

    /// Compares every document with every other. See [`AllPairs`].
    pub fn all_pairs(&self) -> AllPairs<'_> {
        AllPairs::new((self.inverted_index()).map(|index| SparseJoin::new(None, index)))
    }

    /// Compares every document of `self` with every document of `other`, whose rows must be the
    /// same terms. Neighbors, and each pair's `b`, are ids in `other`.
    ///
    /// ```
    /// use lsi::{TermDocMatrix, ndarray::array};
    ///
    /// let left = TermDocMatrix::from_array(&array![[1.0], [0.0]])?;
    /// let right = TermDocMatrix::from_array(&array![[0.0, 5.0], [2.0, 1.0]])?;
    /// let matches: Vec<_> = left.pairs_with(&right)?.above(0.9).collect::<Result<_, _>>()?;
    /// assert_eq!((matches[0].a, matches[0].b), (0, 1));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Mismatch`] if the two differ in their number of terms.
    pub fn pairs_with<'a>(&'a self, other: &'a Self) -> Result<AllPairs<'a>> {
        let remedy = "vectorize both collections with one corpus";
        check_equal("the number of terms", self.terms(), other.terms(), remedy)?;
        let (index, queries) = (other.inverted_index()?, self.normed_documents()?);
        Ok(AllPairs::new(Ok(SparseJoin::new(Some(queries), index))))
    }

    fn document_vector(&self, document: usize) -> Result<NormedVector<'_>> {
        check_index("document", document, self.documents())?;
        let entries = FloatCscRef::new(self.by_document()).column(document);
        Ok(NormedVector::new(entries, self.unknown_norm(document)))
    }

    fn term_vector(&self, term: usize) -> Result<NormedVector<'_>> {
        check_index("term", term, self.terms())?;
        let entries = FloatCscRef::new(self.try_by_term()?).column(term);
        Ok(NormedVector::new(entries, 0.0))
    }

    fn query_vector<'v>(&self, vector: &'v SparseVector) -> Result<NormedVector<'v>> {
        if let Some(&last) = vector.indices.last() {
            check_index("term", last as usize, self.terms())?;
        }
        let entries = (&vector.indices[..], FloatSlice::F64(&vector.values));
        Ok(NormedVector::new(entries, vector.unknown_norm))
    }

    fn normed_documents(&self) -> Result<NormedColumns<'_>> {
        let matrix = FloatCscRef::new(self.by_document());
        NormedColumns::new(matrix, &self.unknown_norms, &self.document_norms)
    }

    fn inverted_index(&self) -> Result<InvertedIndexRef<'_>> {
        let postings = FloatCscRef::new(self.try_by_term()?);
        Ok(InvertedIndexRef::new(self.normed_documents()?, postings))
    }
}
