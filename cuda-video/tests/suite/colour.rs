//! Colours that other libraries get wrong. The expected codes follow from BT.601, BT.709 and BT.2020.

use cuda_video::Format::{Gray8, I420, I420P10, Nv12, P010, Rgb, Y42b, Y444, Y444P10};
use cuda_video::Matrix::{Bt601, Bt709, Bt2020};
use cuda_video::Range::{Full, Limited};
use cuda_video::{Format, Matrix, Primaries, Range, Siting, Tags, Transfer, VideoInfo};

use crate::support::picture::Picture;
use crate::support::{info, tagged, with_rig};

fn pixel(format: Format, matrix: Matrix, range: Range) -> VideoInfo {
    tagged(info(format, 1, 1), matrix, range, Siting::Left)
}

fn words(codes: &[u16]) -> Vec<u8> {
    codes.iter().flat_map(|code| code.to_le_bytes()).collect()
}

#[test]
fn yuv_to_rgb_in_every_matrix_and_range() {
    with_rig(|rig| {
        for (matrix, limited, full) in [
            (Bt601, [188, 102, 44], [179, 103, 53]),
            (Bt709, [196, 107, 41], [186, 107, 49]),
            (Bt2020, [192, 101, 40], [182, 102, 49]),
        ] {
            assert_eq!(
                rig.convert(pixel(Y444, matrix, Limited), &[120, 90, 170], info(Rgb, 1, 1)),
                limited
            );
            assert_eq!(
                rig.convert(pixel(Y444, matrix, Full), &[120, 90, 170], info(Rgb, 1, 1)),
                full
            );
        }
    });
}

#[test]
fn a_change_of_matrix_is_carried_out() {
    with_rig(|rig| {
        let result =
            rig.convert(pixel(Y444, Bt601, Limited), &[120, 90, 170], pixel(Y444, Bt709, Limited));
        assert_eq!(result, [116, 94, 168]);
    });
}

#[test]
fn rgb_to_yuv() {
    with_rig(|rig| {
        assert_eq!(
            rig.convert(info(Rgb, 1, 1), &[191, 0, 191], pixel(Y444, Bt601, Limited)),
            [84, 184, 198]
        );
        assert_eq!(
            rig.convert(info(Rgb, 1, 1), &[191, 0, 191], pixel(Y444, Bt709, Limited)),
            [63, 193, 204]
        );
    });
}

#[test]
fn ten_bits_to_eight() {
    with_rig(|rig| {
        let p010 = words(&[64 << 6, 512 << 6, 940 << 6]);
        assert_eq!(rig.convert(info(P010, 1, 1), &p010, info(Nv12, 1, 1)), [16, 128, 235]);
        assert_eq!(
            rig.convert(info(Y444P10, 1, 1), &words(&[511, 515, 1023]), info(Y444, 1, 1)),
            [128, 129, 255]
        );
    });
}

#[test]
fn eight_bits_to_ten() {
    with_rig(|rig| {
        assert_eq!(
            rig.convert(info(Y444, 1, 1), &[16, 128, 235], info(Y444P10, 1, 1)),
            words(&[64, 512, 940])
        );
        assert_eq!(
            rig.convert(pixel(Y444, Bt709, Full), &[255, 128, 128], info(Y444P10, 1, 1)),
            words(&[1023, 512, 512])
        );
    });
}

#[test]
fn every_ten_bit_code_survives_p010() {
    with_rig(|rig| {
        let ramp =
            |format| Picture::from_fn(info(format, 2048, 2), |_, column, _| (column % 1024) as f64);
        let (planar, p010) = (ramp(I420P10), ramp(P010));
        assert_eq!(rig.convert(planar.info, &planar.to_bytes(), p010.info), p010.to_bytes());
        assert_eq!(rig.convert(p010.info, &p010.to_bytes(), planar.info), planar.to_bytes());
    });
}

