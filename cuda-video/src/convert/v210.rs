//! Lets the kernels work on v210, through a copy in Y210 that `kernels/v210/` makes.

use bytemuck::Zeroable;

use super::converter::Converter;
use super::task::{Side, Task};
use crate::driver::{LaunchSize, Queue};
use crate::error::Result;
use crate::frame::Access;
use crate::program::abi::{V210_THREADS, V210Choices, V210Parameter};
use crate::program::{Plan, V210};
use crate::video::{Format, Layout, VideoInfo};

/// The bytes in which v210 packs six pixels.
const GROUP_BYTES: usize = 16;

impl Converter {
    /// Launches tasks of one kind whose source or destination is v210. Consecutive tasks with the same two frames share
    /// their Y210 copies.
    pub(super) fn launch_unpacked(&self, queue: &Queue<'_>, tasks: &[Task<'_>]) -> Result<()> {
        let frames = |task: &Task<'_>| [task.src.storage, task.dst.storage].map(std::ptr::from_ref);
        tasks.chunk_by(|a, b| frames(a) == frames(b)).try_for_each(|tasks| {
            let Task { src, dst, area, .. } = tasks[0];
            let source = self.unpack(queue, src, true)?;
            let src = source.as_ref().map_or(src, |copy| Side::of_source(copy.view(), false));
            let is_whole = (area.width, area.height) == (dst.info.width(), dst.info.height());
            self.on_unpacked(queue, dst, !is_whole, |canvas| {
                let mut copies: Vec<_> = tasks
                    .iter()
                    .map(|it| {
                        it.between(
                            src,
                            if dst.info.format() == Format::V210 { canvas } else { it.dst },
                        )
                    })
                    .collect();
                self.launch(queue, &mut copies)
            })
        })
    }

    /// Calls `work` to write `frame`. For v210, `work` gets a Y210 copy instead, which is packed back afterwards. With
    /// `keeps_pixels`, the copy starts with the frame's pixels.
    pub(super) fn on_unpacked(
        &self,
        queue: &Queue<'_>,
        frame: Side<'_>,
        keeps_pixels: bool,
        work: impl FnOnce(Side<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(copy) = self.unpack(queue, frame, keeps_pixels)? else { return work(frame) };
        let copy = Side::of_source(copy.view(), false);
        work(copy)?;
        self.repack(queue, frame, copy, true)
    }

    /// A Y210 scratch frame to stand for `frame`, filled from it if `with_pixels`. None unless `frame` is v210.
    fn unpack(
        &self,
        queue: &Queue<'_>,
        frame: Side<'_>,
        with_pixels: bool,
    ) -> Result<Option<crate::Frame>> {
        if frame.info.format() != Format::V210 {
            return Ok(None);
        }
        let info = VideoInfo::new(Format::Y210, frame.info.width(), frame.info.height())?;
        let mut copy = self.scratch.acquire(info)?;
        copy.set_tags(frame.info.tags())?;
        if with_pixels {
            self.repack(queue, frame, Side::of_source(copy.view(), false), false)?;
        }
        Ok(Some(copy))
    }

    /// Queues a copy from `v210` to `y210`, or with `packs` from `y210` to `v210`.
    fn repack(&self, queue: &Queue<'_>, v210: Side<'_>, y210: Side<'_>, packs: bool) -> Result<()> {
        let groups = (Layout::packed(v210.info).planes()[0].row_bytes / GROUP_BYTES) as u32;
        let mut plan = Plan {
            program: &V210,
            choices: V210Choices { gpu: self.launcher().gpu()?.choices(0), packs: packs.into() },
            parameter: V210Parameter {
                v210: v210.surface,
                y210: y210.surface,
                pairs: v210.info.width().div_ceil(2).cast_signed(),
                groups: groups.cast_signed(),
                ..Zeroable::zeroed()
            },
            jobs: |_, _: &mut _| (),
            job_bytes: 0,
            size: LaunchSize {
                grid: [groups.div_ceil(V210_THREADS as u32), v210.info.height(), 1],
                block: [V210_THREADS as u32, 1, 1],
                shared_bytes: 0,
            },
        };
        let [from, to] = if packs { [y210, v210] } else { [v210, y210] };
        let uses = [(from.storage, Access::Read), (to.storage, Access::Write)];
        // SAFETY: the kernel uses only the two frames' rows. The copy is ours alone, and a v210 frame is packed only
        // as the destination of a public call, which has borrowed it exclusively.
        unsafe { self.launcher().launch(queue, &mut plan, uses.into_iter()) }
    }
}
