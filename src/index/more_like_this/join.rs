//! The similarity self-join of a snapshot's documents, by id.

use std::hash::{Hash, Hasher};

use super::{
    batch_scan::{
        BatchWeightTable, LaneSearch, PartialNeighborLists, is_batch_scan_cheaper, scan_segment,
    },
    score_at_a_time::{ImpactOrderedIndex, SearchBuffers},
    similarity::{ExampleDocument, SimilarityScorer, read_negation_and_label_bits},
    term_at_a_time::TermSelection,
};
use crate::{
    ProgressMonitor, Ranking, Result, Stage, alloc,
    cosine::{
        DuplicateResultCache, JoinPredicate, JoinWorker, MAX_BATCH_SIZE, RecallSample,
        SimilarityJoin,
    },
    index::Snapshot,
};

/// The maximum length of partial lists, which are all in memory at once.
const MAX_PARTIAL_LIST_LEN: usize = 32;
/// Partial lists are used only if more than one document in this many has a latent vector.
/// Otherwise term-at-a-time search can be much faster than any batch scan.
const PARTIAL_LIST_COVERAGE_DIVISOR: usize = 8;
/// The postings that an approximate search first reads for each requested neighbor.
const INITIAL_BUDGET_PER_NEIGHBOR: usize = 64;
/// A budget above the document count divided by this is no faster than an exact search.
const MAX_BUDGET_DIVISOR: usize = 4;
/// The same for the initial budget, which must also repay the search for latent neighbors.
const MAX_INITIAL_BUDGET_DIVISOR: usize = 16;

pub(crate) struct DocumentJoin<'a> {
    snapshot: &'a Snapshot,
    ranking: Ranking,
    scorers: Vec<SimilarityScorer<'a>>,
    /// If set, every batch is scanned, but only over the documents that are not yet searched.
    partial_lists: Option<PartialNeighborLists>,
    /// If set, the join is approximate, with this budget of postings for each document.
    approximation: Option<(ImpactOrderedIndex, usize)>,
}

impl<'a> DocumentJoin<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, ranking: Ranking) -> Result<Self> {
        Ok(Self {
            snapshot,
            ranking,
            scorers: SimilarityScorer::from_snapshot(snapshot, ranking)?,
            partial_lists: None,
            approximation: None,
        })
    }

    /// Returns `None` for a deleted or empty document.
    fn load_example(&self, id: usize) -> Option<ExampleDocument> {
        let (ordinal, document) = self.snapshot.locate_id(id);
        let is_alive = self.snapshot.readers[ordinal].is_alive(document);
        let example = is_alive.then(|| ExampleDocument::from_id(self.snapshot, id));
        example.filter(|example| !example.terms.is_empty())
    }
}

