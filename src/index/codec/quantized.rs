//! Dense vectors under symmetric scalar quantization. Their dot products are integers, so every
//! machine computes the same cosines.

use std::{iter::zip, ops::Range};

use bytes::Bytes;
use fearless_simd::{Level, Simd, dispatch};

use crate::{
    Result, alloc,
    cosine::{BatchLanes, LANE_COUNT, QueryBatch, load_lanes},
    format::{Decoder, Encoder, ensure_valid},
    util::{ScalarQuantizer, prefetch},
};

const TRAILER_BYTES: usize = size_of::<u32>();
/// In rows.
const PREFETCH_DISTANCE: usize = 24;
/// Eleven bits keep a dot product with 5,000 8-bit codes within an `i32`.
const MAX_QUERY_CODE: i16 = 2047;

/// Rows of `width` 8-bit codes, each followed by a 32-bit trailer.
#[derive(Default)]
pub(crate) struct QuantizedMatrix {
    bytes: Bytes,
    width: usize,
}

impl QuantizedMatrix {
    /// Concatenates the rows of `writers`, in order.
    pub(crate) fn from_writers(writers: Vec<QuantizedRowWriter>, width: usize) -> Result<Self> {
        let mut bytes = alloc::with_capacity(writers.iter().map(|writer| writer.0.len()).sum())?;
        for writer in writers {
            bytes.extend_from_slice(&writer.0);
        }
        let bytes = bytes.into();
        Ok(Self { bytes, width })
    }

    /// Returns an empty row if `index` is out of bounds.
    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> QuantizedRow<'_> {
        let stride = self.width + TRAILER_BYTES;
        let bytes = self.bytes.get(index * stride..(index + 1) * stride);
        let row = bytes.and_then(<[u8]>::split_last_chunk);
        row.map_or_else(QuantizedRow::default, |(codes, trailer)| QuantizedRow {
            codes: bytemuck::cast_slice(codes),
            trailer: u32::from_le_bytes(*trailer),
        })
    }

    #[inline(always)]
    pub(crate) fn prefetch_row(&self, index: usize) {
        let stride = self.width + TRAILER_BYTES;
        prefetch(&self.bytes, index * stride, stride);
    }

    /// Visits each of `rows` with an upper bound on its cosine with each query of `batch`. With no
    /// batch, every bound is 1.
    #[inline(always)]
    pub(crate) fn for_each_cosine_bound<S: Simd>(
        &self,
        simd: S,
        batch: Option<&mut QueryBatch>,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, BatchLanes<S>),
    ) {
        let Some(batch) = batch else {
            for index in rows {
                visit(index, load_lanes(simd, &[1.0; LANE_COUNT]));
            }
            return;
        };
        let load_row = |index| {
            self.prefetch_row(index + PREFETCH_DISTANCE);
            let QuantizedRow { codes, trailer } = self.row(index);
            (codes, trailer)
        };
        batch.for_each_bound(simd, rows, load_row, visit);
    }

    pub(crate) fn encode(&self, out: &mut Encoder<'_>) {
        out.write_slice(&self.bytes);
    }

    pub(crate) fn decode(input: &mut Decoder<'_>, row_count: usize, width: usize) -> Result<Self> {
        let bytes = input.read_bytes()?;
        ensure_valid!(
            row_count.checked_mul(width + TRAILER_BYTES) == Some(bytes.len()),
            "quantized matrix has shape {row_count} × {width} but {} bytes",
            bytes.len()
        );
        Ok(Self { bytes, width })
    }
}

/// Writes consecutive rows of a [`QuantizedMatrix`].
pub(crate) struct QuantizedRowWriter(Vec<u8>);

impl QuantizedRowWriter {
    pub(crate) fn with_capacity(row_count: usize, width: usize) -> Result<Self> {
        alloc::with_capacity(row_count.saturating_mul(width + TRAILER_BYTES)).map(Self)
    }

    /// Appends `vector` with its step size as the trailer, which preserves its magnitude.
    pub(crate) fn push_scaled(&mut self, vector: &[f32]) {
        let step = self.push_codes(vector);
        self.0.extend(step.to_le_bytes());
    }

