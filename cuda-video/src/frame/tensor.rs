//! A batch of pictures in one block of GPU memory.

use std::any::Any;
use std::fmt;

use super::storage::Origin;
use super::{Access, DevicePlane, Memory, Storage, lend, queue_for};
use crate::{Completion, Context, Error, Layout, Result, Stream, TensorInfo, VideoInfo};

/// A model's input in GPU memory, which [`Converter::convert_to_tensor`](crate::Converter::convert_to_tensor)
/// fills. Work on it is ordered as on a frame, and dropping it waits for that work.
///
/// ```
/// use cuda_video::{Converter, Format, Frame, Stream, Tensor, TensorInfo, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
/// let frame = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 16, 16)?)?;
/// let mut tensor = Tensor::new(&gpu, TensorInfo::new(1, 8, 8))?;
/// converter.convert_to_tensor(&stream, [&frame], &mut tensor, &Default::default())?;
/// assert_eq!(tensor.map_read()?.len(), 3 * 8 * 8 * size_of::<f32>());
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Tensor {
    pub(crate) storage: Storage,
    info: TensorInfo,
    pub(crate) picture: VideoInfo,
}

impl Tensor {
    /// Allocates a tensor of zeros.
    ///
    /// # Errors
    ///
    /// As [`TensorInfo::picture`].
    pub fn new(context: &Context, info: TensorInfo) -> Result<Self> {
        let (picture, layout) = measure(&info)?;
        let storage = Storage::new(Memory::new(context, layout)?, layout, Origin::Fresh);
        Ok(Self { storage, info, picture })
    }

    /// A tensor in memory that `owner` stands for, such as an inference engine's input. The owner is dropped once the
    /// memory is no longer used, or at once if this fails.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `address` is not in memory
    /// that the driver knows or is not aligned for the data type, or if its allocation ends too soon.
    ///
    /// # Safety
    ///
    /// Until the owner is dropped, the tensor's bytes from `address` are valid in `context`, and other code uses them
    /// only through [`read_on`](Self::read_on) and [`write_on`](Self::write_on). Work that is already queued on them is
    /// either done, or on a stream that is passed to `write_on` before any other use.
    pub unsafe fn wrap(
        context: &Context,
        info: TensorInfo,
        address: u64,
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        let (picture, layout) = measure(&info)?;
        let memory = Memory::with_release(context, address, layout, owner, drop);
        let (bytes, room) = (layout.size() as u64, context.bytes_from(address)?);
        if bytes > room {
            return Err(Error::invalid(format!(
                "the tensor needs {bytes} bytes, and at {address:#x} there are {room}"
            )));
        }
        if !address.is_multiple_of(picture.format().sample_bytes() as u64) {
            return Err(Error::invalid(format!(
                "{} cannot start at the odd address {address:#x}",
                info.data_type
            )));
        }
        Ok(Self { storage: Storage::new(memory, layout, Origin::Foreign), info, picture })
    }

    /// As [`Memory::released_on`], for a [wrapped](Self::wrap) tensor.
    ///
    /// # Errors
    ///
    /// As [`Memory::released_on`].
    ///
    /// # Safety
    ///
    /// The contract of [`Memory::released_on`] holds for the tensor's memory.
    pub unsafe fn released_on(mut self, stream: &Stream) -> Result<Self> {
        self.storage.memory.order_release(stream).map(|()| self)
    }

    /// The tensor's shape, data type and normalisation.
    pub fn info(&self) -> TensorInfo {
        self.info
    }

    /// The context that the tensor's memory is in.
    pub fn context(&self) -> &Context {
        self.storage.context()
    }

    /// Gives the tensor's device address to `work`, which may queue reads of it on `stream` and on no other. Those
    /// reads take part in its ordering. The context is current meanwhile.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn read_on<T>(&self, stream: &Stream, work: impl FnOnce(u64) -> T) -> Result<T> {
        lend(&self.storage, Access::Read, stream, |planes| work(planes[0].address))
    }

    /// As [`read_on`](Self::read_on), for work that reads and writes.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn write_on<T>(&mut self, stream: &Stream, work: impl FnOnce(u64) -> T) -> Result<T> {
        lend(&self.storage, Access::Write, stream, |planes| work(planes[0].address))
    }

    /// Downloads the tensor if necessary, waits, and lends its bytes, which are aligned for any data type.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn map_read(&self) -> Result<&[u8]> {
        self.storage.read_on_host()
    }

    /// Copies the tensor to `bytes`, after the work queued on `stream`, and waits for that. Unlike a map, this keeps no
    /// copy on the host.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `bytes` is as long as the tensor.
    pub fn download(&self, stream: &Stream, bytes: &mut [u8]) -> Result<()> {
        if bytes.len() != self.bytes() {
            return Err(Error::invalid(format!(
                "the tensor has {} bytes, not {}",
                self.bytes(),
                bytes.len()
            )));
        }
        // SAFETY: the lengths agree, and the read is ordered against any write.
        self.read_on(stream, |address| unsafe { stream.queue()?.download(address, bytes) })?
    }

    /// Starts copying the tensor to the host, so that a later map has less to wait for.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn prefetch(&self, stream: &Stream) -> Result<()> {
        self.storage.prefetch(&queue_for(stream, [&self.storage])?)
    }

    /// Sleeps until the work queued on the tensor so far is done. `(&tensor).await` does the same without sleeping.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn synchronize(&self) -> Result<()> {
        self.storage.synchronize()
    }

    pub(super) fn bytes(&self) -> usize {
        self.info.batch * self.picture.packed_size()
    }

    /// The planes of the first picture. `layout` is the packed layout of one picture.
    pub(crate) fn first_planes(&self, layout: &Layout) -> impl Iterator<Item = DevicePlane> {
        layout.planes().iter().map(|plane| DevicePlane::at(self.storage.address(), plane))
    }
}

/// Describes one picture, and the whole tensor as a layout with one row for each picture.
fn measure(info: &TensorInfo) -> Result<(VideoInfo, Layout)> {
    info.picture().map(|picture| (picture, Layout::of_rows(picture.packed_size(), info.batch)))
}

impl IntoFuture for &Tensor {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        self.storage.completion()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor").field("info", &self.info).field("context", self.context()).finish()
    }
}
