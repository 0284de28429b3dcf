//! Each public operation, with every one of its driver calls failing in turn. OpenGL's are with its other
//! tests. The emulator cannot decode, import Vulkan's memory, or run a user's PTX.

use std::sync::{Arc, mpsc};

use cuda_video::external::{Handover, RawSemaphore, Semaphore, SemaphoreKind, Signal, Wait};
use cuda_video::{
    Allocator, CacheConfig, Context, ContextFlags, ContextRegistry, ConvertOptions, DataType,
    ExportableAllocator, Format, Frame, FramePool, Key, Layout, Limit, Memory, PitchedAllocator,
    PoolOptions, Rect, Result, Sampling, Stream, StreamOrderedAllocator, Tensor, TensorInfo,
    VideoInfo, dlpack,
};
use cuda_video::{Deinterlacer, FieldOrder, FieldRate, Layer, Tags};

use super::{IN_ORDERED_DROPS, sweep, sweep_excusing};
use crate::support::{Rig, info};

const WHITE: [u8; 4] = [255; 4];

fn rgb() -> VideoInfo {
    info(Format::Rgb, 2, 2)
}

fn bytes() -> TensorInfo {
    TensorInfo { data_type: DataType::U8, ..TensorInfo::new(2, 2, 2) }
}

/// A white frame whose upload is still queued, on another stream.
fn white(rig: &Rig) -> Frame {
    let mut frame = rig.frame(rgb());
    frame.upload(&Stream::new(&rig.gpu).unwrap(), &[255; 12]).unwrap();
    frame
}

fn check(frame: &Frame, value: u8) -> Result<()> {
    frame.map_read().map(|map| assert!(map.iter().all(|&byte| byte == value), "{:?}", &*map))
}

#[test]
fn devices() {
    sweep(
        |_| (),
        |rig, ()| {
            let driver = rig.gpu.driver();
            let [device, other] = &driver.devices()?[..] else { panic!("there are two") };
            assert_eq!(driver.device_with_uuid(other.uuid()?)?, *other);
            driver.version()?;
            device.name()?;
            device.total_memory()?;
            device.compute_capability()?;
            device.texture_alignment()?;
            device.texture_pitch_alignment()?;
            device.can_access_peer(other).map(|can| assert!(can))
        },
    );
}

#[test]
fn contexts() {
    sweep(
        |rig| ContextRegistry::new(rig.gpu.driver()),
        |rig, registry| {
            let own = Context::new(rig.gpu.device(), ContextFlags::empty())?;
            own.set_limit(Limit::StackSize, own.limit(Limit::StackSize)?)?;
            own.set_cache_config(CacheConfig::PreferL1)?;
            own.cache_config()?;
            own.flags()?;
            own.free_memory()?;
            own.api_version()?;
            own.stream_priorities()?;
            own.enable_peer_access(&registry.get(Some(1))?)?;
            own.synchronize()?;
            // SAFETY: the clone keeps the context alive.
            let borrowed = unsafe { Context::from_raw(own.driver(), own.as_raw(), own.clone()) }?;
            let current = borrowed.with_pushed(|| Context::current(own.driver()))??;
            assert_eq!(current.as_ref(), Some(&own));
            Ok(())
        },
    );
}

#[test]
fn making_a_context_current() {
    // Restoring the earlier context is a drop, and `leave` is no part of the operation.
    sweep_excusing(
        &["cuCtxSetCurrent", "cuCtxGetCurrent"],
        |_| (),
        |Rig { gpu, .. }, ()| {
            let driver = gpu.driver();
            // A failure to restore the context has to be mended by hand.
            let leave = || {
                while driver.current_raw().is_ok_and(|it| !it.is_null()) {
                    // SAFETY: nothing relies on the context.
                    let Ok(_) = (unsafe { Context::pop(driver) }) else { break };
                }
            };
            // SAFETY: the context is popped below, or by `leave`.
            let outcome = gpu.with_current(|| ()).and_then(|()| unsafe {
                gpu.push()?;
                gpu.set_current()?;
                Context::pop(driver).map(|popped| assert_eq!(popped, gpu.as_raw()))
            });
            leave();
            outcome
        },
    );
}

