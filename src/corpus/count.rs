//! Parallel term counting: texts to a vocabulary and raw counts, in a CSC matrix with sorted rows.
//!
//! Each worker claims batches of documents and counts them with its own local term ids. The
//! workers' vocabularies are then merged, and the batches are remapped into columns. Terms are
//! sorted and counts are integers, so the result does not depend on scheduling.

use std::{
    mem,
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    CscBuilder, CscMatrix, Error, ProgressMonitor, Result, Stage, Tokenizer, Vocabulary, alloc,
    limits::{self, ABSENT_ID},
    parallel::{self, take_prefix},
    tokenizer::{StemTable, TokenStream},
    util::SparseAccumulator,
    vocabulary::TermFrequencies,
};

/// The text size of one batch: about a millisecond of work.
const BATCH_BYTES: usize = 1 << 17;

/// The fixed cost of a document, as an equivalent text size.
const DOCUMENT_OVERHEAD_BYTES: usize = 32;

/// The output that counting retains. Each level includes the preceding ones.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum CountLevel {
    Terms,
    Counts,
    Stems,
}

/// Returns the vocabulary of `texts`, the stems if `level` has them, and the raw counts.
pub(crate) fn count_documents(
    tokenizer: &Tokenizer,
    texts: &[&str],
    monitor: &ProgressMonitor,
    level: CountLevel,
) -> Result<(Vocabulary, StemTable, CscMatrix<u32>)> {
    let counted = count_terms(tokenizer, texts, monitor, level)?;
    let counts = assemble_matrix(counted.vocabulary.len(), counted.workers, monitor)?;
    Ok((counted.vocabulary, counted.stems, counts))
}

/// Returns the raw counts of the terms of `vocabulary` in `texts`. Other terms are ignored.
pub(super) fn count_known_terms(
    tokenizer: &Tokenizer,
    vocabulary: &Vocabulary,
    texts: &[&str],
    monitor: &ProgressMonitor,
) -> Result<CscMatrix<u32>> {
    let remap = |mut counted: CountedTexts| {
        counted.remap_ids(&vocabulary.map_ids_from(&counted.vocabulary)?);
        Ok(counted.workers)
    };
    let results = count_in_parallel(tokenizer, texts, monitor, CountLevel::Counts, remap)?;
    let workers = results.into_iter().flatten().collect();
    assemble_matrix(vocabulary.len(), workers, monitor)
}

/// Counts `texts`, and merges the workers' results pairwise (a tree reduction).
pub(super) fn count_terms(
    tokenizer: &Tokenizer,
    texts: &[&str],
    monitor: &ProgressMonitor,
    level: CountLevel,
) -> Result<CountedTexts> {
    let mut results = count_in_parallel(tokenizer, texts, monitor, level, Ok)?;
    let text_count = texts.len() as u64;
    let report = || monitor.report(Stage::Counting, text_count, Some(text_count));
    while results.len() > 1 {
        let others = results.split_off(results.len().div_ceil(2));
        let pairs = Vec::from_iter(results.drain(..others.len()).zip(others));
        let merge_pair = |(a, b): (CountedTexts, _)| report().and_then(|()| a.merge(b));
        results.extend(parallel::try_map(pairs, merge_pair)?);
    }
    report()?;
    Ok(results.remove(0))
}

/// A vocabulary, and the unassembled counts of its documents.
pub(super) struct CountedTexts {
    pub(super) vocabulary: Vocabulary,
    pub(super) stems: StemTable,
    pub(super) workers: Vec<WorkerCounts>,
}

impl CountedTexts {
    /// Moves the counts of term `id` to row `new_ids[id]`, or drops them if that is [`ABSENT_ID`].
    pub(super) fn remap_ids(&mut self, new_ids: &[u32]) {
        for row in self.workers.iter_mut().flat_map(|worker| &mut worker.rows) {
            *row = new_ids.get(*row as usize).copied().unwrap_or(ABSENT_ID);
        }
    }

    fn merge(mut self, mut other: Self) -> Result<Self> {
        let (vocabulary, [new_ids, other_new_ids]) = self.vocabulary.merge(&other.vocabulary)?;
        self.remap_ids(&new_ids);
        other.remap_ids(&other_new_ids);
        self.workers.append(&mut other.workers);
        (self.vocabulary, self.stems) = (vocabulary, self.stems.merge(&other.stems)?);
        Ok(self)
    }
}

