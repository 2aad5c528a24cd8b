//! Encodes a batch as a segment: scores each document, then inverts the impacts by transposition.
//! For a merge or a rebuild, it also reads segments back from their forward indexes.

use std::collections::BTreeSet;

use super::{
    DocumentBatch, KeyTable, Segment, SegmentReader, TASK_SIZE,
    bm25f::{COUNT_SHIFT, FIRST_OF_CLASS, FieldLengths, ImpactScorer},
};
use crate::{
    CscBuilder, CscMatrix, Result, alloc,
    format::ensure_valid,
    index::{
        BitPackedArray, ByteSliceArray, ByteSliceWriter, LanguageColumn, StemClassifier, StemHash,
        TermDictionary,
        codec::{
            forward_index::{self, TITLE_SLOT},
            postings,
        },
    },
    limits::{self, ABSENT_ID},
    parallel,
};

const WORDS_PER_STEMMING_TASK: usize = 1 << 11;

/// Impacts are normalized by `reference_lengths`, or by the lengths of `batch` if that is `None`.
pub(crate) fn build_segment(
    mut batch: DocumentBatch,
    classifier: &StemClassifier,
    reference_lengths: Option<&FieldLengths>,
    field_weights: &[f64],
) -> Result<Segment> {
    let word_languages = batch.split_words_by_language()?;
    let (word_count, slot_count) = (batch.words.len(), batch.slot_count);
    let is_classified = batch.word_stems.len() == word_count;
    alloc::extend_to(&mut batch.word_stems, word_count, StemHash::default())?;
    let tasks = batch.word_stems.chunks_mut(WORDS_PER_STEMMING_TASK);
    parallel::for_each(tasks.enumerate(), |(task, stems)| {
        for (id, stem) in (task * WORDS_PER_STEMMING_TASK..).zip(stems) {
            let language = word_languages.get(id).copied().flatten();
            if !is_classified || language.is_some() {
                *stem = classifier.classify_word(batch.words[id], language);
            }
        }
    });
    let keys = KeyTable::new(&batch.keys)?;
    let given_languages =
        LanguageColumn::new(&alloc::collect(batch.languages.iter().map(|l| l.given))?)?;
    let foreign_languages =
        LanguageColumn::new(&alloc::collect(batch.languages.iter().map(|l| l.foreign))?)?;
    let dictionary = TermDictionary::new(&batch.words, &batch.word_stems, &word_languages)?;
    let class_ids = alloc::collect((0..word_count).map(|id| dictionary.class_id(id) as u32))?;

    let get_slots = |document| document * slot_count..(document + 1) * slot_count;
    let sizes = (0..keys.len()).map(|document| batch.counts.entry_range(get_slots(document)).len());
    let tasks = parallel::partition_by_weight(sizes, TASK_SIZE);
    let lengths = parallel::map(tasks.clone(), |task| FieldLengths::from_batch(&batch, task));
    let field_lengths = FieldLengths::from_sum(&lengths);
    let reference_lengths = reference_lengths.unwrap_or(&field_lengths);
    let new_scorer = || ImpactScorer::new(&batch, &class_ids, reference_lengths, field_weights);
    let blocks = parallel::try_map_with(tasks, new_scorer, |scorer, documents| {
        let slots = documents.start * slot_count..documents.end * slot_count;
        let entry_count = batch.counts.entry_range(slots).len();
        let mut payloads = CscBuilder::with_capacity(word_count, documents.len(), entry_count)?;
        let mut records = ByteSliceWriter::default();
        for document in documents {
            forward_index::write_record(&batch.counts, get_slots(document), &mut records)?;
            scorer.score_document(document, |id, payload| payloads.push_entry(id, payload));
            payloads.finish_columns(payloads.column_count() + 1);
        }
        Ok((records, payloads.build_unsorted()))
    })?;
    let (records, payloads): (_, Vec<_>) = blocks.into_iter().unzip();
    let forward_index = ByteSliceArray::from_writers(records)?;
    drop(batch);

    let inverted = CscMatrix::concatenate(word_count, payloads)?.transpose()?;
    let (postings, [doc_freqs, collection_freqs]) = encode_postings(&inverted, &dictionary)?;
    Ok(Segment {
        keys,
        given_languages,
        foreign_languages,
        dictionary,
        slot_count,
        field_lengths,
        forward_index,
        postings,
        doc_freqs,
        collection_freqs,
    })
}

/// Encodes `inverted`, a documents × words matrix of payloads. Also returns the document and
/// collection frequencies of the stem classes.
fn encode_postings(
    inverted: &CscMatrix<u32>,
    dictionary: &TermDictionary,
) -> Result<(ByteSliceArray, [BitPackedArray; 2])> {
    let blocks = parallel::try_map(inverted.partition_columns(TASK_SIZE), |word_ids| {
        let mut writer = ByteSliceWriter::default();
        let mut word_freqs = alloc::with_capacity(word_ids.len())?;
        for (documents, payloads) in word_ids.map(|id| inverted.column(id)) {
            postings::write_postings(documents, payloads, &mut writer)?;
            let flagged = payloads.iter().filter(|&bits| bits & FIRST_OF_CLASS != 0);
            let counts = payloads.iter().map(|bits| u64::from(bits >> COUNT_SHIFT));
            word_freqs.push([flagged.count() as u64, counts.sum()]);
        }
        Ok((writer, word_freqs))
    })?;
    let (writers, word_freqs): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
    let mut class_freqs = alloc::zeroed::<[u64; 2]>(dictionary.class_count())?;
    for (word_id, [doc_freq, collection_freq]) in word_freqs.into_iter().flatten().enumerate() {
        let sums = &mut class_freqs[dictionary.class_id(word_id)];
        *sums = [sums[0] + doc_freq, sums[1] + collection_freq];
    }
    let max_freq = u64::from(u32::MAX);
    let pack = |i: usize| BitPackedArray::new(class_freqs.iter().map(|sums| sums[i].min(max_freq)));
    Ok((ByteSliceArray::from_writers(writers)?, [pack(0)?, pack(1)?]))
}

