//! Allocators, foreign memory, textures and attachments.

use std::sync::{Arc, mpsc};

use cuda_video::sys::CUresult;
use cuda_video::{
    Allocator, Context, Converter, ErrorKind, ExportableAllocator, Format, Frame, FramePool, Key,
    Layout, Memory, PitchedAllocator, Result, Sampling, Stream, StreamOrderedAllocator,
};

use crate::support::{
    Arena, Delay, Rig, assert_all, info, on_emulator, with_emulated_rig, with_rig,
};

fn address_of(rig: &Rig, frame: &Frame) -> u64 {
    frame.read_on(&rig.stream, |planes| planes[0].address).unwrap()
}

#[test]
fn every_allocator_gives_cleared_frames_that_work_on_any_stream() {
    with_rig(|rig| {
        let [other] = rig.streams();
        let (ordered, arena) =
            (StreamOrderedAllocator::new(&other), Arena::new(&rig.gpu, 1, 1 << 16));
        for allocator in
            [&PitchedAllocator as &dyn Allocator, &ordered, &ExportableAllocator, &arena]
        {
            for _reused in 0..2 {
                let mut frame =
                    Frame::with_allocator(&rig.gpu, info(Format::I420, 128, 32), allocator)
                        .unwrap();
                assert_all(&rig.converted(&frame, frame.info()), 0);
                frame.upload(&rig.stream, &vec![9; frame.info().packed_size()]).unwrap();
                assert_all(&rig.converted(&frame, info(Format::Nv12, 7, 7)), 9);
                frame.texture(1, Sampling::Linear).unwrap();
            }
        }
    });
}

#[test]
fn a_stream_ordered_frame_is_dropped_without_the_cpu_waiting() {
    with_emulated_rig(|rig, emulator| {
        let ([other], gray) = (rig.streams(), info(Format::Gray8, 8, 8));
        let mut frame =
            Frame::with_allocator(&rig.gpu, gray, &StreamOrderedAllocator::new(&other)).unwrap();
        frame.fill(&rig.stream, [255; 4]).unwrap();
        let result = rig.converted(&frame, gray);
        drop(frame);
        assert_eq!(
            ["cuEventQuery", "cuEventSynchronize", "cuMemFreeAsync"]
                .map(|name| emulator.calls(name)),
            [0, 0, 1]
        );
        assert_all(&result, 255);
        drop(StreamOrderedAllocator::new(&other).allocate(&rig.gpu, gray).unwrap());
    });
}

#[test]
fn wrapped_memory_keeps_its_pixels_and_its_owner() {
    with_rig(|rig| {
        let (gray, nv12) = (info(Format::Gray8, 128, 1), info(Format::Nv12, 2, 2));
        let theirs = [(); 2].map(|()| Arc::new(rig.frame_of(gray, &(0..128).collect::<Vec<_>>())));
        let planes = [(address_of(rig, &theirs[0]) + 3, 5), (address_of(rig, &theirs[1]) + 100, 2)];
        rig.stream.synchronize().unwrap();
        // SAFETY: the planes lie in frames that the owner holds and that nothing else writes.
        let memory =
            unsafe { Memory::wrap(&rig.gpu, nv12, &planes, theirs.clone(), drop) }.unwrap();
        let mut frame = Frame::from_memory(memory, nv12).unwrap();
        assert!(
            Arc::ptr_eq(&frame.owner::<[Arc<Frame>; 2]>().unwrap()[1], &theirs[1])
                && frame.owner::<u8>().is_none()
        );
        assert_eq!(
            *rig.converted(&frame, info(Format::Nv21, 2, 2)).map_read().unwrap(),
            [3, 4, 8, 9, 101, 100]
        );

        frame.map_write().unwrap()[2] = 200;
        drop(frame);
        assert_eq!(
            rig.converted(&theirs[0], gray).map_read().unwrap()[3..11],
            [3, 4, 5, 6, 7, 200, 9, 10]
        );
    });
}