/// Counts `texts` on one or more workers, each of which passes its result to `finish`.
fn count_in_parallel<R: Send>(
    tokenizer: &Tokenizer,
    texts: &[&str],
    monitor: &ProgressMonitor,
    level: CountLevel,
    finish: impl Fn(CountedTexts) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    limits::check_shape(0, texts.len())?;
    let costs = (texts.iter()).map(|text| text.len() + DOCUMENT_OVERHEAD_BYTES);
    let text_batches = parallel::partition_by_weight(costs, BATCH_BYTES);
    let byte_count = (texts.iter()).fold(0, |sum, text| text.len().saturating_add(sum));
    let (done_count, first_error) = (AtomicU64::new(0), OnceLock::new());
    let total_count = Some(texts.len() as u64);
    // An error in one worker cancels the others.
    let report = || match first_error.get() {
        Some(_) => Err(Error::Cancelled),
        None => monitor.report(Stage::Counting, done_count.load(Relaxed), total_count),
    };
    let run_worker = |claimed: &mut dyn Iterator<Item = (usize, Range<usize>)>| {
        let mut counter = TermCounter::new(tokenizer, byte_count, level == CountLevel::Stems);
        let mut batches = Vec::new();
        report()?;
        for (index, documents) in claimed {
            let batch = counter.count_batch(&texts[documents], &report)?;
            done_count.fetch_add(batch.column_count() as u64, Relaxed);
            batches.extend((level >= CountLevel::Counts).then_some((index, batch)));
            report()?;
        }
        let (vocabulary, stems, rows) = counter.finish(&report)?;
        finish(CountedTexts {
            vocabulary,
            stems,
            workers: vec![WorkerCounts { batches, rows }],
        })
    };
    let tasks = text_batches.into_iter().enumerate();
    let results = parallel::fold_tasks(tasks.len(), tasks, |claimed| {
        let result = run_worker(claimed);
        result.map_err(|error| first_error.set(error)).ok()
    });
    let results: Option<Vec<R>> = results.into_iter().collect();
    results.ok_or_else(|| first_error.into_inner().expect("a worker failed"))
}

/// Counts documents, and accumulates each term's document and collection frequency.
struct TermCounter<'a> {
    stream: TokenStream<'a>,
    /// The counts of the current document.
    counts: SparseAccumulator<u32>,
    frequencies: Vec<TermFrequencies>,
    document_count: u64,
}

impl<'a> TermCounter<'a> {
    /// `byte_count` is the text size of all workers together.
    pub(super) fn new(tokenizer: &'a Tokenizer, byte_count: usize, record_stems: bool) -> Self {
        // Heaps' law (Heaps, 1978). Tables that start near their final size touch half the pages.
        let word_count = (8 * byte_count.isqrt()).min(byte_count / 4);
        let capacity = word_count.min(1 << 16).next_power_of_two();
        let mut stream = tokenizer.create_stream(capacity);
        if record_stems {
            stream.record_stems();
        }
        Self {
            stream,
            counts: SparseAccumulator::default(),
            frequencies: Vec::with_capacity(capacity),
            document_count: 0,
        }
    }

    /// Returns local ids × `texts`, with unsorted rows. `report` is called between the windows of a
    /// long text.
    fn count_batch(
        &mut self,
        texts: &[&str],
        report: &dyn Fn() -> Result<()>,
    ) -> Result<CscMatrix<u32>> {
        let (counts, frequencies) = (&mut self.counts, &mut self.frequencies);
        // Few texts have more than one distinct term per 4 bytes, so reallocation is rare.
        let capacity: usize = texts
            .iter()
            .map(|text| text.len().min(BATCH_BYTES) / 4)
            .sum();
        let mut batch = CscBuilder::with_capacity(0, texts.len(), capacity)?;
        for text in texts {
            let (mut token_count, mut is_first_window) = (0, true);
            self.stream.tokenize(text, &mut |tokens, interner| {
                if !mem::take(&mut is_first_window) {
                    report()?;
                }
                token_count += tokens.len() as u128;
                let (what, remedy) = ("tokens in one document", "split the document");
                limits::check_limit(what, token_count, u32::MAX as usize, remedy)?;
                interner.check_overflow()?;
                counts.extend_to(interner.len())?;
                tokens.iter().for_each(|&id| *counts.entry(id) += 1);
                Ok(())
            })?;
            batch.reserve(counts.indices().len())?;
            batch.push_column(counts.drain());
        }
        self.document_count += texts.len() as u64;
        let term_count = counts.values().len();
        alloc::extend_to(frequencies, term_count, TermFrequencies::default())?;
        batch.extend_rows(term_count);
        let batch = batch.build_unsorted();
        // A separate loop lets its cache misses overlap.
        let frequencies = &mut frequencies[..];
        for (&id, &count) in batch.row_idx().iter().zip(batch.values()) {
            frequencies[id as usize].doc_freq += 1;
            frequencies[id as usize].total_count += u64::from(count);
        }
        Ok(batch)
    }

