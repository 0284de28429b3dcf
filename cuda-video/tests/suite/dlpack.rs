//! DLPack. The other side is played by the `dlpark` crate and bare driver calls.

use std::sync::Arc;

use cuda_video::dlpack::{self, Dlpack};
use cuda_video::emulator::Config;
use cuda_video::sys::CUresult;
use cuda_video::{
    DataType, ErrorKind, Format, Frame, FramePool, Stream, Tags, Tensor, TensorInfo, TensorLayout,
};
use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice};

use crate::support::{
    Delay, Rig, assert_all, info, numbered, on_emulator, with_emulated_rig, with_rig,
};

fn address_of(exported: &Dlpack) -> u64 {
    exported.validate().unwrap().data_ptr() as u64
}

/// Copies the start of an export to `frame`'s first row, as a consumer that knows nothing of fences.
pub(crate) fn consume(rig: &Rig, exported: &Dlpack, stream: &Stream, frame: &mut Frame) {
    // SAFETY: both have that many bytes, and the export's are ready on this stream.
    let copy = |planes: &[cuda_video::DevicePlane]| unsafe {
        (rig.gpu.driver().api().cuMemcpyAsync)(
            planes[0].address,
            address_of(exported),
            planes[0].row_bytes,
            stream.as_raw(),
        )
    };
    assert_eq!(frame.write_on(stream, copy).unwrap(), CUresult::CUDA_SUCCESS);
}

/// What a producer would export of `frame`'s bytes from `offset` on.
fn foreign(
    frame: &Arc<Frame>,
    stream: &Stream,
    offset: u64,
    shape: &[i64],
    strides: &[i64],
) -> Dlpack {
    let address = frame.read_on(stream, |planes| planes[0].address).unwrap();
    let mut exported =
        dlpark::metadata::Dynamic::new(shape, strides).initialize(Arc::clone(frame)).unwrap();
    exported
        .set_data(address as _)
        .set_byte_offset(offset)
        .set_device(DLDevice::cuda(0))
        .set_dtype(DLDataType::U8);
    // SAFETY: the frame keeps the memory alive.
    unsafe { exported.finish() }
}

#[test]
fn exports_describe_their_memory() {
    with_rig(|rig| {
        let describe = |exported: &Dlpack| {
            let tensor = exported.validate_export().unwrap();
            assert_eq!((tensor.device(), tensor.byte_offset()), (DLDevice::cuda(0), 0));
            (tensor.shape().to_vec(), tensor.strides().unwrap().to_vec(), tensor.dtype())
        };
        let halves = TensorInfo {
            data_type: DataType::F16,
            layout: TensorLayout::Nhwc,
            ..TensorInfo::new(2, 5, 4)
        };
        let tensor = Tensor::new(&rig.gpu, halves).unwrap();
        let address = tensor.read_on(&rig.stream, |address| address).unwrap();
        let exported = dlpack::export_tensor(tensor, &rig.stream).unwrap();
        let half = DLDataType::scalar(DLDataTypeCode::FLOAT, 16);
        assert_eq!(describe(&exported), (vec![2, 4, 5, 3], vec![60, 15, 3, 1], half));
        assert_eq!((address_of(&exported), exported.flags()), (address, DlpackFlags::empty()));

        let planes = |format| -> Vec<_> {
            dlpack::export_planes(rig.frame(info(format, 5, 3)), &rig.stream)
                .unwrap()
                .iter()
                .map(describe)
                .collect()
        };
        let (bytes, words) = (DLDataType::U8, DLDataType::U16);
        assert_eq!(
            planes(Format::P010),
            [(vec![3, 5], vec![64, 1], words), (vec![2, 3, 2], vec![64, 2, 1], words)]
        );
        assert_eq!(planes(Format::Rgb), [(vec![3, 5, 3], vec![128, 3, 1], bytes)]);
        assert_eq!(planes(Format::Yuy2), [(vec![3, 3, 4], vec![128, 4, 1], bytes)]);
        assert_eq!(planes(Format::Rgb10A2), [(vec![3, 5], vec![32, 1], DLDataType::U32)]);
    });
}

