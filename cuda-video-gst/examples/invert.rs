//! The smallest element that runs its own kernel on CUDA memory: `cudainvert` makes a negative, in place.
//!
//! To ship it as a plugin, move the element to a `cdylib` and call `register` from `gst::plugin_define!`.

use std::sync::{LazyLock, Mutex};

use anyhow::{Context as _, Result};
use cuda_video::{Compiler, Kernel, Module, Source};
use cuda_video_gst::{CAPS_FEATURE, CudaContext, CudaStream, info_from_caps};
use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use gst_base::subclass::prelude::*;

const KERNEL: &str = r#"
#include <cuda_video.cuh>

extern "C" __global__ void invert(cuda_video::Frame frame) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= frame.width || y >= frame.height) return;
    unsigned char* pixel = frame.planes[0].row<unsigned char>(y) + 4 * x;
    for (int channel = 0; channel < 3; channel++) pixel[channel] = 255 - pixel[channel];
}
"#;

/// The kernel, loaded in the context that the buffers are in.
struct Loaded {
    cuda: CudaContext,
    stream: CudaStream,
    kernel: Kernel,
}

impl Loaded {
    fn new(cuda: CudaContext) -> Result<Self> {
        let source = Source { code: KERNEL, ..Source::default() };
        let cubin = Compiler::load()?.compile_cubin(source, cuda.device())?;
        let kernel = Module::from_cubin(&cuda, &cubin)?.kernel("invert")?;
        Ok(Self { stream: CudaStream::new(&cuda)?, kernel, cuda })
    }
}

#[derive(Default)]
struct Invert(Mutex<Option<Loaded>>);

impl Invert {
    fn process(&self, mut buffer: gst::Buffer) -> Result<gst::Buffer> {
        let (mut loaded, cuda) = (self.0.lock().unwrap(), CudaContext::of(&buffer)?);
        let Loaded { cuda, stream, kernel } = match &mut *loaded {
            Some(loaded) if loaded.cuda == cuda => loaded,
            stale => stale.insert(Loaded::new(cuda)?),
        };
        // After a `tee`, other branches have the same pixels.
        if !(buffer.is_writable() && buffer.is_all_memory_writable()) {
            buffer = buffer.copy_deep()?;
        }
        let caps = self.obj().sink_pad().current_caps().context("there are no caps")?;
        let info = info_from_caps(&caps)?;

        let mut frame = cuda.import_mut(buffer, info)?;
        let grid = [info.width().div_ceil(32), info.height().div_ceil(8), 1];
        // SAFETY: the kernel takes one frame, which the caps say is RGBA, and stays inside it.
        unsafe { kernel.launch(grid, [32, 8, 1]).write(&mut frame).queue(stream) }?;
        // The kernel waits for the elements before this one, and those after it wait for the kernel.
        Ok(stream.export(frame)?)
    }
}

impl BaseTransformImpl for Invert {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    /// In place of `transform_ip`, which only lends the buffer: a frame has to own its memory.
    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(buffer) = self.take_queued_buffer() else {
            return Ok(GenerateOutputSuccess::NoOutput);
        };
        self.process(buffer).map(GenerateOutputSuccess::Buffer).map_err(|error| {
            gst::element_imp_error!(self, gst::StreamError::Failed, ("{error:#}"));
            gst::FlowError::Error
        })
    }
}

impl ElementImpl for Invert {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let (class, author) = ("Filter/Effect/Video", "The cuda-video project");
            gst::subclass::ElementMetadata::new("Invert", class, "Makes a negative", author)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            let caps = gst_video::VideoCapsBuilder::new().features([CAPS_FEATURE]);
            let caps = caps.format(gst_video::VideoFormat::Rgba).build();
            [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(
                |(name, side)| {
                    gst::PadTemplate::new(name, side, gst::PadPresence::Always, &caps).unwrap()
                },
            )
        });
        &*TEMPLATES
    }
}

impl GstObjectImpl for Invert {}

impl ObjectImpl for Invert {}

#[glib::object_subclass]
impl ObjectSubclass for Invert {
    const NAME: &'static str = "CudaInvert";
    type Type = InvertElement;
    type ParentType = gst_base::BaseTransform;
}

glib::wrapper! {
    struct InvertElement(ObjectSubclass<Invert>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

fn register(plugin: Option<&gst::Plugin>) -> Result<(), glib::BoolError> {
    gst::Element::register(plugin, "cudainvert", gst::Rank::NONE, InvertElement::static_type())
}

/// Red becomes cyan in a shared buffer, and red again in one of the element's own.
fn main() -> Result<()> {
    gst::init()?;
    register(None)?;
    let sink = "cudadownload ! video/x-raw ! appsink sync=false";
    let pipeline = gst::parse::launch(&format!(
        "videotestsrc pattern=red num-buffers=10 ! video/x-raw,format=RGBA,width=1024,height=570 \
         ! cudaupload ! tee name=split \
         split. ! queue ! {sink} name=untouched \
         split. ! queue ! cudainvert ! {sink} name=once \
         split. ! queue ! cudainvert ! cudainvert ! {sink} name=twice"
    ))?;
    let pipeline: gst::Bin = pipeline.downcast().unwrap();
    pipeline.set_state(gst::State::Playing)?;

    let (red, cyan) = ([255, 0, 0, 255], [0, 255, 255, 255]);
    for (name, colour) in [("once", cyan), ("twice", red), ("untouched", red)] {
        let sink: gst_app::AppSink = pipeline.by_name(name).and_downcast().unwrap();
        for _ in 0..10 {
            let sample = sink.try_pull_sample(gst::ClockTime::from_seconds(10));
            let error = || pipeline.bus()?.pop_filtered(&[gst::MessageType::Error]);
            let sample = sample.with_context(|| format!("no frame came: {:?}", error()))?;
            let pixels = sample.buffer().unwrap().map_readable()?;
            assert!(pixels.chunks(4).all(|pixel| pixel == colour), "{name}");
        }
    }
    println!("cudainvert turned red to cyan, and back");
    pipeline.set_state(gst::State::Null)?;
    Ok(())
}
