//! Fold-in: converts forward-index records to weighted columns of stem classes, and projects them
//! onto a fitted model.

use std::iter::zip;

use super::{LatentModel, Novelty};
use crate::{
    CscBuilder, CscMatrix, Result, alloc,
    index::{
        QuantizedMatrix, QuantizedRowWriter, Segment, SegmentReader, SegmentTermVectors, StemHash,
        codec::forward_index::{BODY_SLOT, TITLE_SLOT},
        params::{self, SIMILARITY_LEAD_MULTIPLIER},
        segment,
    },
    limits::ABSENT_ID,
    matrix::TermWeights,
    parallel, real,
    util::SparseAccumulator,
};

/// Returns the ascending class ids of `document` with their counts for the sparse cosine. The lead
/// and the title are boosted, and stop words are dropped unless there are no other words.
/// `find_content_class` returns the class id of a word that is not a stop word.
fn count_classes(
    segment: &Segment,
    document: usize,
    find_content_class: impl Fn(usize) -> Option<u32>,
) -> Vec<(u32, u32)> {
    let mut counts = Vec::with_capacity(segment.max_entry_count(document));
    for keeps_stop_words in [false, true] {
        segment.for_each_entry(document, |entry| {
            let mut count = entry.count;
            if entry.slot < BODY_SLOT || entry.slot == TITLE_SLOT {
                count = count.saturating_mul(SIMILARITY_LEAD_MULTIPLIER);
            }
            let class_id = match keeps_stop_words {
                true => Some(segment.dictionary.class_id(entry.word_id) as u32),
                false => find_content_class(entry.word_id),
            };
            counts.extend(class_id.map(|id| (id, count)));
        });
        if !counts.is_empty() {
            break;
        }
    }
    segment::sum_duplicate_counts(&mut counts);
    counts
}

/// Returns the sparse vectors of a segment, building them on the first call.
pub(crate) fn get_term_vectors<'a>(
    model: &LatentModel,
    reader: &'a SegmentReader,
) -> Result<&'a SegmentTermVectors> {
    reader.vectors.sparse.get_or_try_init(|| {
        let segment = &*reader.segment;
        let weighter = SegmentWeighter::new(model, segment)?;
        let class_count = segment.dictionary.class_count();
        let find_class = |word_id: usize| {
            Some(weighter.class_ids[word_id]).filter(|&id| id as usize != class_count)
        };
        let blocks = parallel::try_map(segment.partition_documents(), |documents| {
            let mut counts = CscBuilder::new(class_count);
            for column in documents.map(|document| count_classes(segment, document, find_class)) {
                counts.reserve(column.len())?;
                counts.push_column(column);
            }
            weighter.weights.apply(&counts.build())
        })?;
        SegmentTermVectors::new(CscMatrix::concatenate(class_count, blocks)?)
    })
}

/// Returns one column of [`get_term_vectors`] by ascending stem hash, without building the others.
pub(crate) fn get_sparse_vector(
    model: &LatentModel,
    reader: &SegmentReader,
    document: usize,
) -> Vec<(StemHash, f32)> {
    let dictionary = &reader.segment.dictionary;
    if let Some(vectors) = reader.vectors.sparse.get() {
        return vectors.stem_entries(dictionary, document).collect();
    }
    let counts = count_classes(&reader.segment, document, |word_id| {
        let class_id = dictionary.class_id(word_id);
        (!dictionary.class_stem(class_id).is_stop_word()).then_some(class_id as u32)
    });
    let to_stem = |&(id, _): &(u32, u32)| dictionary.class_stem(id as usize);
    let get_weight = |stem| model.global_weight(model.find_term(stem));
    let stems = counts.iter().map(to_stem);
    let mut column = Vec::from_iter(counts.iter().map(|entry| f64::from(entry.1)));
    TermWeights::from_global_weights(stems.clone().map(get_weight).collect())
        .apply_to_column(&Vec::from_iter(0..counts.len() as u32), &mut column);
    stems.zip(column.iter().map(|&x| x as f32)).collect()
}

/// Applies a model's weights to the documents of one segment.
pub(crate) struct SegmentWeighter<'a> {
    segment: &'a Segment,
    /// The class id of each word, or the class count for a stop word.
    class_ids: Vec<u32>,
    weights: TermWeights,
    /// The model's term for each class, or [`ABSENT_ID`].
    class_terms: Vec<u32>,
    term_count: usize,
}

