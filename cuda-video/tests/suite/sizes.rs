//! Odd sizes, pitches and padding.

use std::sync::atomic::{AtomicU64, Ordering};

use cuda_video::sys::CUresult;
use cuda_video::{
    Allocator, Context, ConvertOptions, Filter, Format, Frame, Layout, Matrix, Memory, Range,
    Siting, VideoInfo,
};
use fastrand::Rng;

use crate::support::picture::Picture;
use crate::support::{Rig, info, reference, tagged, with_rig};

const PADDING: u8 = 0xA5;

/// Each plane gets its own pitch and a gap before it, both multiples of `unit` bytes.
fn scattered(info: VideoInfo, unit: usize, random: &mut Rng) -> Layout {
    let mut end = 0;
    let packed = Layout::packed(info);
    let places = packed.planes().iter().enumerate().map(|(index, plane)| {
        let offset = end + unit * random.usize(usize::from(index > 0)..4);
        let pitch = plane.row_bytes.next_multiple_of(unit) + unit * random.usize(..4);
        end = offset + pitch * plane.rows;
        (offset, pitch)
    });
    Layout::new(info, &places.collect::<Vec<_>>()).unwrap()
}

/// A frame whose memory, padding included, starts as `PADDING`.
fn padded_frame(rig: &Rig, info: VideoInfo, layout: Layout) -> Frame {
    let mut frame = Frame::with_layout(&rig.gpu, info, layout).unwrap();
    let fill = rig.gpu.driver().api().cuMemsetD8Async;
    let start = layout.planes()[0].offset as u64;
    // SAFETY: the frame's allocation has this layout, and the work is on the stream that it was lent to.
    let status = frame.write_on(&rig.stream, |planes| unsafe {
        fill(planes[0].address - start, PADDING, layout.size(), rig.stream.as_raw())
    });
    assert_eq!(status.unwrap(), CUresult::CUDA_SUCCESS);
    frame
}

fn assert_padding_untouched(rig: &Rig, frame: &Frame, layout: Layout) {
    let flat = info(Format::Gray8, 128, layout.size().div_ceil(128) as u32);
    let mut all = Frame::with_layout(&rig.gpu, flat, Layout::packed(flat)).unwrap();
    let (copy, start) = (rig.gpu.driver().api().cuMemcpyAsync, layout.planes()[0].offset as u64);
    let status = frame.read_on(&rig.stream, |from| {
        // SAFETY: as in `padded_frame`, and `all` is large enough.
        all.write_on(&rig.stream, |to| unsafe {
            copy(to[0].address, from[0].address - start, layout.size(), rig.stream.as_raw())
        })
    });
    assert_eq!(status.unwrap().unwrap(), CUresult::CUDA_SUCCESS);

    let mut bytes = all.map_read().unwrap()[..layout.size()].to_vec();
    for plane in layout.planes() {
        (0..plane.rows).for_each(|row| {
            bytes[plane.offset + row * plane.pitch..][..plane.row_bytes].fill(PADDING)
        });
    }
    assert_eq!(
        bytes.iter().position(|&byte| byte != PADDING),
        None,
        "{:?} {layout:?}",
        frame.info()
    );
}

pub(crate) fn check_padded(
    rig: &Rig,
    from: VideoInfo,
    to: VideoInfo,
    aligned: bool,
    random: &mut Rng,
) {
    let picture = Picture::noise(from, random);
    let bytes = convert_padded(rig, &picture, to, &ConvertOptions::default(), aligned, random);
    reference::check(&picture, to, &bytes);
}

/// Between frames with random pitches, whose padding must stay as it is.
pub(crate) fn convert_padded(
    rig: &Rig,
    picture: &Picture,
    to: VideoInfo,
    options: &ConvertOptions,
    aligned: bool,
    random: &mut Rng,
) -> Vec<u8> {
    let [from_layout, layout] = [picture.info, to].map(|info| {
        scattered(info, if aligned { 48 } else { info.format().sample_bytes() }, random)
    });
    let (mut source, mut result) =
        (padded_frame(rig, picture.info, from_layout), padded_frame(rig, to, layout));
    source.upload(&rig.stream, &picture.to_bytes()).unwrap();
    rig.converter.convert_with(&rig.stream, &source, &mut result, options).unwrap();
    assert_padding_untouched(rig, &source, from_layout);
    assert_padding_untouched(rig, &result, layout);
    result.map_read().unwrap().to_vec()
}

