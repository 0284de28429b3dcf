//! The converter's public calls, and the choice of a kernel for each kind of task.

use std::fmt;
use std::sync::Arc;

use super::colours::{ColourKey, Colours};
use super::compose::Composition;
use super::layer::Layer;
use super::pq_table::PqTable;
use super::scale::Planner;
use super::task::{Side, Task};
use super::{same_size, scale};
use crate::driver::{Context, Queue, Stream};
use crate::error::{Error, Result};
use crate::frame::{Access, FrameMut, FrameRef, Storage, Supply, Tensor, queue_for};
use crate::program::{Cache, Launcher};
use crate::sync::Mutex;
use crate::video::{ChannelOrder, ConvertOptions, Format, Layout, MAX_BATCH, Mapping, VideoInfo};

const MAX_COLOURS: usize = 64;
/// The most memory that is kept for unpacked copies of v210 frames, once those copies have more than one size.
const SCRATCH_BYTES: u64 = 128 << 20;

/// Converts frames' format, geometry and colour in one pass, with one rounding.
///
/// The destination's [`VideoInfo`](crate::VideoInfo) says what to make. [`ConvertOptions`] choose the geometry and
/// the filter. The first use of a pair of formats compiles a kernel, so keep a converter; threads and
/// streams can share one.
///
/// ```
/// use cuda_video::{Converter, Format, Frame, Stream, VideoInfo};
///
/// # let gpu = cuda_video::Context::emulated()?;
/// let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
/// let mut yuv = Frame::new(&gpu, VideoInfo::new(Format::Y444, 1, 1)?)?;
/// let mut rgb = Frame::new(&gpu, VideoInfo::new(Format::Rgb, 1, 1)?)?;
/// yuv.upload(&stream, &[120, 90, 170])?;
/// converter.convert(&stream, &yuv, &mut rgb)?;
/// assert_eq!(*rgb.map_read()?, [188, 102, 44]);
/// # Ok::<(), cuda_video::Error>(())
/// ```
pub struct Converter {
    launcher: Launcher,
    colours: Mutex<Cache<ColourKey, Arc<Colours>, MAX_COLOURS>>,
    scaler: Planner,
    pq_table: PqTable,
    pub(super) scratch: Supply,
}

impl Converter {
    /// The most sources in one call.
    pub const MAX_BATCH: usize = MAX_BATCH;

    /// Makes a converter for frames in `context`. This does no work yet.
    pub fn new(context: &Context) -> Self {
        Self {
            launcher: Launcher::new(context),
            colours: Mutex::default(),
            scaler: Planner::default(),
            pq_table: PqTable::default(),
            scratch: Supply::with_room(context, Some(SCRATCH_BYTES)),
        }
    }

    /// A converter that uses only the instructions and shared memory of a Turing GPU, to test those on a later one.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(hidden)]
    #[cfg(feature = "emulator")]
    pub fn as_on_turing(context: &Context) -> Result<Self> {
        Ok(Self { launcher: Launcher::as_on_turing(context)?, ..Self::new(context) })
    }

