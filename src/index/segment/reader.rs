//! A segment as one snapshot reads it: without deleted documents, and with its documents as latent
//! vectors and as sparse vectors of weighted stem classes.

use std::{
    iter::zip,
    sync::{Arc, atomic::AtomicUsize},
};

use super::{FieldLengths, Segment};
use crate::{
    CscMatrix, Language, Result, alloc,
    cosine::ScaledNorm,
    index::{QuantizedMatrix, StemHash, TermDictionary},
    util::LazyCache,
    vocabulary::TermFrequencies,
};

/// Cloning copies only pointers.
#[derive(Clone)]
pub(crate) struct SegmentReader {
    pub(crate) segment: Arc<Segment>,
    pub(crate) vectors: Arc<SegmentVectors>,
    /// Copy-on-write.
    deletes: Option<Arc<SegmentDeletes>>,
}

/// A segment's document vectors under one latent model. A refit replaces them.
#[derive(Default)]
pub(crate) struct SegmentVectors {
    pub(crate) latent: QuantizedMatrix,
    /// Built for a join, or once `uncached_cost` has reached the cost of building it.
    pub(crate) sparse: LazyCache<SegmentTermVectors>,
    /// The total cost of the searches for similar documents that ran without `sparse`.
    pub(crate) uncached_cost: AtomicUsize,
}

impl SegmentVectors {
    pub(crate) fn new(latent: QuantizedMatrix) -> Arc<Self> {
        Arc::new(Self {
            latent,
            ..Self::default()
        })
    }
}

/// The deleted documents, and their contribution to the segment's statistics.
#[derive(Clone)]
struct SegmentDeletes {
    bitset: Vec<u64>,
    count: usize,
    /// The lengths of the remaining documents.
    alive_lengths: FieldLengths,
    /// The number of foreign documents in each of `Language::ALL`.
    language_counts: [usize; Language::ALL.len()],
    word_doc_freqs: Vec<u32>,
    /// The document frequency and the collection frequency of each stem class.
    class_freqs: Vec<[u32; 2]>,
}

impl SegmentReader {
    pub(crate) fn new(segment: Segment, latent_vectors: QuantizedMatrix) -> Self {
        Self {
            segment: Arc::new(segment),
            vectors: SegmentVectors::new(latent_vectors),
            deletes: None,
        }
    }

    pub(crate) fn alive_count(&self) -> usize {
        self.segment.document_count() - self.deletes.as_ref().map_or(0, |deletes| deletes.count)
    }

    /// The number of alive documents in `language`, which is not the collection's.
    pub(crate) fn count_foreign_documents(&self, language: Language) -> usize {
        let deletes = self.deletes.as_ref();
        let deleted = deletes.map_or(0, |d| d.language_counts[language as usize]);
        self.segment.foreign_languages.count_items(language) - deleted
    }

    pub(crate) fn alive_lengths(&self) -> &FieldLengths {
        (self.deletes.as_ref()).map_or(&self.segment.field_lengths, |d| &d.alive_lengths)
    }

    #[inline]
    pub(crate) fn is_alive(&self, document: usize) -> bool {
        let is_unset = |d: &SegmentDeletes| d.bitset[document / 64] >> (document % 64) & 1 == 0;
        document < self.segment.document_count() && self.deletes.as_deref().is_none_or(is_unset)
    }

