//! Commits: the difference between two snapshots that share a model, and its replay.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
};

use crate::{
    Result,
    format::{Decoder, Encoder, FileTip, Persist},
    index::{
        DocumentBatch, DriftTracker, IndexOptions, LatentModel, QuantizedMatrix, Ranking, Segment,
        SegmentReader, Snapshot, build_segment,
    },
    parallel::lock,
};

/// The state that a file had when an index last read or wrote it.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub(crate) path: PathBuf,
    pub(crate) tip: FileTip,
    /// A commit can be appended only if the model and the ranking are still these.
    pub(crate) model: Weak<LatentModel>,
    pub(crate) ranking: Ranking,
    pub(crate) drift: DriftTracker,
    /// Whether a save wrote a refitted copy, without traces of documents that the index still has.
    pub(crate) is_purged: bool,
}

/// One checkpoint per path, oldest first. A clone has its own list, and so is a second writer.
#[derive(Default)]
pub(crate) struct Checkpoints(Mutex<Arc<Vec<Checkpoint>>>);

impl Checkpoints {
    pub(crate) fn get(&self) -> Arc<Vec<Checkpoint>> {
        lock(&self.0).clone()
    }

    pub(crate) fn insert(&self, checkpoint: Checkpoint) {
        let mut guard = lock(&self.0);
        let checkpoints = Arc::make_mut(&mut guard);
        checkpoints.retain(|other| other.path != checkpoint.path);
        checkpoints.push(checkpoint);
    }
}

impl Clone for Checkpoints {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.get()))
    }
}

/// Deletes `deleted_keys` where they exist, then inserts or replaces the documents of `segment`.
pub(crate) struct Commit {
    drift: DriftTracker,
    deleted_keys: BTreeSet<String>,
    segment: Segment,
}

impl Commit {
    /// Returns the changes since the drift was `saved`, or `None` if the deletes are not known.
    pub(crate) fn new(
        snapshot: &Snapshot,
        options: &IndexOptions,
        saved: DriftTracker,
    ) -> Result<Option<Self>> {
        let (drift, log) = (snapshot.drift, &snapshot.deleted_keys);
        let delete_count = (drift.delete_count).wrapping_sub(saved.delete_count) as usize;
        let Some(start) = log.len().checked_sub(delete_count) else {
            return Ok(None);
        };
        let deleted_keys = BTreeSet::from_iter((start..log.len()).map(|i| log.get(i).to_owned()));
        // New documents are last. A repeated delete of a key removed one of them, and a first one
        // may have. The count can thus be too high, which replaces a document with itself.
        let insert_count = (drift.insert_count).wrapping_sub(saved.insert_count) as usize;
        let new_count = insert_count.saturating_sub(delete_count - deleted_keys.len());
        let newest_first = snapshot.readers.iter().rev().flat_map(|reader| {
            let segment = &reader.segment;
            reader.alive_documents().rev().map(|i| {
                (
                    segment.keys.get(i),
                    segment.language(i),
                    segment.read_words(i),
                )
            })
        });
        let documents = Vec::from_iter(newest_first.take(new_count));
        let (keys, languages, words): (_, _, Vec<_>) = documents.into_iter().rev().collect();
        let batch = DocumentBatch::from_words(keys, languages, &words)?;
        let segment = build_segment(batch, &snapshot.classifier, None, &options.field_weights)?;
        Ok(Some(Self {
            drift,
            deleted_keys,
            segment,
        }))
    }
}

/// Applies `commits` to `snapshot`, as one new segment.
pub(crate) fn replay_commits(
    snapshot: &mut Snapshot,
    options: &IndexOptions,
    commits: Vec<Commit>,
) -> Result<()> {
    let Some(last) = commits.last() else {
        return Ok(());
    };
    snapshot.drift = last.drift;
    let (mut superseded_keys, mut readers) = (BTreeSet::new(), Vec::new());
    for commit in commits.into_iter().rev() {
        let mut reader = SegmentReader::new(commit.segment, QuantizedMatrix::default());
        for document in 0..reader.segment.document_count() {
            if !superseded_keys.insert(reader.segment.keys.get(document).to_owned()) {
                reader.delete_document(document);
            }
        }
        superseded_keys.extend(commit.deleted_keys);
        readers.push(reader);
    }
    for key in superseded_keys {
        if let Some(id) = snapshot.find_id(&key) {
            snapshot.delete_document(id);
        }
    }
    let start = snapshot.readers.len();
    snapshot.readers.extend(readers.into_iter().rev());
    snapshot.merge_from(start, options)
}

impl Persist for Commit {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.drift.encode(out);
        out.write_strings(&self.deleted_keys);
        self.segment.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self {
            drift: Persist::decode(input)?,
            deleted_keys: input.read_strings()?.iter().map(str::to_owned).collect(),
            segment: Persist::decode(input)?,
        })
    }
}
