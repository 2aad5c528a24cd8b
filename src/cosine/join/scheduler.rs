//! Runs a join lazily, in parallel rounds with bounded memory.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::kernel::{DuplicateResultCache, JoinPredicate, SimilarityJoin};
use crate::{
    Neighbor, ProgressMonitor, Result, Stage,
    error::check_argument,
    parallel,
    util::{ExcludedIds, TopK},
};

/// The number of pairs in a round, about 0.1 s of work.
const PAIRS_PER_ROUND: usize = 1 << 27;
/// The minimum number of tasks per thread in a round, which limits idle time at its end.
const MIN_TASKS_PER_THREAD: usize = 16;
/// A round starts no further tasks once it has this many results.
const MAX_ROUND_RESULTS: usize = 1 << 19;
/// The maximum number of results of a task that has more than one query.
const MAX_TASK_RESULTS: usize = 1 << 19;

/// Yields each query's results, in id order.
pub(super) struct JoinScheduler<'a> {
    pub(super) is_approximate: bool,
    pub(super) kernel: Box<dyn SimilarityJoin + 'a>,
    monitor: ProgressMonitor,
    predicate: JoinPredicate,
    /// Documents that appear in no result list and whose lists are empty.
    excluded: ExcludedIds,
    /// The number of queries per task: `preferred_task_size`, or fewer while result lists are long.
    /// Both are 0 until the kernel is prepared.
    task_size: usize,
    preferred_task_size: usize,
    duplicates: DuplicateResultCache,
    searched_count: usize,
    yielded_count: usize,
    /// The results of queries `yielded_count..searched_count`, except duplicate and excluded ones.
    ready: VecDeque<Vec<Neighbor>>,
}

impl<'a> JoinScheduler<'a> {
    pub(super) fn new(
        kernel: Box<dyn SimilarityJoin + 'a>,
        monitor: ProgressMonitor,
        predicate: JoinPredicate,
        excluded: ExcludedIds,
    ) -> Self {
        Self {
            is_approximate: false,
            kernel,
            monitor,
            predicate,
            excluded,
            task_size: 0,
            preferred_task_size: 0,
            duplicates: DuplicateResultCache::default(),
            searched_count: 0,
            yielded_count: 0,
            ready: VecDeque::new(),
        }
    }

    fn report_progress(&self) -> Result<()> {
        let (done, total) = (self.searched_count as u64, self.kernel.shape().0 as u64);
        self.monitor.report(Stage::Comparing, done, Some(total))
    }

    fn prepare_kernel(&mut self) -> Result<()> {
        if let JoinPredicate::Above { threshold, .. } = self.predicate {
            let is_valid = (-1.0..=1.0).contains(&threshold);
            check_argument(is_valid, "threshold", threshold, "from -1 to 1")?;
        }
        self.report_progress()?;
        let mut task_size = None;
        if let JoinPredicate::Nearest(n) = self.predicate {
            self.duplicates = self.kernel.find_duplicates(n)?;
            if self.is_approximate {
                task_size = self
                    .kernel
                    .prepare_approximate(n, &self.duplicates, &self.monitor)?;
            }
        }
        self.preferred_task_size =
            task_size.map_or_else(|| self.kernel.prepare(self.predicate), Ok)?;
        self.task_size = self.preferred_task_size;
        Ok(())
    }

    /// Returns the number of tasks in the next round: enough to amortize the workers' scratch
    /// buffers, and few enough for regular progress reports.
    fn choose_task_count(&self) -> usize {
        let (query_count, target_count) = self.kernel.shape();
        let round_size = (PAIRS_PER_ROUND / target_count.max(1))
            .clamp(query_count / 512, query_count / 16)
            .max(MIN_TASKS_PER_THREAD * parallel::available_threads() * self.task_size)
            .min(query_count - self.searched_count);
        round_size.div_ceil(self.task_size)
    }

    /// Returns the predicate with its limit lowered to keep a task within [`MAX_TASK_RESULTS`], and
    /// the length at which a list may have been truncated. A task of one query is never truncated.
    fn cap_predicate(&self) -> (JoinPredicate, usize) {
        match self.predicate {
            JoinPredicate::Above { threshold, limit }
                if self.task_size > 1 && limit > MAX_TASK_RESULTS / self.task_size =>
            {
                let limit = MAX_TASK_RESULTS / self.task_size;
                (JoinPredicate::Above { threshold, limit }, limit)
            }
            predicate => (predicate, usize::MAX),
        }
    }

    /// Searches the next queries, and reduces `task_size` if a list was truncated. Round boundaries
    /// depend on thread timing, but results do not.
    fn run_round(&mut self) -> Result<()> {
        let query_count = self.kernel.shape().0;
        let (task_size, task_count) = (self.task_size, self.choose_task_count());
        let (predicate, truncated_len) = self.cap_predicate();
        let result_count = AtomicUsize::new(0);
        let empty_top = match predicate {
            JoinPredicate::Nearest(n) => TopK::new(n),
            JoinPredicate::Above { threshold, limit } => TopK::with_threshold(threshold, limit),
        };
        let empty_top = empty_top.with_excluded(self.excluded.clone());
        let needs_search =
            |&id: &usize| !self.duplicates.contains(id) && !self.excluded.contains(id);

        let has_capacity = |_: &usize| result_count.load(Ordering::Relaxed) < MAX_ROUND_RESULTS;
        let tasks = (0..task_count).take_while(has_capacity);
        let create_worker = || self.kernel.create_worker(predicate, self.searched_count);
        let completed = parallel::try_map_with(tasks, create_worker, |worker, task| {
            let start = self.searched_count + task * task_size;
            let ids = (start..query_count.min(start + task_size)).filter(needs_search);
            let tops = worker(&Vec::from_iter(ids), &empty_top)?.into_iter();
            let lists = Vec::from_iter(tops.map(|top| sort_results(top, predicate)));
            let added_count = lists.iter().map(|list| list.len() + 1).sum();
            result_count.fetch_add(added_count, Ordering::Relaxed);
            Ok(lists)
        })?;

        let mut max_len = 0;
        for lists in completed {
            max_len = lists.iter().map(Vec::len).fold(max_len, usize::max);
            if max_len == truncated_len {
                self.task_size = task_size.div_ceil(4);
                return Ok(());
            }
            self.searched_count = query_count.min(self.searched_count + task_size);
            self.ready.extend(lists);
        }
        if max_len < MAX_TASK_RESULTS / (4 * task_size) {
            self.task_size = self.preferred_task_size.min(2 * task_size);
        }
        Ok(())
    }

    /// Returns the results of the next query, running rounds until they are available.
    pub(super) fn try_next(&mut self) -> Result<Option<Vec<Neighbor>>> {
        if self.task_size == 0 {
            self.prepare_kernel()?;
        }
        let id = self.yielded_count;
        if id == self.kernel.shape().0 {
            return Ok(None);
        }
        if id == self.searched_count {
            while id == self.searched_count {
                self.run_round()?;
            }
            self.report_progress()?;
        }
        self.yielded_count += 1;
        if self.excluded.contains(id) {
            return Ok(Some(Vec::new()));
        }
        Ok(self.duplicates.get_or_else(id, || self.ready.pop_front()))
    }
}

/// Orders nearest neighbors by score, and the results of a threshold join by id.
fn sort_results(top: TopK, predicate: JoinPredicate) -> Vec<Neighbor> {
    if let JoinPredicate::Nearest(_) = predicate {
        return top.into_sorted_vec();
    }
    let mut neighbors = top.into_unsorted_vec();
    neighbors.sort_unstable_by_key(|neighbor| neighbor.id);
    neighbors
}
