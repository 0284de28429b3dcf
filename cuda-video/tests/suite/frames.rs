//! Uploads, downloads, maps and copies.

use std::time::Duration;

use cuda_video::{ErrorKind, Format, Frame, Latest, Layout, Matrix, Range, Siting};

use crate::support::picture::Picture;
use crate::support::{assert_all, info, reference, tagged, with_emulated_rig, with_rig};

#[test]
fn a_new_frame_is_zero() {
    with_rig(|rig| {
        let gray = info(Format::Gray8, 999, 99);
        drop(rig.frame_of(gray, &vec![0xFF; 999 * 99]));
        assert_all(&rig.converted(&rig.frame(gray), gray), 0);
        assert_all(&rig.frame(gray), 0);
    });
}

#[test]
fn bytes_survive_the_round_trip() {
    with_rig(|rig| {
        for &format in Format::ALL {
            let info = info(format, 129, 7);
            let mut bytes = vec![0; info.packed_size()];
            fastrand::Rng::with_seed(0).fill(&mut bytes);
            let mut copy = Frame::with_layout(&rig.gpu, info, Layout::packed(info)).unwrap();
            copy.copy_from(&rig.stream, &rig.frame_of(info, &bytes)).unwrap();
            let mut result = vec![0; bytes.len()];
            copy.download(&rig.stream, &mut result).unwrap();
            assert_eq!(result, bytes);
        }
    });
}

#[test]
fn a_write_map_shows_the_gpus_pixels_and_changes_them() {
    with_rig(|rig| {
        let nv12 = info(Format::Nv12, 2, 2);
        let mut frame = rig.converted(&rig.frame_of(nv12, &[1, 2, 3, 4, 5, 6]), nv12);
        frame.map_write().unwrap().plane_mut(1).unwrap()[0] += 50;
        let result = rig.converted(&frame, info(Format::I420, 2, 2));
        let map = result.map_read().unwrap();
        assert_eq!(
            [0, 1, 2, 3].map(|index| map.plane(index)),
            [Some(&[1, 2, 3, 4][..]), Some(&[55]), Some(&[6]), None]
        );
    });
}

#[test]
fn wrong_sizes_are_refused_and_change_nothing() {
    with_rig(|rig| {
        let gray = info(Format::Gray8, 2, 2);
        let mut frame = rig.frame_of(gray, &[7; 4]);
        let other = Layout::packed(info(Format::Gray8, 4, 1));
        let errors = [
            frame.upload(&rig.stream, &[0; 3]),
            frame.upload(&rig.stream, &[0; 5]),
            frame.download(&rig.stream, &mut [0; 5]),
            frame.upload_with_layout(&rig.stream, &[0; 5], Layout::padded(gray, 4, 2).unwrap()),
            frame.upload_with_layout(&rig.stream, &[0; 99], other),
            frame.copy_from(&rig.stream, &rig.frame(info(Format::Gray8, 4, 1))),
            Frame::with_layout(&rig.gpu, gray, other).map(drop),
        ];
        assert_eq!(
            errors.map(|result| result.unwrap_err().kind()),
            [ErrorKind::InvalidArgument; 7]
        );
        assert_all(&frame, 7);
    });
}

#[test]
fn a_copy_carries_tags_and_never_relabels() {
    with_rig(|rig| {
        let nv12 = |matrix| tagged(info(Format::Nv12, 2, 2), matrix, Range::Full, Siting::Left);
        let source = rig.frame(nv12(Matrix::Bt2020));
        let mut copy = rig.frame(info(Format::Nv12, 2, 2));
        copy.copy_from(&rig.stream, &source).unwrap();
        assert_eq!(copy.info(), source.info());
        assert!(rig.frame(nv12(Matrix::Bt709)).copy_from(&rig.stream, &source).is_err());
    });
}

