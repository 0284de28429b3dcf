//! A graphics API's image. Its texels are tiled in a way that only the GPU's copy engines and texture
//! units know, so it is not a frame; planes are copied in and out.

use std::fmt;

use cuda_sys::{
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_MEMCPY3D, CUarray, CUarray_format, CUarray_st, CUmemorytype,
};

use crate::driver::Handle;
use crate::frame::{Access, Fences, Storage, Tracked, queue_for, submit};
use crate::sync::Mutex;
use crate::{Context, Error, FrameMut, FrameRef, Result, Stream, VideoInfo};

/// The shape that a plane and an image must share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Texels {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) channels: usize,
    /// Zero if the samples are not unsigned integers of one or two bytes.
    pub(super) sample_bytes: usize,
}

impl Texels {
    pub(super) fn of_plane(info: VideoInfo, plane: usize) -> Result<Self> {
        let format = info.format();
        let channels = format.texel_channels(plane)?;
        if channels == 3 {
            return Err(Error::unsupported(format!(
                "an image has 1, 2 or 4 channels, and {format} has 3; use RGBA"
            )));
        }
        let (width, height) = info.plane_size(plane);
        Ok(Self {
            width: width as usize,
            height: height as usize,
            channels,
            sample_bytes: format.sample_bytes(),
        })
    }

    pub(super) fn descriptor(self) -> CUDA_ARRAY3D_DESCRIPTOR {
        let format = if self.sample_bytes == 1 {
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8
        } else {
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16
        };
        CUDA_ARRAY3D_DESCRIPTOR {
            Width: self.width,
            Height: self.height,
            Format: format,
            NumChannels: self.channels as u32,
            ..Default::default()
        }
    }

    /// Fails unless an image of this shape holds that plane.
    pub(super) fn require_plane(self, info: VideoInfo, plane: usize) -> Result<()> {
        match Self::of_plane(info, plane)? {
            needed if needed == self => Ok(()),
            needed => Err(Error::invalid(format!(
                "plane {plane} of {info} is {needed}, and the image is {self}"
            ))),
        }
    }
}

impl fmt::Display for Texels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{} with {} channels", self.width, self.height, self.channels)?;
        match self.sample_bytes {
            0 => f.write_str(" that are not unsigned 8 or 16 bits"),
            bytes => write!(f, " of {} bits", 8 * bytes),
        }
    }
}

/// A CUDA array, and the work on it.
pub(super) struct Array {
    pub(super) fences: Mutex<Fences>,
    pub(super) context: Context,
    raw: Handle<CUarray_st>,
    texels: Texels,
}

impl Array {
    /// # Safety
    ///
    /// `raw` is an array of `context`, until the work in this value's fences is done.
    pub(super) unsafe fn new(context: &Context, raw: CUarray) -> Result<Self> {
        let current = context.enter()?;
        // SAFETY: by this function's contract.
        let found: CUDA_ARRAY3D_DESCRIPTOR =
            unsafe { get!(current, cuArray3DGetDescriptor_v2(_, raw)) }?;
        if found.Depth > 1 {
            return Err(Error::unsupported(
                "the image has layers or depth; only plain 2D ones are supported",
            ));
        }
        let sample_bytes = match found.Format {
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8 => 1,
            CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16 => 2,
            _ => 0,
        };
        let texels = Texels {
            width: found.Width,
            height: found.Height.max(1),
            channels: found.NumChannels as usize,
            sample_bytes,
        };
        Ok(Self { fences: Mutex::default(), context: context.clone(), raw: Handle(raw), texels })
    }
}

/// An OpenGL or Vulkan image that is lent to CUDA. Work on it is ordered as work on a frame is.
#[doc(alias = "CUarray")]
pub struct Image<'a> {
    pub(super) array: &'a Array,
    pub(super) writable: bool,
}

impl Image<'_> {
    /// Copies one plane of `frame` into the image, which has its size, channels and sample size.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the image is read-only.
    pub fn write<'f>(
        &mut self,
        stream: &Stream,
        frame: impl Into<FrameRef<'f>>,
        plane: usize,
    ) -> Result<()> {
        let frame = frame.into();
        self.copy(stream, frame.storage, frame.info(), plane, Access::Write)
    }

    /// Copies the image into one plane of `frame`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the frame has no such plane, or the plane's size,
    /// channels or sample size differ from the image's. [`Unsupported`](crate::ErrorKind::Unsupported) for floats, bit
    /// fields or a plane of three channels.
    pub fn read<'f>(
        &self,
        stream: &Stream,
        frame: impl Into<FrameMut<'f>>,
        plane: usize,
    ) -> Result<()> {
        let frame = frame.into();
        self.copy(stream, frame.storage, frame.info(), plane, Access::Read)
    }

    /// Gives the array to `work`, which may queue reads of it on `stream` and on no other, and writes
    /// unless the image is read-only.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn use_on<T>(&mut self, stream: &Stream, work: impl FnOnce(CUarray) -> T) -> Result<T> {
        stream.context().require_same(&self.array.context, "image")?;
        submit(
            &stream.queue()?,
            [(&self.array.fences as &dyn Tracked, Access::Write)].into_iter(),
            || Ok(work(self.array.raw.0)),
        )
    }

    /// Copies between the image and plane `index` of `frame`. `access` is what happens to the image: a write reads the
    /// frame, and a read writes it.
    fn copy(
        &self,
        stream: &Stream,
        frame: &Storage,
        info: VideoInfo,
        index: usize,
        access: Access,
    ) -> Result<()> {
        let Array { fences, context, raw, texels } = self.array;
        if access == Access::Write && !self.writable {
            return Err(Error::invalid("the image is read-only"));
        }
        stream.context().require_same(context, "image")?;
        texels.require_plane(info, index)?;
        let plane = frame.planes().nth(index).expect("the format has that plane");

        let mut copy = CUDA_MEMCPY3D {
            WidthInBytes: plane.row_bytes,
            Height: plane.rows,
            Depth: 1,
            srcHeight: plane.rows,
            dstHeight: plane.rows,
            ..Default::default()
        };
        let (linear, tiled) =
            (CUmemorytype::CU_MEMORYTYPE_UNIFIED, CUmemorytype::CU_MEMORYTYPE_ARRAY);
        let frame_access = if access == Access::Write {
            (copy.srcMemoryType, copy.srcDevice, copy.srcPitch) =
                (linear, plane.address, plane.pitch);
            (copy.dstMemoryType, copy.dstArray) = (tiled, raw.0);
            Access::Read
        } else {
            (copy.srcMemoryType, copy.srcArray) = (tiled, raw.0);
            (copy.dstMemoryType, copy.dstDevice, copy.dstPitch) =
                (linear, plane.address, plane.pitch);
            Access::Write
        };
        let queue = queue_for(stream, [frame])?;
        // SAFETY: the shapes agree, and `submit` orders the copy and keeps both sides valid for it.
        let work = || unsafe { call!(queue.current(), cuMemcpy3DAsync_v2(&copy, queue.raw())) };
        submit(&queue, [(fences as &dyn Tracked, access), (frame, frame_access)].into_iter(), work)
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({})", self.array.texels)
    }
}
