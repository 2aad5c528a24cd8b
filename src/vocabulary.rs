//! The term dictionary: lookup, merging, pruning by document frequency and collection frequency,
//! and serialization. `docs/format.md` has the layout.

use std::{
    cmp::{Ordering, Reverse},
    fmt::{self, Display},
    ops::AddAssign,
};

use crate::{
    Error, Result, Tokenizer, alloc,
    error::check_argument,
    format::{Decoder, Encoder, Persist, ensure_valid},
    limits::{self, ABSENT_ID},
    util::{StringArena, gallop, partition_point},
};

const TERMS_PER_REPORT: usize = 1 << 12;
/// Up to this many documents, a usual rank has a factor for each, which needs its own terms.
const MAX_UNPRUNED_DOCUMENT_COUNT: u64 = 100;

/// The terms of a collection in byte order, with their frequencies.
///
/// A term's id is its index in that order, and its row in the matrix.
///
/// ```
/// let corpus = lsi::Corpus::new(["tea tea bread", "tea"])?;
/// let vocabulary = corpus.vocabulary();
/// assert!(vocabulary.iter().eq(["bread", "tea"]));
/// assert_eq!(vocabulary.id("tea"), Some(1));
/// assert_eq!(vocabulary.term(1), Some("tea"));
/// assert_eq!(vocabulary.document_frequency(1), Some(2));
/// assert_eq!(vocabulary.frequency(1), Some(3));
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Vocabulary {
    terms: StringArena,
    frequencies: Vec<TermFrequencies>,
    document_count: u64,
}

/// A term's document frequency and collection frequency.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TermFrequencies {
    pub(crate) doc_freq: u64,
    pub(crate) total_count: u64,
}

impl AddAssign for TermFrequencies {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.doc_freq = self.doc_freq.saturating_add(other.doc_freq);
        self.total_count = self.total_count.saturating_add(other.total_count);
    }
}

impl Vocabulary {
    /// The number of terms.
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Whether there are no terms.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The id of `term`, which must be as the tokenizer emits it: normalized, and possibly stemmed.
    pub fn id(&self, term: &str) -> Option<usize> {
        let id = partition_point(0..self.len(), |id| self.terms.get(id) < term);
        (self.term(id) == Some(term)).then_some(id)
    }

    /// The text of term `id`.
    pub fn term(&self, id: usize) -> Option<&str> {
        (id < self.len()).then(|| self.terms.get(id))
    }

