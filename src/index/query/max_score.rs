//! Lexical top-k retrieval by MaxScore (Turtle and Flood, 1995), with block-max skipping.
//!
//! Once the threshold exceeds the sum of some clauses' upper bounds, a competitive document must
//! contain one of the other, *essential* clauses. Those are accumulated one window of documents at
//! a time, and the non-essential clauses are probed only for documents that can reach the
//! threshold.
//!
//! A short prefix has thousands of variants, and a cursor for each would be revisited in every
//! window. Their lists are instead merged in one pass, into an array with an impact per document.

use std::{iter::zip, ops::Range};

use fearless_simd::{Level, Simd, dispatch};

use super::{ExpandedTerm, IdFilter, QueryClause, QueryPlan, ScoredId, normalize_score};
use crate::{
    Neighbor,
    index::{
        SegmentReader,
        codec::postings::{PostingCursor, PostingList, TERMINATED, for_each_impact_at_least},
    },
    util::{TopK, iter_set_bits},
};

/// Lists of equal weight are merged if there are at least this many,
const MIN_MERGED_LIST_COUNT: usize = 32;
/// and their total length is at least the document count divided by this.
const MERGED_LENGTH_DIVISOR: usize = 64;

/// Receives a match and its raw score. Returns the new threshold, which must not decrease.
type MatchCollector<'a> = &'a mut dyn FnMut(usize, u32) -> u32;

/// Passes the matches to `collect` by ascending id, skipping those that score below the threshold.
pub(super) fn for_each_match(plan: &QueryPlan, mut threshold: u32, collect: MatchCollector) {
    for (ordinal, (base, reader)) in plan.snapshot().iter_segments().enumerate() {
        MaxScoreEvaluator::new(plan, ordinal, reader)
            .collect_matches(&mut threshold, &mut |i, score| collect(base + i, score));
    }
}

/// Returns the `n` best matches that pass `filter`, best first, with their raw scores.
pub(super) fn find_top_matches(
    plan: &QueryPlan,
    n: usize,
    filter: impl Fn(usize) -> bool,
) -> Vec<Neighbor> {
    let search = |min_score: u32| {
        let mut top = TopK::new(n);
        for_each_match(
            plan,
            if n == 0 { u32::MAX } else { min_score },
            &mut |id, score| {
                if filter(id) {
                    top.push(id, score.into());
                }
                // Ids ascend, so once `top` is full a later document must score strictly higher.
                (top.threshold() as u32).saturating_add(1).max(min_score)
            },
        );
        top.into_sorted_vec()
    };
    // The estimate is too high if it counted documents that are deleted or fail the filter.
    let estimate = estimate_threshold(plan, n);
    let matches = search(estimate);
    if matches.len() < n && estimate > 1 {
        search(1)
    } else {
        matches
    }
}

/// Returns a raw score that `n` documents reach by one word alone, or 1. Starting from it makes
/// frequent words non-essential in the first window.
fn estimate_threshold(plan: &QueryPlan, n: usize) -> u32 {
    let (mut threshold, readers) = (1, &plan.snapshot().readers);
    let is_usable = |c: &&QueryClause| c.generates_candidates && plan.constraints.is_empty();
    for clause in plan.clauses.iter().filter(is_usable) {
        for variant in clause.term.variants.iter().take(MIN_MERGED_LIST_COUNT) {
            let list = readers[variant.segment].segment.postings(variant.word_id);
            let weight = plan.integer_weight(clause, variant);
            if list.len >= n && weight * u32::from(list.max_impact) > threshold {
                threshold = threshold.max(weight * u32::from(list.estimate_top_impact(n)));
            }
        }
    }
    threshold
}

/// Returns the top `n` under [`Ranking::Lexical`](crate::Ranking::Lexical).
pub(crate) fn search_lexical(plan: &QueryPlan, n: usize, filter: IdFilter) -> Vec<ScoredId> {
    let normalize = |hit: &Neighbor| ScoredId::new(hit.id, normalize_score(hit.score), true);
    let matches = find_top_matches(plan, n, filter);
    matches.iter().map(normalize).collect()
}

pub(crate) fn count_matches(plan: &QueryPlan, filter: impl Fn(usize) -> bool) -> usize {
    let mut count = 0;
    for_each_match(plan, 1, &mut |id, _| {
        count += usize::from(filter(id));
        1
    });
    count
}

/// The cursors of one clause, or of one term of a constraint.
struct CursorGroup {
    cursors: Range<usize>,
    max_score: u64,
    generates_candidates: bool,
}

