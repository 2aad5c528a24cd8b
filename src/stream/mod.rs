//! Out-of-core and distributed fitting, for collections that do not fit in memory.
//!
//! A [`Stream`] reads documents in chunks that fit its memory budget. It gives an [`Lsi`] with U
//! and S and, for texts, a [`Corpus`] with the tokenizer, terms and weights. Neither stores
//! documents: [`Documents::project`] gives their vectors, and [`Lsi::update_texts`] adds more to a
//! model.
//!
//! ```
//! use lsi::{Corpus, Weighting, stream::Stream};
//! use std::{fs::File, io::{BufRead, BufReader}};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("texts.txt");
//! # std::fs::write(&path, "ship ocean\nboat ocean\nship\nboat\ntree wood\nwood\n")?;
//! let (corpus, model) = Stream::new(2)
//!     .memory(500_000_000)
//!     .text(Corpus::builder().weighting(Weighting::TfIdf))
//!     .fit_texts(|| Ok(BufReader::new(File::open(&path)?).lines()))?;
//! let query = model.project(&corpus.vectorize("ocean voyage"))?;
//! assert_eq!((query.len(), model.documents()), (2, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A source is any iterator of `Result`s. For one that cannot fail, add
//! `.map(Ok::<_, std::convert::Infallible>)`.
//!
//! # Map and reduce
//!
//! Each pass of a fit can run on a part of the documents. Its result, a [`TermCounts`], [`Sketch`]
//! or [`Refinement`], can be serialized, and merged with those of the other parts in any order.
//! [Merging a part twice](Stream::part) is an error.
//!
//! ```
//! use lsi::stream::{Documents, Sketch, Stream};
//! use std::io::BufRead;
//!
//! let part = |i: usize| ["ship ocean\nboat ocean", "tree wood\nwood"][i].as_bytes().lines();
//! let stream = Stream::new(2);
//!
//! let mut counts = stream.count(part(0))?;
//! counts.merge(&stream.count(part(1))?)?;
//! assert_eq!((counts.documents(), counts.vocabulary().len(), counts.undercount()), (4, 5, 0));
//! let corpus = stream.corpus(&counts)?;
//!
//! let documents = |i| Documents::texts(&corpus, part(i));
//! let mut bytes = Vec::new();
//! stream.sketch(documents(1))?.write_to(&mut bytes)?;
//! let mut sketch = stream.sketch(documents(0))?;
//! sketch.merge(&Sketch::read_from(&bytes[..])?)?;
//!
//! let mut sums = stream.refine(&sketch, documents(0))?;
//! sums.merge(&stream.refine(&sketch, documents(1))?)?;
//! sketch.improve(sums)?;
//!
//! let model = sketch.into_model()?;
//! assert!((model.singular_values()[0] - 3f64.sqrt()).abs() < 1e-5);
//! # Ok::<(), lsi::Error>(())
//! ```
//!
//! # Accuracy
//!
//! A stream that fits in one chunk uses the solver of [`Lsi::fit`], with the same accuracy.
//! Otherwise the sketch keeps 4k + 32 factors in `f32`, and drops any below 1e-5 · σ₁. On text, one
//! pass captures about 99% of the energy of the exact factors, and a refinement about 99.9%.
//!
//! [`Lsi`]: crate::Lsi
//! [`Lsi::fit`]: crate::Lsi::fit
//! [`Lsi::update_texts`]: crate::Lsi::update_texts

mod budget;
mod chunk;
mod counts;
mod documents;
mod factors;
mod fit;
mod map_steps;
mod partial;
mod persist;
mod sketch;

use std::ops::ControlFlow;

use budget::{ChunkShape, MemoryBudget, merged_rank, sketch_rank};
use chunk::{ChunkBuffer, ScaledChunk};
pub use counts::TermCounts;
use counts::{CountsState, estimate_vectorizer_bytes};
pub use documents::Documents;
use documents::{BatchReader, BoxError, DocumentReader, RowIdentity, RowSchema};
use factors::{
    PROBE_COUNT, ProbeSeed, compute_nystrom_factor, estimate_residuals, generate_probes,
};
use partial::{Mergeable, Provenance, SAME_DOCUMENTS_REMEDY, StreamDigest};
pub use partial::{PartialResult, PartialState};
pub use sketch::{Refinement, Sketch};
use sketch::{RefinementState, SketchState};

#[cfg(doc)]
use crate::Error;
use crate::{
    Corpus, Progress, ProgressMonitor, Result, Stage, Tokenizer,
    corpus::{CorpusBuilder, Vectorizer},
    error::check_argument,
    limits, svd,
};

/// The options of a streamed fit. The [module documentation](self) has examples.
///
/// # Errors
///
/// Every pass over a source can fail with:
///
/// - [`Source`](Error::Source), with the source's error and the document's position.
/// - [`BudgetTooSmall`](Error::BudgetTooSmall), with the minimum budget for the terms known so far.
/// - [`InvalidRank`](Error::InvalidRank) unless 1 ≤ k ≤ 5000, and
///   [`InvalidArgument`](Error::InvalidArgument) for unsupported [text options](Self::text).
/// - [`TooLarge`](Error::TooLarge) if terms · (4k + 32) is above 2³¹.
/// - [`Cancelled`](Error::Cancelled) if the progress callback cancels.
#[derive(Debug, Clone)]
#[must_use]
pub struct Stream {
    k: usize,
    memory: usize,
    refinements: usize,
    text: CorpusBuilder,
    /// Overrides the tokenizer and weighting of `text`.
    sample: Option<Vectorizer>,
    part: u64,
    monitor: ProgressMonitor,
}

