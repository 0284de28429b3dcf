//! Frames as buffers, and buffers as frames.

use std::sync::Arc;
use std::time::Duration;

use cuda_video::sys::{CUresult, CUstreamCaptureMode};
use cuda_video::{Context, ContextFlags, Driver, Format, Frame, FramePool, PoolOptions, Stream};
use cuda_video_gst::{
    BufferAllocator, CudaBufferPool, MEMORY_TYPE, caps_from_info, is_cuda_memory,
};
use gst::prelude::*;

use crate::delay::Delay;
use crate::support::{CUDA, Rig, address_of, bytes_of, counting, info};

const WHITE: [u8; 4] = [255; 4];
const CLEAR: [u8; 4] = [0; 4];

fn pool_of_one(rig: &Rig) -> FramePool {
    let options = PoolOptions { allocator: Arc::new(BufferAllocator), ..PoolOptions::new(1) };
    FramePool::with_options(&rig.cuda, info(Format::Rgba, 1024, 1024), options).unwrap()
}

fn is_white(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 255)
}

#[test]
#[ignore = "needs a GPU"]
fn an_appsink_and_appsrc_round_trip_keeps_the_pixels_and_the_pointers() {
    let rig = Rig::new();
    let source =
        "videotestsrc pattern=ball num-buffers=20 ! video/x-raw,format=NV12,width=640,height=360";
    let expected = rig.launch(&format!("{source} ! appsink name=out sync=false"));
    let uploaded =
        rig.launch(&format!("{source} ! cudaupload ! {CUDA} ! appsink name=out sync=false"));
    let (straight, downloading) = (rig.line("identity"), rig.line("cudadownload ! video/x-raw"));
    while let Some(expected) = expected.pull() {
        let (pixels, timestamp) = (
            bytes_of(expected.caps().unwrap(), expected.buffer().unwrap()),
            expected.buffer().unwrap().pts(),
        );
        let sample = uploaded.pull().unwrap();
        let memory = sample.buffer().unwrap().peek_memory(0);
        assert!(is_cuda_memory(memory) && memory.is_type(MEMORY_TYPE));
        let mut map = std::mem::MaybeUninit::uninit();
        // SAFETY: this is how C asks for the device pointer, and the map is ended at once.
        let theirs = unsafe {
            let flags = gst::ffi::GST_MAP_READ | gst::ffi::GST_MAP_FLAG_LAST << 1;
            assert_ne!(gst::ffi::gst_memory_map(memory.as_mut_ptr(), map.as_mut_ptr(), flags), 0);
            let address = map.assume_init().data as u64;
            gst::ffi::gst_memory_unmap(memory.as_mut_ptr(), map.as_mut_ptr());
            address
        };
        let info = cuda_video_gst::info_from_caps(sample.caps().unwrap()).unwrap();
        let imported = rig.cuda.import(sample.buffer_owned().unwrap(), info).unwrap();
        assert_eq!(
            (address_of(&imported, &rig.stream), imported.timestamp()),
            (theirs, timestamp.map(Into::into))
        );

        straight.push(
            &sample.caps_owned().unwrap(),
            &rig.stream.export_read_only(imported.clone()).unwrap(),
        );
        assert_eq!(address_of(&rig.pull(&straight), &rig.stream), theirs);

        let mut ours = Frame::with_allocator(&rig.cuda, info, &BufferAllocator).unwrap();
        ours.copy_from(&rig.stream, &imported).unwrap();
        let address = address_of(&ours, &rig.stream);
        let (caps, buffer) = (caps_from_info(info).unwrap(), rig.stream.export(ours).unwrap());
        straight.push(&caps, &buffer);
        downloading.push(&caps, &buffer);
        let back = rig.pull(&straight);
        assert_eq!((address_of(&back, &rig.stream), back.info()), (address, info));
        assert!(*back.map_read().unwrap() == pixels);
        let downloaded = downloading.pull().unwrap();
        assert!(bytes_of(&caps, downloaded.buffer().unwrap()) == pixels);
        assert_eq!(downloaded.buffer().unwrap().pts(), timestamp);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gstreamer_maps_every_byte_of_an_odd_sized_frame_in_each_format() {
    let rig = Rig::new();
    for &format in Format::ALL {
        let info = info(format, 33, 17);
        let Ok(caps) = caps_from_info(info) else { continue };
        let bytes = counting(info.packed_size());
        let exported = rig.stream.export(rig.frame(info, &bytes));
        if format == Format::V210 {
            assert!(exported.unwrap_err().to_string().contains("cannot map v210"));
            continue;
        }
        let buffer = exported.unwrap();
        assert!(bytes_of(&caps, &buffer) == bytes, "{format}");
        if matches!(format, Format::Nv12 | Format::I420 | Format::Rgb) {
            assert!(bytes_of(&caps, &buffer.copy_deep().unwrap()) == bytes, "a copy of {format}");
        }
    }
}

/// Those versions allocate as later ones do, and start the third plane half a pitch further on.
#[test]
#[ignore = "needs a GPU"]
fn the_planar_buffers_of_gstreamer_1_24_0_to_1_24_3_are_read_and_written() {
    let rig = Rig::new();
    for (format, width) in [(Format::I420, 1920), (Format::Yv12, 1024), (Format::I420P10, 512)] {
        let info = info(format, width, 48);
        let (caps, bytes) = (caps_from_info(info).unwrap(), counting(info.packed_size()));
        let pool = CudaBufferPool::new(&rig.stream, &caps, 0, 0).unwrap();
        pool.set_active(true).unwrap();
        let mut buffer = pool.acquire_buffer(None).unwrap();
        let size = buffer.size();
        let mut meta = buffer.make_mut().meta_mut::<gst_video::VideoMeta>().unwrap();
        // SAFETY: the buffer is ours alone, and the plane's samples stay inside its memory.
        let meta = unsafe { &mut *meta.as_mut_ptr() };
        let pitch = meta.stride[2] as usize;
        meta.offset[2] = meta.offset[1] + pitch * (48 + 1) / 2;
        assert!(meta.offset[2] + 24 * pitch > size);

        let mut frame = rig.cuda.import_mut(buffer, info).unwrap();
        frame.copy_from(&rig.stream, &rig.frame(info, &bytes)).unwrap();
        let buffer = rig.stream.export(frame).unwrap();
        let line = rig.line("cudadownload ! video/x-raw");
        line.push(&caps, &buffer);
        let downloaded = line.pull().unwrap();
        assert!(bytes_of(&caps, downloaded.buffer().unwrap()) == bytes, "{format}");
        assert!(*rig.cuda.import(buffer, info).unwrap().map_read().unwrap() == bytes, "{format}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gstreamer_waits_for_our_write_and_our_next_write_for_its_read() {
    let rig = Rig::new();
    let (pool, delay, ours) =
        (pool_of_one(&rig), Delay::new(&rig.cuda), Stream::new(&rig.cuda).unwrap());
    let (caps, mut seen) =
        (caps_from_info(pool.info()).unwrap(), Frame::new(&rig.cuda, pool.info()).unwrap());
    let mut frame = pool.acquire().unwrap();
    delay.queue(&ours, 50);
    frame.fill(&ours, WHITE).unwrap();
    assert!(is_white(&bytes_of(&caps, &rig.stream.export(frame).unwrap())));

    // As an element does: a read on a stream of its own, of which the memory knows nothing.
    let (frame, theirs) =
        (pool.acquire().unwrap(), cuda_video_gst::CudaStream::new(&rig.cuda).unwrap());
    let address = address_of(&frame, &rig.stream);
    let buffer = rig.stream.export(frame).unwrap();
    delay.queue(&theirs, 50);
    // SAFETY: both frames are that long, with no padding.
    let copy = |planes: &[cuda_video::DevicePlane]| unsafe {
        (rig.cuda.driver().api().cuMemcpyAsync)(
            planes[0].address,
            address,
            pool.info().packed_size(),
            theirs.as_raw(),
        )
    };
    seen.write_on(&theirs, copy).unwrap();
    drop(buffer);
    pool.try_acquire().unwrap().unwrap().fill(&ours, CLEAR).unwrap();
    assert!(is_white(&seen.map_read().unwrap()));
}

#[test]
#[ignore = "needs a GPU"]
fn we_wait_for_gstreamers_write_and_its_next_write_for_our_read() {
    let rig = Rig::new();
    let (info, delay, ours) =
        (info(Format::Rgba, 1024, 1024), Delay::new(&rig.cuda), Stream::new(&rig.cuda).unwrap());
    let pool = CudaBufferPool::new(&rig.stream, &caps_from_info(info).unwrap(), 1, 1).unwrap();
    assert_eq!(**pool.stream(), *rig.stream);
    pool.set_active(true).unwrap();
    let mut seen = Frame::new(&rig.cuda, info).unwrap();
    let write = |colour, milliseconds| {
        let mut frame = rig.cuda.import_mut(pool.acquire_buffer(None).unwrap(), info).unwrap();
        delay.queue(&rig.stream, milliseconds);
        frame.fill(&rig.stream, colour).unwrap();
        rig.stream.export(frame).unwrap()
    };
    drop(write(CLEAR, 0));
    let imported = rig.cuda.import(write(WHITE, 100), info).unwrap();
    delay.queue(&ours, 20);
    seen.copy_from(&ours, &imported).unwrap();
    drop(imported);
    let written = write(CLEAR, 0);
    assert!(!ours.record().unwrap().is_done().unwrap(), "the CPU waited");
    assert!(is_white(&seen.map_read().unwrap()));
    drop(written);
    pool.set_active(false).unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn cudaupload_does_not_overwrite_a_buffer_that_we_are_still_reading() {
    let rig = Rig::new();
    let (info, delay, ours) =
        (info(Format::Rgba, 1024, 1024), Delay::new(&rig.cuda), Stream::new(&rig.cuda).unwrap());
    let (line, mut seen) =
        (rig.line(&format!("cudaupload ! {CUDA}")), Frame::new(&rig.cuda, info).unwrap());
    line.element::<gst::Element>("out").set_property("enable-last-sample", false);
    let mut caps = caps_from_info(info).unwrap();
    caps.make_mut().set_features_simple(None);
    let upload = |value| {
        line.push(&caps, &gst::Buffer::from_slice(vec![value; info.packed_size()]));
        rig.pull(&line)
    };
    // The appsink keeps the buffer that it gave last, and the first as its preroll.
    (0..3).for_each(|_| drop(upload(0)));
    let white = upload(255);
    let address = address_of(&white, &rig.stream);
    delay.queue(&ours, 200);
    seen.copy_from(&ours, &white).unwrap();
    drop(white);
    let reused = (0..4).filter(|_| address_of(&upload(0), &rig.stream) == address).count();
    assert!(reused > 0 && is_white(&seen.map_read().unwrap()));
}

#[test]
#[ignore = "needs a GPU"]
fn a_written_buffer_comes_back_itself() {
    let rig = Rig::new();
    let info = info(Format::I420, 34, 18);
    let (caps, bytes) = (caps_from_info(info).unwrap(), counting(info.packed_size()));
    let pool = CudaBufferPool::new(&rig.stream, &caps, 0, 0).unwrap();
    pool.set_active(true).unwrap();
    let buffer = pool.acquire_buffer(None).unwrap();
    assert!(rig.cuda.import_mut(buffer.clone(), info).unwrap_err().to_string().contains("shared"));

    let identity = buffer.as_ptr();
    let mut frame = rig.cuda.import_mut(buffer, info).unwrap();
    frame.map_overwrite().unwrap().copy_from_slice(&bytes);
    frame.set_timestamp(Some(Duration::from_millis(40)));
    let buffer = rig.stream.export(frame).unwrap();
    assert_eq!(
        (buffer.as_ptr(), buffer.pts()),
        (identity, Some(gst::ClockTime::from_mseconds(40)))
    );
    assert_eq!(bytes_of(&caps, &buffer), bytes);
    pool.set_active(false).unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_cross_is_refused_with_the_cure() {
    let rig = Rig::new();
    let (rgba, i420) = (info(Format::Rgba, 128, 2), info(Format::I420, 640, 2));
    let shared = Arc::new(rig.frame(rgba, &[0; 1024]));
    let mut read_only = rig.stream.export_read_only(Arc::clone(&shared)).unwrap();
    assert!(read_only.make_mut().peek_memory(0).flags().contains(gst::MemoryFlags::READONLY));
    for (refusal, cause) in [
        (rig.stream.export(Frame::new(&rig.cuda, i420).unwrap()).unwrap_err(), "BufferAllocator"),
        (
            rig.stream
                .export(Frame::new(&rig.cuda, info(Format::Nv12, 1920, 1080)).unwrap())
                .unwrap_err(),
            "BufferAllocator",
        ),
        (rig.cuda.import(gst::Buffer::with_size(1024).unwrap(), rgba).unwrap_err(), "cudaupload"),
        (rig.cuda.import(read_only.clone(), i420).unwrap_err(), "holds 128x2 RGBA, not 640x2 I420"),
        (rig.cuda.import_mut(read_only, rgba).unwrap_err(), ""),
    ] {
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
    assert_eq!(Arc::strong_count(&shared), 1);
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffers_flags_give_the_field_order_that_its_caps_leave_open() {
    use cuda_video::FieldOrder::{BottomFirst, TopFirst};
    use gst_video::VideoBufferFlags as Flags;
    use gst_video::prelude::*;

    let rig = Rig::new();
    for (mode, flags, order) in [
        ("interleaved", Flags::empty(), Some(BottomFirst)),
        ("interleaved", Flags::TFF, Some(TopFirst)),
        ("interleaved,field-order=top-field-first", Flags::empty(), Some(TopFirst)),
        ("mixed", Flags::INTERLACED | Flags::TFF, Some(TopFirst)),
        ("mixed", Flags::empty(), None),
    ] {
        let caps: gst::Caps =
            format!("{CUDA},format=RGBA,width=1,height=2,interlace-mode={mode}").parse().unwrap();
        let mut buffer = rig.stream.export(rig.frame(info(Format::Rgba, 1, 2), &[0; 8])).unwrap();
        buffer.make_mut().set_video_flags(flags);
        let frame =
            rig.cuda.import(buffer, cuda_video_gst::info_from_caps(&caps).unwrap()).unwrap();
        assert_eq!(frame.info().tags().field_order, order, "{mode}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_frame_that_comes_back_during_a_capture_is_recycled_after_it() {
    let rig = rig_for_captures();
    let pool = pool_of_one(&rig);
    drop(rig.stream.export(pool.acquire().unwrap()).unwrap());
    let buffer = rig.stream.export(pool.try_acquire().unwrap().unwrap()).unwrap();
    while_capturing(&rig, || {
        drop(buffer);
        assert!(pool.try_acquire().unwrap().is_none());
    });
    pool.acquire_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn memory_that_gstreamer_frees_during_a_capture_waits_for_our_read() {
    let rig = rig_for_captures();
    let (pool, delay, ours) =
        (pool_of_one(&rig), Delay::new(&rig.cuda), Stream::new(&rig.cuda).unwrap());
    let mut seen = Frame::new(&rig.cuda, pool.info()).unwrap();
    let buffer = rig.stream.export(pool.acquire().unwrap()).unwrap();
    // A map settles the memory, so GStreamer will not drain the stream itself.
    bytes_of(&caps_from_info(pool.info()).unwrap(), &buffer);
    let imported = rig.cuda.import(buffer.clone(), pool.info()).unwrap();
    delay.queue(&ours, 200);
    seen.copy_from(&ours, &imported).unwrap();
    let read = ours.record().unwrap();
    drop(imported);
    while_capturing(&rig, || {
        assert!(!read.is_done().unwrap());
        drop(buffer);
        // The event follows the copy at once, and the delay is a hundred times as long as this.
        std::thread::sleep(Duration::from_millis(2));
        assert!(read.is_done().unwrap());
    });
    pool.acquire_timeout(Duration::from_secs(60)).unwrap();
}

/// A capture bars the default stream to every test that shares the context.
fn rig_for_captures() -> Rig {
    let device = Driver::load().unwrap().device(0).unwrap();
    Rig::on(&Context::new(&device, ContextFlags::empty()).unwrap())
}

/// Runs `body` while one of GStreamer's streams is captured, and fails if that spoils the capture.
fn while_capturing(rig: &Rig, body: impl FnOnce()) {
    let (cuda, mut graph) = (rig.cuda.driver().api(), std::ptr::null_mut());
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the stream is alive, and the graph is destroyed unused.
    let statuses = rig.cuda.with_pushed(|| unsafe {
        let begun = (cuda.cuStreamBeginCapture_v2)(rig.stream.as_raw(), mode);
        body();
        [
            begun,
            (cuda.cuStreamEndCapture)(rig.stream.as_raw(), &mut graph),
            (cuda.cuGraphDestroy)(graph),
        ]
    });
    assert_eq!(statuses.unwrap(), [CUresult::CUDA_SUCCESS; 3]);
}