#[test]
fn only_a_stale_side_is_copied() {
    with_emulated_rig(|rig, emulator| {
        let copies = || emulator.calls("cuMemcpyAsync") + emulator.calls("cuMemcpy3DAsync_v2");
        let gray = info(Format::Gray8, 4, 4);
        let source = rig.frame_of(gray, &[1; 16]);
        assert_all(&source, 1);
        assert_eq!(copies(), 1, "an uploaded frame is still on the host");

        let mut result = rig.converted(&source, gray);
        assert_all(&result, 1);
        assert_all(&result, 1);
        assert_eq!(copies(), 2, "a second read map copies nothing");

        rig.converter.convert(&rig.stream, &source, &mut result).unwrap();
        result.map_overwrite().unwrap().fill(2);
        assert_all(&result, 2);
        assert_eq!(copies(), 2, "a discarding map downloads nothing");
    });
}

#[test]
fn work_on_one_stream_makes_no_waits() {
    with_emulated_rig(|rig, emulator| {
        let (mut source, mut result) =
            (rig.frame(info(Format::Gray8, 4, 4)), rig.frame(info(Format::Rgb, 3, 3)));
        for value in 0..5 {
            source.upload(&rig.stream, &[value; 16]).unwrap();
            rig.converter.convert(&rig.stream, &source, &mut result).unwrap();
            assert_all(&result, value);
        }
        assert_eq!(emulator.calls("cuStreamWaitEvent"), 0);
    });
}

#[test]
fn a_burst_of_frames_leaves_a_bounded_number_of_events() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 1, 1);
        let events = || emulator.calls("cuEventCreate") - emulator.calls("cuEventDestroy_v2");
        let source = rig.frame(gray);
        let burst: Vec<_> = (0..1000).map(|_| rig.converted(&source, gray)).collect();
        assert!(events() >= 1000);
        rig.stream.synchronize().unwrap();
        drop(burst);
        assert!(events() < 600, "{} events are kept", events());
    });
}

#[test]
fn the_current_side_can_be_asked() {
    with_rig(|rig| {
        let mut frame = rig.frame(info(Format::Gray8, 2, 2));
        assert_eq!(frame.latest(), Latest::Device);
        frame.map_write().unwrap().fill(1);
        assert_eq!(frame.latest(), Latest::Host);
        frame.flush(&rig.stream).unwrap();
        assert_eq!(frame.latest(), Latest::Both);
        frame.fill(&rig.stream, [0; 4]).unwrap();
        assert_eq!(frame.latest(), Latest::Device);
    });
}

#[test]
fn a_fill_is_the_colour_in_the_frames_own_terms() {
    with_rig(|rig| {
        for (&format, (width, height)) in
            Format::ALL.iter().flat_map(|format| [(format, (1, 1)), (format, (37, 11))])
        {
            let to =
                tagged(info(format, width, height), Matrix::Bt709, Range::Limited, Siting::Left);
            for colour in [[191, 0, 190, 77], [0; 4]] {
                let mut frame = Frame::with_layout(&rig.gpu, to, Layout::packed(to)).unwrap();
                frame.fill(&rig.stream, colour).unwrap();
                let flat = Picture::from_fn(info(Format::Rgba, width, height), |name, _, _| {
                    colour["RGBA".find(name).unwrap()].into()
                });
                reference::check(&flat, to, &frame.map_read().unwrap());
            }
        }
    });
}

#[test]
fn timestamps_follow_the_pixels() {
    with_rig(|rig| {
        let (gray, time) = (info(Format::Gray8, 2, 2), Some(Duration::from_millis(40)));
        let (mut source, mut copy) = (rig.frame(gray), rig.frame(gray));
        source.set_timestamp(time);
        copy.copy_from(&rig.stream, &source).unwrap();
        assert_eq!(rig.converted(&copy, info(Format::Rgb, 1, 1)).timestamp(), time);
    });
}

#[test]
fn a_download_that_failed_halfway_does_not_land_in_a_later_map() {
    with_emulated_rig(|rig, emulator| {
        let mut frame = rig.frame(info(Format::Nv12, 2, 2));
        frame.fill(&rig.stream, [0; 4]).unwrap();
        emulator.fail_call(
            Some("cuMemcpy3DAsync_v2"),
            1,
            cuda_video::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        );
        assert!(frame.prefetch(&rig.stream).is_err());
        frame.map_write().unwrap().fill(7);
        rig.stream.synchronize().unwrap();
        assert_all(&frame, 7);
    });
}
