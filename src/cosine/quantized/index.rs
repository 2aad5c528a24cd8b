//! Borrowed dense vectors, the exact cosine of one pair, and the storage and construction of
//! [`QuantizedFlatIndex`].

use fearless_simd::{Level, dispatch};
use ndarray::Array2;

use super::quantizer::{CodeStrip, PANEL_SIZE, PanelScales, QuantizedVector};
use crate::{
    Real, Result, alloc,
    cosine::{FloatSlice, ScaledNorm, apply_scale, match_precision},
    parallel,
    real::{dot, sealed::Sealed},
    util::{TopK, prefetch},
};

/// `len` vectors of `k` finite values each, in row-major order.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DenseRows<'a> {
    values: FloatSlice<'a>,
    scales: Option<FloatSlice<'a>>,
    /// If set, row `i` is row `order[i]` of `values`.
    order: Option<&'a [u32]>,
    pub(super) len: usize,
    pub(super) k: usize,
}

impl<'a> DenseRows<'a> {
    pub(crate) fn new<T: Real>(values: &'a [T], len: usize, k: usize) -> Self {
        debug_assert_eq!(values.len(), len * k);
        Self {
            values: FloatSlice::new(values),
            scales: None,
            order: None,
            len,
            k,
        }
    }

    /// The same rows with column j multiplied by `scales[j]`.
    pub(crate) fn with_column_scales<T: Real>(self, scales: &'a [T]) -> Self {
        debug_assert_eq!(scales.len(), self.k);
        let scales = Some(FloatSlice::new(scales));
        Self { scales, ..self }
    }

    /// The rows with the ids in `order`.
    pub(super) fn with_order(self, order: &'a [u32]) -> Self {
        let (len, order) = (order.len(), Some(order));
        Self { order, len, ..self }
    }

    /// Row `id`, with the column scales applied.
    pub(crate) fn get_vector(self, id: usize) -> Vec<f64> {
        let mut vector = vec![0.0; self.k];
        self.read_row(id, &mut vector);
        vector
    }

    /// Returns the rows scaled to unit length, or zero where they satisfy `is_outside`.
    pub(crate) fn normalize<T: Real>(
        self,
        is_outside: &(dyn Fn(usize) -> bool + Sync),
    ) -> Result<Array2<T>> {
        let (mut units, k) = (alloc::zeroed_array::<T>(self.len, self.k)?, self.k.max(1));
        let task_size = (TASK_BYTES / size_of::<f64>()).div_ceil(k);
        let tasks = units
            .as_slice_mut()
            .expect("row-major")
            .chunks_mut(task_size * k);
        parallel::for_each(tasks.enumerate(), |(task, units)| {
            let (mut vector, rows) = (vec![0.0; k], (task * task_size..).zip(units.chunks_mut(k)));
            dispatch!(Level::new(), _ => for (id, unit) in rows.filter(|row| !is_outside(row.0)) {
                self.read_row(id, &mut vector);
                let inverse = ScaledNorm::from_dense_in_place(&mut vector).inverse();
                unit.iter_mut().zip(&vector).for_each(|(y, x)| *y = T::from_f64(x * inverse));
            });
        });
        Ok(units)
    }

    /// Row `id` without the column scales.
    #[inline(always)]
    pub(super) fn raw_row(self, id: usize) -> FloatSlice<'a> {
        let start = self.order.map_or(id, |order| order[id] as usize) * self.k;
        self.values.slice(start..start + self.k)
    }

    /// Row `id`, if it needs no conversion and no column scales.
    #[inline(always)]
    fn borrow_row(self, id: usize) -> Option<&'a [f64]> {
        match (self.raw_row(id), self.scales) {
            (FloatSlice::F64(row), None) => Some(row),
            _ => None,
        }
    }

    /// As [`get_vector`](Self::get_vector), into `vector`.
    #[inline(always)]
    pub(super) fn read_row(self, id: usize, vector: &mut [f64]) {
        match_precision!(self.raw_row(id), row => for (value, raw) in vector.iter_mut().zip(row) {
            *value = raw.into_f64();
        });
        if let Some(scales) = self.scales {
            match_precision!(scales, scales => for (value, scale) in vector.iter_mut().zip(scales) {
                *value *= scale.into_f64();
            });
        }
    }
}

/// The cosine of two vectors of equal dimension. It is 0 if either is zero or empty.
pub(crate) fn dense_cosine(a: &[f64], b: &[f64]) -> f64 {
    let (mut a, mut b) = (a.to_vec(), b.to_vec());
    dispatch!(Level::new(), _ => {
        let norm_a = ScaledNorm::from_dense_in_place(&mut a);
        norm_a.cosine(ScaledNorm::from_dense_in_place(&mut b), dot(&a, &b))
    })
}

/// The bytes of quantized data per task, some tens of microseconds of work.
const TASK_BYTES: usize = 1 << 19;

