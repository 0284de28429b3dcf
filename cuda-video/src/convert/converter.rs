//! The converter: the ways to ask for conversions.

use std::fmt;
use std::sync::Arc;

use super::colours::{ColourKey, Colours};
use super::pq_table::PqTable;
use super::task::{Finish, Side, Task};
use super::{same_size, scale};
use crate::driver::{Context, Stream};
use crate::error::{Error, Result};
use crate::frame::{Access, FrameMut, FrameRef, Storage, Tensor, queue_for};
use crate::program::{Cache, Launcher};
use crate::sync::Mutex;
use crate::video::{ChannelOrder, ConvertOptions, Layout, MAX_BATCH, Mapping, Rect, overlap};

const MAX_COLOURS: usize = 64;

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
    pq_table: PqTable,
}

/// A frame, or a part of one. `&Frame` turns into the whole, and `(&Frame, Rect)` into a part.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    frame: FrameRef<'a>,
    crop: Option<Rect>,
}

impl<'a, F: Into<FrameRef<'a>>> From<F> for Region<'a> {
    fn from(frame: F) -> Self {
        Self { frame: frame.into(), crop: None }
    }
}

impl<'a, F: Into<FrameRef<'a>>> From<(F, Rect)> for Region<'a> {
    fn from((frame, crop): (F, Rect)) -> Self {
        Self { frame: frame.into(), crop: Some(crop) }
    }
}

impl Region<'_> {
    fn cropping(&self, options: &ConvertOptions) -> ConvertOptions {
        ConvertOptions { crop: self.crop.or(options.crop), ..*options }
    }
}

impl Converter {
    /// The most sources in one call.
    pub const MAX_BATCH: usize = MAX_BATCH;

    /// Makes a converter for frames in `context`. This does no work yet.
    pub fn new(context: &Context) -> Self {
        Self {
            launcher: Launcher::new(context),
            colours: Mutex::default(),
            pq_table: PqTable::default(),
        }
    }

    /// A converter that uses only the instructions and shared memory of a Turing GPU, to test those on a later one.
    #[doc(hidden)]
    #[cfg(feature = "emulator")]
    pub fn as_on_turing(context: &Context) -> Result<Self> {
        Ok(Self { launcher: Launcher::as_on_turing(context)?, ..Self::new(context) })
    }

