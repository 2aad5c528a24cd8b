//! An inverted file (IVF; Sivic and Zisserman, 2003): k-means partitions the rows into cells, and
//! each row probes the few cells whose centroids are nearest.

use std::{iter::zip, mem, ops::Range};

use super::{
    candidates::{Candidate, CandidateSet, Margin},
    estimates::{CodeMatrix, EstimateScan, PanelMatrix},
    index::DenseRows,
    quantizer::PANEL_SIZE,
};
use crate::{
    Result, alloc, clustering::kmeans::train_centroids, cosine::sample_ids, limits::ABSENT_ID,
    parallel, util::JaggedArray,
};

/// The cell count divided by the square root of the row count.
const CELL_COUNT_FACTOR: f64 = 1.5;
const TRAINING_ROWS_PER_CELL: usize = 32;
/// The number of rows on which the probes' margin is chosen.
const SAMPLE_SIZE: usize = 256;
/// Each read of a cell then serves several queries.
pub(super) const QUERIES_PER_TASK: usize = 2048;
/// A block fits in the second-level cache.
const PANELS_PER_BLOCK: usize = 16;

/// Reports that the work continues, and fails if it is cancelled.
pub(super) type ProgressCheck<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Rows in the order of their cells. A row's index in that order is its position.
pub(super) struct InvertedFile {
    /// The id at each position. Each cell is padded with [`ABSENT_ID`] to whole panels.
    pub(super) ids: Vec<u32>,
    pub(super) codes: CodeMatrix,
    /// The cells that each position probes, starting with its own.
    probes: JaggedArray<u32>,
    /// The first panel of each cell, then the panel count.
    cell_starts: Vec<usize>,
}

impl InvertedFile {
    pub(super) fn choose_cell_count(row_count: usize) -> usize {
        (CELL_COUNT_FACTOR * (row_count as f64).sqrt()) as usize
    }

    /// Partitions the nonzero rows `ids` of `rows`, which probe `probe_count` cells on average.
    pub(super) fn new(
        rows: DenseRows,
        ids: &[usize],
        probe_count: usize,
        check_progress: ProgressCheck,
    ) -> Result<Self> {
        let cell_count = Self::choose_cell_count(ids.len());
        let centroids = fit_centroids(rows, ids, cell_count)?;
        let (centroids, codes) = (PanelMatrix::new(&centroids)?, CodeMatrix::new(rows)?);
        // Returns, for each of `ids`, the cells within `gap` of its nearest, which is the first.
        let find_cells = |ids: &[usize], gap: f32| {
            let margin = Margin {
                factor: 1.0,
                root_factor: 0.0,
                offset: gap,
            };
            let new_scan =
                |&id: &usize| EstimateScan::new(&codes, id, CandidateSet::new(1, margin));
            let mut scans = Vec::from_iter(ids.iter().map(new_scan));
            centroids.scan(0..centroids.panel_count(), &mut Vec::from_iter(&mut scans));
            scans.iter_mut().for_each(|scan| scan.candidates.prune());
            scans.into_iter().map(|scan| scan.candidates.entries)
        };
        let (sample, mut gaps) = (sample_ids(ids, SAMPLE_SIZE), Vec::new());
        for cells in find_cells(&sample, 2.0) {
            gaps.extend(
                cells
                    .iter()
                    .map(|cell| cell.distance() - cells[0].distance()),
            );
        }
        let rank = (probe_count * sample.len()).min(gaps.len() - 1);
        let gap = *gaps.select_nth_unstable_by(rank, f32::total_cmp).1;
        let probes = parallel::try_map(ids.chunks(QUERIES_PER_TASK), |ids| {
            check_progress()?;
            let mut probes = JaggedArray::new();
            for cells in find_cells(ids, gap) {
                probes.push_row(cells.into_iter().map(Candidate::row))?;
            }
            Ok(probes)
        })?;
        let get_probes =
            |index: usize| probes[index / QUERIES_PER_TASK].row(index % QUERIES_PER_TASK);
        let pairs = (0..ids.len()).map(|index| (get_probes(index)[0] as usize, index as u32));
        let members = JaggedArray::from_pairs(cell_count, pairs)?;

        let mut order = alloc::with_capacity(ids.len() + cell_count * PANEL_SIZE)?;
        let (mut probes, mut cell_starts) = (JaggedArray::new(), vec![0]);
        for indices in members.rows() {
            for &index in indices {
                order.push(ids[index as usize] as u32);
                probes.push_row(get_probes(index as usize).iter().copied())?;
            }
            while order.len() % PANEL_SIZE != 0 {
                order.push(ABSENT_ID);
                probes.push_row([])?;
            }
            cell_starts.push(order.len() / PANEL_SIZE);
        }
        let codes = codes.select_rows(&order)?;
        Ok(Self {
            ids: order,
            codes,
            probes,
            cell_starts,
        })
    }

