//! The converter: its caches, and the launch.

use std::fmt;
use std::sync::Arc;

use super::abi::{self, TILE, WARP, WARPS_PER_BLOCK};
use super::buffers::Buffers;
use super::cache::Cache;
use super::kernel::Specialisation;
use super::plan::Plan;
use super::request::Request;
use crate::frame::{Access, Storage, Tracked, queue_for, submit};
use crate::sync::Mutex;
use crate::{
    Context, ConvertOptions, Error, FrameMut, FrameRef, Kernel, Mapping, Rect, Result, Stream,
    VideoInfo,
};

const MAX_PLANS: usize = 64;
const MAX_KERNELS: usize = 64;

/// Converts frames' format, geometry and colour in one pass, with one rounding.
///
/// The destination's [`VideoInfo`] says what to make. [`ConvertOptions`] choose the geometry and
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
    context: Context,
    plans: Mutex<Cache<Request, Arc<Loaded>, MAX_PLANS>>,
    kernels: Mutex<Cache<Specialisation, Kernel, MAX_KERNELS>>,
    tables: Buffers,
    job_lists: Buffers,
}

/// A plan on the device.
struct Loaded {
    kernel: Kernel,
    tables: Option<Storage>,
    parameter: abi::Scaling,
    grid: [u32; 2],
}

impl Converter {
    /// The most frames in a batch.
    pub const MAX_BATCH: usize = 65_535;

    /// Makes a converter for frames in `context`. This does no work yet.
    pub fn new(context: &Context) -> Self {
        let (plans, kernels, tables, job_lists) = Default::default();
        Self { context: context.clone(), plans, kernels, tables, job_lists }
    }

    /// Queues the conversion of `source` into `destination`, whose tags then are those of
    /// [`VideoInfo::converted_from`] and whose timestamp is the source's.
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
        self.launch(stream, &mut [(source.into(), destination.into())], options, [false; 2])
    }

    /// Queues one launch that converts each source into its destination. All the pairs must call for
    /// the same conversion: the same formats, sizes and tags.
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
        pairs: impl IntoIterator<Item = (impl Into<FrameRef<'a>>, impl Into<FrameMut<'a>>)>,
    ) -> Result<()> {
        self.convert_batch_with(stream, pairs, &ConvertOptions::default()).map(drop)
    }

    /// As [`convert_batch`](Self::convert_batch), with one geometry and filter for all. Returns where
    /// each point went, unless there are no pairs.
    pub fn convert_batch_with<'a>(
        &self,
        stream: &Stream,
        pairs: impl IntoIterator<Item = (impl Into<FrameRef<'a>>, impl Into<FrameMut<'a>>)>,
        options: &ConvertOptions,
    ) -> Result<Option<Mapping>> {
        let pairs =
            pairs.into_iter().map(|(source, destination)| (source.into(), destination.into()));
        let mut pairs: Vec<_> = pairs.take(Self::MAX_BATCH + 1).collect();
        if pairs.len() > Self::MAX_BATCH {
            return Err(Error::invalid(format!("a batch has at most {} frames", Self::MAX_BATCH)));
        }
        (!pairs.is_empty())
            .then(|| self.launch(stream, &mut pairs, options, [false; 2]))
            .transpose()
    }

    /// `bottom_first` says whether the source's rows, and the destination's, are stored in reverse.
    /// There is at least one pair.
    pub(crate) fn launch(
        &self,
        stream: &Stream,
        pairs: &mut [(FrameRef<'_>, FrameMut<'_>)],
        options: &ConvertOptions,
        bottom_first: [bool; 2],
    ) -> Result<Mapping> {
        let request = request_for(pairs, options)?;
        stream.context().require_same(&self.context, "converter")?;
        let queue =
            queue_for(stream, pairs.iter().flat_map(|(src, dst)| [src.storage, dst.storage]))?;
        let plan = self.plan(&request)?;

        let mut parameter = plan.parameter;
        let mut jobs = pairs.iter().map(|(src, dst)| abi::Job {
            src: surface(src.storage, request.src, Rect::all_of(request.src), bottom_first[0]),
            dst: surface(dst.storage, request.dst, request.mapping.target, bottom_first[1]),
        });
        // A launch's parameters end at 4 KiB, so a batch's jobs go through memory.
        let job_list = if pairs.len() == 1 {
            parameter.conversion.job = jobs.next().unwrap_or_default();
            None
        } else {
            Some(
                self.job_lists
                    .fill(&self.context, &jobs.flat_map(abi::Job::to_bytes).collect::<Vec<_>>())?,
            )
        };
        parameter.conversion.jobs = job_list.as_ref().map_or(0, Storage::address);

        let frames = pairs.iter().flat_map(|(src, dst)| [src.tracked(), dst.tracked()]);
        let buffers = plan.tables.iter().chain(&job_list).map(|buffer| buffer as &dyn Tracked);
        let support = buffers.map(|buffer| (buffer, Access::Read)).chain([plan.kernel.tracked()]);
        let grid = [plan.grid[0], plan.grid[1], pairs.len() as u32];
        let launched = submit(&queue, support.chain(frames), || {
            // SAFETY: the kernel was planned for these frames' descriptions, so it stays inside their
            // planes, and `submit` orders it and keeps alive all that it uses.
            unsafe {
                queue.launch(
                    plan.kernel.function,
                    grid,
                    [WARP, WARPS_PER_BLOCK, 1],
                    0,
                    &[(&raw const parameter).cast()],
                )
            }
        });
        job_list.into_iter().for_each(|buffer| self.job_lists.recycle(buffer));
        launched.map(|()| {
            pairs.iter_mut().for_each(|(src, dst)| dst.description.inherit(request.dst, src));
            request.mapping
        })
    }

    fn plan(&self, request: &Request) -> Result<Arc<Loaded>> {
        if let Some(plan) = self.plans.lock().get(request) {
            return Ok(plan);
        }
        let Plan { specialisation, mut parameter, grid, tables } = Plan::new(request);
        let kernel = self.kernel(specialisation)?;
        let tables =
            (!tables.is_empty()).then(|| self.tables.fill(&self.context, &tables)).transpose()?;
        parameter.tables = tables.as_ref().map_or(0, Storage::address);
        let plan = Arc::new(Loaded { kernel, tables, parameter, grid });

        let evicted = self.plans.lock().insert(*request, Arc::clone(&plan));
        if let Some(buffer) = evicted.and_then(Arc::into_inner).and_then(|plan| plan.tables) {
            self.tables.recycle(buffer);
        }
        Ok(plan)
    }

    /// Compiles with no lock held, so that other threads' conversions go on meanwhile.
    fn kernel(&self, specialisation: Specialisation) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.lock().get(&specialisation) {
            return Ok(kernel);
        }
        let kernel = specialisation.load(&self.context)?;
        let _evicted = self.kernels.lock().insert(specialisation, kernel.clone());
        Ok(kernel)
    }
}

