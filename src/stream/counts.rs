//! Term statistics in bounded memory, by a variant of lossy counting (Manku and Motwani, 2002).
//!
//! When the counts exceed their capacity, the least frequent terms are evicted. The sum, over all
//! evictions, of the maximum evicted frequency bounds the undercount of any term.

use std::fmt;

use foldhash::HashSet;

use super::{Mergeable, PartialResult, Provenance};
use crate::{
    CscMatrix, Error, ProgressMonitor, Result, Tokenizer, Vocabulary, alloc,
    corpus::{CountLevel, Vectorizer, count_documents},
    format::FileKind,
    limits::ABSENT_ID,
    matrix::TermStatistics,
    tokenizer::StemTable,
    vocabulary::PruningRules,
};

/// Bytes per term apart from its text: its vocabulary entry, its Σ tf · ln tf and its weight.
const TERM_OVERHEAD_BYTES: usize = 40;

/// Estimates the memory of the terms, weights and stems of `vectorizer`.
pub(super) fn estimate_vectorizer_bytes(vectorizer: &Vectorizer) -> usize {
    let (kept, pruned) = (vectorizer.vocabulary.iter(), vectorizer.pruned_terms.iter());
    estimate_bytes(kept.chain(pruned), &vectorizer.stems)
}

fn estimate_bytes<'a>(terms: impl Iterator<Item = &'a str>, stems: &StemTable) -> usize {
    let term_bytes: usize = terms.map(|term| TERM_OVERHEAD_BYTES + term.len()).sum();
    term_bytes + stems.size_in_bytes()
}

/// Term statistics for pruning and weighting, from [`Stream::count`](super::Stream::count).
///
/// The counts are exact while they fit in 1/8 of the memory budget, at 40 bytes plus the text per
/// term, and 24 bytes plus word and stem per stemmed word. Beyond that, the least frequent terms
/// are evicted (lossy counting), and [`undercount`](Self::undercount) bounds the error. The [module
/// documentation](super#map-and-reduce) has an example.
///
/// A [merge](PartialResult::merge) needs equal tokenizers, and stays within the memory budget that
/// its receiver was counted with. An error leaves the receiver unchanged.
pub type TermCounts = PartialResult<CountsState>;

/// The contents of a [`TermCounts`].
#[derive(Clone, Default, PartialEq)]
pub struct CountsState {
    pub(super) tokenizer: Tokenizer,
    pub(super) stems: StemTable,
    pub(super) vocabulary: Vocabulary,
    /// Σ tf · ln tf for each term.
    pub(super) tf_ln_tf: Vec<f64>,
    pub(super) provenance: Provenance,
    /// The maximum size in bytes.
    pub(super) capacity: usize,
    pub(super) undercount: u64,
}

impl TermCounts {
    /// The counted terms, before pruning, with their frequencies.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.0.vocabulary
    }

    /// An upper bound on the amount by which any term's frequencies are too low, and therefore on
    /// the frequency of a missing term. It is 0 unless terms were evicted.
    pub fn undercount(&self) -> u64 {
        self.0.undercount
    }
}

impl Mergeable for CountsState {
    const FILE_KIND: FileKind = FileKind::TermCounts;

    fn provenance(&self) -> &Provenance {
        &self.provenance
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        other.check_tokenizer(&self.tokenizer)?;
        let provenance = self.provenance.union(&other.provenance)?;
        let (mut merged, _) = self.with_terms(&other.vocabulary, &other.stems, &other.tf_ln_tf)?;
        while merged.evict_rare_terms()?.is_some() {}
        if other.tokenizer.has_overrides() || self.tokenizer.has_overrides() {
            // The stemmer has changed since a save, so the overrides must cover both sides' words.
            let terms = merged.vocabulary.iter();
            merged.tokenizer = merged.tokenizer.with_saved_terms(&merged.stems, terms)?;
        }
        merged.provenance = provenance;
        merged.undercount = merged.undercount.saturating_add(other.undercount);
        *self = merged;
        Ok(())
    }
}

impl CountsState {
    pub(super) fn new(tokenizer: Tokenizer, capacity: usize) -> Self {
        Self {
            tokenizer,
            capacity,
            ..Self::default()
        }
    }

    pub(super) fn check_tokenizer(&self, expected: &Tokenizer) -> Result<()> {
        if self.tokenizer == *expected {
            return Ok(());
        }
        let (expected, actual) = (format!("{expected:?}"), format!("{:?}", self.tokenizer));
        let remedy = "count every part with the same tokenizer, stop words and phrases";
        Err(Error::mismatch("the tokenizer", expected, actual, remedy))
    }

