//! What the negotiated caps and the properties ask to be done with each frame.

use cuda_video::{ConvertOptions, Fit, Result, Tags, VideoInfo};
use gst::Fraction;
use gst_video::{VideoColorPrimaries, VideoTransferFunction};

use super::settings::Settings;
use crate::{caps, info_from_caps, unsupported};

/// A picture's size, and its pixels' width over their height.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) width: u32,
    pub(super) height: u32,
    pub(super) pixel: Fraction,
}

/// Replaces a pixel aspect ratio of zero, which means unknown, with 1:1.
pub(super) fn or_square(pixel: Fraction) -> Fraction {
    if pixel.numer() > 0 { pixel } else { Fraction::new(1, 1) }
}

impl Shape {
    pub(super) fn of(video: &gst_video::VideoInfo) -> Self {
        Self { width: video.width(), height: video.height(), pixel: or_square(video.par()) }
    }

    pub(super) fn turned(self, on_its_side: bool) -> Self {
        let pixel = Fraction::new(self.pixel.denom(), self.pixel.numer());
        if on_its_side { Self { width: self.height, height: self.width, pixel } } else { self }
    }

    /// The two terms of the display aspect ratio.
    pub(super) fn display(self) -> [u64; 2] {
        [(self.width, self.pixel.numer()), (self.height, self.pixel.denom())]
            .map(|(side, scale)| u64::from(side) * u64::from(scale.cast_unsigned()))
    }

    pub(super) fn ratio(self) -> f64 {
        let [across, down] = self.display();
        across as f64 / down as f64
    }
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) from: VideoInfo,
    pub(super) to: VideoInfo,
    shapes: [Shape; 2],
}

impl Plan {
    pub(super) fn new(input: &gst::Caps, output: &gst::Caps) -> Result<Self> {
        let (from, to) = (info_from_caps(input)?, info_from_caps(output)?);
        let videos = [caps::parse(input)?, caps::parse(output)?];
        let [was, is] =
            [caps::colorimetry_of(input, &videos[0]), caps::colorimetry_of(output, &videos[1])];

        // Primaries or a transfer that either side leaves out are taken to be the other side's.
        let (had, asked) = (from.tags(), to.tags());
        let primaries = [was.primaries(), is.primaries()];
        let new_primaries =
            !primaries.contains(&VideoColorPrimaries::Unknown) && primaries[0] != primaries[1];
        let transfers = [was.transfer(), is.transfer()];
        let new_transfer =
            !transfers.contains(&VideoTransferFunction::Unknown) && transfers[0] != transfers[1];
        if (new_primaries && had.primaries.and(asked.primaries).is_none())
            || (new_transfer && had.transfer.and(asked.transfer).is_none())
        {
            return Err(unsupported(format!(
                "converting the colorimetry {was} to {is} is not supported"
            )));
        }
        let to = to.with_tags(Tags {
            primaries: if new_primaries { asked.primaries } else { had.primaries },
            transfer: if new_transfer { asked.transfer } else { had.transfer },
            // The element does not deinterlace, and each buffer keeps its field flags.
            field_order: had.field_order,
            ..asked
        })?;
        to.converted_from(from)?;
        Ok(Self { from, to, shapes: [Shape::of(&videos[0]), Shape::of(&videos[1])] })
    }

    /// The conversion's options, or `None` if buffers can pass through unchanged.
    pub(super) fn options(&self, settings: &Settings) -> Option<ConvertOptions> {
        let (rotation, flip) = settings.orientation();
        let mut options = ConvertOptions { rotation, flip, ..ConvertOptions::default() };
        let (source, room) = (self.shapes[0].turned(settings.is_on_its_side()), self.shapes[1]);
        // The picture's width if it filled the output's height, and its height if it filled the width. A difference of
        // rounding is no reason for bars.
        let scale = source.ratio() / room.ratio();
        let [width, height] = [(room.width, scale), (room.height, scale.recip())]
            .map(|(side, scale)| (f64::from(side) * scale).round() as u32);
        if settings.add_borders && width != room.width && height != room.height {
            options.fit = Fit::Contain;
        }
        // The pixel aspect ratio and HDR peaks change only the caps, and need no conversion.
        let samples = |info: VideoInfo| {
            let tags = Tags { pixel_aspect: None, ..info.guessed().tags().with_peak(None) };
            (info.format(), info.width(), info.height(), tags)
        };
        let is_idle =
            options == ConvertOptions::default() && samples(self.from) == samples(self.to);
        (!is_idle).then_some(ConvertOptions { filter: settings.filter.into(), ..options })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(input: &str, output: &str) -> Option<ConvertOptions> {
        gst::init().unwrap();
        let [input, output] =
            [input, output].map(|it| format!("video/x-raw,format=RGBA,{it}").parse().unwrap());
        Plan::new(&input, &output).unwrap().options(&Settings::default())
    }

    #[test]
    fn bars_are_added_for_another_shape_and_not_for_rounding() {
        let fit = |input, output| options(input, output).unwrap().fit;
        assert_eq!(fit("width=1920,height=1080", "width=854,height=480"), Fit::Stretch);
        assert_eq!(fit("width=1920,height=800", "width=1280,height=533"), Fit::Stretch);
        assert_eq!(fit("width=1920,height=1080", "width=640,height=480"), Fit::Contain);
        assert_eq!(options("width=64,height=48", "width=64,height=48"), None);
    }
}
