//! External memory and semaphores, against real Vulkan.

#[path = "../../examples/vulkan/renderer.rs"]
mod renderer;

use std::os::fd::OwnedFd;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ash::vk;
use cuda_video::external::{
    ExternalImage, ExternalMemory, Handover, ImageUsage, MemoryOptions, Semaphore, SemaphoreKind,
    Signal, Wait,
};
use cuda_video::{ErrorKind, Format, Frame, Layout, Stream, VideoInfo};
use renderer::{Renderer, Shared};

use crate::support::{Rig, info, numbered, open_descriptors, with_rig};

const WIDTH: u32 = 100;
const HEIGHT: u32 = 37;

fn rgba() -> VideoInfo {
    info(Format::Rgba, WIDTH, HEIGHT)
}

fn with_vulkan(test: impl FnOnce(&Rig, &Renderer)) {
    with_rig(|rig| test(rig, &Renderer::new(rig.gpu.device().uuid().unwrap())));
}

fn semaphore(rig: &Rig, vulkan: &Renderer, kind: SemaphoreKind) -> (vk::Semaphore, Semaphore) {
    let theirs = vulkan.semaphore(if kind == SemaphoreKind::Binary {
        vk::SemaphoreType::BINARY
    } else {
        vk::SemaphoreType::TIMELINE
    });
    (
        theirs,
        Semaphore::import(
            &rig.gpu,
            vulkan.export_semaphore(theirs),
            kind,
            rig.gpu.device().uuid().unwrap(),
        )
        .unwrap(),
    )
}

fn import(rig: &Rig, handle: OwnedFd, shared: &Shared) -> cuda_video::Result<ExternalMemory> {
    let options = MemoryOptions {
        size: shared.size,
        dedicated: true,
        device_uuid: rig.gpu.device().uuid().unwrap(),
    };
    // SAFETY: the options are the allocation's, and each test hands it over.
    unsafe { ExternalMemory::import(&rig.gpu, handle, options) }
}

enum Slot {
    Buffer(Frame),
    Image(ExternalImage),
}

impl Slot {
    fn new(rig: &Rig, vulkan: &Renderer, image: Option<ImageUsage>) -> (Shared, Self) {
        let flags = image.map(|usage| match usage {
            ImageUsage::ColorAttachment => vk::ImageUsageFlags::COLOR_ATTACHMENT,
            _ => vk::ImageUsageFlags::SAMPLED,
        });
        let shared = vulkan.shared(WIDTH, HEIGHT, flags);
        let memory = import(rig, vulkan.export_memory(&shared), &shared).unwrap();
        let slot = match image {
            Some(usage) => {
                // SAFETY: the image has all of the memory.
                Self::Image(unsafe { memory.image(rgba(), 0, 0..shared.size, usage) }.unwrap())
            }
            None => Self::Buffer(memory.frame(rgba(), 0, Layout::packed(rgba())).unwrap()),
        };
        (shared, slot)
    }

    fn handover(&mut self) -> Handover<'_> {
        match self {
            Self::Buffer(frame) => Handover::new().frame(frame),
            Self::Image(image) => Handover::new().image(image),
        }
    }

    fn copy(&mut self, stream: &Stream, other: &mut Frame, into_slot: bool) {
        match (self, into_slot) {
            (Self::Buffer(frame), true) => frame.copy_from(stream, &*other),
            (Self::Buffer(frame), false) => other.copy_from(stream, &*frame),
            (Self::Image(image), true) => image.view_mut().write(stream, &*other, 0),
            (Self::Image(image), false) => image.view_mut().read(stream, other, 0),
        }
        .unwrap();
    }
}