#[test]
fn the_consumer_waits_for_our_write_and_our_next_write_for_its_read() {
    with_rig(|rig| {
        let (row, delay) = (info(Format::Gray8, 4096, 1), Delay::new(&rig.gpu));
        let (pool, [first, consumer, second]) =
            (FramePool::new(&rig.gpu, row, 1).unwrap(), rig.streams());
        let (mut frame, mut seen) = (pool.acquire().unwrap(), rig.frame(row));
        delay.queue(&first, 50);
        frame.fill(&first, [255; 4]).unwrap();

        let exported = dlpack::export_planes(frame, &consumer).unwrap();
        delay.queue(&consumer, 20);
        consume(rig, &exported[0], &consumer, &mut seen);
        assert!(pool.try_acquire().unwrap().is_none());
        drop(exported);
        pool.acquire().unwrap().fill(&second, [0, 0, 0, 255]).unwrap();
        assert_all(&seen, 255);
    });
}

#[test]
fn a_shared_export_is_read_only_and_outlives_our_reference() {
    with_rig(|rig| {
        let ([consumer], mut seen) = (rig.streams(), rig.frame(info(Format::Gray8, 48, 1)));
        let bytes = TensorInfo { data_type: DataType::U8, ..TensorInfo::new(1, 4, 4) };
        let mut tensor = Arc::new(Tensor::new(&rig.gpu, bytes).unwrap());
        drop(dlpack::export_tensor_read_only(Arc::clone(&tensor), &consumer).unwrap());
        let white = rig.frame_of(info(Format::Rgb, 4, 4), &[255; 48]);
        let ours = Arc::get_mut(&mut tensor).unwrap();
        rig.converter.convert_to_tensor(&rig.stream, [&white], ours, &Default::default()).unwrap();

        let exported = dlpack::export_tensor_read_only(Arc::clone(&tensor), &consumer).unwrap();
        assert_eq!(exported.flags(), DlpackFlags::READ_ONLY);
        drop(tensor);
        consume(rig, &exported, &consumer, &mut seen);
        // SAFETY: it is refused.
        let refusal = unsafe { dlpack::import_tensor(exported, bytes, &consumer) }.unwrap_err();
        assert!(refusal.to_string().contains("read-only"));
        assert_all(&seen, 255);
    });
}

#[test]
fn every_format_comes_back_through_an_import() {
    with_rig(|rig| {
        let [between] = rig.streams();
        for (number, &format) in (0..).zip(Format::ALL) {
            let info = info(format, 7, 3);
            let bytes = numbered(number, info.packed_size());
            let planes = dlpack::export_planes(rig.frame_of(info, &bytes), &between).unwrap();
            // SAFETY: the export made the stream wait, and has the memory to itself.
            let frame = unsafe { dlpack::import_planes(planes, info, &between) }.unwrap();
            assert_eq!(*frame.map_read().unwrap(), bytes, "{format}");
        }
    });
}

#[test]
fn an_import_writes_the_producers_memory_before_its_deleter_runs() {
    with_rig(|rig| {
        let ([theirs, ours], delay) = (rig.streams(), Delay::new(&rig.gpu));
        let (memory, white) = (
            Arc::new(rig.frame(info(Format::Gray8, 48, 1))),
            rig.frame_of(info(Format::Rgb, 4, 4), &[255; 48]),
        );
        let exported = foreign(&memory, &theirs, 0, &[1, 3, 4, 4], &[999, 16, 4, 1]);
        let bytes = TensorInfo { data_type: DataType::U8, ..TensorInfo::new(1, 4, 4) };
        // SAFETY: `memory` is left alone until the tensor is dropped.
        let mut tensor = unsafe { dlpack::import_tensor(exported, bytes, &theirs) }.unwrap();
        delay.queue(&ours, 50);
        rig.converter.convert_to_tensor(&ours, [&white], &mut tensor, &Default::default()).unwrap();
        assert_eq!(Arc::strong_count(&memory), 2);
        drop(tensor);
        assert_all(&Arc::into_inner(memory).unwrap(), 255);
    });
}