    /// Every term, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        self.terms.iter()
    }

    /// The number of documents that contain term `id`.
    pub fn document_frequency(&self, id: usize) -> Option<u64> {
        Some(self.frequencies.get(id)?.doc_freq)
    }

    /// The collection frequency of term `id`: its number of occurrences in all documents.
    pub fn frequency(&self, id: usize) -> Option<u64> {
        Some(self.frequencies.get(id)?.total_count)
    }

    /// Creates an empty vocabulary, preallocated for `term_count` terms of `byte_count` bytes.
    fn with_capacity(document_count: u64, term_count: usize, byte_count: usize) -> Result<Self> {
        Ok(Self {
            terms: StringArena::with_capacity(term_count, byte_count)?,
            frequencies: alloc::with_capacity(term_count)?,
            document_count,
        })
    }

    /// Builds a vocabulary from strictly ascending `terms` of at most `byte_count` bytes in total.
    /// `report` is called periodically, and its error cancels.
    pub(crate) fn from_sorted<'a>(
        document_count: u64,
        mut terms: impl ExactSizeIterator<Item = (&'a str, TermFrequencies)>,
        byte_count: usize,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut vocabulary = Self::with_capacity(document_count, terms.len(), byte_count)?;
        let mut block = Vec::new();
        while terms.len() > 0 {
            // A separate loop for fetching lets its cache misses overlap.
            block.extend(terms.by_ref().take(TERMS_PER_REPORT));
            (block.drain(..)).for_each(|(term, frequencies)| vocabulary.push(term, frequencies));
            report()?;
        }
        vocabulary.terms.shrink_to_fit();
        Ok(vocabulary)
    }

    /// Appends a term that sorts after all the others.
    #[inline]
    fn push(&mut self, term: &str, frequencies: TermFrequencies) {
        debug_assert!(self.iter().next_back() < Some(term));
        self.terms.push(term);
        self.frequencies.push(frequencies);
    }

    /// The number of documents counted, including empty ones.
    pub(crate) fn document_count(&self) -> u64 {
        self.document_count
    }

    /// Returns the id of the analyzed `word` or, failing that, of `word` verbatim: stemming is not
    /// idempotent.
    pub(crate) fn resolve_word(&self, tokenizer: &Tokenizer, word: &str) -> Result<usize> {
        let term = tokenizer.normalize_term(word);
        let id = self.id(&term).or_else(|| self.id(word));
        id.ok_or_else(|| Error::UnknownTerm {
            word: word.to_owned(),
        })
    }

    /// Returns the union with summed frequencies, and the new term ids of `self` and `other`.
    pub(crate) fn merge(&self, other: &Self) -> Result<(Self, [Vec<u32>; 2])> {
        let sides = [self, other];
        let document_count = self.document_count.saturating_add(other.document_count);
        let byte_count = self.terms.byte_count() + other.terms.byte_count();
        let mut merged = Self::with_capacity(document_count, self.len() + other.len(), byte_count)?;
        let [self_ids, other_ids] = sides.map(|side| alloc::with_capacity(side.len()));
        let mut new_ids = [self_ids?, other_ids?];
        loop {
            let heads = [self.term(new_ids[0].len()), other.term(new_ids[1].len())];
            let (term, side_range) = match heads {
                [None, None] => break,
                [Some(a), None] => (a, 0..1),
                [None, Some(b)] => (b, 1..2),
                [Some(a), Some(b)] => match a.cmp(b) {
                    Ordering::Less => (a, 0..1),
                    Ordering::Equal => (a, 0..2),
                    Ordering::Greater => (b, 1..2),
                },
            };
            let mut sum = TermFrequencies::default();
            for side in side_range {
                sum += sides[side].frequencies[new_ids[side].len()];
                new_ids[side].push(merged.len() as u32);
            }
            merged.push(term, sum);
        }
        limits::check_shape(merged.len(), 0)?;
        merged.terms.shrink_to_fit();
        merged.frequencies.shrink_to_fit();
        Ok((merged, new_ids))
    }

    /// Returns the id in `self` of each term of `other`, or [`ABSENT_ID`].
    pub(crate) fn map_ids_from(&self, other: &Self) -> Result<Vec<u32>> {
        let mut low = 0;
        alloc::collect(other.iter().map(|term| {
            // From the previous position, so that the cost depends mainly on the smaller
            // vocabulary.
            low = gallop(low..self.len(), |id| self.terms.get(id) < term);
            let is_present = self.term(low) == Some(term);
            if is_present { low as u32 } else { ABSENT_ID }
        }))
    }

    /// Returns the terms whose ids satisfy `predicate`, with their order and frequencies unchanged.
    pub(crate) fn filter(&self, predicate: impl Fn(usize) -> bool) -> Result<Self> {
        let ids = (0..self.len()).filter(|&id| predicate(id));
        let byte_count = ids.clone().map(|id| self.terms.get(id).len()).sum();
        let mut kept = Self::with_capacity(self.document_count, ids.clone().count(), byte_count)?;
        ids.for_each(|id| kept.push(self.terms.get(id), self.frequencies[id]));
        Ok(kept)
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("terms", &self.len())
            .field("documents", &self.document_count)
            .finish_non_exhaustive()
    }
}

impl Persist for Vocabulary {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.write_number(self.document_count);
        out.write_strings(self.iter());
        for frequencies in &self.frequencies {
            out.write_numbers(&[frequencies.doc_freq, frequencies.total_count]);
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (document_count, terms) = (input.read_number()?, input.read_strings()?);
        limits::check_shape(terms.len(), 0)?;
        let numbers = input.read_numbers::<u64>(2 * terms.len())?;
        let (mut frequencies, mut previous) = (alloc::with_capacity(terms.len())?, "");
        for (term, &[doc_freq, total_count]) in terms.iter().zip(numbers.as_chunks().0) {
            ensure_valid!(previous < term, "term {term:?} is not after {previous:?}");
            ensure_valid!(
                (1..=total_count.min(document_count)).contains(&doc_freq),
                "term {term:?} has {total_count} occurrences in {doc_freq} of {document_count} \
                 documents"
            );
            frequencies.push(TermFrequencies {
                doc_freq,
                total_count,
            });
            previous = term;
        }
        Ok(Self {
            terms,
            frequencies,
            document_count,
        })
    }
}