#[test]
fn every_width_leaves_the_padding_alone() {
    let random = &mut Rng::with_seed(7);
    let hd = |format, width, height| {
        tagged(info(format, width, height), Matrix::Bt709, Range::Limited, Siting::Center)
    };
    with_rig(|rig| {
        for (source, destination) in [
            (Format::I420, Format::Rgb),
            (Format::Bgra, Format::P010),
            (Format::Uyvy, Format::Y210),
        ] {
            for (width, aligned) in
                (1..=67).chain([128, 129, 256]).flat_map(|width| [(width, false), (width, true)])
            {
                let height = 1 + width % 9;
                check_padded(
                    rig,
                    hd(source, width, height),
                    hd(destination, width, height),
                    aligned,
                    random,
                );
                check_padded(
                    rig,
                    hd(source, width + 5, 6),
                    hd(destination, width, height),
                    aligned,
                    random,
                );
            }
        }
    });
}

/// Each plane's allocation ends with its last sample or soon after, as a crop's may.
fn cut_short(rig: &Rig, info: VideoInfo, random: &mut Rng) -> Memory {
    let (mut planes, mut blocks) = (Vec::new(), Vec::new());
    for plane in Layout::packed(info).planes() {
        let pitch = plane.row_bytes.next_multiple_of(16) + 16 * random.usize(..5);
        let room = plane.row_bytes.next_multiple_of(random.choice([1, 16, 32]).unwrap());
        let flat = crate::support::info(Format::Gray8, (pitch * (plane.rows - 1) + room) as u32, 1);
        let block = Frame::with_layout(&rig.gpu, flat, Layout::packed(flat)).unwrap();
        planes.push((block.read_on(&rig.stream, |planes| planes[0].address).unwrap(), pitch));
        block.synchronize().unwrap();
        blocks.push(block);
    }
    // SAFETY: the blocks are idle, and used for nothing else.
    unsafe { Memory::wrap(&rig.gpu, info, &planes, blocks, drop) }.unwrap()
}

/// The emulator reports any access past an allocation.
#[test]
fn the_last_row_needs_no_padding() {
    let random = &mut Rng::with_seed(3);
    let formats =
        [Format::Nv12, Format::I420, Format::P010, Format::Rgb, Format::Yuy2, Format::RgbF32];
    with_rig(|rig| {
        for round in 0..180 {
            let mut size = || (random.u32(1..70), random.u32(1..10));
            let first = size();
            let sizes = [first, if round % 3 == 0 { first } else { size() }];
            let [from, to] = sizes.map(|(width, height)| {
                let info = info(random.choice(formats).unwrap(), width, height);
                tagged(info, Matrix::Bt709, Range::Limited, Siting::Left)
            });
            let [mut source, mut result] =
                [from, to].map(|it| Frame::from_memory(cut_short(rig, it, random), it).unwrap());
            let picture = Picture::noise(from, random);
            source.upload(&rig.stream, &picture.to_bytes()).unwrap();
            result.fill(&rig.stream, [1, 2, 3, 4]).unwrap();
            let filter = if round % 2 == 0 { Filter::Bilinear } else { Filter::Lanczos };
            let options = ConvertOptions { filter, ..Default::default() };
            rig.converter.convert_with(&rig.stream, &source, &mut result, &options).unwrap();
            reference::check_with(&picture, to, &options, &result.map_read().unwrap());
        }
    });
}