    pub(crate) fn alive_documents(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.segment.document_count()).filter(|&document| self.is_alive(document))
    }

    /// The number of alive documents that contain a word.
    #[inline]
    pub(crate) fn doc_freq(&self, word_id: usize) -> usize {
        let deletes = self.deletes.as_ref();
        let deleted = deletes.and_then(|deletes| deletes.word_doc_freqs.get(word_id));
        let total = self.segment.postings(word_id).len;
        total.saturating_sub(deleted.map_or(0, |&count| count as usize))
    }

    #[inline]
    pub(crate) fn has_word(&self, word_id: usize) -> bool {
        self.deletes.is_none() || self.doc_freq(word_id) > 0
    }

    /// The frequencies of a stem class in the alive documents.
    #[inline]
    pub(crate) fn class_frequencies(&self, class_id: usize) -> TermFrequencies {
        let deletes = self.deletes.as_ref();
        let deleted = deletes.and_then(|deletes| deletes.class_freqs.get(class_id));
        let [deleted_df, deleted_cf] = deleted.copied().unwrap_or_default();
        let doc_freq = self.segment.doc_freqs.get(class_id) as u32;
        let collection_freq = self.segment.collection_freqs.get(class_id) as u32;
        TermFrequencies {
            doc_freq: doc_freq.saturating_sub(deleted_df).into(),
            total_count: collection_freq.saturating_sub(deleted_cf).into(),
        }
    }

    /// `document` must be alive.
    pub(crate) fn delete_document(&mut self, document: usize) {
        let (segment, dictionary) = (&self.segment, &self.segment.dictionary);
        let deletes = Arc::make_mut(self.deletes.get_or_insert_with(|| {
            Arc::new(SegmentDeletes {
                bitset: vec![0; segment.document_count().div_ceil(64)],
                count: 0,
                language_counts: [0; _],
                alive_lengths: segment.field_lengths.clone(),
                word_doc_freqs: vec![0; dictionary.word_count()],
                class_freqs: vec![[0; 2]; dictionary.class_count()],
            })
        }));
        deletes.bitset[document / 64] |= 1 << (document % 64);
        deletes.count += 1;
        if let Some(language) = segment.foreign_languages.get(document) {
            deletes.language_counts[language as usize] += 1;
        }

        let (mut entries, mut slot_lengths) = (Vec::new(), vec![0; segment.slot_count]);
        segment.for_each_entry(document, |entry| {
            let class_id = dictionary.class_id(entry.word_id);
            let [_, collection_freq] = &mut deletes.class_freqs[class_id];
            *collection_freq = collection_freq.saturating_add(entry.count);
            entries.push((class_id, entry.word_id));
            slot_lengths[entry.slot] += u64::from(entry.count);
        });
        deletes.alive_lengths.remove_document(&slot_lengths);
        entries.sort_unstable();
        entries.dedup();
        for class in entries.chunk_by(|a, b| a.0 == b.0) {
            deletes.class_freqs[class[0].0][0] += 1;
            for &(_, word_id) in class {
                deletes.word_doc_freqs[word_id] += 1;
            }
        }
    }
}

pub(crate) struct SegmentTermVectors {
    /// Classes × documents.
    pub(crate) by_document: CscMatrix<f32>,
    /// For each entry of `by_document`, its document modulo [`Self::BLOCK_LEN`].
    pub(crate) entry_documents: Vec<u8>,
    /// The transpose: one posting list per class.
    pub(crate) by_class: CscMatrix<f32>,
    pub(crate) norms: Vec<ScaledNorm>,
    /// The maximum weight of each class.
    pub(crate) max_weights: Vec<f32>,
}

impl SegmentTermVectors {
    /// The number of documents whose dot products a batch scan holds at a time.
    pub(crate) const BLOCK_LEN: usize = 64;

    pub(crate) fn new(by_document: CscMatrix<f32>) -> Result<Self> {
        let by_class = by_document.transpose()?;
        let norms = (by_document.columns()).map(|(_, values)| ScaledNorm::from_values(values, 0.0));
        let max_weights = (by_class.columns()).map(|(_, w)| w.iter().copied().fold(0.0, f32::max));
        let mut entry_documents = alloc::with_capacity(by_document.entry_count())?;
        for (document, &end) in by_document.col_ptr()[1..].iter().enumerate() {
            entry_documents.resize(end as usize, (document % Self::BLOCK_LEN) as u8);
        }
        Ok(Self {
            entry_documents,
            norms: alloc::collect(norms)?,
            max_weights: alloc::collect(max_weights)?,
            by_document,
            by_class,
        })
    }

    /// The weights of `document` by ascending stem hash, which is comparable across segments.
    pub(crate) fn stem_entries(
        &self,
        dictionary: &TermDictionary,
        document: usize,
    ) -> impl Iterator<Item = (StemHash, f32)> {
        let (class_ids, weights) = self.by_document.column(document);
        zip(class_ids, weights).map(|(&id, &weight)| (dictionary.class_stem(id as usize), weight))
    }

    pub(crate) fn doc_freq(&self, class_id: u32) -> usize {
        self.by_class.column(class_id as usize).0.len()
    }
}
