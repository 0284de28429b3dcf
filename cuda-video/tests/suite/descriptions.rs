//! Formats, tags and layouts, which need no device.

use cuda_video::{ErrorKind, Format, Layout, Matrix, Primaries, Range, Siting, Tags, VideoInfo};

use crate::support::info;

#[test]
fn formats_parse_by_either_name_in_any_case() {
    for (name, format) in [
        ("nv12", Format::Nv12),
        ("YUV422P", Format::Y42b),
        ("p010", Format::P010),
        ("yuvj422p", Format::Y42b),
        ("rgb48", Format::Rgb48),
        ("Rgb24", Format::Rgb),
    ] {
        assert_eq!(name.parse::<Format>().unwrap(), format);
    }
    for &format in Format::ALL {
        assert_eq!(format.name().to_lowercase().parse::<Format>().unwrap(), format);
    }
    assert_eq!(
        ["YUVJ420P", "yuv420p"].map(|it| Tags::of_format_name(it).range),
        [Some(Range::Full), None]
    );
    let error = "nv13".parse::<Format>().unwrap_err().to_string();
    assert!(error.contains("`nv13`") && error.contains("NV12"), "{error}");
}

#[test]
fn sizes_past_the_limits_are_refused() {
    for (width, height) in
        [(0, 1), (1, 0), (32_769, 1), (1, 32_769), (16_385, 16_384), (u32::MAX, u32::MAX)]
    {
        assert_eq!(
            VideoInfo::new(Format::Nv12, width, height).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
    assert_eq!(info(Format::Gray8, 32_768, 8192).packed_size(), 1 << 28);
}

#[test]
fn chroma_sizes_round_up() {
    assert_eq!(info(Format::I420, 321, 241).packed_size(), 116_323);
    assert_eq!(info(Format::P010, 1, 1).packed_size(), 6);
}

#[test]
fn untagged_frames_are_guessed_by_size() {
    for (width, height, matrix) in
        [(1279, 576, Matrix::Bt601), (1280, 576, Matrix::Bt709), (720, 577, Matrix::Bt709)]
    {
        let tags = info(Format::Nv12, width, height).guessed().tags();
        assert_eq!(
            (tags.matrix, tags.range, tags.siting),
            (Some(matrix), Some(Range::Limited), Some(Siting::Left))
        );
        assert_eq!((tags.primaries, tags.transfer), (None, None));
    }
    for format in [Format::Rgb, Format::Gray8] {
        assert_eq!(info(format, 8, 8).guessed().tags().range, Some(Range::Full));
    }
}

#[test]
fn yuv_made_from_rgb_follows_the_rule_for_its_own_size() {
    let tags =
        info(Format::Nv12, 640, 360).converted_from(info(Format::Rgb, 1920, 1080)).unwrap().tags();
    assert_eq!((tags.matrix, tags.range), (Some(Matrix::Bt601), Some(Range::Limited)));
}

#[test]
fn tags_that_cannot_be_honoured_are_refused() {
    let limited = Tags { range: Some(Range::Limited), ..Tags::default() };
    assert_eq!(
        info(Format::Rgb, 1, 1).with_tags(limited).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let wide = info(Format::Nv12, 1, 1)
        .with_tags(Tags { primaries: Some(Primaries::Bt2020), ..Tags::default() })
        .unwrap();
    assert!(
        wide.converted_from(info(Format::Nv12, 1, 1))
            .unwrap_err()
            .to_string()
            .contains("never guessed")
    );
}

#[test]
fn padding_scales_with_each_plane() {
    let places = |format, width, pitch, rows| {
        let layout = Layout::padded(info(format, width, 270), pitch, rows).unwrap();
        (
            layout.planes().iter().map(|plane| (plane.offset, plane.pitch)).collect::<Vec<_>>(),
            layout.size(),
        )
    };
    assert_eq!(places(Format::Nv12, 480, 480, 288), (vec![(0, 480), (138_240, 480)], 207_360));
    assert_eq!(
        places(Format::I420, 480, 512, 270),
        (vec![(0, 512), (138_240, 256), (172_800, 256)], 207_360)
    );
    for &format in Format::ALL {
        let odd = info(format, 5, 3);
        let packed = Layout::packed(odd);
        assert_eq!(Layout::padded(odd, packed.planes()[0].pitch, 3).unwrap(), packed);
    }
}

#[test]
fn bad_layouts_name_their_fault() {
    let p010 = info(Format::P010, 4, 4);
    let cases: [(&[_], _); 6] = [
        (&[(0, 8)], "has 2 planes"),
        (&[(0, 6), (64, 8)], "less than its row"),
        (&[(0, 9), (64, 8)], "multiples of 2"),
        (&[(0, 8), (30, 8)], "overlaps"),
        (&[(0, 8), (usize::MAX - 1, 8)], "too large"),
        (&[(0, 1 << 31), (1 << 40, 8)], "too large"),
    ];
    for (places, fault) in cases {
        let error = Layout::new(p010, places).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert!(Layout::padded(p010, 8, 3).unwrap_err().to_string().contains("stored rows"));
    assert!(Layout::padded(p010, usize::MAX, 4).unwrap_err().to_string().contains("too large"));
}

#[test]
fn everything_but_opengl_can_be_shared_between_threads() {
    use cuda_video::*;

    fn shareable<T: Send + Sync>() {}
    shareable::<(Driver, Device, Context, ContextRegistry, Stream, Event, Completion, Error)>();
    shareable::<(
        Frame,
        ReadOnlyFrame,
        FrameRef<'_>,
        FrameMut<'_>,
        HostMap<'_>,
        FramePool,
        Memory,
        Tensor,
    )>();
    shareable::<(Deinterlacer, Layer<'_>, Field<'_>)>();
    shareable::<(Converter, Compiler, Module, Kernel, external::Semaphore, external::ExternalMemory)>(
    );
    shareable::<(decode::Decoder, decode::Demuxer, decode::VideoFile)>();
    #[cfg(unix)]
    shareable::<(share::Publisher, share::Subscriber, share::Received)>();
}
