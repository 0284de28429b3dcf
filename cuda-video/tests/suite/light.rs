//! Changes of primaries and transfer, against published values. The program's tests compare with zimg.

use cuda_video::Primaries::{Bt709, Bt2020};
use cuda_video::Transfer::{Hlg, Linear, Pq, Srgb};
use cuda_video::{
    Converter, Format, Frame, Matrix, Primaries, Range, Siting, Tags, Transfer, VideoInfo,
};

use crate::faults::sweep;
use crate::support::picture::Picture;
use crate::support::{Rig, assert_all, info, reference, tagged, with_emulated_rig, with_rig};

fn lit(info: VideoInfo, (primaries, transfer): (Primaries, Transfer)) -> VideoInfo {
    info.with_tags(Tags { primaries: Some(primaries), transfer: Some(transfer), ..info.tags() })
        .unwrap()
}

fn convert(
    rig: &Rig,
    rgb: [f64; 3],
    from: (Primaries, Transfer),
    to: (Primaries, Transfer),
) -> [f64; 3] {
    let [from, to] = [from, to].map(|tags| lit(info(Format::RgbF32, 1, 1), tags));
    let source = Picture::from_fn(from, |name, _, _| rgb["RGB".find(name).unwrap()]);
    let result = Picture::from_bytes(to, &rig.convert(from, &source.to_bytes(), to));
    [0, 1, 2].map(|plane| result.planes[plane].codes[0])
}

#[track_caller]
fn assert_near(found: [f64; 3], expected: [f64; 3], tolerance: f64) {
    assert!(
        (0..3).all(|i| (found[i] - expected[i]).abs() <= tolerance),
        "{found:?}, not {expected:?}"
    );
}

/// BT.2408 gives the HDR levels, and BT.2087 the matrix.
#[test]
fn curves_and_primaries_have_their_published_values_both_ways() {
    let pq = |code: f64| [(code - 64.0) / 876.0; 3];
    with_rig(|rig| {
        for (tags, value, light, tolerance) in [
            ((Bt2020, Pq), pq(509.0), [100.0 / 203.0; 3], 0.005),
            ((Bt2020, Pq), pq(573.0), [1.0; 3], 0.005),
            ((Bt2020, Pq), pq(723.0), [1000.0 / 203.0; 3], 0.025),
            ((Bt2020, Hlg), [0.75; 3], [1.0; 3], 0.001),
            ((Bt2020, Hlg), [0.38; 3], [26.0 / 203.0; 3], 0.003),
            ((Bt2020, Srgb), [0.5, 0.02, 1.0], [0.21404, 0.001548, 1.0], 1e-5),
            ((Bt2020, Transfer::Bt709), [0.5, 0.0, 1.0], [0.18946, 0.0, 1.0], 1e-5),
            ((Bt709, Linear), [1.0, 0.0, 0.0], [0.6274, 0.0691, 0.0164], 1e-4),
            ((Bt709, Linear), [0.0, 1.0, 0.0], [0.3293, 0.9195, 0.0880], 1e-4),
        ] {
            let found = convert(rig, value, tags, (Bt2020, Linear));
            assert_near(found, light, tolerance);
            assert_near(convert(rig, found, (Bt2020, Linear), tags), value, 1e-4);
        }
    });
}

/// The curve as BT.2390 prints it, from a `peak` in nits to one of 203.
fn tone_mapped(nits: f64, peak: f64) -> f64 {
    let (m1, m2, c1, c2, c3) = (0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875);
    let pq = |nits: f64| {
        ((c1 + c2 * (nits / 1e4).powf(m1)) / (1.0 + c3 * (nits / 1e4).powf(m1))).powf(m2)
    };
    let (e1, most) = ((pq(nits) / pq(peak)).min(1.0), pq(203.0) / pq(peak));
    if most >= 1.0 {
        return nits.min(203.0);
    }
    let knee = 1.5 * most - 0.5;
    let t = (e1 - knee) / (1.0 - knee);
    let spline = (2.0 * t.powi(3) - 3.0 * t * t + 1.0) * knee
        + (t.powi(3) - 2.0 * t * t + t) * (1.0 - knee)
        + (3.0 * t * t - 2.0 * t.powi(3)) * most;
    let root = (if e1 < knee { e1 } else { spline } * pq(peak)).powf(1.0 / m2);
    1e4 * ((root - c1) / (c2 - c3 * root)).powf(1.0 / m1)
}

