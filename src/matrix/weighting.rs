//! The weighting schemes and their formulas. [`TermWeights`] fits one to a collection, and applies
//! it to matrices and query vectors.

use std::{array, fmt::Display, ops::RangeInclusive, sync::LazyLock};

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use super::{CscMatrix, SparseVector};
use crate::{Error, Real, Result, alloc, real::max_abs};

/// The term weighting scheme, which converts counts to weights.
///
/// A weight is a local factor, from the term's count tf in the document, times a global factor,
/// from the term's distribution over all n documents, df of which contain it. No factor of a
/// positive count is zero or negative, so every term contributes.
///
/// | weighting | local | global | unit length |
/// |---|---|---|---|
/// | `Counts` | tf | 1 | no |
/// | `Binary` | 1 | 1 | no |
/// | `TfIdf` | tf | 1 + ln((1 + n) / (1 + df)) | yes |
/// | `SublinearTfIdf` | 1 + ln tf | 1 + ln((1 + n) / (1 + df)) | yes |
/// | `LogEntropy` | ln(1 + tf) | 1 + Σ p ln p / ln(n + 1) | yes |
/// | `PowerIdf` | ln(1 + tf) | ln((n + 10) / (df + 1))^1.25 | yes |
///
/// Here p is one document's fraction of the term's total count. The last four then scale each
/// document so that the weights of its terms have Euclidean length 1.
///
/// ```
/// use lsi::{TermDocMatrix, Weighting, ndarray::array};
///
/// let counts = TermDocMatrix::from_array(&array![[1, 1], [0, 1]])?;
/// let weights = counts.weighted(Weighting::TfIdf)?.to_array()?;
/// assert_eq!(weights[[0, 0]], 1.0);
/// assert!(weights[[1, 1]] > weights[[0, 1]]); // the rarer term weighs more
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Weighting {
    /// The raw counts.
    #[default]
    Counts,
    /// 1 wherever a term occurs.
    Binary,
    /// Counts times inverse document frequency, as in scikit-learn's `TfidfVectorizer`.
    TfIdf,
    /// Tf-idf with logarithmic term frequency, as with scikit-learn's `sublinear_tf=True`. A
    /// fractional count below 1 is its own local factor.
    SublinearTfIdf,
    /// Damped counts, discounted by the term's entropy (Dumais, 1991). The textbook choice.
    LogEntropy,
    /// Damped counts times a power of the inverse document frequency, which suppresses frequent
    /// words even without a stop list. [`Corpus::for_lsi`](crate::Corpus::for_lsi) and
    /// [`Index`](crate::Index) use it.
    PowerIdf,
}

/// The global factor of [`Weighting::PowerIdf`]. The smoothing leaves weight to a term that occurs
/// in all of a few documents.
pub(crate) fn compute_power_idf(doc_freq: u64, document_count: u64) -> f64 {
    const DOCUMENT_SMOOTHING: f64 = 10.0;
    const EXPONENT: f64 = 1.25;
    let ratio = (document_count as f64 + DOCUMENT_SMOOTHING) / (doc_freq as f64 + 1.0);
    // Only a damaged file has a ratio below 1, whose weight would be NaN.
    ratio.max(1.0).ln().powf(EXPONENT)
}

impl Weighting {
    /// Whether the scheme has global factors. Such a scheme also normalizes documents.
    pub(crate) fn needs_statistics(self) -> bool {
        !matches!(self, Self::Counts | Self::Binary)
    }

    /// Replaces each count by its local factor.
    fn apply_local_weight(self, counts: &mut [f64]) {
        match self {
            Self::Counts | Self::TfIdf => {}
            Self::Binary => counts.fill(1.0),
            Self::SublinearTfIdf => SUBLINEAR.evaluate_in_place(counts),
            Self::LogEntropy | Self::PowerIdf => LN_1P.evaluate_in_place(counts),
        }
    }