impl Stream {
    /// A fit of `k` factors, in the default [memory](Self::memory), with one refinement and the
    /// text options of [`Corpus::new`].
    pub fn new(k: usize) -> Self {
        Self {
            k,
            memory: budget::compute_default_bytes(k),
            refinements: 1,
            text: CorpusBuilder::default(),
            sample: None,
            part: 0,
            monitor: ProgressMonitor::default(),
        }
    }

    /// The budget for peak allocated memory, in `bytes`. A larger one is faster and more accurate.
    ///
    /// The default holds 100,000 terms: 1 GiB up to k = 100, 3.1 GB at k = 300, and 6.6 GB from
    /// k = 500 on. A small input allocates only what it needs.
    ///
    /// The minimum is about terms · (52k + 700) + 64 · (13k + 256)² bytes. The budget
    /// excludes the source's memory, and a single text is always read in full.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// The number of [refinement](Refinement) `passes` after the sketch, for a source that can be
    /// reopened. They are skipped if the stream fits in one chunk.
    pub fn refinements(mut self, passes: usize) -> Self {
        self.refinements = passes;
        self
    }

    /// The tokenizer, pruning and weighting for texts. The builder's progress callback is ignored.
    ///
    /// A stream cannot [learn phrases](CorpusBuilder::learn_phrases) or [detect the
    /// language](CorpusBuilder::for_lsi). Do that on a sample, and use that corpus's tokenizer.
    pub fn text(mut self, options: CorpusBuilder) -> Self {
        self.text = options;
        self
    }

    /// Takes the tokenizer and weights from `sample` instead of the [text options](Self::text), so
    /// that [one pass](Self::fit_texts_once) can use any weighting.
    ///
    /// A new word gets the weight for document frequency 0. Words pruned in `sample` stay pruned.
    pub fn weights_from(mut self, sample: &Corpus) -> Self {
        self.sample = Some(sample.vectorizer.clone());
        self
    }

    /// The `number` of the part of the collection that later passes read. The default is 0.
    ///
    /// A merge fails if both sides contain the same part. A saved part is identified only by its
    /// documents and this number, so number the parts if two may have identical documents.
    ///
    /// ```
    /// use lsi::stream::{Stream, TermCounts};
    /// use std::io::BufRead;
    ///
    /// let count = |part| {
    ///     let mut bytes = Vec::new();
    ///     Stream::new(1).part(part).count("tea".as_bytes().lines())?.write_to(&mut bytes)?;
    ///     TermCounts::read_from(&bytes[..])
    /// };
    /// let mut counts = count(0)?;
    /// counts.merge(&count(1)?)?;
    /// assert!(matches!(counts.merge(&count(1)?), Err(lsi::Error::Mismatch { .. })));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn part(mut self, number: u64) -> Self {
        self.part = number;
        self
    }

    /// Reports the number of documents read to `callback`, which can cancel, in the stages
    /// [`Counting`](crate::Stage::Counting), [`Sketching`](crate::Stage::Sketching) and
    /// [`Refining`](crate::Stage::Refining). It is constant while a chunk is solved.
    ///
    /// ```
    /// use std::{io::BufRead, ops::ControlFlow};
    ///
    /// let stream = lsi::stream::Stream::new(1).on_progress(|_| ControlFlow::Break(()));
    /// assert!(matches!(stream.count("tea".as_bytes().lines()), Err(lsi::Error::Cancelled)));
    /// ```
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.monitor = ProgressMonitor::new(callback);
        self
    }

    fn validate(&self) -> Result<()> {
        svd::check_rank(self.k, limits::MAX_RANK)?;
        let expected = "off in a stream: learn them on a sample, and use its tokenizer";
        let is_off = self.text.collocations.is_none();
        check_argument(is_off, "learn_phrases", "on", expected)?;
        let expected = "given a tokenizer in a stream: take that of `Corpus::for_lsi` on a sample";
        let has_tokenizer = !self.text.detects_language || self.sample.is_some();
        check_argument(has_tokenizer, "for_lsi", "no tokenizer", expected)?;
        self.text.pruning.validate()
    }

    fn tokenizer(&self) -> &Tokenizer {
        (self.sample.as_ref()).map_or(&self.text.tokenizer, |sample| &sample.tokenizer)
    }

    fn budget(&self, reserved: usize) -> MemoryBudget {
        let (bytes, k) = (self.memory, self.k);
        MemoryBudget { bytes, k, reserved }
    }

    /// Returns the monitor of a pass, which reports everything as `stage`, of `total` documents.
    fn start_pass(&self, stage: Stage, total: Option<u64>) -> ProgressMonitor {
        self.monitor.map(move |progress| {
            (progress.stage, progress.total) = (stage, total.map(|n| n.max(progress.done)));
        })
    }
}
