//! The core promise: random programs, spread over streams and threads, give what running them one step
//! at a time would. Every frame is flat, so a byte for each is the whole of the sequential model.
//!
//! `cargo xtask check-waits` shows that this fails when any one kind of wait is taken out.

use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::thread;

use cuda_video::{
    Format, Frame, FramePool, Key, PoolOptions, Stream, StreamOrderedAllocator, VideoInfo,
};
use fastrand::Rng;

use crate::support::{Arena, Delay, Rig, assert_all, info, on_real_gpu, with_rig};

const SEEDS: u64 = 40;
const STEPS: usize = 150;
const FRAMES: usize = 6;

/// What the frame holds if every step is done before the next starts. It survives recycling, as the
/// pixels must.
static MODEL: Key<u8> = Key::new();

fn model(frame: &Frame) -> u8 {
    frame.attachment(&MODEL).copied().unwrap_or(0)
}

/// A frame and its model. Stream-ordered frames get no attachment, which would make their drop wait.
struct Slot {
    frame: Frame,
    value: u8,
    pooled: bool,
}

impl Slot {
    fn set(&mut self, value: u8) {
        self.value = value;
        if self.pooled {
            self.frame.attach(&MODEL, value);
        }
    }

    fn check(&self) {
        assert_all(&self.frame, self.value);
    }
}

struct Machine<'a> {
    rig: &'a Rig,
    delay: &'a Delay,
    arena: &'a Arc<Arena>,
    streams: [Stream; 3],
    sizes: [VideoInfo; 2],
    pool: FramePool,
    random: Rng,
    slots: Vec<Slot>,
    /// Really dropped at the end, so that the leak check still means something.
    forgotten: Vec<ManuallyDrop<Frame>>,
}

impl Machine<'_> {
    /// A stream, which on a GPU is sometimes held up first.
    fn stream(&mut self) -> Stream {
        let stream = self.streams[self.random.usize(..3)].clone();
        if self.random.u8(..4) == 0 {
            self.delay.queue(&stream, 1);
        }
        stream
    }

    fn new_slot(&mut self) -> Slot {
        let (gpu, size) = (&self.rig.gpu, self.sizes[usize::from(self.random.u8(..4) == 0)]);
        let (frame, pooled) = match self.random.u8(..4) {
            0 => (
                Frame::with_allocator(gpu, size, &StreamOrderedAllocator::new(&self.stream())),
                false,
            ),
            1 => (Frame::with_allocator(gpu, size, &**self.arena), false),
            _ => (self.pool.acquire(), true),
        };
        let frame = frame.unwrap();
        Slot { value: model(&frame), frame, pooled }
    }

    fn step(&mut self) {
        self.random.shuffle(&mut self.slots);
        let (stream, value, converter) = (self.stream(), self.random.u8(..), &self.rig.converter);
        let [target, source, third, ..] = &mut self.slots[..] else { unreachable!() };
        match self.random.u8(..23) {
            0 | 1 => {
                target
                    .frame
                    .upload(&stream, &vec![value; target.frame.info().packed_size()])
                    .unwrap();
                target.set(value);
            }
            2 => {
                let mut map = target.frame.map_overwrite().unwrap();
                map.fill(value);
                #[allow(clippy::forget_non_drop)]
                mem::forget(map);
                target.set(value);
            }
            3 => {
                target
                    .frame
                    .map_write()
                    .unwrap()
                    .iter_mut()
                    .for_each(|byte| *byte = byte.wrapping_add(1));
                target.set(target.value.wrapping_add(1));
            }
            4 => target.check(),
            5 => target.frame.prefetch(&stream).unwrap(),
            6 | 7 => {
                target.frame.fill(&stream, [value; 4]).unwrap();
                target.set(value);
            }
            8..=10 if source.frame.info().width() == target.frame.info().width() => {
                target.frame.copy_from(&stream, &source.frame).unwrap();
                target.set(source.value);
            }
            11 if target.frame.info().width() == third.frame.info().width() => {
                converter
                    .convert_batch(
                        &stream,
                        [(&source.frame, &mut target.frame), (&source.frame, &mut third.frame)],
                    )
                    .unwrap();
                [target, third].into_iter().for_each(|slot| slot.set(source.value));
            }
            12 => thread::scope(|scope| {
                for (slot, stream) in [target, third].into_iter().zip([&stream, &self.streams[0]]) {
                    let source = &*source;
                    scope.spawn(move || {
                        converter.convert(stream, &source.frame, &mut slot.frame).unwrap();
                        slot.set(source.value);
                    });
                }
            }),
            13..=15 => {
                let old = self.slots.swap_remove(0).frame;
                if self.forgotten.len() < 2 && value < 32 {
                    self.forgotten.push(ManuallyDrop::new(old));
                } else {
                    drop(old);
                }
                let new = self.new_slot();
                self.slots.push(new);
            }
            16 if value < 64 => {
                self.streams[usize::from(value) % 3] = Stream::new(&self.rig.gpu).unwrap()
            }
            // Conversions that queue up on one stream overlap wherever they may.
            17..=19 => {
                self.delay.queue(&stream, 1);
                for _ in 0..4 {
                    self.random.shuffle(&mut self.slots);
                    let [target, source, ..] = &mut self.slots[..] else { unreachable!() };
                    converter.convert(&stream, &source.frame, &mut target.frame).unwrap();
                    target.set(source.value);
                }
            }
            _ => {
                converter.convert(&stream, &source.frame, &mut target.frame).unwrap();
                target.set(source.value);
            }
        }
    }
}

#[test]
fn random_programs_give_their_sequential_results() {
    let side = if on_real_gpu() { 256 } else { 16 };
    // On a GPU, reducing the first to the second keeps one block reading for long.
    let sizes = [info(Format::Gray8, side, side), info(Format::Gray8, 8, 8)];
    with_rig(|rig| {
        let (delay, arena) = (
            Delay::new(&rig.gpu),
            Arc::new(Arena::new(&rig.gpu, 2 * (FRAMES + 2), sizes[0].packed_size())),
        );
        let mut options = PoolOptions::new(FRAMES + 2);
        options.allocator = arena.clone();
        let pool = FramePool::with_options(&rig.gpu, sizes[0], options).unwrap();
        for seed in 0..SEEDS {
            println!("seed {seed}");
            let (streams, pool, random) = (rig.streams(), pool.clone(), Rng::with_seed(seed));
            let mut machine = Machine {
                rig,
                delay: &delay,
                arena: &arena,
                streams,
                sizes,
                pool,
                random,
                slots: Vec::new(),
                forgotten: Vec::new(),
            };
            machine.slots = (0..FRAMES).map(|_| machine.new_slot()).collect();
            for _ in 0..STEPS {
                match machine.random.u8(..8) {
                    0 => thread::scope(|scope| drop(scope.spawn(|| machine.step()))),
                    _ => machine.step(),
                }
            }
            machine.slots.iter().for_each(Slot::check);
            machine.forgotten.drain(..).map(ManuallyDrop::into_inner).for_each(drop);
        }
        rig.gpu.synchronize().unwrap();
    });
}
