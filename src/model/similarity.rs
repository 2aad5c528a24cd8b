//! Folding-in (Deerwester et al., 1990), which projects new documents without changing the model,
//! and cosines and nearest neighbors in the latent space.

use ndarray::{Array1, Array2, ArrayRef, Dimension};

use super::{
    Lsi,
    space::{as_dense_rows, get_row},
};
use crate::{
    Corpus, Error, Neighbor, Real, Result, SparseVector,
    cosine::{AllPairs, DenseRows, QuantizedFlatIndex, ScaledNorm, dense_cosine},
    error::{check_equal, check_index},
    matrix::Matrix,
};

impl<T: Real> Lsi<T> {
    /// Folds a document q into the space: Uᵀq, of length `rank`. A stored document's column gives
    /// its row of [`document_vectors`](Self::document_vectors).
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let corpus = Corpus::new(["green tea", "black tea", "black cat"])?;
    /// let model = Lsi::fit(corpus.matrix(), 2)?;
    /// let one = model.project(&corpus.vectorize("tea for two"))?;
    /// let many = model.project_all(corpus.vectorize_all(["tea for two", "a cat"])?)?;
    /// assert_eq!((one.dim(), many.dim()), (2, (2, 2)));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](Error::OutOfRange) for a term id that is not below `terms()`, and
    /// [`Unrepresentable`](Error::Unrepresentable) if the result overflows.
    pub fn project(&self, document: &SparseVector) -> Result<Array1<T>> {
        let (scaled, norm) = self.project_scaled(document)?;
        let vector = Array1::from(scaled).mapv(|x| T::from_f64(x / norm.scale));
        check_finite(&vector)?;
        Ok(vector)
    }

    /// Folds in each column of a terms × documents matrix B: BᵀU, documents × rank.
    ///
    /// # Errors
    ///
    /// [`Mismatch`](Error::Mismatch) unless B has a row for each of the model's terms,
    /// [`Unrepresentable`](Error::Unrepresentable) if the result overflows, and
    /// [`TooLarge`](Error::TooLarge) or [`OutOfMemory`](Error::OutOfMemory) if allocation fails.
    pub fn project_all(&self, documents: impl Matrix<Real = T>) -> Result<Array2<T>> {
        let documents = documents.to_sparse()?;
        self.check_term_count(documents.terms())?;
        let vectors = self.space.fold_in_all(documents.by_document())?;
        check_finite(&vectors)?;
        Ok(vectors)
    }

    /// As [`project_all`](Self::project_all), with rows of unit length: features for a classifier.
    /// A document that is orthogonal to the space, such as an empty one, gets a zero row.
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let corpus = Corpus::for_lsi(["green tea", "black tea", "black cat"])?;
    /// let model = Lsi::fit(corpus.matrix(), 2)?;
    /// let training = model.project_normalized(corpus.matrix())?;
    /// let unseen = model.project_normalized(corpus.vectorize_all(["a green cat"])?)?;
    /// assert_eq!((training.dim(), unseen.dim()), ((3, 2), (1, 2)));
    /// assert!((unseen.pow2().sum() - 1.0).abs() < 1e-12);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`project_all`](Self::project_all).
    pub fn project_normalized(&self, documents: impl Matrix<Real = T>) -> Result<Array2<T>> {
        let documents = documents.to_sparse()?;
        let vectors = self.project_all(&*documents)?;
        as_dense_rows(&vectors).normalize(&|id| {
            let norm = ScaledNorm::from_values(documents.by_document().column(id).1, 0.0);
            let (unit, norm) = (norm.scale.recip(), norm.squared_norm.sqrt());
            self.space.is_orthogonal(get_row(&vectors, id), unit, norm)
        })
    }

    /// The latent cosine of two new texts, from −1 to 1. `corpus` is the one that the model was
    /// fitted to. Unknown words are ignored, and a text with no known word scores 0.
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let corpus = Corpus::for_lsi(["ship ocean", "boat ocean", "tree wood", "wood"])?;
    /// let model = Lsi::fit(corpus.matrix(), 2)?;
    /// assert!(model.compare_texts(&corpus, "two ships", "a boat")? > 0.99);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Mismatch`](Error::Mismatch) if `corpus` and the model differ in their number of terms.
    pub fn compare_texts(&self, corpus: &Corpus, a: &str, b: &str) -> Result<f64> {
        self.check_term_count(corpus.vocabulary().len())?;
        let [a, b] = [a, b].map(|text| self.project_query(&corpus.vectorize(text)));
        Ok(dense_cosine(&a?, &b?))
    }

    fn check_term_count(&self, actual: usize) -> Result<()> {
        let remedy = "vectorize the documents with the corpus that the model was fitted to";
        check_equal("the number of terms", self.terms(), actual, remedy)
    }

    /// Returns a positive multiple of Uᵀq, which is empty if `query` is orthogonal to the space.
    pub(super) fn project_query(&self, query: &SparseVector) -> Result<Vec<f64>> {
        let (mut vector, norm) = self.project_scaled(query)?;
        if (self.space).is_orthogonal(&vector, 1.0, norm.squared_norm.sqrt()) {
            vector.clear();
        }
        Ok(vector)
    }

