//! [`Index`]: full-text search and document similarity by key. This module also holds the types
//! that its less common methods return.

// In dependency order: each module imports only from those above it.
mod params;

mod options;

mod codec;

mod dictionary;

mod segment;

mod latent;

mod snapshot;

mod query;

mod more_like_this;

mod writer;

mod api;

pub use api::{Index, IndexBuilder, Query};
use codec::{
    BitPackedArray, ByteSliceArray, ByteSliceWriter, QuantizedMatrix, QuantizedQuery, QuantizedRow,
    QuantizedRowWriter,
};
use dictionary::{LanguageColumn, StemClassifier, StemHash, TermDictionary, Thesaurus};
use latent::{DriftTracker, LatentModel, Novelty, fit_model, fold_in_segment};
use more_like_this::{DocumentJoin, ExampleDocument};
use options::IndexOptions;
pub use options::Ranking;
pub use query::{Contribution, Hit, Hits};
use query::{IdFilter, QueryModifiers, QueryPlan, ScoredId};
pub use segment::Document;
use segment::{
    DocumentBatch, DocumentTexts, KeyTable, Segment, SegmentReader, SegmentTermVectors,
    SegmentVectors, build_segment, collect_alive_documents,
};
use snapshot::Snapshot;
use writer::{IndexWriter, UpdateMode};
