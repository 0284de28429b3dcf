//! Texture objects. They are checked and counted; no emulated kernel samples one.

use cuda_sys::{
    CUDA_RESOURCE_DESC, CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC, CUarray_format, CUresourcetype,
    CUresult, CUtexObject,
};

use super::Out;
use crate::state::{Handle, Outcome, State, misuse};
use crate::work::Rows;

pub(super) const ALIGNMENT: usize = 512;
pub(super) const PITCH_ALIGNMENT: usize = 32;

impl State {
    /// # Safety
    ///
    /// `resource` is valid.
    pub(super) unsafe fn cuTexObjectCreate(
        &mut self,
        texture: Out<CUtexObject>,
        resource: *const CUDA_RESOURCE_DESC,
        _sampling: *const CUDA_TEXTURE_DESC,
        _view: *const CUDA_RESOURCE_VIEW_DESC,
    ) -> Outcome {
        // SAFETY: by this function's contract, and the union is read as its tag says.
        let plane = unsafe {
            match *resource {
                CUDA_RESOURCE_DESC {
                    resType: CUresourcetype::CU_RESOURCE_TYPE_PITCH2D,
                    res,
                    ..
                } => res.pitch2D,
                _ => return Err(CUresult::CUDA_ERROR_NOT_SUPPORTED.into()),
            }
        };
        let sample = if plane.format == CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8 { 1 } else { 2 };
        let bytes = plane.width * plane.numChannels as usize * sample;
        self.allocation_of(&Rows {
            start: plane.devPtr,
            pitch: plane.pitchInBytes,
            bytes,
            count: plane.height,
        })?;
        if plane.devPtr % ALIGNMENT as u64 != 0
            || plane.pitchInBytes % PITCH_ALIGNMENT != 0
            || plane.numChannels == 3
        {
            return Err(misuse(CUresult::CUDA_ERROR_INVALID_VALUE, "no GPU can sample that plane"));
        }
        texture.set(self.add_plain_object("texture")? as CUtexObject)
    }

    pub(super) fn cuTexObjectDestroy(&mut self, texture: CUtexObject) -> Outcome {
        self.remove_plain_object("texture", texture as Handle)
    }
}