/// Two slots, one a buffer and one an image. Each copy is on another stream than the semaphores.
#[test]
#[ignore = "needs a GPU"]
fn a_slow_renderer_reads_a_thousand_frames_whole_and_in_order() {
    with_vulkan(|rig, vulkan| {
        let ([copies], size) = (rig.streams(), rgba().packed_size());
        let (shared, mut slots): (Vec<_>, Vec<_>) = [None, Some(ImageUsage::Plain)]
            .map(|image| Slot::new(rig, vulkan, image))
            .into_iter()
            .unzip();
        let [(vk_ready, ready), (vk_free, free)] =
            [(); 2].map(|()| semaphore(rig, vulkan, SemaphoreKind::Timeline));
        let (mut seen, mut source) =
            (vulkan.visible(1000 * size), rig.frame_of(rgba(), &vec![0; size]));
        slots.iter_mut().for_each(|slot| slot.copy(&copies, &mut source, true));
        thread::scope(|scope| {
            let (sender, queued) = mpsc::channel::<u64>();
            scope.spawn(|| {
                for number in queued {
                    thread::sleep(Duration::from_millis(if number % 50 == 0 { 10 } else { 0 }));
                    let place = (&seen, number as usize * size);
                    vulkan.copy(
                        &shared[number as usize % 2],
                        place,
                        false,
                        [vk_ready, vk_free].map(|it| Some((it, number + 1))),
                    );
                }
            });
            for number in 0..1000u64 {
                let slot = &mut slots[number as usize % 2];
                source.upload(&copies, &numbered(number, size)).unwrap();
                slot.handover()
                    .wait(&rig.stream, &[(&free, Wait::Value(number.saturating_sub(1)))])
                    .unwrap();
                slot.copy(&copies, &mut source, true);
                slot.handover()
                    .signal(&rig.stream, &[(&ready, Signal::Value(number + 1))])
                    .unwrap();
                sender.send(number).unwrap();
            }
        });
        vulkan.finish();
        assert_eq!(
            seen.bytes()
                .chunks(size)
                .zip(0..)
                .position(|(frame, number)| frame != numbered(number, size)),
            None
        );
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_thousand_frames_come_from_vulkan_through_binary_semaphores() {
    with_vulkan(|rig, vulkan| {
        let ([copies], size) = (rig.streams(), rgba().packed_size());
        let mut slots = [None, Some(ImageUsage::Plain), Some(ImageUsage::ColorAttachment)]
            .map(|image| Slot::new(rig, vulkan, image));
        let [(vk_ready, ready), (vk_free, free)] =
            [(); 2].map(|()| semaphore(rig, vulkan, SemaphoreKind::Binary));
        let (mut sent, mut result) = (vulkan.visible(1000 * size), rig.frame(rgba()));
        sent.bytes()
            .chunks_mut(size)
            .zip(0..)
            .for_each(|(frame, number)| frame.copy_from_slice(&numbered(number, size)));
        free.signal(&rig.stream, Signal::Binary).unwrap();
        for number in 0..1000 {
            let (shared, slot) = &mut slots[number % 3];
            vulkan.copy(
                shared,
                (&sent, number * size),
                true,
                [Some((vk_free, 0)), Some((vk_ready, 0))],
            );
            slot.handover().wait(&rig.stream, &[(&ready, Wait::Binary)]).unwrap();
            slot.copy(&copies, &mut result, false);
            slot.handover().signal(&rig.stream, &[(&free, Signal::Binary)]).unwrap();
            assert!(*result.map_read().unwrap() == numbered(number as u64, size), "frame {number}");
            if let Slot::Buffer(frame) = slot {
                assert!(
                    *frame.map_read().unwrap() == *result.map_read().unwrap(),
                    "a stale map of frame {number}"
                );
            }
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn work_behind_a_wait_for_5_is_not_done_at_4() {
    with_vulkan(|rig, vulkan| {
        let [(vk_first, first), (vk_second, second)] =
            [(); 2].map(|()| semaphore(rig, vulkan, SemaphoreKind::Timeline));
        Handover::new()
            .wait(&rig.stream, &[(&first, Wait::Value(5)), (&second, Wait::Value(1))])
            .unwrap();
        let behind = rig.stream.record().unwrap();
        for signal in [(vk_second, 1), (vk_first, 4)] {
            vulkan.submit(None, Some(signal), |_| ());
        }
        vulkan.finish();
        thread::sleep(Duration::from_millis(50));
        let done_at_4 = behind.is_done().unwrap();
        vulkan.submit(None, Some((vk_first, 5)), |_| ());
        behind.synchronize().unwrap();
        assert!(!done_at_4);

        first.signal(&rig.stream, Signal::Value(15)).unwrap();
        assert_eq!(
            first.signal(&rig.stream, Signal::Value(1)).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        vulkan.submit(Some((vk_first, 15)), None, |_| ());
        vulkan.finish();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn good_and_failed_imports_leave_the_descriptors_level() {
    with_vulkan(|rig, vulkan| {
        let (shared, uuid) = (vulkan.shared(WIDTH, HEIGHT, None), rig.gpu.device().uuid().unwrap());
        let theirs = vulkan.semaphore(vk::SemaphoreType::TIMELINE);
        let wrong = || OwnedFd::from(std::fs::File::open("/dev/null").unwrap());
        let descriptors_after = |rounds| {
            for _ in 0..rounds {
                import(rig, vulkan.export_memory(&shared), &shared).unwrap();
                import(rig, wrong(), &shared).unwrap_err();
                Semaphore::import(
                    &rig.gpu,
                    vulkan.export_semaphore(theirs),
                    SemaphoreKind::Timeline,
                    uuid,
                )
                .unwrap();
                Semaphore::import(&rig.gpu, wrong(), SemaphoreKind::Timeline, uuid).unwrap_err();
            }
            open_descriptors()
        };
        assert!(descriptors_after(1) + 20 > descriptors_after(500));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn frames_in_one_memory_cannot_overlap() {
    with_vulkan(|rig, vulkan| {
        let shared = vulkan.shared(WIDTH, HEIGHT, None);
        let (memory, gray) = (
            import(rig, vulkan.export_memory(&shared), &shared).unwrap(),
            info(Format::Gray8, 10, 10),
        );
        let frame = |offset| memory.frame(gray, offset, Layout::packed(gray));
        let (first, _second) = (frame(0).unwrap(), frame(100).unwrap());
        assert!(
            frame(99).is_err() && frame(shared.size - 99).is_err() && frame(usize::MAX).is_err()
        );
        drop(first);
        frame(0).unwrap();
    });
}

#[test]
#[ignore = "needs a GPU"]
fn what_the_host_wrote_is_uploaded_only_after_the_wait() {
    with_vulkan(|rig, vulkan| {
        let (shared, Slot::Buffer(mut frame)) = Slot::new(rig, vulkan, None) else {
            unreachable!()
        };
        let [(vk_ready, ready), (vk_free, free)] =
            [(); 2].map(|()| semaphore(rig, vulkan, SemaphoreKind::Timeline));
        let mut seen = vulkan.visible(rgba().packed_size());
        frame.map_overwrite().unwrap().fill(1);
        Handover::new()
            .frame(&mut frame)
            .signal(&rig.stream, &[(&ready, Signal::Value(1))])
            .unwrap();
        frame.map_overwrite().unwrap().fill(2);
        Handover::new().frame(&mut frame).wait(&rig.stream, &[(&free, Wait::Value(1))]).unwrap();
        thread::sleep(Duration::from_millis(50));
        vulkan.copy(&shared, (&seen, 0), false, [Some((vk_ready, 1)), Some((vk_free, 1))]);
        vulkan.finish();
        assert!(seen.bytes().iter().all(|&byte| byte == 1));
        assert!(frame.map_read().unwrap().iter().all(|&byte| byte == 2));
    });
}