#[test]
fn set_padding_bits_are_ignored() {
    with_rig(|rig| {
        assert_eq!(
            rig.convert(info(P010, 1, 1), &words(&[64 << 6 | 63; 3]), info(I420P10, 1, 1)),
            words(&[64; 3])
        );
        assert_eq!(
            rig.convert(info(I420P10, 1, 1), &words(&[0xFC00 | 64; 3]), info(P010, 1, 1)),
            words(&[64 << 6; 3])
        );
    });
}

#[test]
fn illegal_luma_is_clamped() {
    with_rig(|rig| {
        let result = rig.convert(info(Y444, 2, 1), &[0, 255, 128, 128, 128, 128], info(Rgb, 2, 1));
        assert_eq!(result, [0, 0, 0, 255, 255, 255]);
    });
}

#[test]
fn chroma_is_interpolated_from_its_site() {
    with_rig(|rig| {
        for (siting, expected) in [
            (Siting::Left, [64, 64, 64, 128, 192, 192, 192, 192]),
            (Siting::Center, [64, 64, 64, 96, 160, 192, 192, 192]),
        ] {
            let bytes = [[100; 4], [100; 4], [64, 64, 192, 192], [128; 4]].concat();
            let result = rig.convert(
                tagged(info(Y42b, 8, 1), Bt709, Limited, siting),
                &bytes,
                info(Y444, 8, 1),
            );
            assert_eq!(result[8..16], expected);
        }
    });
}

#[test]
fn the_guess_is_made_once() {
    with_rig(|rig| {
        let hd = info(I420, 1920, 1080);
        let flat =
            Picture::from_fn(hd, |name, _, _| [120.0, 90.0, 170.0]["YUV".find(name).unwrap()]);
        let small = rig.converted(&rig.frame_of(hd, &flat.to_bytes()), info(I420, 640, 360));
        assert_eq!(small.info().tags().matrix, Some(Bt709));
        let rgb = rig.converted(&small, info(Rgb, 640, 360));
        assert!(rgb.map_read().unwrap().chunks(3).all(|pixel| pixel == [196, 107, 41]));
    });
}

#[test]
fn a_destination_takes_the_tags_of_each_new_source() {
    with_rig(|rig| {
        let mut result = rig.frame(info(Y444, 1, 1));
        for matrix in [Bt2020, Bt601] {
            let source = rig.frame_of(pixel(Y444, matrix, Full), &[120, 90, 170]);
            rig.converter.convert(&rig.stream, &source, &mut result).unwrap();
            assert_eq!(result.info(), source.info().guessed());
            assert_eq!(*result.map_read().unwrap(), [120, 90, 170]);
        }
        result.upload(&rig.stream, &[1, 2, 3]).unwrap();
        assert_eq!(result.info().tags(), Tags::default());
    });
}

#[test]
fn hdr_tags_survive_scaling() {
    with_rig(|rig| {
        for transfer in [Transfer::Pq, Transfer::Hlg] {
            let hdr = Tags {
                matrix: Some(Bt2020),
                primaries: Some(Primaries::Bt2020),
                transfer: Some(transfer),
                ..Tags::default()
            };
            let source = rig.frame(info(P010, 8, 8).with_tags(hdr).unwrap());
            assert_eq!(
                rig.converted(&source, info(P010, 4, 4)).info().tags(),
                source.info().guessed().tags()
            );
        }
    });
}

#[test]
fn bilinear_scaling_is_anti_aliased() {
    with_rig(|rig| {
        let scale = |bytes: &[u8], width| {
            rig.convert(info(Gray8, bytes.len() as u32, 1), bytes, info(Gray8, width, 1))
        };
        assert_eq!(scale(&[0, 0, 0, 0, 255, 255, 255, 255], 4), [0, 32, 223, 255]);
        assert_eq!(scale(&[0, 64, 128, 192], 8), [0, 16, 48, 80, 112, 144, 176, 192]);
        assert_eq!(scale(&[0, 255].repeat(960), 640)[2..638], [142, 113].repeat(318));
    });
}
