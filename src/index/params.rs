//! Every tuned constant that affects results, by stage. `docs/ranking.md` has the formulas.
//!
//! Constants that affect only speed or layout, such as block and task sizes, are beside their code.

// ---- BM25F ----

/// Length in words of the *lead*: the start of an untitled text, scored as an extra field.
pub const LEAD_WORD_COUNT: usize = 8;
/// Length in words of the *head*: the start of the lead.
pub const HEAD_WORD_COUNT: usize = 3;
/// A longer run without whitespace, such as a URL or an unsegmented clause, ends the lead.
pub const MAX_LEAD_WORD_BYTES: usize = 64;
/// Term frequency saturation, k₁.
pub const BM25_K1: f32 = 1.15;
/// Length normalization, b, of the body.
pub const BM25_B_BODY: f32 = 0.62;
/// Length normalization, b, of the lead and of each extra field.
pub const BM25_B_SHORT_FIELD: f32 = 1.0;
/// Field weight of the lead. The body has 1.
pub const LEAD_WEIGHT: f32 = 1.5;
/// Field weight of the title, unless the caller sets field weights.
pub const DEFAULT_TITLE_WEIGHT: f32 = 3.0;
/// Added to the saturated term frequency of a word in the head.
pub const HEAD_BONUS: f32 = 0.08;
/// Weight of the saturated title frequency, which is added likewise.
pub const TITLE_BONUS: f32 = 0.8;
/// Weight in a word's term frequency of the other words of its stem class.
pub const STEM_CLASS_TF_WEIGHT: f32 = 0.6;
/// Pseudocount in the numerator and denominator of the IDF.
pub const IDF_SMOOTHING: f64 = 0.5;
/// Exponent of the mean term frequency, cf / df, in a term's weight: topical words repeat.
pub const BURSTINESS_EXPONENT: f64 = 0.5;
/// Prior of the mean term frequency.
pub const BURSTINESS_PRIOR_TF: f64 = 1.5;
/// Strength of that prior, in documents.
pub const BURSTINESS_PRIOR_DOCUMENT_COUNT: f64 = 5.0;

// ---- Query analysis. An ordinary token has boost 1. ----

/// Boost of a stop word.
pub const STOP_WORD_BOOST: f64 = 0.2;
/// Boost of a compound token such as `e-mail`, in addition to its parts.
pub const COMPOUND_BOOST: f64 = 0.4;
/// Boost of an indexed identifier such as `BufReader`, in addition to its subwords.
pub const IDENTIFIER_BOOST: f64 = 1.5;
/// Boost of the concatenation of two adjacent tokens.
pub const CONCATENATION_BOOST: f64 = 0.1;
/// A stop word is dropped if its document frequency exceeds the document count divided by this.
pub const STOP_WORD_CUTOFF_DIVISOR: u64 = 10;
/// Lower bound of that cutoff, in documents.
pub const MIN_STOP_WORD_CUTOFF: u64 = 100;

// ---- Query expansion. The word as typed has weight 1. ----

