//! One point-in-time state of an index. Its large members are shared, so a clone is cheap.
//!
//! A `document` is a position within one segment, and an `id` a position across all segments. Both
//! include deleted documents. Ids are in insertion order, and no score depends on the segmentation.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    DocumentBatch, DocumentTexts, DriftTracker, IndexOptions, LatentModel, Novelty,
    QuantizedMatrix, QuantizedRow, SegmentReader, SegmentVectors, StemClassifier, StemHash,
    Thesaurus, build_segment, collect_alive_documents, fit_model, fold_in_segment, params,
    segment::bm25f::FieldLengths,
};
use crate::{
    Error, Language, ProgressMonitor, Result, Stage, Vocabulary, format::MappedFile, limits,
    parallel, tokenizer::CollectionLanguages, util::StringArena, vocabulary::TermFrequencies,
};

#[derive(Clone)]
pub(super) struct Snapshot {
    pub(super) classifier: Arc<StemClassifier>,
    /// It caches stems from `classifier`.
    pub(super) thesaurus: Arc<Thesaurus>,
    /// The lengths at the last bulk build, which normalize the impacts of every segment.
    pub(super) reference_lengths: FieldLengths,
    pub(super) model: Arc<LatentModel>,
    pub(super) readers: Vec<SegmentReader>,
    pub(super) drift: DriftTracker,
    /// The keys of the latest deletes since the fit, in order, for the next commit.
    pub(super) deleted_keys: Arc<StringArena>,
    /// The mapped file behind the segments, whose checksum `open` did not verify.
    pub(super) unverified_file: Option<MappedFile>,
}

impl Snapshot {
    pub(super) fn empty(options: &IndexOptions, languages: CollectionLanguages) -> Self {
        Self {
            classifier: Arc::new(StemClassifier::new(options, languages)),
            thesaurus: Arc::new(Thesaurus::new(options.synonyms.clone())),
            reference_lengths: FieldLengths::default(),
            model: Arc::default(),
            readers: Vec::new(),
            drift: DriftTracker::default(),
            deleted_keys: Arc::default(),
            unverified_file: None,
        }
    }

    /// The bulk build: detects the languages, encodes `batch` as one segment, and fits the model.
    pub(super) fn from_batch(mut batch: DocumentBatch, options: &IndexOptions) -> Result<Self> {
        if batch.keys.is_empty() {
            return Ok(Self::empty(options, CollectionLanguages::default()));
        }
        let mut languages = CollectionLanguages::default();
        if options.detects_language() {
            languages = CollectionLanguages::detect(batch.count_occurrences()?);
        }
        let mut snapshot = Self::empty(options, languages);
        batch.word_stems.clear();
        batch.assign_languages(&snapshot.classifier, options)?;
        batch.drop_unused_fields()?;
        let segment = build_segment(batch, &snapshot.classifier, None, &options.field_weights)?;
        snapshot.reference_lengths = segment.field_lengths.clone();
        snapshot.readers = vec![SegmentReader::new(segment, QuantizedMatrix::default())];
        snapshot.with_new_model(options)
    }

    /// Fits a model to the alive documents, and folds every segment into it.
    pub(super) fn with_new_model(mut self, options: &IndexOptions) -> Result<Self> {
        let k = options.rank.unwrap_or(params::DEFAULT_RANK);
        let model = parallel::ensure_stack(|| fit_model(&self.readers, k, &options.monitor))?;
        (self.model, self.deleted_keys) = (Arc::new(model), Arc::default());
        for reader in &mut self.readers {
            options.monitor.report(Stage::Fitting, 0, None)?;
            reader.vectors = SegmentVectors::new(fold_in_segment(&self.model, &reader.segment)?.0);
        }
        self.drift = self.drift.with_fit(self.alive_count());
        Ok(self)
    }

    /// Encodes `batch` as a segment that could be appended. Also returns its novelty.
    pub(super) fn index_batch(
        &self,
        mut batch: DocumentBatch,
        options: &IndexOptions,
    ) -> Result<(SegmentReader, Novelty)> {
        // Merged documents keep their languages.
        if batch.word_stems.is_empty() {
            batch.assign_languages(&self.classifier, options)?;
        }
        limits::check_shape(0, self.id_count() + batch.keys.len())?;
        let lengths = Some(&self.reference_lengths);
        let segment = build_segment(batch, &self.classifier, lengths, &options.field_weights)?;
        let (vectors, novelty) = fold_in_segment(&self.model, &segment)?;
        Ok((SegmentReader::new(segment, vectors), novelty))
    }

