//! Filter-and-refine search: bounds every row's cosine from its codes, and rescores exactly the
//! rows whose upper bound reaches the top-k threshold.

use std::{array, hint::select_unpredictable, ops::Range, slice};

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use super::{
    index::{DenseRows, QuantizedFlatIndex},
    kernel::{TILE_SIZE, compute_dots, max_query_code},
    quantizer::{PANEL_SIZE, PanelScales, QuantizedVector},
};
use crate::{
    Neighbor,
    cosine::ScaledNorm,
    parallel,
    util::{TopK, iter_set_bits},
};

/// Bounds the dozen `f32` rounding errors in an upper bound, relative to 1 + |threshold|.
const ROUNDING_TOLERANCE: f64 = 1e-5;

impl QuantizedFlatIndex {
    /// Returns the `n` other rows nearest to row `id`.
    pub(crate) fn find_neighbors(&self, rows: DenseRows<'_>, id: usize, n: usize) -> Vec<Neighbor> {
        self.search(rows, &self.get_vector(rows, id), Some(id), n)
    }

    /// Returns the `n` rows nearest to `query`, other than `excluded_id`, dividing the rows among
    /// idle threads. `query` has `k` finite values of any norm. If it is zero or empty, every
    /// cosine is 0.
    pub(crate) fn search(
        &self,
        rows: DenseRows,
        query: &[f64],
        excluded_id: Option<usize>,
        n: usize,
    ) -> Vec<Neighbor> {
        let (panel_count, task_size) = (self.panels.len(), self.panels_per_task());
        let starts = (0..panel_count).step_by(task_size);
        let per_thread = parallel::fold_tasks(panel_count / (2 * task_size), starts, |claimed| {
            let mut search = QuantizedSearch::new(self, rows, query, excluded_id, 0, TopK::new(n));
            for start in claimed {
                let panels = start..panel_count.min(start + task_size);
                QuantizedSearch::scan_panels(slice::from_mut(&mut search), panels);
            }
            search.into_top_k()
        });
        let mut merged = TopK::new(n);
        per_thread.into_iter().for_each(|top| merged.merge(top));
        merged.into_sorted_vec()
    }
}

/// The state of one query's search. Panels must be scanned in ascending order.
pub(super) struct QuantizedSearch<'a> {
    index: &'a QuantizedFlatIndex,
    rows: DenseRows<'a>,
    excluded_id: Option<usize>,
    /// The lowest row id to consider.
    first_id: usize,
    /// The query vector, multiplied by `norm.scale`.
    vector: Vec<f64>,
    norm: ScaledNorm,
    quantized: QuantizedVector,
    code_sum: i32,
    top: TopK,
    scratch: Vec<f64>,
}

impl<'a> QuantizedSearch<'a> {
    pub(super) fn new(
        index: &'a QuantizedFlatIndex,
        rows: DenseRows<'a>,
        query: &[f64],
        excluded_id: Option<usize>,
        first_id: usize,
        top: TopK,
    ) -> Self {
        let mut vector = query.to_vec();
        vector.resize(rows.k, 0.0);
        let (mut quantized, mut scratch) = (QuantizedVector::zero(rows.k), vec![0.0; rows.k]);
        let norm = dispatch!(index.level, simd => {
            let norm = ScaledNorm::from_dense_in_place(&mut vector);
            scratch.copy_from_slice(&vector);
            quantized.encode(&mut scratch, norm, max_query_code(simd.level()));
            norm
        });
        Self {
            index,
            rows,
            excluded_id,
            first_id,
            vector,
            norm,
            code_sum: quantized.codes().map(i32::from).sum(),
            quantized,
            top,
            scratch,
        }
    }

    /// Scans `panels` once for all `searches`, which must have the same index.
    pub(super) fn scan_panels(searches: &mut [Self], panels: Range<usize>) {
        // A zero query scores 0 with everything.
        let is_nonzero = |search: &&Self| search.norm.squared_norm > 0.0;
        let Some(index) = searches.iter().find(is_nonzero).map(|search| search.index) else {
            return;
        };
        dispatch!(index.level, simd => for panel in panels {
            if index.panels[panel].nonzero_mask == 0 {
                continue;
            }
            let (tiles, tail) = searches.as_chunks_mut::<TILE_SIZE>();
            for tile in tiles {
                Self::scan_panel(simd, tile, panel);
            }
            for search in tail {
                Self::scan_panel(simd, array::from_mut(search), panel);
            }
        });
    }

    pub(super) fn into_top_k(self) -> TopK {
        self.top
    }