impl<'a> SegmentWeighter<'a> {
    pub(crate) fn new(model: &LatentModel, segment: &'a Segment) -> Result<Self> {
        let dictionary = &segment.dictionary;
        let class_count = dictionary.class_count();
        let stems = (0..class_count).map(|id| dictionary.class_stem(id));
        let stop_flags = alloc::collect(stems.map(StemHash::is_stop_word))?;
        let get_class_id = |word_id| match dictionary.class_id(word_id) {
            id if stop_flags[id] => class_count as u32,
            id => id as u32,
        };
        // The smaller of the two sets of stems is looked up in the larger.
        let mut class_terms = alloc::filled(ABSENT_ID, class_count)?;
        for index in 0..class_count.min(model.stems.len()) {
            let pair = match class_count < model.stems.len() {
                true => Some(index).zip(model.find_term(dictionary.class_stem(index))),
                false => dictionary
                    .find_class(model.term_stem(index))
                    .zip(Some(index)),
            };
            pair.inspect(|&(class_id, term)| class_terms[class_id] = term as u32);
        }
        let weight =
            |&term: &u32| model.global_weight((term != ABSENT_ID).then_some(term as usize));
        let global_weights = alloc::collect(class_terms.iter().map(weight))?;
        Ok(Self {
            segment,
            class_ids: alloc::collect((0..dictionary.word_count()).map(get_class_id))?,
            weights: TermWeights::from_global_weights(global_weights),
            class_terms,
            term_count: model.stems.len(),
        })
    }

    /// Allocates one thread's sparse accumulator for [`weight_documents`](Self::weight_documents).
    pub(crate) fn allocate_accumulator(&self) -> Result<SparseAccumulator<u32>> {
        SparseAccumulator::new(self.class_terms.len() + 1)
    }

    /// Returns classes × `documents` for the latent model: unboosted counts, without stop words.
    ///
    /// The rows of a column are unsorted, in order of first occurrence. Sorting them would reorder
    /// floating-point sums, and so change the saved vectors.
    pub(crate) fn weight_documents(
        &self,
        documents: impl Iterator<Item = usize>,
        accumulator: &mut SparseAccumulator<u32>,
    ) -> Result<CscMatrix<f32>> {
        let class_count = self.class_terms.len();
        let mut counts = CscBuilder::new(class_count);
        for document in documents {
            self.segment.for_each_entry(document, |entry| {
                let sum = accumulator.entry(self.class_ids[entry.word_id]);
                *sum = sum.saturating_add(entry.count);
            });
            counts.reserve(accumulator.indices().len())?;
            let entries = accumulator.drain();
            counts.push_column(entries.filter(|&(id, _)| id as usize != class_count));
        }
        self.weights.apply(&counts.build_unsorted())
    }

    /// Maps the rows of `matrix` from classes to terms, dropping out-of-vocabulary classes. Each
    /// column keeps its `max_entry_count` largest entries, and any ties.
    pub(super) fn restrict_to_terms(&self, matrix: &mut CscMatrix<f32>, max_entry_count: usize) {
        let (mut min_weights, mut weight_bits) = (vec![0.0; matrix.column_count()], Vec::new());
        for (min_weight, (rows, weights)) in zip(&mut min_weights, matrix.columns()) {
            if rows.len() > max_entry_count {
                let terms = zip(rows, weights)
                    .filter(|(row, _)| self.class_terms[**row as usize] != ABSENT_ID);
                weight_bits.clear();
                weight_bits.extend(terms.map(|(_, weight)| weight.to_bits()));
                if let Some(excess) = weight_bits.len().checked_sub(max_entry_count) {
                    *min_weight = f32::from_bits(*weight_bits.select_nth_unstable(excess).1);
                }
            }
        }
        matrix.retain_entries(self.term_count, |column, row, weight| {
            *row = self.class_terms[*row as usize];
            (*row != ABSENT_ID) & (weight >= min_weights[column])
        });
    }
}

/// Returns the latent vectors of `segment` and its novelty.
pub(crate) fn fold_in_segment(
    model: &LatentModel,
    segment: &Segment,
) -> Result<(QuantizedMatrix, Novelty)> {
    const MIN_NORM: f32 = params::MIN_DOCUMENT_COVERAGE as f32;
    let (space, weighter) = (model.space()?, SegmentWeighter::new(model, segment)?);
    let tasks = segment.partition_documents();
    let new_accumulator = || weighter.allocate_accumulator();
    let blocks = parallel::try_map_with(tasks, new_accumulator, |accumulator, documents| {
        let mut matrix = weighter.weight_documents(documents, accumulator)?;
        let entry_count = matrix.entry_count();
        weighter.restrict_to_terms(&mut matrix, usize::MAX);
        let mut writer = QuantizedRowWriter::with_capacity(matrix.column_count(), model.rank())?;
        for mut vector in space.fold_in_all(&matrix)?.rows_mut() {
            let vector = vector.as_slice_mut().expect("the product is row-major");
            let is_inside = real::dot(vector, vector) > MIN_NORM * MIN_NORM;
            match is_inside {
                true => model.apply_singular_scaling(vector),
                false => vector.fill(0.0),
            }
            writer.push_direction(vector);
        }
        Ok((writer, [entry_count, entry_count - matrix.entry_count()]))
    })?;
    let (writers, counts): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
    let [entry_count, oov_count] =
        [0, 1].map(|i| counts.iter().map(|c| c[i]).sum::<usize>() as f64);
    let excess_count = oov_count - f64::from(model.expected_oov_rate) * entry_count;
    let novelty = Novelty {
        entry_count,
        excess_count,
    };
    let vectors = QuantizedMatrix::from_writers(writers, model.rank())?;
    Ok((vectors, novelty))
}
