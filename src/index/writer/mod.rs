//! The mutable state of an index: a snapshot, deferred work on it, and its inserts, replacements
//! and deletes under the merge policy and the refit policy.
//!
//! Single inserts are buffered as text, and indexed by the next read. After a delete, saving and
//! listing terms require a rebuild. Both results are cached, and no write depends on whether a
//! cache is filled, so the state is a function of the sequence of writes alone.
//!
//! Each update runs all fallible steps before it changes any search result.

pub(super) mod commit;

use std::{collections::BTreeSet, sync::Arc};

use super::{
    DocumentBatch, DocumentTexts, IndexOptions, KeyTable, Novelty, SegmentReader, Snapshot,
    collect_alive_documents, params, segment::bm25f::FieldLengths,
};
use crate::{
    ProgressMonitor, Result, Vocabulary, alloc::unwrap_or_abort, limits::MAX_DIMENSION, parallel,
    util::LazyCache,
};

/// Bounds the flush that the next search performs to a few milliseconds.
const MAX_BUFFER_BYTES: usize = 1 << 17;
/// The fixed cost of a buffered document, in bytes of text.
const DOCUMENT_OVERHEAD_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct IndexWriter {
    base: Snapshot,
    buffer: Arc<InsertBuffer>,
    /// Clones share it until one of them changes.
    cache: Arc<SnapshotCache>,
}

#[derive(Default)]
struct SnapshotCache {
    /// `base` plus the buffered documents.
    flushed: LazyCache<Snapshot>,
    /// A bulk build of all documents. Its scores differ slightly, so searches never read it.
    rebuilt: LazyCache<Snapshot>,
}

/// Pending `(key, text)` inserts. No key is in the base snapshot.
#[derive(Clone, Default)]
struct InsertBuffer {
    documents: Vec<(Arc<str>, Arc<str>)>,
    /// A segment and its novelty for each set bit of the document count, highest first. With a read
    /// after every insert, a document is thus indexed only a logarithmic number of times.
    segments: Vec<Arc<LazyCache<(SegmentReader, Novelty)>>>,
    /// The size of these and of any pending inserts that were loaded with the base snapshot.
    byte_count: usize,
}

impl IndexWriter {
    pub(super) fn new(base: Snapshot) -> Self {
        Self {
            base,
            buffer: Arc::default(),
            cache: Arc::default(),
        }
    }

    pub(super) fn document_count(&self) -> usize {
        self.base.alive_count() + self.buffer.documents.len()
    }

    pub(super) fn contains_key(&self, key: &str) -> bool {
        self.buffer.documents.iter().any(|entry| *entry.0 == *key)
            || self.base.find_id(key).is_some()
    }

    /// Returns a searchable snapshot of every document.
    pub(super) fn get_snapshot(&self, options: &IndexOptions) -> &Snapshot {
        let flush = || parallel::ensure_stack(|| self.index_buffer(options));
        match self.buffer.documents.is_empty() {
            true => &self.base,
            false => unwrap_or_abort(self.cache.flushed.get_or_try_init(flush)),
        }
    }

    /// As [`get_snapshot`](Self::get_snapshot), with no data derived from a deleted document.
    pub(super) fn purge_deleted(&self, options: &IndexOptions) -> Result<&Snapshot> {
        let snapshot = self.get_snapshot(options);
        if !snapshot.drift.has_deletes {
            return Ok(snapshot);
        }
        let mut options = options.clone();
        options.monitor = ProgressMonitor::default();
        let rebuild = || rebuild_snapshot(snapshot, &options, &BTreeSet::new());
        self.cache.rebuilt.get_or_try_init(rebuild)
    }

    fn index_buffer(&self, options: &IndexOptions) -> Result<Snapshot> {
        let (mut snapshot, mut remaining) = (self.base.clone(), &self.buffer.documents[..]);
        for segment in &self.buffer.segments {
            let documents;
            (documents, remaining) = remaining.split_at(1 << remaining.len().ilog2());
            let build = || (self.base).index_texts(&DocumentTexts::new(documents)?, options);
            let (reader, novelty) = segment.get_or_try_init(build)?;
            snapshot.readers.push(reader.clone());
            snapshot.drift = snapshot.drift.with_changes(documents.len(), 0, *novelty);
        }
        snapshot.drift.pending.byte_count = self.buffer.byte_count as u32;
        Ok(snapshot)
    }

    /// Completes all deferred work, and returns the snapshot to modify.
    pub(super) fn flush_pending(&mut self, options: &IndexOptions) -> &mut Snapshot {
        if !self.buffer.documents.is_empty() {
            *self = Self::new(self.get_snapshot(options).clone());
        }
        self.cache = Arc::default();
        self.base.drift = self.base.drift.flush_pending();
        &mut self.base
    }

