//! Formats, colour and layout: plain data, with no CUDA in it.

mod cicp;
mod format;
mod geometry;
mod info;
mod layout;
mod light;
mod mapping;
mod matrix;
mod ratio;
mod rect;
mod tags;
mod tensor;

pub use cicp::Cicp;
pub use format::{Component, Format};
pub use geometry::{ConvertOptions, Filter, Fit, Flip, Rotation};
pub use info::VideoInfo;
pub(crate) use layout::MAX_PLANES;
pub use layout::{Layout, PlaneLayout};
pub(crate) use light::Recolouring;
pub use mapping::Mapping;
pub(crate) use matrix::CodeMatrix;
pub use ratio::Ratio;
pub use rect::Rect;
pub(crate) use tags::tag;
pub use tags::{FieldOrder, Matrix, Primaries, Range, Siting, Tags, Transfer};
pub use tensor::{ChannelOrder, DataType, TensorInfo, TensorLayout};

use crate::Error;

/// The most jobs in one launch: each has its own `blockIdx.z`, and this is CUDA's limit on `gridDim.z`.
pub(crate) const MAX_BATCH: usize = 65_535;

/// The error for a name that is none of `known`.
pub(crate) fn unknown_name(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'static str>,
) -> Error {
    let known: Vec<_> = known.collect();
    Error::invalid(format!("unknown {what} `{name}`; expected one of {}", known.join(", ")))
}