#[test]
fn streams_and_events() {
    sweep(
        |_| (),
        |rig, ()| {
            let (urgent, default) =
                (Stream::with_priority(&rig.gpu, -1)?, Stream::default_of(&rig.gpu)?);
            // SAFETY: the clone keeps the stream alive.
            unsafe { Stream::from_raw(&rig.gpu, urgent.as_raw(), urgent.clone()) }?.priority()?;
            let start = urgent.record()?;
            default.wait(&start)?;
            start.is_done()?;
            default.record()?.duration_since(&start)?;
            start.synchronize()?;
            urgent.follow_context()?;
            urgent.precede_context()?;
            urgent.synchronize()
        },
    );
}

#[test]
fn callbacks_and_futures() {
    sweep(white, |rig, frame| {
        let (sender, outcome) = mpsc::channel();
        pollster::block_on((&*frame).into_future())?;
        pollster::block_on(rig.stream.record()?.into_future())?;
        pollster::block_on(rig.stream.into_future())?;
        rig.stream.on_done(move |result| sender.send(result).unwrap())?;
        outcome.recv().unwrap()
    });
}

#[test]
fn each_allocator() {
    type Make = fn(&Rig) -> Box<dyn Allocator>;
    let allocators: [Make; 3] = [
        |_| Box::new(PitchedAllocator),
        |_| Box::new(ExportableAllocator),
        |rig| Box::new(StreamOrderedAllocator::new(&Stream::new(&rig.gpu).unwrap())),
    ];
    for allocator in allocators {
        sweep_excusing(
            &IN_ORDERED_DROPS,
            |rig| (allocator(rig), white(rig)),
            |rig, (allocator, copy)| {
                let fresh = Frame::with_allocator(&rig.gpu, rgb(), &**allocator)?;
                copy.copy_from(&rig.stream, &fresh)?;
                drop(fresh);
                check(copy, 0)
            },
        );
    }
}

#[test]
fn wrapped_memory() {
    let owner = |rig: &Rig| {
        let frame = rig.frame(rgb());
        let plane = frame.read_on(&rig.stream, |planes| planes[0]).unwrap();
        rig.stream.synchronize().unwrap();
        (Arc::new(frame), [(plane.address, plane.pitch)])
    };
    sweep(owner, |rig, (owner, planes)| {
        // SAFETY: the owner is kept, and is not used.
        let memory = unsafe { Memory::wrap(&rig.gpu, rgb(), planes, Arc::clone(owner), drop) }?;
        let mut frame = Frame::from_memory(memory, rgb())?;
        frame.fill(&rig.stream, WHITE)?;
        check(&frame, 255)
    });
    sweep_excusing(&IN_ORDERED_DROPS, owner, |rig, (owner, planes)| {
        rig.stream.synchronize()?;
        // SAFETY: the owner is kept, and is used only on that stream, where an earlier attempt is over.
        let memory = unsafe {
            Memory::wrap(&rig.gpu, rgb(), planes, Arc::clone(owner), drop)?
                .released_on(&rig.stream)?
        };
        Frame::from_memory(memory, rgb())?.fill(&Stream::new(&rig.gpu)?, WHITE)?;
        let mut copy = Frame::new(&rig.gpu, rgb())?;
        copy.copy_from(&rig.stream, &**owner)?;
        check(&copy, 255)
    });
}

#[test]
fn adopted_memory_and_a_layout_of_ones_own() {
    let layout = Layout::padded(rgb(), 8, 2).unwrap();
    sweep(
        |rig| Some(rig.raw_allocation(16)),
        |rig, address| {
            let address = address.take().unwrap_or_else(|| rig.raw_allocation(16));
            // SAFETY: the allocation is new.
            let memory = unsafe { Memory::adopt(&rig.gpu, rgb(), address, layout) }?;
            let mut frame = Frame::from_memory(memory, rgb())?;
            frame.copy_from(&rig.stream, &Frame::with_layout(&rig.gpu, rgb(), layout)?)?;
            check(&frame, 0)
        },
    );
}

#[test]
fn wrapped_tensors() {
    let owner = |rig: &Rig| {
        let tensor = Tensor::new(&rig.gpu, bytes()).unwrap();
        let address = tensor.read_on(&rig.stream, |address| address).unwrap();
        rig.stream.synchronize().unwrap();
        (Arc::new(tensor), address)
    };
    sweep(owner, |rig, (owner, address)| {
        // SAFETY: the owner is kept, and is not used.
        let mut tensor = unsafe { Tensor::wrap(&rig.gpu, bytes(), *address, Arc::clone(owner)) }?;
        tensor.write_on(&rig.stream, |_| ())?;
        tensor.read_on(&Stream::new(&rig.gpu)?, |seen| assert_eq!(seen, *address))?;
        tensor.map_read().map(|map| assert_eq!(map, [0; 24]))
    });
}