    /// Buffers an insert. Returns false instead if `key` exists, the buffer is full, or an
    /// automatic refit would be due.
    pub(super) fn try_buffer_insert(&mut self, key: &str, text: &str, auto_refit: bool) -> bool {
        let (drift, buffered_count) = (self.base.drift, self.buffer.documents.len());
        let earlier_bytes = (self.buffer.byte_count).max(drift.pending.byte_count as usize);
        let byte_count =
            earlier_bytes.saturating_add(key.len() + text.len() + DOCUMENT_OVERHEAD_BYTES);
        let pending_count = buffered_count.saturating_add(drift.pending.count as usize);
        let is_full = byte_count > MAX_BUFFER_BYTES
            // Only a flush detects a new topic. A power of two is flushed as one segment.
            || pending_count >= 1 << (drift.detection_delay() / 2).ilog2()
            // A flush cannot return an error, so it must not exceed the limit.
            || self.base.id_count() + buffered_count >= MAX_DIMENSION;
        let is_refit_due = auto_refit && drift.is_due_within(buffered_count + 1);
        if is_full || is_refit_due || self.contains_key(key) {
            return false;
        }
        let buffer = Arc::make_mut(&mut self.buffer);
        buffer.documents.push((key.into(), text.into()));
        let segment_count = buffer.documents.len().count_ones() as usize;
        buffer.segments.truncate(segment_count - 1);
        buffer.segments.push(Arc::default());
        buffer.byte_count = byte_count;
        self.cache = Arc::default();
        true
    }
}

const DOCUMENTS_PER_TASK: usize = 1024;

#[derive(PartialEq)]
pub(super) enum UpdateMode {
    /// Inserts new documents and replaces changed ones.
    Upsert,
    /// The same for one document without fields, which keeps the stored ones.
    ReplaceText,
    /// Also deletes every document whose key is not in the input.
    Sync,
}

/// Returns the number of documents that were inserted, replaced or deleted.
pub(super) fn apply_update(
    snapshot: &mut Snapshot,
    options: &IndexOptions,
    documents: DocumentTexts,
    mode: UpdateMode,
) -> Result<usize> {
    merge_segments(snapshot, options)?;
    let keys = KeyTable::new(&documents.keys)?;
    let (mut all_words, mut changed_words) = <(Vocabulary, Vocabulary)>::default();
    let (tokenizer, monitor) = (&options.tokenizer, &options.monitor);
    let mut batch = DocumentBatch::from_texts(&documents, tokenizer, monitor, &mut all_words)?;

    let stored_segment;
    if mode == UpdateMode::ReplaceText
        && let Some(id) = snapshot.find_id(documents.keys[0])
    {
        let (ordinal, document) = snapshot.locate_id(id);
        stored_segment = snapshot.readers[ordinal].segment.clone();
        batch = stored_segment.add_stored_fields(document, batch)?;
    }

    let (changed, mut deleted_ids) = find_changed_documents(snapshot, &batch);
    let replaced_count = deleted_ids.len();
    if mode == UpdateMode::Sync {
        for (base, reader) in snapshot.iter_segments() {
            let is_absent = |&i: &usize| keys.find_document(reader.segment.keys.get(i)).is_none();
            deleted_ids.extend(reader.alive_documents().filter(is_absent).map(|i| base + i));
        }
    }
    let change_count = changed.len() + deleted_ids.len() - replaced_count;
    if change_count == 0 {
        return Ok(0);
    }
    if changed.len() < documents.keys.len() {
        let selected = documents.select_documents(&changed);
        batch = DocumentBatch::from_texts(&selected, tokenizer, monitor, &mut changed_words)?;
    }
    if deleted_ids.len() == snapshot.alive_count() && (options.auto_refit || changed.is_empty()) {
        // The options may come from a mapped file.
        snapshot.verify_checksum()?;
        *snapshot = Snapshot::from_batch(batch, options)?;
        return Ok(change_count);
    }

    let (reader, novelty) = snapshot.index_batch(batch, options)?;
    let mut updated = snapshot.clone();
    let (insert_count, delete_count) = (changed.len(), deleted_ids.len());
    let drift = (updated.drift).with_changes(insert_count, delete_count, novelty);
    updated.drift = drift.flush_pending();
    let needs_refit = options.auto_refit && is_refit_due(&updated);
    if !needs_refit {
        // Nothing can fail now. Releasing the old state lets the deletes be applied without a copy.
        (snapshot.readers, snapshot.deleted_keys) = Default::default();
    }
    for id in deleted_ids {
        updated.delete_document(id);
    }
    if insert_count > 0 {
        updated.readers.push(reader);
    }
    *snapshot = match needs_refit {
        true => refit_snapshot(&updated, options)?,
        false => updated,
    };
    Ok(change_count)
}

