//! A crop that is chosen before the frame's size is known.

use crate::{ConvertOptions, Error, Fit, Rect, Result, VideoInfo};

/// A part of a frame that has the shape of the picture which it becomes, so that nothing is stretched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Zoom {
    /// The part's area, as a share of the largest part of that shape: above 0, and up to 1.
    pub area: f64,
    /// Where the part lies across and down, from 0 at the left or the top to 1 at the right or the bottom.
    pub place: [f64; 2],
}

impl Zoom {
    /// Returns `options` with this zoom as their crop. The zoom lies within their own crop, or else the whole `frame`.
    pub(super) fn applied(
        self,
        options: &ConvertOptions,
        frame: VideoInfo,
        picture: VideoInfo,
    ) -> Result<ConvertOptions> {
        if self.area <= 0.0
            || ![self.area, self.place[0], self.place[1]].iter().all(|it| (0.0..=1.0).contains(it))
        {
            return Err(Error::invalid(format!("{self:?} is not within the frame")));
        }
        let largest =
            ConvertOptions { fit: Fit::Cover, ..*options }.mapping(frame, picture)?.source();
        let room = options.crop.unwrap_or(Rect::all_of(frame));
        let [(x, width), (y, height)] = [0, 1].map(|axis| {
            let (start, most) = room.span(axis);
            let len = ((f64::from(largest.span(axis).1) * self.area.sqrt()).round() as u32).max(1);
            (start + (f64::from(most - len) * self.place[axis]).round() as u32, len)
        });
        Ok(ConvertOptions {
            crop: Some(Rect { x, y, width, height }),
            fit: Fit::Stretch,
            ..*options
        })
    }
}