    /// Returns the global factor of `term` in a collection of `document_count` documents.
    fn compute_global_weight(self, term: &TermStatistics, document_count: u64) -> f64 {
        let (n, df) = (document_count as f64, term.doc_freq as f64);
        let factor = match self {
            Self::TfIdf | Self::SublinearTfIdf => 1.0 + ((1.0 + n) / (1.0 + df)).ln(),
            Self::LogEntropy if term.doc_freq > 1 => {
                // −Σ p ln p = ln Σtf − Σ tf ln tf / Σtf, clamped to [0, ln df] against rounding.
                let entropy = term.total_count.ln() - term.sum_tf_ln_tf / term.total_count;
                1.0 - entropy.max(0.0).min(df.ln()) / n.ln_1p()
            }
            Self::PowerIdf => compute_power_idf(term.doc_freq, document_count),
            Self::Counts | Self::Binary | Self::LogEntropy => 1.0,
        };
        let (min, max) = self.global_weight_range().into_inner();
        factor.clamp(min, max)
    }

    /// Bounds on a global factor, for any number of documents that fits in a `u64`.
    pub(super) fn global_weight_range(self) -> RangeInclusive<f64> {
        match self {
            Self::Counts | Self::Binary => 1.0..=1.0,
            Self::TfIdf | Self::SublinearTfIdf => 1.0..=46.0,
            Self::LogEntropy => f64::EPSILON..=1.0,
            Self::PowerIdf => f64::EPSILON..=115.0,
        }
    }
}

/// The sufficient statistics of one term for every weighting. Each field is a sum over documents,
/// so the statistics of two collections add up to those of their union.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct TermStatistics {
    /// The document frequency, df.
    pub(crate) doc_freq: u64,
    /// Σ tf.
    pub(crate) total_count: f64,
    /// Σ tf · ln tf.
    pub(crate) sum_tf_ln_tf: f64,
}

impl TermStatistics {
    /// Computes the statistics of each row of `counts`.
    pub(crate) fn from_rows<C: RawCount>(counts: &CscMatrix<C>) -> Result<Vec<Self>> {
        let mut statistics = alloc::filled(Self::default(), counts.row_count())?;
        for (&row, &count) in counts.row_idx().iter().zip(counts.values()) {
            let (term, count) = (&mut statistics[row as usize], count.as_f64());
            term.doc_freq += 1;
            term.total_count += count;
            term.sum_tf_ln_tf += X_LN_X.evaluate(count);
        }
        Ok(statistics)
    }
}

static SUBLINEAR: LazyLock<TabulatedFn> =
    LazyLock::new(|| TabulatedFn::new(|x| if x < 1.0 { x } else { 1.0 + x.ln() }));
static LN_1P: LazyLock<TabulatedFn> = LazyLock::new(|| TabulatedFn::new(f64::ln_1p));
static X_LN_X: LazyLock<TabulatedFn> = LazyLock::new(|| TabulatedFn::new(|x| x * x.ln()));

/// A function with a lookup table for the integers below 256, which covers nearly all counts.
struct TabulatedFn {
    function: fn(f64) -> f64,
    table: [f64; 256],
}

impl TabulatedFn {
    fn new(function: fn(f64) -> f64) -> Self {
        let table = array::from_fn(|i| function(i as f64));
        Self { function, table }
    }

    #[inline]
    fn evaluate(&self, x: f64) -> f64 {
        match x as u8 {
            integer if f64::from(integer) == x => self.table[usize::from(integer)],
            _ => (self.function)(x),
        }
    }

    fn evaluate_in_place(&self, values: &mut [f64]) {
        values.iter_mut().for_each(|x| *x = self.evaluate(*x));
    }
}

/// A raw count: a `u32` from text, or an entry of a matrix.
pub(crate) trait RawCount: Pod + Default + Display + Into<f64> + Send + Sync {
    #[inline(always)]
    fn as_f64(self) -> f64 {
        self.into()
    }
}

impl<T: Pod + Default + Display + Into<f64> + Send + Sync> RawCount for T {}

/// A [`Weighting`] with each term's global factor.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TermWeights {
    pub(super) weighting: Weighting,
    /// Positive and finite.
    pub(super) global: Vec<f64>,
    /// The factor of a term that occurs in no document: an unknown word, or an id beyond `global`.
    pub(super) unseen: f64,
}

