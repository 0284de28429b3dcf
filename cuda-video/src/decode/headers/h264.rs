//! An H.264 sequence parameter set.

use h264_reader::nal::sps::{ChromaFormat, FrameMbsFlags, SeqParameterSet};
use h264_reader::rbsp::{BitReader, decode_nal};

use crate::Rect;

pub(super) fn crop_and_chroma_location(unit: &[u8]) -> Option<(Rect, u32)> {
    let set = SeqParameterSet::from_bits(BitReader::new(&*decode_nal(unit).ok()?)).ok()?;
    let (width, height) = set.pixel_dimensions().ok()?;
    let (across, down) = match set.chroma_info.chroma_format {
        ChromaFormat::YUV420 => (2, 2),
        ChromaFormat::YUV422 => (2, 1),
        _ => (1, 1),
    };
    let fields = if matches!(set.frame_mbs_flags, FrameMbsFlags::Frames) { 1 } else { 2 };
    let (left, top) = set.frame_cropping.map_or((0, 0), |it| (it.left_offset, it.top_offset));
    let visible =
        Rect { x: left.checked_mul(across)?, y: top.checked_mul(down * fields)?, width, height };
    let location = set.vui_parameters.and_then(|it| it.chroma_loc_info);
    Some((visible, location.map_or(0, |it| it.chroma_sample_loc_type_top_field)))
}
