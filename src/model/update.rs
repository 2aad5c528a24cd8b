//! Adds documents to a fitted model by an incremental SVD update (Zha and Simon, 1999), with a
//! decay factor (Řehůřek, 2011).
//!
//! Truncation discards every direction weaker than the last factor, so a new topic that arrives a
//! few documents at a time would never enter the model. The model therefore keeps a backlog: a base
//! model and the columns appended since. Each update recomputes the SVD from the entire backlog.
//!
//! U·S and U S Vᵀ have the same left singular vectors and values, so U·S replaces the old documents
//! in the augmented matrix [decay · U·S, new columns]. Its truncated SVD is the only approximation.

use std::{mem, sync::Arc};

use ndarray::{Array1, Array2, Axis, s};

use super::{
    AppendedColumns, Lsi, LsiBuilder, UpdateBacklog, builder::compute_column_norms,
    similarity::check_finite,
};
use crate::{
    Corpus, CscMatrix, Error, Real, Result, Stage, TermDocMatrix, alloc,
    corpus::{TermRemapping, with_str_slice},
    error::{check_argument, check_equal},
    limits,
    linalg::gemm,
    matrix::Matrix,
    parallel::ensure_stack,
    real::strided_dot,
    svd::{self, MatrixSource, SvdFactors, SvdOptions},
};

/// The backlog is discarded once the weight of its base model or of a column decays below this.
pub(super) const MIN_BACKLOG_WEIGHT: f64 = 1e-12;

impl<T: Real> Lsi<T> {
    /// Adds `documents` by an incremental SVD update (Zha and Simon, 1999), after multiplying the
    /// weight of all earlier documents by `decay`. A decay of 1 keeps their weight. Additional rows
    /// are new terms, and the rank may grow to the k that the model was fitted with.
    ///
    /// For text, call [`update_texts`](Self::update_texts): a matrix from
    /// [`Corpus::vectorize_all`] has no rows for new words.
    ///
    /// The result is the truncated SVD of [decay · U S Vᵀ, documents], so the fit's truncation
    /// error is not recovered. Many small updates equal one large update, because the model retains
    /// and saves its earlier factors and the added columns. Once there are more than 20 · k such
    /// columns and they have more entries than U, the older ones are merged into those factors.
    ///
    /// If the model stores documents, they are rotated into the new space and the new ones are
    /// appended. Decay reduces their influence on the factors, and does not scale their vectors.
    /// [Residuals](Self::residuals) become conservative estimates: those measured on the augmented
    /// matrix, plus an estimate of the earlier truncation error.
    ///
    /// Each call recomputes all of U, in about twice its memory, so batches are faster.
    ///
    /// ```
    /// use lsi::{Lsi, ndarray::array};
    ///
    /// let mut model = Lsi::fit(&array![[4, 0], [0, 1]], 2)?;
    /// model.update(&array![[0], [0], [3]], 0.5)?;
    /// assert_eq!((model.terms(), model.documents()), (3, 3));
    /// assert_eq!(model.singular_values(), array![3.0, 2.0]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](Error::InvalidArgument) unless 0 < decay ≤ 1,
    /// [`Mismatch`](Error::Mismatch) if `documents` has fewer terms than the model, and those of
    /// [`Lsi::fit`]. An error leaves the model unchanged.
    pub fn update(&mut self, documents: impl Matrix<Real = T>, decay: f64) -> Result<()> {
        LsiBuilder::default().update(self, documents, decay)
    }

    /// Like [`update`](Self::update), for `texts` and their new words. `corpus` must be the one the
    /// model was fitted to. It gains the new terms and, unless it was streamed, the documents.
    ///
    /// Terms stay in byte order, so their ids change in both. Pruned terms stay excluded, and new
    /// ones are not pruned. Global weights are recomputed over all documents, and applied to the
    /// corpus and the model's retained columns. The model's earlier factors are not reweighted.
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let mut corpus = Corpus::new(["ink pen", "pen cap"])?;
    /// let mut model = Lsi::fit(corpus.matrix(), 2)?;
    /// model.update_texts(&mut corpus, ["nib ink"], 1.0)?;
    /// assert_eq!(model.search(&corpus.vectorize("nib"), 1)?[0].id, 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`update`](Self::update), and [`Mismatch`](Error::Mismatch) unless the corpus has
    /// as many terms as the model. An error leaves both unchanged.
    pub fn update_texts(
        &mut self,
        corpus: &mut Corpus,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        decay: f64,
    ) -> Result<()> {
        LsiBuilder::default().update_texts(self, corpus, texts, decay)
    }

