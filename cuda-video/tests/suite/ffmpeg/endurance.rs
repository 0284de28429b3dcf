//! Reading and live sources, under the fault sweep and for the soak.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cuda_video::decode::{
    Cameras, Clips, Codec, LiveOptions, LiveSource, Loader, LoaderOptions, Reader, Video,
    VideoFile, Which,
};
use cuda_video::{Frame, Result, Tensor, TensorInfo};

use super::{H264, Studio, output_of, packets_of};
use crate::faults::{IN_ORDERED_DROPS, sweep_excusing};
use crate::support::{Rig, floats, with_rig};

/// Ways to read one clip, each of which checks what it gets. Frame n is a grey of luma 16 + 8n.
pub(crate) struct Reading {
    _studio: Studio,
    path: PathBuf,
    /// Each frame in NV12, by FFmpeg.
    frames: Vec<Vec<u8>>,
}

impl Reading {
    pub(crate) fn new(size: &str, frames: usize) -> Self {
        let studio = Studio::new();
        let scene = format!(
            "-f lavfi -i nullsrc=s={size},geq=16+8*N:128:128,format=yuv420p -frames {frames}"
        );
        let path = studio.ffmpeg(&format!("{scene} {H264} -qp 4"), "ramp.mp4");
        let pixels = output_of(&path, "-pix_fmt nv12 -f rawvideo");
        Self {
            _studio: studio,
            frames: pixels.chunks(pixels.len() / frames).map(Vec::from).collect(),
            path,
        }
    }

    pub(crate) fn round(&self, rig: &Rig) -> Result<()> {
        self.in_order(rig)?;
        self.sample(rig)?;
        self.load(rig)?;
        self.watch(rig)
    }

    fn number_of(&self, frame: &Frame) -> Result<Option<usize>> {
        frame.map_read().map(|pixels| self.frames.iter().position(|it| **it == *pixels))
    }

    fn in_order(&self, rig: &Rig) -> Result<()> {
        let numbers = VideoFile::open(&rig.gpu, &self.path)?.map(|frame| self.number_of(&frame?));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        assert!(numbers.into_iter().eq((0..self.frames.len()).map(Some)));
        Ok(())
    }

    fn sample(&self, rig: &Rig) -> Result<()> {
        let (mut tensor, wanted) =
            (Tensor::new(&rig.gpu, TensorInfo::new(2, 1, 1))?, [self.frames.len() - 1, 1]);
        Reader::new(&rig.gpu)?.read_into(
            &Video::open(&self.path)?,
            wanted,
            &mut tensor,
            &Default::default(),
        )?;
        numbers_in(&tensor).map(|numbers| assert_eq!(numbers, wanted))
    }

    fn load(&self, rig: &Rig) -> Result<()> {
        let (path, clips) = (self.path.clone(), Clips { frames: 2, stride: None, random: true });
        let options = LoaderOptions::new(clips, TensorInfo::new(1, 1, 1));
        Loader::new(&Reader::new(&rig.gpu)?, 2, move |_| Video::open(&path), options)?
            .epoch(0)?
            .try_for_each(|batch| {
                let batch = batch.map_err(|bad| bad.error)?;
                numbers_in(&batch.tensor).map(|numbers| assert_eq!(numbers, batch.clips[0].frames))
            })
    }

    /// A camera that ends after each showing of the clip, and is opened again.
    fn watch(&self, rig: &Rig) -> Result<()> {
        let packets: Vec<_> =
            packets_of(&self.path)?.into_iter().map(|it| (it.data, it.timestamp)).collect();
        let open = move |_| io::Result::Ok((Codec::H264, packets.clone().into_iter().map(Ok)));
        let (set, start) = (Cameras::new(&Reader::new(&rig.gpu)?), Instant::now());
        let options =
            LiveOptions { longest_pause: Duration::from_millis(100), ..Default::default() };
        let id = set.add(LiveSource::packets(open).with_options(options))?;
        while !set.wait(Duration::from_millis(5)) {
            let fault = set.status().remove(&id).and_then(|it| it.error);
            fault.filter(|it| it.driver_code().is_some()).map_or(Ok(()), Err)?;
            assert!(start.elapsed() < Duration::from_secs(60), "{set:#?}");
        }
        let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(1, 1, 1))?;
        let taken = set.newest_into(Which::All, &rig.stream, &mut tensor, &Default::default())?;
        assert_eq!(self.number_of(&taken[0].0.frame)?, Some(numbers_in(&tensor)?[0]));
        Ok(())
    }
}

/// Limited range has 219 codes from black to white.
fn numbers_in(tensor: &Tensor) -> Result<Vec<usize>> {
    Ok(floats(tensor.map_read()?)
        .chunks(3)
        .map(|pixel| (pixel[0] * 219.0 / 8.0).round() as usize)
        .collect())
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_round_of_the_soak() {
    with_rig(|rig| Reading::new("160x96", 26).round(rig).unwrap());
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_driver_call_fails_in_turn() {
    let reading = Reading::new("16x16", 3);
    for operation in [Reading::in_order, Reading::sample, Reading::load] {
        sweep_excusing(&IN_ORDERED_DROPS, |_| (), |rig, ()| operation(&reading, rig));
    }
    // A camera recovers by itself, from a failure of any call.
    sweep_excusing(&["cu"], |_| (), |rig, ()| reading.watch(rig));
}