#[test]
fn hdr_is_tone_mapped_by_bt2390_and_keeps_its_hue() {
    with_rig(|rig| {
        for (nits, hdr) in [1.0, 50.0, 100.0, 203.0, 500.0, 1000.0, 4000.0]
            .into_iter()
            .zip([Pq, Hlg].into_iter().cycle())
        {
            let shares = [0.25, 1.0, 0.5];
            let value = convert(
                rig,
                shares.map(|share| share * nits / 203.0),
                (Bt2020, Linear),
                (Bt2020, hdr),
            );
            let expected =
                shares.map(|share| (share * tone_mapped(nits, 1000.0) / 203.0).powf(1.0 / 2.4));
            assert_near(
                convert(rig, value, (Bt2020, hdr), (Bt2020, Transfer::Bt709)),
                expected,
                2e-4,
            );
        }
    });
}

/// ST 2084's own formula, and then BT.2390's, for every grey of 10 bits. Bytes take a table.
#[test]
fn every_grey_of_pq_is_tone_mapped_to_the_nearest_code() {
    let pq = lit(info(Format::Gray10, 1024, 1), (Bt2020, Pq));
    let bytes: Vec<_> = (0..1024u16).flat_map(u16::to_le_bytes).collect();
    with_rig(|rig| {
        let converter = Converter::as_on_turing(&rig.gpu).unwrap();
        let turing = &Rig { converter, ..Rig::on(rig.gpu.clone()) };
        let results = [
            (rig, Format::Gray8, 255.0, 0.55),
            (turing, Format::Gray8, 255.0, 0.55),
            (rig, Format::Gray12, 4095.0, 0.55),
            (rig, Format::RgbpF32, 1.0, 1e-5),
        ];
        let peaks = [None, Some(150), Some(400), Some(4000), Some(10_000)];
        for ((rig, format, white, tolerance), peak) in
            results.into_iter().flat_map(|it| peaks.map(|peak| (it, peak)))
        {
            let from = pq.with_tags(Tags { mastering_peak: peak, ..pq.tags() }).unwrap();
            let to = lit(info(format, 1024, 1), (Bt709, Transfer::Bt709));
            let found = Picture::from_bytes(to, &rig.convert(from, &bytes, to));
            for (found, code) in found.planes[0].codes.iter().zip(0..) {
                let root = (f64::from(code) / 1023.0).powf(1.0 / 78.84375);
                let nits = 1e4
                    * ((root - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * root))
                        .powf(1.0 / 0.1593017578125);
                let exact = if code == 0 {
                    0.0
                } else {
                    white * (tone_mapped(nits, peak.unwrap_or(1000).into()) / 203.0).powf(1.0 / 2.4)
                };
                assert!(
                    (found - exact).abs() <= tolerance,
                    "{format} from {peak:?}: {code} gives {found}, not {exact}"
                );
            }
        }
    });
}

/// White is 1,000 nits or more, and so stays white.
fn pq_white(rig: &Rig) -> [Frame; 2] {
    let gray = info(Format::Gray8, 1, 1);
    let source = rig.frame_of(lit(gray, (Bt709, Pq)), &[255]);
    source.synchronize().unwrap();
    [source, rig.frame(lit(gray, (Bt709, Transfer::Bt709)))]
}

#[test]
fn the_first_stream_to_tone_map_holds_up_no_other() {
    with_emulated_rig(|rig, _| {
        let [held, other] = rig.streams();
        let [[first, mut pending], [second, mut result]] = [(); 2].map(|()| pq_white(rig));
        let mut earlier = rig.frame(first.info());
        earlier.copy_from(&held, &first).unwrap();
        let backlog = held.record().unwrap();
        rig.converter.convert(&held, &first, &mut pending).unwrap();
        rig.converter.convert(&other, &second, &mut result).unwrap();
        assert_all(&result, 255);
        assert!(!backlog.is_done().unwrap());
        assert_all(&pending, 255);
    });
}

#[test]
fn tone_mapping_reports_each_failure_of_the_driver() {
    sweep(pq_white, |rig, [source, result]| {
        rig.converter.convert(&rig.stream, &*source, &mut *result)?;
        result.map_read().map(|map| assert_eq!(map[0], 255))
    });
}

/// At the edge of BT.709, red is a small difference of large numbers, and the output's curve magnifies its error. In double
/// precision, by ST 2084, the two sets of primaries and BT.2390, its code is 3.95.
#[test]
fn a_colour_at_the_edge_of_the_gamut_keeps_its_precision() {
    let from = lit(info(Format::Rgb10A2, 1, 1), (Bt2020, Pq));
    let (pixel, to) = (535u32 | 629 << 10 | 661 << 20, lit(from, (Bt709, Transfer::Bt709)));
    with_rig(|rig| {
        let red = Picture::from_bytes(to, &rig.convert(from, &pixel.to_le_bytes(), to)).planes[0]
            .codes[0];
        assert!((red - 3.95).abs() < 2.0, "{red}");
    });
}