#[test]
fn a_release_comes_after_the_gpu_is_done_with_the_context_current() {
    with_rig(|rig| {
        let (gray, delay) = (info(Format::Gray8, 128, 8), Delay::new(&rig.gpu));
        let (theirs, mut result) = (rig.frame(gray), rig.frame(gray));
        let address = address_of(rig, &theirs);
        theirs.synchronize().unwrap();
        delay.queue(&rig.stream, 20);
        let before_the_read = rig.stream.record().unwrap();
        let (sender, released) = mpsc::channel();
        let release = move |theirs: Frame| {
            sender
                .send((
                    before_the_read.is_done().unwrap(),
                    Context::current(theirs.context().driver()).unwrap(),
                ))
                .unwrap();
        };
        // SAFETY: the plane is that of the owner, which is idle.
        let frame = Frame::from_memory(
            unsafe { Memory::wrap(&rig.gpu, gray, &[(address, 128)], theirs, release) }.unwrap(),
            gray,
        )
        .unwrap();
        result.copy_from(&rig.stream, &frame).unwrap();
        assert!(released.try_recv().is_err());
        drop(frame);
        assert_eq!(released.try_recv().unwrap(), (true, Some(rig.gpu.clone())));
    });
}

/// The emulator's leak check shows the frees.
#[test]
fn adopted_memory_is_freed_and_its_layout_checked() {
    with_rig(|rig| {
        let rgb = info(Format::Rgb, 3, 100);
        let adopt = |bytes, pitch| {
            // SAFETY: the allocation is new.
            unsafe {
                Memory::adopt(
                    &rig.gpu,
                    rgb,
                    rig.raw_allocation(bytes),
                    Layout::padded(rgb, pitch, 100).unwrap(),
                )
            }
        };
        let mut frame = Frame::from_memory(adopt(1100, 11).unwrap(), rgb).unwrap();
        frame.fill(&rig.stream, [1, 2, 3, 4]).unwrap();
        assert_eq!(*frame.map_read().unwrap(), [1, 2, 3].repeat(300));

        assert!(adopt(1000, 1 << 20).unwrap_err().to_string().contains("needs 103809033 bytes"));
        assert!(Frame::from_memory(adopt(1100, 11).unwrap(), info(Format::Rgb, 3, 101)).is_err());
    });
}

#[test]
fn a_bad_layout_is_refused_and_the_owner_released() {
    with_emulated_rig(|rig, _| {
        let (p010, backing) = (info(Format::P010, 4, 4), rig.frame(info(Format::Gray8, 128, 1)));
        let start = address_of(rig, &backing);
        for planes in [
            &[(start, 8)][..],
            &[(start, 6), (start + 64, 8)],
            &[(start, 8), (start + 8, 8)],
            &[(start + 1, 8), (start + 65, 8)],
            &[(start, 8), (8, 8)],
        ] {
            let owner = Arc::new(());
            // SAFETY: each is refused before it is used.
            let memory = unsafe { Memory::wrap(&rig.gpu, p010, planes, Arc::clone(&owner), drop) };
            assert_eq!(
                memory.and_then(|memory| Frame::from_memory(memory, p010)).unwrap_err().kind(),
                ErrorKind::InvalidArgument
            );
            assert_eq!(Arc::strong_count(&owner), 1);
        }
    });
}

#[cfg(unix)]
#[test]
fn an_export_imports_as_the_same_memory() {
    use std::os::fd::AsRawFd;

    use cuda_video::sys::{
        CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationHandleType, CUmemLocationType,
    };

    with_rig(|rig| {
        let gray = info(Format::Gray8, 100, 10);
        let export_many = |count| {
            (0..count).for_each(|_| {
                drop(
                    Frame::with_allocator(&rig.gpu, gray, &ExportableAllocator)
                        .unwrap()
                        .export()
                        .unwrap(),
                )
            });
            crate::support::open_descriptors()
        };
        assert!(export_many(1) + 20 > export_many(200));
        assert!(rig.frame(gray).export().is_err());
        let mut frame = Frame::with_allocator(&rig.gpu, gray, &ExportableAllocator).unwrap();
        frame.upload(&rig.stream, &[42; 1000]).unwrap();
        frame.synchronize().unwrap();
        let export = frame.export().unwrap();
        drop(frame);

        let (cuda, mut block, mut address) = (*rig.gpu.driver().api(), 0, 0);
        let mut access = CUmemAccessDesc {
            flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ,
            ..Default::default()
        };
        access.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let kind = CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        // SAFETY: the block is mapped whole, only read, and unmapped by the release.
        let import = || unsafe {
            let statuses = [
                (cuda.cuMemImportFromShareableHandle)(
                    &mut block,
                    export.handle.as_raw_fd() as usize as _,
                    kind,
                ),
                (cuda.cuMemAddressReserve)(&mut address, export.size, 0, 0, 0),
                (cuda.cuMemMap)(address, export.size, 0, block, 0),
                (cuda.cuMemSetAccess)(address, export.size, &access, 1),
                (cuda.cuMemRelease)(block),
            ];
            assert_eq!(statuses, [CUresult::CUDA_SUCCESS; 5]);
            Memory::wrap(
                &rig.gpu,
                gray,
                &[(address, export.layout.planes()[0].pitch)],
                export.size,
                move |size| {
                    (cuda.cuMemUnmap)(address, size);
                    (cuda.cuMemAddressFree)(address, size);
                },
            )
        };
        let memory = rig.gpu.with_pushed(import).unwrap();
        assert_all(&Frame::from_memory(memory.unwrap(), gray).unwrap(), 42);
    });
}

