//! Caps, and what else needs no GPU.

use cuda_video::{
    ErrorKind, FieldOrder, Format, Layout, Matrix, Primaries, Range, Result, Siting, Tags,
    Transfer, VideoInfo,
};
use cuda_video_gst::{caps_from_info, info_from_caps, is_cuda_memory};
use gst::prelude::*;

use crate::support::{CUDA, info, start};

fn parse(fields: &str) -> Result<VideoInfo> {
    start();
    info_from_caps(&format!("{CUDA},{fields}").parse::<gst::Caps>().unwrap())
}

#[test]
fn gstreamers_names_for_colours_are_understood() {
    use {Primaries as P, Transfer as T};
    for (name, matrix, range, primaries, transfer) in [
        ("bt601", Matrix::Bt601, Range::Limited, Some(P::Bt601Ntsc), Some(T::Bt709)),
        ("bt709", Matrix::Bt709, Range::Limited, Some(P::Bt709), Some(T::Bt709)),
        ("bt2020-10", Matrix::Bt2020, Range::Limited, Some(P::Bt2020), Some(T::Bt709)),
        ("bt2100-pq", Matrix::Bt2020, Range::Limited, Some(P::Bt2020), Some(T::Pq)),
        ("bt2100-hlg", Matrix::Bt2020, Range::Limited, Some(P::Bt2020), Some(T::Hlg)),
        ("smpte240m", Matrix::Smpte240m, Range::Limited, Some(P::Bt601Ntsc), None),
        ("1:4:0:0", Matrix::Bt601, Range::Full, None, None),
    ] {
        let tags = parse(&format!("format=NV12,width=8,height=8,colorimetry=(string){name}"))
            .unwrap()
            .tags();
        assert_eq!(
            (tags.matrix, tags.range, tags.primaries, tags.transfer),
            (Some(matrix), Some(range), primaries, transfer)
        );
    }
    let srgb = parse("format=RGBA,width=8,height=8,colorimetry=sRGB").unwrap().tags();
    assert_eq!((srgb.matrix, srgb.primaries, srgb.transfer), (None, Some(P::Bt709), Some(T::Srgb)));
}

#[test]
fn missing_fields_mean_what_they_do_to_gstreamer_but_light_is_not_guessed() {
    for (height, matrix, siting) in
        [(576, Matrix::Bt601, Siting::Center), (720, Matrix::Bt709, Siting::Left)]
    {
        let tags = parse(&format!("format=I420,width=1280,height={height}")).unwrap().tags();
        assert_eq!(
            (tags.matrix, tags.siting, tags.primaries, tags.transfer),
            (Some(matrix), Some(siting), None, None)
        );
    }
}

#[test]
fn every_tag_survives_caps() {
    let mut count = 0;
    for (&matrix, &range) in
        Matrix::ALL.iter().flat_map(|matrix| Range::ALL.iter().map(move |range| (matrix, range)))
    {
        for (&primaries, &transfer) in Primaries::ALL
            .iter()
            .flat_map(|it| Transfer::ALL.iter().map(move |transfer| (it, transfer)))
        {
            count += 1;
            let tags = Tags {
                matrix: Some(matrix),
                range: Some(range),
                siting: Some(Siting::ALL[count % 3]),
                primaries: Some(primaries),
                transfer: Some(transfer),
                field_order: Some(FieldOrder::ALL[count / 3 % 3]),
                pixel_aspect: cuda_video::Ratio::new(count as u32, 45),
                mastering_peak: (count % 2 == 0).then_some(4000),
                max_cll: (count % 5 == 0).then_some(count as u16),
            };
            let info = info(Format::P010, 33, 20).with_tags(tags).unwrap();
            assert_eq!(info_from_caps(&caps_from_info(info).unwrap()).unwrap(), info);
        }
    }
}

#[test]
fn a_format_of_the_same_name_has_the_same_planes() {
    let known: Vec<_> = Format::ALL
        .iter()
        .filter_map(|&it| Some((it, caps_from_info(info(it, 16, 8)).ok()?)))
        .collect();
    assert!(known.len() > 37);
    for (format, caps) in known {
        let (ours, theirs) =
            (info_from_caps(&caps).unwrap(), gst_video::VideoInfo::from_caps(&caps).unwrap());
        assert_eq!(ours.format(), format);
        assert!(caps.features(0).unwrap().contains("memory:CUDAMemory"));
        let pitches: Vec<_> =
            Layout::packed(ours).planes().iter().map(|it| it.pitch as i32).collect();
        assert_eq!(
            (&pitches[..], ours.packed_size()),
            (theirs.stride(), theirs.size()),
            "{format}"
        );
        assert_eq!(format.depth(), theirs.comp_depth(0), "{format}");
    }
}

#[test]
fn what_cannot_be_described_is_refused_by_name() {
    for (fields, kind, cause) in [
        ("format=NV12,width=[1,8],height=8", ErrorKind::InvalidArgument, "not the fixed caps"),
        ("format=NV12,width=99999,height=8", ErrorKind::InvalidArgument, "too large"),
        ("format=v216,width=48,height=8", ErrorKind::Unsupported, "v216"),
        (
            "format=RGB,width=8,height=8,colorimetry=(string)2:1:0:0",
            ErrorKind::Unsupported,
            "never limited",
        ),
        ("format=NV12,width=8,height=8,interlace-mode=fields", ErrorKind::Unsupported, "fields"),
    ] {
        let refusal = parse(fields).unwrap_err();
        assert!(refusal.kind() == kind && refusal.to_string().contains(cause), "{refusal}");
    }
    assert_eq!(
        caps_from_info(info(Format::RgbpF32, 8, 8)).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn plain_memory_is_not_cuda_memory() {
    start();
    assert!(!is_cuda_memory(&gst::Memory::with_size(16)));
}

#[test]
fn the_element_has_the_properties_and_defaults_of_cudaconvertscale() {
    start();
    let element = gst::ElementFactory::make("cudavideoconvertscale").build().unwrap();
    let get = |name| element.property_value(name).serialize().unwrap();
    let names = ["cuda-device-id", "add-borders", "video-direction", "filter"];
    assert_eq!(names.map(get), ["-1", "true", "identity", "bilinear"]);
    let values = ["1", "false", "90r", "lanczos"];
    names
        .into_iter()
        .zip(values)
        .for_each(|(name, value)| element.set_property_from_str(name, value));
    assert_eq!(names.map(get), values);
}