    /// Queues the conversion of `source` into `destination`, whose tags then are those of
    /// [`VideoInfo::converted_from`](crate::VideoInfo::converted_from) and whose timestamp is the source's.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the source lacks the tags for the primaries or
    /// transfer that the destination asks for. [`Unsupported`](crate::ErrorKind::Unsupported) below compute capability
    /// 7.5.
    pub fn convert<'a>(
        &self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
        destination: impl Into<FrameMut<'a>>,
    ) -> Result<()> {
        self.convert_with(stream, source, destination, &ConvertOptions::default()).map(drop)
    }

    /// As [`convert`](Self::convert), with a geometry and a filter. Returns where each point went.
    ///
    /// # Errors
    ///
    /// As [`convert`](Self::convert) and [`ConvertOptions::mapping`]. Also
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if HDR is drawn into a target in a frame that has no
    /// transfer tag.
    pub fn convert_with<'a>(
        &self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
        destination: impl Into<FrameMut<'a>>,
        options: &ConvertOptions,
    ) -> Result<Mapping> {
        self.convert_rows(stream, source.into(), destination.into(), options, [false; 2])
    }

    /// Converts each source into its destination. Pairs that have the same two formats and the same size of target
    /// share a launch; their sources' sizes and their tags may differ.
    ///
    /// ```
    /// # use cuda_video::*;
    /// # let gpu = Context::emulated()?;
    /// # let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
    /// # let frames = |format| (0..3).map(|_| Frame::new(&gpu, VideoInfo::new(format, 8, 8)?)).collect::<Result<Vec<_>>>();
    /// # let (cameras, mut previews) = (frames(Format::Nv12)?, frames(Format::Rgb)?);
    /// converter.convert_batch(&stream, cameras.iter().zip(&mut previews))?;
    /// # Ok::<(), cuda_video::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`convert_with`](Self::convert_with). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for more
    /// than [`MAX_BATCH`](Self::MAX_BATCH) pairs, or a [`Layer`] that only a composition takes.
    ///
    /// A bad argument is refused before any work, but after an error of the driver some destinations may have been
    /// written.
    pub fn convert_batch<'a>(
        &self,
        stream: &Stream,
        pairs: impl IntoIterator<Item = (impl Into<Layer<'a>>, impl Into<FrameMut<'a>>)>,
    ) -> Result<()> {
        self.convert_batch_with(stream, pairs, &ConvertOptions::default()).map(drop)
    }

    /// As [`convert_batch`](Self::convert_batch), with one geometry and filter for all, except that a
    /// [`Layer`] may bring its own. Returns each source's mapping.
    ///
    /// # Errors
    ///
    /// As [`convert_batch`](Self::convert_batch).
    pub fn convert_batch_with<'a>(
        &self,
        stream: &Stream,
        pairs: impl IntoIterator<Item = (impl Into<Layer<'a>>, impl Into<FrameMut<'a>>)>,
        options: &ConvertOptions,
    ) -> Result<Vec<Mapping>> {
        let mut written = Vec::new();
        let tasks = collect(pairs, |(source, destination)| {
            let ((source, options), destination) =
                (source.into().unblended(options)?, destination.into());
            let task = self.task(source, &destination, &options, [false; 2])?;
            written.push((destination, result_of(&task, &options), source));
            Ok(task)
        })?;
        let mappings = self.run(stream, tasks)?;
        written
            .into_iter()
            .for_each(|(frame, info, source)| frame.description.inherit(info, &source));
        Ok(mappings)
    }

    /// Draws the [`Layer`]s on `destination` in their order, each over what is below it, and returns their mappings.
    /// A frame fills its [`target`](ConvertOptions::target), or else the destination, unless it is put
    /// [`at`](Layer::at) a pixel. The destination keeps its other pixels, its tags and its timestamp.
    ///
    /// Rectangles share a launch however they overlap, and frames that do not overlap share launches as a batch's pairs
    /// do.
    ///
    /// ```
    /// # use cuda_video::*;
    /// # let gpu = Context::emulated()?;
    /// # let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
    /// # let cameras = (0..4).map(|_| Frame::new(&gpu, VideoInfo::new(Format::Nv12, 8, 8)?)).collect::<Result<Vec<_>>>()?;
    /// let mut wall = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 320, 180)?)?;
    /// let tiles = cameras.iter().zip(0..).map(|(camera, i)| {
    ///     let target = Rect { x: i % 2 * 160, y: i / 2 * 90, width: 160, height: 90 };
    ///     (camera, ConvertOptions { target: Some(target), fit: Fit::Contain, ..Default::default() })
    /// });
    /// converter.compose(&stream, tiles, &mut wall)?;
    /// # Ok::<(), cuda_video::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`convert_with`](Self::convert_with), except that a target may split chroma samples or reach past the edge.
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an opacity outside 0 to 1, a target with a side
    /// above [`VideoInfo::MAX_SIDE`], or more than [`MAX_BATCH`](Self::MAX_BATCH) layers. A bad layer is refused before
    /// any work.
    pub fn compose<'a, 'b>(
        &self,
        stream: &Stream,
        layers: impl IntoIterator<Item = impl Into<Layer<'a>>>,
        destination: impl Into<FrameMut<'b>>,
    ) -> Result<Vec<Mapping>> {
        let FrameMut { storage, description } = destination.into();
        let mut composition =
            Composition::new(Side::of_source(FrameRef { storage, description }, false));
        let mappings = collect(layers, |layer| composition.add(self, layer.into()))?;
        let queue = self.queue(stream, composition.frames())?;
        composition.draw(self, &queue).map(|()| mappings)
    }

    /// Makes each source, whatever its size, format and colour, the next picture of `tensor`. Any later
    /// pictures are left alone. There is one launch for each format. Returns each source's mapping.
    ///
    /// ```
    /// # use cuda_video::*;
    /// # let gpu = Context::emulated()?;
    /// # let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
    /// # let camera = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 320, 240)?)?;
    /// let faces = [Rect { x: 11, y: 20, width: 50, height: 70 }, Rect { x: 200, y: 7, width: 90, height: 64 }];
    /// let mut input = Tensor::new(&gpu, TensorInfo::new(2, 112, 112))?;
    /// let letterbox = ConvertOptions { fit: Fit::Contain, ..Default::default() };
    /// let mappings = converter.convert_to_tensor(&stream, faces.map(|face| (&camera, face)), &mut input, &letterbox)?;
    /// assert_eq!(mappings[0].to_source([56.0, 56.0]), [36.0, 55.0]);
    /// # Ok::<(), cuda_video::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`convert_batch`](Self::convert_batch). Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there
    /// are more sources than the tensor has pictures.
    pub fn convert_to_tensor<'a>(
        &self,
        stream: &Stream,
        sources: impl IntoIterator<Item = impl Into<Layer<'a>>>,
        tensor: &mut Tensor,
        options: &ConvertOptions,
    ) -> Result<Vec<Mapping>> {
        let pictures = sources.into_iter().enumerate().map(|(place, source)| {
            source.into().unblended(options).map(|(frame, options)| (place, frame, options))
        });
        self.convert_to_places(stream, pictures, tensor)
    }

    /// Converts each source into the picture of `tensor` at the index that comes with it. No index may repeat.
    pub(crate) fn convert_to_places<'a>(
        &self,
        stream: &Stream,
        sources: impl IntoIterator<Item = Result<(usize, FrameRef<'a>, ConvertOptions)>>,
        tensor: &mut Tensor,
    ) -> Result<Vec<Mapping>> {
        let (tensor, info, picture) = (&*tensor, tensor.info(), tensor.picture);
        let (normalisation, is_swapped) = (info.normalisation(), info.order == ChannelOrder::Bgr);
        let normalisation = picture.format().is_float().then_some(&normalisation);
        let (layout, picture) = (Layout::packed(picture), picture.or_progressive());
        // Most sources are like the one before, and for small crops describing the two sides is much of the CPU time.
        let mut latest: Option<(_, Side<'_>, Arc<Colours>)> = None;
        let tasks = collect(sources, |source| {
            let (place, source, options) = source?;
            if place >= info.batch {
                return Err(Error::invalid(format!(
                    "the tensor has room for only {} pictures",
                    info.batch
                )));
            }
            let src = Side::of_source(source, false);
            let (_, first, colours) = match &mut latest {
                Some(known) if known.0 == (src.info, options.padding) => known,
                stale => {
                    let result = picture.or_sdr(src.info).converted_from(src.info)?;
                    let first =
                        Side::new(&tensor.storage, result, tensor.first_planes(&layout), false);
                    let colours = self.colours([src.info, result], options.padding, is_swapped);
                    stale.insert(((src.info, options.padding), first, colours))
                }
            };
            let mapping = options.mapping(src.info, first.info)?;
            let dst = first.further_on(place * layout.size());
            let mut task = Task::new(src, dst, &options, mapping, Arc::clone(colours));
            task.normalisation = normalisation;
            Ok(task)
        })?;
        self.run(stream, tasks)
    }

    /// Converts one frame. `bottom_first` says whether the source's rows, and the destination's, are stored bottom up.
    pub(crate) fn convert_rows(
        &self,
        stream: &Stream,
        source: FrameRef<'_>,
        destination: FrameMut<'_>,
        options: &ConvertOptions,
        bottom_first: [bool; 2],
    ) -> Result<Mapping> {
        let mut tasks = [self.task(source, &destination, options, bottom_first)?];
        self.launch(&self.queue(stream, [source.storage, destination.storage])?, &mut tasks)?;
        destination.description.inherit(result_of(&tasks[0], options), &source);
        Ok(tasks[0].mapping)
    }

    fn task<'a>(
        &self,
        source: FrameRef<'a>,
        destination: &FrameMut<'a>,
        options: &ConvertOptions,
        bottom_first: [bool; 2],
    ) -> Result<Task<'a>> {
        let (mut src, declared) =
            (Side::of_source(source, bottom_first[0]), destination.description.declared);
        let info = if options.target.is_some() {
            src.info = src.info.drawn_on(destination.info())?;
            destination.info().guessed()
        } else if options.rotation.swaps_sides() {
            declared.or_progressive().converted_from(src.info)?
        } else {
            declared.converted_from(src.info)?
        };
        let dst =
            Side::new(destination.storage, info, destination.storage.planes(), bottom_first[1]);
        let mapping = options.mapping(src.info, info)?;
        Ok(Task::new(
            src,
            dst,
            options,
            mapping,
            self.colours([src.info, info], options.padding, false),
        ))
    }

    fn run(&self, stream: &Stream, mut tasks: Vec<Task<'_>>) -> Result<Vec<Mapping>> {
        let mappings = tasks.iter().map(|task| task.mapping).collect();
        let queue =
            self.queue(stream, tasks.iter().flat_map(|task| [task.src.storage, task.dst.storage]))?;
        self.launch(&queue, &mut tasks).map(|()| mappings)
    }

    fn queue<'s, 'f>(
        &self,
        stream: &'s Stream,
        frames: impl IntoIterator<Item = &'f Storage>,
    ) -> Result<Queue<'s>> {
        stream.context().require_same(self.launcher.context(), "converter")?;
        queue_for(stream, frames)
    }

    pub(super) fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// Sorts the tasks by kind, and queues each kind. No two tasks may write the same samples, and the public call must
    /// have borrowed every destination exclusively.
    pub(super) fn launch(&self, queue: &Queue<'_>, tasks: &mut [Task<'_>]) -> Result<()> {
        if !tasks.is_sorted_by_key(|task| task.kind) {
            tasks.sort_by_key(|task| task.kind);
        }
        tasks.chunk_by(|a, b| a.kind == b.kind).try_for_each(|tasks| {
            match tasks[0].formats().contains(&Format::V210) {
                true => self.launch_unpacked(queue, tasks),
                false => self.launch_kind(queue, tasks),
            }
        })
    }

    /// Queues tasks of one kind: on the same-size kernel if it can do them all, and else on the scaler.
    fn launch_kind<'a>(&self, queue: &Queue<'_>, tasks: &[Task<'a>]) -> Result<()> {
        // Crops repeat their frame, and a tensor or a mosaic is every task's destination.
        let uses_of = |side: fn(&Task<'a>) -> &'a Storage, access| {
            tasks
                .chunk_by(move |a, b| std::ptr::eq(side(a), side(b)))
                .map(move |it| (side(&it[0]), access))
        };
        let uses = uses_of(|it| it.src.storage, Access::Read)
            .chain(uses_of(|it| it.dst.storage, Access::Write));
        let gpu = self.launcher.gpu()?;
        if let Some(mut plan) = same_size::plan(tasks, gpu) {
            let has_table = plan.choices.has_pq_table != 0;
            let table =
                has_table.then(|| self.pq_table.get(self.launcher.context())).transpose()?;
            plan.parameter.pq_table = table.map_or(0, Storage::address);
            let uses = uses.chain(table.map(|table| (table, Access::Read)));
            // SAFETY: the plan writes only its tasks' samples, which `launch` has exclusively, and reads no more around
            // them than `Memory::wrap` allows.
            return unsafe { self.launcher.launch(queue, &mut plan, uses) };
        }
        scale::launches(&tasks[0]).iter().try_for_each(|passes| {
            let mut plan = self.scaler.plan(tasks, passes, gpu, queue.expected_overlap());
            // SAFETY: this plan too writes only its tasks' samples, which `launch` has exclusively, and reads no more
            // around them than `Memory::wrap` allows.
            unsafe { self.launcher.launch(queue, &mut plan, uses.clone()) }
        })
    }

    /// The cached colour conversion from `sides[0]` to `sides[1]`. `is_swapped` exchanges the destination's red and
    /// blue, for a BGR tensor.
    pub(super) fn colours(
        &self,
        sides: [VideoInfo; 2],
        padding: [u8; 4],
        is_swapped: bool,
    ) -> Arc<Colours> {
        let key = &ColourKey::new(sides, padding, is_swapped);
        let cache = &mut *self.colours.lock();
        cache.get(|known| known == key).cloned().unwrap_or_else(|| {
            let colours = Arc::new(Colours::new(key));
            let _evicted = cache.insert(*key, Arc::clone(&colours));
            colours
        })
    }
}

/// The destination's description after `task`, with its pixel aspect filled in.
fn result_of(task: &Task<'_>, options: &ConvertOptions) -> VideoInfo {
    let source = task.src.info.tags().pixel_aspect.filter(|_| options.target.is_none());
    task.dst.info.or_aspect(|| source.map(|it| options.pixel_aspect(it, &task.mapping)))
}

/// Maps `take` over at most [`MAX_BATCH`] sources, and adds the source's index to any error.
fn collect<S, T>(
    sources: impl IntoIterator<Item = S>,
    mut take: impl FnMut(S) -> Result<T>,
) -> Result<Vec<T>> {
    let sources = sources.into_iter().enumerate();
    let mut taken = Vec::with_capacity(sources.size_hint().0.min(MAX_BATCH));
    for (index, source) in sources {
        if index == MAX_BATCH {
            return Err(Error::invalid(format!("a call takes at most {MAX_BATCH} sources")));
        }
        match take(source) {
            Ok(item) => taken.push(item),
            Err(error) => return Err(error.with_detail(&format!("That is source {index}."))),
        }
    }
    Ok(taken)
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converter")
            .field("context", self.launcher.context())
            .finish_non_exhaustive()
    }
}
