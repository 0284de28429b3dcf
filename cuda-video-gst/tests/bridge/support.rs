//! A context for the tests, and pipelines that frames go in and out of.

use cuda_video::{Context, Format, Frame, VideoInfo};
use cuda_video_gst::{BufferAllocator, CudaContext, CudaStream, caps_from_info, info_from_caps};
use gst::prelude::*;
use gst_app::{AppSink, AppSrc};

pub(crate) const CUDA: &str = "video/x-raw(memory:CUDAMemory)";

pub(crate) fn start() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    gst::init().unwrap();
    REGISTERED.call_once(|| cuda_video_gst::register().unwrap());
}

pub(crate) fn info(format: Format, width: u32, height: u32) -> VideoInfo {
    VideoInfo::new(format, width, height).unwrap()
}

pub(crate) fn address_of(frame: &Frame, stream: &CudaStream) -> u64 {
    frame.read_on(stream, |planes| planes[0].address).unwrap()
}

pub(crate) struct Rig {
    pub(crate) cuda: CudaContext,
    pub(crate) stream: CudaStream,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::on(&Context::primary(0).unwrap())
    }

    pub(crate) fn on(context: &Context) -> Self {
        start();
        let cuda = CudaContext::new(context).unwrap();
        Self { stream: CudaStream::new(&cuda).unwrap(), cuda }
    }

    pub(crate) fn frame(&self, info: VideoInfo, bytes: &[u8]) -> Frame {
        let mut frame = Frame::with_allocator(&self.cuda, info, &BufferAllocator).unwrap();
        frame.upload(&self.stream, bytes).unwrap();
        frame
    }

    pub(crate) fn launch(&self, description: &str) -> Pipeline {
        Pipeline::launch(description, Some(&self.cuda))
    }

    /// An appsrc, `middle`, and an appsink.
    pub(crate) fn line(&self, middle: &str) -> Pipeline {
        self.launch(&format!("appsrc name=in format=time ! {middle} ! appsink name=out sync=false"))
    }

    pub(crate) fn push(&self, pipeline: &Pipeline, frame: Frame) {
        let caps = caps_from_info(frame.info()).unwrap();
        pipeline.push(&caps, &self.stream.export(frame).unwrap());
    }

    pub(crate) fn pull(&self, pipeline: &Pipeline) -> cuda_video::ReadOnlyFrame {
        let sample = pipeline.pull().unwrap();
        let info = info_from_caps(sample.caps().unwrap()).unwrap();
        self.cuda.import(sample.buffer_owned().unwrap(), info).unwrap()
    }
}

pub(crate) struct Pipeline(pub(crate) gst::Bin);

impl Pipeline {
    pub(crate) fn launch(description: &str, cuda: Option<&CudaContext>) -> Self {
        start();
        let pipeline = Self(gst::parse::launch(description).unwrap().downcast().unwrap());
        cuda.inspect(|cuda| pipeline.0.set_context(&cuda.to_gst_context()));
        pipeline.0.set_state(gst::State::Playing).unwrap();
        pipeline
    }

    pub(crate) fn element<T: IsA<gst::Element>>(&self, name: &str) -> T {
        self.0.by_name(name).and_downcast().unwrap()
    }

    pub(crate) fn push(&self, caps: &gst::Caps, buffer: &gst::Buffer) {
        let sample = gst::Sample::builder().caps(caps).buffer(buffer).build();
        self.element::<AppSrc>("in").push_sample(&sample).unwrap();
    }

    /// None at the end of the stream.
    #[track_caller]
    pub(crate) fn pull(&self) -> Option<gst::Sample> {
        let sink: AppSink = self.element("out");
        let sample = sink.try_pull_sample(gst::ClockTime::from_seconds(10));
        assert!(sample.is_some() || sink.is_eos(), "nothing came: {:?}", self.complaint());
        sample
    }

    /// The first error or warning.
    pub(crate) fn complaint(&self) -> Option<String> {
        let kinds = [gst::MessageType::Error, gst::MessageType::Warning];
        let message = self.0.bus()?.timed_pop_filtered(gst::ClockTime::from_seconds(5), &kinds)?;
        match message.view() {
            gst::MessageView::Error(error) => Some(error.to_string()),
            gst::MessageView::Warning(warning) => Some(warning.to_string()),
            _ => None,
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.0.set_state(gst::State::Null).unwrap();
    }
}

/// A sample's pixels with no padding, through GStreamer's own map.
pub(crate) fn bytes_of(caps: &gst::CapsRef, buffer: &gst::BufferRef) -> Vec<u8> {
    use gst_video::prelude::*;

    let packed = cuda_video::Layout::packed(info_from_caps(caps).unwrap());
    let video = gst_video::VideoInfo::from_caps(caps).unwrap();
    let mapped = gst_video::VideoFrameRef::from_buffer_ref_readable(buffer, &video).unwrap();
    let planes = packed.planes().iter().zip(mapped.plane_stride()).zip(0..);
    let rows = planes.flat_map(|((plane, &pitch), index)| {
        let rows = mapped.plane_data(index).unwrap().chunks(pitch as usize).take(plane.rows);
        rows.flat_map(|row| &row[..plane.row_bytes])
    });
    rows.copied().collect()
}

pub(crate) fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}
