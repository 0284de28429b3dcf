//! Launches that start before the last one on their stream has ended: where they must not, and where they do. On a
//! GPU, a delay lets the launches queue up, so that each starts as early as it may.
//!
//! `cargo xtask check-waits` shows that these fail without their parts of the proof.

use cuda_video::emulator::{Config, Emulator};
use cuda_video::{ConvertOptions, Format, Frame, Memory, Rect, Stream, VideoInfo};

use crate::support::{Delay, Rig, assert_all, hopper, info, on_emulator, on_real_gpu, with_rig};

const ROUNDS: u8 = 8;

fn filled(rig: &Rig, info: VideoInfo, value: u8) -> Frame {
    let mut frame = rig.frame(info);
    frame.fill(&rig.stream, [value; 4]).unwrap();
    frame.synchronize().unwrap();
    frame
}

/// Runs `test` a few times, with a new value and a way to delay the stream. Reducing the first size to the second keeps a
/// few blocks busy for long, and converting the second to itself is over at once.
fn race(test: impl Fn(&Rig, [VideoInfo; 2], u8, &dyn Fn())) {
    let sides = if on_real_gpu() { [2048, 8] } else { [16, 8] };
    with_rig(|rig| {
        let delay = Delay::new(&rig.gpu);
        for value in 1..=ROUNDS {
            test(rig, sides.map(|side| info(Format::Gray8, side, side)), value, &|| {
                delay.queue(&rig.stream, 5)
            });
        }
    });
}

fn convert(rig: &Rig, source: &Frame, destination: &mut Frame) {
    rig.converter.convert(&rig.stream, source, destination).unwrap();
}

#[test]
fn a_launch_does_not_overlap_the_write_of_its_source() {
    race(|rig, [large, small], value, delay| {
        let (new, mut middle, mut result) =
            (filled(rig, large, value), filled(rig, small, 0), filled(rig, small, 0));
        delay();
        convert(rig, &new, &mut middle);
        convert(rig, &middle, &mut result);
        assert_all(&result, value);
    });
}

#[test]
fn a_launch_does_not_overlap_a_read_of_its_destination() {
    race(|rig, [large, small], value, delay| {
        let (new, mut frame, mut result) =
            (filled(rig, large, 0), filled(rig, large, value), filled(rig, small, 0));
        delay();
        convert(rig, &frame, &mut result);
        convert(rig, &new, &mut frame);
        assert_all(&result, value);
    });
}

#[test]
fn a_launch_does_not_overlap_a_write_of_its_destination() {
    race(|rig, [large, small], value, delay| {
        let (old, new, mut result) =
            (filled(rig, large, 0), filled(rig, small, value), filled(rig, small, 0));
        delay();
        convert(rig, &old, &mut result);
        convert(rig, &new, &mut result);
        rig.stream.synchronize().unwrap();
        assert_all(&result, value);
    });
}

/// The second launch overlaps the first, and its own work is done long before that one's.
#[test]
fn a_conflict_is_seen_past_a_launch_that_overlaps() {
    race(|rig, [large, small], value, delay| {
        let (new, other) = (filled(rig, large, value), filled(rig, small, 0));
        let [mut middle, mut aside, mut result] = [(); 3].map(|()| filled(rig, small, 0));
        delay();
        convert(rig, &new, &mut middle);
        convert(rig, &other, &mut aside);
        convert(rig, &middle, &mut result);
        assert_all(&result, value);
    });
}

/// The frame keeps only the second read's fence, which must stand for the first too.
#[test]
fn a_launch_that_overlaps_does_not_end_first() {
    race(|rig, [large, small], value, delay| {
        let (mut frame, other) = (filled(rig, large, value), Stream::new(&rig.gpu).unwrap());
        let [mut whole, mut corner] = [(); 2].map(|()| filled(rig, small, 0));
        let options = ConvertOptions {
            crop: Some(Rect { x: 0, y: 0, width: 8, height: 8 }),
            ..Default::default()
        };
        delay();
        convert(rig, &frame, &mut whole);
        rig.converter.convert_with(&rig.stream, &frame, &mut corner, &options).unwrap();
        frame.fill(&other, [0; 4]).unwrap();
        assert_all(&whole, value);
    });
}

