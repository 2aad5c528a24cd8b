//! The sample on which an approximate join calibrates its search width, so that its recall does not
//! depend on the collection.

use super::kernel::{JoinPredicate, SimilarityJoin};
use crate::{
    Neighbor, Result, parallel,
    util::{TopK, splitmix64},
};

/// The recall on the sample: 0.95, and about four standard errors.
const TARGET_RECALL: f64 = 0.97;
/// The sample grows through these sizes until [`MIN_LIST_COUNT`] of its queries have a neighbor.
const SAMPLE_SIZES: [usize; 3] = [512, 2048, 8192];
const MIN_LIST_COUNT: usize = 256;
const QUERIES_PER_TASK: usize = 32;
/// An exact join of fewer documents takes about as long as the calibration.
const MIN_DOCUMENT_COUNT: usize = 10_000;
/// For longer lists, an exact join is about as fast.
pub(crate) const MAX_APPROXIMATE_LIST_LEN: usize = 128;

/// A pseudorandom sample of queries, with their exact nearest neighbors of positive score.
pub(crate) struct RecallSample {
    /// Ascending.
    pub(crate) ids: Vec<usize>,
    lists: Vec<Vec<Neighbor>>,
}

impl RecallSample {
    /// Searches a sample of `ids`, the distinct nonempty documents, with `kernel`, which must still
    /// be exact. Returns `None` if the join for `n` neighbors should stay exact.
    pub(crate) fn search(
        kernel: &dyn SimilarityJoin,
        ids: &[usize],
        n: usize,
    ) -> Result<Option<Self>> {
        if ids.len() < MIN_DOCUMENT_COUNT || !(1..=MAX_APPROXIMATE_LIST_LEN).contains(&n) {
            return Ok(None);
        }
        for size in SAMPLE_SIZES {
            let ids = sample_ids(ids, size);
            let mut lists = search_lists(kernel, &ids, n)?;
            (lists.iter_mut()).for_each(|list| list.retain(|neighbor| neighbor.score > 0.0));
            let (ids, lists): (Vec<_>, Vec<_>) = (ids.into_iter().zip(lists))
                .filter(|(_, list)| !list.is_empty())
                .unzip();
            if ids.len() >= MIN_LIST_COUNT {
                return Ok(Some(Self { ids, lists }));
            }
        }
        Ok(None)
    }

    /// Whether `kernel` finds [`TARGET_RECALL`] of the sample's neighbors.
    pub(crate) fn is_recall_reached(&self, kernel: &dyn SimilarityJoin, n: usize) -> Result<bool> {
        Ok(self.is_matched_by(search_lists(kernel, &self.ids, n)?))
    }

    /// Whether `lists`, one for each of `ids`, have [`TARGET_RECALL`] of those neighbors.
    pub(crate) fn is_matched_by(&self, lists: Vec<Vec<Neighbor>>) -> bool {
        let (mut found_count, mut expected_count) = (0, 0);
        for (expected, actual) in self.lists.iter().zip(lists) {
            expected_count += expected.len();
            found_count += expected.iter().filter(|hit| actual.contains(hit)).count();
        }
        found_count as f64 >= TARGET_RECALL * expected_count as f64
    }
}

fn search_lists(
    kernel: &dyn SimilarityJoin,
    ids: &[usize],
    n: usize,
) -> Result<Vec<Vec<Neighbor>>> {
    let create_worker = || kernel.create_worker(JoinPredicate::Nearest(n), 0);
    let tasks = ids.chunks(QUERIES_PER_TASK);
    let tops = parallel::try_map_with(tasks, create_worker, |worker, ids| {
        worker(ids, &TopK::new(n))
    })?;
    Ok(tops
        .into_iter()
        .flatten()
        .map(TopK::into_sorted_vec)
        .collect())
}

/// Returns one pseudorandom id from each of up to `count` equal parts of `ids`.
pub(crate) fn sample_ids(ids: &[usize], count: usize) -> Vec<usize> {
    let count = count.min(ids.len()) as u64;
    let get_start = |part: u64| part * ids.len() as u64 / count;
    let draw = |part| get_start(part) + splitmix64(part) % (get_start(part + 1) - get_start(part));
    Vec::from_iter((0..count).map(|part| ids[draw(part) as usize]))
}
