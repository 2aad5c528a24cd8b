//! How alike are these documents? Cosine similarity over bags of words, latent semantic indexing
//! (LSI) by truncated SVD, and a search index that blends the two.
//!
//! Most programs need five calls:
//!
//! | call | from | to |
//! |---|---|---|
//! | [`Corpus::for_lsi`] | texts | a weighted sparse matrix, and keywords |
//! | [`Lsi::fit`] | a matrix | a latent space: similar documents, topics, clusters and features |
//! | [`Index::new`] | keys and texts | search and related documents, with updates |
//! | [`group_duplicates`] | names, records or documents | the groups that are one entity |
//! | [`compare_texts`] | two texts | a score from 0 to 1 |
//!
//! ```
//! use lsi::{Corpus, Index, Lsi};
//!
//! let texts = ["The ships sail", "A ship is sailing", "We bake the bread", "She baked bread"];
//! let corpus = Corpus::for_lsi(texts)?;
//! let model = Lsi::fit(corpus.matrix(), 2)?; // about 100 factors for thousands of texts
//! assert_eq!(model.nearest_documents(0, 1)?[0].id, 1);
//!
//! let index = Index::new([("sea", texts[0]), ("oven", texts[2])])?;
//! assert_eq!(index.search("bread", 10)[0].key, "oven");
//!
//! assert_eq!(lsi::group_duplicates(["Acme Ltd", "Borealis", "ACME Ltd."], None)?, [[0, 2]]);
//! assert!(lsi::compare_texts(texts[0], texts[1]) > lsi::compare_texts(texts[0], texts[2]));
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! Matrices are terms × documents everywhere. Work runs on `rayon`'s threads, with the vector
//! instructions that the processor turns out to have.
//!
//! # Compare documents by their words
//!
//! ```
//! use lsi::Corpus;
//!
//! let corpus = Corpus::new(["green tea", "black tea", "rye bread"])?;
//! assert_eq!(corpus.cosine(0, 1)?, 0.5);
//! assert_eq!(corpus.search("Bread!", 1)[0].id, 2);
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! [`Corpus::new`] gives raw counts of whole words, in any script. [`Corpus::builder`] sets the
//! [`Weighting`], pruning, and a [`Tokenizer`] with a [`Language`], phrases or n-grams.
//!
//! # Cluster, label and classify
//!
//! ```
//! use lsi::{Corpus, Lsi};
//!
//! let texts = ["The ships sail", "A ship is sailing", "We bake the bread", "She baked bread"];
//! let corpus = Corpus::for_lsi(texts)?;
//! let model = Lsi::fit(corpus.matrix(), 2)?;
//!
//! let clusters = model.cluster_documents(2)?;
//! let cluster = clusters.assign(&corpus.vectorize("rye bread"))?;
//! assert_eq!(cluster, clusters.assignments()[2]);
//! let label = corpus.word(clusters.top_terms(cluster, 1)?[0].0);
//! let keywords = corpus.keywords(2, 5)?;
//!
//! let features = model.project_normalized(corpus.matrix())?; // for a classifier
//! assert_eq!(features.dim(), (4, 2));
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! [`Lsi::fit`] also takes any `ndarray` array, or a [`TermDocMatrix`] from triplets or a Matrix
//! Market file, in `f64` or `f32`.
//!
//! # Search, update and save
//!
//! ```
//! use lsi::Index;
//!
//! let mut index = Index::new([("tea", "Warm the pot, add tea"), ("loaf", "Knead the dough")])?;
//! index.insert("oven", "Bake the dough in a hot oven")?;
//! assert_eq!(index.search("hot dough", 10)[0].key, "oven");
//! assert_eq!(index.related("loaf", 1)?[0].key, "oven");
//!
//! # let directory = tempfile::tempdir().unwrap();
//! # let path = directory.path().join("recipes.lsi");
//! index.save(&path)?;
//! assert!(Index::load(&path)?.remove("tea"));
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! # Match two lists, and group duplicates
//!
//! ```
//! let names = ["Acme Holdings Ltd", "Borealis Foods", "ACME Holding Ltd."];
//! assert_eq!(lsi::group_duplicates(names, None)?, [[0, 2]]);
//!
//! let pairs = lsi::match_lists(names, ["Borealis Food Co."])?;
//! assert!((pairs[0].a, pairs[0].b) == (1, 0) && pairs[0].score >= 0.5);
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! Entries may be rows of [`Fields`], and a [`Matcher`] looks them up one at a time. These choose
//! their own tokens and weights. With your own, [`AllPairs`](cosine::AllPairs) gives exact pairs,
//! neighbors or groups:
//!
//! ```
//! use lsi::{Corpus, Tokenizer, Weighting};
//!
//! let names = ["Acme Holdings Ltd", "Borealis Foods", "ACME Holding Ltd."];
//! let corpus = Corpus::builder()
//!     .tokenizer(Tokenizer::default().char_ngrams(3..=3)?)
//!     .weighting(Weighting::TfIdf)
//!     .build(names)?;
//! let pairs = corpus.all_pairs().above(0.8).collect::<lsi::Result<Vec<_>>>()?;
//! assert_eq!((pairs.len(), pairs[0].a, pairs[0].b), (1, 0, 2));
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! # Fit more than memory holds
//!
//! The [`stream`] module fits within a memory budget, on one machine or as rounds of map and
//! reduce. Builds, fits and joins can report their [`Progress`] to a callback, which can cancel them.
//!
//! # Features
//!
//! | feature | gives |
//! |---|---|
//! | `openblas` (default) | the dense SVD from the system's OpenBLAS |
//! | `faer` | the same in pure Rust; use it with `default-features = false` |
//! | `sprs` | conversions between [`TermDocMatrix`] and `sprs` matrices |
//! | `serde` | `Serialize` and `Deserialize` for [`Neighbor`], [`Pair`](cosine::Pair) and what an [`Index`] returns |
//!
//! # Limits
//!
//! - Documents are bags of words. Order, negation and a word's several senses are lost, and nothing
//!   is known beyond your own documents: LSI needs some hundreds of them to learn from.
//! - Search is exact. A query of [`Lsi`], or with [`Ranking::Latent`], reads every document's vector,
//!   and all pairs take quadratic time unless they are [approximate](cosine::AllPairs::approximate).
//! - Matching and grouping texts take about linear time, and so can miss a pair that shares only
//!   common words. They know spelling, not meaning: `Bill` does not match `William`.
//! - Scripts without spaces are split into pairs of letters, not into words.
//! - In memory there are at most 2²⁸ terms, 2²⁸ documents, 5,000 factors, and 2³¹ entries in one
//!   dense array. Input past these gets an [`Error`] at once. Below them, the machine's memory is
//!   the limit, and running out of it can end the process.
//! - Without the `openblas` feature, a calling thread needs 64 KiB of stack.
//! - Equal input gives equal bits on one machine. Another processor or backend agrees to within
//!   the solver's tolerance.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod clustering;
pub mod corpus;
pub mod cosine;
pub mod error;
mod format;
pub mod index;
mod limits;
mod linalg;
pub mod matching;
pub mod matrix;
pub mod model;
mod progress;
mod real;
pub mod stream;
mod svd;
mod tokenizer;
mod util;
mod vocabulary;

use matrix::{CscBuilder, CscMatrix};
pub use ndarray;
use progress::ProgressMonitor;
use util::{alloc, parallel};

#[doc(inline)]
pub use self::corpus::Corpus;
pub use self::{
    error::{Error, Result},
    index::{Hit, Hits, Index, Ranking},
    matching::{Fields, Matcher, compare_texts, group_duplicates, match_each, match_lists},
    matrix::{SparseVector, TermDocMatrix, Weighting},
    model::Lsi,
    progress::{Progress, Stage},
    real::Real,
    tokenizer::{Language, Tokenizer},
    vocabulary::Vocabulary,
};
pub use crate::util::Neighbor;

/// Runs the manual's code as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/tutorial.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/matching.md")]
#[doc = include_str!("../docs/streaming.md")]
struct Manual;