    fn get_panels(&self, cell: usize) -> Range<usize> {
        self.cell_starts[cell]..self.cell_starts[cell + 1]
    }

    /// Returns the panels of each cell that `position` probes.
    pub(super) fn iter_probed_panels(&self, position: usize) -> impl Iterator<Item = Range<usize>> {
        self.probes
            .row(position)
            .iter()
            .map(|&cell| self.get_panels(cell as usize))
    }

    /// Scans the cells that each of `positions` probes, for its `count` nearest rows and those that
    /// may be as near. `inspect` gets a position and its candidates after each block of rows.
    pub(super) fn scan_cells(
        &self,
        panels: &PanelMatrix,
        positions: Range<usize>,
        count: usize,
        mut inspect: impl FnMut(usize, &mut CandidateSet),
    ) -> Result<Vec<CandidateSet>> {
        let mut scans = Vec::from_iter(positions.clone().map(|position| {
            let candidates = CandidateSet::new(count, self.codes.compute_noise_margin(position));
            EstimateScan::new(&self.codes, position, candidates)
        }));
        // Each query scans its own cell first, which sets a limit that prunes the others.
        let cell_count = self.cell_starts.len() - 1;
        let probes = positions.clone().enumerate().flat_map(|(query, position)| {
            let cells = self.probes.row(position).iter().enumerate();
            cells.map(move |(rank, &cell)| (rank.min(1) * cell_count + cell as usize, query))
        });
        let probes = JaggedArray::from_pairs(2 * cell_count, probes)?;
        for (cell, queries) in zip((0..cell_count).cycle(), probes.rows()) {
            let (mut rest, mut next) = (scans.iter_mut(), 0);
            let select = |&query: &usize| rest.nth(query - mem::replace(&mut next, query + 1));
            let mut selected = Vec::from_iter(queries.iter().filter_map(select));
            let Range { start, end } = self.get_panels(cell);
            for start in (start..end).step_by(PANELS_PER_BLOCK) {
                panels.scan(start..end.min(start + PANELS_PER_BLOCK), &mut selected);
                for (scan, query) in zip(&mut selected, queries) {
                    inspect(positions.start + query, &mut scan.candidates);
                }
            }
        }
        Ok(scans.into_iter().map(|scan| scan.candidates).collect())
    }
}

fn fit_centroids(rows: DenseRows, ids: &[usize], cell_count: usize) -> Result<CodeMatrix> {
    let ids = sample_ids(ids, TRAINING_ROWS_PER_CELL * cell_count);
    let order = Vec::from_iter(ids.into_iter().map(|id| id as u32));
    let sample = rows.with_order(&order).normalize(&|_| false)?;
    let centroids = train_centroids(sample.view(), cell_count)?;
    let values = centroids.as_slice().expect("centroids are row-major");
    CodeMatrix::new(DenseRows::new(values, centroids.nrows(), rows.k))
}
