//! Tensors and planes for PyTorch, JAX, CuPy and the like, with no copy. Needs the `dlpack` feature.
//!
//! DLPack orders work by a stream that the consumer names: the producer makes that stream wait for the
//! data. In Python it is the `stream` argument of `__dlpack__`, which
//! [`Stream::from_raw`](crate::Stream::from_raw) takes unless it is −1, which names no stream, or 2, the
//! per-thread one. The stream is used again when the export is deleted, so it must live that long.
//!
//! ```
//! use cuda_video::{Stream, Tensor, TensorInfo, dlpack};
//!
//! # let gpu = cuda_video::Context::emulated()?;
//! # let consumer = Stream::new(&gpu)?;
//! let batch = Tensor::new(&gpu, TensorInfo::new(8, 224, 224))?;
//! let exported = dlpack::export_tensor(batch, &consumer)?;
//! assert_eq!(exported.validate().unwrap().shape(), [8, 3, 224, 224]);
//! # Ok::<(), cuda_video::Error>(())
//! ```
//!
//! A plane's shape is rows by columns, and then by components if it interleaves several. Its numbers are
//! the stored words: `uint16` for P010, and `uint32` for a format whose samples share one.

mod axes;
mod export;
mod import;
mod pictures;
mod shape;

/// An owned `DLManagedTensorVersioned`, from the `dlpark` crate.
pub use dlpark::versioned::Dlpack;
pub use export::{export_planes, export_planes_read_only, export_tensor, export_tensor_read_only};
pub use import::{import_planes, import_planes_read_only, import_tensor};
pub use pictures::{Pictures, import_pictures};
