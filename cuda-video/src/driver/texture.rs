//! Texture objects over pitched memory.

use cuda_sys::{
    CU_TRSF_NORMALIZED_COORDINATES, CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUaddress_mode,
    CUarray_format, CUfilter_mode, CUresourcetype, CUtexObject,
};

use super::{Context, Rows};
use crate::{Error, Result};

/// How a texture is read between its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUfilter_mode")]
#[non_exhaustive]
pub enum Sampling {
    /// The sample under the point.
    Nearest,
    /// The four samples around the point, blended with weights of 8 bits.
    Linear,
}

/// A CUDA texture object. Whoever queues work that samples it must wait for that work before dropping it.
pub(crate) struct TextureObject {
    context: Context,
    raw: CUtexObject,
}

impl TextureObject {
    /// # Safety
    ///
    /// The rows outlive the texture.
    pub(crate) unsafe fn new(
        context: &Context,
        rows: Rows,
        (width, height): (u32, u32),
        channels: usize,
        sample_bytes: usize,
        sampling: Sampling,
    ) -> Result<Self> {
        let device = context.device();
        let (alignment, pitch_alignment) =
            (device.texture_alignment()?, device.texture_pitch_alignment()?);
        if channels == 3 {
            return Err(Error::unsupported(
                "a texture has 1, 2 or 4 channels, not 3; convert to RGBA",
            ));
        }
        if !rows.address.is_multiple_of(alignment as u64)
            || !rows.pitch.is_multiple_of(pitch_alignment)
        {
            return Err(Error::unsupported(format!(
                "a texture's plane must start on {alignment} bytes and have a pitch in multiples of {pitch_alignment}"
            )));
        }

        let mut resource = CUDA_RESOURCE_DESC {
            resType: CUresourcetype::CU_RESOURCE_TYPE_PITCH2D,
            ..Default::default()
        };
        // SAFETY: all zeros is a value of every member of the union.
        let plane = unsafe { &mut resource.res.pitch2D };
        (plane.devPtr, plane.pitchInBytes) = (rows.address, rows.pitch);
        (plane.width, plane.height, plane.numChannels) =
            (width as usize, height as usize, channels as u32);
        plane.format = match sample_bytes {
            1 => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
            _ => CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16,
        };
        let description = CUDA_TEXTURE_DESC {
            addressMode: [CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3],
            filterMode: match sampling {
                Sampling::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
                Sampling::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
            },
            flags: CU_TRSF_NORMALIZED_COORDINATES,
            ..Default::default()
        };
        let current = context.enter()?;
        // SAFETY: a context is current, and by this function's contract the memory is valid.
        let raw = unsafe {
            get!(current, cuTexObjectCreate(_, &resource, &description, std::ptr::null()))
        }?;
        Ok(Self { context: context.clone(), raw })
    }

    pub(crate) fn raw(&self) -> CUtexObject {
        self.raw
    }
}

impl Drop for TextureObject {
    fn drop(&mut self) {
        // SAFETY: this is the texture's only owner.
        self.context.release(|current| unsafe { call!(current, cuTexObjectDestroy(self.raw)) });
    }
}