/// Evaluates one plan on one segment.
struct MaxScoreEvaluator<'a> {
    reader: &'a SegmentReader,
    cursors: Vec<WeightedCursor<'a>>,
    /// Those that generate no candidates, then the others by ascending `max_score`.
    clauses: Vec<CursorGroup>,
    /// The terms of each constraint, and whether it is required.
    constraints: Vec<(Vec<CursorGroup>, bool)>,
}

impl<'a> MaxScoreEvaluator<'a> {
    fn new(plan: &'a QueryPlan, ordinal: usize, reader: &'a SegmentReader) -> Self {
        let terms = plan.clauses.iter().map(|c| c.term.variants.len());
        let capacity = terms.map(|count| count.min(MIN_MERGED_LIST_COUNT)).sum();
        let (mut cursors, mut words) = (Vec::with_capacity(capacity), Vec::new());
        let (segment, document_count) = (&reader.segment, reader.segment.document_count());
        let mut open_group = |term: &ExpandedTerm, clause: Option<&QueryClause>| {
            let start = cursors.len();
            let get_weight = |variant| clause.map_or(1, |c| plan.integer_weight(c, variant));
            words.clear();
            words.extend(
                term.variants_in(ordinal)
                    .map(|v| (get_weight(v), v.word_id as u32)),
            );
            words.sort_by_key(|word| word.0);
            for run in words.chunk_by(|a, b| a.0 == b.0) {
                let (weight, mut length) = (run[0].0, 0);
                let lists = run.iter().map(|word| segment.postings(word.1 as usize));
                let is_long = |list: PostingList| {
                    length += list.len;
                    length >= document_count / MERGED_LENGTH_DIVISOR
                };
                if run.len() >= MIN_MERGED_LIST_COUNT && lists.clone().any(is_long) {
                    cursors.push(WeightedCursor::merge_lists(lists, weight, document_count));
                } else {
                    cursors.extend(lists.map(|list| WeightedCursor::from_list(list, weight)));
                }
            }
            let get_bound = |c: &WeightedCursor| u64::from(c.weight) * u64::from(c.max_impact);
            CursorGroup {
                cursors: start..cursors.len(),
                max_score: cursors[start..].iter().map(get_bound).max().unwrap_or(0),
                generates_candidates: clause.is_some_and(|clause| clause.generates_candidates),
            }
        };
        let mut clauses = Vec::from_iter(plan.clauses.iter().map(|c| open_group(&c.term, Some(c))));
        clauses.sort_by_key(|clause| (clause.generates_candidates, clause.max_score));
        let constraints = plan.constraints.iter().map(|constraint| {
            let groups = constraint.terms.iter().map(|term| open_group(term, None));
            (groups.collect(), constraint.is_required)
        });
        Self {
            constraints: constraints.collect(),
            reader,
            cursors,
            clauses,
        }
    }

    fn collect_matches(mut self, threshold: &mut u32, collect: MatchCollector) {
        let document_count = self.reader.segment.document_count();
        let (mut window, mut end) = (None, 0);
        loop {
            // The clauses before `first_essential` cannot make a competitive match by themselves.
            let (mut first_essential, mut bound) = (0, 0);
            while let Some(clause) = self.clauses.get(first_essential)
                && (!clause.generates_candidates
                    || bound + clause.max_score < u64::from(*threshold))
            {
                (first_essential, bound) = (first_essential + 1, bound + clause.max_score);
            }
            let start = self.clauses[first_essential..]
                .iter()
                .flat_map(|clause| &self.cursors[clause.cursors.clone()])
                .fold(TERMINATED, |start, cursor| start.min(cursor.next_document))
                .max(end);
            if start as usize >= document_count {
                return;
            }
            end = start + WINDOW_LEN as u32;
            let window = window.get_or_insert_with(|| ScoreWindow::new(document_count));
            window.range = start..end;
            dispatch!(Level::new(), simd => {
                self.score_window(simd, window, first_essential, *threshold);
            });
            for (document, score) in window.candidates() {
                if score >= *threshold && self.reader.is_alive(document as usize) {
                    *threshold = collect(document as usize, score);
                }
            }
        }
    }