    #[inline(always)]
    fn scan_panel<const Q: usize>(simd: impl Simd, tile: &mut [Self; Q], panel: usize) {
        let mut dots = [[0; PANEL_SIZE]; Q];
        if tile.iter().any(|search| search.needs_panel(panel)) {
            let operands = (tile.each_ref()).map(|s| (&s.quantized.quads[..], s.code_sum));
            compute_dots(simd, tile[0].index.strips(panel), operands, &mut dots);
        }
        for (search, dots) in tile.iter_mut().zip(&dots) {
            if search.needs_panel(panel) {
                search.filter_candidates(simd, panel, dots);
            }
        }
    }

    /// Whether `panel` can change the result. Once `top` is full of scores of 1, later rows can at
    /// best tie, and they lose ties.
    #[inline(always)]
    fn needs_panel(&self, panel: usize) -> bool {
        let is_saturated = self.top.threshold() >= 1.0 && self.top.is_full();
        self.norm.squared_norm > 0.0 && !is_saturated && self.first_id < (panel + 1) * PANEL_SIZE
    }

    /// The top-k threshold, lowered by the rounding error of an `f32` bound.
    #[inline(always)]
    fn cutoff(&self) -> f32 {
        let threshold = self.top.threshold();
        (threshold - ROUNDING_TOLERANCE * (1.0 + threshold.abs())) as f32
    }

    /// Bounds the cosines of a panel's rows, and rescores those that reach the cutoff.
    #[inline(always)]
    fn filter_candidates<S: Simd>(&mut self, simd: S, panel: usize, dots: &[i32; PANEL_SIZE]) {
        let scales @ PanelScales { steps, errors, .. } = &self.index.panels[panel];
        let (query_step, query_error) = (self.quantized.step, self.quantized.error);
        let mut estimates = [0.0; PANEL_SIZE];
        let (cutoff, mut candidate_mask) = (self.cutoff() - query_error, 0);
        for start in (0..PANEL_SIZE).step_by(16) {
            let lanes = start..start + 16;
            let dots: f32x16<S> = i32x16::from_slice(simd, &dots[lanes.clone()]).to_float();
            let estimate = dots * (f32x16::from_slice(simd, &steps[lanes.clone()]) * query_step);
            let errors = f32x16::from_slice(simd, &errors[lanes.clone()]);
            let bound = errors.mul_add(1.0 + query_error, estimate);
            candidate_mask |= bound.simd_ge(cutoff).to_bitmask() << start;
            estimate.store_slice(&mut estimates[lanes]);
        }
        candidate_mask &= scales.nonzero_mask;
        let bound = |i: usize| estimates[i] + errors[i] * (1.0 + query_error) + query_error;
        let vacancy_count = self.top.remaining_capacity();
        if (1..PANEL_SIZE / 2).contains(&vacancy_count) {
            // Filling `top` with the best estimates first sets a threshold that prunes most other
            // rows. One extra row is selected, because the excluded row may be among them.
            let best_mask = select_top_lanes(simd, &estimates, candidate_mask, vacancy_count + 1);
            self.rescore_lanes(panel, best_mask);
            let cutoff = self.cutoff();
            let add_lane = |mask, lane| mask | u64::from(bound(lane) >= cutoff) << lane;
            candidate_mask &= !best_mask & (0..PANEL_SIZE).fold(0, add_lane);
        }
        if candidate_mask != 0 {
            self.rescore_lanes(panel, candidate_mask);
        }
    }

    /// Pushes the rows of `panel` that `mask` selects to `top`, with their exact cosines.
    #[inline(never)]
    fn rescore_lanes(&mut self, panel: usize, mask: u64) {
        let start = panel * PANEL_SIZE;
        // A separate loop for the scores lets their latencies overlap.
        let mut scores = [0.0; PANEL_SIZE];
        dispatch!(self.index.level, _ => for lane in iter_set_bits(mask) {
            let query = (&self.vector[..], self.norm);
            scores[lane] = self.index.score_row(self.rows, query, start + lane, &mut self.scratch);
        });
        for id in iter_set_bits(mask).map(|lane| start + lane) {
            if id >= self.first_id && self.excluded_id != Some(id) {
                self.top.push(id, scores[id - start]);
            }
        }
    }
}

/// Returns about `n` lanes of `mask` with the highest `scores`, by bisection of the cosine.
#[inline(always)]
fn select_top_lanes(simd: impl Simd, scores: &[f32; PANEL_SIZE], mut mask: u64, n: usize) -> u64 {
    let (mut low, mut step) = (-1.0, 1.0);
    while mask.count_ones() as usize > n && step > 1e-3 {
        let mut upper_mask = 0;
        for start in (0..PANEL_SIZE).step_by(16) {
            let scores = f32x16::from_slice(simd, &scores[start..start + 16]);
            upper_mask |= scores.simd_ge(low + step).to_bitmask() << start;
        }
        let has_enough = (upper_mask & mask).count_ones() as usize >= n;
        (low, mask) =
            select_unpredictable(has_enough, (low + step, upper_mask & mask), (low, mask));
        step /= 2.0;
    }
    mask
}