/// Weight of another word of the stem class.
pub const STEM_VARIANT_WEIGHT: f64 = 0.9;
/// Weight of an unaccented variant of a word that was typed with accents.
pub const UNACCENTED_VARIANT_WEIGHT: f64 = 0.7;
/// Further factor for a variant that is indexed as a subword of an identifier.
pub const SUBWORD_VARIANT_WEIGHT: f64 = 0.7;
/// Interchangeable strings, and the minimum byte offset of either: `four` is not `for`.
#[rustfmt::skip]
pub const SPELLING_ALTERNATIONS: [(&str, &str, usize); 9] = [
    ("ae", "ä", 0), ("oe", "ö", 0), ("ue", "ü", 0), ("our", "or", 3), ("is", "iz", 3),
    ("ys", "yz", 3), ("tre", "ter", 2), ("ence", "ense", 3), ("ogue", "og", 3),
];
/// Maximum length in characters after a restored apostrophe, as in `dont` and `youre`.
pub const MAX_CONTRACTION_SUFFIX_LENGTH: usize = 2;
/// Minimum weight of a prefix, as a fraction of the greatest weight of a query word.
pub const MIN_PREFIX_WEIGHT_FRACTION: f64 = 0.7;
/// Minimum length in characters for affix and fuzzy matching: shorter words match too many others.
pub const MIN_EXPANDED_WORD_LENGTH: usize = 4;
/// Maximum length for the same: a longer word is a hash or a URL.
pub const MAX_EXPANDED_WORD_LENGTH: usize = 48;
/// Weight of an affix match.
pub const AFFIX_MATCH_WEIGHT: f64 = 0.5;
/// Minimum common prefix of two inflections, as a fraction of the shorter.
pub const MIN_SHARED_PREFIX_FRACTION: f64 = 0.75;
/// Minimum length of an indexed English word that is matched inside closed compounds.
pub const MIN_COMPOUND_WORD_LENGTH: usize = 5;
/// Minimum length of the remainder of a closed compound.
pub const MIN_COMPOUND_REMAINDER_LENGTH: usize = 3;
/// Minimum length at which the edit distance of a spelling correction may be 2.
pub const MIN_TWO_EDIT_WORD_LENGTH: usize = 9;
/// Weight of a spelling correction, and of another spelling such as `colour` for `color`.
pub const CORRECTION_WEIGHT: f64 = 0.8;
/// An indexed word may be a typo if it is in fewer documents than this, and its correction is not.
pub const MIN_TRUSTED_DOC_FREQ: u64 = 3;
/// Minimum length of such a word. In shorter ones, one edit gives another word too often.
pub const MIN_INDEXED_TYPO_LENGTH: usize = 7;

// ---- Latent model ----

/// Number of factors, k, unless the caller sets it.
pub const DEFAULT_RANK: usize = 96;
/// Maximum number of terms. Those with the highest document frequency are kept.
pub const MAX_LATENT_TERM_COUNT: usize = 1 << 15;
/// Minimum document frequency of a term, if there are more than k documents.
pub const MIN_LATENT_DOC_FREQ: u64 = 2;
/// Number of documents that a fit samples.
pub const FIT_SAMPLE_SIZE: usize = 20_000;
/// Sampled documents per factor, where that gives a larger sample.
pub const FIT_SAMPLE_SIZE_PER_FACTOR: usize = 20;
/// Entries kept per document of a full sample. A smaller sample keeps proportionally more.
pub const FIT_ENTRIES_PER_DOCUMENT: usize = 48;
/// Number of steps of subspace iteration.
pub const FIT_STEP_COUNT: usize = 3;
/// The step count is multiplied by this over k: at low rank, steps are cheap and errors larger.
pub const FIT_REFERENCE_RANK: usize = 48;
/// Upper bound of that multiplier.
pub const MAX_FIT_STEP_MULTIPLIER: usize = 8;
/// A document a with ‖Uᵀa‖ / ‖a‖ below this is *outside* the space, and gets the zero vector.
pub const MIN_DOCUMENT_COVERAGE: f64 = 0.05;
/// A query q with ‖Uᵀq‖ / ‖q‖ below this has only the fit's rounding error in the space.
pub const MIN_QUERY_COVERAGE: f64 = 1e-5;
/// Smaller latent cosines are within the error of 8-bit quantization, and are treated as 0.
pub const COSINE_NOISE_FLOOR: f64 = 0.02;

// ---- Rocchio feedback ----

/// Number of top lexical matches that are assumed relevant.
pub const FEEDBACK_DOCUMENT_COUNT: usize = 5;
/// Their total weight. The query has 1.
pub const FEEDBACK_WEIGHT: f64 = 10.0;
/// Each is weighted by this power of its score, so that a clear best match dominates.
pub const FEEDBACK_SCORE_EXPONENT: i32 = 5;

// ---- Hybrid ranking ----

/// Weight of the latent cosine for a query with coverage 1. The lexical score has 1.
pub const HYBRID_LATENT_WEIGHT: f64 = 5.0;
/// Number of lexical matches that are reranked, per candidate-generating clause.
pub const RERANK_DEPTH_PER_CLAUSE: usize = 10;
/// Lower bound of the rerank depth.
pub const MIN_RERANK_DEPTH: usize = 20;
/// Upper bound of the rerank depth.
pub const MAX_RERANK_DEPTH: usize = 200;
/// Threshold for a document with no query word: on coverage × cosine before feedback, and on the
/// cosine after it.
pub const MIN_LATENT_ONLY_COSINE: f64 = 0.1;
/// Such a document scores its cosine times this fraction of the lowest lexical match's score.
pub const LATENT_ONLY_SCORE_FRACTION: f64 = 0.5;