impl TermWeights {
    /// Computes the weights from each term's statistics over `document_count` documents.
    pub(crate) fn from_statistics(
        weighting: Weighting,
        document_count: u64,
        terms: &[TermStatistics],
    ) -> Result<Self> {
        let global = |term| weighting.compute_global_weight(term, document_count);
        Ok(Self {
            weighting,
            global: alloc::collect(terms.iter().map(global))?,
            unseen: weighting.compute_global_weight(&TermStatistics::default(), document_count),
        })
    }

    /// Weights by ln(1 + tf) times the positive factors in `global`, normalized to unit length.
    pub(crate) fn from_global_weights(global: Vec<f64>) -> Self {
        Self {
            weighting: Weighting::PowerIdf,
            global,
            unseen: 1.0,
        }
    }

    /// Fits `weighting` to `counts`. Schemes that take logarithms reject negative or huge counts.
    pub(crate) fn fit<C: RawCount>(weighting: Weighting, counts: &CscMatrix<C>) -> Result<Self> {
        let is_negative = |count: C| count.as_f64() < 0.0;
        // The fold vectorizes, unlike the search that locates the entry.
        if weighting.needs_statistics()
            && weighting != Weighting::TfIdf
            && (counts.values().iter()).fold(false, |any, &count| any | is_negative(count))
            && let Some((term, document, value)) = counts.find_entry(is_negative)
        {
            let got = format!("{value} (term {term}, document {document})");
            let expected = format!("0 or more, because {weighting:?} takes its logarithm");
            return Err(Error::invalid_argument("a count", got, expected));
        }
        let statistics = compute_statistics(weighting, counts)?;
        if let Some(term) = (statistics.iter()).position(|term| !term.sum_tf_ln_tf.is_finite()) {
            let what = format!("the entropy of term {term}");
            return Err(Error::unrepresentable(what, "f64"));
        }
        Self::from_statistics(weighting, counts.column_count() as u64, &statistics)
    }

    /// Returns the weights of `terms`, renumbered by their position in that slice.
    pub(crate) fn select_terms(&self, terms: &[u32]) -> Result<Self> {
        Ok(Self {
            global: alloc::collect(terms.iter().map(|&term| self.global_weight(term)))?,
            ..*self
        })
    }

    pub(crate) fn weighting(&self) -> Weighting {
        self.weighting
    }

    /// The number of terms that were fitted.
    pub(crate) fn term_count(&self) -> usize {
        self.global.len()
    }

    /// The global factor of `term`, which may have been added after the fit.
    #[inline(always)]
    pub(crate) fn global_weight(&self, term: u32) -> f64 {
        *self.global.get(term as usize).unwrap_or(&self.unseen)
    }

    /// Weights every column of `counts`.
    pub(crate) fn apply<C: RawCount, T: Real>(
        &self,
        counts: &CscMatrix<C>,
    ) -> Result<CscMatrix<T>> {
        let (mut weighted, underflowed) = counts
            .map_columns(|buffer, terms, old, new| self.write_weights(buffer, terms, old, new))?;
        if underflowed {
            weighted.retain_entries(counts.row_count(), |_, _, weight| weight != T::zero());
        }
        Ok(weighted)
    }

    /// As [`apply`](Self::apply), but the result reuses the row indices of `counts`.
    pub(crate) fn apply_owned(&self, counts: CscMatrix<u32>) -> Result<CscMatrix<f64>> {
        let (row_count, (col_ptr, row_idx, values)) = (counts.row_count(), counts.into_parts());
        let weights = alloc::zeroed(values.len())?;
        let parts = (alloc::copy(&col_ptr)?, row_idx, weights);
        let mut weighted = CscMatrix::from_unsorted_parts(row_count, parts);
        // The weight of an integer count cannot underflow.
        weighted.update_columns(|scratch, j, terms, output| {
            let counts = &values[col_ptr[j] as usize..][..terms.len()];
            self.write_weights(scratch, terms, counts, output)
        });
        Ok(weighted)
    }