    /// Returns a copy over `term_count` terms, with term i moved to `new_ids[i]` and no backlog.
    fn remap_terms(&self, new_ids: &[u32], term_count: usize) -> Result<Self> {
        let mut term_vectors = alloc::zeroed_array(term_count, self.rank())?;
        for (row, &id) in self.space.term_vectors.outer_iter().zip(new_ids) {
            term_vectors.row_mut(id as usize).assign(&row);
        }
        let factors = SvdFactors {
            singular_values: self.space.singular_values.clone(),
            term_vectors,
            document_vectors: gemm::copy_leading_columns(&self.document_vectors, self.rank())?,
            residuals: self.residuals.clone(),
            noise_floor: self.space.noise_floor,
        };
        let norms = alloc::copy(&self.document_norms)?;
        Ok(Self::new(factors, self.max_rank, self.relative_norm, norms))
    }
}

impl LsiBuilder {
    /// Like [`Lsi::update`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`Lsi::update`] and [`LsiBuilder::fit`].
    pub fn update<T: Real>(
        &self,
        model: &mut Lsi<T>,
        documents: impl Matrix<Real = T>,
        decay: f64,
    ) -> Result<()> {
        let documents = documents.to_sparse()?;
        let (name, actual) = ("the number of terms", documents.terms());
        if actual < model.terms() {
            let expected = format!("at least {}", model.terms());
            let remedy = "pass texts to update_texts, with the corpus that the model was fitted to";
            return Err(Error::mismatch(name, expected, actual, remedy));
        }
        ensure_stack(|| self.append_columns(model, None, documents.by_document(), decay))
    }

    /// Like [`Lsi::update_texts`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`Lsi::update_texts`] and [`LsiBuilder::fit`].
    pub fn update_texts<T: Real>(
        &self,
        model: &mut Lsi<T>,
        corpus: &mut Corpus,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
        decay: f64,
    ) -> Result<()> {
        let remedy = "pass the corpus that the model was fitted to, and last updated with";
        let (expected, actual) = (model.terms(), corpus.matrix.terms());
        check_equal("the number of terms", expected, actual, remedy)?;
        let monitor = &self.options.monitor;
        let (extended, remapping, columns) =
            with_str_slice(texts, |texts| corpus.extend_with_texts(texts, monitor))?;
        ensure_stack(|| self.append_columns(model, Some(&remapping), &columns, decay))?;
        *corpus = extended;
        Ok(())
    }

    /// Applies `remapping` to the terms of `model`, and updates it with the `new` columns.
    fn append_columns<T: Real>(
        &self,
        model: &mut Lsi<T>,
        remapping: Option<&TermRemapping>,
        new: &CscMatrix<T>,
        decay: f64,
    ) -> Result<()> {
        let is_valid = decay > 0.0 && decay <= 1.0;
        check_argument(is_valid, "decay", decay, "above 0 and at most 1")?;
        let column_count = model.documents().max(model.rank()) + new.column_count();
        limits::check_shape(new.row_count(), column_count)?;
        let (base, appended) = match &model.backlog {
            Some(backlog) => (&*backlog.base, &backlog.appended),
            None => (&*model, &AppendedColumns::new(model.terms())),
        };
        let mut appended = appended.with_columns(remapping, new, decay)?;
        let remapped = remapping.map(|terms| base.remap_terms(&terms.new_ids, new.row_count()));
        let mut new_base = remapped.transpose()?;

        let retained_count = appended.count_retained(model.max_rank);
        let keeps_backlog =
            retained_count >= new.column_count() && appended.min_weight() >= MIN_BACKLOG_WEIGHT;
        if keeps_backlog && retained_count < appended.len() {
            // Merges the oldest columns, and the decay so far, into the base model.
            let split = appended.len() - retained_count;
            let oldest = appended.copy_range(0..split, appended.cumulative_decay)?;
            appended = appended.copy_range(split..appended.len(), 1.0)?;
            let base = new_base.as_ref().unwrap_or(base);
            new_base = Some(update_svd(base, &oldest, &self.options)?);
        }
        let updated = update_svd(new_base.as_ref().unwrap_or(base), &appended, &self.options)?;
        let mut previous = mem::replace(model, updated);
        if keeps_backlog {
            // A base model is never searched.
            (previous.document_index, previous.space.term_index) = Default::default();
            let base = match (new_base, previous.backlog.take()) {
                (None, Some(backlog)) => backlog.base,
                (new_base, _) => Arc::new(new_base.unwrap_or(previous)),
            };
            model.backlog = Some(UpdateBacklog { base, appended });
        }
        Ok(())
    }
}

