//! What the host and the kernels agree on. The sources in `kernels/` explain each of these under
//! the same name.

use bytemuck::{Pod, Zeroable};

use crate::video::MAX_PLANES;

pub(super) const WARP: u32 = 32;
pub(super) const TILE: u32 = 4;
pub(super) const WARPS: u32 = 4;

/// 2^126.
pub(super) const LIFT: f64 = (1u128 << 126) as f64;
/// 2^-40.
pub(super) const FLOAT_UNIT: f64 = 1.0 / (1u64 << 40) as f64;
pub(super) const BIAS: f64 = 32_768.0;
/// What one code amounts to once it is lifted: 2^-23.
pub(super) const CODE: f64 = 1.0 / (1u32 << 23) as f64;

pub(super) type Matrix = [[f32; 5]; 4];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Surface {
    pub(super) base: [u64; MAX_PLANES],
    pub(super) pitch: [i32; MAX_PLANES],
}

/// The same-size kernel's parameter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Conversion {
    pub(super) pair: [Surface; 2],
    pub(super) pairs: u64,
    pub(super) sizes: [[u32; 2]; 2],
    pub(super) matrix: Matrix,
    pub(super) unused: u64,
    pub(super) recolouring: Recolouring,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Axis {
    pub(super) spacing: f32,
    pub(super) reach: f32,
    pub(super) lobe: f32,
    pub(super) odd: u32,
    pub(super) inputs: [u32; 2],
    pub(super) ahead: i32,
    pub(super) unit: f32,
    pub(super) centre: u32,
    pub(super) advance: i32,
    pub(super) origin: i32,
    pub(super) field: u32,
    pub(super) before: i32,
    pub(super) after: u32,
    pub(super) outputs: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layer {
    pub(super) base: u64,
    pub(super) pitch: i32,
    pub(super) row_bytes: u32,
    pub(super) step: u32,
    pub(super) grid: u32,
    pub(super) tiles: u32,
    pub(super) spread: u16,
    pub(super) weighted: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Feed {
    pub(super) step: u32,
    pub(super) offset: u32,
    pub(super) grid: u32,
    pub(super) weights: i32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pass {
    pub(super) picture: [[u32; 2]; 2],
    pub(super) size: [u32; 2],
    pub(super) block_size: [u32; 2],
    pub(super) blocks_across: u32,
    pub(super) blocks: u32,
    pub(super) grids: u32,
    pub(super) unused: u32,
    pub(super) axes: [[Axis; 2]; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Reading {
    pub(super) kept: [i32; 2],
    pub(super) kept_taps: [u32; 2],
    pub(super) direct: u32,
    pub(super) crew: u32,
    pub(super) layer_count: u32,
    pub(super) unused: u32,
    pub(super) layers: [Layer; 5],
    pub(super) feeds: [Feed; 5],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Recolouring {
    pub(super) decode: Matrix,
    pub(super) primaries: [[f32; 3]; 3],
    pub(super) transfers: [u32; 2],
    pub(super) tone_mapped: u32,
    pub(super) clipped: u32,
    pub(super) unused: [u32; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Output {
    pub(super) surface: Surface,
    pub(super) matrix: Matrix,
    pub(super) padding: [f32; 4],
    pub(super) normalisation: [[f32; 4]; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct General {
    pub(super) readings: [Reading; 2],
    pub(super) alphas: [Layer; 2],
    pub(super) recolouring: Recolouring,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Table {
    pub(super) start: u32,
    pub(super) group_pitch: u32,
    pub(super) part_pitch: u32,
    pub(super) groups: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bytes {
    pub(super) src: Surface,
    pub(super) tables: [[[Table; 2]; 2]; 2],
    pub(super) paired_bytes: u32,
    pub(super) unused: [u32; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Job<Own> {
    pub(super) output: Output,
    pub(super) passes: [Pass; 2],
    pub(super) own: Own,
}

/// A scaler's parameter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Launch<Own> {
    pub(super) job: Job<Own>,
    pub(super) jobs: u64,
    pub(super) unused: u64,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::kernel::PROGRAMS;

    #[test]
    fn parameters_have_the_sizes_that_the_ptx_declares() {
        let sizes =
            [size_of::<Conversion>(), size_of::<Launch<General>>(), size_of::<Launch<Bytes>>()];
        for ((_, ptx), size) in PROGRAMS.into_iter().zip(sizes) {
            assert!(ptx.contains(&format!("_param_0[{size}]")), "{size}");
        }
    }
}
