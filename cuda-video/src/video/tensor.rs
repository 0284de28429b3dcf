//! The shape of a batch of pictures for a model, and what its numbers mean.

use super::tags::tag;
use super::{Format, Primaries, Tags, Transfer, VideoInfo};
use crate::{Error, Result};

tag! {
    /// The type of a tensor's numbers.
    #[derive(Default)]
    DataType, "data type" {
        /// Single precision.
        #[default]
        F32 = "f32",
        /// Half precision.
        F16 = "f16",
        /// Whole numbers from 0 to 255.
        U8 = "u8",
    }
}

tag! {
    /// The order of a tensor's axes.
    #[derive(Default)]
    TensorLayout, "layout" {
        /// Picture, channel, row, column.
        #[default]
        Nchw = "nchw",
        /// Picture, row, column, channel.
        Nhwc = "nhwc",
    }
}

tag! {
    /// The order of a tensor's three channels.
    #[derive(Default)]
    ChannelOrder, "channel order" {
        /// Red first.
        #[default]
        Rgb = "rgb",
        /// Blue first.
        Bgr = "bgr",
    }
}

/// A batch of pictures of one size, with no padding.
///
/// Each value is clamped to 0–1. A float then has its channel's `mean` taken off and is divided by
/// its `std`.
///
/// ```
/// # use cuda_video::*;
/// let imagenet = TensorInfo { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], ..TensorInfo::new(8, 224, 160) };
/// assert_eq!(imagenet.shape(), [8, 3, 160, 224]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorInfo {
    /// The number of pictures.
    pub batch: usize,
    /// The width of each picture, in pixels.
    pub width: u32,
    /// The height of each picture, in pixels.
    pub height: u32,
    /// The type of each element. `f32` by default.
    pub data_type: DataType,
    /// The order of the axes. NCHW by default.
    pub layout: TensorLayout,
    /// The order of the channels. RGB by default.
    pub order: ChannelOrder,
    /// The mean to subtract, as R, G, B whatever the channel order. Zero by default, and must be zero for `u8`.
    pub mean: [f32; 3],
    /// The standard deviation to divide by, as R, G, B whatever the channel order. One by default, and must be one for
    /// `u8`.
    pub std: [f32; 3],
    /// The primaries to convert to. By default each source keeps its own, but HDR becomes [BT.709](VideoInfo::or_sdr).
    pub primaries: Option<Primaries>,
    /// The transfer to convert to. By default each source keeps its own, but HDR becomes [sRGB](VideoInfo::or_sdr).
    pub transfer: Option<Transfer>,
}

impl TensorInfo {
    /// Describes `batch` pictures of RGB from 0 to 1, as `f32` in NCHW.
    pub fn new(batch: usize, width: u32, height: u32) -> Self {
        Self {
            batch,
            width,
            height,
            data_type: DataType::F32,
            layout: TensorLayout::Nchw,
            order: ChannelOrder::Rgb,
            mean: [0.0; 3],
            std: [1.0; 3],
            primaries: None,
            transfer: None,
        }
    }

    /// The lengths of its axes, in the layout's order.
    pub fn shape(&self) -> [usize; 4] {
        let [width, height] = [self.width, self.height].map(|side| side as usize);
        match self.layout {
            TensorLayout::Nchw => [self.batch, 3, height, width],
            TensorLayout::Nhwc => [self.batch, height, width, 3],
        }
    }

    /// Describes one picture of the tensor as a frame. The format is RGB even if the channel order is BGR.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the batch is not from 1 to 65,535, a picture is empty,
    /// past [`VideoInfo`]'s limits or takes 2 GiB or more, `mean` or `std` is not finite, `std` is not positive, or
    /// `u8` is normalised.
    pub fn picture(&self) -> Result<VideoInfo> {
        let [planar, packed] = match self.data_type {
            DataType::F32 => [Format::RgbpF32, Format::RgbF32],
            DataType::F16 => [Format::RgbpF16, Format::RgbF16],
            DataType::U8 => [Format::Rgbp, Format::Rgb],
        };
        let format = if self.layout == TensorLayout::Nchw { planar } else { packed };
        let picture = VideoInfo::new(format, self.width, self.height)?;
        let Self { batch, mean, std, primaries, transfer, .. } = *self;
        let problem = if !(1..=super::MAX_BATCH).contains(&batch) {
            format!("holds from 1 to {} pictures, not {batch}", super::MAX_BATCH)
        } else if picture.packed_size() > super::layout::MAX_PITCH {
            format!("takes under 2 GiB for each picture, and {picture} does not")
        } else if self.data_type == DataType::U8 && (mean, std) != ([0.0; 3], [1.0; 3]) {
            "of u8 cannot be normalised".to_owned()
        } else if !self.normalisation().as_flattened().iter().all(|it| it.is_finite())
            || std.iter().any(|it| !(it.is_finite() && *it > 0.0))
        {
            format!("needs a finite mean and a positive deviation, not {mean:?} and {std:?}")
        } else {
            return picture.with_tags(Tags { primaries, transfer, ..Tags::default() });
        };
        Err(Error::invalid(format!("a tensor {problem}")))
    }

    /// The mean and deviation as `[gains, offsets]`, by stored channel: a value becomes `value * gain + offset`.
    pub(crate) fn normalisation(&self) -> [[f32; 4]; 2] {
        let order = if self.order == ChannelOrder::Bgr { [2, 1, 0] } else { [0, 1, 2] };
        [[1.0; 3], self.mean.map(|mean| -mean)].map(|tops| {
            let [a, b, c] = order.map(|channel| tops[channel] / self.std[channel]);
            [a, b, c, 0.0]
        })
    }
}