/// The norms and 8-bit codes of [`DenseRows`]. Each method requires the rows it was built from.
#[derive(Clone)]
pub(crate) struct QuantizedFlatIndex {
    pub(super) level: Level,
    pub(super) norms: Vec<ScaledNorm>,
    pub(super) panels: Vec<PanelScales>,
    strips: Vec<CodeStrip>,
    strips_per_panel: usize,
}

impl QuantizedFlatIndex {
    /// Quantizes `rows`. Rows that satisfy `is_outside` have a cosine of 0 with everything.
    pub(crate) fn new(
        rows: DenseRows<'_>,
        is_outside: &(dyn Fn(usize) -> bool + Sync),
    ) -> Result<Self> {
        let (level, panel_count) = (Level::new(), rows.len.div_ceil(PANEL_SIZE));
        let strips_per_panel = rows.k.div_ceil(4).max(1);
        let mut index = Self {
            level,
            norms: alloc::filled(ScaledNorm::ZERO, rows.len)?,
            panels: alloc::filled(PanelScales::EMPTY, panel_count)?,
            strips: alloc::filled(CodeStrip::ZERO, panel_count * strips_per_panel)?,
            strips_per_panel,
        };
        let task_size = index.panels_per_task();
        let tasks = (index.norms.chunks_mut(task_size * PANEL_SIZE))
            .zip(index.panels.chunks_mut(task_size))
            .zip(index.strips.chunks_mut(task_size * strips_per_panel));
        parallel::for_each(tasks.enumerate(), |(task, ((norms, panels), strips))| {
            let first_id = task * task_size * PANEL_SIZE;
            let (mut vector, mut quantized) = (vec![0.0; rows.k], QuantizedVector::zero(rows.k));
            dispatch!(level, _ => for (i, norm) in norms.iter_mut().enumerate() {
                if !is_outside(first_id + i) {
                    rows.read_row(first_id + i, &mut vector);
                    *norm = ScaledNorm::from_dense_in_place(&mut vector);
                }
                quantized.encode(&mut vector, *norm, i8::MAX);
                let (panel, lane) = (i / PANEL_SIZE, i % PANEL_SIZE);
                panels[panel].set_row(&mut strips[panel * strips_per_panel..], lane, &quantized);
            });
        });
        Ok(index)
    }

    #[inline(always)]
    pub(super) fn strips(&self, panel: usize) -> &[CodeStrip] {
        &self.strips[panel * self.strips_per_panel..][..self.strips_per_panel]
    }

    pub(super) fn panels_per_task(&self) -> usize {
        // With few columns, computing the bounds from `PanelScales` dominates the cost.
        let strip_bytes = self.strips_per_panel * size_of::<CodeStrip>();
        TASK_BYTES.div_ceil(strip_bytes + size_of::<PanelScales>())
    }

    /// The exact cosine of row `id` and `query`, which is already multiplied by `norm.scale`.
    #[inline(always)]
    pub(super) fn score_row(
        &self,
        rows: DenseRows,
        (query, norm): (&[f64], ScaledNorm),
        id: usize,
        scratch: &mut [f64],
    ) -> f64 {
        let row_norm = self.norms[id];
        let row = match rows.borrow_row(id) {
            Some(row) if row_norm.scale == 1.0 => row,
            _ => {
                rows.read_row(id, scratch);
                apply_scale(scratch, row_norm.scale);
                scratch
            }
        };
        norm.cosine(row_norm, dot(query, row))
    }

    /// Pushes `others`, except `id`, to `top` with their exact cosines with row `id`.
    pub(super) fn rescore_rows(
        &self,
        rows: DenseRows,
        id: usize,
        others: impl Iterator<Item = usize> + Clone,
        top: &mut TopK,
    ) {
        for other in others.clone() {
            let bytes = rows.raw_row(other).as_bytes();
            prefetch(bytes, 0, bytes.len());
            prefetch(&self.norms, other, 1);
        }
        let (mut query, mut scratch, norm) =
            (rows.get_vector(id), vec![0.0; rows.k], self.norms[id]);
        apply_scale(&mut query, norm.scale);
        dispatch!(self.level, _ => for other in others.filter(|&other| other != id) {
            top.push(other, self.score_row(rows, (&query, norm), other, &mut scratch));
        });
    }

    /// Whether row `id` is zero or was marked as outside the latent space.
    pub(crate) fn is_outside(&self, id: usize) -> bool {
        self.norms[id].squared_norm == 0.0
    }

    /// Returns row `id` as a query vector, which is empty if the row is outside the latent space.
    pub(crate) fn get_vector(&self, rows: DenseRows<'_>, id: usize) -> Vec<f64> {
        if self.is_outside(id) {
            return Vec::new();
        }
        rows.get_vector(id)
    }

    /// The exact cosine of rows `a` and `b`.
    pub(super) fn cosine(&self, rows: DenseRows<'_>, a: usize, b: usize) -> f64 {
        dense_cosine(&self.get_vector(rows, a), &self.get_vector(rows, b))
    }
}
