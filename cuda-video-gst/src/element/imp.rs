//! The element's life in a pipeline.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cuda_video::{ConvertOptions, Converter, Error, Rotation};
use gst::ffi::{GST_MAP_READ, GST_MAP_READWRITE};
use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::{
    GenerateOutputSuccess, InputBuffer, PrepareOutputBufferSuccess,
};
use gst_base::subclass::prelude::*;

use super::negotiation;
use super::plan::Plan;
use super::settings::Settings;
use crate::{CudaBufferPool, CudaContext, CudaStream, ElementContext, invalid};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("cudavideoconvertscale", gst::DebugColorFlags::empty(), None)
});

#[derive(Default)]
pub(crate) struct ConvertScale {
    settings: Mutex<Settings>,
    context: ElementContext,
    task: Mutex<Task>,
    /// Set between the element's `start` and `stop`.
    worker: Mutex<Option<Worker>>,
}

/// The settings and the plan that are in effect. Changed only by the streaming thread, between buffers.
#[derive(Clone, Copy, Default)]
struct Task {
    settings: Settings,
    /// `None` before negotiation, and for caps that can be passed through but not converted.
    plan: Option<Plan>,
}

impl Task {
    fn is_idle(&self) -> bool {
        let is_upright = self.settings.orientation() == (Rotation::None, None);
        self.plan.map_or(is_upright, |plan| plan.options(&self.settings).is_none())
    }
}

struct Worker {
    converter: Converter,
    /// The stream of the pool that the output buffers come from.
    stream: CudaStream,
}

impl Worker {
    fn new(cuda: &CudaContext) -> Result<Self, Error> {
        Ok(Self { converter: Converter::new(cuda), stream: CudaStream::new(cuda)? })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ConvertScale {
    fn settings(&self) -> Settings {
        *lock(&self.settings)
    }

    /// Puts the properties into effect.
    fn take_settings(&self) {
        let before = *lock(&self.task);
        let after = Task { settings: self.settings(), ..before };
        *lock(&self.task) = after;
        let is_new_size = before.settings.is_on_its_side() != after.settings.is_on_its_side();
        if is_new_size || before.is_idle() != after.is_idle() {
            // Either may change whose pool each side needs.
            self.obj().set_passthrough(after.is_idle());
            self.obj().reconfigure_src();
            self.obj().reconfigure_sink();
        }
    }

    fn with_worker<T>(
        &self,
        work: impl FnOnce(&mut Worker) -> Result<T, Error>,
    ) -> Result<T, Error> {
        work(lock(&self.worker).as_mut().ok_or_else(|| invalid("the element has not started"))?)
    }

    /// Switches to the context of an incoming buffer, such as one from an appsrc. Fails if `cuda-device-id` names
    /// another GPU.
    fn follow(&self, buffer: &gst::BufferRef) -> Result<(), Error> {
        if self.with_worker(|worker| worker.stream.cuda.holds(buffer))? {
            return Ok(());
        }
        let cuda = CudaContext::of(buffer)?;
        let (theirs, ours) = (cuda.device().ordinal(), self.settings().device);
        if let Some(ours) = ours.filter(|&ours| ours != theirs) {
            return Err(invalid(format!(
                "the buffer is on GPU {theirs}, and cuda-device-id is {ours}"
            )));
        }
        *lock(&self.worker) = Some(Worker::new(&cuda)?);
        self.context.replace(Some(cuda));
        self.obj().reconfigure_src();
        Ok(())
    }

    fn convert(
        &self,
        input: gst::Buffer,
        output: gst::Buffer,
        plan: &Plan,
        options: &ConvertOptions,
    ) -> Result<gst::Buffer, Error> {
        self.with_worker(|Worker { converter, stream }| {
            // SAFETY: both frames end here, and are used only on that stream.
            let (source, mut result) = unsafe {
                (
                    stream.cuda.frame_in(input, plan.from, GST_MAP_READ, Some(stream))?,
                    stream.cuda.frame_in(output, plan.to, GST_MAP_READWRITE, Some(stream))?,
                )
            };
            converter.convert_with(stream, &source, &mut result, options)?;
            stream.export(result)
        })
    }

    fn fail(&self, error: Error) -> gst::FlowError {
        gst::element_imp_error!(self, gst::StreamError::Failed, ("{error}"));
        gst::FlowError::Error
    }
}

fn loggable(error: Error) -> gst::LoggableError {
    gst::loggable_error!(CAT, "{error}")
}

#[glib::object_subclass]
impl ObjectSubclass for ConvertScale {
    const NAME: &'static str = "GstCudaVideoConvertScale";
    type Type = super::ConvertScale;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for ConvertScale {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, property: &glib::ParamSpec) {
        lock(&self.settings).set(property.name(), value);
    }

    fn property(&self, _: usize, property: &glib::ParamSpec) -> glib::Value {
        self.settings().get(property.name())
    }
}

impl GstObjectImpl for ConvertScale {}

impl ElementImpl for ConvertScale {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "cuda-video converter and scaler",
                "Filter/Converter/Video/Scaler/Colorspace/Hardware",
                "Converts and scales video in CUDA memory, in one pass",
                "The cuda-video project",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(
                |(name, direction)| {
                    gst::PadTemplate::new(
                        name,
                        direction,
                        gst::PadPresence::Always,
                        &negotiation::template(),
                    )
                    .expect("the names and caps are valid")
                },
            )
        });
        &*TEMPLATES
    }

    fn set_context(&self, context: &gst::Context) {
        self.context.set(context, self.settings().device);
        self.parent_set_context(context);
    }
}