#[test]
fn uploads_downloads_and_maps() {
    sweep(white, |rig, frame| {
        frame.upload_with_layout(&rig.stream, &[7; 14], Layout::padded(rgb(), 8, 2)?)?;
        frame.write_on(&rig.stream, |_| ())?;
        frame.map_write()?.iter_mut().for_each(|byte| *byte += 1);
        frame.flush(&rig.stream)?;
        frame.write_on(&rig.stream, |_| ())?;
        let mut bytes = [0; 12];
        frame.download(&rig.stream, &mut bytes)?;
        assert_eq!(bytes, [8; 12]);
        frame.map_overwrite()?.fill(9);
        frame.read_on(&rig.stream, |_| ())?;
        frame.synchronize()?;
        check(frame, 9)
    });
}

#[test]
fn copies_and_fills() {
    let frames =
        |rig: &Rig| (Rig::new(&rig.gpu.driver().device(1).unwrap()).frame(rgb()), white(rig));
    sweep(frames, |rig, (abroad, frame)| {
        frame.fill(&rig.stream, [1, 2, 3, 255])?;
        assert_eq!(frame.map_read()?[6..], [1, 2, 3, 1, 2, 3]);
        abroad.map_overwrite()?.fill(5);
        frame.copy_from(&rig.stream, &*abroad)?;
        check(frame, 5)
    });
}

#[test]
fn textures_attachments_and_exports() {
    static KEY: Key<Frame> = Key::new();
    sweep(
        |_| (),
        |rig, ()| {
            let mut frame =
                Frame::with_allocator(&rig.gpu, info(Format::Gray8, 2, 2), &ExportableAllocator)?;
            frame.attach(&KEY, Frame::new(&rig.gpu, rgb())?);
            frame.texture(0, Sampling::Linear)?;
            frame.fill(&rig.stream, WHITE)?;
            #[cfg(unix)]
            frame.export()?;
            Ok(())
        },
    );
}

#[test]
fn pools() {
    let pool = |rig: &Rig| {
        let mut options = PoolOptions::new(2);
        (options.min, options.stream) = (1, Some(Stream::new(&rig.gpu).unwrap()));
        FramePool::with_options(&rig.gpu, rgb(), options).unwrap()
    };
    sweep(pool, |rig, pool| {
        assert_eq!(pool.stats().held, 0);
        pool.deactivate()?;
        pool.activate()?;
        let (mut first, _second) = (pool.acquire()?, pool.try_acquire()?.unwrap());
        first.fill(&rig.stream, WHITE)?;
        drop(first);
        check(&pool.acquire()?, 255)
    });
}

#[test]
fn a_conversion() {
    sweep(
        |rig| (white(rig), rig.frame(info(Format::Bgra, 2, 2))),
        |rig, (source, result)| {
            rig.converter.convert(&rig.stream, &*source, &mut *result)?;
            check(result, 255)
        },
    );
}

#[test]
fn batches_mosaics_and_tensors() {
    let objects = |rig: &Rig| (white(rig), [(); 2].map(|()| rig.frame(info(Format::Rgb, 4, 2))));
    sweep(objects, |rig, (source, [wall, other])| {
        let (source, plain) = (&*source, ConvertOptions::default());
        rig.converter.convert_batch(&rig.stream, [(source, &mut *wall), (source, &mut *other)])?;
        check(other, 255)?;
        let tile = |x| {
            (
                &*other,
                ConvertOptions { target: Some(Rect { x, y: 0, width: 2, height: 2 }), ..plain },
            )
        };
        rig.converter.compose(&rig.stream, [0, 2].map(tile), &mut *wall)?;
        let mut tensor = Tensor::new(
            &rig.gpu,
            TensorInfo { layout: cuda_video::TensorLayout::Nhwc, ..bytes() },
        )?;
        rig.converter.convert_to_tensor(&rig.stream, [&*wall; 2], &mut tensor, &plain)?;
        let mut copy = [0; 24];
        tensor.download(&rig.stream, &mut copy).map(|()| assert_eq!(copy, [255; 24]))?;
        tensor.prefetch(&rig.stream)?;
        tensor.synchronize()?;
        tensor.map_read().map(|map| assert_eq!(map, [255; 24]))
    });
}