#[test]
fn textures_are_cached_for_each_plane_and_filter() {
    with_rig(|rig| {
        let pool = FramePool::new(&rig.gpu, info(Format::P010, 33, 17), 1).unwrap();
        let handles = || {
            let frame = pool.acquire().unwrap();
            [Sampling::Nearest, Sampling::Linear].map(|sampling| {
                [0, 1].map(|plane| frame.texture(plane, sampling).unwrap().as_raw())
            })
        };
        let first = handles();
        assert_eq!(handles(), first);
        assert_eq!(first.as_flattened().iter().collect::<std::collections::HashSet<_>>().len(), 4);

        let kind = |frame: Frame, plane| frame.texture(plane, Sampling::Linear).unwrap_err().kind();
        let tight = info(Format::Gray8, 33, 2);
        assert_eq!(kind(pool.acquire().unwrap(), 2), ErrorKind::InvalidArgument);
        assert_eq!(kind(rig.frame(info(Format::Rgb, 8, 8)), 0), ErrorKind::Unsupported);
        assert_eq!(
            kind(Frame::with_layout(&rig.gpu, tight, Layout::packed(tight)).unwrap(), 0),
            ErrorKind::Unsupported
        );
    });
}

#[test]
fn attachments_are_typed_and_dropped_with_the_context_current() {
    struct Witness(Context, mpsc::Sender<bool>);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.1.send(self.0.driver().current_raw().unwrap() == self.0.as_raw()).unwrap();
        }
    }

    static WITNESS: Key<Witness> = Key::new();
    with_rig(|rig| {
        let (first, second, (sender, dropped)) = (Key::new(), Key::new(), mpsc::channel());
        let pool = FramePool::new(&rig.gpu, info(Format::Gray8, 1, 1), 1).unwrap();
        let mut frame = pool.acquire().unwrap();
        assert_eq!(
            [frame.attach(&first, 1), frame.attach(&second, 2), frame.attach(&first, 3)],
            [None, None, Some(1)]
        );
        *frame.attachment_mut(&second).unwrap() += 10;
        frame.attach(&WITNESS, Witness(rig.gpu.clone(), sender));
        drop(frame);

        let mut frame = pool.acquire().unwrap();
        assert_eq!(
            (frame.detach(&first), frame.attachment(&first), frame.attachment(&second)),
            (Some(3), None, Some(&12))
        );
        drop(frame);
        assert!(dropped.try_recv().is_err());
        drop(pool);
        assert_eq!(dropped.try_recv(), Ok(true));
    });
}

#[test]
fn an_attachment_is_dropped_only_after_the_frames_work() {
    struct MustBeDone(cuda_video::Event);

    impl Drop for MustBeDone {
        fn drop(&mut self) {
            assert!(self.0.is_done().unwrap());
        }
    }

    with_rig(|rig| {
        let allocator = StreamOrderedAllocator::new(&rig.stream);
        let (delay, mut frame) = (
            Delay::new(&rig.gpu),
            Frame::with_allocator(&rig.gpu, info(Format::Gray8, 1, 1), &allocator).unwrap(),
        );
        delay.queue(&rig.stream, 20);
        frame.attach(&Key::new(), MustBeDone(rig.stream.record().unwrap()));
        frame.fill(&rig.stream, [0; 4]).unwrap();
        drop(frame);
    });
}

