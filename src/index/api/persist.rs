//! Saving and loading an index. `docs/format.md` has the layout.

use std::{
    io::{Read, Write},
    path::Path,
    sync::{Arc, Weak},
};

use super::{Index, format1};
use crate::{
    Error, Result,
    error::FileProblem,
    format::{self, Decoded, Decoder, Encoder, FileKind, FileTip, LockedFile, Persist},
    index::{
        IndexOptions, QuantizedMatrix, Segment, SegmentReader, Snapshot,
        segment::bm25f::IMPACT_CONSTANTS,
        writer::commit::{self, Checkpoint, Commit},
    },
    limits,
    parallel::ensure_stack,
    tokenizer::CollectionLanguages,
};

/// The [`IMPACT_CONSTANTS`] of every file of format 2.
const FORMAT_2_IMPACT_CONSTANTS: [f32; 8] = [1.15, 0.62, 1.0, 1.5, 3.0, 0.08, 0.8, 0.6];

impl Index {
    /// Saves the index as one file, atomically: after a crash or a full disk, `path` holds the
    /// complete old file or the complete new one. It replaces the commits of any other writer.
    ///
    /// Weights and vectors can leak the words of a document that they were fitted to. After a
    /// removal or a replacement, saving therefore writes a [refitted](Self::refit) copy, whose file
    /// equals that of an index that never contained the document. This index does not change, so
    /// its scores differ slightly from the file's. Call `refit` first to keep the fit.
    ///
    /// ```
    /// # let directory = tempfile::tempdir().unwrap();
    /// # let path = directory.path().join("drinks.lsi");
    /// let index = lsi::Index::new([("a", "green tea"), ("b", "black tea")])?;
    /// index.save(&path)?;
    /// assert_eq!(lsi::Index::load(&path)?.search("tea", 10), index.search("tea", 10));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Io`](crate::Error::Io) if `path` cannot be written, [`Conflict`](Error::Conflict) if it
    /// stays locked for ten seconds, and those of [`refit`](Self::refit).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, contents) = (path.as_ref(), self.prepare_save()?);
        // Otherwise a compaction in progress would replace this file in turn.
        let _lock = LockedFile::open_shared(path)?;
        let tip = format::write_file(path, FileKind::Index, &contents, true)?;
        let mut checkpoint = contents.to_checkpoint(path, tip);
        checkpoint.is_purged = !Arc::ptr_eq(&contents.snapshot.model, &self.snapshot().model);
        self.checkpoints.insert(checkpoint);
        Ok(())
    }

    /// Durably appends the changes since this index last loaded, saved or committed to `path`, at a
    /// cost that does not grow with the index. [`load`](Self::load) then gives this index's scores.
    /// After a kill or a full disk, the file has every commit that returned.
    ///
    /// It writes the whole file instead if there is none, if the fit or the ranking differs from the
    /// file's, or once the commits reach half the size of the rest. The words of removed documents
    /// can remain in the file until the next [`save`](Self::save). The first commit after such a
    /// save [refits](Self::refit), so that it does not restore them.
    ///
    /// ```
    /// # let directory = tempfile::tempdir().unwrap();
    /// # let path = directory.path().join("notes.lsi");
    /// let mut index = lsi::Index::new([("a", "green tea")])?;
    /// index.commit_changes(&path)?;
    /// assert!(lsi::Index::load(&path)?.contains("a"));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Conflict`](Error::Conflict) if another writer, such as a clone, is committing to `path` or
    /// wrote its contents, and those of [`save`](Self::save). The changes then remain uncommitted.
    pub fn commit_changes(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if (self.checkpoints.get().iter()).any(|c| c.is_purged && c.path == path) {
            self.refit()?;
        }
        ensure_stack(|| self.write_commit(path)).map_err(format::attach_path(path))
    }

    fn write_commit(&self, path: &Path) -> Result<()> {
        let mut contents = Contents::new(&self.options, self.snapshot())?;
        let file = LockedFile::open(path)?;
        let appended = file.as_ref().map(|file| self.append_changes(file, path));
        let tip = match appended.transpose()?.flatten() {
            Some(tip) => tip,
            None => {
                let has_deletes = |r: &SegmentReader| r.alive_count() < r.segment.document_count();
                if let Some(start) = contents.snapshot.readers.iter().position(has_deletes) {
                    contents.snapshot.merge_from(start, &self.options)?;
                }
                format::write_file(path, FileKind::Index, &contents, file.is_some())?
            }
        };
        self.checkpoints.insert(contents.to_checkpoint(path, tip));
        Ok(())
    }

    /// Returns the new tip of `file`, or `None` if it must be rewritten.
    fn append_changes(&self, file: &LockedFile, path: &Path) -> Result<Option<FileTip>> {
        let snapshot = self.snapshot();
        // Another path's checkpoint serves only for a new path, such as that of a renamed file.
        let checkpoints = self.checkpoints.get();
        let is_new_path = checkpoints.iter().all(|c| c.path != path);
        let candidates = checkpoints.iter().filter(|c| is_new_path || c.path == path);
        for checkpoint in candidates.rev() {
            if !file.ends_at(checkpoint.tip)? {
                continue;
            } else if checkpoint.model.as_ptr() != Arc::as_ptr(&snapshot.model)
                || checkpoint.ranking != self.ranking()
            {
                return Ok(None);
            } else if checkpoint.drift == snapshot.drift {
                return Ok(Some(checkpoint.tip));
            }
            let commit = Commit::new(snapshot, &self.options, checkpoint.drift)?;
            return commit.map_or(Ok(None), |commit| file.append(checkpoint.tip, &commit));
        }
        match file.read_at(0, 1)?.is_empty() {
            true => Ok(None),
            false => Err(Error::Conflict { path: path.into() }),
        }
    }

    /// Memory-maps a saved file, so that the first search starts at once and reads only the pages
    /// that it needs.
    ///
    /// It checks the header, the file's length and the shape of each section, but not the checksum
    /// of the payload. Corruption there can cause wrong results, never a panic.
    /// [`verify_checksum`](Self::verify_checksum) detects it, and runs before a refit, a merge, a
    /// save or a commit. Commits, and a file of format 1, are loaded and verified, not mapped.
    ///
    /// # Safety
    ///
    /// While the index or a clone of it exists, no process may truncate the file or overwrite its
    /// bytes, as `cp` and `File::create` do: that is undefined behavior, typically `SIGBUS`. The
    /// file may be deleted, replaced by [`save`](Self::save) or a rename, or extended by
    /// [`commit_changes`](Self::commit_changes). If in doubt, use [`load`](Self::load).
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_file(path.as_ref(), true)
    }

    /// Verifies the bytes that [`open`](Self::open) mapped, which the first call reads in full. Any
    /// other index is already verified.
    ///
    /// # Errors
    ///
    /// [`File`](crate::Error::File) if the file is damaged.
    pub fn verify_checksum(&self) -> Result<()> {
        self.snapshot().verify_checksum()
    }

    /// Reads a saved file into memory, and verifies every byte. Scores equal the saved index's,
    /// unless [`save`](Self::save) had to refit.
    ///
    /// # Errors
    ///
    /// [`File`](crate::Error::File) if the file is missing, truncated, damaged, foreign, newer or
    /// of another kind; an incomplete last commit is ignored. [`Io`](crate::Error::Io) if it
    /// cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_file(path.as_ref(), false)
    }

    /// Writes the bytes of a saved file.
    ///
    /// ```
    /// let mut bytes = Vec::new();
    /// lsi::Index::new([("a", "green tea")])?.write_to(&mut bytes)?;
    /// assert!(lsi::Index::read_from(&bytes[..])?.contains("a"));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`save`](Self::save).
    pub fn write_to(&self, mut writer: impl Write) -> Result<()> {
        format::write_to(&mut writer, FileKind::Index, &self.prepare_save()?)
    }

    /// Reads one saved index, and no byte after it. One that has commits extends to the end.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub fn read_from(mut reader: impl Read) -> Result<Self> {
        let mut read = || format::read_stream(&mut reader, FileKind::Index);
        ensure_stack(|| Self::from_decoded(read()?, Path::new("")))
    }

    fn read_file(path: &Path, prefer_mmap: bool) -> Result<Self> {
        let read = || format::read_file(path, FileKind::Index, prefer_mmap);
        let load = || ensure_stack(|| Self::from_decoded(read()?, path));
        // Readers take no lock, so one that races the repair of a torn commit can read parts of
        // the old and the new tail. The repair is then over, and real damage persists.
        let index = load().or_else(|error| match &error {
            Error::File {
                problem: FileProblem::Damaged { .. },
                ..
            } if path.is_file() => load(),
            _ => Err(error),
        });
        index.map_err(format::attach_path(path))
    }

    fn from_decoded((mut contents, mut tip, log): Decoded<Contents>, path: &Path) -> Result<Self> {
        let commits = format::read_commits(&log, &mut tip)?;
        commit::replay_commits(&mut contents.snapshot, &contents.options, commits)?;
        let checkpoint = contents.to_checkpoint(path, tip);
        let index = Self::from_snapshot(contents.snapshot, contents.options);
        index.checkpoints.insert(checkpoint);
        Ok(index)
    }

    /// Returns contents with no data derived from a deleted document.
    fn prepare_save(&self) -> Result<Contents> {
        Contents::new(&self.options, self.writer.purge_deleted(&self.options)?)
    }
}