    /// Appends the direction of `vector`, with the squared norm of its codes as the trailer.
    pub(crate) fn push_direction(&mut self, vector: &[f32]) {
        self.push_codes(vector);
        let codes = &self.0[self.0.len() - vector.len()..];
        let squared_norm: i32 = codes.iter().map(|&code| i32::from(code as i8).pow(2)).sum();
        self.0.extend(squared_norm.to_le_bytes());
    }

    /// Returns the step size.
    fn push_codes(&mut self, vector: &[f32]) -> f32 {
        dispatch!(Level::new(), _ => {
            let quantizer = ScalarQuantizer::new(vector, i8::MAX.into());
            self.0.extend(vector.iter().map(|&x| quantizer.encode(x).0 as u8));
            quantizer.step
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct QuantizedRow<'a> {
    codes: &'a [i8],
    /// The squared norm of the codes for a direction, and the bits of the step for a scaled row.
    trailer: u32,
}

impl QuantizedRow<'_> {
    /// Whether a direction is the zero vector, as for a document outside the latent space.
    #[inline(always)]
    pub(crate) fn is_zero(self) -> bool {
        self.trailer == 0
    }

    /// `sum += factor · row`, for a scaled row. Its step is at most 1 unless it is corrupt.
    pub(crate) fn add_scaled_to(self, sum: &mut [f32], factor: f32) {
        let step = f32::from_bits(self.trailer);
        let is_valid = step.abs() <= 1.0;
        self.add_codes_to(sum, if is_valid { factor * step } else { 0.0 });
    }

    /// `sum += factor · row / ‖row‖`, for a direction.
    pub(crate) fn add_normalized_to(self, sum: &mut [f32], factor: f32) {
        self.add_codes_to(sum, factor / (self.trailer.max(1) as f32).sqrt());
    }

    #[inline]
    fn add_codes_to(self, sum: &mut [f32], factor: f32) {
        zip(sum, self.codes).for_each(|(sum, &code)| *sum += factor * f32::from(code));
    }
}

/// A vector to compare with the directions in a [`QuantizedMatrix`].
#[derive(Clone, Default)]
pub(crate) struct QuantizedQuery {
    codes: Vec<i16>,
    squared_norm: f64,
}

impl QuantizedQuery {
    pub(crate) fn new(vector: &[f32]) -> Self {
        let quantizer = ScalarQuantizer::new(vector, MAX_QUERY_CODE);
        let codes = Vec::from_iter(vector.iter().map(|&x| quantizer.encode(x).0));
        let squared_norm: i64 = codes.iter().map(|&code| i64::from(code).pow(2)).sum();
        Self {
            codes,
            squared_norm: squared_norm as f64,
        }
    }

    pub(crate) fn from_row(row: QuantizedRow) -> Self {
        Self {
            codes: row.codes.iter().map(|&code| code.into()).collect(),
            squared_norm: row.trailer.into(),
        }
    }

    /// Packs up to [`MAX_BATCH_SIZE`](crate::cosine::MAX_BATCH_SIZE) `queries`, one per SIMD lane.
    pub(crate) fn pack_batch<'a>(
        level: Level,
        queries: impl Iterator<Item = &'a Self> + Clone,
    ) -> QueryBatch {
        let width = queries.clone().map(|query| query.codes.len()).max();
        let widen = |query: &Self| query.codes.iter().map(|&code| code.into()).collect();
        QueryBatch::new(level, queries.map(widen), width.unwrap_or(0))
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.squared_norm == 0.0
    }

    /// cos · |cos|, which needs no square root. Call it inside a SIMD dispatch.
    #[inline(always)]
    pub(crate) fn signed_squared_cosine(&self, row: QuantizedRow) -> f64 {
        let products = zip(&self.codes, row.codes).map(|(&a, &b)| i32::from(a) * i32::from(b));
        let dot = products.fold(0, i32::wrapping_add);
        let (dot, denominator) = (f64::from(dot), self.squared_norm * f64::from(row.trailer));
        if denominator > 0.0 {
            (dot * dot.abs() / denominator).clamp(-1.0, 1.0)
        } else {
            0.0
        }
    }

    /// max(cos, 0).
    #[inline(always)]
    pub(crate) fn nonnegative_cosine(&self, row: QuantizedRow) -> f64 {
        self.signed_squared_cosine(row).max(0.0).sqrt()
    }
}
