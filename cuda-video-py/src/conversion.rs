//! The keywords that say what pictures become.

use cuda_video::{ConvertOptions, DataType, Rect, Result, TensorInfo, VideoInfo};
use pyo3::prelude::*;

use crate::error::invalid;

/// The package's `Conversion`, with every key filled in.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Conversion {
    width: Option<u32>,
    height: Option<u32>,
    crop: Option<[u32; 4]>,
    fit: String,
    pad: [u8; 3],
    filter: String,
    antialias: bool,
    dtype: String,
    layout: String,
    order: String,
    mean: [f32; 3],
    std: [f32; 3],
}

/// The data types of a tensor, under NumPy's names.
pub(crate) const DATA_TYPES: [(&str, DataType); 3] =
    [("float32", DataType::F32), ("float16", DataType::F16), ("uint8", DataType::U8)];

/// Stands for the first picture where none is like the others.
pub(crate) fn unlike() -> Result<VideoInfo> {
    Err(invalid("a batch from several sources needs a width and a height"))
}

impl Conversion {
    /// For so many pictures. A side that was not given follows from the `first` of them.
    pub(crate) fn parse(
        &self,
        batch: usize,
        first: impl FnOnce() -> Result<VideoInfo>,
    ) -> Result<(TensorInfo, ConvertOptions)> {
        let Self { crop, pad: [red, green, blue], antialias, mean, std, .. } = *self;
        let Some(&(_, data_type)) = DATA_TYPES.iter().find(|it| it.0 == self.dtype) else {
            return Err(invalid(format!(
                "a dtype is float32, float16 or uint8, not {}",
                self.dtype
            )));
        };
        let (layout, order) = (self.layout.parse()?, self.order.parse()?);
        let options = ConvertOptions {
            filter: self.filter.parse()?,
            antialias,
            crop: crop.map(|[x, y, width, height]| Rect { x, y, width, height }),
            fit: self.fit.parse()?,
            padding: [red, green, blue, u8::MAX],
            ..Default::default()
        };
        let (width, height) = match self.width.zip(self.height) {
            Some(size) => size,
            None => options.unscaled(first()?)?.size_as_shown(self.width, self.height, 1),
        };
        Ok((
            TensorInfo {
                data_type,
                layout,
                order,
                mean,
                std,
                ..TensorInfo::new(batch, width, height)
            },
            options,
        ))
    }
}
