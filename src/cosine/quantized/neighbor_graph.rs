//! The approximate self-join, by a search of a k-nearest-neighbor graph.
//!
//! A few probes of an [`InvertedFile`] give each row a first list of neighbors. Each row then
//! searches the neighbors of its neighbors, in both directions as in NN-descent (Dong et al., 2011),
//! and rescores its best estimates exactly. The search widens until it reaches the target recall on
//! a sample.

use std::{
    iter::zip,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{
    candidates::{Candidate, CandidateSet, Margin},
    estimates::PanelMatrix,
    index::{DenseRows, QuantizedFlatIndex},
    inverted_file::{InvertedFile, ProgressCheck, QUERIES_PER_TASK},
    quantizer::PANEL_SIZE,
};
use crate::{
    Neighbor, ProgressMonitor, Result, Stage, alloc,
    cosine::RecallSample,
    limits::ABSENT_ID,
    parallel,
    util::{JaggedArray, TopK},
};

/// The mean number of cells that a row probes, and its factor if the recall is not reached.
const PROBE_COUNT_STEP: usize = 4;
/// If a row probes the cell count or the row count divided by this, an exact join is about as fast.
const MAX_PROBE_DIVISOR: usize = 2;
/// A search follows the edges of the rows within one of these factors of the n-th distance.
const DISTANCE_FACTORS: [f32; 8] = [1.0, 1.03, 1.06, 1.1, 1.15, 1.2, 1.25, 1.3];
const MIN_EDGE_COUNT: usize = 12;
/// These three bound the cost of one search.
const MAX_ROUND_COUNT: usize = 5;
const MAX_FRONTIER_LEN: usize = 64;
const MAX_REVERSE_EDGE_COUNT: usize = 64;
/// A scan with more candidates than this rescores the surplus before it ends.
const MAX_CANDIDATE_COUNT: usize = 1024;

/// Returns about the `n` nearest of `ids` for each row, and none for a row that is not in `ids`.
/// Returns `None` if the recall on `sample` needs too wide a search.
pub(super) fn search_approximately(
    exact: &QuantizedFlatIndex,
    rows: DenseRows,
    ids: &[usize],
    n: usize,
    sample: &RecallSample,
    monitor: &ProgressMonitor,
) -> Result<Option<Vec<Vec<Neighbor>>>> {
    alloc::check_available::<Neighbor>(rows.len.saturating_mul(n))?;
    let check_progress = || monitor.report(Stage::Probing, 0, Some(rows.len as u64));
    let mut probe_count = PROBE_COUNT_STEP;
    while probe_count * MAX_PROBE_DIVISOR < InvertedFile::choose_cell_count(ids.len()) {
        let file = InvertedFile::new(rows, ids, probe_count, &check_progress)?;
        // A few cells can hold most rows, as at k = 1.
        let probes = (0..file.ids.len()).flat_map(|position| file.iter_probed_panels(position));
        let panel_count: u64 = probes.map(|panels| panels.len() as u64).sum();
        if panel_count * (PANEL_SIZE * MAX_PROBE_DIVISOR) as u64 >= (ids.len() as u64).pow(2) {
            break;
        }
        let join = GraphJoin {
            exact,
            rows,
            file,
            n,
        };
        let graph = join.build_graph(&check_progress)?;
        let find_index = |&id: &u32| sample.ids.binary_search(&(id as usize)).ok();
        let mut positions = vec![0; sample.ids.len()];
        for (position, index) in join.file.ids.iter().map(find_index).enumerate() {
            index.inspect(|&index| positions[index] = position);
        }
        for factor in DISTANCE_FACTORS {
            check_progress()?;
            if sample.is_matched_by(join.search_rows(&graph, &positions, factor)?) {
                return join.search_all(&graph, factor, monitor).map(Some);
            }
        }
        probe_count *= PROBE_COUNT_STEP;
    }
    Ok(None)
}

/// Rows are identified by their positions in `file`.
struct GraphJoin<'a> {
    exact: &'a QuantizedFlatIndex,
    rows: DenseRows<'a>,
    file: InvertedFile,
    n: usize,
}