    /// Counts `texts`, without updating `provenance`. Returns their raw count matrix, and the new
    /// id (or [`ABSENT_ID`]) of each earlier term and of each row of that matrix.
    pub(super) fn add_batch(
        &mut self,
        texts: &[&str],
        monitor: &ProgressMonitor,
    ) -> Result<(CscMatrix<u32>, [Vec<u32>; 2])> {
        let (terms, stems, counts) =
            count_documents(&self.tokenizer, texts, monitor, CountLevel::Stems)?;
        let statistics = TermStatistics::from_rows(&counts)?.into_iter();
        let tf_ln_tf = alloc::collect(statistics.map(|term| term.sum_tf_ln_tf))?;
        let (merged, mut new_ids) = self.with_terms(&terms, &stems, &tf_ln_tf)?;
        *self = merged;
        while let Some(ids_after_eviction) = self.evict_rare_terms()? {
            for id in new_ids.iter_mut().flatten().filter(|id| **id != ABSENT_ID) {
                *id = ids_after_eviction[*id as usize];
            }
        }
        Ok((counts, new_ids))
    }

    pub(super) fn get_statistics(&self, term: usize) -> TermStatistics {
        TermStatistics {
            doc_freq: self.vocabulary.document_frequency(term).unwrap_or(0),
            total_count: self.vocabulary.frequency(term).unwrap_or(0) as f64,
            sum_tf_ln_tf: self.tf_ln_tf[term],
        }
    }

    /// Returns the union with more terms, ignoring `capacity`, and each side's new term ids.
    fn with_terms(
        &self,
        terms: &Vocabulary,
        stems: &StemTable,
        tf_ln_tf: &[f64],
    ) -> Result<(Self, [Vec<u32>; 2])> {
        let (vocabulary, new_ids) = self.vocabulary.merge(terms)?;
        let mut totals = alloc::zeroed::<f64>(vocabulary.len())?;
        for (ids, sums) in new_ids.iter().zip([&self.tf_ln_tf, tf_ln_tf]) {
            (ids.iter().zip(sums)).for_each(|(&id, sum)| totals[id as usize] += sum);
        }
        let merged = Self {
            tokenizer: self.tokenizer.clone(),
            stems: self.stems.merge(stems)?,
            vocabulary,
            tf_ln_tf: totals,
            provenance: self.provenance.clone(),
            ..*self
        };
        Ok((merged, new_ids))
    }

    /// If the counts exceed `capacity`, shrinks them to about half of it and returns the new ids.
    /// The free half lets a new term accumulate occurrences before the next eviction.
    fn evict_rare_terms(&mut self) -> Result<Option<Vec<u32>>> {
        let term_count = self.vocabulary.len();
        let bytes = estimate_bytes(self.vocabulary.iter(), &self.stems);
        if bytes <= self.capacity {
            return Ok(None);
        }
        let kept_fraction = self.capacity as f64 / bytes as f64 / 2.0;
        let rules = PruningRules {
            max_terms: Some(((term_count as f64 * kept_fraction) as usize).max(1)),
            ..PruningRules::default()
        };
        let Some(new_ids) = rules.select_terms(&self.vocabulary)? else {
            return Ok(None);
        };
        let evicted = (0..term_count).filter(|&term| new_ids[term] == ABSENT_ID);
        let frequencies = evicted.filter_map(|term| self.vocabulary.frequency(term));
        let max_frequency = frequencies.fold(0, u64::max);
        self.undercount = self.undercount.saturating_add(max_frequency);
        self.vocabulary = self.vocabulary.filter(|term| new_ids[term] != ABSENT_ID)?;
        if self.stems.size_in_bytes() > 0 {
            let kept_stems = self.vocabulary.iter().flat_map(|term| term.split(' '));
            let kept_stems: HashSet<&str> = kept_stems.collect();
            self.stems = self.stems.filter(|stem| kept_stems.contains(stem))?;
        }
        let mut ids = new_ids.iter();
        self.tf_ln_tf.retain(|_| ids.next() != Some(&ABSENT_ID));
        self.tf_ln_tf.shrink_to_fit();
        Ok(Some(new_ids))
    }
}

impl fmt::Debug for CountsState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TermCounts")
            .field("terms", &self.vocabulary.len())
            .field("documents", &self.provenance.document_count())
            .field("undercount", &self.undercount)
            .finish_non_exhaustive()
    }
}
