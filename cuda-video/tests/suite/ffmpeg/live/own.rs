//! The set itself, on sources whose packets the tests hand over one by one.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use cuda_video::decode::{Cameras, Codec, LiveSource, SourceId, SourceState, Which};
use cuda_video::{ConvertOptions, Fit, Rect, Tensor, TensorInfo};

use super::super::{Stored, Studio, packets_of};
use super::{CAMERA, PATIENCE, Reference, cameras, next_frame, quick, status_when};
use crate::support::with_rig;

/// A source that waits for ever for its next packet.
struct Tap(SourceId, Sender<(Vec<u8>, Option<Duration>)>);

impl Tap {
    fn new(set: &Cameras) -> Self {
        let (sender, receiver) = mpsc::channel();
        let mut packets = Some(receiver.into_iter().map(Ok));
        let open = move |_| {
            packets.take().map(|it| (Codec::H264, it)).ok_or(io::ErrorKind::NotFound.into())
        };
        Self(set.add(LiveSource::packets(open)).unwrap(), sender)
    }

    /// Returns once so many more frames have been decoded.
    #[track_caller]
    fn send(&self, set: &Cameras, packets: &[Stored], frames: u64) {
        let before = set.status()[&self.0].decoded;
        packets.iter().for_each(|it| self.1.send((it.data.clone(), it.timestamp)).unwrap());
        status_when(set, self.0, |it| it.decoded == before + frames);
    }
}

fn clip() -> (Vec<Stored>, Reference) {
    let studio = Studio::new();
    let path = studio.clip("200x148", CAMERA, "clip.mp4");
    (packets_of(&path).unwrap(), Reference::of(&path, (200, 148)))
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_packet_gives_its_frame_at_once_and_a_slow_reader_gets_the_newest() {
    let (packets, reference) = clip();
    with_rig(|rig| {
        let (set, start) = (cameras(rig), Instant::now());
        let (tap, _stalled) = (Tap::new(&set), Tap::new(&set));
        assert!(!set.wait(Duration::ZERO) && set.newest(Which::All).is_empty());
        tap.send(&set, &packets[..1], 1);
        tap.send(&set, &packets[1..7], 6);
        assert!(set.wait(PATIENCE));
        let [live] = &set.newest(Which::New)[..] else { panic!() };
        assert!(reference.has(live) && live.is_new && live.arrival > start);
        assert_eq!((live.source, live.frame.timestamp()), (tap.0, packets[6].timestamp));
        assert_eq!(set.status()[&tap.0].dropped, 6);
        assert!(set.newest(Which::New).is_empty() && !set.newest(Which::All)[0].is_new);

        // Both threads are inside the caller's iterator, which never returns.
        assert!(set.remove(tap.0));
        drop(set);
        assert!(reference.has(live));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_after_a_lost_packet_are_skipped_up_to_the_next_key_frame() {
    let (packets, reference) = clip();
    with_rig(|rig| {
        let set = cameras(rig);
        let tap = Tap::new(&set);
        tap.send(&set, &packets[..4], 4);
        tap.send(&set, &packets[5..10], 5);
        assert_eq!(set.status()[&tap.0].damaged, 5);
        assert_eq!(next_frame(&set, tap.0).frame.timestamp(), packets[3].timestamp);
        tap.send(&set, &packets[10..11], 1);
        assert!(reference.has(&next_frame(&set, tap.0)));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_tensor_takes_the_sources_in_turn() {
    let (packets, _) = clip();
    with_rig(|rig| {
        let set = cameras(rig);
        let taps = [(); 3].map(|()| Tap::new(&set));
        (0..3).for_each(|it| taps[it].send(&set, &packets[..=it], it as u64 + 1));
        let [mut ours, mut plain] =
            [(); 2].map(|()| Tensor::new(&rig.gpu, TensorInfo::new(2, 16, 16)).unwrap());
        let options = ConvertOptions { fit: Fit::Contain, ..Default::default() };
        for (which, sources) in [(Which::All, &[0, 1][..]), (Which::New, &[2]), (Which::New, &[])] {
            let taken = set.newest_into(which, &rig.stream, &mut ours, &options).unwrap();
            assert_eq!(taken.iter().map(|it| it.0.source.0).collect::<Vec<_>>(), sources);
            let frames = taken.iter().map(|it| &it.0.frame);
            let mappings =
                rig.converter.convert_to_tensor(&rig.stream, frames, &mut plain, &options).unwrap();
            assert!(taken.iter().map(|it| it.1).eq(mappings));
            assert!(*ours.map_read().unwrap() == *plain.map_read().unwrap());
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_stay_new_if_their_conversion_fails() {
    let (packets, _) = clip();
    with_rig(|rig| {
        let set = cameras(rig);
        Tap::new(&set).send(&set, &packets[..1], 1);
        let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(1, 16, 16)).unwrap();
        let crop = Some(Rect { x: 0, y: 0, width: 999, height: 999 });
        let outside = ConvertOptions { crop, ..Default::default() };
        for is_new in [true, false] {
            set.newest_into(Which::All, &rig.stream, &mut tensor, &outside).unwrap_err();
            assert_eq!(set.wait(Duration::ZERO), is_new);
            assert_eq!(set.newest(Which::New).len(), usize::from(is_new));
        }
    });
}

#[test]
fn the_pause_between_tries_grows_up_to_its_limit() {
    with_rig(|rig| {
        let (set, (tell, told)) = (cameras(rig), mpsc::channel());
        let open = move |_| {
            let _ = tell.send(Instant::now());
            Err::<io::Empty, _>(io::Error::other("unplugged"))
        };
        let id = set.add(LiveSource::bytes(open).with_options(quick())).unwrap();
        let tries: Vec<_> = told.iter().take(5).collect();
        for (pair, least) in tries.windows(2).zip([100, 200, 400, 400]) {
            assert!(pair[1] - pair[0] >= Duration::from_millis(least));
        }
        assert_eq!(set.status()[&id].error.as_ref().unwrap().to_string(), "unplugged");
        // Its thread ends, and drops the closure.
        set.remove(id);
        assert!(told.iter().count() <= 1);
    });
}

#[test]
fn a_panic_in_the_callers_code_ends_only_its_source() {
    with_rig(|rig| {
        let set = cameras(rig);
        let id = set
            .add(LiveSource::bytes(|_| -> io::Result<io::Empty> { panic!("on purpose") }))
            .unwrap();
        let status = status_when(&set, id, |it| it.state == SourceState::Ended);
        assert!(status.error.unwrap().to_string().contains("panicked"));
    });
}
