//! Decodes frames, and compares them with FFmpeg's.

use cuda_video::decode::{Backend, Decoder, FileOptions, VideoFile};
use cuda_video::{Frame, Layout};

use super::*;
use crate::support::{Rig, on_real_gpu};

/// The one under test, so that a GPU's refusal does not pass unseen.
pub(super) fn backend() -> Backend {
    if on_real_gpu() { Backend::Gpu } else { Backend::Cpu }
}

pub(super) fn open(rig: &Rig, path: &Path, backend: Backend) -> VideoFile {
    let options = FileOptions { backend: Some(backend), ..Default::default() };
    let file = Demuxer::open(path).and_then(|demuxer| VideoFile::new(&rig.gpu, demuxer, options));
    file.unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

/// The frames that come before any error, and its message.
pub(super) fn read(rig: &Rig, input: Input, options: FileOptions) -> (Vec<Frame>, Option<String>) {
    let mut frames = Vec::new();
    let file =
        Demuxer::new(input, None).and_then(|demuxer| VideoFile::new(&rig.gpu, demuxer, options));
    let outcome =
        file.and_then(|mut file| file.try_for_each(|frame| frame.map(|it| frames.push(it))));
    (frames, outcome.err().map(|error| error.to_string()))
}

/// Splits interleaved chroma and moves samples to the low bits, as FFmpeg's decoders have them.
pub(super) fn planar(frame: &Frame) -> Vec<u8> {
    let (format, bytes) = (frame.info().format(), frame.map_read().unwrap());
    let is_high = format.planes().len() == 2 || format.name().ends_with("MSB");
    let shift = if is_high { 16 - format.depth() } else { 0 };
    let (size, mut all) = (format.sample_bytes(), Vec::new());
    for (plane, components) in Layout::packed(frame.info()).planes().iter().zip(format.planes()) {
        let samples = bytes[plane.offset..][..plane.rows * plane.row_bytes].chunks(size);
        for first in 0..components.len() {
            for sample in samples.clone().skip(first).step_by(components.len()) {
                match *sample {
                    [low, high] => {
                        all.extend((u16::from_le_bytes([low, high]) >> shift).to_le_bytes())
                    }
                    _ => all.extend(sample),
                }
            }
        }
    }
    all
}

#[track_caller]
pub(super) fn assert_pixels(
    frames: &[Frame],
    mut expected: &[u8],
    tolerance: u8,
    what: impl std::fmt::Debug,
) {
    for (index, ours) in frames.iter().map(planar).enumerate() {
        let theirs = expected
            .split_off(..ours.len())
            .unwrap_or_else(|| panic!("{what:?}: frame {index} is extra"));
        let wrong = || (0..ours.len()).filter(|&it| ours[it].abs_diff(theirs[it]) > tolerance);
        assert_eq!(
            wrong().next(),
            None,
            "{what:?}: {} bytes of frame {index}, {}",
            wrong().count(),
            frames[index].info()
        );
    }
    assert_eq!(expected.len(), 0, "{what:?}: only {} frames", frames.len());
}

/// All are held, and outlive their decoder.
pub(super) fn frames_of(rig: &Rig, path: &Path) -> Vec<Frame> {
    let frames: cuda_video::Result<_> = open(rig, path, backend()).collect();
    frames.unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

pub(super) fn check_file(rig: &Rig, path: &Path, tolerance: u8) -> Vec<Frame> {
    let frames = frames_of(rig, path);
    assert_pixels(&frames, &pixels_of(path), tolerance, path);
    // FFmpeg's own guesses at the times that a program stream leaves out have gaps.
    if frames[0].timestamp().is_some() && path.extension().is_some_and(|it| it != "mpg") {
        let times = probe(path, "frame=pts_time");
        assert_eq!(times.len(), frames.len());
        frames
            .iter()
            .zip(times)
            .for_each(|(frame, time)| assert_time(frame.timestamp(), &time, path));
    }
    frames
}

/// Sends the packets and ends the stream.
pub(super) fn decode<'a>(
    decoder: &mut Decoder,
    packets: impl IntoIterator<Item = &'a Stored>,
) -> Vec<Frame> {
    packets.into_iter().for_each(|it| decoder.send(Packet::new(&it.data, it.timestamp)).unwrap());
    decoder.flush().unwrap();
    std::iter::from_fn(|| decoder.receive()).collect()
}
