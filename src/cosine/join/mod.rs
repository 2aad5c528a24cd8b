//! The all-pairs similarity join, independent of the search kernel that scores the pairs.

mod calibration;
mod kernel;
mod scheduler;

use std::{fmt, ops::ControlFlow};

pub(crate) use calibration::{MAX_APPROXIMATE_LIST_LEN, RecallSample, sample_ids};
pub(crate) use kernel::{DuplicateResultCache, JoinPredicate, JoinWorker, SimilarityJoin};
use scheduler::JoinScheduler;

#[cfg(doc)]
use crate::Error;
use crate::{
    Neighbor, Progress, ProgressMonitor, Result, alloc,
    clustering::linkage::{Edge, Linkage, check_group_threshold, cluster_agglomeratively},
    error::check_argument,
    util::ExcludedIds,
};

/// The number of best matches with higher ids that each document contributes to clustering.
const MAX_EDGES_PER_DOCUMENT: usize = 16;

/// Two documents and their score. An [`Index`](crate::Index) identifies them by key.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Pair<Id = usize> {
    /// The earlier document or, between two collections, the one in the first.
    pub a: Id,
    /// The later document or, between two collections, the one in the second.
    pub b: Id,
    /// The cosine, from −1 to 1, or the score of [`Index::compare`](crate::Index::compare) or
    /// [`match_lists`](crate::match_lists).
    pub score: f64,
}

/// A comparison of every document with every other, or with every document of a second
/// collection. Finish it with [`nearest`](Self::nearest), [`above`](Self::above) or
/// [`groups`](Self::groups).
///
/// Scores are exactly those of the single-pair call, and a score of 0 is never listed (see
/// [`Neighbor`]). The work runs on all cores, slightly ahead of the iterator, so memory does not
/// grow with the number of pairs, and dropping the iterator drops the remaining work.
///
/// `Id` identifies a document in a pair or group, and `List` is an item of `nearest`.
/// [`Index::all_pairs`](crate::Index::all_pairs) has keys for the first, and a key with its hits
/// for the second.
///
/// ```
/// use lsi::{TermDocMatrix, ndarray::array};
///
/// let matrix = TermDocMatrix::from_array(&array![[1.0, 0.0, 2.0], [1.0, 3.0, 2.0]])?;
/// for pair in matrix.all_pairs().above(0.9) {
///     let pair = pair?;
///     assert_eq!((pair.a, pair.b, pair.score), (0, 2, 1.0));
/// }
/// let related: Vec<_> = matrix.all_pairs().nearest(1).collect::<Result<_, _>>()?;
/// assert_eq!(related[1][0].id, 0);
/// # Ok::<(), lsi::Error>(())
/// ```
#[must_use = "nothing is compared until `nearest`, `above` or `groups` is used"]
pub struct AllPairs<'a, Id = usize, List = Vec<Neighbor>> {
    /// An error is deferred until the search starts.
    kernel: Result<Box<dyn SimilarityJoin + 'a>>,
    pub(crate) monitor: ProgressMonitor,
    is_approximate: bool,
    resolve_id: Box<dyn Fn(usize) -> Id + Send + Sync + 'a>,
    resolve_list: ListResolver<'a, List>,
}

/// Converts the neighbors of an id to an item of `nearest`, or to `None` to skip that id.
type ListResolver<'a, List> = Box<dyn Fn(usize, Vec<Neighbor>) -> Option<List> + Send + Sync + 'a>;

impl<'a> AllPairs<'a> {
    pub(crate) fn new(kernel: Result<impl SimilarityJoin + 'a>) -> Self {
        Self::with_resolvers(kernel, |id| id, |_, neighbors| Some(neighbors))
    }
}