/// Bounds on a term's document frequency, all inclusive, then a cap on the number of terms. The
/// fields are named for the builder methods that set them, and errors quote those names.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct PruningRules {
    pub(crate) min_doc_freq: Option<usize>,
    pub(crate) max_doc_freq: Option<usize>,
    pub(crate) min_document_fraction: Option<f64>,
    pub(crate) max_document_fraction: Option<f64>,
    pub(crate) max_terms: Option<usize>,
    /// Whether terms that occur once (hapax legomena) are pruned, if `min_doc_freq` is unset.
    pub(crate) prunes_hapaxes: bool,
}

impl PruningRules {
    /// Rejects fractions outside `0..=1`. Call it before counting.
    pub(crate) fn validate(&self) -> Result<()> {
        for (name, fraction) in [
            ("min_document_fraction", self.min_document_fraction),
            ("max_document_fraction", self.max_document_fraction),
        ] {
            let fraction = fraction.unwrap_or(0.0);
            let is_valid = (0.0..=1.0).contains(&fraction);
            check_argument(is_valid, name, fraction, "from 0 to 1")?;
        }
        Ok(())
    }

    /// Returns the new id (or [`ABSENT_ID`]) of each term, or `None` if no term is pruned.
    pub(crate) fn select_terms(&self, vocabulary: &Vocabulary) -> Result<Option<Vec<u32>>> {
        if *self == Self::default() || vocabulary.is_empty() {
            return Ok(None);
        }
        let frequencies = |id: u32| vocabulary.frequencies[id as usize];
        let doc_freq = |id: u32| frequencies(id).doc_freq;
        // The quotient rounds as the caller's literal does: 7 / 100 = 0.07, but 0.07 · 100 > 7.
        let fraction = |id: u32| doc_freq(id) as f64 / vocabulary.document_count as f64;

        let mut kept_ids = alloc::collect(0..vocabulary.len() as u32)?;
        let ids = &mut kept_ids;
        if let Some(min) = self.min_doc_freq {
            apply_rule(ids, "min_documents", min, |id| doc_freq(id) >= min as u64)?;
        }
        if let Some(max) = self.max_doc_freq {
            apply_rule(ids, "max_documents", max, |id| doc_freq(id) <= max as u64)?;
        }
        if let Some(min) = self.min_document_fraction {
            apply_rule(ids, "min_document_fraction", min, |id| fraction(id) >= min)?;
        }
        if let Some(max) = self.max_document_fraction {
            apply_rule(ids, "max_document_fraction", max, |id| fraction(id) <= max)?;
        }
        if self.prunes_hapaxes && self.min_doc_freq.is_none() {
            let is_hapax = |id: &u32| frequencies(*id).total_count == 1;
            let entry_count: u64 = ids.iter().map(|&id| doc_freq(id)).sum();
            let hapax_count = ids.iter().copied().filter(is_hapax).count() as u64;
            let is_large = vocabulary.document_count > MAX_UNPRUNED_DOCUMENT_COUNT;
            if is_large && 2 * hapax_count < entry_count {
                ids.retain(|id| !is_hapax(id));
            }
        }
        if let Some(max) = self.max_terms.filter(|&max| max < ids.len()) {
            let sort_key = |id: u32| (Reverse(frequencies(id).total_count), id);
            let mut ranking = alloc::copy(ids)?;
            let (_, &mut cutoff, _) = ranking.select_nth_unstable_by_key(max, |&id| sort_key(id));
            let cutoff_key = sort_key(cutoff);
            apply_rule(ids, "max_terms", max, |id| sort_key(id) < cutoff_key)?;
        }

        if kept_ids.len() == vocabulary.len() {
            return Ok(None);
        }
        alloc::invert_ids(&kept_ids, vocabulary.len()).map(Some)
    }
}

/// Retains the `ids` that satisfy `predicate`. If none does, the error quotes `name` and `bound`.
fn apply_rule(
    ids: &mut Vec<u32>,
    name: &str,
    bound: impl Display,
    predicate: impl Fn(u32) -> bool,
) -> Result<()> {
    ids.retain(|&id| predicate(id));
    if ids.is_empty() {
        let rule = format!("{name}({bound})");
        return Err(Error::EmptyVocabulary { rule });
    }
    Ok(())
}
