//! Fits the latent model, at a cost that is bounded for any collection size.
//!
//! Ranking needs the dominant subspace but no exact singular vector. The fit therefore runs a few
//! steps of randomized subspace iteration (Halko, Martinsson and Tropp, 2011) on the most frequent
//! stem classes and the largest entries of a sample of the documents.

use std::cmp::Reverse;

use super::{LatentModel, fold_in::SegmentWeighter};
use crate::{
    CscMatrix, ProgressMonitor, Result, Stage, TermDocMatrix, alloc,
    index::{
        BitPackedArray, QuantizedMatrix, QuantizedRowWriter, SegmentReader,
        params::{self, FIT_SAMPLE_SIZE, MAX_LATENT_TERM_COUNT, MIN_LATENT_DOC_FREQ},
    },
    matrix::compute_power_idf,
    parallel, svd,
};

const DOCUMENTS_PER_TASK: usize = 256;
/// 2³² / φ.
const GOLDEN_RATIO_MULTIPLIER: u32 = 0x9e37_79b9;

/// Fits at most `k` factors to the alive documents of `readers`.
pub(crate) fn fit_model(
    readers: &[SegmentReader],
    k: usize,
    monitor: &ProgressMonitor,
) -> Result<LatentModel> {
    monitor.report(Stage::Fitting, 0, None)?;
    let document_count = readers.iter().map(SegmentReader::alive_count).sum();
    let mut model = select_terms(readers, document_count, k)?;
    let sample = sample_documents(&model, readers, document_count, k)?;
    let mut writer = QuantizedRowWriter::with_capacity(sample.row_count(), k.min(document_count))?;
    let mut singular_values = Vec::new();
    if sample.values().is_empty() {
        (0..sample.row_count()).for_each(|_| writer.push_scaled(&[]));
    } else {
        let multiplier = (params::FIT_REFERENCE_RANK / k).clamp(1, params::MAX_FIT_STEP_MULTIPLIER);
        let step_count = params::FIT_STEP_COUNT * multiplier;
        let factors =
            svd::approximate_svd(&TermDocMatrix::from_csc(sample), k, step_count, monitor)?;
        for row in factors.term_vectors.rows() {
            writer.push_scaled(row.to_slice().expect("U is row-major"));
        }
        singular_values = factors.singular_values.to_vec();
    }
    let term_vectors = QuantizedMatrix::from_writers(vec![writer], singular_values.len())?;
    model.set_factors(term_vectors, singular_values);
    Ok(model)
}

/// Returns a model that has terms and global weights, but no factors.
fn select_terms(readers: &[SegmentReader], document_count: usize, k: usize) -> Result<LatentModel> {
    let class_counts = readers.iter().map(|r| r.segment.dictionary.class_count());
    let mut terms = alloc::with_capacity(class_counts.sum())?;
    for reader in readers {
        let dictionary = &reader.segment.dictionary;
        let classes = (0..dictionary.class_count()).map(|id| (dictionary.class_stem(id), id));
        let content = classes.filter(|(stem, _)| !stem.is_stop_word());
        terms.extend(content.map(|(stem, id)| (stem, reader.class_frequencies(id).doc_freq)));
    }
    terms.sort_by_key(|&(stem, _)| stem);
    terms.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
        next.0 == kept.0
    });
    let entry_count: u64 = terms.iter().map(|&(_, df)| df).sum();

    // Classes with df = 1 are half of a vocabulary and link no documents. They are kept only if
    // there is a factor for every document.
    let is_truncated = k < document_count;
    let min_df = if is_truncated { MIN_LATENT_DOC_FREQ } else { 1 };
    terms.retain(|&(_, df)| df >= min_df);
    if terms.len() > MAX_LATENT_TERM_COUNT {
        terms.select_nth_unstable_by_key(MAX_LATENT_TERM_COUNT, |&(stem, df)| (Reverse(df), stem));
        terms.truncate(MAX_LATENT_TERM_COUNT);
        terms.sort_unstable();
    }
    // Good-Turing (leave-one-out) estimate: without its document, a term at `min_df` would be out
    // of vocabulary.
    let doc_freqs = terms.iter().map(|&(_, df)| df);
    let in_vocabulary_count: u64 = doc_freqs.clone().filter(|&df| df > min_df).sum();
    let to_weight = |df| (compute_power_idf(df, document_count as u64) as f32).to_bits();
    let weights = Vec::from_iter(doc_freqs.chain([1]).map(to_weight));
    Ok(LatentModel {
        stems: BitPackedArray::new(terms.iter().map(|(stem, _)| stem.0))?,
        weights: BitPackedArray::new(weights.into_iter())?,
        expected_oov_rate: 1.0 - in_vocabulary_count as f32 / entry_count.max(1) as f32,
        ..LatentModel::default()
    })
}

/// Returns terms × sampled documents. The golden-ratio sequence samples evenly and aperiodically.
fn sample_documents(
    model: &LatentModel,
    readers: &[SegmentReader],
    document_count: usize,
    k: usize,
) -> Result<CscMatrix<f32>> {
    let sample_size = FIT_SAMPLE_SIZE.max(params::FIT_SAMPLE_SIZE_PER_FACTOR * k) as u64;
    let threshold = (sample_size << 32) / document_count.max(1) as u64;
    let mut draws = (0u32..).map(|i| u64::from(i.wrapping_mul(GOLDEN_RATIO_MULTIPLIER)));
    let entry_budget = params::FIT_ENTRIES_PER_DOCUMENT * FIT_SAMPLE_SIZE;
    let max_entry_count = entry_budget / document_count.clamp(1, FIT_SAMPLE_SIZE);
    let mut blocks = Vec::new();
    for reader in readers {
        let is_sampled = |_: &usize| draws.next().is_some_and(|draw| draw < threshold);
        let sampled = Vec::from_iter(reader.alive_documents().filter(is_sampled));
        let weighter = SegmentWeighter::new(model, &reader.segment)?;
        blocks.extend(parallel::try_map_with(
            sampled.chunks(DOCUMENTS_PER_TASK),
            || weighter.allocate_accumulator(),
            |accumulator, task| {
                let mut matrix = weighter.weight_documents(task.iter().copied(), accumulator)?;
                weighter.restrict_to_terms(&mut matrix, max_entry_count);
                Ok(matrix)
            },
        )?);
    }
    CscMatrix::concatenate(model.stems.len(), blocks)
}
