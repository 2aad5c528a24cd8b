//! Estimates of cosine distances (1 − cosine) from quantized rows, which read no exact row.
//!
//! An estimate is the distance between two rows' codes. Unlike a scaled dot product, it has an
//! error that shrinks with the distance, so it also ranks very close rows.

use std::{array, iter::zip, ops::Range};

use fearless_simd::{Level, dispatch, f32x16, i8x32, i16x16, i32x8, i32x16, prelude::*};

use super::{
    candidates::{Candidate, CandidateSet, Margin},
    index::DenseRows,
    kernel::{TILE_SIZE, compute_dots, max_query_code},
    quantizer::{CodeQuad, CodeStrip, PANEL_SIZE, QuantizedVector, write_lane},
};
use crate::{
    Result, alloc,
    cosine::ScaledNorm,
    parallel,
    util::{iter_set_bits, prefetch},
};

/// Rows are padded to a multiple of this many codes.
const CHUNK_LEN: usize = 32;
const CACHE_LINE_BYTES: usize = 64;
const ROWS_PER_TASK: usize = 1024;

/// Quantized rows in row-major order, padded with rows of zeros to whole panels.
pub(super) struct CodeMatrix {
    level: Level,
    k: usize,
    stride: usize,
    /// The first row starts at `offset`, on a cache line.
    codes: Vec<i8>,
    offset: usize,
    /// 1 / ‖codes‖. It is NaN for a row of zeros, so that no estimate for that row passes a limit.
    steps: Vec<f32>,
}

impl CodeMatrix {
    fn zeroed(row_count: usize, k: usize) -> Result<Self> {
        let steps = alloc::filled(f32::NAN, row_count.next_multiple_of(PANEL_SIZE))?;
        let stride = k.next_multiple_of(CHUNK_LEN);
        let codes: Vec<i8> = alloc::zeroed(steps.len().saturating_mul(stride) + CACHE_LINE_BYTES)?;
        let offset = codes.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES;
        Ok(Self {
            level: Level::new(),
            k,
            stride,
            codes,
            offset,
            steps,
        })
    }

    pub(super) fn new(rows: DenseRows) -> Result<Self> {
        let mut matrix = Self::zeroed(rows.len, rows.k)?;
        let (level, stride) = (matrix.level, matrix.stride);
        let tasks = zip(
            matrix.codes[matrix.offset..].chunks_mut(ROWS_PER_TASK * stride),
            matrix.steps[..rows.len].chunks_mut(ROWS_PER_TASK),
        );
        parallel::for_each(tasks.enumerate(), |(task, (codes, steps))| {
            let (mut vector, mut quantized) = (vec![0.0; rows.k], QuantizedVector::zero(rows.k));
            let outputs = zip(task * ROWS_PER_TASK.., zip(codes.chunks_mut(stride), steps));
            dispatch!(level, _ => for (id, (codes, step)) in outputs {
                rows.read_row(id, &mut vector);
                let norm = ScaledNorm::from_dense_in_place(&mut vector);
                quantized.encode(&mut vector, norm, max_query_code(level));
                codes[..rows.k].copy_from_slice(&quantized.quads.as_flattened()[..rows.k]);
                let square: i32 = codes.iter().map(|&code| i32::from(code).pow(2)).sum();
                if square > 0 {
                    *step = 1.0 / (square as f32).sqrt();
                }
            });
        });
        Ok(matrix)
    }