    /// Returns the terms, the stems, and the vocabulary id (or [`ABSENT_ID`]) of each local id.
    fn finish(self, report: &dyn Fn() -> Result<()>) -> Result<(Vocabulary, StemTable, Vec<u32>)> {
        let stems = self.stream.build_stem_table(report)?;
        let interner = self.stream.interner();
        let ids = 0..self.frequencies.len() as u32;
        let term_ids = (ids.clone()).filter(|&id| self.frequencies[id as usize].doc_freq > 0);
        let sorted_ids = interner.sort_ids(term_ids, report)?;
        let get_term = |&id: &u32| (interner.get_str(id), self.frequencies[id as usize]);
        let terms = sorted_ids.iter().map(get_term);
        let max_bytes = ids.map(|id| interner.get_bytes(id).len()).sum();
        let vocabulary = Vocabulary::from_sorted(self.document_count, terms, max_bytes, report)?;
        let new_ids = alloc::invert_ids(&sorted_ids, self.frequencies.len())?;
        Ok((vocabulary, stems, new_ids))
    }
}

/// The batches that one worker counted.
pub(super) struct WorkerCounts {
    /// Each batch's position in the input, and its counts by local term id.
    batches: Vec<(usize, CscMatrix<u32>)>,
    /// The row of each local term id, or [`ABSENT_ID`].
    pub(super) rows: Vec<u32>,
}

/// Returns the matrix of `row_count` terms by all documents. `T` represents any count exactly.
pub(super) fn assemble_matrix<T: From<u32> + bytemuck::Pod + Send>(
    row_count: usize,
    mut workers: Vec<WorkerCounts>,
    monitor: &ProgressMonitor,
) -> Result<CscMatrix<T>> {
    let mut batches = Vec::new();
    for worker in &mut workers {
        let rows = &worker.rows[..];
        batches.extend((worker.batches.drain(..)).map(|(index, batch)| (batch, rows, index)));
    }
    batches.sort_unstable_by_key(|&(.., index)| index);

    let column_count: usize = batches.iter().map(|(batch, ..)| batch.column_count()).sum();
    let done_count = AtomicU64::new(0);
    let report = |increment: u64| {
        let done_count = done_count.fetch_add(increment, Relaxed) + increment;
        monitor.report(Stage::Sorting, done_count, Some(column_count as u64))
    };
    parallel::try_map(batches.iter_mut(), |(batch, rows, _)| {
        batch.retain_entries(row_count, |_, term, _| {
            *term = rows[*term as usize];
            *term != ABSENT_ID
        });
        report(0)
    })?;

    let (mut col_ptr, mut entry_count) = (alloc::with_capacity(column_count + 1)?, 0);
    col_ptr.push(0);
    for (batch, ..) in &batches {
        col_ptr.extend(batch.col_ptr()[1..].iter().map(|end| entry_count + end));
        entry_count += batch.entry_count() as u64;
    }
    let mut row_idx = alloc::zeroed(entry_count as usize)?;
    let mut values = alloc::zeroed(entry_count as usize)?;
    let (mut rows, mut counts) = (&mut row_idx[..], &mut values[..]);
    let tasks = batches.into_iter().map(|(batch, ..)| {
        let len = batch.entry_count();
        let output = (take_prefix(&mut rows, len), take_prefix(&mut counts, len));
        (batch, output)
    });
    parallel::try_map(tasks, |(batch, (rows, counts))| {
        sort_batch(&batch, rows, counts);
        report(batch.column_count() as u64)
    })?;
    Ok(CscMatrix::from_parts(row_count, (col_ptr, row_idx, values)))
}

/// Writes each document of `batch` to `rows` and `counts`, in ascending order of row.
fn sort_batch<T: From<u32>>(batch: &CscMatrix<u32>, rows: &mut [u32], counts: &mut [T]) {
    let (mut output, mut packed) = (rows.iter_mut().zip(counts), Vec::new());
    let pack_entry = |(&row, &count)| u64::from(row) << 32 | u64::from(count);
    for (rows, counts) in batch.columns() {
        packed.extend(rows.iter().zip(counts).map(pack_entry));
        packed.sort_unstable();
        for (entry, (row, count)) in packed.drain(..).zip(&mut output) {
            (*row, *count) = ((entry >> 32) as u32, T::from(entry as u32));
        }
    }
}
