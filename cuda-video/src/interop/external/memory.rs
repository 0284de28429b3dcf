//! Importing memory, and finding frames and images in it.

use std::ffi::c_void;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cuda_sys::{
    CUDA_ARRAY3D_COLOR_ATTACHMENT, CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
    CUDA_EXTERNAL_MEMORY_DEDICATED, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC, CUextMemory_st, CUexternalMemoryHandleType as Type,
    CUmipmappedArray_st,
};

use crate::driver::{DeviceBuffer, Handle};
use crate::interop::image::{Array, Texels};
use crate::sync::Mutex;
use crate::{Context, Error, Frame, Image, Layout, Memory, Result, SharedHandle, VideoInfo};

/// What the exporter knows of its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOptions {
    /// The size of the allocation, in bytes.
    pub size: usize,
    /// Whether the memory was allocated for one buffer or image alone, as Vulkan's dedicated allocations are. A
    /// Direct3D resource always counts as such.
    pub dedicated: bool,
    /// The UUID of the GPU that the memory is on.
    pub device_uuid: [u8; 16],
}

/// What an image was created for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageUsage {
    /// Copies, sampling or storage.
    Plain,
    /// A render target, whatever other uses it has.
    ColorAttachment,
}

/// A Windows handle that stays the caller's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawMemory {
    /// Vulkan's opaque NT handle.
    Nt(*mut c_void),
    /// Vulkan's opaque KMT handle.
    Kmt(*mut c_void),
    /// The NT handle of an `ID3D12Heap`.
    D3d12Heap(*mut c_void),
    /// The NT handle of an `ID3D12Resource`.
    D3d12Resource(*mut c_void),
    /// The NT handle of an `ID3D11Resource`.
    D3d11Resource(*mut c_void),
    /// The KMT handle of an `ID3D11Resource`.
    D3d11ResourceKmt(*mut c_void),
}

/// Another API's allocation. Its frames and images keep it alive, and may not overlap one another.
///
/// ```no_run
/// # use cuda_video::{*, external::*};
/// # fn import(gpu: &Context, handle: SharedHandle, size: usize, device_uuid: [u8; 16]) -> Result<Frame> {
/// let options = MemoryOptions { size, dedicated: false, device_uuid };
/// // SAFETY: the options describe Vulkan's allocation, which Vulkan uses only after a `Handover`.
/// let memory = unsafe { ExternalMemory::import(gpu, handle, options) }?;
/// let info = VideoInfo::new(Format::Rgba, 1280, 720)?;
/// memory.frame(info, 0, Layout::packed(info))
/// # }
/// ```
#[derive(Clone)]
#[doc(alias = "CUexternalMemory")]
pub struct ExternalMemory(Arc<Shared>);

struct Shared {
    context: Context,
    raw: Handle<CUextMemory_st>,
    size: usize,
    /// The whole allocation as one buffer. It is mapped once, as the driver advises, when the first frame needs it.
    buffer: Mutex<Option<DeviceBuffer>>,
    claimed: Mutex<Vec<Range<usize>>>,
}

/// Bytes that one frame or image has to itself; two over the same bytes could race.
struct Claim(Arc<Shared>, Range<usize>);

