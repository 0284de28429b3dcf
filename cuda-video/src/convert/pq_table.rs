//! A piecewise linear table of the PQ curve, with which the same-size kernel tone-maps to 8 bits.

use std::sync::OnceLock;

use crate::driver::Context;
use crate::error::Result;
use crate::frame::Storage;
use crate::program::abi::{PQ_C1, PQ_C2, PQ_C3, PQ_M1, PQ_M2, PQ_SEGMENTS, PQ_TOP};

/// The table on the device, which is made when it is first needed.
#[derive(Default)]
pub(super) struct PqTable(OnceLock<Storage>);

impl PqTable {
    pub(super) const BYTES: usize = PQ_SEGMENTS as usize * size_of::<[f32; 2]>();

    pub(super) fn get(&self, context: &Context) -> Result<&Storage> {
        if let Some(table) = self.0.get() {
            return Ok(table);
        }
        let lines: Vec<_> = (0..PQ_SEGMENTS).map(line).collect();
        let mut table = Storage::linear(context, Self::BYTES)?;
        table.refill(Self::BYTES)?.copy_from_slice(bytemuck::cast_slice(&lines));
        // Uploading on the caller's stream would make every other stream wait for that stream's backlog.
        table.flush_unaided()?;
        Ok(self.0.get_or_init(|| table))
    }
}

/// The slope and the intercept of a segment. Above 1 nit, the line is within 2 · 10⁻⁵ of the light.
fn line(segment: i32) -> [f32; 2] {
    let at =
        |offset: f64| ((f64::from(segment) + offset) / f64::from(PQ_SEGMENTS - 1)).clamp(0.0, 1.0);
    let (start, end) = (at(-0.5), at(0.5));
    let slope = (from_pq(end) - from_pq(start)) / (end - start);
    // The chord lies above the curve, so lowering it by half the gap halves the error. Black stays exact.
    let gap = (from_pq(start) + from_pq(end)) / 2.0 - from_pq((start + end) / 2.0);
    let lowered = from_pq(start) - if segment == 0 { 0.0 } else { gap / 2.0 };
    [slope as f32, (lowered - slope * start) as f32]
}

/// The EOTF of SMPTE ST 2084: from a PQ value to linear light, in which SDR's white is 1.
pub(super) fn from_pq(value: f64) -> f64 {
    let [m1, m2, c1, c2, c3, top] = [PQ_M1, PQ_M2, PQ_C1, PQ_C2, PQ_C3, PQ_TOP].map(f64::from);
    let root = value.powf(m2.recip());
    top * ((root - c1).max(0.0) / (c2 - c3 * root)).powf(m1.recip())
}

/// The inverse of [`from_pq`].
pub(super) fn to_pq(light: f64) -> f64 {
    let [m1, m2, c1, c2, c3, top] = [PQ_M1, PQ_M2, PQ_C1, PQ_C2, PQ_C3, PQ_TOP].map(f64::from);
    let root = (light / top).powf(m1);
    ((c1 + c2 * root) / (1.0 + c3 * root)).powf(m2)
}
