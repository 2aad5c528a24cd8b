//! Symmetric 8-bit scalar quantization of unit vectors, with an error bound for each vector.
//!
//! A unit vector is `x = step · codes + r`, and `error = ‖r‖` is stored. For a query `q` and a
//! row `x`, with `q′` and `x′` their quantized forms, Cauchy–Schwarz gives
//!
//! ```text
//! |q·x − q′·x′| = |q·(x − x′) + (q − q′)·x′| ≤ error(x) + error(q) · (1 + error(x))
//! ```

use crate::{cosine::ScaledNorm, real::dot, util::ScalarQuantizer};

/// The number of rows in a panel, the unit of storage. Each is one lane, and one bit of a mask.
pub(super) const PANEL_SIZE: usize = 64;

/// Four consecutive codes of one vector: the operand of one lane of a dot-product instruction.
pub(super) type CodeQuad = [i8; 4];

/// The same four columns of each row of a panel. Codes are biased by 128, as x86 requires.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct CodeStrip(pub(super) [u8; 4 * PANEL_SIZE]);

impl CodeStrip {
    pub(super) const ZERO: Self = Self([128; 4 * PANEL_SIZE]);
}

/// Stores `quads` as row `lane` of a panel's `strips`.
#[inline(always)]
pub(super) fn write_lane(strips: &mut [CodeStrip], lane: usize, quads: &[CodeQuad]) {
    for (strip, quad) in strips.iter_mut().zip(quads) {
        let biased = bytemuck::cast::<CodeQuad, u32>(*quad) ^ 0x8080_8080;
        strip.0[4 * lane..][..4].copy_from_slice(&biased.to_ne_bytes());
    }
}

/// The quantization step and error of each row of a panel. Both are 0 for a zero row.
#[derive(Debug, Clone, Copy)]
pub(super) struct PanelScales {
    pub(super) steps: [f32; PANEL_SIZE],
    pub(super) errors: [f32; PANEL_SIZE],
    /// A bit for each row that exists, is nonzero and is not outside the latent space.
    pub(super) nonzero_mask: u64,
}

impl PanelScales {
    pub(super) const EMPTY: Self = Self {
        steps: [0.0; PANEL_SIZE],
        errors: [0.0; PANEL_SIZE],
        nonzero_mask: 0,
    };

    /// Stores `vector` as row `lane` of this panel and its `strips`.
    #[inline(always)]
    pub(super) fn set_row(
        &mut self,
        strips: &mut [CodeStrip],
        lane: usize,
        vector: &QuantizedVector,
    ) {
        write_lane(strips, lane, &vector.quads);
        self.steps[lane] = vector.step;
        self.errors[lane] = vector.error;
        self.nonzero_mask |= u64::from(vector.step > 0.0) << lane;
    }
}

/// One quantized vector.
#[derive(Debug, Clone)]
pub(super) struct QuantizedVector {
    /// Padded with zeros to a multiple of four codes.
    pub(super) quads: Vec<CodeQuad>,
    pub(super) step: f32,
    pub(super) error: f32,
}

impl QuantizedVector {
    pub(super) fn zero(k: usize) -> Self {
        Self {
            quads: vec![[0; 4]; k.div_ceil(4)],
            step: 0.0,
            error: 0.0,
        }
    }

    pub(super) fn codes(&self) -> impl Iterator<Item = i8> {
        self.quads.as_flattened().iter().copied()
    }

    /// Quantizes `vector / ‖vector‖` to codes within ±`max_code`, overwriting `vector` with the
    /// residual. `vector` must already be multiplied by `norm.scale`.
    #[inline(always)]
    pub(super) fn encode(&mut self, vector: &mut [f64], norm: ScaledNorm, max_code: i8) {
        if norm.squared_norm == 0.0 {
            self.quads.fill([0; 4]);
            (self.step, self.error) = (0.0, 0.0);
            return;
        }
        let quantizer = ScalarQuantizer::new(vector, max_code.into());
        for (code, value) in self.quads.as_flattened_mut().iter_mut().zip(&mut *vector) {
            let (wide_code, error) = quantizer.encode(*value);
            (*code, *value) = (wide_code as i8, error);
        }
        let step = norm.inverse() * quantizer.step;
        self.step = step as f32;
        self.error = (step * dot(vector, vector).sqrt()) as f32;
    }
}
