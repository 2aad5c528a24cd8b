//! Progress reporting and cancellation for long-running calls.

use std::{fmt, ops::ControlFlow, sync::Arc};

use crate::{Error, Result};

/// The progress of a long-running call. An `on_progress` callback receives it on any thread, and
/// cancels the call by returning [`ControlFlow::Break`].
///
/// A fit reports between its matrix products and LAPACK calls. That is several times a second at
/// 100,000 documents, and less often on larger problems.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The current stage.
    pub stage: Stage,
    /// The number of completed work units in this stage.
    pub done: u64,
    /// The total number of work units in this stage, if known in advance.
    pub total: Option<u64>,
}

/// A stage of a long-running call. It displays as its name in lowercase.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Tokenizing texts and counting their terms.
    Counting,
    /// Sorting the counts into a matrix.
    Sorting,
    /// Converting counts to weights.
    Weighting,
    /// Building the augmented matrix of an update.
    Joining,
    /// Computing a truncated SVD.
    Fitting,
    /// Rayleigh-Ritz after a fit, or a stream's refinement pass.
    Refining,
    /// A stream's sketching pass.
    Sketching,
    /// Merging, improving or finishing a sketch.
    Merging,
    /// Comparing all pairs of documents.
    Comparing,
    /// Finding the candidates of an approximate comparison.
    Probing,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

type ProgressCallback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// An optional progress callback.
#[derive(Clone, Default)]
pub(crate) struct ProgressMonitor(Option<Arc<ProgressCallback>>);

impl ProgressMonitor {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn new(
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub(crate) fn has_callback(&self) -> bool {
        self.0.is_some()
    }

    /// Returns a monitor that applies `adjust` to each report first.
    pub(crate) fn map(&self, adjust: impl Fn(&mut Progress) + Send + Sync + 'static) -> Self {
        self.0.clone().map_or(Self::NONE, |callback| {
            Self::new(move |mut progress| {
                adjust(&mut progress);
                callback(progress)
            })
        })
    }

    /// Returns a monitor that divides `done` and `total` by `unit_size` before reporting them.
    pub(crate) fn with_unit_size(&self, unit_size: u64) -> Self {
        self.map(move |progress| {
            progress.done /= unit_size;
            progress.total = progress.total.map(|total| total / unit_size);
        })
    }

    /// Returns a monitor that always reports `done`, for work on units that are already counted.
    pub(crate) fn with_done(&self, done: u64) -> Self {
        self.map(move |progress| progress.done = done)
    }

    /// Invokes the callback. Fails with [`Error::Cancelled`] if it returns `Break`.
    pub(crate) fn report(&self, stage: Stage, done: u64, total: Option<u64>) -> Result<()> {
        let progress = Progress { stage, done, total };
        match &self.0 {
            Some(callback) if callback(progress).is_break() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

/// A callback is not part of a value, so it is never compared.
impl PartialEq for ProgressMonitor {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for ProgressMonitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
