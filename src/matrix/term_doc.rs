//! The public matrix type.

use std::fmt;

use super::{CscMatrix, SparseVector, TermWeights, Weighting, coo};
use crate::{
    Error, Real, Result, alloc, error::check_index, limits, real::PerPrecision, util::LazyCache,
};

/// A sparse matrix with a row for each term and a column for each document.
///
/// It is not specific to text: rows may be users and columns the items they rated. Its entries are
/// finite, and zeros are not stored. It has at most 2²⁸ rows and 2²⁸ columns.
///
/// ```
/// use lsi::{TermDocMatrix, Weighting, ndarray::array};
///
/// let matrix = TermDocMatrix::from_triplets(3, 2, [(0, 0, 2), (2, 0, 1), (2, 1, 4)])?;
/// assert_eq!((matrix.terms(), matrix.documents(), matrix.nonzeros()), (3, 2, 3));
/// assert_eq!(matrix.column(0)?.iter().collect::<Vec<_>>(), [(0, 2.0), (2, 1.0)]);
/// assert_eq!(matrix.transpose().to_array()?, array![[2.0, 0.0, 1.0], [0.0, 0.0, 4.0]]);
///
/// let binary = TermDocMatrix::from_array(&array![[1, 0], [0, 0], [1, 1]])?;
/// assert_eq!(matrix.weighted(Weighting::Binary)?, binary);
/// assert_eq!(matrix.to_f32()?.to_array()?[[2, 1]], 4f32);
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Clone)]
pub struct TermDocMatrix<T = f64> {
    by_document: CscMatrix<T>,
    by_term: LazyCache<CscMatrix<T>>,
    /// Each column's [`SparseVector::unknown_norm`]. May be empty if all are 0.
    pub(crate) unknown_norms: Vec<f64>,
    pub(crate) document_norms: LazyCache<NormCache>,
    pub(crate) term_norms: LazyCache<NormCache>,
}

/// The norms of a matrix's columns or rows, which the `cosine` module computes on first use.
#[derive(Debug, Clone, Default)]
pub(crate) struct NormCache {
    /// The power of two applied to each vector before taking its norm. Empty if all are 1.
    pub(crate) scales: Vec<f64>,
    pub(crate) squared_norms: Vec<f64>,
    pub(crate) inverse_norms: Vec<f64>,
}

impl TermDocMatrix<f64> {
    /// Builds a `term_count × document_count` matrix from `(term, document, value)` entries in any
    /// order. Duplicate entries are summed.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] for an id outside the shape, [`Error::NotFinite`] for an entry that is
    /// NaN or infinite, and [`Error::TooLarge`] for a dimension above 2²⁸.
    pub fn from_triplets(
        term_count: usize,
        document_count: usize,
        triplets: impl IntoIterator<Item = (usize, usize, impl Into<f64>)>,
    ) -> Result<Self> {
        limits::check_shape(term_count, document_count)?;
        let triplets = triplets.into_iter();
        let mut entries = coo::CooEntries::default();
        entries.try_reserve(triplets.size_hint().0)?;
        for (term, document, value) in triplets {
            if term >= term_count || document >= document_count {
                check_index("term", term, term_count)?;
                check_index("document", document, document_count)?;
            }
            if entries.values.len() == entries.values.capacity() {
                entries.try_reserve(1)?;
            }
            entries.push(term as u32, document as u32, value.into());
        }
        (entries.into_csc((term_count, document_count))).map(Self::from_csc)
    }

    /// Builds a matrix from compressed sparse columns (CSC): document `j` has the terms
    /// `indices[offsets[j]..offsets[j + 1]]`, and the same range of `values`. Its terms may be in
    /// any order, and the values of a duplicate term are summed.
    ///
    /// The three arrays are SciPy's `indptr`, `indices` and `data`. Those of a documents × terms
    /// CSR matrix, as scikit-learn produces, can be passed unchanged.
    ///
    /// ```
    /// let matrix = lsi::TermDocMatrix::from_columns(3, &[0, 2, 3], &[0, 2, 2], &[2.0, 1.0, 4.0])?;
    /// assert!(matrix.column(1)?.iter().eq([(2, 4.0)]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] unless `offsets` is nondecreasing from 0 to `indices.len()`,
    /// [`Error::Mismatch`] if `values` and `indices` differ in length, and the errors of
    /// [`from_triplets`](Self::from_triplets).
    pub fn from_columns(
        term_count: usize,
        offsets: &[usize],
        indices: &[usize],
        values: &[impl Into<f64> + Copy + Sync],
    ) -> Result<Self> {
        coo::copy_csc_arrays(term_count, offsets, indices, values).map(Self::from_csc)
    }
}

impl<T: Real> TermDocMatrix<T> {
    pub(crate) fn from_csc(by_document: CscMatrix<T>) -> Self {
        Self {
            by_document,
            by_term: LazyCache::default(),
            unknown_norms: Vec::new(),
            document_norms: LazyCache::default(),
            term_norms: LazyCache::default(),
        }
    }

    pub(crate) fn with_unknown_norms(mut self, unknown_norms: Vec<f64>) -> Self {
        self.unknown_norms = unknown_norms;
        self
    }

    /// The number of rows.
    pub fn terms(&self) -> usize {
        self.by_document.row_count()
    }

    /// The number of columns.
    pub fn documents(&self) -> usize {
        self.by_document.column_count()
    }

    /// The number of nonzero entries.
    pub fn nonzeros(&self) -> usize {
        self.by_document.entry_count()
    }

