//! What a stream's headers say about the pictures that follow them.

use cuvid_sys::{CUVIDEOFORMAT, cudaVideoChromaFormat as Chroma, cudaVideoSurfaceFormat as Output};

use super::library::Nvdec;
use crate::decode::engine::Stated;
use crate::demux::colour::Colour;
use crate::demux::{Codec, headers, ratio};
use crate::{Error, ErrorKind, Format, Result, VideoInfo};

/// H.273's matrix for planes that are green, blue and red.
const IDENTITY_MATRIX: u8 = 0;
/// NV16 and P216, which only the Video Codec SDK's headers of 13.0 and later have names for.
const OUTPUTS_422: [u32; 2] = [4, 5];
pub(super) const MACROBLOCK: u32 = 16;
const MACROBLOCK_PIXELS: u64 = MACROBLOCK.pow(2) as u64;

#[derive(Clone, Copy)]
pub(super) struct Sequence {
    pub(super) coding: Coding,
    /// The picture's size, with the padding that the codec adds.
    pub(super) coded_size: (u32, u32),
    /// The size to which later pictures may grow while they still refer to this sequence's pictures.
    pub(super) largest_size: (u32, u32),
    /// The GPU's limits: the longest sides, and the most pixels.
    limit: ((u32, u32), u64),
    /// Where the visible part starts.
    pub(super) origin: (u32, u32),
    /// The visible part, which lies inside the coded size.
    pub(super) info: VideoInfo,
    /// The fewest surfaces that decoding needs.
    pub(super) surfaces: u32,
    pub(super) colour: Colour,
    pub(super) is_progressive: bool,
    pub(super) stated: Stated,
}

/// What NVDEC cannot change in a decoder that it has made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Coding {
    pub(super) codec: Codec,
    pub(super) chroma: Chroma,
    pub(super) depth: u32,
    pub(super) output: Output,
}