/// Pure red of BT.709 is (0.6274, 0.0691, 0.0164) in BT.2020, whatever the layouts on the way.
#[test]
fn subsampled_chroma_and_alpha_come_through() {
    let from = lit(info(Format::Abgr, 9, 7), (Bt709, Linear));
    let to = lit(
        tagged(info(Format::A420, 5, 6), Matrix::Bt2020, Range::Full, Siting::Left),
        (Bt2020, Linear),
    );
    with_rig(|rig| {
        let result = Picture::from_bytes(to, &rig.convert(from, &[77, 0, 0, 255].repeat(63), to));
        for (plane, code) in result.planes.iter().zip([54.0, 101.0, 200.0, 77.0]) {
            assert!(plane.codes.iter().all(|&it| it == code), "{plane:?}");
        }
    });
}

#[test]
fn primaries_cannot_change_without_a_transfer() {
    let with = |primaries| {
        info(Format::Rgb, 1, 1)
            .with_tags(Tags { primaries: Some(primaries), ..Tags::default() })
            .unwrap()
    };
    assert!(
        with(Bt709).converted_from(with(Bt2020)).unwrap_err().to_string().contains("no transfer")
    );
}

#[test]
fn a_colour_outside_the_gamut_is_clipped_before_the_matrix() {
    let yuv = tagged(info(Format::Y444, 1, 1), Matrix::Bt709, Range::Limited, Siting::Left);
    with_rig(|rig| {
        for transfer in [Transfer::Bt709, Linear] {
            let from = lit(info(Format::Rgb, 1, 1), (Bt2020, Transfer::Bt709));
            assert_eq!(
                rig.convert(from, &[255, 0, 0], lit(yuv, (Bt709, transfer))),
                [63, 102, 240]
            );
        }
    });
}

/// The reference changes no light, so it is given the result of the matrix that ITU-R BT.2087 prints.
#[test]
fn the_same_size_has_new_primaries_on_every_grid() {
    const WIDER: [[f64; 3]; 3] =
        [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]];
    let picture = Picture::noise(
        lit(info(Format::Rgb, 9, 7), (Bt709, Linear)),
        &mut fastrand::Rng::with_seed(2),
    );
    let mut expected = Picture::from_fn(picture.info, |_, _, _| 0.0);
    for (plane, row) in expected.planes.iter_mut().zip(WIDER) {
        for (i, code) in plane.codes.iter_mut().enumerate() {
            *code =
                picture.planes.iter().zip(row).map(|(from, weight)| weight * from.codes[i]).sum();
        }
    }
    with_rig(|rig| {
        for format in [Format::Nv12, Format::Uyvy, Format::Y444] {
            let to = tagged(info(format, 9, 7), Matrix::Bt2020, Range::Limited, Siting::Center);
            let found = rig.convert(
                picture.info,
                &picture.to_bytes(),
                lit(to, (Primaries::Bt2020, Linear)),
            );
            reference::check(&expected, to, &found);
        }
    });
}

#[test]
fn the_peak_is_the_lower_of_those_that_make_sense() {
    let peak = |mastering_peak, max_cll| Tags { mastering_peak, max_cll, ..Tags::default() }.peak();
    assert_eq!(peak(Some(4000), Some(1200)), Some(1200));
    assert_eq!(peak(Some(1000), Some(9000)), Some(1000));
    assert_eq!(peak(Some(4000), Some(0)), Some(4000));
    assert_eq!(peak(Some(1), Some(65_535)), None);
}

/// The codes are 1,000, 2,000 and 4,000 nits, by ST 2084's formula.
#[test]
fn each_frame_of_a_batch_is_mapped_from_its_own_peak_which_follows_its_pixels() {
    let pq = lit(info(Format::Gray10, 3, 1), (Bt2020, Pq));
    let bytes: Vec<_> = [770u16, 846, 924].into_iter().flat_map(u16::to_le_bytes).collect();
    with_rig(|rig| {
        let sources = [None, Some(4000)].map(|peak| {
            let decoded = rig.frame_of(pq.with_tags(pq.tags().with_peak(peak)).unwrap(), &bytes);
            let mut copy = rig.frame(pq);
            copy.copy_from(&rig.stream, &decoded).unwrap();
            rig.converted(&copy, info(Format::Gray16, 3, 1))
        });
        let mut results = [(); 2].map(|()| rig.frame(info(Format::Gray8, 3, 1).or_sdr(pq)));
        rig.converter.convert_batch(&rig.stream, sources.iter().zip(&mut results)).unwrap();
        assert_eq!(*results[0].map_read().unwrap(), [255; 3]);
        let mastered = results[1].map_read().unwrap();
        assert!(
            mastered[0] < mastered[1] && mastered[1] < 255 && mastered[2] == 255,
            "{:?}",
            &*mastered
        );
        assert_eq!(results[1].info().tags().peak(), None);
    });
}