/// Deletes the alive documents `ids`, and runs any refit or merge that is due. Returns their number.
pub(super) fn remove_documents(
    snapshot: &mut Snapshot,
    options: &IndexOptions,
    ids: BTreeSet<usize>,
) -> usize {
    if ids.is_empty() {
        return 0;
    }
    let drift = (snapshot.drift).with_changes(0, ids.len(), Novelty::default());
    let remaining_count = snapshot.alive_count() - ids.len();
    let is_rebuild_due = remaining_count == 0
        || options.auto_refit && drift.level() >= 1.0 && drift.needs_rebuild(remaining_count);
    // A rebuild does not read the deleted documents, as updating the statistics would.
    if is_rebuild_due && let Ok(rebuilt) = rebuild_snapshot(snapshot, options, &ids) {
        *snapshot = rebuilt;
        snapshot.drift = drift.with_rebuild(remaining_count);
        return ids.len();
    }
    ids.iter().for_each(|&id| snapshot.delete_document(id));
    snapshot.drift = drift;
    // A refit that fails or is cancelled stays due.
    if !is_rebuild_due
        && options.auto_refit
        && is_refit_due(snapshot)
        && let Ok(refitted) = refit_snapshot(snapshot, options)
    {
        *snapshot = refitted;
    }
    // A merge changes no result, so a failed one can be retried later.
    let _ = parallel::ensure_stack(|| merge_segments(snapshot, options));
    ids.len()
}

/// Returns the indices in `batch` of new and changed documents, and the ids that they replace.
fn find_changed_documents(snapshot: &Snapshot, batch: &DocumentBatch) -> (Vec<usize>, Vec<usize>) {
    let is_unchanged = |index: usize, id: usize| {
        let (ordinal, document) = snapshot.locate_id(id);
        let (segment, mut entries) = (&snapshot.readers[ordinal].segment, batch.entries(index));
        let mut is_equal = segment.language(document).given == batch.languages[index].given;
        segment.for_each_entry(document, |old| {
            is_equal &= entries.next().is_some_and(|new| {
                (new.slot, new.count) == (old.slot, old.count)
                    && batch.words[new.word_id].as_bytes()
                        == segment.dictionary.word_bytes(old.word_id)
            });
        });
        is_equal && entries.next().is_none()
    };
    let tasks = batch.keys.chunks(DOCUMENTS_PER_TASK).enumerate();
    let changes = parallel::map(tasks, |(task, keys)| {
        let ids = (task * DOCUMENTS_PER_TASK..).zip(keys.iter().map(|key| snapshot.find_id(key)));
        Vec::from_iter(ids.filter(|&(index, id)| !id.is_some_and(|id| is_unchanged(index, id))))
    });
    let (indices, ids): (Vec<_>, Vec<_>) = changes.into_iter().flatten().unzip();
    (indices, ids.into_iter().flatten().collect())
}

/// A segment is merged with all later ones once their total size is this multiple of its size.
const MERGE_SIZE_RATIO: usize = 4;
/// All segments are merged once more than one document in this many is deleted.
const MERGE_DELETE_DIVISOR: usize = 3;

/// Runs any merge that is due. No search result changes.
fn merge_segments(snapshot: &mut Snapshot, options: &IndexOptions) -> Result<()> {
    let (mut start, mut later_bytes) = (None, 0);
    for (ordinal, reader) in snapshot.readers.iter().enumerate().rev() {
        if later_bytes > MERGE_SIZE_RATIO * reader.segment.byte_count() {
            start = Some(ordinal);
        }
        later_bytes += reader.segment.byte_count();
    }
    if MERGE_DELETE_DIVISOR * (snapshot.id_count() - snapshot.alive_count()) > snapshot.id_count() {
        start = Some(0);
    }
    if let Some(start) = start {
        snapshot.verify_checksum()?;
        snapshot.merge_from(start, options)?;
        snapshot.unverified_file = None;
    }
    Ok(())
}

/// Returns a bulk build of the alive documents, except `excluded_ids`.
pub(super) fn rebuild_snapshot(
    snapshot: &Snapshot,
    options: &IndexOptions,
    excluded_ids: &BTreeSet<usize>,
) -> Result<Snapshot> {
    parallel::ensure_stack(|| {
        snapshot.verify_checksum()?;
        let batch = collect_alive_documents(&snapshot.readers, excluded_ids)?;
        Snapshot::from_batch(batch, options)
    })
}

/// Returns the same documents with a new model. The segments are rebuilt only if ranking needs it.
fn refit_snapshot(snapshot: &Snapshot, options: &IndexOptions) -> Result<Snapshot> {
    if snapshot.drift.needs_rebuild(snapshot.alive_count())
        || !sum_alive_lengths(snapshot).is_close_to(&snapshot.reference_lengths)
        || is_tiny(snapshot)
    {
        let mut rebuilt = rebuild_snapshot(snapshot, options, &BTreeSet::new())?;
        rebuilt.drift = snapshot.drift.with_rebuild(snapshot.alive_count());
        return Ok(rebuilt);
    }
    snapshot.verify_checksum()?;
    snapshot.clone().with_new_model(options)
}

fn is_refit_due(snapshot: &Snapshot) -> bool {
    snapshot.drift.level() >= 1.0 || snapshot.drift.has_deletes && is_tiny(snapshot)
}

fn is_tiny(snapshot: &Snapshot) -> bool {
    let word_count = sum_alive_lengths(snapshot).total_length();
    word_count.saturating_add(snapshot.alive_count() as u64) <= params::TINY_INDEX_SIZE
}

/// Unlike the sizes of the segments, these do not depend on the merges so far.
fn sum_alive_lengths(snapshot: &Snapshot) -> FieldLengths {
    FieldLengths::from_sum(snapshot.readers.iter().map(SegmentReader::alive_lengths))
}