    /// Leaves as candidates the documents that reach `threshold` and satisfy the constraints.
    #[inline(always)]
    fn score_window(
        &mut self,
        simd: impl Simd,
        window: &mut ScoreWindow,
        first_essential: usize,
        threshold: u32,
    ) {
        let (non_essential, essential) = self.clauses.split_at(first_essential);
        let sum_bounds = |groups: &[CursorGroup]| groups.iter().map(|g| g.max_score).sum::<u64>();
        let (total_bound, mut unprobed_bound) =
            (sum_bounds(&self.clauses), sum_bounds(non_essential));
        let deficit = |bound: u64| u64::from(threshold).saturating_sub(bound) as u32;
        // Below this clause score, a document misses the threshold even with all other clauses.
        let min_score = |clause: &CursorGroup| deficit(total_bound - clause.max_score);
        for clause in essential {
            let cursors = &mut self.cursors[clause.cursors.clone()];
            window.add_essential_clause(simd, cursors, min_score(clause));
        }
        window.collect_candidates(deficit(unprobed_bound));
        for clause in non_essential.iter().rev() {
            let cursors = &mut self.cursors[clause.cursors.clone()];
            window.probe_clause(simd, cursors, min_score(clause));
            unprobed_bound -= clause.max_score;
            window.add_probed_scores(deficit(unprobed_bound));
        }
        for (terms, is_required) in &self.constraints {
            let mut has_all = vec![true; window.candidates().len()];
            for term in terms {
                window.probe_clause(simd, &mut self.cursors[term.cursors.clone()], 0);
                for (has, &(offset, _)) in zip(&mut has_all, &window.candidates) {
                    *has &= window.probed_score(offset) > 0;
                }
            }
            let mut mask = has_all.iter();
            (window.candidates).retain(|_| mask.next() == Some(is_required));
        }
    }
}

const WINDOW_LEN: usize = 4096;
/// The cost of one seek, in sequentially decoded postings.
const SEEK_COST: usize = 8;

#[expect(clippy::large_enum_variant, reason = "nearly all are lists")]
enum Postings<'a> {
    List(PostingCursor<'a>),
    /// The maximum impact of each document in several lists.
    Merged(Vec<u8>),
}

/// A posting cursor with the multiplier of its impacts.
struct WeightedCursor<'a> {
    postings: Postings<'a>,
    weight: u32,
    max_impact: u8,
    /// A lower bound on its next competitive document.
    next_document: u32,
}

impl<'a> WeightedCursor<'a> {
    fn new(postings: Postings<'a>, max_impact: u8, weight: u32) -> Self {
        Self {
            postings,
            weight,
            max_impact,
            next_document: 0,
        }
    }

    fn from_list(list: PostingList<'a>, weight: u32) -> Self {
        let cursor = PostingCursor::new(list);
        Self::new(Postings::List(cursor), list.max_impact, weight)
    }

    fn merge_lists(
        lists: impl Iterator<Item = PostingList<'a>>,
        weight: u32,
        document_count: usize,
    ) -> Self {
        let (mut impacts, mut max_impact, mut buffer) = (vec![0; document_count], 0, [0; _]);
        let maxima = &mut impacts[..];
        for list in lists {
            max_impact = list.max_impact.max(max_impact);
            list.for_each(&mut buffer, |document, impact| {
                if let Some(max) = maxima.get_mut(document) {
                    *max = impact.max(*max);
                }
            });
        }
        Self::new(Postings::Merged(impacts), max_impact, weight)
    }

    /// Visits the documents of `range` that score at least `min_score`.
    #[inline(always)]
    fn drain_range(
        &mut self,
        simd: impl Simd,
        range: Range<u32>,
        min_score: u32,
        mut visit: impl FnMut(u32, u32),
    ) {
        let (min_impact, weight) = (min_score.div_ceil(self.weight).max(1), self.weight);
        let mut visit = |document, impact| visit(document, weight * u32::from(impact));
        self.next_document = match &mut self.postings {
            _ if min_impact > self.max_impact.into() => TERMINATED,
            Postings::List(cursor) => cursor.drain_range(simd, range, min_impact as u8, visit),
            Postings::Merged(impacts) => {
                let impacts = &impacts[range.start as usize..impacts.len().min(range.end as usize)];
                let visit = |offset, impact| visit(range.start + offset as u32, impact);
                for_each_impact_at_least(simd, impacts, min_impact as u8, visit);
                range.end
            }
        };
    }

    #[inline(always)]
    fn seek_score(&mut self, document: u32) -> u32 {
        let impact = match &mut self.postings {
            Postings::List(cursor) => cursor.seek_impact(document),
            Postings::Merged(impacts) => impacts.get(document as usize).copied().unwrap_or(0),
        };
        self.weight * u32::from(impact)
    }
}

/// Term-at-a-time score accumulators for a window of documents that fits in the L1 cache.
///
/// Its arrays are indexed by *offset*: a document less `range.start`.
struct ScoreWindow {
    range: Range<u32>,
    /// The number of documents in the segment.
    document_count: usize,
    /// The sums over the essential clauses. All zero after `collect_candidates`.
    scores: Vec<u32>,
    touched: [u64; WINDOW_LEN / 64],
    /// Per-document maximum score of the current clause (low 32 bits), tagged with `generation`
    /// (high 32 bits), so stale entries need no reset.
    clause_scores: Vec<u64>,
    generation: u64,
    /// The offset and partial score of each document that can still reach the threshold.
    candidates: Vec<(u32, u32)>,
}

