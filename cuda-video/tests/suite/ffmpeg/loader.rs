//! Batches of clips, against the same frames decoded from the start and converted one by one.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cuda_video::decode::{
    Clip, ClipBatch, Clips, Damage, Input, Loader, LoaderOptions, Reader, Video, VideoFile,
};
use cuda_video::{ConvertOptions, ErrorKind, Flip, Tensor, TensorInfo};

use super::indexing::video_of;
use super::{H264, SIZE, Studio};
use crate::support::{Rig, with_rig};

const CLIPS: Clips = Clips { frames: 3, stride: Some(4), random: true };

fn files(studio: &Studio, count: usize) -> Vec<PathBuf> {
    let file =
        |it| studio.clip(SIZE, &format!("-vf hue=h={} {H264}", 40 * it), &format!("{it}.mp4"));
    (0..count).map(file).collect()
}

fn options() -> LoaderOptions {
    let plain = LoaderOptions::new(CLIPS, TensorInfo::new(2, 16, 16));
    LoaderOptions {
        random_crop: Some(0.25..=1.0),
        random_flip: true,
        shuffle: true,
        seed: 7,
        ..plain
    }
}

fn loader(rig: &Rig, paths: &[PathBuf], options: LoaderOptions) -> Loader {
    let (reader, paths) = (Reader::new(&rig.gpu).unwrap(), paths.to_vec());
    Loader::new(&reader, paths.len(), move |it| Video::open(&paths[it]), options).unwrap()
}

fn is_mirrored(clip: &Clip) -> bool {
    clip.mappings[0].to_source([0.0; 2])[0] > clip.mappings[0].to_source([1.0; 2])[0]
}

