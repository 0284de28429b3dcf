//! Video frames on NVIDIA GPUs: safe to use from any stream or thread, right to the last code value,
//! and converted at memory speed. It needs NVIDIA's driver and nothing else.
//!
//! # The types
//!
//! | To | Use | With |
//! |---|---|---|
//! | Reach a GPU | [`Context`], from a [`Device`] of the [`Driver`] | [`Stream`], a queue of work; [`Event`] |
//! | Describe pixels | [`VideoInfo`]: a [`Format`], a size and colour [`Tags`] | [`Layout`], for their places in memory |
//! | Hold pixels | [`Frame`], often from a [`FramePool`] | [`FrameRef`] and [`FrameMut`], its borrows; [`Memory`] |
//! | Feed a model | [`Tensor`], often from a [`TensorPool`] | [`TensorInfo`]; [`Mapping`], back to the source's pixels |
//! | Convert, scale and draw | [`Converter`] | [`ConvertOptions`], [`Layer`], [`Deinterlacer`] |
//! | Read files and cameras | The `decode` module | |
//! | Run your own kernel | [`Module`] and [`Kernel`] | [`Compiler`], for CUDA C++; [`Texture`] |
//! | Meet other libraries | The `dlpack`, `gl`, `share` and [`external`] modules | [`Frame::read_on`], [`Memory::wrap`] |
//!
//! There is no ambient context: each object keeps its own alive, and each call names its stream. Descriptions and
//! options are plain data that need no GPU.
//!
//! ```
//! use cuda_video::{Context, Converter, Format, Frame, FramePool, Stream, VideoInfo};
//!
//! # let bytes = vec![128; 1920 * 1080 * 3 / 2];
//! # /*
//! let gpu = Context::primary(0)?;
//! # */ let gpu = Context::emulated()?;
//! let stream = Stream::new(&gpu)?;
//! let converter = Converter::new(&gpu);
//! let pool = FramePool::new(&gpu, VideoInfo::new(Format::Rgba, 1280, 720)?, 4)?;
//!
//! let mut camera = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 1920, 1080)?)?;
//! camera.upload(&stream, &bytes)?;
//! let mut preview = pool.acquire()?;
//! converter.convert(&stream, &camera, &mut preview)?;
//! let pixels = preview.map_read()?; // the only call that waits for the GPU
//! assert_eq!(pixels[..4], [130, 130, 130, 255]);
//! # Ok::<(), cuda_video::Error>(())
//! ```
//!
//! # Ordering
//!
//! Whatever safe code does with frames, on any streams and threads, the result is that of program
//! order. Each [`Frame`] remembers the work that is using it, and later work waits for that on the
//! GPU. The CPU waits to see the bytes, to refill staging memory that is still being copied, and to
//! release what is still in use. `docs/ordering.md` lists the few other cases.
//!
//! # Errors
//!
//! Nothing panics on a bad argument or a fault of the driver. Each fallible call lists its own [kinds](ErrorKind) of
//! [`Error`]. Besides those, any call that reaches the driver can fail with:
//!
//! - [`OutOfMemory`](ErrorKind::OutOfMemory), [`DeviceLost`](ErrorKind::DeviceLost) or [`Other`](ErrorKind::Other),
//!   when the driver does;
//! - [`WrongContext`](ErrorKind::WrongContext), if its objects belong to different contexts;
//! - [`Unsupported`](ErrorKind::Unsupported), if its stream is being captured into a CUDA graph.
//!
//! # Features
//!
//! - `decode`: the `decode` module, for compressed video.
//! - `dlpack`: the `dlpack` module, for PyTorch and other tensor libraries.
//! - `emulator`: a driver in software, for tests and machines without a GPU. It needs a C++ compiler.
//! - `ffmpeg`: `decode`, with the containers and codecs that it lacks. It needs FFmpeg's libraries.
//! - `gl`: the `gl` module, for OpenGL.
//! - `headless`: `gl::Headless`, an OpenGL context with no display.
//! - `share`: the `share` module, for other processes. Unix only.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[macro_use]
mod driver;
mod convert;
#[cfg(feature = "decode")]
pub mod decode;
mod deinterlace;
#[cfg(feature = "decode")]
mod demux;
#[cfg(feature = "emulator")]
pub mod emulator;
mod error;
mod frame;
mod interop;
mod launch;
#[cfg(feature = "ffmpeg")]
mod libav;
mod program;
#[cfg(feature = "decode")]
mod read;
mod sync;
mod video;

/// The raw bindings, for use with the handles that `as_raw` methods give.
pub use cuda_sys as sys;

pub use convert::{Blend, Converter, Layer};
pub use deinterlace::{Deinterlacer, Field, FieldRate};
pub use driver::{
    CacheConfig, Compiler, Completion, Context, ContextFlags, ContextRegistry, Cubin, Device,
    Driver, Event, Limit, Sampling, SharedHandle, Source, Stream, Version,
};
pub use error::{Error, ErrorKind, Result};
pub use frame::{
    Allocator, DevicePlane, Export, ExportableAllocator, Frame, FrameMut, FramePool, FrameRef,
    HostMap, HostMapMut, Key, Latest, Memory, PendingWork, PitchedAllocator, PoolOptions,
    PoolStats, ReadOnlyFrame, StreamOrderedAllocator, Tensor, TensorPool, Texture,
};
#[cfg(feature = "dlpack")]
pub use interop::dlpack;
#[cfg(feature = "gl")]
pub use interop::gl;
#[cfg(all(feature = "share", unix))]
pub use interop::share;
pub use interop::{Image, external};
pub use launch::{Kernel, Launch, Module};
pub use video::{
    ChannelOrder, Cicp, Component, ConvertOptions, DataType, FieldOrder, Filter, Fit, Flip, Format,
    Layout, Mapping, Matrix, PlaneLayout, Primaries, Range, Ratio, Rect, Rotation, Siting, Tags,
    TensorInfo, TensorLayout, Transfer, VideoInfo,
};