impl ScoreWindow {
    fn new(document_count: usize) -> Self {
        let len = document_count.min(WINDOW_LEN);
        Self {
            range: 0..0,
            document_count,
            scores: vec![0; len],
            touched: [0; _],
            clause_scores: vec![0; len],
            generation: 0,
            candidates: Vec::new(),
        }
    }

    /// Adds one clause's score to each document for which it is at least `min_score`.
    #[inline(always)]
    fn add_essential_clause(
        &mut self,
        simd: impl Simd,
        cursors: &mut [WeightedCursor],
        min_score: u32,
    ) {
        self.generation += 1 << 32;
        let (range, generation) = (&self.range, self.generation);
        let (scores, touched) = (&mut self.scores[..], &mut self.touched);
        let maxima = &mut self.clause_scores[..scores.len()];
        for cursor in cursors.iter_mut().filter(|c| c.next_document < range.end) {
            cursor.drain_range(simd, range.clone(), min_score, |document, score| {
                let offset = document.wrapping_sub(range.start) as usize;
                if offset < scores.len() {
                    let old = maxima[offset].max(generation);
                    maxima[offset] = old.max(generation | u64::from(score));
                    scores[offset] = scores[offset].wrapping_add((maxima[offset] - old) as u32);
                    touched[offset / 64 % touched.len()] |= 1 << (offset % 64);
                }
            });
        }
    }

    /// Makes candidates of the documents whose score is at least `min_score`.
    #[inline(always)]
    fn collect_candidates(&mut self, min_score: u32) {
        let bit_counts = self.touched.iter().map(|bits| bits.count_ones() as usize);
        self.candidates.resize(bit_counts.sum(), (0, 0));
        let mut kept_count = 0;
        for (index, bits) in self.touched.iter_mut().enumerate() {
            for offset in iter_set_bits(std::mem::take(bits)).map(|bit| index * 64 + bit) {
                let score = std::mem::take(&mut self.scores[offset]);
                self.candidates[kept_count] = (offset as u32, score);
                kept_count += usize::from(score >= min_score);
            }
        }
        self.candidates.truncate(kept_count);
    }

    /// Looks up one clause's score for each candidate. Scores below `min_score` may be missed.
    #[inline(always)]
    fn probe_clause(&mut self, simd: impl Simd, cursors: &mut [WeightedCursor], min_score: u32) {
        self.generation += 1 << 32;
        let (Some(first), Some(last)) = (self.candidates.first(), self.candidates.last()) else {
            return;
        };
        let (start, generation) = (self.range.start, self.generation);
        let range = start + first.0..start + last.0 + 1;
        let maxima = &mut self.clause_scores[..];
        let mut record_score = |document: u32, score: u32| {
            if let Some(max) = maxima.get_mut(document.wrapping_sub(start) as usize) {
                *max = (*max).max(generation | u64::from(score));
            }
        };
        // The list length at which decoding `range` costs as much as seeking every candidate.
        let seek_cost = (SEEK_COST * self.candidates.len()) as u64;
        let break_even_len = seek_cost * self.document_count as u64 / range.len() as u64;
        for cursor in cursors {
            match &cursor.postings {
                Postings::List(_) if cursor.next_document >= range.end => {}
                Postings::List(inner) if inner.list.len as u64 <= break_even_len => {
                    cursor.drain_range(simd, range.clone(), min_score, &mut record_score);
                }
                _ => {
                    for &(offset, _) in &self.candidates {
                        record_score(start + offset, cursor.seek_score(start + offset));
                    }
                }
            }
        }
    }

    /// The last probed clause's score for the candidate at `offset`.
    #[inline(always)]
    fn probed_score(&self, offset: u32) -> u32 {
        self.clause_scores[offset as usize].saturating_sub(self.generation) as u32
    }

    /// Adds the probed scores, and keeps the candidates that then score at least `min_score`.
    #[inline(always)]
    fn add_probed_scores(&mut self, min_score: u32) {
        let mut kept_count = 0;
        for index in 0..self.candidates.len() {
            let (offset, score) = self.candidates[index];
            let score = score.saturating_add(self.probed_score(offset));
            self.candidates[kept_count] = (offset, score);
            kept_count += usize::from(score >= min_score);
        }
        self.candidates.truncate(kept_count);
    }

    /// The document and score of each candidate.
    fn candidates(&self) -> impl ExactSizeIterator<Item = (u32, u32)> {
        let candidates = self.candidates.iter();
        candidates.map(|&(offset, score)| (self.range.start + offset, score))
    }
}