impl<'a, Id: 'a, List: 'a> AllPairs<'a, Id, List> {
    pub(crate) fn with_resolvers(
        kernel: Result<impl SimilarityJoin + 'a>,
        resolve_id: impl Fn(usize) -> Id + Send + Sync + 'a,
        resolve_list: impl Fn(usize, Vec<Neighbor>) -> Option<List> + Send + Sync + 'a,
    ) -> Self {
        Self {
            kernel: kernel.map(|kernel| Box::new(kernel) as _),
            monitor: ProgressMonitor::default(),
            is_approximate: false,
            resolve_id: Box::new(resolve_id),
            resolve_list: Box::new(resolve_list),
        }
    }

    /// Reports the number of completed documents to `callback`, as the stage
    /// [`Comparing`](crate::Stage::Comparing). If it returns `Break`, the iterator yields
    /// [`Error::Cancelled`] and ends.
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.monitor = ProgressMonitor::new(callback);
        self
    }

    /// Lets [`nearest`](Self::nearest) skip unlikely pairs, so that an [`Lsi`](crate::Lsi) or an
    /// [`Index`](crate::Index) takes about linear time. Scores stay exact.
    ///
    /// It searches a sample of documents exactly, and widens its search until it finds 97% of their
    /// neighbors. So at least 95% of the exact lists' entries are expected overall, though not in
    /// every list. The result is the same for any thread count. All lists are in memory at once.
    ///
    /// An `Lsi` gains from about 30,000 documents, and an `Index` from about 100,000. It stays exact
    /// for fewer than 10,000 distinct documents, for `n` above 128, if under 3% of the documents have
    /// a neighbor, or if that recall needs too wide a search. A sparse matrix, `above` and `groups`
    /// ignore it.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "green tea"), ("b", "black tea"), ("c", "rye bread")])?;
    /// let (key, related) = index.all_pairs().approximate().nearest(5).next().unwrap()?;
    /// assert_eq!((key.as_str(), related[0].key.as_str()), ("a", "b"));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn approximate(mut self) -> Self {
        self.is_approximate = true;
        self
    }

    /// The `n` nearest neighbors of each document: one list for each, in id order.
    ///
    /// # Errors
    /// The last item is [`Error::Cancelled`] if the progress callback returns `Break`, or
    /// [`Error::OutOfMemory`].
    pub fn nearest(self, n: usize) -> impl Iterator<Item = Result<List>> + Send + 'a {
        let lists = run_join(
            self.kernel,
            self.monitor,
            JoinPredicate::Nearest(n),
            self.is_approximate,
        )
        .enumerate();
        lists.filter_map(move |(id, list)| {
            list.map(|list| (self.resolve_list)(id, list)).transpose()
        })
    }

    /// Every pair that scores `threshold` or more, ordered by `a` and then by `b`. Within one
    /// collection each pair comes once, with `a < b`.
    ///
    /// # Errors
    /// The only item is [`Error::InvalidArgument`] unless `threshold` is from −1 to 1. An item is
    /// [`Error::Cancelled`] if the progress callback returns `Break`, or [`Error::OutOfMemory`].
    pub fn above(self, threshold: f64) -> impl Iterator<Item = Result<Pair<Id>>> + Send + 'a {
        let limit = usize::MAX;
        let predicate = JoinPredicate::Above { threshold, limit };
        let mut lists = run_join(self.kernel, self.monitor, predicate, false).enumerate();
        let (mut a, mut list) = (0, Vec::new().into_iter());
        std::iter::from_fn(move || {
            loop {
                if let Some(Neighbor { id, score }) = list.next() {
                    let [a, b] = [a, id].map(&self.resolve_id);
                    return Some(Ok(Pair { a, b, score }));
                }
                match lists.next()? {
                    (id, Ok(neighbors)) => (a, list) = (id, neighbors.into_iter()),
                    (_, Err(error)) => return Some(Err(error)),
                }
            }
        })
    }

    /// Groups the documents that score `threshold` or more with each other on average.
    ///
    /// Each group has two or more ids, ascending, and groups are ordered by their first id. This is
    /// average linkage: best first, two groups are merged if the *mean* score between their members
    /// reaches `threshold`. So a chain of close pairs does not merge its distant ends. Equal
    /// documents count once, and a larger group is represented by a sample of 16. Memory is linear
    /// in the document count, however many pairs match.
    ///
    /// ```
    /// let corpus = lsi::Corpus::new(["a b c d", "a b c d e", "c d e f g", "e f g h", "x"])?;
    /// assert_eq!(corpus.all_pairs().above(0.6).count(), 3); // 0–1, 1–2 and 2–3
    /// assert_eq!(corpus.all_pairs().groups(0.6)?, [[0, 1], [2, 3]]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] unless `threshold` is above 0 and at most 1, or if two
    /// collections are compared. [`Error::Cancelled`] if the progress callback returns `Break`,
    /// and [`Error::OutOfMemory`].
    pub fn groups(self, threshold: f64) -> Result<Vec<Vec<Id>>> {
        check_group_threshold(threshold)?;
        let groups = find_groups(self.kernel?, self.monitor, threshold)?;
        let resolve_ids = |ids: Vec<usize>| ids.into_iter().map(&self.resolve_id).collect();
        Ok(groups.into_iter().map(resolve_ids).collect())
    }
}