    /// Writes one column's weights to `output`, and returns whether any underflowed to zero.
    #[inline]
    fn write_weights<C: RawCount, T: Real>(
        &self,
        column: &mut Vec<f64>,
        terms: &[u32],
        counts: &[C],
        output: &mut [T],
    ) -> bool {
        column.resize(counts.len(), 0.0);
        dispatch!(Level::new(), _ => {
            (column.iter_mut().zip(counts)).for_each(|(value, count)| *value = count.as_f64());
            self.apply_to_column(terms, column);
            (output.iter_mut().zip(&*column)).fold(false, |any, (value, &weight)| {
                *value = T::from_f64(weight);
                any | (*value == T::zero())
            })
        })
    }

    /// Weights one text, given the counts of its `known` terms, in ascending id order, and of its
    /// distinct `unknown` words.
    ///
    /// The entries depend on the known terms alone, so they equal the column that
    /// [`apply`](Self::apply) gives even where pruning has made some words unknown. Unknown words
    /// are weighted and scaled in the same way, and contribute to the norm.
    pub(crate) fn build_vector(
        &self,
        known: impl IntoIterator<Item = (u32, u32)>,
        unknown: impl IntoIterator<Item = (String, u32)>,
    ) -> SparseVector {
        let known = known.into_iter().map(|(term, n)| (term, n.as_f64()));
        let unknown = unknown.into_iter().map(|(word, n)| (word, n.as_f64()));
        let (indices, mut values): (Vec<_>, Vec<_>) = known.unzip();
        let (unknown_words, mut unknown_counts): (Vec<_>, Vec<_>) = unknown.unzip();
        let divisor = self.apply_to_column(&indices, &mut values);
        SparseVector {
            indices,
            values,
            unknown_words,
            unknown_norm: self.compute_unknown_norm(&mut unknown_counts) / divisor,
        }
    }

    /// Returns the norm of the weights of unknown words with `counts`, in any order. The caller
    /// divides it by the result of [`apply_to_column`](Self::apply_to_column) for the known terms.
    pub(crate) fn compute_unknown_norm(&self, counts: &mut [f64]) -> f64 {
        counts.sort_unstable_by(f64::total_cmp);
        self.weighting.apply_local_weight(counts);
        compute_norm(counts) * self.unseen
    }

    /// Converts one column's counts to weights in place, and returns the normalization divisor.
    #[inline(always)]
    pub(crate) fn apply_to_column(&self, terms: &[u32], column: &mut [f64]) -> f64 {
        self.weighting.apply_local_weight(column);
        if !self.weighting.needs_statistics() || column.is_empty() {
            return 1.0;
        }
        // Scales extreme values, so that the largest square neither overflows nor underflows.
        let scale = match max_abs(column.iter().copied()) {
            ..1e-100 => 1e200,
            1e100.. => 1e-200,
            _ => 1.0,
        };
        for (weight, &term) in column.iter_mut().zip(terms) {
            *weight = *weight * scale * self.global_weight(term);
        }
        let norm = compute_norm(column);
        column.iter_mut().for_each(|weight| *weight /= norm);
        norm / scale
    }
}

/// Computes each row's statistics. Fields that `weighting` does not read are left at zero.
fn compute_statistics<C: RawCount>(
    weighting: Weighting,
    counts: &CscMatrix<C>,
) -> Result<Vec<TermStatistics>> {
    if weighting == Weighting::LogEntropy {
        return TermStatistics::from_rows(counts);
    }
    let mut doc_freqs = alloc::zeroed::<u32>(counts.row_count())?;
    if weighting.needs_statistics() {
        for &term in counts.row_idx() {
            doc_freqs[term as usize] += 1;
        }
    }
    let statistics = doc_freqs.into_iter().map(|df| TermStatistics {
        doc_freq: df.into(),
        ..TermStatistics::default()
    });
    alloc::collect(statistics)
}

fn compute_norm(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, x| sum + x * x).sqrt()
}
