//! Immutable segments: a forward and an inverted index over some documents, in their file encoding.

mod batch;
pub(super) mod bm25f;
mod build;
mod key_table;
mod reader;

use std::ops::Range;

pub use batch::Document;
use batch::DocumentLanguage;
pub(super) use batch::{DocumentBatch, DocumentTexts, sum_duplicate_counts};
use bm25f::FieldLengths;
pub(super) use build::{build_segment, collect_alive_documents};
pub(super) use key_table::KeyTable;
pub(super) use reader::{SegmentReader, SegmentTermVectors, SegmentVectors};

use super::{
    BitPackedArray, ByteSliceArray, LanguageColumn, TermDictionary,
    codec::{
        forward_index::{self, BODY_SLOT, ForwardEntry, MAX_EXTRA_FIELD_COUNT, TITLE_SLOT},
        postings::PostingList,
    },
};
use crate::{
    Result,
    format::{Decoder, Encoder, Persist, ensure_valid},
    parallel,
};

/// Matrix entries, or forward-index bytes, per parallel task.
const TASK_SIZE: usize = 1 << 16;

pub(super) struct Segment {
    pub(super) keys: KeyTable,
    /// The fields of each [`DocumentLanguage`].
    given_languages: LanguageColumn,
    foreign_languages: LanguageColumn,
    pub(super) dictionary: TermDictionary,
    slot_count: usize,
    pub(super) field_lengths: FieldLengths,
    forward_index: ByteSliceArray,
    postings: ByteSliceArray,
    /// The document frequency and the collection frequency of each stem class.
    doc_freqs: BitPackedArray,
    collection_freqs: BitPackedArray,
}

impl Segment {
    /// The number of documents, including deleted ones.
    pub(super) fn document_count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn language(&self, document: usize) -> DocumentLanguage {
        DocumentLanguage {
            given: self.given_languages.get(document),
            foreign: self.foreign_languages.get(document),
        }
    }

    /// The size of the forward index, which estimates the cost of rebuilding the segment.
    pub(super) fn byte_count(&self) -> usize {
        self.forward_index.byte_count()
    }

    /// Splits the documents into ranges for parallel tasks.
    pub(super) fn partition_documents(&self) -> Vec<Range<usize>> {
        let sizes = (0..self.document_count()).map(|document| self.max_entry_count(document));
        parallel::partition_by_weight(sizes, TASK_SIZE)
    }

    #[inline]
    pub(super) fn postings(&self, word_id: usize) -> PostingList<'_> {
        PostingList::new(self.postings.get(word_id))
    }

    /// An upper bound on the number of forward-index entries of `document`.
    pub(super) fn max_entry_count(&self, document: usize) -> usize {
        self.forward_index.get(document).len()
    }

    /// Visits the forward-index entries of `document` by slot, then by word.
    #[inline(always)]
    pub(super) fn for_each_entry(&self, document: usize, visit: impl FnMut(ForwardEntry)) {
        let record = self.forward_index.get(document);
        forward_index::read_record(record, self.slot_count, self.dictionary.word_count(), visit);
    }

    /// Returns the slot, word and count of each forward-index entry of `document`.
    pub(super) fn read_words(&self, document: usize) -> Vec<(usize, &str, u32)> {
        let mut words = Vec::new();
        self.for_each_entry(document, |e| {
            words.push((e.slot, self.dictionary.word(e.word_id), e.count))
        });
        words
    }

    /// Returns the only document of `batch` with the extra fields and given language of `document`.
    pub(super) fn add_stored_fields<'a>(
        &'a self,
        document: usize,
        mut batch: DocumentBatch<'a>,
    ) -> Result<DocumentBatch<'a>> {
        batch.languages[0].given = self.given_languages.get(document);
        let mut words = self.read_words(document);
        words.retain(|&(slot, ..)| slot >= TITLE_SLOT);
        // A titled document has no lead.
        let min_slot = match words.first() {
            None => return Ok(batch),
            Some(&(TITLE_SLOT, ..)) => BODY_SLOT,
            Some(_) => 0,
        };
        let to_word = |e: ForwardEntry| (e.slot.max(min_slot), batch.words[e.word_id], e.count);
        words.extend(batch.entries(0).map(to_word));
        DocumentBatch::from_words(batch.keys, batch.languages, &[words])
    }
}

impl Persist for Segment {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.keys.encode(out);
        self.given_languages.encode(out);
        self.foreign_languages.encode(out);
        self.dictionary.encode(out);
        out.write_size(self.slot_count);
        self.field_lengths.encode(out);
        self.forward_index.encode(out);
        self.postings.encode(out);
        self.doc_freqs.encode(out);
        self.collection_freqs.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let segment = Self {
            keys: Persist::decode(input)?,
            given_languages: Persist::decode(input)?,
            foreign_languages: Persist::decode(input)?,
            dictionary: Persist::decode(input)?,
            slot_count: input.read_size()?,
            field_lengths: Persist::decode(input)?,
            forward_index: Persist::decode(input)?,
            postings: Persist::decode(input)?,
            doc_freqs: Persist::decode(input)?,
            collection_freqs: Persist::decode(input)?,
        };
        let valid_slot_counts = TITLE_SLOT..=TITLE_SLOT + MAX_EXTRA_FIELD_COUNT;
        ensure_valid!(
            valid_slot_counts.contains(&segment.slot_count),
            "segment has {} slots, expected {valid_slot_counts:?}",
            segment.slot_count
        );
        let keys = (segment.keys.len(), "keys");
        let words = (segment.dictionary.word_count(), "words");
        let classes = (segment.dictionary.class_count(), "stem classes");
        for ((count, unit), len, name) in [
            (keys, segment.forward_index.len(), "forward-index records"),
            (words, segment.postings.len(), "posting lists"),
            (classes, segment.doc_freqs.len(), "document frequencies"),
            (classes, segment.collection_freqs.len(), "occurrence counts"),
        ] {
            ensure_valid!(len == count, "segment has {count} {unit} but {len} {name}");
        }
        Ok(segment)
    }
}