    /// Returns the rows in `order`, with a row of zeros for each index that is out of range.
    pub(super) fn select_rows(&self, order: &[u32]) -> Result<Self> {
        let mut matrix = Self::zeroed(order.len(), self.k)?;
        let outputs = zip(
            matrix.codes[matrix.offset..].chunks_mut(self.stride),
            &mut matrix.steps,
        );
        for ((codes, step), &row) in zip(outputs, order) {
            if let Some(&source_step) = self.steps.get(row as usize) {
                codes.copy_from_slice(self.row(row as usize));
                *step = source_step;
            }
        }
        Ok(matrix)
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[i8] {
        &self.codes[self.offset + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    fn quads(&self, row: usize) -> &[CodeQuad] {
        &self.row(row).as_chunks().0[..self.k.div_ceil(4)]
    }

    /// The margin within which estimates for `row` may be out of order. Each code has a uniform
    /// rounding error of variance step² / 12, so at distance d the difference of two estimates has
    /// a standard deviation of step · √(2d / 3), and each has a bias of up to k · step² / 12.
    pub(super) fn compute_noise_margin(&self, row: usize) -> Margin {
        let step = self.steps[row];
        Margin {
            factor: 1.0,
            root_factor: 1.5 * step,
            offset: self.k as f32 * step * step / 12.0,
        }
    }

    /// Replaces `output` by the `others` that are within `limit` of `row`.
    pub(super) fn filter_rows(
        &self,
        row: usize,
        others: &[u32],
        limit: f32,
        output: &mut Vec<Candidate>,
    ) {
        for &other in others {
            prefetch(
                &self.codes,
                self.offset + other as usize * self.stride,
                self.stride,
            );
            prefetch(&self.steps, other as usize, 1);
        }
        output.resize(others.len(), Candidate::default());
        let mut len = 0;
        dispatch!(self.level, simd => {
            let query = self.row(row).as_chunks().0.iter();
            let mut query_chunks = Vec::with_capacity(query.len());
            for chunk in query {
                query_chunks.push(widen_codes(simd, chunk));
            }
            for &other in others {
                let mut sums = i32x8::splat(simd, 0);
                for (a, chunk) in zip(&query_chunks, self.row(other as usize).as_chunks().0) {
                    let b = widen_codes(simd, chunk);
                    sums += a[0].pairwise_dot_product(b[0]) + a[1].pairwise_dot_product(b[1]);
                }
                let cosine = sums.reduce_sum() as f32 * self.steps[other as usize] * self.steps[row];
                output[len] = Candidate::new(other, 1.0 - cosine);
                len += usize::from(1.0 - cosine <= limit);
            }
        });
        output.truncate(len);
    }
}

/// Returns the even and the odd `codes`.
#[inline(always)]
fn widen_codes<S: Simd>(simd: S, codes: &[i8; CHUNK_LEN]) -> [i16x16<S>; 2] {
    let pairs: i16x16<S> = i8x32::from_slice(simd, codes).bitcast();
    [(pairs << 8) >> 8, pairs >> 8]
}

/// A query of a [`PanelMatrix`], and the rows that it has collected.
pub(super) struct EstimateScan<'a> {
    quads: &'a [CodeQuad],
    code_sum: i32,
    step: f32,
    pub(super) candidates: CandidateSet,
}

impl<'a> EstimateScan<'a> {
    pub(super) fn new(queries: &'a CodeMatrix, row: usize, candidates: CandidateSet) -> Self {
        let code_sum = queries.row(row).iter().map(|&code| i32::from(code)).sum();
        Self {
            quads: queries.quads(row),
            code_sum,
            step: queries.steps[row],
            candidates,
        }
    }
}

/// A copy of a [`CodeMatrix`] in panels, which are faster to scan.
pub(super) struct PanelMatrix<'a> {
    rows: &'a CodeMatrix,
    strips: Vec<CodeStrip>,
}

impl<'a> PanelMatrix<'a> {
    pub(super) fn new(rows: &'a CodeMatrix) -> Result<Self> {
        let strip_count = rows.k.div_ceil(4);
        let mut strips =
            alloc::filled(CodeStrip::ZERO, rows.steps.len() / PANEL_SIZE * strip_count)?;
        for (panel, strips) in strips.chunks_mut(strip_count).enumerate() {
            (0..PANEL_SIZE)
                .for_each(|lane| write_lane(strips, lane, rows.quads(panel * PANEL_SIZE + lane)));
        }
        Ok(Self { rows, strips })
    }

    pub(super) fn panel_count(&self) -> usize {
        self.rows.steps.len() / PANEL_SIZE
    }

    /// Offers the rows of `panels` to each of `scans`.
    pub(super) fn scan(&self, panels: Range<usize>, scans: &mut [&mut EstimateScan]) {
        let (tiles, tail) = scans.as_chunks_mut::<TILE_SIZE>();
        dispatch!(self.rows.level, simd => {
            for tile in tiles {
                self.scan_tile(simd, panels.clone(), tile);
            }
            for scan in tail {
                self.scan_tile(simd, panels.clone(), array::from_mut(scan));
            }
        });
    }

    #[inline(always)]
    fn scan_tile<S: Simd, const Q: usize>(
        &self,
        simd: S,
        panels: Range<usize>,
        tile: &mut [&mut EstimateScan; Q],
    ) {
        let (mut dots, mut distances) = ([[0; PANEL_SIZE]; Q], [0.0; PANEL_SIZE]);
        let operands = tile.each_ref().map(|scan| (scan.quads, scan.code_sum));
        let strip_count = self.rows.k.div_ceil(4);
        for panel in panels {
            let strips = &self.strips[panel * strip_count..][..strip_count];
            compute_dots(simd, strips, operands, &mut dots);
            let steps = &self.rows.steps[panel * PANEL_SIZE..][..PANEL_SIZE];
            for (scan, dots) in tile.iter_mut().zip(&dots) {
                let mut mask = 0;
                for start in (0..PANEL_SIZE).step_by(16) {
                    let lanes = start..start + 16;
                    let dots: f32x16<S> = i32x16::from_slice(simd, &dots[lanes.clone()]).to_float();
                    let cosines =
                        dots * f32x16::from_slice(simd, &steps[lanes.clone()]) * scan.step;
                    let distance = f32x16::splat(simd, 1.0) - cosines;
                    mask |= distance.simd_le(scan.candidates.limit()).to_bitmask() << start;
                    distance.store_slice(&mut distances[lanes]);
                }
                if mask != 0 {
                    let to_candidate =
                        |lane| Candidate::new((panel * PANEL_SIZE + lane) as u32, distances[lane]);
                    scan.candidates
                        .extend(iter_set_bits(mask).map(to_candidate));
                }
            }
        }
    }
}