struct NeighborGraph {
    /// The nearest rows in the cells that each row probes, itself included.
    edges: JaggedArray<u32>,
    reverse_edges: JaggedArray<u32>,
    /// The best of the rows in those cells that did not fit in `edges`, but may be as near.
    surplus: JaggedArray<Neighbor>,
}

impl GraphJoin<'_> {
    fn build_graph(&self, check_progress: ProgressCheck) -> Result<NeighborGraph> {
        let (row_count, edge_count) = (self.file.ids.len(), MIN_EDGE_COUNT.max(self.n + 2));
        let panels = PanelMatrix::new(&self.file.codes)?;
        let parts = parallel::try_map((0..row_count).step_by(QUERIES_PER_TASK), |start| {
            check_progress()?;
            let positions = start..row_count.min(start + QUERIES_PER_TASK);
            let mut tops = vec![TopK::new(self.n); positions.len()];
            let mut rescore_surplus = |position: usize, candidates: &mut CandidateSet| {
                candidates.prune();
                let entries = &mut candidates.entries;
                if entries.len() > edge_count {
                    let margin = self.file.codes.compute_noise_margin(position);
                    let nth = *entries[..edge_count].select_nth_unstable(self.n).1;
                    let limit = margin.widen(nth.distance());
                    let surplus = entries[edge_count..]
                        .iter()
                        .filter(|entry| entry.distance() <= limit);
                    if surplus.clone().next().is_some() {
                        self.rescore(position, surplus, &mut tops[position - start]);
                    }
                    entries.truncate(edge_count);
                }
            };
            let bound_memory = |position, candidates: &mut CandidateSet| {
                if candidates.entries.len() > MAX_CANDIDATE_COUNT {
                    rescore_surplus(position, candidates);
                }
            };
            let sets =
                self.file
                    .scan_cells(&panels, positions.clone(), edge_count, bound_memory)?;
            let (mut edges, mut surplus) = (JaggedArray::new(), JaggedArray::new());
            for (position, mut candidates) in zip(positions, sets) {
                rescore_surplus(position, &mut candidates);
                edges.push_row(candidates.entries.into_iter().map(Candidate::row))?;
            }
            for top in tops {
                surplus.push_row(top.into_unsorted_vec())?;
            }
            Ok((edges, surplus))
        })?;
        drop(panels);
        let (mut edges, mut surplus) = (JaggedArray::new(), JaggedArray::new());
        for part in parts {
            for (targets, hits) in zip(part.0.rows(), part.1.rows()) {
                edges.push_row(targets.iter().copied())?;
                surplus.push_row(hits.iter().copied())?;
            }
        }
        let pairs = zip(0.., edges.rows()).flat_map(|(source, targets)| {
            targets.iter().map(move |&target| (target as usize, source))
        });
        let reverse_edges = JaggedArray::from_pairs(row_count, pairs)?;
        Ok(NeighborGraph {
            edges,
            reverse_edges,
            surplus,
        })
    }

    /// Returns the list of each id. Searches run by position, so consecutive ones read the same rows.
    fn search_all(
        &self,
        graph: &NeighborGraph,
        factor: f32,
        monitor: &ProgressMonitor,
    ) -> Result<Vec<Vec<Neighbor>>> {
        let mut positions = alloc::collect(0..self.file.ids.len())?;
        positions.retain(|&position| self.file.ids[position] != ABSENT_ID);
        let (done_count, total) = (AtomicU64::new(0), Some(self.rows.len as u64));
        let results = parallel::try_map(positions.chunks(QUERIES_PER_TASK), |positions| {
            let done_count = done_count.fetch_add(positions.len() as u64, Relaxed);
            monitor.report(Stage::Probing, done_count, total)?;
            self.search_rows(graph, positions, factor)
        })?;
        let mut lists = alloc::filled(Vec::new(), self.rows.len)?;
        for (position, list) in zip(positions, results.into_iter().flatten()) {
            lists[self.file.ids[position] as usize] = list;
        }
        Ok(lists)
    }

    /// Searches from each of `positions` in rounds. A round scores the unvisited neighbors of the
    /// rows that the previous one found within `factor` of the n-th distance.
    fn search_rows(
        &self,
        graph: &NeighborGraph,
        positions: &[usize],
        factor: f32,
    ) -> Result<Vec<Vec<Neighbor>>> {
        let (file, codes) = (&self.file, &self.file.codes);
        // A bit for each row, and so a word for each panel.
        let mut visited = alloc::zeroed::<u64>(file.ids.len() / PANEL_SIZE)?;
        let (mut reached, mut frontier, mut lists) = (Vec::new(), Vec::new(), Vec::new());
        for &position in positions {
            file.iter_probed_panels(position)
                .for_each(|panels| visited[panels].fill(u64::MAX));
            let margin = codes.compute_noise_margin(position);
            // One more, for the row itself.
            let mut candidates = CandidateSet::new(self.n + 1, Margin { factor, ..margin });
            reached.extend(graph.edges.row(position));
            let mut start = 0;
            for round in 1..=MAX_ROUND_COUNT {
                codes.filter_rows(
                    position,
                    &reached[start..],
                    candidates.limit(),
                    &mut frontier,
                );
                candidates.entries.extend(&frontier);
                if frontier.is_empty() || round == MAX_ROUND_COUNT {
                    break;
                }
                candidates.prune();
                frontier.retain(|entry| entry.distance() <= candidates.limit());
                if frontier.len() > MAX_FRONTIER_LEN {
                    frontier.select_nth_unstable(MAX_FRONTIER_LEN);
                    frontier.truncate(MAX_FRONTIER_LEN);
                }
                start = reached.len();
                graph.visit_neighbors(&frontier, &mut visited, &mut reached);
            }
            reached
                .drain(..)
                .for_each(|other| visited[other as usize / PANEL_SIZE] = 0);
            file.iter_probed_panels(position)
                .for_each(|panels| visited[panels].fill(0));

            candidates.margin = margin;
            candidates.prune();
            let mut top = TopK::new(self.n);
            graph
                .surplus
                .row(position)
                .iter()
                .for_each(|hit| top.push(hit.id, hit.score));
            self.rescore(position, candidates.entries.iter(), &mut top);
            lists.push(top.into_sorted_vec());
        }
        Ok(lists)
    }

    /// Pushes the ids of `candidates` to `top`, with their exact cosines with the row at `position`.
    fn rescore<'c>(
        &self,
        position: usize,
        candidates: impl Iterator<Item = &'c Candidate> + Clone,
        top: &mut TopK,
    ) {
        let others = candidates.map(|entry| self.file.ids[entry.row() as usize] as usize);
        self.exact
            .rescore_rows(self.rows, self.file.ids[position] as usize, others, top);
    }
}

impl NeighborGraph {
    /// Appends to `reached` the neighbors of `frontier` that are not in `visited`, and adds them to it.
    fn visit_neighbors(&self, frontier: &[Candidate], visited: &mut [u64], reached: &mut Vec<u32>) {
        let start = reached.len();
        for row in frontier.iter().map(|entry| entry.row() as usize) {
            let sources = self.reverse_edges.row(row);
            reached.extend_from_slice(self.edges.row(row));
            reached.extend_from_slice(&sources[..sources.len().min(MAX_REVERSE_EDGE_COUNT)]);
        }
        // Most are visited already. The first pass drops those without a write to `visited`, on which
        // later reads would wait.
        for marks_rows in [false, true] {
            let (rows, mut len) = (&mut reached[start..], 0);
            for index in 0..rows.len() {
                let row = rows[index];
                let (word, bit) = (
                    &mut visited[row as usize / PANEL_SIZE],
                    1 << (row as usize % PANEL_SIZE),
                );
                rows[len] = row;
                len += usize::from(*word & bit == 0);
                if marks_rows {
                    *word |= bit;
                }
            }
            reached.truncate(start + len);
        }
    }
}