/// For each segment, the merged id of each of its words, or [`ABSENT_ID`].
type WordIdMaps = Vec<Vec<u32>>;

/// Returns the alive documents of `readers` in order, except those whose id is in `excluded_ids`.
pub(crate) fn collect_alive_documents<'a>(
    readers: &'a [SegmentReader],
    excluded_ids: &BTreeSet<usize>,
) -> Result<DocumentBatch<'a>> {
    let (words, word_stems, id_maps) = merge_dictionaries(readers)?;
    let slot_counts = readers.iter().map(|reader| reader.segment.slot_count);
    let slot_count = slot_counts.fold(TITLE_SLOT, usize::max);
    let mut keys = alloc::with_capacity(readers.iter().map(SegmentReader::alive_count).sum())?;
    let (mut languages, mut tasks) = (alloc::with_capacity(keys.capacity())?, Vec::new());
    let (mut ids, mut excluded) = (0.., excluded_ids.iter().copied().peekable());
    for (reader, id_map) in readers.iter().zip(&id_maps) {
        for range in reader.segment.partition_documents() {
            let kept = (range.zip(&mut ids))
                .filter(|(i, id)| excluded.next_if_eq(id).is_none() && reader.is_alive(*i));
            let documents = Vec::from_iter(kept.map(|(document, _)| document));
            keys.extend(documents.iter().map(|&i| reader.segment.keys.get(i)));
            languages.extend(documents.iter().map(|&i| reader.segment.language(i)));
            tasks.push((reader, id_map, documents));
        }
    }
    let blocks = parallel::try_map(tasks, |(reader, id_map, documents)| {
        let mut block = CscBuilder::new(words.len());
        for document in documents {
            block.reserve(reader.segment.max_entry_count(document))?;
            let first_column = block.column_count();
            reader.segment.for_each_entry(document, |entry| {
                block.finish_columns(first_column + entry.slot);
                block.push_entry(id_map[entry.word_id], entry.count);
            });
            block.finish_columns(first_column + slot_count);
        }
        // A damaged file can give invalid rows.
        let block = block.build_unsorted();
        ensure_valid!(
            !block.row_idx().contains(&ABSENT_ID),
            "forward index contains a word whose document frequency is 0"
        );
        ensure_valid!(
            block
                .columns()
                .all(|(ids, _)| ids.is_sorted_by(|a, b| a < b)),
            "forward-index record contains a word in two languages"
        );
        Ok(block)
    })?;
    let counts = CscMatrix::concatenate(words.len(), blocks)?;
    let mut batch = DocumentBatch {
        keys,
        languages,
        words,
        word_stems,
        slot_count,
        counts,
    };
    if !excluded_ids.is_empty() {
        batch.drop_unused_words()?;
    }
    Ok(batch)
}

/// Returns the sorted words that occur in alive documents, their stem classes, and their new ids.
/// The class is that of the collection's language, or zero if the word occurs only in others.
fn merge_dictionaries(readers: &[SegmentReader]) -> Result<(Vec<&str>, Vec<StemHash>, WordIdMaps)> {
    let dictionaries = Vec::from_iter(readers.iter().map(|reader| &reader.segment.dictionary));
    let capacity = dictionaries.iter().map(|words| words.word_count()).sum();
    let (mut entries, mut id_maps) = (alloc::with_capacity(capacity)?, Vec::new());
    for (ordinal, (reader, dictionary)) in readers.iter().zip(&dictionaries).enumerate() {
        let (word_count, start) = (dictionary.word_count(), entries.len());
        let word_ids = (0..word_count).filter(|&id| reader.has_word(id));
        entries.extend(word_ids.map(|id| (dictionary.word(id), ordinal as u32, id as u32)));
        let get_language = |id: u32| dictionary.languages.get(id as usize);
        ensure_valid!(
            entries[start..].is_sorted_by(
                |a, b| a.0 < b.0 || a.0 == b.0 && get_language(a.2) < get_language(b.2)
            ),
            "the {word_count} words of segment {ordinal} are not strictly ascending"
        );
        id_maps.push(alloc::filled(ABSENT_ID, word_count)?);
    }
    // Unlike the unstable sort, the stable one merges presorted runs.
    entries.sort_by_key(|entry| entry.0);
    let mut words = alloc::with_capacity(capacity)?;
    let mut word_stems = alloc::with_capacity(capacity)?;
    for (word, ordinal, id) in entries {
        if words.last() != Some(&word) {
            words.push(word);
            word_stems.push(StemHash::default());
        }
        let dictionary = dictionaries[ordinal as usize];
        let stem = &mut word_stems[words.len() - 1];
        if *stem == StemHash::default() && dictionary.languages.get(id as usize).is_none() {
            *stem = dictionary.word_stem(id as usize);
        }
        id_maps[ordinal as usize][id as usize] = words.len() as u32 - 1;
    }
    limits::check_shape(words.len(), 0)?;
    Ok((words, word_stems, id_maps))
}