/// Another frame in the memory of `owner`, to which it goes back on the rig's stream.
///
/// # Safety
///
/// The two are used in turn, only on that stream, and the owner outlives it.
unsafe fn borrowed(rig: &Rig, owner: &Frame) -> Frame {
    let plane = owner.read_on(&rig.stream, |planes| (planes[0].address, planes[0].pitch)).unwrap();
    // SAFETY: by this function's contract.
    unsafe {
        let memory = Memory::wrap(&rig.gpu, owner.info(), &[plane], (), drop).unwrap();
        Frame::from_memory(memory.released_on(&rig.stream).unwrap(), owner.info()).unwrap()
    }
}

#[test]
fn a_launch_does_not_overlap_the_work_from_before_its_memory_was_wrapped() {
    race(|rig, [large, small], value, delay| {
        let (new, mut owner, mut result) =
            (filled(rig, large, value), filled(rig, small, 0), filled(rig, small, 0));
        // SAFETY: it is first used after the owner's last use, on the one stream.
        let wrapped = unsafe { borrowed(rig, &owner) };
        delay();
        convert(rig, &new, &mut owner);
        convert(rig, &wrapped, &mut result);
        assert_all(&result, value);
    });
}

#[test]
fn a_launch_does_not_overlap_the_work_on_memory_that_was_released_on_its_stream() {
    race(|rig, [large, small], value, delay| {
        let (new, owner, mut result) =
            (filled(rig, large, value), filled(rig, small, 0), filled(rig, small, 0));
        // SAFETY: the owner is next used after this is released, on the one stream.
        let mut wrapped = unsafe { borrowed(rig, &owner) };
        delay();
        convert(rig, &new, &mut wrapped);
        drop(wrapped);
        convert(rig, &owner, &mut result);
        assert_all(&result, value);
    });
}

/// Converts one frame to each of four others, with `between` before each, and counts the launches that overlap.
fn overlaps(
    config: Config,
    stream: impl Fn(&Rig) -> Stream,
    between: impl Fn(&Rig, &Stream),
) -> u64 {
    let mut count = 0;
    on_emulator(config, |driver, emulator: &Emulator| {
        let rig = Rig::new(&driver.device(0).unwrap());
        let [source, mut results @ ..] =
            [(); 5].map(|()| filled(&rig, info(Format::Gray8, 8, 8), 1));
        let stream = stream(&rig);
        for result in &mut results {
            between(&rig, &stream);
            rig.converter.convert(&stream, &source, result).unwrap();
        }
        count = emulator.calls("cuLaunchKernelEx");
    });
    count
}

#[test]
fn independent_launches_overlap_only_on_a_stream_that_has_nothing_else() {
    let own = |rig: &Rig| Stream::new(&rig.gpu).unwrap();
    assert_eq!(overlaps(hopper(), own, |_, _| {}), 3);
    assert_eq!(overlaps(Config { capability: (8, 9), ..hopper() }, own, |_, _| {}), 0);
    assert_eq!(overlaps(hopper(), |rig| Stream::default_of(&rig.gpu).unwrap(), |_, _| {}), 0);

    let lent = |rig: &Rig| Some(own(rig)).filter(|stream| !stream.as_raw().is_null()).unwrap();
    assert_eq!(overlaps(hopper(), lent, |_, _| {}), 0);
    assert_eq!(
        overlaps(hopper(), own, |rig, stream| stream.wait(&rig.stream.record().unwrap()).unwrap()),
        0
    );
    assert_eq!(overlaps(hopper(), own, |_, stream| drop(stream.record().unwrap())), 0);
}