impl Sequence {
    /// Fails unless the GPU can decode the sequence. `ours` is what our own scanner read from the same headers.
    pub(super) fn new(
        nvdec: &Nvdec,
        codec: Codec,
        header: &CUVIDEOFORMAT,
        ours: &headers::Sequence,
    ) -> Result<Self> {
        let (chroma, depth) = (header.chroma_format, u32::from(header.bit_depth_luma_minus8) + 8);
        let signal = &header.video_signal_description;
        // Only these codecs can hold RGB.
        let is_rgb = matches!(codec, Codec::H264 | Codec::Hevc | Codec::Av1)
            && signal.matrix_coefficients == IDENTITY_MATRIX;
        let (sampling, format) = match (chroma, depth) {
            (Chroma::cudaVideoChromaFormat_Monochrome, 8) => ("grey", Some(Format::Gray8)),
            (Chroma::cudaVideoChromaFormat_Monochrome, _) => ("grey", None),
            (Chroma::cudaVideoChromaFormat_420, _) => {
                ("4:2:0", of_depth(depth, [Format::Nv12, Format::P010, Format::P012]))
            }
            (Chroma::cudaVideoChromaFormat_444, _) if is_rgb => {
                ("RGB", (depth == 8).then_some(Format::Gbr))
            }
            (Chroma::cudaVideoChromaFormat_444, _) => {
                ("4:4:4", of_depth(depth, [Format::Y444, Format::Y444Msb10, Format::Y444Msb12]))
            }
            _ => ("4:2:2", of_depth(depth, [Format::Nv16, Format::P210])),
        };
        let what = format!("{depth}-bit {sampling} {codec}");
        let limits = nvdec.limits(codec, chroma, depth, &what)?;
        let outputs = match chroma {
            Chroma::cudaVideoChromaFormat_422 => OUTPUTS_422.map(|number| Output(number as _)),
            Chroma::cudaVideoChromaFormat_444 => {
                [Output::cudaVideoSurfaceFormat_YUV444, Output::cudaVideoSurfaceFormat_YUV444_16Bit]
            }
            _ => [Output::cudaVideoSurfaceFormat_NV12, Output::cudaVideoSurfaceFormat_P016],
        };
        let output = outputs[usize::from(depth > 8)];
        let format = format
            .filter(|_| header.bit_depth_chroma_minus8 == header.bit_depth_luma_minus8)
            .filter(|_| limits.nOutputFormatMask >> output.0 & 1 == 1)
            .ok_or_else(|| nvdec.cannot_decode(&what))?;

        // The parser leaves the padding out of MPEG's width.
        let padding = if has_unpadded_width(codec) { MACROBLOCK } else { 1 };
        let (width, height) = (header.coded_width.next_multiple_of(padding), header.coded_height);
        let (least, most) = ((limits.nMinWidth, limits.nMinHeight), limits.nMaxMBCount);
        let limit = if width < least.0.into() || height < least.1.into() {
            Some(format!("at least {}x{}", least.0, least.1))
        } else if width > limits.nMaxWidth || height > limits.nMaxHeight {
            Some(format!("at most {}x{}", limits.nMaxWidth, limits.nMaxHeight))
        } else if u64::from(width) * u64::from(height) / MACROBLOCK_PIXELS > most.into() {
            Some(format!("at most {} pixels", u64::from(most) * MACROBLOCK_PIXELS))
        } else {
            None
        };
        if let Some(limit) = limit {
            return Err(
                nvdec.cannot_decode(&format!("{what} of {width}x{height}: it takes {limit}"))
            );
        }

        let area = header.display_area;
        let [left, top, right, bottom] =
            [area.left, area.top, area.right, area.bottom].map(i32::cast_unsigned);
        // A stream may have several parameter sets. The one that we read is in use if its right and bottom edges agree
        // with the parser's.
        let [left, top, right, bottom] = (ours.visible)
            .map(|it| [it.x, it.y, it.x.saturating_add(it.width), it.y.saturating_add(it.height)])
            .filter(|it| it[2].abs_diff(right) <= 1 && it[3].abs_diff(bottom) <= 1)
            .unwrap_or([left, top, right, bottom]);
        if left >= right || top >= bottom || right > width || bottom > height {
            let message = format!("the visible part lies outside the {width}x{height} picture");
            return Err(Error::new(ErrorKind::InvalidData, message));
        }
        let colour = match codec {
            // The parser reports BT.709 for an MPEG-4 stream that states no colours.
            Codec::Mpeg4 => Colour::default(),
            _ => Colour::from_codes(
                signal.color_primaries,
                signal.transfer_characteristics,
                signal.matrix_coefficients,
            ),
        };
        let colour = colour.with_range(Some(signal.video_full_range_flag() != 0));
        let info = VideoInfo::new(format, right - left, bottom - top)?;
        let (widest, tallest) = ours.largest.unwrap_or_default();
        let (rate, shape) = (header.frame_rate, header.display_aspect_ratio);
        let [wide, tall] = [shape.x, shape.y].map(|term| u64::try_from(term).unwrap_or(0));
        let colour = colour.with_aspect(
            ratio(
                wide * u64::from(area.bottom.abs_diff(area.top)),
                tall * u64::from(area.right.abs_diff(area.left)),
            )
            .or(Some((1, 1))),
        );
        Ok(Self {
            coding: Coding { codec, chroma, depth, output },
            coded_size: (width, height),
            largest_size: (
                widest.clamp(width, limits.nMaxWidth),
                tallest.clamp(height, limits.nMaxHeight),
            ),
            limit: ((limits.nMaxWidth, limits.nMaxHeight), u64::from(most) * MACROBLOCK_PIXELS),
            origin: (left, top),
            info,
            surfaces: header.min_num_decode_surfaces.into(),
            colour,
            is_progressive: header.progressive_sequence != 0,
            stated: Stated { frame_rate: ratio(rate.numerator.into(), rate.denominator.into()) },
        })
    }

    /// The size for which to make a decoder, so that it also takes pictures of `other` if the GPU allows.
    pub(super) fn room_with(&self, other: (u32, u32)) -> (u32, u32) {
        /// The largest block of any codec, to which a coded size may be padded.
        const PADDING: u32 = 64;
        let ((widest, tallest), most) = self.limit;
        let side = |own: u32, other: u32, longest| {
            own.max(other.min(longest).next_multiple_of(PADDING)).min(longest)
        };
        let (width, height) = (
            side(self.largest_size.0, other.0, widest),
            side(self.largest_size.1, other.1, tallest),
        );
        if u64::from(width) * u64::from(height) <= most {
            (width, height)
        } else {
            self.largest_size
        }
    }
}

pub(super) fn has_unpadded_width(codec: Codec) -> bool {
    matches!(codec, Codec::Mpeg1 | Codec::Mpeg2)
}

fn of_depth<const N: usize>(depth: u32, formats: [Format; N]) -> Option<Format> {
    formats.into_iter().find(|format| format.depth() == depth)
}
