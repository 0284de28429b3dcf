//! Plans a launch of `kernels/deinterlace/`.

use bytemuck::Zeroable;

use crate::driver::LaunchSize;
use crate::error::{Error, Result};
use crate::frame::{Access, FrameRef, Storage};
use crate::program::abi::{
    DeinterlaceChoices, DeinterlaceJob, DeinterlaceParameter, FIELD_THREADS, FieldPlane,
    PATCH_PAIRS, PATCH_WORDS,
};
use crate::program::{DEINTERLACE, Gpu, Jobs, Plan};
use crate::video::{FieldOrder, Format, VideoInfo};

const PATCH_BYTES: usize = PATCH_WORDS as usize * size_of::<u32>();
/// The blocks per multiprocessor to leave registers for. The compiler would allow five, an eighth slower on Hopper.
const BLOCKS: u32 = 6;

/// One field of an interlaced frame, with the frames before and after that frame.
///
/// ```
/// # use cuda_video::*;
/// # let gpu = Context::emulated()?;
/// # let (stream, deinterlacer) = (Stream::new(&gpu)?, Deinterlacer::new(&gpu, FieldRate::Frame));
/// let info = VideoInfo::new(Format::Nv12, 64, 48)?;
/// let interlaced = info.with_tags(Tags { field_order: Some(FieldOrder::TopFirst), ..Tags::default() })?;
/// let (first, second) = (Frame::new(&gpu, interlaced)?, Frame::new(&gpu, interlaced)?);
/// let field = Field { previous: None, current: first.view(), next: Some(second.view()), is_second: false };
/// let mut picture = Frame::new(&gpu, info)?;
/// deinterlacer.deinterlace_batch(&stream, [(field, &mut picture)])?;
/// assert_eq!(picture.info().tags().field_order, Some(FieldOrder::Progressive));
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// The frame before `current`. None at the start of the video.
    pub previous: Option<FrameRef<'a>>,
    /// The frame that holds the field. Its [tags](crate::Tags::field_order) say which of its fields is first.
    pub current: FrameRef<'a>,
    /// The frame after `current`. None at the end of the video.
    pub next: Option<FrameRef<'a>>,
    /// Whether the field is the later of `current`'s two.
    pub is_second: bool,
}

impl<'a> Field<'a> {
    /// Fails unless this field can be deinterlaced into a frame described by `destination`.
    pub(super) fn check(&self, destination: VideoInfo) -> Result<()> {
        let info = self.current.info();
        if !info.tags().is_interlaced() {
            return Err(Error::invalid("the frame has no fields: it is not tagged as interlaced"));
        }
        if info.format().is_float() {
            return Err(Error::unsupported(format!(
                "floats cannot be deinterlaced; convert the {info}"
            )));
        }
        let others = self.frames().map(|frame| frame.info()).into_iter().chain([destination]);
        match others.into_iter().find(|other| !other.same_shape(&info)) {
            Some(other) => Err(Error::invalid(format!(
                "deinterlacing takes frames of one size and format, not {info} and {other}"
            ))),
            None => Ok(()),
        }
    }

    /// The previous, current and next frames. A missing neighbour is replaced by the other, or else by the current one.
    pub(super) fn frames(&self) -> [FrameRef<'a>; 3] {
        let Self { previous, current, next, .. } = *self;
        [previous.or(next).unwrap_or(current), current, next.or(previous).unwrap_or(current)]
    }
}

/// Plans one launch for fields and their destinations, which have been checked and have one size and format.
pub(super) fn plan(
    jobs: &[(Field<'_>, &Storage)],
    gpu: Gpu,
) -> Plan<DeinterlaceChoices, DeinterlaceParameter, impl Jobs<DeinterlaceParameter>> {
    let format = jobs[0].0.current.info().format();
    let (mut job, mut blocks) = (DeinterlaceJob::zeroed(), 0);
    for (place, plane) in job.plane.iter_mut().zip(jobs[0].1.planes()) {
        let (row_bytes, rows) = (plane.row_bytes as i32, plane.rows as i32);
        *place = FieldPlane { row_bytes, rows, first_block: blocks, ..*place };
        let threads =
            plane.row_bytes.div_ceil(PATCH_BYTES) * plane.rows.div_ceil(2 * PATCH_PAIRS as usize);
        blocks += threads.div_ceil(FIELD_THREADS as usize) as u32;
        job.planes += 1;
    }
    Plan {
        program: &DEINTERLACE,
        choices: choices(format, gpu),
        parameter: DeinterlaceParameter { job, ..Zeroable::zeroed() },
        jobs: |index: usize, parameter: &mut DeinterlaceParameter| {
            fill_in(&mut parameter.job, &jobs[index].0, jobs[index].1);
        },
        job_bytes: size_of::<DeinterlaceJob>(),
        size: LaunchSize {
            grid: [blocks, 1, jobs.len() as u32],
            block: [FIELD_THREADS as u32, 1, 1],
            shared_bytes: 0,
        },
    }
}

/// The frames that `jobs` read and write.
pub(super) fn uses<'a>(
    jobs: &[(Field<'a>, &'a Storage)],
) -> impl Iterator<Item = (&'a Storage, Access)> + Clone {
    jobs.iter().flat_map(|(field, destination)| {
        let read = field.frames().map(|frame| (frame.storage, Access::Read));
        read.into_iter().chain([(*destination, Access::Write)])
    })
}

fn choices(format: Format, gpu: Gpu) -> DeinterlaceChoices {
    let mut choices = DeinterlaceChoices {
        gpu: gpu.choices(BLOCKS),
        is_big_endian: format.is_big_endian().into(),
        ..Zeroable::zeroed()
    };
    for (index, (shift, depth)) in format.samples_in_word().enumerate() {
        (choices.shifts[index], choices.depths[index]) = (shift.cast_signed(), depth.cast_signed());
        choices.samples += 1;
    }
    choices
}

fn fill_in(job: &mut DeinterlaceJob, field: &Field<'_>, destination: &Storage) {
    let is_top_first = field.current.info().tags().field_order == Some(FieldOrder::TopFirst);
    job.kept = (is_top_first == field.is_second).into();
    job.is_second = field.is_second.into();
    job.is_alone = field.previous.or(field.next).is_none().into();
    job.plane.iter_mut().for_each(|plane| plane.is_aligned = 1);
    let frames = field.frames().map(|frame| frame.storage).into_iter().chain([destination]);
    for (role, frame) in frames.enumerate() {
        for (place, plane) in job.plane.iter_mut().zip(frame.planes()) {
            (place.bases[role], place.pitches[role]) = (plane.address, plane.pitch as i32);
            place.is_aligned &=
                i32::from((plane.address as usize | plane.pitch).is_multiple_of(PATCH_BYTES));
        }
    }
}
