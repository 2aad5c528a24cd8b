//! The interface between the join and a search kernel, and the cache that reuses one search for the
//! exact duplicates of a document.
//!
//! Ties go to the lower id, so a document with n earlier copies enters a top n only when an
//! earlier copy excludes itself. All such copies of one document therefore have the same results.

use std::hash::Hash;

use foldhash::HashMap;

use crate::{Neighbor, ProgressMonitor, Result, alloc, util::TopK};

/// Which targets to report for each query.
#[derive(Debug, Clone, Copy)]
pub(crate) enum JoinPredicate {
    /// A k-nearest-neighbor join.
    Nearest(usize),
    /// A threshold join: the best `limit` targets that score at least `threshold`.
    Above { threshold: f64, limit: usize },
}

impl JoinPredicate {
    /// The lowest target id for `query` in a self-join. A threshold join reports each pair once.
    pub(crate) fn first_target_id(self, query: usize) -> usize {
        match self {
            Self::Nearest(_) => 0,
            Self::Above { .. } => query + 1,
        }
    }
}

/// Takes query ids in ascending order and an empty collector, and returns a filled clone of the
/// collector for each query. It owns one thread's scratch buffers.
pub(crate) type JoinWorker<'a> = Box<dyn FnMut(&[usize], &TopK) -> Result<Vec<TopK>> + Send + 'a>;

/// A search kernel with its queries and targets.
pub(crate) trait SimilarityJoin: Send + Sync {
    /// The query count and the target count.
    fn shape(&self) -> (usize, usize);
    /// Builds the state shared by workers, and returns the preferred number of queries per task.
    fn prepare(&mut self, predicate: JoinPredicate) -> Result<usize>;
    /// Replaces `prepare` for an approximate join of `n` neighbors. `None` keeps the join exact.
    fn prepare_approximate(
        &mut self,
        _n: usize,
        _: &DuplicateResultCache,
        _: &ProgressMonitor,
    ) -> Result<Option<usize>> {
        Ok(None)
    }
    /// The score of query `a` and target `b`, equal to a worker's.
    fn score_pair(&self, a: usize, b: usize) -> f64;
    /// Whether the queries are also the targets.
    fn is_self_join(&self) -> bool {
        true
    }
    /// Finds the duplicate queries whose `n` nearest neighbors need no search.
    fn find_duplicates(&self, n: usize) -> Result<DuplicateResultCache>;
    /// Creates a worker for one round. Earlier rounds completed the first `searched_count` queries.
    fn create_worker(
        &self,
        predicate: JoinPredicate,
        searched_count: usize,
    ) -> Result<JoinWorker<'_>>;
}

/// The documents that reuse an earlier document's results.
#[derive(Debug, Default)]
pub(crate) struct DuplicateResultCache {
    /// For each such document, the earlier one.
    originals: HashMap<u32, u32>,
    /// The results of those earlier documents, stored when they are yielded.
    lists: HashMap<u32, Vec<Neighbor>>,
}

impl DuplicateResultCache {
    /// Finds the duplicates for a top `n`. Documents with equal `keys` must have equal scores.
    pub(crate) fn from_keys<K: Hash + Eq>(
        keys: impl ExactSizeIterator<Item = K>,
        n: usize,
    ) -> Result<Self> {
        let mut cache = Self::default();
        if keys.len() <= n {
            return Ok(cache);
        }
        let mut groups: HashMap<K, (usize, u32)> = HashMap::default();
        alloc::reserve_map(&mut groups, keys.len())?;
        for (id, key) in (0..).zip(keys) {
            let (copy_count, original) = groups.entry(key).or_default();
            if *copy_count == n {
                *original = id;
            } else if *copy_count > n {
                alloc::reserve_map(&mut cache.originals, 1)?;
                alloc::reserve_map(&mut cache.lists, 1)?;
                cache.originals.insert(id, *original);
                cache.lists.entry(*original).or_default();
            }
            *copy_count += 1;
        }
        Ok(cache)
    }

    /// The earlier document whose results `id` reuses, or else `id`.
    pub(super) fn get_original(&self, id: u32) -> u32 {
        self.originals.get(&id).copied().unwrap_or(id)
    }

    /// Whether document `id` needs no search.
    pub(crate) fn contains(&self, id: usize) -> bool {
        self.originals.contains_key(&(id as u32))
    }

    /// Returns the cached results of `id`, or else those from `search`. Ids must ascend across
    /// calls.
    pub(super) fn get_or_else(
        &mut self,
        id: usize,
        search: impl FnOnce() -> Option<Vec<Neighbor>>,
    ) -> Option<Vec<Neighbor>> {
        if let Some(original) = self.originals.get(&(id as u32)) {
            return Some(self.lists.get(original).cloned().unwrap_or_default());
        }
        let list = search()?;
        if let Some(cached) = self.lists.get_mut(&(id as u32)) {
            cached.clone_from(&list);
        }
        Some(list)
    }
}
