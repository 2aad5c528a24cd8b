//! The similarity of two documents, from their sparse cosine s and their latent cosine l, and the
//! bounds on it that searches prune with. `latent_square` is always l · |l|.

use std::sync::Arc;

use crate::{
    Ranking, Result,
    cosine::ScaledNorm,
    index::{
        QuantizedQuery, SegmentReader, SegmentTermVectors, SegmentVectors, Snapshot, StemHash,
        latent::{get_sparse_vector, get_term_vectors},
        params::{self, COSINE_NOISE_FLOOR, MAX_CONFLICT_SIMILARITY, SIMILARITY_LATENT_WEIGHT},
    },
    real::sparse_dot,
    util::{SparseAccumulator, TopK},
};

/// `both_outside` is set if both documents lie outside the latent space.
#[inline(always)]
pub(super) fn combine_cosines(
    ranking: Ranking,
    sparse: f64,
    latent_square: f64,
    both_outside: bool,
) -> f64 {
    let is_noise = latent_square.abs() < COSINE_NOISE_FLOOR * COSINE_NOISE_FLOOR;
    let square = if is_noise { 0.0 } else { latent_square };
    match ranking {
        Ranking::Blended if !both_outside => sparse + SIMILARITY_LATENT_WEIGHT * (square - sparse),
        Ranking::Blended | Ranking::Lexical => sparse,
        Ranking::Latent => square.abs().sqrt().copysign(square),
    }
}

/// Returns the *markers* of a short document, which vectors omit as stop words: bit 0 for a
/// negation, and a bit for each letter that is a word.
pub(super) fn read_negation_and_label_bits(reader: &SegmentReader, document: usize) -> Option<u32> {
    let (segment, mut word_ids) = (&reader.segment, Vec::new());
    segment.for_each_entry(document, |entry| word_ids.push(entry.word_id));
    let to_bit = |word: &str| match word.as_bytes() {
        [letter @ b'a'..=b'z'] => 1 << (letter % 32),
        _ => u32::from(word.ends_with("n't") || params::NEGATIONS.contains(&word)),
    };
    let words = word_ids.iter().map(|&id| segment.dictionary.word(id));
    let is_short = word_ids.len() <= params::MAX_MARKED_WORD_COUNT;
    is_short.then(|| words.fold(0, |set, word| set | to_bit(word)))
}

/// Returns the minimum upper bound with which a positive score could enter `top`. Under `Latent`,
/// bounds are squared.
pub(super) fn compute_bound_threshold(ranking: Ranking, top: &TopK) -> f32 {
    let mut threshold = top.threshold().max(0.0) as f32;
    if ranking == Ranking::Latent {
        threshold *= threshold;
    }
    (threshold * (1.0 - 4.0 * f32::EPSILON)).max(f32::MIN_POSITIVE)
}

/// Returns the factor that makes an `f32` sum of `term_count` products an upper bound on s.
pub(super) fn rounding_error_factor(term_count: usize) -> f64 {
    const ERROR_PER_TERM: f64 = 2e-7;
    const EXTRA_TERM_COUNT: usize = 8;
    1.0 + ERROR_PER_TERM * (term_count + EXTRA_TERM_COUNT) as f64
}

/// The dot product of two vectors with ascending stem hashes.
pub(super) fn compute_stem_dot(a: &[(StemHash, f32)], b: &[(StemHash, f32)]) -> f64 {
    let multiply = |i: usize, j: usize| f64::from(a[i].1) * f64::from(b[j].1);
    sparse_dot((a, b), |a, b| (a.0, b.0), multiply)
}

/// The document that others are compared with.
pub(crate) struct ExampleDocument {
    /// Its id, if it is indexed.
    pub(super) id: Option<usize>,
    /// Its sparse vector, by ascending stem hash.
    pub(super) terms: Vec<(StemHash, f32)>,
    norm: ScaledNorm,
    pub(super) latent: QuantizedQuery,
    markers: Option<u32>,
    /// Its latent vector as stored: row `document` of `vectors`.
    vectors: Arc<SegmentVectors>,
    document: usize,
}

impl ExampleDocument {
    /// `reader` need not belong to `snapshot`.
    pub(crate) fn new(snapshot: &Snapshot, reader: &SegmentReader, document: usize) -> Self {
        let terms = get_sparse_vector(&snapshot.model, reader, document);
        let weights = Vec::from_iter(terms.iter().map(|entry| entry.1));
        Self {
            id: None,
            terms,
            norm: ScaledNorm::from_values(&weights, 0.0),
            latent: QuantizedQuery::from_row(reader.vectors.latent.row(document)),
            markers: read_negation_and_label_bits(reader, document),
            vectors: reader.vectors.clone(),
            document,
        }
    }

    pub(crate) fn from_id(snapshot: &Snapshot, id: usize) -> Self {
        let (ordinal, document) = snapshot.locate_id(id);
        let mut example = Self::new(snapshot, &snapshot.readers[ordinal], document);
        example.id = Some(id);
        example
    }

    pub(crate) fn compute_similarity(&self, other: &Self, ranking: Ranking) -> f64 {
        let dot = compute_stem_dot(&self.terms, &other.terms);
        let other_row = other.vectors.latent.row(other.document);
        let latent_square = self.latent.signed_squared_cosine(other_row);
        let both_outside = self.latent.is_zero() && other_row.is_zero();
        let sparse = self.norm.cosine(other.norm, dot);
        let score = combine_cosines(ranking, sparse, latent_square, both_outside);
        self.cap_conflict(ranking, score, || other.markers)
    }