    /// Tokenizes `documents` for [`index_batch`](Self::index_batch), without reporting progress.
    pub(super) fn index_texts(
        &self,
        documents: &DocumentTexts,
        options: &IndexOptions,
    ) -> Result<(SegmentReader, Novelty)> {
        let (monitor, mut words) = (ProgressMonitor::default(), Vocabulary::default());
        let batch = DocumentBatch::from_texts(documents, &options.tokenizer, &monitor, &mut words)?;
        self.index_batch(batch, options)
    }

    /// Must precede deriving new data from the segments, so that corruption does not propagate.
    pub(super) fn verify_checksum(&self) -> Result<()> {
        let file = self.unverified_file.as_ref();
        file.map_or(Ok(()), MappedFile::verify_checksum)
    }

    pub(super) fn alive_count(&self) -> usize {
        self.readers.iter().map(SegmentReader::alive_count).sum()
    }

    pub(super) fn id_count(&self) -> usize {
        let readers = self.readers.iter();
        readers.map(|reader| reader.segment.document_count()).sum()
    }

    /// Yields each segment with its base: the id of its first document.
    pub(super) fn iter_segments(&self) -> impl Iterator<Item = (usize, &SegmentReader)> + Clone {
        self.readers.iter().scan(0, |base, reader| {
            let next_base = *base + reader.segment.document_count();
            Some((std::mem::replace(base, next_base), reader))
        })
    }

    /// Returns the segment ordinal and the document of `id`.
    #[inline]
    pub(super) fn locate_id(&self, mut id: usize) -> (usize, usize) {
        let mut ordinal = 0;
        while id >= self.readers[ordinal].segment.document_count() {
            id -= self.readers[ordinal].segment.document_count();
            ordinal += 1;
        }
        (ordinal, id)
    }

    /// Returns the id of the alive document with `key`.
    pub(super) fn find_id(&self, key: &str) -> Option<usize> {
        self.iter_segments().find_map(|(base, reader)| {
            let document = reader.segment.keys.find_document(key)?;
            reader.is_alive(document).then_some(base + document)
        })
    }

    pub(super) fn require_id(&self, key: &str) -> Result<usize> {
        let unknown_key = || Error::UnknownKey { key: key.into() };
        self.find_id(key).ok_or_else(unknown_key)
    }

    #[inline]
    pub(super) fn key(&self, id: usize) -> &str {
        let (ordinal, document) = self.locate_id(id);
        self.readers[ordinal].segment.keys.get(document)
    }

    #[inline]
    pub(super) fn latent_vector(&self, id: usize) -> QuantizedRow<'_> {
        let (ordinal, document) = self.locate_id(id);
        self.readers[ordinal].vectors.latent.row(document)
    }

    /// Visits the segment ordinal and word id of each word of a stem class that occurs in an alive
    /// document. Returns the frequencies of the class.
    pub(super) fn for_each_class_member(
        &self,
        stem: StemHash,
        mut visit: impl FnMut(usize, usize),
    ) -> TermFrequencies {
        let mut total = TermFrequencies::default();
        for (ordinal, reader) in self.readers.iter().enumerate() {
            if let Some(class_id) = reader.segment.dictionary.find_class(stem) {
                total += reader.class_frequencies(class_id);
                let members = reader.segment.dictionary.class_members(class_id);
                members
                    .filter(|&word_id| reader.has_word(word_id))
                    .for_each(|word_id| visit(ordinal, word_id));
            }
        }
        total
    }

    /// Returns each class and language under which an alive document has exactly `word`.
    pub(super) fn find_indexed_stems(&self, word: &str) -> BTreeSet<(StemHash, Option<Language>)> {
        let entries = self.readers.iter().flat_map(|reader| {
            let words = &reader.segment.dictionary;
            let ids = words.find_word(word).filter(|&id| reader.has_word(id));
            ids.map(|id| (words.word_stem(id), words.languages.get(id)))
        });
        entries.collect()
    }

    /// `id` must be alive.
    pub(super) fn delete_document(&mut self, id: usize) {
        let (ordinal, document) = self.locate_id(id);
        // Rewriting the file is cheaper than committing more deletes than there are documents.
        if self.deleted_keys.len() >= self.alive_count() {
            self.deleted_keys = Arc::default();
        }
        Arc::make_mut(&mut self.deleted_keys)
            .push(self.readers[ordinal].segment.keys.get(document));
        self.readers[ordinal].delete_document(document);
    }

    /// Replaces the segments from `start` with one of their alive documents. Its impacts and vectors
    /// are recomputed, and no search result changes.
    pub(super) fn merge_from(&mut self, start: usize, options: &IndexOptions) -> Result<()> {
        let batch = collect_alive_documents(&self.readers[start..], &BTreeSet::new())?;
        let (merged, _) = self.index_batch(batch, options)?;
        self.readers.splice(start.., [merged]);
        Ok(())
    }
}
