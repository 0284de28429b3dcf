//! What the tests share: a device to run on, pictures, and the reference conversion.

mod arena;
pub(crate) mod blending;
mod child;
mod delay;
pub(crate) mod picture;
pub(crate) mod reference;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cuda_video::emulator::{Config, Emulator};
use cuda_video::{
    Allocator, Context, Converter, Device, Driver, ErrorKind, Format, Frame, Matrix, Range, Siting,
    Stream, Tags, VideoInfo,
};

pub(crate) use arena::Arena;
pub(crate) use child::{Child, as_child};
pub(crate) use delay::Delay;

pub(crate) fn on_real_gpu() -> bool {
    match std::env::var("CUDA_VIDEO_TEST_DEVICE").as_deref() {
        Ok("gpu") => true,
        Ok("emulator") | Err(_) => false,
        Ok(other) => panic!("CUDA_VIDEO_TEST_DEVICE is `gpu` or `emulator`, not `{other}`"),
    }
}

/// Runs `test` on a new emulator, and then fails if it broke a rule or leaked.
pub(crate) fn on_emulator(config: Config, test: impl FnOnce(&Driver, &Emulator)) {
    let emulator = Emulator::with_config(config);
    test(&Driver::emulated(&emulator).unwrap(), &emulator);
    assert_eq!(emulator.violations(), [""; 0]);
    assert_eq!(leaks(&emulator), [""; 0], "leaked");
}

pub(crate) fn leaks(emulator: &Emulator) -> Vec<&'static str> {
    // A callback that nobody waits for may still hold its context.
    let start = Instant::now();
    while !emulator.live_objects().is_empty() && start.elapsed() < Duration::from_secs(5) {
        std::thread::yield_now();
    }
    emulator.live_objects()
}

/// A GPU on which launches can overlap, so that the emulator checks them.
pub(crate) fn hopper() -> Config {
    Config { capability: (9, 0), ..Config::default() }
}

/// Runs `test` on the device under test.
pub(crate) fn on_device(test: impl FnOnce(&Device)) {
    // Kept, so that the GPU is not started again for each test.
    static GPU: OnceLock<Context> = OnceLock::new();
    match on_real_gpu() {
        true => test(GPU.get_or_init(|| Context::primary(0).unwrap()).device()),
        false => on_emulator(hopper(), |driver, _| test(&driver.device(0).unwrap())),
    }
}

/// Runs `test` with a rig on the device under test.
pub(crate) fn with_rig(test: impl FnOnce(&Rig)) {
    on_device(|device| test(&Rig::new(device)));
}

/// Runs `test` with a rig on an emulator, whatever the device under test, to count or fail calls.
pub(crate) fn with_emulated_rig(test: impl FnOnce(&Rig, &Emulator)) {
    on_emulator(Config::default(), |driver, emulator| {
        test(&Rig::new(&driver.device(0).unwrap()), emulator)
    });
}

pub(crate) struct Rig {
    pub(crate) gpu: Context,
    pub(crate) stream: Stream,
    pub(crate) converter: Converter,
}

impl Rig {
    /// Needs the GPU to itself.
    pub(crate) fn fill_the_gpu(&self, allocator: &dyn Allocator) -> Vec<Frame> {
        let mut hoard = Vec::new();
        for side in [16_384, 2048, 512] {
            let refusal = loop {
                match Frame::with_allocator(&self.gpu, info(Format::Rgba, side, side), allocator) {
                    Ok(frame) => hoard.push(frame),
                    Err(refusal) => break refusal,
                }
            };
            assert_eq!(refusal.kind(), ErrorKind::OutOfMemory, "{refusal}");
        }
        let bytes: usize = hoard.iter().map(|frame| frame.info().packed_size()).sum();
        assert!(
            bytes > self.gpu.device().total_memory().unwrap() / 10 * 9,
            "{allocator:?} got only {bytes} bytes"
        );
        hoard
    }

    /// Memory that the caller must free.
    pub(crate) fn raw_allocation(&self, bytes: usize) -> u64 {
        let (api, mut address) = (self.gpu.driver().api(), 0);
        // SAFETY: the context is current.
        let status = self.gpu.with_pushed(|| unsafe { (api.cuMemAlloc_v2)(&mut address, bytes) });
        assert_eq!(status.unwrap(), cuda_video::sys::CUresult::CUDA_SUCCESS);
        address
    }

    pub(crate) fn new(device: &Device) -> Self {
        Self::on(device.primary_context().unwrap())
    }

    pub(crate) fn on(gpu: Context) -> Self {
        Self { stream: Stream::new(&gpu).unwrap(), converter: Converter::new(&gpu), gpu }
    }

    pub(crate) fn streams<const N: usize>(&self) -> [Stream; N] {
        std::array::from_fn(|_| Stream::new(&self.gpu).unwrap())
    }

    pub(crate) fn frame(&self, info: VideoInfo) -> Frame {
        Frame::new(&self.gpu, info).unwrap()
    }

    pub(crate) fn frame_of(&self, info: VideoInfo, bytes: &[u8]) -> Frame {
        let mut frame = self.frame(info);
        frame.upload(&self.stream, bytes).unwrap();
        frame
    }

    pub(crate) fn converted(&self, source: &Frame, info: VideoInfo) -> Frame {
        let mut frame = self.frame(info);
        self.converter.convert(&self.stream, source, &mut frame).unwrap();
        frame
    }

    pub(crate) fn convert(&self, from: VideoInfo, bytes: &[u8], to: VideoInfo) -> Vec<u8> {
        self.converted(&self.frame_of(from, bytes), to).map_read().unwrap().to_vec()
    }
}

pub(crate) fn info(format: Format, width: u32, height: u32) -> VideoInfo {
    VideoInfo::new(format, width, height).unwrap()
}

/// `info` with these tags if it is YUV; RGB takes none of them.
pub(crate) fn tagged(info: VideoInfo, matrix: Matrix, range: Range, siting: Siting) -> VideoInfo {
    let tags =
        Tags { matrix: Some(matrix), range: Some(range), siting: Some(siting), ..Tags::default() };
    if info.format().is_rgb() { info } else { info.with_tags(tags).unwrap() }
}

pub(crate) fn randomly_tagged(info: VideoInfo, random: &mut fastrand::Rng) -> VideoInfo {
    let (matrix, range) = (random.choice(Matrix::ALL).unwrap(), random.choice(Range::ALL).unwrap());
    tagged(info, *matrix, *range, *random.choice(Siting::ALL).unwrap())
}

/// Does not print megabytes when it fails.
#[track_caller]
pub(crate) fn assert_all(frame: &Frame, value: u8) {
    let wrong =
        frame.map_read().unwrap().iter().copied().enumerate().find(|&(_, byte)| byte != value);
    assert_eq!(wrong, None, "expected every byte to be {value}");
}

/// Other tests of the process open a few as well, so compare with some slack.
#[cfg(unix)]
pub(crate) fn open_descriptors() -> usize {
    std::fs::read_dir("/dev/fd").unwrap().count()
}

/// Bytes that differ from place to place, and from one number to the next.
pub(crate) fn numbered(number: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(number).fill(&mut bytes);
    bytes
}

pub(crate) fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