impl SimilarityJoin for DocumentJoin<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.snapshot.id_count(), self.snapshot.id_count())
    }

    fn prepare(&mut self, predicate: JoinPredicate) -> Result<usize> {
        let id_count = self.snapshot.id_count();
        let embedded = (0..id_count).filter(|&id| !self.snapshot.latent_vector(id).is_zero());
        if let JoinPredicate::Nearest(n @ 1..=MAX_PARTIAL_LIST_LEN) = predicate
            && self.ranking != Ranking::Lexical
            && embedded.count() > id_count / PARTIAL_LIST_COVERAGE_DIVISOR
        {
            self.partial_lists = Some(PartialNeighborLists::new(self.ranking, id_count, n)?);
        }
        Ok(MAX_BATCH_SIZE)
    }

    fn prepare_approximate(
        &mut self,
        n: usize,
        duplicates: &DuplicateResultCache,
        monitor: &ProgressMonitor,
    ) -> Result<Option<usize>> {
        let id_count = self.shape().0;
        let mut budget = INITIAL_BUDGET_PER_NEIGHBOR.saturating_mul(n.saturating_add(1));
        if budget > id_count / MAX_INITIAL_BUDGET_DIVISOR {
            return Ok(None);
        }
        let mut ids = alloc::with_capacity(id_count)?;
        for scorer in &self.scorers {
            let documents = scorer.reader.alive_documents();
            let nonempty = documents.filter(|&i| scorer.vectors.norms[i].squared_norm > 0.0);
            ids.extend(
                nonempty
                    .map(|i| scorer.base + i)
                    .filter(|&id| !duplicates.contains(id)),
            );
        }
        let Some(sample) = RecallSample::search(self, &ids, n)? else {
            return Ok(None);
        };
        let index =
            ImpactOrderedIndex::new(self.snapshot, &self.scorers, self.ranking, n, monitor)?;
        self.approximation = Some((index, budget));
        while !sample.is_recall_reached(self, n)? {
            monitor.report(Stage::Probing, 0, Some(id_count as u64))?;
            budget += budget / 4;
            if budget > id_count / MAX_BUDGET_DIVISOR {
                self.approximation = None;
                return Ok(None);
            }
            if let Some((_, current_budget)) = &mut self.approximation {
                *current_budget = budget;
            }
        }
        Ok(Some(MAX_BATCH_SIZE))
    }

    fn score_pair(&self, a: usize, b: usize) -> f64 {
        let examples = self.load_example(a).zip(self.load_example(b));
        examples.map_or(0.0, |(a, b)| a.compute_similarity(&b, self.ranking))
    }

    fn find_duplicates(&self, n: usize) -> Result<DuplicateResultCache> {
        let to_key = |id| {
            let (ordinal, document) = self.snapshot.locate_id(id);
            DocumentContentKey(&self.scorers[ordinal], document)
        };
        DuplicateResultCache::from_keys((0..self.snapshot.id_count()).map(to_key), n)
    }

    fn create_worker(
        &self,
        predicate: JoinPredicate,
        searched_count: usize,
    ) -> Result<JoinWorker<'_>> {
        if let Some((index, budget)) = &self.approximation {
            let mut buffers = SearchBuffers::new(&self.scorers)?;
            return Ok(Box::new(move |ids, empty_top| {
                let mut tops = vec![empty_top.clone(); ids.len()];
                for (&id, top) in ids.iter().zip(&mut tops) {
                    if let Some(example) = self.load_example(id) {
                        index.search(&self.scorers, (id, &example), *budget, &mut buffers, top);
                    }
                }
                Ok(tops)
            }));
        }
        let mut table = BatchWeightTable::new(SimilarityScorer::max_class_count(&self.scorers))?;
        let mut dots = SimilarityScorer::allocate_accumulator(&self.scorers)?;
        let lists = self.partial_lists.as_ref();
        let includes_negatives =
            matches!(predicate, JoinPredicate::Above { threshold, .. } if threshold < 0.0);
        Ok(Box::new(move |ids, empty_top| {
            let examples = Vec::from_iter(ids.iter().map(|&id| self.load_example(id)));
            let mut tops = vec![empty_top.clone(); ids.len()];
            if let Some(lists) = lists {
                for (&id, top) in ids.iter().zip(&mut tops) {
                    let neighbors = lists.take_list(id, searched_count);
                    neighbors.for_each(|neighbor| top.push(neighbor.id, neighbor.score));
                }
            }
            for &scorer in &self.scorers {
                let mut batch = Vec::new();
                for ((&id, example), top) in ids.iter().zip(&examples).zip(&mut tops) {
                    let min_id = lists.map_or(predicate.first_target_id(id), |_| searched_count);
                    // A list with capacity 0 has a threshold above every score.
                    let is_active = top.threshold() <= 1.0
                        && scorer.first_document(min_id) < scorer.document_count();
                    if is_active && let Some(example) = example {
                        let selection = TermSelection::new(scorer, example, top, false);
                        batch.push(LaneSearch {
                            id,
                            selection,
                            min_id,
                            top,
                        });
                    }
                }
                if lists.is_some() || !includes_negatives && is_batch_scan_cheaper(scorer, &batch) {
                    scan_segment(scorer, &mut batch, &mut table, lists);
                    continue;
                }
                for lane in batch {
                    lane.selection
                        .search_segment(&mut dots, lane.min_id, &|_| true, lane.top);
                }
            }
            Ok(tops)
        }))
    }
}

/// A document of a segment, compared by content. Equal keys have equal scores with every document,
/// in whichever segments they are.
struct DocumentContentKey<'a>(&'a SimilarityScorer<'a>, usize);

impl DocumentContentKey<'_> {
    fn sparse_entries(&self) -> impl Iterator<Item = (u64, u32)> {
        let dictionary = &self.0.reader.segment.dictionary;
        let entries = self.0.vectors.stem_entries(dictionary, self.1);
        entries.map(|(stem, weight)| (stem.0, weight.to_bits()))
    }

    fn liveness_and_latent_vector(&self) -> impl Hash + Eq {
        let reader = self.0.reader;
        (reader.is_alive(self.1), reader.vectors.latent.row(self.1))
    }
}

impl Hash for DocumentContentKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sparse_entries().for_each(|entry| entry.hash(state));
        self.liveness_and_latent_vector().hash(state);
    }
}

impl PartialEq for DocumentContentKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.liveness_and_latent_vector() == other.liveness_and_latent_vector()
            && self.sparse_entries().eq(other.sparse_entries())
            && read_negation_and_label_bits(self.0.reader, self.1)
                == read_negation_and_label_bits(other.0.reader, other.1)
    }
}

impl Eq for DocumentContentKey<'_> {}
