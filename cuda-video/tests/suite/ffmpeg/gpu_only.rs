//! What only NVDEC shows.

use cuda_video::ErrorKind;
use cuda_video::decode::{Backend, Codec, Decoder, DecoderOptions};

use super::frames::*;
use super::*;
use crate::support::with_rig;

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn what_the_gpu_cannot_decode_is_named_and_survived() {
    let studio = Studio::new();
    let good = studio.clip(SIZE, HEVC, "good.mp4");
    with_rig(|rig| {
        let mut decoder =
            Decoder::with_backend(&rig.gpu, Codec::Hevc, DecoderOptions::default(), Backend::Gpu)
                .unwrap();
        for (size, options, cause) in [
            (SIZE, "-pix_fmt gray10le", "10-bit grey HEVC"),
            ("32x32", "", "of 32x32: it takes at least"),
        ] {
            let packets =
                packets_of(&studio.clip(size, &format!("{HEVC} {options}"), "bad.mp4")).unwrap();
            let mut errors =
                packets.iter().filter_map(|it| decoder.send(Packet::new(&it.data, None)).err());
            let error = errors.next().unwrap();
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().contains(cause),
                "{error}"
            );
            errors.for_each(drop);
            assert_pixels(
                &decode(&mut decoder, &packets_of(&good).unwrap()),
                &pixels_of(&good),
                0,
                cause,
            );
        }
    });
}

#[test]
#[ignore = "needs NVDEC and FFmpeg"]
fn the_cpu_takes_over_at_the_key_frame_that_the_gpu_refuses() {
    let studio = Studio::new();
    let clips =
        [(SIZE, "a.mp4"), ("32x32", "b.mp4")].map(|(size, name)| studio.clip(size, HEVC, name));
    let packets: Vec<_> = clips.iter().flat_map(|it| packets_of(it).unwrap()).collect();
    with_rig(|rig| {
        let mut decoder = Decoder::new(&rig.gpu, Codec::Hevc).unwrap();
        assert_eq!(decoder.backend(), Backend::Gpu);
        assert_pixels(
            &decode(&mut decoder, &packets),
            &clips.each_ref().map(|it| pixels_of(it)).concat(),
            0,
            "both",
        );
        assert_eq!(decoder.backend(), Backend::Cpu);
    });
}

mod alone {
    use cuda_video::StreamOrderedAllocator;

    use super::*;

    #[test]
    #[ignore = "needs FFmpeg, and a GPU all to itself"]
    fn a_gpu_that_is_full_of_stream_ordered_frees_has_room_for_a_decoder() {
        let studio = Studio::new();
        let path = studio.clip(SIZE, "-c:v libx264", "a.mp4");
        with_rig(|rig| {
            let mut decoder = Decoder::new(&rig.gpu, Codec::H264).unwrap();
            drop(rig.fill_the_gpu(&StreamOrderedAllocator::new(&rig.stream)));
            let frames = decode(&mut decoder, &packets_of(&path).unwrap());
            assert_pixels(&frames, &pixels_of(&path), 0, &path);
        });
    }
}
