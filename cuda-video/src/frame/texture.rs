//! Textures over a frame's planes.

use std::fmt;

use super::{Frame, FrameRef, Storage};
use crate::driver::TextureObject;
use crate::{Result, Sampling};

/// One plane of a borrowed frame, for a kernel to sample: see [`Launch::texture`](crate::Launch::texture).
///
/// Coordinates run from 0 to 1 and are clamped. A sample is a `float`, `float2` or `float4` from 0 to 1:
/// the stored number over 255, or over 65,535 if it has two bytes.
#[derive(Clone, Copy)]
pub struct Texture<'a> {
    pub(crate) storage: &'a Storage,
    raw: u64,
}

impl Texture<'_> {
    /// The driver's handle, valid while the frame's memory lives. Work that samples it must be queued
    /// inside [`FrameRef::read_on`].
    pub fn as_raw(&self) -> u64 {
        self.raw
    }
}

impl<'a> FrameRef<'a> {
    /// A texture over `plane`. It is made once, and kept with the memory.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the format has no such plane.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for floats, bit fields or a plane of three channels, or if the
    /// plane's address or pitch is not aligned for a texture.
    #[doc(alias = "gst_cuda_memory_get_texture")]
    pub fn texture(self, plane: usize, sampling: Sampling) -> Result<Texture<'a>> {
        let (info, storage) = (self.info(), self.storage);
        let channels = info.format().texel_channels(plane)?;
        let memory = storage.planes().nth(plane).expect("the format has that plane");
        let (size, bytes) = (info.plane_size(plane), info.format().sample_bytes());
        // SAFETY: the storage drops its textures before its memory.
        let create = || unsafe {
            TextureObject::new(storage.context(), memory.rows(), size, channels, bytes, sampling)
        };
        Ok(Texture { storage, raw: storage.texture(plane, sampling, create)? })
    }
}

impl Frame {
    /// A texture over `plane`: see [`FrameRef::texture`].
    ///
    /// # Errors
    ///
    /// As [`FrameRef::texture`].
    pub fn texture(&self, plane: usize, sampling: Sampling) -> Result<Texture<'_>> {
        self.view().texture(plane, sampling)
    }
}

impl fmt::Debug for Texture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Texture").field(&self.raw).finish()
    }
}