    /// Queues the conversion of `source` into `destination`, whose tags then are those of
    /// [`VideoInfo::converted_from`](crate::VideoInfo::converted_from) and whose timestamp is the source's.
    pub fn convert<'a>(
        &self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
        destination: impl Into<FrameMut<'a>>,
    ) -> Result<()> {
        self.convert_with(stream, source, destination, &ConvertOptions::default()).map(drop)
    }

    /// As [`convert`](Self::convert), with a geometry and a filter. Returns where each point went.
    pub fn convert_with<'a>(
        &self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
        destination: impl Into<FrameMut<'a>>,
        options: &ConvertOptions,
    ) -> Result<Mapping> {
        self.convert_rows(stream, source.into(), destination.into(), options, [false; 2])
    }

    /// Converts each source into its destination. Pairs that have the same two formats and the same size
    /// of target share a launch; their sources' sizes and their tags may differ. A bad argument is refused
    /// before any work, but after an error of the driver some destinations may have been written.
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
    pub fn convert_batch<'a>(
        &self,
        stream: &Stream,
        pairs: impl IntoIterator<Item = (impl Into<Region<'a>>, impl Into<FrameMut<'a>>)>,
    ) -> Result<()> {
        self.convert_batch_with(stream, pairs, &ConvertOptions::default()).map(drop)
    }

    /// As [`convert_batch`](Self::convert_batch), with one geometry and filter for all, except that a
    /// [`Region`] brings its own crop. Returns each source's mapping.
    pub fn convert_batch_with<'a>(
        &self,
        stream: &Stream,
        pairs: impl IntoIterator<Item = (impl Into<Region<'a>>, impl Into<FrameMut<'a>>)>,
        options: &ConvertOptions,
    ) -> Result<Vec<Mapping>> {
        let mut written = Vec::new();
        let tasks = collect(pairs, |(source, destination)| {
            let (source, destination) = (source.into(), destination.into());
            let task =
                self.task(source.frame, &destination, &source.cropping(options), [false; 2])?;
            written.push((destination, task.dst.info, source.frame));
            Ok(task)
        })?;
        let mappings = self.run(stream, tasks)?;
        written
            .into_iter()
            .for_each(|(frame, info, source)| frame.description.inherit(info, &source));
        Ok(mappings)
    }

    /// Draws each source into the [`target`](ConvertOptions::target) of its own options, as the tiles of
    /// a mosaic. They share launches as a batch's pairs do, and may not overlap. The destination keeps its
    /// other pixels, its tags and its timestamp. Returns each source's mapping.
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
    pub fn compose<'a>(
        &self,
        stream: &Stream,
        tiles: impl IntoIterator<Item = (impl Into<FrameRef<'a>>, ConvertOptions)>,
        destination: impl Into<FrameMut<'a>>,
    ) -> Result<Vec<Mapping>> {
        let destination = destination.into();
        let whole = Rect::all_of(destination.info());
        let tasks = collect(tiles, |(source, options)| {
            let options = ConvertOptions { target: options.target.or(Some(whole)), ..options };
            self.task(source.into(), &destination, &options, [false; 2])
        })?;
        if let Some([a, b]) = overlap(tasks.iter().map(|task| task.mapping.target)) {
            return Err(Error::invalid(format!(
                "the targets {a} and {b} overlap; draw them in separate calls"
            )));
        }
        self.run(stream, tasks)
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
    pub fn convert_to_tensor<'a>(
        &self,
        stream: &Stream,
        sources: impl IntoIterator<Item = impl Into<Region<'a>>>,
        tensor: &mut Tensor,
        options: &ConvertOptions,
    ) -> Result<Vec<Mapping>> {
        let pictures = sources.into_iter().map(Into::into).enumerate();
        self.convert_to_places(
            stream,
            pictures.map(|(place, it)| (place, it.frame, it.cropping(options))),
            tensor,
        )
    }

    /// Makes each source the picture of `tensor` that has its number. No number comes twice.
    pub(crate) fn convert_to_places<'a>(
        &self,
        stream: &Stream,
        sources: impl IntoIterator<Item = (usize, FrameRef<'a>, ConvertOptions)>,
        tensor: &mut Tensor,
    ) -> Result<Vec<Mapping>> {
        let (tensor, info, picture) = (&*tensor, tensor.info(), tensor.picture);
        let normalisation = info.normalisation();
        let layout = Layout::packed(picture);
        let finish = Finish {
            swapped: info.order == ChannelOrder::Bgr,
            normalisation: picture.format().is_float().then_some(&normalisation),
        };
        let tasks = collect(sources, |(place, source, options)| {
            if place >= info.batch {
                return Err(Error::invalid(format!(
                    "the tensor has room for only {} pictures",
                    info.batch
                )));
            }
            let src = side_of(source, false);
            let dst = Side::new(
                &tensor.storage,
                picture.or_sdr(src.info).converted_from(src.info)?,
                tensor.planes(&layout, place),
                false,
            );
            Task::new(src, dst, &options, finish, |key| self.colours(key))
        })?;
        self.run(stream, tasks)
    }

    /// `bottom_first` says whether the source's rows, and the destination's, are stored in reverse.
    pub(crate) fn convert_rows(
        &self,
        stream: &Stream,
        source: FrameRef<'_>,
        destination: FrameMut<'_>,
        options: &ConvertOptions,
        bottom_first: [bool; 2],
    ) -> Result<Mapping> {
        let mut tasks = [self.task(source, &destination, options, bottom_first)?];
        self.launch(stream, &mut tasks)?;
        destination.description.inherit(tasks[0].dst.info, &source);
        Ok(tasks[0].mapping)
    }

    fn task<'a>(
        &self,
        source: FrameRef<'a>,
        destination: &FrameMut<'a>,
        options: &ConvertOptions,
        bottom_first: [bool; 2],
    ) -> Result<Task<'a>> {
        let src = side_of(source, bottom_first[0]);
        let info = match options.target {
            Some(_) => destination.info().drawn_on_from(src.info),
            None => destination.description.declared.converted_from(src.info),
        }?;
        let dst =
            Side::new(destination.storage, info, destination.storage.planes(), bottom_first[1]);
        Task::new(src, dst, options, Finish::default(), |key| self.colours(key))
    }

    fn run(&self, stream: &Stream, mut tasks: Vec<Task<'_>>) -> Result<Vec<Mapping>> {
        let mappings = tasks.iter().map(|task| task.mapping).collect();
        self.launch(stream, &mut tasks).map(|()| mappings)
    }

    /// Queues one launch for each kind of task, of the first kernel that can do it.
    fn launch<'a>(&self, stream: &Stream, tasks: &mut [Task<'a>]) -> Result<()> {
        stream.context().require_same(self.launcher.context(), "converter")?;
        let queue =
            queue_for(stream, tasks.iter().flat_map(|task| [task.src.storage, task.dst.storage]))?;
        if !tasks.is_sorted_by_key(|task| task.kind) {
            tasks.sort_by_key(|task| task.kind);
        }
        let gpu = self.launcher.gpu()?;
        let may_overlap = gpu.can_overlap() && queue.may_overlap();
        tasks.chunk_by(|a, b| a.kind == b.kind).try_for_each(|tasks| {
            // Crops repeat their frame, and a tensor or a mosaic is every task's destination.
            let uses_of = |side: fn(&Task<'a>) -> &'a Storage, access| {
                tasks
                    .chunk_by(move |a, b| std::ptr::eq(side(a), side(b)))
                    .map(move |it| (side(&it[0]), access))
            };
            let uses = uses_of(|it| it.src.storage, Access::Read)
                .chain(uses_of(|it| it.dst.storage, Access::Write));
            let mut same_size = same_size::plan(tasks, gpu);
            let mut table = None;
            if let Some(plan) = same_size.as_mut().filter(|plan| plan.choices.has_pq_table != 0) {
                plan.parameter.pq_table =
                    table.insert(self.pq_table.get(self.launcher.context())?).address();
            }
            let uses = uses.chain(table.map(|table| (table, Access::Read)));
            // SAFETY: each plan writes only its tasks' samples, and reads no more around them than `Memory::wrap` allows.
            // No two tasks write the same pixels, and the public calls have borrowed every destination exclusively.
            unsafe {
                match &mut same_size {
                    Some(plan) => self.launcher.launch(&queue, plan, uses),
                    None => self.launcher.launch(
                        &queue,
                        &mut scale::plan(tasks, gpu, may_overlap),
                        uses,
                    ),
                }
            }
        })
    }

    fn colours(&self, key: &ColourKey) -> Arc<Colours> {
        let cache = &mut *self.colours.lock();
        cache.get(|known| known == key).unwrap_or_else(|| {
            let colours = Arc::new(Colours::new(key));
            let _evicted = cache.insert(*key, Arc::clone(&colours));
            colours
        })
    }
}

fn side_of(frame: FrameRef<'_>, bottom_first: bool) -> Side<'_> {
    Side::new(frame.storage, frame.info().guessed(), frame.storage.planes(), bottom_first)
}

/// An error says which source it is about.
fn collect<'a, T>(
    sources: impl IntoIterator<Item = T>,
    mut task: impl FnMut(T) -> Result<Task<'a>>,
) -> Result<Vec<Task<'a>>> {
    let sources = sources.into_iter().enumerate();
    let mut tasks = Vec::with_capacity(sources.size_hint().0.min(MAX_BATCH));
    for (index, source) in sources {
        if index == MAX_BATCH {
            return Err(Error::invalid(format!("a batch has at most {MAX_BATCH} frames")));
        }
        tasks.push(
            task(source).map_err(|error| error.with_detail(&format!("That is source {index}.")))?,
        );
    }
    Ok(tasks)
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converter")
            .field("context", self.launcher.context())
            .finish_non_exhaustive()
    }
}
