//! GL objects that are registered with CUDA.

use std::fmt;
use std::ptr;

use cuda_sys::{CUgraphicsMapResourceFlags, CUgraphicsRegisterFlags, CUgraphicsResource, CUresult};

use super::Gl;
use super::functions::RENDERBUFFER;
use crate::frame::{Description, Fences};
use crate::sync::Mutex;
use crate::{Layout, Result, VideoInfo};

bitflags::bitflags! {
    /// How CUDA will use an object. With none, it reads and writes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CUgraphicsRegisterFlags")]
    pub struct RegisterFlags: u32 {
        /// CUDA never writes the object.
        const READ_ONLY = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY.0 as _;
        /// CUDA overwrites the whole object in each map, so the earlier contents are lost.
        const WRITE_DISCARD = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD.0 as _;
        /// Kernels use the image as a surface.
        const SURFACE = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST.0 as _;
        /// Kernels gather from the image.
        const GATHER = CUgraphicsRegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER.0 as _;
    }
}

/// How CUDA will use an object in the maps to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "CUgraphicsMapResourceFlags")]
#[non_exhaustive]
pub enum MapFlags {
    /// CUDA reads and writes, as far as the registration allows.
    #[default]
    ReadWrite,
    /// CUDA does not write.
    ReadOnly,
    /// CUDA overwrites the whole object, so the earlier contents are lost.
    WriteDiscard,
}

/// A registered buffer, texture or renderbuffer. Registering is slow, so keep it and
/// [map](Gl::map) it for each frame. Dropping it waits for its work and unregisters it.
///
/// ```no_run
/// # use cuda_video::{*, gl::*};
/// # fn clear(gl: &Gl, stream: &Stream, name: u32) -> Result<()> {
/// let info = VideoInfo::new(Format::Rgba, 1280, 720)?;
/// // SAFETY: `name` is a buffer of this GL context, and is left alone while the resource lives.
/// let mut buffer = unsafe { gl.register_buffer(name, info, Layout::packed(info), RegisterFlags::WRITE_DISCARD) }?;
/// gl.map(stream, [&mut buffer], |[mut mapped]| mapped.view_mut()?.fill(stream, [0, 0, 0, 255]))?;
/// # Ok(())
/// # }
/// ```
#[doc(alias = "GstCudaGraphicsResource", alias = "CUgraphicsResource")]
pub struct Resource {
    pub(super) gl: Gl,
    pub(super) raw: CUgraphicsResource,
    /// The frame in a buffer; none for an image.
    pub(super) frame: Option<(Description, Layout)>,
    /// The fence after the last unmap.
    pub(super) fences: Mutex<Fences>,
    register_flags: RegisterFlags,
    map_flags: MapFlags,
}

impl Gl {
    /// Registers a buffer that holds one frame. It must be as large as `layout` when it is mapped.
    ///
    /// # Errors
    ///
    /// As [`probe`](Self::probe). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `layout` was not made
    /// for `info`'s format and size, or the buffer has no storage.
    ///
    /// # Safety
    ///
    /// `name` is a buffer of this GL context. It is not deleted, given new storage or registered again
    /// while the resource lives, and GL does not use it while it is mapped.
    #[doc(
        alias = "cuGraphicsGLRegisterBuffer",
        alias = "gst_cuda_graphics_resource_register_gl_buffer"
    )]
    pub unsafe fn register_buffer(
        &self,
        name: u32,
        info: VideoInfo,
        layout: Layout,
        flags: RegisterFlags,
    ) -> Result<Resource> {
        layout.check(&info)?;
        // SAFETY: by this function's contract.
        let register =
            |raw| unsafe { (self.0.api.cuGraphicsGLRegisterBuffer)(raw, name, flags.bits()) };
        self.register(
            "cuGraphicsGLRegisterBuffer",
            register,
            Some((Description::new(info), layout)),
            flags,
        )
    }

    /// Registers a texture, whose first level is then mapped. `target` is `GL_TEXTURE_2D` or
    /// `GL_TEXTURE_RECTANGLE`. `GL_RGB8` has four channels for CUDA; packed formats such as
    /// `GL_RGB10_A2` are refused.
    ///
    /// # Errors
    ///
    /// As [`probe`](Self::probe). Also the driver's error, usually
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), if the texture has no storage or its format is refused.
    ///
    /// # Safety
    ///
    /// As for [`register_buffer`](Self::register_buffer).
    #[doc(alias = "cuGraphicsGLRegisterImage")]
    pub unsafe fn register_texture(
        &self,
        name: u32,
        target: u32,
        flags: RegisterFlags,
    ) -> Result<Resource> {
        // SAFETY: by this function's contract.
        let register = |raw| unsafe {
            (self.0.api.cuGraphicsGLRegisterImage)(raw, name, target, flags.bits())
        };
        self.register("cuGraphicsGLRegisterImage", register, None, flags)
    }

    /// Registers a renderbuffer that is not multisampled.
    ///
    /// # Errors
    ///
    /// As [`register_texture`](Self::register_texture).
    ///
    /// # Safety
    ///
    /// As for [`register_buffer`](Self::register_buffer).
    pub unsafe fn register_renderbuffer(
        &self,
        name: u32,
        flags: RegisterFlags,
    ) -> Result<Resource> {
        // SAFETY: by this function's contract.
        unsafe { self.register_texture(name, RENDERBUFFER, flags) }
    }

    fn register(
        &self,
        call: &str,
        register: impl FnOnce(*mut CUgraphicsResource) -> CUresult,
        frame: Option<(Description, Layout)>,
        register_flags: RegisterFlags,
    ) -> Result<Resource> {
        self.probe()?;
        let mut raw = ptr::null_mut();
        let hint = "Does the object exist, with storage, in a format of 1, 2 or 4 whole channels?";
        self.context()
            .enter()?
            .check(call, register(&mut raw))
            .map_err(|error| error.with_detail(hint))?;
        Ok(Resource {
            gl: self.clone(),
            raw,
            frame,
            fences: Mutex::default(),
            register_flags,
            map_flags: MapFlags::ReadWrite,
        })
    }
}

impl Resource {
    /// Sets how later maps will use the resource.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuGraphicsResourceSetMapFlags")]
    pub fn set_map_flags(&mut self, flags: MapFlags) -> Result<()> {
        let raw = match flags {
            MapFlags::ReadWrite => CUgraphicsMapResourceFlags::CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE,
            MapFlags::ReadOnly => {
                CUgraphicsMapResourceFlags::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY
            }
            MapFlags::WriteDiscard => {
                CUgraphicsMapResourceFlags::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD
            }
        };
        let current = self.gl.context().enter()?;
        // SAFETY: the resource is registered, and cannot be mapped while it is borrowed here.
        unsafe { call!(current, cuGraphicsResourceSetMapFlags_v2(self.raw, raw.0 as _)) }?;
        self.map_flags = flags;
        Ok(())
    }

    pub(super) fn is_writable(&self) -> bool {
        !self.register_flags.contains(RegisterFlags::READ_ONLY)
            && self.map_flags != MapFlags::ReadOnly
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        drop(std::mem::take(self.fences.get_mut()));
        // SAFETY: no map outlives the call that made it, and the last unmap has been waited for.
        self.gl
            .context()
            .release(|current| unsafe { call!(current, cuGraphicsUnregisterResource(self.raw)) });
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource")
            .field("raw", &self.raw)
            .field("flags", &self.register_flags)
            .finish_non_exhaustive()
    }
}
