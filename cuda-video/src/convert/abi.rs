//! What the host and the kernels agree on. The sources in `kernels/` explain each of these under
//! the same name.

use crate::video::MAX_PLANES;

pub(super) const WARP: u32 = 32;
pub(super) const TILE: u32 = 4;
pub(super) const WARPS_PER_BLOCK: u32 = 4;
pub(super) const SPAN: u32 = 256;
pub(super) const TAPS_AT_ONCE: usize = 2;
/// 2^126.
pub(super) const LIFT: f64 = (1u128 << 126) as f64;
/// 2^-40.
pub(super) const FLOAT_UNIT: f64 = 1.0 / (1u64 << 40) as f64;
pub(super) const BIAS: f64 = 32_768.0;
/// What one code amounts to once it is lifted: 2^-23.
pub(super) const CODE: f64 = 1.0 / (1u32 << 23) as f64;

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(super) struct Surface {
    pub(super) base: [u64; MAX_PLANES],
    pub(super) pitch: [i32; MAX_PLANES],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Job {
    pub(super) src: Surface,
    pub(super) dst: Surface,
}

impl Job {
    pub(super) fn to_bytes(self) -> [u8; size_of::<Self>()] {
        // SAFETY: a job is integers with no padding between them.
        unsafe { std::mem::transmute(self) }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Conversion {
    pub(super) job: Job,
    pub(super) jobs: u64,
    pub(super) src_size: [u32; 2],
    pub(super) dst_size: [u32; 2],
    pub(super) matrix: [[f32; 5]; 4],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Axis {
    pub(super) first: u32,
    pub(super) weights: u32,
    pub(super) stride: u32,
    pub(super) taps: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Filter {
    pub(super) across: Axis,
    pub(super) down: Axis,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Pass {
    pub(super) width: u32,
    pub(super) height: u32,
    pub(super) strip_width: u32,
    pub(super) strips_across: u32,
    pub(super) picture: [[u32; 2]; 2],
    pub(super) from: [Filter; 2],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Recolouring {
    pub(super) decode: [[f32; 5]; 4],
    pub(super) primaries: [[f32; 3]; 3],
}

/// The scaling kernel's parameter. The same-size kernel's is its first field.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Scaling {
    pub(super) conversion: Conversion,
    pub(super) tables: u64,
    pub(super) luma_blocks: u32,
    pub(super) passes: [Pass; 2],
    pub(super) padding: [f32; 4],
    pub(super) recolouring: Recolouring,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convert::kernel::Program;

    #[test]
    fn parameters_have_the_sizes_that_the_ptx_declares() {
        for (program, size) in [
            (Program::SameSize, size_of::<Conversion>()),
            (Program::Scale, size_of::<Scaling>()),
            (Program::Recolour, size_of::<Scaling>()),
        ] {
            assert!(program.ptx().contains(&format!("_param_0[{size}]")), "{program:?}");
        }
    }
}