impl ExternalMemory {
    /// Imports Vulkan's opaque file descriptor, or on Windows its NT handle. The handle is used up
    /// whether or not this succeeds.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `options.device_uuid` is not the context's GPU.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the driver rejects the handle, or
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if it cannot import that kind of memory.
    ///
    /// # Safety
    ///
    /// `options` are true of the allocation. No other import of it is used at the same time, and the
    /// other API uses a frame or an image only while it is [handed over](super::Handover). From that signal
    /// until the wait that takes it back, which must not time out, CUDA does not use it.
    #[doc(alias = "cuImportExternalMemory")]
    pub unsafe fn import(
        context: &Context,
        handle: SharedHandle,
        options: MemoryOptions,
    ) -> Result<Self> {
        #[cfg(windows)]
        // SAFETY: the handle is open. The driver takes its own reference.
        return unsafe {
            Self::import_raw(
                context,
                RawMemory::Nt(std::os::windows::io::AsRawHandle::as_raw_handle(&handle)),
                options,
            )
        };

        #[cfg(unix)]
        {
            let mut description = CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
                type_: Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                ..Default::default()
            };
            description.handle.fd = std::os::fd::AsRawFd::as_raw_fd(&handle);
            // SAFETY: the descriptor is open. The driver takes it if, and only if, it succeeds.
            unsafe { Self::from_description(context, description, options) }
                .inspect(|_| std::mem::forget(handle))
        }
    }

    /// As [`import`](Self::import), for the other kinds of Windows handle.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `options.device_uuid` is not the context's GPU.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the driver rejects the handle, or
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if it cannot import that kind of memory.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import). The handle is of the kind stated, and a KMT handle's object
    /// outlives the memory.
    pub unsafe fn import_raw(
        context: &Context,
        handle: RawMemory,
        options: MemoryOptions,
    ) -> Result<Self> {
        let (type_, raw) = match handle {
            RawMemory::Nt(raw) => (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32, raw),
            RawMemory::Kmt(raw) => (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT, raw),
            RawMemory::D3d12Heap(raw) => (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP, raw),
            RawMemory::D3d12Resource(raw) => {
                (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE, raw)
            }
            RawMemory::D3d11Resource(raw) => {
                (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE, raw)
            }
            RawMemory::D3d11ResourceKmt(raw) => {
                (Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT, raw)
            }
        };
        let mut description = CUDA_EXTERNAL_MEMORY_HANDLE_DESC { type_, ..Default::default() };
        description.handle.win32.handle = raw;
        let is_resource = matches!(
            handle,
            RawMemory::D3d12Resource(_)
                | RawMemory::D3d11Resource(_)
                | RawMemory::D3d11ResourceKmt(_)
        );
        let options = MemoryOptions { dedicated: options.dedicated || is_resource, ..options };
        // SAFETY: by this function's contract.
        unsafe { Self::from_description(context, description, options) }
    }

    /// # Safety
    ///
    /// The handle in `description` is valid.
    unsafe fn from_description(
        context: &Context,
        mut description: CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
        options: MemoryOptions,
    ) -> Result<Self> {
        context.require_device(options.device_uuid, "memory")?;
        (description.size, description.flags) =
            (options.size as u64, u32::from(options.dedicated) * CUDA_EXTERNAL_MEMORY_DEDICATED);
        let current = context.enter()?;
        // SAFETY: by this function's contract.
        let raw = Handle(unsafe { get!(current, cuImportExternalMemory(_, &description)) }?);
        let (buffer, claimed) = Default::default();
        Ok(Self(Arc::new(Shared {
            context: context.clone(),
            raw,
            size: options.size,
            buffer,
            claimed,
        })))
    }

    /// The frame in a buffer, or a linearly tiled image, that starts at `offset`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `layout` was not made for `info`'s format and size, if
    /// `offset` is not aligned to a sample, or if the frame runs past the memory's end or overlaps another frame or
    /// image.
    pub fn frame(&self, info: VideoInfo, offset: usize, layout: Layout) -> Result<Frame> {
        layout.check(&info)?;
        let (claim, Shared { context, raw, size, buffer, .. }) =
            (self.claim(offset, layout.size())?, &*self.0);
        let start = match &mut *buffer.lock() {
            Some(buffer) => buffer.address(),
            none => {
                let (current, all) = (
                    context.enter()?,
                    CUDA_EXTERNAL_MEMORY_BUFFER_DESC { size: *size as u64, ..Default::default() },
                );
                // SAFETY: the range is the memory's own, and the driver has such a mapping freed as any other.
                none.insert(unsafe {
                    DeviceBuffer::from_raw(
                        context,
                        get!(current, cuExternalMemoryGetMappedBuffer(_, raw.0, &all))?,
                    )
                })
                .address()
            }
        };
        let planes = layout.planes_at(start + offset as u64);
        // SAFETY: the claim keeps the mapping alive, and these bytes from any other frame.
        Frame::from_memory(unsafe { Memory::wrap(context, info, &planes, claim, drop) }?, info)
    }

    /// The optimally tiled 2D image, of one level, that takes the bytes in `range` and holds `plane` of
    /// frames like `info`.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the format has no such plane, or if `range` is too
    /// short, runs past the memory's end or overlaps another frame or image.
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for floats, bit fields or a plane of three channels.
    ///
    /// # Safety
    ///
    /// The other API made such an image there, for this `usage`, and `range` is as long as it says the
    /// image needs. Tiling takes more bytes than the pixels do, and CUDA cannot tell how many.
    pub unsafe fn image(
        &self,
        info: VideoInfo,
        plane: usize,
        range: Range<usize>,
        usage: ImageUsage,
    ) -> Result<ExternalImage> {
        let mut shape = Texels::of_plane(info, plane)?.descriptor();
        shape.Flags = match usage {
            ImageUsage::Plain => 0,
            ImageUsage::ColorAttachment => CUDA_ARRAY3D_COLOR_ATTACHMENT,
        };
        let least = Layout::packed(info).planes()[plane];
        if range.len() < least.row_bytes * least.rows {
            return Err(Error::invalid(format!(
                "plane {plane} of {info} does not fit in {} bytes",
                range.len()
            )));
        }
        let (claim, context) = (self.claim(range.start, range.len())?, &self.0.context);
        let description = CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
            offset: range.start as u64,
            arrayDesc: shape,
            numLevels: 1,
            ..Default::default()
        };
        let current = context.enter()?;
        // SAFETY: the driver checks the description, and the levels are dropped after the array's fences.
        unsafe {
            let levels = Levels(
                Handle(get!(
                    current,
                    cuExternalMemoryGetMappedMipmappedArray(_, self.0.raw.0, &description)
                )?),
                claim,
            );
            let array =
                Array::new(context, get!(current, cuMipmappedArrayGetLevel(_, levels.0.0, 0))?)?;
            Ok(ExternalImage { array, _levels: levels })
        }
    }

    fn claim(&self, offset: usize, bytes: usize) -> Result<Claim> {
        let (range, mut claimed) = (offset..offset.saturating_add(bytes), self.0.claimed.lock());
        if range.end > self.0.size {
            return Err(Error::invalid(format!(
                "bytes {range:?} run past the memory's {}",
                self.0.size
            )));
        }
        if let Some(other) =
            claimed.iter().find(|other| other.start < range.end && range.start < other.end)
        {
            return Err(Error::invalid(format!(
                "bytes {range:?} overlap the frame or image in {other:?}"
            )));
        }
        claimed.push(range.clone());
        Ok(Claim(Arc::clone(&self.0), range))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.claimed.lock().retain(|range| *range != self.1);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.buffer.get_mut().take();
        // SAFETY: every frame and image held this, and its mapping has just been freed.
        self.context
            .release(|current| unsafe { call!(current, cuDestroyExternalMemory(self.raw.0)) });
    }
}

struct Levels(Handle<CUmipmappedArray_st>, Claim);

impl Drop for Levels {
    fn drop(&mut self) {
        // SAFETY: this is the mipmapped array's only owner.
        self.1
            .0
            .context
            .release(|current| unsafe { call!(current, cuMipmappedArrayDestroy(self.0.0)) });
    }
}

/// Another API's tiled image. Dropping it waits for the work on it.
pub struct ExternalImage {
    // Dropped first: its fences wait for the work.
    pub(super) array: Array,
    _levels: Levels,
}

impl ExternalImage {
    /// Borrows the image, to copy a frame's plane in or out.
    pub fn view_mut(&mut self) -> Image<'_> {
        Image { array: &self.array, writable: true }
    }
}

impl fmt::Debug for ExternalImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ExternalImage").field(&Image { array: &self.array, writable: true }).finish()
    }
}

impl fmt::Debug for ExternalMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExternalMemory")
            .field("size", &self.0.size)
            .field("context", &self.0.context)
            .finish()
    }
}
