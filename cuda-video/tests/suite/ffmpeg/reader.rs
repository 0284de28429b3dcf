//! Frames into tensors, and what a reader spends: memory, decoders and work.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use cuda_video::decode::{Damage, FileOptions, Reader, ReaderOptions, Request, Video, VideoFile};
use cuda_video::{ConvertOptions, DataType, ErrorKind, Fit, Frame, Rect, Tensor, TensorInfo};

use super::indexing::{Metered, video_of};
use super::selections::{all_seen, long_clip, reference, seen};
use super::*;
use crate::support::{Rig, with_emulated_rig, with_rig};

const SIDE: u32 = 24;

fn tensor(rig: &Rig, batch: usize) -> Tensor {
    Tensor::new(
        &rig.gpu,
        TensorInfo { data_type: DataType::U8, ..TensorInfo::new(batch, SIDE, SIDE) },
    )
    .unwrap()
}

fn pictures(tensor: &Tensor) -> Vec<Vec<u8>> {
    tensor.map_read().unwrap().chunks(3 * (SIDE * SIDE) as usize).map(Vec::from).collect()
}

fn picture_of(rig: &Rig, frame: &Frame, options: &ConvertOptions) -> Vec<u8> {
    let mut one = tensor(rig, 1);
    rig.converter.convert_to_tensor(&rig.stream, [frame], &mut one, options).unwrap();
    pictures(&one).remove(0)
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_of_many_files_go_to_their_places_and_a_bad_file_spoils_no_other() {
    let studio = Studio::new();
    let good = [
        studio.clip(SIZE, H264, "a.mp4"),
        studio.clip("320x240", HEVC, "b.mkv"),
        studio.clip("256x144", H264, "c.ts"),
    ];
    let damaged = studio.clip(SIZE, "-c:v libx264 -bf 0 -bsf:v noise=drop=eq(n\\,5)", "d.mp4");
    with_rig(|rig| {
        let request = |path: &Path, frames: &[usize], places: &[usize]| {
            let (video, options) = (Video::open(path)?, ConvertOptions::default());
            Ok(Request { video, frames: frames.into(), places: places.into(), options, zoom: None })
        };
        let wanted = [([29, 0, 29], [8, 0, 4]), ([13, 14, 3], [1, 2, 3]), ([7, 25, 11], [7, 6, 5])];
        let requests = [
            request(&good[0], &wanted[0].0, &wanted[0].1),
            request(Path::new("no such file"), &[0], &[9]),
            request(&damaged, &[20], &[10]),
            request(&good[1], &wanted[1].0, &wanted[1].1),
            request(&good[1], &[0, 30], &[11, 12]),
            request(&good[1], &[0, 1], &[11, 8]),
            request(&good[1], &[0], &[13]),
            request(&good[2], &wanted[2].0, &wanted[2].1),
            request(&good[2], &[], &[]),
        ];
        let mut batch = tensor(rig, 13);
        let outcomes = Reader::new(&rig.gpu).unwrap().read_many(requests, &mut batch);
        let said: Vec<_> = outcomes
            .iter()
            .map(|it| it.as_ref().map(Vec::len).map_err(ToString::to_string))
            .collect();
        let causes = [
            Ok(3),
            Err("No such file"),
            Err("index 20, at 0.840 s, is damaged"),
            Ok(3),
            Err("there is no frame 30, as the video's last is 29"),
            Err("two frames cannot both go to place 8"),
            Err("the tensor has no place 13"),
            Ok(3),
            Ok(0),
        ];
        for (said, cause) in said.iter().zip(causes) {
            assert!(
                cause.map_or_else(
                    |it| said.as_ref().is_err_and(|said| said.contains(it)),
                    |it| *said == Ok(it)
                ),
                "{said:?}"
            );
        }
        let pictures = pictures(&batch);
        for (path, (frames, places)) in good.iter().zip(wanted) {
            let all = reference(rig, path, FileOptions::default());
            for (frame, place) in frames.into_iter().zip(places) {
                assert!(
                    pictures[place] == picture_of(rig, &all[frame], &Default::default()),
                    "{path:?}: {frame}"
                );
            }
        }
        assert!(pictures[9..].iter().flatten().all(|&byte| byte == 0));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_turn_a_crop_and_the_scaling_are_one_conversion() {
    let studio = Studio::new();
    let path = studio.clip(SIZE, H264, "a.mp4");
    orient(&path, [0, 1, -1, 0]);
    with_emulated_rig(|rig, emulator| {
        let (reader, video, mut batch) =
            (Reader::new(&rig.gpu).unwrap(), Video::open(&path).unwrap(), tensor(rig, 1));
        let crop = Some(Rect { x: 10, y: 20, width: 60, height: 120 });
        let options = ConvertOptions { crop, fit: Fit::Contain, ..Default::default() };
        let mappings = reader.read_into(&video, [17], &mut batch, &options).unwrap();
        assert_eq!(emulator.calls("cuLaunchKernel"), 1);
        assert_eq!(mappings[0].to_source([12.0, 12.0]), [40.0, 80.0]);

        let stored = reference(rig, &path, FileOptions::default()).remove(17);
        assert!(
            pictures(&batch)[0]
                == picture_of(
                    rig,
                    &stored,
                    &video.track().upright(stored.info(), &options).unwrap()
                )
        );
        let upright = seen(&VideoFile::open(&rig.gpu, &path).unwrap().nth(17).unwrap().unwrap());
        assert_eq!(
            all_seen(reader.frames(&video, [17, 17]).unwrap(), "turned"),
            [upright.clone(), upright]
        );
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_index_past_the_end_is_refused_before_anything_is_read() {
    let (bytes, count) =
        (fs::read(Studio::new().clip(SIZE, H264, "a.mp4")).unwrap(), Arc::new(AtomicUsize::new(0)));
    let video = video_of(Input::seekable(Metered(Cursor::new(bytes), count.clone())), Damage::Fail)
        .unwrap();
    with_rig(|rig| {
        let (reader, before) = (Reader::new(&rig.gpu).unwrap(), count.load(Ordering::Relaxed));
        let into = reader.read_into(&video, [0, FRAMES], &mut tensor(rig, 2), &Default::default());
        for error in [into.unwrap_err(), reader.frames(&video, 0..).unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
        }
        assert_eq!(count.load(Ordering::Relaxed), before);
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn only_wanted_frames_are_copied_and_decoders_are_reused() {
    let studio = Studio::new();
    let videos = [SIZE, "160x120"]
        .map(|size| Video::open(studio.clip(size, H264, &format!("{size}.mp4"))).unwrap());
    with_emulated_rig(|rig, emulator| {
        let counts = || {
            ["cuMemcpy3DAsync_v2", "cuStreamCreateWithPriority"].map(|name| emulator.calls(name))
        };
        let cost = |video: &Video, index| {
            let before = counts();
            Reader::new(&rig.gpu)
                .unwrap()
                .read_into(video, [index], &mut tensor(rig, 1), &Default::default())
                .unwrap();
            [0, 1].map(|it| counts()[it] - before[it])
        };
        let [copies, streams] = cost(&videos[0], 0);
        // A call has one stream of its own, and each new decoder another.
        assert!(copies > 0 && streams == 2);
        assert_eq!(cost(&videos[0], 11), [copies, 1]);
        assert_eq!(cost(&videos[1], 11)[0], copies);
    });
}

/// The context keeps the reader's converter, so what that allocates must not keep the context. The rig looks for leaks.
#[test]
#[ignore = "needs FFmpeg"]
fn tone_mapping_does_not_keep_the_context_alive() {
    let studio = Studio::new();
    let path = studio
        .ffmpeg("-f lavfi -i color=black:s=24x24:d=0.1 -c:v libx264 -color_trc smpte2084", "a.mp4");
    with_emulated_rig(|rig, _| {
        let (video, mut batch) = (Video::open(&path).unwrap(), tensor(rig, 1));
        let reader = Reader::new(&rig.gpu).unwrap();
        reader.read_into(&video, [0], &mut batch, &ConvertOptions::default()).unwrap();
        assert!(pictures(&batch)[0].iter().all(|&byte| byte == 0));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_that_are_read_ahead_stay_within_the_budget() {
    const FRAME_BYTES: usize = 256 * 144 * 3 / 2;
    let studio = Studio::new();
    let path = studio.ffmpeg(
        "-f lavfi -i testsrc2=s=256x144:d=20 -c:v libx264 -preset ultrafast -g 25",
        "a.mp4",
    );
    let video = Video::open(&path).unwrap();
    for (room, most) in [(0, 0), (60, 60)] {
        with_emulated_rig(|rig, emulator| {
            let options =
                ReaderOptions { memory: Some(2 * room * FRAME_BYTES), ..Default::default() };
            let reader = Reader::with_options(&rig.gpu, options).unwrap();
            let file = VideoFile::with_reader(
                &reader,
                Demuxer::open(&path).unwrap(),
                FileOptions::default(),
            );
            assert_eq!(file.unwrap().flatten().count(), 500);
            // A caller that keeps up leaves the room unused, so this one falls behind.
            let (mut all, start) = (reader.frames(&video, 0..500).unwrap(), Instant::now());
            all.next().unwrap().unwrap();
            while emulator.calls("cuMemAlloc_v2") < most / 2 && start.elapsed().as_secs() < 20 {
                std::thread::yield_now();
            }
            assert_eq!(all.flatten().count(), 499);
            assert_eq!(reader.frames(&video, (0..50).rev()).unwrap().flatten().count(), 50);
            // Each decoder has a few frames on their way out, and libavcodec one more for each of its threads.
            let frames = emulator.calls("cuMemAlloc_v2");
            assert!(
                (most / 2..=most + 24).contains(&frames),
                "{frames} frames with room for {room}"
            );
        });
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn iterators_that_stand_still_hold_up_no_others() {
    let studio = Studio::new();
    let path = long_clip(&studio, H264, "a.mp4");
    let video = Video::open(&path).unwrap();
    with_rig(|rig| {
        let expected: Vec<_> =
            reference(rig, &path, FileOptions::default()).iter().map(seen).collect();
        let reader =
            Reader::with_options(&rig.gpu, ReaderOptions { memory: Some(8 << 20), cpu_cores: 0 })
                .unwrap();
        let mut iterators: Vec<_> =
            (0..5).map(|_| reader.frames(&video, 0..100).unwrap()).collect();
        for expected in &expected {
            iterators
                .iter_mut()
                .for_each(|frames| assert_eq!(seen(&frames.next().unwrap().unwrap()), *expected));
        }
        // A request may itself be worked out by reading.
        let requests = (0..3).map(|place| {
            reader.read_into(&video, 0..20, &mut tensor(rig, 20), &Default::default())?;
            Request::new(video.clone(), 0..40, 40 * place)
        });
        assert!(reader.read_many(requests, &mut tensor(rig, 120)).iter().all(Result::is_ok));
    });
}

/// Once it is `armed`, each read first calls `trap`.
struct Trapped<F>(Cursor<Vec<u8>>, Arc<AtomicBool>, F);

impl<F: FnMut()> Read for Trapped<F> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.1.load(Ordering::Relaxed) {
            self.2();
        }
        self.0.read(bytes)
    }
}

impl<F> Seek for Trapped<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

fn trapped_video(trap: impl FnMut() + Send + 'static) -> Video {
    let bytes = fs::read(
        Studio::new().ffmpeg("-f lavfi -i testsrc2=s=64x64:d=80 -c:v libx264 -g 25", "a.mp4"),
    )
    .unwrap();
    let armed = Arc::new(AtomicBool::new(false));
    let video =
        video_of(Input::seekable(Trapped(Cursor::new(bytes), armed.clone(), trap)), Damage::Fail)
            .unwrap();
    armed.store(true, Ordering::Relaxed);
    video
}

#[test]
#[ignore = "needs FFmpeg"]
fn dropping_an_iterator_neither_waits_for_its_work_nor_lets_it_go_on() {
    let ((entered, has_entered), (release, released)) =
        (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    let video = trapped_video(move || {
        entered.send(()).unwrap();
        let _ = released.recv();
    });
    with_rig(|rig| {
        let reader = Reader::with_options(&rig.gpu, ReaderOptions::default()).unwrap();
        let frames = reader.frames(&video, 0..video.len()).unwrap();
        has_entered.recv().unwrap();
        drop(frames);
        drop((release, reader, video));
        // Each run reads at least once. Only those that had started may have, of 80.
        assert!(has_entered.iter().count() < 16);
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_panic_in_the_callers_reader_comes_out_in_the_caller() {
    let video = trapped_video(|| panic!("the reader's own"));
    let sound = Video::open(Studio::new().clip(SIZE, H264, "a.mp4")).unwrap();
    with_rig(|rig| {
        let reader = Reader::new(&rig.gpu).unwrap();
        let read = std::panic::AssertUnwindSafe(|| reader.frames(&video, [40]).unwrap().count());
        assert_eq!(
            std::panic::catch_unwind(read).unwrap_err().downcast_ref(),
            Some(&"the reader's own")
        );
        assert_eq!(reader.frames(&sound, [20]).unwrap().flatten().count(), 1);
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_that_the_caller_gives_back_are_not_kept_beyond_the_budget() {
    let studio = Studio::new();
    let video = Video::open(long_clip(&studio, H264, "a.mp4")).unwrap();
    with_emulated_rig(|rig, emulator| {
        let reader =
            Reader::with_options(&rig.gpu, ReaderOptions { memory: Some(0), cpu_cores: 0 })
                .unwrap();
        assert_eq!(reader.frames(&video, 0..100).unwrap().flatten().collect::<Vec<_>>().len(), 100);
        let kept = emulator.live_objects().into_iter().filter(|&it| it == "device memory").count();
        assert!(kept < 12, "{kept}");
    });
}