#[test]
fn layers_on_v210() {
    let objects =
        |rig: &Rig| (white(rig), [Format::V210, Format::Rgb].map(|it| rig.frame(info(it, 4, 2))));
    sweep(objects, |rig, (source, [canvas, result])| {
        let left = Layer::rectangle(Rect { x: 0, y: 0, width: 2, height: 2 }, [255; 4]);
        rig.converter.compose(&rig.stream, [left, Layer::new(&*source).at(2, 0)], &mut *canvas)?;
        rig.converter.convert(&rig.stream, &*canvas, &mut *result)?;
        check(result, 255)
    });
}

#[test]
fn deinterlacing() {
    let objects = |rig: &Rig| {
        let mut frame = white(rig);
        frame
            .set_tags(Tags { field_order: Some(FieldOrder::TopFirst), ..Tags::default() })
            .unwrap();
        (Arc::new(frame), Deinterlacer::new(&rig.gpu, FieldRate::Field))
    };
    sweep(objects, |rig, (frame, deinterlacer)| {
        deinterlacer.reset();
        deinterlacer.send(&rig.stream, Arc::clone(frame))?;
        deinterlacer.flush(&rig.stream)?;
        (0..2).try_for_each(|_| check(&deinterlacer.receive().unwrap(), 255))
    });
}

#[test]
fn dlpack() {
    sweep_excusing(
        &IN_ORDERED_DROPS,
        |rig| Arc::new(white(rig)),
        |rig, frame| {
            let tensor = dlpack::export_tensor(Tensor::new(&rig.gpu, bytes())?, &rig.stream)?;
            let planes = dlpack::export_planes_read_only(Arc::clone(frame), &rig.stream)?;
            let blank = dlpack::export_planes(Frame::new(&rig.gpu, rgb())?, &rig.stream)?;
            // SAFETY: the exports made the stream wait, and nothing else writes their memory.
            unsafe {
                assert_eq!(
                    dlpack::import_tensor(tensor, bytes(), &rig.stream)?.map_read()?,
                    [0; 24]
                );
                let array = dlpack::export_tensor(Tensor::new(&rig.gpu, bytes())?, &rig.stream)?;
                check(
                    &dlpack::import_pictures(array, None, Tags::default(), &rig.stream)?.frames[1],
                    0,
                )?;
                check(&dlpack::import_planes(blank, rgb(), &rig.stream)?, 0)?;
                check(&*dlpack::import_planes_read_only(planes, rgb(), &rig.stream)?, 255)
            }
        },
    );
}

#[test]
fn semaphores() {
    sweep(white, |rig, frame| {
        let handle = RawSemaphore::Nt(SemaphoreKind::Timeline, std::ptr::dangling_mut());
        // SAFETY: the emulator only records the handle.
        let semaphore =
            unsafe { Semaphore::import_raw(&rig.gpu, handle, rig.gpu.device().uuid()?) }?;
        Handover::new()
            .frame(&mut *frame)
            .signal(&rig.stream, &[(&semaphore, Signal::Value(1))])?;
        Handover::new().frame(&mut *frame).wait(&rig.stream, &[(&semaphore, Wait::Value(2))])?;
        check(frame, 255)
    });
}

#[cfg(unix)]
#[test]
fn sharing() {
    use cuda_video::share::{Publisher, Subscriber};

    let ends = |rig: &Rig| {
        let folder = tempfile::tempdir().unwrap();
        let publisher = Publisher::bind(&rig.gpu, folder.path().join("frames")).unwrap();
        (
            Subscriber::connect(&rig.gpu, folder.path().join("frames")).unwrap(),
            publisher.pool(rgb()).unwrap(),
            publisher,
            folder,
        )
    };
    sweep(ends, |rig, (subscriber, pool, publisher, folder)| {
        let _second = Publisher::bind(&rig.gpu, folder.path().join("second"))?;
        Subscriber::connect(&rig.gpu, folder.path().join("second"))?;
        let mut frame = pool.acquire()?;
        frame.upload(&rig.stream, &[255; 12])?;
        frame.synchronize()?;
        publisher.publish(frame)?;
        check(&*subscriber.receive()?, 255)
    });
}