#[test]
fn exportable_memory_is_not_cleared_again_under_an_importer() {
    with_emulated_rig(|rig, emulator| {
        assert_all(
            &Frame::with_allocator(&rig.gpu, info(Format::Gray8, 2, 2), &ExportableAllocator)
                .unwrap(),
            0,
        );
        assert_eq!(emulator.calls("cuMemsetD8Async"), 1);
    });
}

#[test]
fn running_out_of_memory_first_waits_for_stream_ordered_frees() {
    with_emulated_rig(|rig, emulator| {
        let ordered = StreamOrderedAllocator::new(&rig.stream);
        let gray = info(Format::Gray8, 2, 2);
        // SAFETY: the clone keeps the context alive.
        let borrowed =
            unsafe { Context::from_raw(rig.gpu.driver(), rig.gpu.as_raw(), rig.gpu.clone()) }
                .unwrap();
        let with = |it| Frame::with_allocator(&borrowed, gray, it).map(|it| assert_all(&it, 0));
        let source = rig.frame_of(gray, &[7; 4]);
        let convert = || {
            let mut result = rig.frame(info(Format::Rgb, 2, 2));
            Converter::new(&rig.gpu).convert(&rig.stream, &source, &mut result)
        };
        let operations: [(&dyn Fn() -> Result<()>, _); 6] = [
            (&|| with(&PitchedAllocator as &dyn Allocator), "cuMemAlloc_v2"),
            (&|| with(&ExportableAllocator), "cuMemCreate"),
            (&|| with(&ordered), "cuMemAllocAsync"),
            (&|| Stream::new(&borrowed).map(drop), "cuStreamCreateWithPriority"),
            (&convert, "cuModuleLoadDataEx"),
            (&convert, "cuModuleGetFunction"),
        ];
        for (operation, call) in operations {
            drop(Frame::with_allocator(&rig.gpu, gray, &ordered).unwrap());
            let waits = || {
                let before = emulator.calls("cuEventSynchronize");
                operation().unwrap();
                emulator.calls("cuEventSynchronize") - before
            };
            let usual = waits();
            emulator.fail_call(Some(call), 0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
            assert_eq!((waits(), emulator.failed_call()), (usual + 1, Some(call)));
        }
    });
}

#[test]
fn stream_ordered_memory_is_got_back_when_its_context_is_dropped() {
    on_emulator(Default::default(), |driver, emulator| {
        let (rig, gray) = (Rig::new(&driver.device(0).unwrap()), info(Format::Gray8, 2, 2));
        Frame::with_allocator(&rig.gpu, gray, &StreamOrderedAllocator::new(&rig.stream)).unwrap();
        assert_eq!(emulator.calls("cuEventSynchronize"), 0);
        drop(rig);
        assert_eq!(emulator.calls("cuEventSynchronize"), 1);
    });
}

#[test]
fn stream_ordered_memory_is_freed_when_no_stream_can_be_made() {
    with_emulated_rig(|rig, emulator| {
        let ordered = StreamOrderedAllocator::new(&rig.stream);
        let mut frame =
            Frame::with_allocator(&rig.gpu, info(Format::Gray8, 2, 2), &ordered).unwrap();
        frame.attach(&Key::new(), ());
        emulator.fail_call(
            Some("cuStreamCreateWithPriority"),
            0,
            CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        );
        drop(frame);
        assert_eq!(emulator.calls("cuMemFreeAsync"), 1);
    });
}

#[test]
fn awaiting_does_not_wait_for_memory() {
    with_emulated_rig(|rig, emulator| {
        let gray = info(Format::Gray8, 2, 2);
        Frame::with_allocator(&rig.gpu, gray, &StreamOrderedAllocator::new(&rig.stream)).unwrap();
        let event = rig.stream.record().unwrap();
        emulator.fail_call(
            Some("cuStreamCreateWithPriority"),
            0,
            CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        );
        let outcome = pollster::block_on(event.into_future());
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(emulator.calls("cuEventSynchronize"), 0);
    });
}