/// The conversion that all the pairs call for.
fn request_for(
    pairs: &[(FrameRef<'_>, FrameMut<'_>)],
    options: &ConvertOptions,
) -> Result<Request> {
    let infos = |(source, destination): &(FrameRef<'_>, FrameMut<'_>)| {
        let src = source.info().guessed();
        match options.target {
            Some(_) => destination.info().drawn_on_from(src),
            None => destination.description.declared.converted_from(src),
        }
        .map(|dst| (src, dst))
    };
    let (src, dst) = infos(&pairs[0])?;
    for (index, pair) in pairs.iter().enumerate().skip(1) {
        let other = infos(pair)?;
        if other != (src, dst) {
            return Err(Error::invalid(format!(
                "pair {index} of the batch differs from the first in format, size or tags: {} to {}, against {src} to {dst}",
                other.0, other.1
            )));
        }
    }
    let (mapping, &ConvertOptions { filter, antialias, padding, .. }) =
        (options.mapping(src, dst)?, options);
    let aligned = [
        pairs.iter().all(|pair| is_aligned(pair.0.storage, src, Rect::all_of(src))),
        pairs.iter().all(|pair| is_aligned(pair.1.storage, dst, mapping.target)),
    ];
    Ok(Request { src, dst, mapping, filter, antialias, padding, aligned })
}

fn is_aligned(storage: &Storage, info: VideoInfo, part: Rect) -> bool {
    let starts = surface(storage, info, part, false).base;
    storage.planes().enumerate().all(|(index, plane)| {
        let tile_bytes = TILE as usize * info.format().group_bytes(index);
        starts[index].is_multiple_of(16)
            && plane.pitch % 16 == 0
            && plane.row_bytes.next_multiple_of(tile_bytes) <= plane.pitch
    })
}

/// The planes from the corner of `part`.
fn surface(storage: &Storage, info: VideoInfo, part: Rect, bottom_first: bool) -> abi::Surface {
    let (mut surface, format) = (abi::Surface::default(), info.format());
    for (index, plane) in storage.planes().enumerate() {
        let (across, down) = format.plane_subsampling(index);
        let (column, row) = ((part.x / across) as usize, (part.y / down) as usize);
        let (row, direction) = if bottom_first { (plane.rows - 1 - row, -1) } else { (row, 1) };
        surface.base[index] =
            plane.address + (row * plane.pitch + column * format.group_bytes(index)) as u64;
        surface.pitch[index] = direction * plane.pitch as i32;
    }
    surface
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Converter").field("context", &self.context).finish_non_exhaustive()
    }
}