    /// The weights of `document`.
    ///
    /// # Errors
    /// [`Error::OutOfRange`] if `document` is out of range.
    pub fn column(&self, document: usize) -> Result<SparseVector> {
        check_index("document", document, self.documents())?;
        let (terms, values) = self.by_document.column(document);
        Ok(SparseVector {
            indices: terms.to_vec(),
            values: values.iter().map(|value| value.into_f64()).collect(),
            unknown_words: Vec::new(),
            unknown_norm: self.unknown_norm(document),
        })
    }

    /// The nonzero `(term, document, value)` entries, ordered by document and then by term.
    ///
    /// ```
    /// let matrix = lsi::TermDocMatrix::from_triplets(3, 2, [(0, 1, 4), (2, 0, 1)])?;
    /// assert!(matrix.triplets().eq([(2, 0, 1.0), (0, 1, 4.0)]));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        (0..self.documents()).flat_map(|document| {
            let (terms, values) = self.by_document.column(document);
            (terms.iter().zip(values)).map(move |(&term, &value)| (term as usize, document, value))
        })
    }

    /// The matrix with its rows and columns exchanged.
    #[must_use]
    pub fn transpose(&self) -> Self {
        let compute = || alloc::unwrap_or_abort(transpose(&self.by_document));
        Self::from_csc(self.by_term.get().cloned().unwrap_or_else(compute))
    }

    /// The matrix in single precision, each entry rounded to the nearest `f32`. A model fitted to
    /// it takes half the memory.
    ///
    /// # Errors
    /// [`Error::Unrepresentable`] for an entry that would overflow, or lose digits to underflow:
    /// one whose magnitude is outside 1.2e-38 to 3.4e38.
    pub fn to_f32(&self) -> Result<TermDocMatrix<f32>> {
        let source = &self.by_document;
        let is_out_of_range = |value: T| {
            let narrowed = value.into_f64() as f32;
            !narrowed.is_normal() & (f64::from(narrowed) != value.into_f64())
        };
        let (narrowed, any_out_of_range) = source.map_columns(|(), _, old, new| {
            new.iter_mut().zip(old).fold(false, |any, (new, &old)| {
                *new = old.into_f64() as f32;
                any | is_out_of_range(old)
            })
        })?;
        if any_out_of_range
            && let Some((term, document, value)) = source.find_entry(is_out_of_range)
        {
            let what = format!("the entry {value:e} for term {term}, document {document}");
            return Err(Error::unrepresentable(what, "f32"));
        }
        Ok(TermDocMatrix::from_csc(narrowed).with_unknown_norms(self.unknown_norms.clone()))
    }

    /// Treats the entries as counts and weights them, using the term statistics of this matrix.
    ///
    /// # Errors
    /// The two weightings that take logarithms give [`Error::InvalidArgument`] for a negative
    /// entry. [`Weighting::LogEntropy`] gives [`Error::Unrepresentable`] if a term's total is
    /// above about 1e305.
    pub fn weighted(&self, weighting: Weighting) -> Result<Self> {
        let weights = TermWeights::fit(weighting, &self.by_document)?;
        Ok(Self::from_csc(weights.apply(&self.by_document)?))
    }

    /// The matrix in CSC format: one column per document.
    pub(crate) fn by_document(&self) -> &CscMatrix<T> {
        &self.by_document
    }

    /// The transpose in CSC format: one column per term. It is built on first use.
    pub(crate) fn try_by_term(&self) -> Result<&CscMatrix<T>> {
        (self.by_term).get_or_try_init(|| transpose(&self.by_document))
    }
}

/// Dispatches to non-generic functions, so that downstream crates do not compile the sort again.
fn transpose<T: Real>(matrix: &CscMatrix<T>) -> Result<CscMatrix<T>> {
    struct TransposeFn;
    impl PerPrecision for TransposeFn {
        type Of<T: Real> = fn(&CscMatrix<T>) -> Result<CscMatrix<T>>;
    }
    #[inline(never)]
    fn transpose_f32(matrix: &CscMatrix<f32>) -> Result<CscMatrix<f32>> {
        matrix.transpose()
    }
    #[inline(never)]
    fn transpose_f64(matrix: &CscMatrix<f64>) -> Result<CscMatrix<f64>> {
        matrix.transpose()
    }
    T::select::<TransposeFn>(transpose_f32, transpose_f64)(matrix)
}

impl<T> TermDocMatrix<T> {
    /// The [`SparseVector::unknown_norm`] of `document`.
    pub(crate) fn unknown_norm(&self, document: usize) -> f64 {
        self.unknown_norms.get(document).copied().unwrap_or(0.0)
    }
}

impl<T> fmt::Debug for TermDocMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TermDocMatrix")
            .field("terms", &self.by_document.row_count())
            .field("documents", &self.by_document.column_count())
            .field("nonzeros", &self.by_document.entry_count())
            .finish_non_exhaustive()
    }
}

/// Matrices are equal if their shapes and entries are, and so are the norms of each column's
/// [unknown words](SparseVector::unknown_words), which affect cosines.
impl<T: PartialEq> PartialEq for TermDocMatrix<T> {
    fn eq(&self, other: &Self) -> bool {
        let len = self.unknown_norms.len().max(other.unknown_norms.len());
        self.by_document == other.by_document
            && (0..len).all(|j| self.unknown_norm(j) == other.unknown_norm(j))
    }
}