#[test]
fn an_allocators_memory_is_cleared_no_further_than_its_last_sample() {
    /// Packs its frames so that each starts just after the one before.
    #[derive(Debug)]
    struct Tight(AtomicU64);

    impl Allocator for Tight {
        fn allocate(&self, gpu: &Context, info: VideoInfo) -> cuda_video::Result<Memory> {
            let layout = Layout::new(info, &[(0, 64)])?;
            let address = self.0.fetch_add(layout.min_size() as u64, Ordering::Relaxed);
            // SAFETY: the block outlives the frames, which share none of their samples.
            unsafe { Memory::wrap(gpu, info, &layout.planes_at(address), (), drop) }
        }
    }

    with_rig(|rig| {
        let block = rig.frame(info(Format::Gray8, 256, 1));
        let tight = Tight(block.read_on(&rig.stream, |it| it[0].address).unwrap().into());
        block.synchronize().unwrap();
        let [first, mut second] = [(); 2]
            .map(|()| Frame::with_allocator(&rig.gpu, info(Format::Gray8, 16, 2), &tight).unwrap());
        second.fill(&rig.stream, [255; 4]).unwrap();
        second.synchronize().unwrap();
        crate::support::assert_all(&first, 0);
        crate::support::assert_all(&second, 255);
    });
}

/// GStreamer 1.24.0 to 1.24.3 give I420 twice its height in rows, and start V half a pitch late.
#[test]
fn a_third_plane_that_starts_half_a_pitch_late_fits() {
    let random = &mut Rng::with_seed(4);
    with_rig(|rig| {
        for (format, width) in [(Format::I420, 320), (Format::Yv12, 512), (Format::I420P10, 256)] {
            let from = tagged(info(format, width, 6), Matrix::Bt709, Range::Limited, Siting::Left);
            let places = [0, 6 * 512, 9 * 512 + 256].map(|offset| (offset, 512));
            let layout = Layout::new(from, &places).unwrap();
            assert!((layout.min_size()..layout.size()).contains(&(12 * 512)));
            // SAFETY: the allocation is new.
            let memory =
                unsafe { Memory::adopt(&rig.gpu, from, rig.raw_allocation(12 * 512), layout) };
            let mut source = Frame::from_memory(memory.unwrap(), from).unwrap();
            let picture = Picture::noise(from, random);
            source.upload(&rig.stream, &picture.to_bytes()).unwrap();
            for to in [info(Format::Rgb, width, 6), info(Format::Rgb, 50, 4)] {
                reference::check(&picture, to, &rig.converted(&source, to).map_read().unwrap());
            }
        }
    });
}

#[test]
fn a_flat_colour_is_flat_at_any_size() {
    with_rig(|rig| {
        for (width, height) in [(1, 1), (2, 1), (3, 3), (5, 3), (321, 241)] {
            let from = info(Format::Rgb, width, height);
            let source = rig.frame_of(from, &[191, 0, 191].repeat((width * height) as usize));
            for &format in Format::ALL {
                let to = info(format, width, height);
                let result =
                    Picture::from_bytes(to, &rig.converted(&source, to).map_read().unwrap());
                assert!(
                    result
                        .planes
                        .iter()
                        .all(|plane| plane.codes.iter().all(|&code| code == plane.codes[0])),
                    "{to}"
                );
                if let (Some(u), Some(8)) = (result.plane('U'), result.bits('U')) {
                    assert_eq!(u.codes[0], 184.0, "{to}");
                }
            }
        }
    });
}

#[test]
fn rows_of_padding_do_not_tint_the_last_row() {
    with_rig(|rig| {
        let hd = info(Format::Nv12, 1920, 1080);
        let layout = Layout::padded(hd, 1920, 1088).unwrap();
        let mut stored = vec![0; 1920 * 1088 * 3 / 2];
        stored[..1920 * 1080].fill(126);
        stored[1920 * 1088..][..1920 * 540].fill(128);
        let mut source = Frame::with_layout(&rig.gpu, hd, layout).unwrap();
        source.upload_with_layout(&rig.stream, &stored, layout).unwrap();
        crate::support::assert_all(&rig.converted(&source, info(Format::Rgb, 100, 67)), 128);
    });
}

#[test]
#[ignore = "needs a GPU: too slow to emulate"]
fn the_largest_frames() {
    with_rig(|rig| {
        for (width, height) in [(32_768, 8192), (8192, 32_768)] {
            let mut source = rig.frame(info(Format::Gray8, width, height));
            source.map_overwrite().unwrap().fill(77);
            let deep = rig.converted(&source, info(Format::Y444P10, width, height));
            let rgb = rig.converted(&deep, info(Format::Rgb, width - 1, height - 1));
            crate::support::assert_all(
                &rig.converted(&rgb, info(Format::Gray8, width, height)),
                77,
            );
        }
    });
}