// ---- Document similarity ----

/// Weight of the squared latent cosine. The sparse cosine has the remainder.
pub const SIMILARITY_LATENT_WEIGHT: f64 = 0.3;
/// Multiplier of the counts of the lead and the title in the sparse cosine.
pub const SIMILARITY_LEAD_MULTIPLIER: u32 = 2;
/// Similarity from which two documents are near-duplicates.
pub const NEAR_DUPLICATE_THRESHOLD: f64 = 0.8;
/// Maximum similarity of two short texts that differ by a negation or a label.
pub const MAX_CONFLICT_SIMILARITY: f64 = 0.75;
/// Maximum number of distinct words of such a text.
pub const MAX_MARKED_WORD_COUNT: usize = 32;
/// Stop words that negate a sentence.
#[rustfmt::skip]
pub const NEGATIONS: &[&str] = &[
    "not", "no", "never", "cannot", "without", "nicht", "kein", "keine", "ohne", "pas", "sans",
    "non", "não", "niet", "geen", "inte", "ikke", "nem", "değil", "tidak", "не", "нет", "δεν",
];

// ---- Snippets ----

/// A passage's unused length divided by this precedes its first match, if no sentence start fits.
pub const PASSAGE_LEADING_CONTEXT_DIVISOR: usize = 3;

// ---- Refit policy ----

/// Inserts that make a refit due, as a fraction of the fitted documents.
pub const REFIT_INSERT_FRACTION: f64 = 0.125;
/// The same for the documents beyond `LARGE_COLLECTION_OFFSET`, if that allows more inserts: the
/// fit of a large collection hardly changes with similar documents.
pub const LARGE_REFIT_INSERT_FRACTION: f64 = 0.25;
/// With this offset, the two rules meet at 10,000 documents.
pub const LARGE_COLLECTION_OFFSET: f64 = 5000.0;
/// Deletes that make a refit due, as a fraction. It is high, as deletes only leave unused factors.
pub const REFIT_DELETE_FRACTION: f64 = 1.0 / 3.0;
/// Growth of the newest topic that makes a refit due, as a fraction of its size.
pub const REFIT_TOPIC_GROWTH_FRACTION: f64 = 0.2;
/// CUSUM slack: the excess out-of-vocabulary rate that is ignored in each document.
pub const CUSUM_SLACK: f64 = 0.05;
/// CUSUM threshold that signals a new topic, as a fraction of the fitted documents.
pub const CUSUM_THRESHOLD_FRACTION: f64 = 0.0005;
/// Lower bound of that threshold, in documents, which chance does not reach.
pub const MIN_CUSUM_THRESHOLD: f64 = 4.0;
/// The mean CUSUM increment per insert from which refits back off.
pub const BACKOFF_MIN_NOVELTY: f64 = 0.1;
/// The ratio of successive refit intervals during backoff.
pub const BACKOFF_FACTOR: u64 = 4;
/// Upper bound of a new topic's initial size, in multiples of the detection delay.
pub const MAX_NEW_TOPIC_DELAY_MULTIPLE: u64 = 2;
/// A refit rebuilds the index up to this many documents, where its fixed cost dominates.
pub const REBUILD_MAX_DOCUMENT_COUNT: usize = 200;
/// It also rebuilds once deletes since the last fit reach the document count divided by this.
pub const REBUILD_DELETE_DIVISOR: u64 = 3;
/// It also rebuilds once changes since the last build reach the document count divided by this.
pub const REBUILD_CHANGE_DIVISOR: u64 = 2;
/// It also rebuilds once a mean field length has changed by more than this fraction.
pub const REBUILD_LENGTH_TOLERANCE: f32 = 0.1;
/// Up to this many words plus documents every delete rebuilds: one document shapes the space, and a
/// rebuild takes a millisecond.
pub const TINY_INDEX_SIZE: u64 = 6000;

// ---- Synonyms ----

/// Weight of a synonym. The word as typed has 1.
pub const SYNONYM_WEIGHT: f64 = 0.8;