#[track_caller]
fn check(rig: &Rig, paths: &[PathBuf], batch: &ClipBatch) {
    let mut expected = Vec::new();
    for clip in &batch.clips {
        let frames: Vec<_> =
            VideoFile::open(&rig.gpu, &paths[clip.video]).unwrap().map(Result::unwrap).collect();
        let (crop, flip) =
            (Some(clip.mappings[0].source()), is_mirrored(clip).then_some(Flip::Horizontal));
        let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(CLIPS.frames, 16, 16)).unwrap();
        let (sources, options) = (
            clip.frames.iter().map(|&it| &frames[it]),
            ConvertOptions { crop, flip, ..Default::default() },
        );
        rig.converter.convert_to_tensor(&rig.stream, sources, &mut tensor, &options).unwrap();
        expected.extend_from_slice(tensor.map_read().unwrap());
    }
    assert!(batch.tensor.map_read().unwrap() == expected, "{:?}", batch.clips);
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_clip_is_what_it_says_and_the_seed_decides_it_in_any_shard() {
    let studio = Studio::new();
    let paths = files(&studio, 9);
    with_rig(|rig| {
        let whole = loader(rig, &paths, options());
        let clips_of = |loader: &Loader, epoch| -> Vec<_> {
            loader.epoch(epoch).unwrap().flat_map(|batch| batch.unwrap().clips).collect()
        };
        let batches: Vec<_> = whole.epoch(0).unwrap().map(Result::unwrap).collect();
        assert_eq!(batches.iter().map(|it| it.clips.len()).collect::<Vec<_>>(), [2, 2, 2, 2, 1]);
        assert_eq!(whole.batches(), 5);
        batches.iter().for_each(|batch| check(rig, &paths, batch));

        let clips: Vec<_> = batches.into_iter().flat_map(|it| it.clips).collect();
        let crops: HashSet<_> = clips.iter().map(|it| it.mappings[0].source()).collect();
        assert!(
            crops.len() == 9 && (1..9).contains(&clips.iter().filter(|it| is_mirrored(it)).count())
        );
        // The frames are shown at 4:3, and 148 rows make a square of 150 columns.
        for crop in crops {
            assert!(
                (74..=148).contains(&crop.height)
                    && crop.width.abs_diff(crop.height * 150 / 148) <= 1,
                "{crop}"
            );
        }
        assert!(clips == clips_of(&whole, 0) && clips != clips_of(&whole, 1));
        let second = loader(rig, &paths, LoaderOptions { shard: (1, 2), ..options() });
        assert!(clips_of(&second, 0).iter().eq(clips.iter().skip(1).step_by(2)));
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_bad_file_is_named_and_spoils_no_other() {
    let studio = Studio::new();
    let paths = files(&studio, 6);
    fs::remove_file(&paths[0]).unwrap();
    fs::write(&paths[1], "not a video").unwrap();
    with_rig(|rig| {
        let (reader, own) = (Reader::new(&rig.gpu).unwrap(), paths.clone());
        let open = move |it: usize| {
            let video = Video::open(&own[it])?;
            // This one fails only once it is decoded.
            if it == 2 {
                fs::write(&own[it], "").unwrap();
            }
            Ok(video)
        };
        let loader =
            Loader::new(&reader, 6, open, LoaderOptions { shuffle: false, ..options() }).unwrap();
        let (mut good, mut bad) = (Vec::new(), BTreeMap::new());
        for item in loader.epoch(0).unwrap() {
            match item {
                Ok(batch) => {
                    check(rig, &paths, &batch);
                    good.push(batch.clips.iter().map(|it| it.video).collect::<Vec<_>>());
                }
                Err(error) => assert!(bad.insert(error.video, error.error.kind()).is_none()),
            }
        }
        assert_eq!(good, [vec![3], vec![4, 5]]);
        assert_eq!(
            bad,
            [(0, ErrorKind::Io), (1, ErrorKind::InvalidData), (2, ErrorKind::InvalidData)].into()
        );
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn shards_that_drop_the_last_have_as_many_batches_even_if_one_is_all_bad() {
    let studio = Studio::new();
    let good = &files(&studio, 1)[0];
    let paths = [0, 1, 0, 1, 0, 1, 1, 1, 0]
        .map(|it| if it == 1 { good.clone() } else { good.with_extension("gone") });
    with_rig(|rig| {
        let videos_of = |paths: &[PathBuf], rank| -> Vec<Result<Vec<usize>, usize>> {
            let options =
                LoaderOptions { shard: (rank, 2), shuffle: false, drop_last: true, ..options() };
            let videos = |batch: ClipBatch| batch.clips.iter().map(|it| it.video).collect();
            loader(rig, paths, options)
                .epoch(0)
                .unwrap()
                .map(|it| it.map(videos).map_err(|bad| bad.video))
                .collect()
        };
        assert_eq!(videos_of(&paths, 0), [Err(0), Err(2), Ok(vec![6]), Err(4), Ok(vec![6])]);
        assert_eq!(videos_of(&paths, 1), [Ok(vec![1, 3]), Ok(vec![5, 7])]);
        assert_eq!(videos_of(&paths[..4], 0), [Err(0), Err(2)]);
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_epoch_reads_only_a_few_batches_ahead_and_uses_its_tensors_again() {
    let studio = Studio::new();
    let video = Video::open(&files(&studio, 1)[0]).unwrap();
    with_rig(|rig| {
        let opened = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&opened);
        let open = move |_| {
            count.fetch_add(1, Relaxed);
            Ok(video.clone())
        };
        let loader = Loader::new(&Reader::new(&rig.gpu).unwrap(), 1000, open, options()).unwrap();
        let mut epoch = loader.epoch(0).unwrap();
        let address = |batch: ClipBatch| batch.tensor.read_on(&rig.stream, |it| it).unwrap();
        let addresses: HashSet<_> =
            epoch.by_ref().take(40).map(|it| address(it.unwrap())).collect();
        // Batches this small are made twelve ahead.
        assert!(addresses.len() <= 12 + 1 && epoch.wait(Duration::MAX));
        drop(epoch);
        assert!(opened.load(Relaxed) <= 2 * (41 + 12));
    });
}

/// A file's bytes. The `Arc`'s count tells how many are open.
struct Open(Arc<Vec<u8>>);

impl AsRef<[u8]> for Open {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_large_batch_does_not_keep_all_its_files_open() {
    const BATCH: usize = 300;
    let studio = Studio::new();
    let bytes = Arc::new(fs::read(studio.clip(SIZE, "-frames:v 2 -c:v libx264", "a.mp4")).unwrap());
    with_rig(|rig| {
        let (bytes, most_open) = (Arc::clone(&bytes), Arc::new(AtomicUsize::new(0)));
        let most = Arc::clone(&most_open);
        let open = move |it| {
            most.fetch_max(Arc::strong_count(&bytes), Relaxed);
            let file = if it == 200 { Arc::default() } else { Arc::clone(&bytes) };
            video_of(Input::bytes(Open(file)), Damage::Fail)
        };
        let options =
            LoaderOptions::new(Clips { frames: 1, ..CLIPS }, TensorInfo::new(BATCH, 2, 2));
        let loader = Loader::new(&Reader::new(&rig.gpu).unwrap(), BATCH, open, options).unwrap();
        let [bad, batch] = loader.epoch(0).unwrap().collect::<Vec<_>>().try_into().unwrap();
        let (bad, batch) = (bad.unwrap_err().video, batch.unwrap());
        assert!(batch.clips.iter().map(|it| it.video).eq((0..BATCH).filter(|&it| it != bad)));
        let pictures = batch.tensor.map_read().unwrap();
        let of_clip = |clip: usize| pictures.chunks(pictures.len() / (BATCH - 1)).nth(clip);
        for (place, clip) in batch.clips.iter().enumerate() {
            let alike = batch.clips.iter().position(|it| it.frames == clip.frames).unwrap();
            assert_eq!(of_clip(place), of_clip(alike));
        }
        assert!(bad == 200 && most_open.load(Relaxed) < BATCH / 2, "{most_open:?}");
    });
}

#[test]
fn bad_options_are_refused_at_once_and_a_panic_reaches_the_caller() {
    with_rig(|rig| {
        let reader = Reader::new(&rig.gpu).unwrap();
        let with = |options| Loader::new(&reader, 1, |_| panic!("on purpose"), options);
        for (bad, why) in [
            (LoaderOptions { shard: (2, 2), ..options() }, "no shard 2"),
            (LoaderOptions { random_crop: Some(0.0..=1.0), ..options() }, "above 0"),
            (LoaderOptions { random_crop: Some(f64::NAN..=1.0), ..options() }, "above 0"),
            (LoaderOptions { clips: Clips { frames: 0, ..CLIPS }, ..options() }, "at least 1"),
            (
                LoaderOptions { clips: Clips { frames: usize::MAX, ..CLIPS }, ..options() },
                "holds from 1",
            ),
            (LoaderOptions { tensor: TensorInfo::new(0, 8, 8), ..options() }, "holds from 1"),
        ] {
            assert!(with(bad).unwrap_err().to_string().contains(why), "{why}");
        }
        let mut epoch = with(options()).unwrap().epoch(0).unwrap();
        let panic =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| epoch.next())).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"on purpose"));
    });
}