    /// Returns Uᵀq · `norm.scale` and the `norm` of q. The scale prevents overflow and underflow.
    fn project_scaled(&self, document: &SparseVector) -> Result<(Vec<f64>, ScaledNorm)> {
        let norm = ScaledNorm::from_values(&document.values, 0.0);
        for &term in &document.indices {
            check_index("term", term as usize, self.terms())?;
        }
        let scaled = document.iter().map(|(term, x)| (term, x * norm.scale));
        Ok((self.space.fold_in(scaled), norm))
    }

    /// The cosine of two stored documents, as rows of V·S: from −1 to 1.
    ///
    /// A document, term or query that is orthogonal to the latent space, up to the solver's error,
    /// has cosine 0 with everything.
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let corpus = Corpus::new(["ship ocean", "boat ocean", "ship", "tree wood", "wood"])?;
    /// let model = Lsi::fit(corpus.matrix(), 2)?;
    /// assert!(model.cosine(1, 2)? > 0.99);
    /// assert_eq!(model.nearest_documents(3, 1)?[0].id, 4);
    /// assert_eq!(model.all_pairs().above(0.99).count(), 4);
    ///
    /// let query = corpus.vectorize("tree");
    /// assert!(model.vector_cosine(&query, 4)? > 0.99);
    /// assert!(model.search(&query, 2)?.iter().all(|hit| hit.id >= 3));
    ///
    /// let id = |word| corpus.vocabulary().id(word).unwrap();
    /// assert!(model.term_cosine(id("ship"), id("boat"))? > 0.99);
    /// assert_eq!(model.nearest_terms(id("tree"), 1)?[0].id, id("wood"));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a document that is not stored.
    pub fn cosine(&self, a: usize, b: usize) -> Result<f64> {
        let (a, b) = (self.get_document_vector(a)?, self.get_document_vector(b)?);
        Ok(dense_cosine(&a, &b))
    }

    /// The cosine of two terms, as rows of U·S.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a term that the model does not have.
    pub fn term_cosine(&self, a: usize, b: usize) -> Result<f64> {
        let [a, b] = [a, b].map(|term| self.space.get_term_vector(term));
        Ok(dense_cosine(&a?, &b?))
    }

    /// The cosine of a [projected](Self::project) query and a stored document.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a document that is not stored, or a term of
    /// the query that the model does not have.
    pub fn vector_cosine(&self, query: &SparseVector, document: usize) -> Result<f64> {
        let query = self.project_query(query)?;
        Ok(dense_cosine(&query, &self.get_document_vector(document)?))
    }

    /// The `n` stored documents nearest to a [projected](Self::project) query.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a term that the model does not have.
    pub fn search(&self, query: &SparseVector, n: usize) -> Result<Vec<Neighbor>> {
        let (query, index) = (self.project_query(query)?, self.document_index()?);
        Ok(index.search(self.document_rows(), &query, None, n))
    }

    /// The `n` other documents nearest to `document`.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a document that is not stored.
    pub fn nearest_documents(&self, document: usize, n: usize) -> Result<Vec<Neighbor>> {
        check_index("document", document, self.documents())?;
        let index = self.document_index()?;
        Ok(index.find_neighbors(self.document_rows(), document, n))
    }

    /// The `n` other terms nearest to `term`.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a term that the model does not have.
    pub fn nearest_terms(&self, term: usize, n: usize) -> Result<Vec<Neighbor>> {
        self.space.find_nearest_terms(term, n)
    }

    /// Compares every stored document with every other.
    pub fn all_pairs(&self) -> AllPairs<'_> {
        AllPairs::from_dense_rows(self.document_index(), self.document_rows())
    }

    fn document_index(&self) -> Result<&QuantizedFlatIndex> {
        let is_orthogonal = |id| self.is_document_orthogonal(id);
        let build = || QuantizedFlatIndex::new(self.document_rows(), &is_orthogonal);
        self.document_index.get_or_try_init(build)
    }

    fn document_rows(&self) -> DenseRows<'_> {
        as_dense_rows(&self.document_vectors)
    }

    /// Returns row `id` of V·S, or an empty vector if the document is orthogonal to the space.
    fn get_document_vector(&self, id: usize) -> Result<Vec<f64>> {
        check_index("document", id, self.documents())?;
        if self.is_document_orthogonal(id) {
            return Ok(Vec::new());
        }
        Ok(self.document_rows().get_vector(id))
    }

    pub(super) fn is_document_orthogonal(&self, id: usize) -> bool {
        let (row, norm) = (get_row(&self.document_vectors, id), self.document_norms[id]);
        (self.space).is_orthogonal(row, self.largest_singular_value(), norm)
    }
}

pub(super) fn check_finite<T: Real>(vectors: &ArrayRef<T, impl Dimension>) -> Result<()> {
    let is_finite = vectors.fold(true, |is_finite, x| is_finite & x.is_finite());
    let to_error = || Error::unrepresentable("a projected document", T::NAME);
    is_finite.then_some(()).ok_or_else(to_error)
}