/// Yields each document's results for `predicate`.
fn run_join(
    kernel: Result<Box<dyn SimilarityJoin + '_>>,
    monitor: ProgressMonitor,
    predicate: JoinPredicate,
    is_approximate: bool,
) -> impl Iterator<Item = Result<Vec<Neighbor>>> + Send {
    let mut state = Some(kernel.map(|kernel| {
        let mut scheduler = JoinScheduler::new(kernel, monitor, predicate, ExcludedIds::default());
        scheduler.is_approximate = is_approximate;
        scheduler
    }));
    // An error is the last item.
    std::iter::from_fn(move || match state.as_mut()? {
        Ok(scheduler) => scheduler
            .try_next()
            .inspect_err(|_| state = None)
            .transpose(),
        Err(_) => state.take()?.err().map(Err),
    })
}

/// The non-generic body of [`AllPairs::groups`].
fn find_groups(
    kernel: Box<dyn SimilarityJoin + '_>,
    monitor: ProgressMonitor,
    threshold: f64,
) -> Result<Vec<Vec<usize>>> {
    let (name, got) = ("the input of groups", "two collections");
    let expected = "one collection: put both in one matrix, and call `all_pairs`";
    check_argument(kernel.is_self_join(), name, got, expected)?;
    let (ids, duplicates) = (0..kernel.shape().0 as u32, kernel.find_duplicates(0)?);
    let nodes = alloc::collect(ids.clone().map(|id| duplicates.get_original(id)))?;
    drop(duplicates);
    // Only the first copy of a document takes part. The others would fill the result lists.
    let excluded = ExcludedIds::new(alloc::collect(ids.map(|id| nodes[id as usize] != id))?);

    let limit = MAX_EDGES_PER_DOCUMENT;
    let predicate = JoinPredicate::Above { threshold, limit };
    let mut scheduler = JoinScheduler::new(kernel, monitor, predicate, excluded);
    let mut edges = Vec::new();
    for (a, list) in std::iter::from_fn(|| scheduler.try_next().transpose()).enumerate() {
        alloc::reserve(&mut edges, limit)?;
        edges.extend(list?.into_iter().map(|neighbor| Edge::new(a, neighbor)));
    }
    let kernel = &*scheduler.kernel;
    let new_scorer = || |a, b| kernel.score_pair(a, b);
    let select_linkage = |_: &_, _: &_| Linkage::AVERAGE;
    cluster_agglomeratively(&nodes, edges, threshold, select_linkage, new_scorer)
}

impl<Id, List> fmt::Debug for AllPairs<'_, Id, List> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AllPairs")
            .field("shape", &self.kernel.as_ref().map(|kernel| kernel.shape()))
            .field("approximate", &self.is_approximate)
            .field("on_progress", &self.monitor)
            .finish_non_exhaustive()
    }
}