#[test]
fn an_import_follows_offsets_and_strides_or_says_why_not() {
    with_rig(|rig| {
        let memory = Arc::new(rig.frame_of(info(Format::Gray8, 16, 1), &Vec::from_iter(0..16)));
        let import = |format, shape: &[i64], strides: &[i64]| {
            let plane = foreign(&memory, &rig.stream, 1, shape, strides);
            // SAFETY: nothing writes the memory.
            unsafe { dlpack::import_planes_read_only(vec![plane], info(format, 2, 2), &rig.stream) }
        };
        for (shape, strides) in [(&[2, 2][..], &[5, 1][..]), (&[2, 2, 1], &[5, 1, 7])] {
            assert_eq!(
                *import(Format::Gray8, shape, strides).unwrap().map_read().unwrap(),
                [1, 2, 6, 7]
            );
        }
        for (format, shape, strides, cause) in [
            (Format::Gray8, &[2, 3][..], &[3, 1][..], "has the shape [2, 3], not [2, 2]"),
            (Format::Gray8, &[2, 2], &[1, 2], "has the strides [1, 2]"),
            (Format::Gray8, &[2, 2], &[-2, 1], "has the strides [-2, 1]"),
            (Format::Gray8, &[2, 2], &[0, 1], "less than its row"),
            (Format::Gray8, &[2, 2], &[1 << 30, 1], "there are"),
            (Format::Gray16, &[2, 2], &[2, 1], "holds uint8, not uint16"),
            (Format::Nv12, &[2, 2], &[2, 1], "has 2 planes, not 1"),
        ] {
            let refusal = import(format, shape, strides).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
            assert!(refusal.to_string().contains(cause), "{refusal}");
        }
        assert_eq!(Arc::strong_count(&memory), 1);
    });
}