/// The payload of a file's first container.
struct Contents {
    options: IndexOptions,
    snapshot: Snapshot,
    /// Whether the file has an older format or other constants, so that a commit rewrites it.
    is_outdated: bool,
}

impl Contents {
    fn new(options: &IndexOptions, snapshot: &Snapshot) -> Result<Self> {
        snapshot.verify_checksum()?;
        Ok(Self {
            options: options.clone(),
            snapshot: snapshot.clone(),
            is_outdated: false,
        })
    }

    fn to_checkpoint(&self, path: &Path, tip: FileTip) -> Checkpoint {
        let model = (!self.is_outdated).then_some(&self.snapshot.model);
        Checkpoint {
            path: path.into(),
            tip,
            model: model.map_or_else(Weak::new, Arc::downgrade),
            ranking: self.options.ranking,
            drift: self.snapshot.drift,
            is_purged: false,
        }
    }
}

impl Persist for Contents {
    fn encode(&self, out: &mut Encoder<'_>) {
        let snapshot = &self.snapshot;
        self.options.encode(out);
        out.write_slice(IMPACT_CONSTANTS);
        snapshot.classifier.languages.supported.encode(out);
        snapshot.classifier.languages.confusable.encode(out);
        snapshot.reference_lengths.encode(out);
        snapshot.drift.encode(out);
        snapshot.model.encode(out);
        out.write_size(snapshot.readers.len());
        for reader in &snapshot.readers {
            reader.segment.encode(out);
            reader.vectors.latent.encode(out);
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let mut is_outdated = input.format_version() < 3;
        if input.format_version() == 1 {
            let (options, snapshot) = format1::decode_index(input)?;
            return Ok(Self {
                options,
                snapshot,
                is_outdated,
            });
        }
        let options = IndexOptions::decode(input)?;
        let constants = match is_outdated {
            true => FORMAT_2_IMPACT_CONSTANTS.to_vec(),
            false => input.read_slice()?,
        };
        let languages = CollectionLanguages {
            supported: Persist::decode(input)?,
            confusable: if is_outdated {
                Vec::new()
            } else {
                Persist::decode(input)?
            },
        };
        let mut snapshot = Snapshot {
            reference_lengths: Persist::decode(input)?,
            drift: Persist::decode(input)?,
            model: Arc::new(Persist::decode(input)?),
            unverified_file: input.mapped_file(),
            ..Snapshot::empty(&options, languages)
        };
        let (rank, mut id_count) = (snapshot.model.rank(), 0);
        for _ in 0..input.read_size()? {
            let segment = Segment::decode(input)?;
            id_count += segment.document_count();
            limits::check_shape(0, id_count)?;
            let vectors = QuantizedMatrix::decode(input, segment.document_count(), rank)?;
            snapshot.readers.push(SegmentReader::new(segment, vectors));
        }
        if constants != IMPACT_CONSTANTS {
            snapshot.verify_checksum()?;
            snapshot.merge_from(0, &options)?;
            is_outdated = true;
        }
        Ok(Self {
            options,
            snapshot,
            is_outdated,
        })
    }
}