    /// Caps `score` if only one document is negated, or each has a marker that the other lacks.
    #[inline]
    fn cap_conflict(&self, ranking: Ranking, score: f64, read: impl Fn() -> Option<u32>) -> f64 {
        let is_high = score > MAX_CONFLICT_SIMILARITY && ranking != Ranking::Latent;
        let conflicts = |a: u32, b: u32| (a ^ b) & 1 == 1 || a & !b != 0 && b & !a != 0;
        match is_high && (self.markers).is_some_and(|a| read().is_some_and(|b| conflicts(a, b))) {
            true => MAX_CONFLICT_SIMILARITY,
            false => score,
        }
    }

    /// The coefficients of s and of l² in an upper bound on its similarity with any document.
    pub(super) fn bound_coefficients(&self, ranking: Ranking) -> (f32, f32) {
        const LATENT_WEIGHT: f32 = SIMILARITY_LATENT_WEIGHT as f32;
        match (ranking, self.latent.is_zero()) {
            (Ranking::Blended, false) => (1.0 - LATENT_WEIGHT, LATENT_WEIGHT),
            (Ranking::Blended | Ranking::Lexical, _) => (1.0, 0.0),
            (Ranking::Latent, is_outside) => (0.0, f32::from(!is_outside)),
        }
    }
}

/// Scores the documents of one segment against an [`ExampleDocument`].
#[derive(Clone, Copy)]
pub(super) struct SimilarityScorer<'a> {
    /// The id of the segment's first document.
    pub(super) base: usize,
    pub(super) reader: &'a SegmentReader,
    pub(super) vectors: &'a SegmentTermVectors,
    pub(super) ranking: Ranking,
}

impl<'a> SimilarityScorer<'a> {
    /// Builds the sparse vectors of the segment, unless they are cached.
    pub(super) fn new(
        snapshot: &Snapshot,
        (base, reader): (usize, &'a SegmentReader),
        ranking: Ranking,
    ) -> Result<Self> {
        Ok(Self {
            base,
            reader,
            vectors: get_term_vectors(&snapshot.model, reader)?,
            ranking,
        })
    }

    /// Returns one scorer per segment.
    pub(super) fn from_snapshot(snapshot: &'a Snapshot, ranking: Ranking) -> Result<Vec<Self>> {
        let segments = snapshot.iter_segments();
        segments.map(|s| Self::new(snapshot, s, ranking)).collect()
    }

    /// Allocates an accumulator of dot products that serves any of `scorers`.
    pub(super) fn allocate_accumulator(scorers: &[Self]) -> Result<SparseAccumulator<f32>> {
        SparseAccumulator::new(scorers.iter().map(Self::document_count).max().unwrap_or(0))
    }

    pub(super) fn max_class_count(scorers: &[Self]) -> usize {
        let class_counts = scorers
            .iter()
            .map(|scorer| scorer.vectors.max_weights.len());
        class_counts.max().unwrap_or(0)
    }

    pub(super) fn document_count(&self) -> usize {
        self.vectors.norms.len()
    }

    /// Returns the ascending class ids of the terms of `example` in this segment, with weights.
    pub(super) fn resolve_terms(&self, example: &ExampleDocument) -> Vec<(u32, f32)> {
        if Arc::ptr_eq(&example.vectors, &self.reader.vectors) {
            let (class_ids, weights) = self.vectors.by_document.column(example.document);
            return Vec::from_iter(class_ids.iter().copied().zip(weights.iter().copied()));
        }
        let dictionary = &self.reader.segment.dictionary;
        let resolve = |&(stem, weight)| Some((dictionary.find_class(stem)? as u32, weight));
        Vec::from_iter(example.terms.iter().filter_map(resolve))
    }

    /// The first document whose id is at least `min_id`, or the document count.
    pub(super) fn first_document(&self, min_id: usize) -> usize {
        min_id.saturating_sub(self.base).min(self.document_count())
    }

    /// The `latent_square` of `document`, or 0 if the ranking ignores it.
    #[inline(always)]
    pub(super) fn latent_square(&self, example: &ExampleDocument, document: usize) -> f64 {
        if self.ranking == Ranking::Lexical {
            return 0.0;
        }
        let row = self.reader.vectors.latent.row(document);
        example.latent.signed_squared_cosine(row)
    }

    /// Returns the similarity, given the sparse `dot` product. It is 0 for a deleted document and
    /// for the example itself.
    #[inline]
    pub(super) fn score_document(
        &self,
        example: &ExampleDocument,
        document: usize,
        dot: f64,
        latent_square: f64,
    ) -> f64 {
        if Some(self.base + document) == example.id || !self.reader.is_alive(document) {
            return 0.0;
        }
        let sparse = example.norm.cosine(self.vectors.norms[document], dot);
        let both_outside =
            example.latent.is_zero() && self.reader.vectors.latent.row(document).is_zero();
        let score = combine_cosines(self.ranking, sparse, latent_square, both_outside);
        example.cap_conflict(self.ranking, score, || {
            read_negation_and_label_bits(self.reader, document)
        })
    }
}