#[test]
fn a_deleter_that_cannot_fence_the_consumer_waits_for_it() {
    with_emulated_rig(|rig, emulator| {
        let ([consumer], gray) = (rig.streams(), info(Format::Gray8, 2, 1));
        let (pool, mut seen) = (FramePool::new(&rig.gpu, gray, 1).unwrap(), rig.frame(gray));
        for call in ["cuCtxPushCurrent_v2", "cuStreamIsCapturing", "cuEventRecord"] {
            let mut frame = pool.acquire().unwrap();
            frame.upload(&rig.stream, &[1; 2]).unwrap();
            let planes = dlpack::export_planes(frame, &consumer).unwrap();
            consume(rig, &planes[0], &consumer, &mut seen);
            emulator.fail_call(Some(call), 0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
            drop(planes);
            pool.try_acquire().unwrap().unwrap().upload(&rig.stream, &[2; 2]).unwrap();
            assert_all(&seen, 1);
        }
    });
}

#[test]
fn an_array_of_pictures_is_read_by_its_strides_or_refused() {
    with_rig(|rig| {
        let memory = Arc::new(rig.frame_of(info(Format::Gray8, 64, 1), &Vec::from_iter(0..64)));
        let import = |format, shape: &[i64], strides: &[i64]| {
            let array = foreign(&memory, &rig.stream, 0, shape, strides);
            // SAFETY: nothing writes the memory.
            unsafe { dlpack::import_pictures(array, format, Tags::default(), &rig.stream) }
        };
        let (nv12, i420) = (Some(Format::Nv12), Some(Format::I420));
        for (given, shape, strides, format, batch, last) in [
            (None, &[2, 1, 3][..], &[4, 3, 1][..], Format::Rgb, &[][..], &[0, 1, 2, 4, 5, 6][..]),
            (None, &[3, 1, 2], &[1, 99, 3], Format::Rgb, &[], &[0, 1, 2, 3, 4, 5]),
            (None, &[2, 3, 1, 2], &[20, 5, 2, 1], Format::Rgbp, &[2], &[20, 21, 25, 26, 30, 31]),
            (None, &[2, 3, 1, 1, 4], &[30, 0, 4, 4, 1], Format::Rgba, &[2, 3], &[30, 31, 32, 33]),
            (Some(Format::Gray8), &[2, 1, 3], &[4, 3, 1], Format::Gray8, &[2], &[4, 5, 6]),
            (Some(Format::Gray8), &[2, 2, 1], &[4, 1, 1], Format::Gray8, &[], &[0, 1, 4, 5]),
            (Some(Format::Bgr), &[3, 1, 2], &[2, 2, 1], Format::Rgbp, &[], &[4, 5, 2, 3, 0, 1]),
            (None, &[4, 1, 2], &[2, 2, 1], Format::Gbra, &[], &[2, 3, 4, 5, 0, 1, 6, 7]),
            (
                Some(Format::Yuy2),
                &[2, 2, 2],
                &[8, 2, 1],
                Format::Yuy2,
                &[],
                &[0, 1, 2, 3, 8, 9, 10, 11],
            ),
            (nv12, &[3, 2], &[10, 1], Format::Nv12, &[], &[0, 1, 10, 11, 20, 21]),
            (i420, &[2, 3, 2], &[6, 2, 1], Format::I420, &[2], &[6, 7, 8, 9, 10, 11]),
        ] {
            let found = import(given, shape, strides).unwrap();
            let frame = found.frames.last().unwrap();
            assert_eq!((frame.info().format(), &found.batch_shape[..]), (format, batch));
            assert_eq!(&*frame.map_read().unwrap(), last);
        }
        for (format, shape, strides, cause) in [
            (None, &[3, 2, 3][..], &[6, 3, 1][..], "first or last"),
            (None, &[2, 2, 2], &[4, 2, 1], "no RGB or RGBA pictures"),
            (None, &[2, 2, 3], &[12, 6, 1], "make it contiguous"),
            (None, &[2, 2, 3], &[6, 3, -1], "runs backwards"),
            (None, &[0, 2, 2, 3], &[12, 6, 3, 1], "is empty"),
            (None, &[2, 2, 3], &[1 << 30, 3, 1], "there are"),
            (nv12, &[4, 2], &[2, 1], "no NV12 pictures"),
            (i420, &[3, 2], &[4, 1], "no I420 pictures"),
            (Some(Format::P010), &[3, 2], &[2, 1], "it is uint8"),
        ] {
            let refusal = import(format, shape, strides).unwrap_err();
            assert!(refusal.to_string().contains(cause), "{refusal}");
        }
    });
}

/// On streams that share nothing, a raw copy reads a frame between our two writes of it.
fn order_by_the_whole_context(rig: &Rig, delay: impl Fn(&Stream)) {
    let row = info(Format::Gray8, 48, 1);
    let (memory, mut seen, [unknown]) = (Arc::new(rig.frame(row)), rig.frame(row), rig.streams());
    let array = foreign(&memory, &rig.stream, 0, &[48], &[1]);
    let api = rig.gpu.driver().api();
    let fill = |value| {
        // SAFETY: the frame has that many bytes, and the calls under test order this against the copy.
        let fill =
            || unsafe { (api.cuMemsetD8Async)(address_of(&array), value, 48, rig.stream.as_raw()) };
        assert_eq!(rig.gpu.with_pushed(fill).unwrap(), CUresult::CUDA_SUCCESS);
    };
    delay(&rig.stream);
    fill(1);
    rig.stream.precede_context().unwrap();
    consume(rig, &array, &unknown, &mut seen);
    assert_all(&seen, 1);

    delay(&unknown);
    consume(rig, &array, &unknown, &mut seen);
    rig.stream.follow_context().unwrap();
    fill(2);
    rig.stream.synchronize().unwrap();
    assert_all(&seen, 1);
}

#[test]
fn a_stream_precedes_and_follows_streams_that_it_does_not_know() {
    with_rig(|rig| {
        let delay = Delay::new(&rig.gpu);
        order_by_the_whole_context(rig, |stream| delay.queue(stream, 50));
    });
    let before_555 =
        Config { missing_exports: vec!["cuCtxRecordEvent", "cuCtxWaitEvent"], ..Config::default() };
    on_emulator(before_555, |driver, _| {
        order_by_the_whole_context(&Rig::new(&driver.device(0).unwrap()), |_| ())
    });
}