/// Returns the model of `base` and the `appended` columns, with no backlog.
fn update_svd<T: Real>(
    base: &Lsi<T>,
    appended: &AppendedColumns<T>,
    options: &SvdOptions,
) -> Result<Lsi<T>> {
    options.monitor.report(Stage::Joining, 0, None)?;
    let columns = TermDocMatrix::from_csc(appended.to_weighted_columns()?);
    let scales = (base.singular_values()).mapv(|x| x.into_f64() * appended.cumulative_decay);
    let scales = scales.as_slice().expect("scales is contiguous");
    let matrix = MatrixSource::from_augmented(base.term_vectors(), scales, &columns);
    let k = (base.max_rank.min(columns.terms())).min(base.rank() + appended.len());
    let factors = svd::compute_truncated_svd(matrix, k, options)?;
    drop(columns);
    build_updated_model(base, appended, factors)
}

/// Returns the updated model, given the `factors` of the augmented matrix.
fn build_updated_model<T: Real>(
    base: &Lsi<T>,
    appended: &AppendedColumns<T>,
    mut factors: SvdFactors<T>,
) -> Result<Lsi<T>> {
    let (columns, decay) = (&appended.columns, appended.cumulative_decay);
    let old_sigma1 = base.largest_singular_value();
    let new_sigma1 = factors.singular_values[0].into_f64();
    // Uᵀ U', which maps old latent coordinates to new ones.
    let old_term_rows = factors.term_vectors.slice(s![..base.terms(), ..]);
    let rotation = gemm::multiply_transposed(base.term_vectors(), old_term_rows);
    factors.residuals += &estimate_inherited_residuals(base, &factors, &rotation, decay);

    let column_norms = compute_column_norms(columns, new_sigma1)?;
    let base_norm = decay * old_sigma1 / new_sigma1 * base.relative_norm;
    let weighted_norms = (column_norms.iter().zip(&appended.weights)).map(|(norm, w)| norm * w);
    let energy = weighted_norms.fold(base_norm * base_norm, |sum, norm| sum + norm * norm);

    let (old_count, rank) = (base.documents(), factors.singular_values.len());
    let (mut vectors, mut norms) = (Array2::zeros((0, rank)), Vec::new());
    if old_count > 0 {
        vectors = alloc::zeroed_array(old_count + appended.len(), rank)?;
        let (old_rows, mut new_rows) = vectors.view_mut().split_at(Axis(0), old_count);
        let rotation = rotation.mapv(T::from_f64);
        gemm::add_product(old_rows, base.document_vectors(), rotation.view());
        new_rows.assign(&svd::apply_operator(columns.into(), &factors.term_vectors)?);
        check_finite(&vectors)?;
        alloc::reserve(&mut norms, vectors.nrows())?;
        let rescale = |norm: &f64| (norm * (old_sigma1 / new_sigma1)).min(f64::MAX);
        norms.extend(base.document_norms.iter().map(rescale).chain(column_norms));
    }
    factors.document_vectors = vectors;
    Ok(Lsi::new(factors, base.max_rank, energy.sqrt(), norms))
}

/// Estimates ‖E u‖ / σ² for each new factor, where E = A Aᵀ − U S² Uᵀ is the error of `base`.
///
/// For an old factor, ‖E uᵢ‖ is its residual times σᵢ². On the orthogonal complement of U, ‖E‖ is
/// at most about the last σ², and at most the discarded energy. `rotation` has the components of u.
fn estimate_inherited_residuals<T: Real>(
    base: &Lsi<T>,
    factors: &SvdFactors<T>,
    rotation: &Array2<f64>,
    decay: f64,
) -> Array1<f64> {
    let sigma1 = base.largest_singular_value();
    let eigenvalues = (base.singular_values()).mapv(|value| (value.into_f64() / sigma1).powi(2));
    let squared_errors = (&eigenvalues * &base.residuals()).pow2();
    let discarded_energy = (base.relative_norm.powi(2) - eigenvalues.sum()).max(0.0);
    let complement_error = eigenvalues[base.rank() - 1].min(discarded_energy);
    Array1::from_shape_fn(factors.singular_values.len(), |j| {
        let fractions = rotation.column(j).pow2();
        let in_complement = (1.0 - fractions.sum()).max(0.0) * complement_error.powi(2);
        let error = (strided_dot(&fractions, &squared_errors) + in_complement).sqrt();
        error * (decay * sigma1 / factors.singular_values[j].into_f64()).powi(2)
    })
}