impl BaseTransformImpl for ConvertScale {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    // Equal caps may still need work, as for a flip.
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let cuda = self.context.ensure(&*self.obj(), self.settings().device);
        let worker = cuda.and_then(|cuda| Worker::new(&cuda));
        *lock(&self.worker) =
            Some(worker.map_err(|why| gst::error_msg!(gst::LibraryError::Init, ("{why}")))?);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        (*lock(&self.worker), *lock(&self.task)) = Default::default();
        self.context.replace(None);
        lock(&self.settings).forget_tags();
        Ok(())
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        self.context.answer(query) || BaseTransformImplExt::parent_query(self, direction, query)
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::Tag(tags) => lock(&self.settings).follow(tags.tag()),
            gst::EventView::Caps(_) => self.take_settings(),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn transform_caps(
        &self,
        _: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let reachable = negotiation::reachable(caps);
        let filtered =
            filter.map(|it| it.intersect_with_mode(&reachable, gst::CapsIntersectMode::First));
        Some(filtered.unwrap_or(reachable))
    }

    fn fixate_caps(&self, _: gst::PadDirection, caps: &gst::Caps, allowed: gst::Caps) -> gst::Caps {
        let on_its_side = lock(&self.task).settings.is_on_its_side();
        negotiation::choose(caps, allowed, on_its_side).unwrap_or_else(|error| {
            gst::element_imp_warning!(self, gst::CoreError::Negotiation, ("{error}"));
            gst::Caps::new_empty()
        })
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let plan = Plan::new(input, output);
        let task = Task { plan: plan.as_ref().ok().copied(), ..*lock(&self.task) };
        if let Err(error) = plan
            && !(input == output && task.is_idle())
        {
            gst::element_imp_warning!(self, gst::CoreError::Negotiation, ("{error}"));
            return Err(loggable(error));
        }
        *lock(&self.task) = task;
        self.obj().set_passthrough(task.is_idle());
        Ok(())
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.parent_propose_allocation(decided, query)?;
        if decided.is_none() {
            // The element is in passthrough, so downstream has answered the query.
            return Ok(());
        }
        if let (Some(caps), true) = query.get_owned() {
            let pool = self.with_worker(|worker| CudaBufferPool::new(&worker.stream, &caps, 0, 0));
            let pool = pool.map_err(loggable)?;
            query.add_allocation_pool(Some(&*pool), pool.buffer_size(), 0, 0);
        }
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        Ok(())
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        let caps = query.get_owned().0.ok_or_else(|| loggable(invalid("the query has no caps")))?;
        let first = query.allocation_pools().next();
        let (proposed, _, min, max) = first.clone().unwrap_or_default();
        let pool = self.with_worker(|Worker { stream, .. }| {
            let theirs =
                proposed.and_then(|it| CudaBufferPool::configure(it, stream, &caps, min, max).ok());
            let pool = theirs.map_or_else(|| CudaBufferPool::new(stream, &caps, min, max), Ok)?;
            *stream = pool.stream().clone();
            Ok(pool)
        });
        let pool = pool.map_err(loggable)?;
        match first {
            Some(_) => query.set_nth_allocation_pool(0, Some(&*pool), pool.buffer_size(), min, max),
            None => query.add_allocation_pool(Some(&*pool), pool.buffer_size(), min, max),
        }
        self.parent_decide_allocation(query)
    }

    fn submit_input_buffer(
        &self,
        is_discont: bool,
        input: gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.take_settings();
        self.follow(&input).map_err(|error| self.fail(error))?;
        self.parent_submit_input_buffer(is_discont, input)
    }

    /// Keeps the metas that do not depend on the pixels' size, orientation, colours or memory.
    fn transform_meta<'a>(
        &self,
        _: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _: &'a gst::BufferRef,
    ) -> bool {
        meta.tags().iter().all(|tag| *tag == "video")
    }

    /// Used in place of `transform`, which only lends the buffers: a frame has to own its memory.
    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(input) = self.take_queued_buffer() else {
            return Ok(GenerateOutputSuccess::NoOutput);
        };
        let Task { settings, plan } = *lock(&self.task);
        if self.obj().is_passthrough() {
            return Ok(GenerateOutputSuccess::Buffer(input));
        }
        let plan = plan.ok_or(gst::FlowError::NotNegotiated)?;
        let options = plan.options(&settings).unwrap_or_default();
        let PrepareOutputBufferSuccess::Buffer(output) =
            self.parent_prepare_output_buffer(InputBuffer::Readable(&input))?
        else {
            return Err(gst::FlowError::NotNegotiated);
        };
        let output =
            self.convert(input, output, &plan, &options).map_err(|error| self.fail(error))?;
        Ok(GenerateOutputSuccess::Buffer(output))
    }
}
