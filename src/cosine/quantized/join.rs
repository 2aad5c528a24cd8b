//! The self-join of dense rows, which runs many searches in one pass over the codes.

use super::{
    index::{DenseRows, QuantizedFlatIndex},
    neighbor_graph::search_approximately,
    quantizer::PANEL_SIZE,
    search::QuantizedSearch,
};
use crate::{
    Neighbor, ProgressMonitor, Result, alloc,
    cosine::{
        AllPairs, DuplicateResultCache, JoinPredicate, JoinWorker, RecallSample, SimilarityJoin,
    },
    util::TopK,
};

/// The number of queries in one pass over the codes.
const QUERIES_PER_TASK: usize = 32;
/// The number of finished lists that one task copies.
const LISTS_PER_TASK: usize = 1024;

impl<'a> AllPairs<'a> {
    /// All pairs of `rows` by cosine.
    pub(crate) fn from_dense_rows(
        index: Result<&'a QuantizedFlatIndex>,
        rows: DenseRows<'a>,
    ) -> Self {
        Self::new(index.map(|index| QuantizedJoin {
            index,
            rows,
            approximate_lists: None,
        }))
    }
}

struct QuantizedJoin<'a> {
    index: &'a QuantizedFlatIndex,
    rows: DenseRows<'a>,
    /// The result of an approximate join.
    approximate_lists: Option<Vec<Vec<Neighbor>>>,
}

impl SimilarityJoin for QuantizedJoin<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.rows.len, self.rows.len)
    }

    fn prepare(&mut self, _: JoinPredicate) -> Result<usize> {
        Ok(QUERIES_PER_TASK)
    }

    fn prepare_approximate(
        &mut self,
        n: usize,
        duplicates: &DuplicateResultCache,
        monitor: &ProgressMonitor,
    ) -> Result<Option<usize>> {
        let mut ids = alloc::collect(0..self.rows.len)?;
        ids.retain(|&id| !duplicates.contains(id) && !self.index.is_outside(id));
        if let Some(sample) = RecallSample::search(self, &ids, n)? {
            self.approximate_lists =
                search_approximately(self.index, self.rows, &ids, n, &sample, monitor)?;
        }
        Ok(self.approximate_lists.is_some().then_some(LISTS_PER_TASK))
    }

    fn score_pair(&self, a: usize, b: usize) -> f64 {
        self.index.cosine(self.rows, a, b)
    }

    fn find_duplicates(&self, n: usize) -> Result<DuplicateResultCache> {
        let to_key = |id| (self.index.is_outside(id), self.rows.raw_row(id).as_bytes());
        DuplicateResultCache::from_keys((0..self.rows.len).map(to_key), n)
    }

    fn create_worker(&self, predicate: JoinPredicate, _: usize) -> Result<JoinWorker<'_>> {
        let Self { index, rows, .. } = *self;
        let search_exactly = move |ids: &[usize], empty_top: &TopK| {
            let new_search = |&id: &usize| {
                let (query, first_id) = (index.get_vector(rows, id), predicate.first_target_id(id));
                QuantizedSearch::new(index, rows, &query, Some(id), first_id, empty_top.clone())
            };
            let mut searches: Vec<_> = ids.iter().map(new_search).collect();
            let first_id = ids.first().map_or(0, |&id| predicate.first_target_id(id));
            let panels = first_id / PANEL_SIZE..index.panels.len();
            QuantizedSearch::scan_panels(&mut searches, panels);
            Ok(searches.into_iter().map(|s| s.into_top_k()).collect())
        };
        let (Some(lists), JoinPredicate::Nearest(n)) = (&self.approximate_lists, predicate) else {
            return Ok(Box::new(search_exactly));
        };
        // A row whose component of the neighbor graph has at most `n` rows is searched exactly.
        let is_incomplete = move |&id: &usize| lists[id].len() < n && !index.is_outside(id);
        Ok(Box::new(move |ids, empty_top| {
            let incomplete_ids = Vec::from_iter(ids.iter().copied().filter(is_incomplete));
            let exact_tops: Vec<TopK> = search_exactly(&incomplete_ids, empty_top)?;
            let mut exact_tops = exact_tops.into_iter();
            let build_top = |id: &usize| {
                if is_incomplete(id) {
                    return exact_tops.next().expect("each incomplete id was searched");
                }
                let mut top = empty_top.clone();
                (lists[*id].iter()).for_each(|neighbor| top.push(neighbor.id, neighbor.score));
                top
            };
            Ok(ids.iter().map(build_top).collect())
        }))
    }
}
