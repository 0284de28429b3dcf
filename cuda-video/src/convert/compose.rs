//! Turns layers into tasks and shapes, and finds which of those can share a launch.

use super::converter::Converter;
use super::layer::{Blend, Content, Layer};
use super::shapes::{self, Shape};
use super::task::{Mixing, Side, Task};
use crate::driver::Queue;
use crate::error::{Error, Result};
use crate::frame::{FrameRef, Storage};
use crate::video::{ConvertOptions, Mapping, Rect, VideoInfo};

/// Overlaps are sought only within a run of this many steps, and each run is drawn after the one before. That keeps
/// planning linear in the number of layers.
const RUN: usize = 512;

/// The *steps*, tasks and shapes, that one call to `compose` draws. Each is stored with the number of its *round*.
/// Rounds are drawn in order, and within a round no task overlaps another step.
pub(super) struct Composition<'a> {
    canvas: Side<'a>,
    tasks: Vec<(usize, Task<'a>)>,
    shapes: Vec<(usize, Shape)>,
    /// The area and round of each step in the current run: first the tasks, then the shapes.
    touched: [Vec<(Rect, usize)>; 2],
    /// The current run's first round, and in `rounds` the number of rounds so far.
    first_round: usize,
    rounds: usize,
}

impl<'a> Composition<'a> {
    pub(super) fn new(canvas: Side<'a>) -> Self {
        let (tasks, shapes, touched) = Default::default();
        Self { canvas, tasks, shapes, touched, first_round: 0, rounds: 0 }
    }

    pub(super) fn add(&mut self, converter: &Converter, layer: Layer<'a>) -> Result<Mapping> {
        let Layer { content, corner, opacity, blend } = layer;
        if !(0.0..=1.0).contains(&opacity) {
            return Err(Error::invalid(format!("an opacity is from 0 to 1, not {opacity}")));
        }
        let mixing = Mixing { blend, opacity };
        match content {
            Content::Frame(frame, geometry) => {
                let options = geometry.options(frame, &ConvertOptions::default());
                self.add_frame(converter, frame, &options, corner, mixing)
            }
            Content::Colour { rect, thickness, colour } => {
                let mapping = Mapping::of_rectangle(rect, corner, self.canvas.info);
                let outer = mapping.picture();
                self.add_shape(Shape { outer, inner: outer.inset(thickness), colour, mixing });
                Ok(mapping)
            }
        }
    }

    /// The storage of every source, and of the destination.
    pub(super) fn frames(&self) -> impl Iterator<Item = &'a Storage> {
        self.tasks.iter().map(|task| task.1.src.storage).chain([self.canvas.storage])
    }

    fn add_frame(
        &mut self,
        converter: &Converter,
        frame: FrameRef<'a>,
        options: &ConvertOptions,
        corner: Option<[i32; 2]>,
        mixing: Mixing,
    ) -> Result<Mapping> {
        let mut src = Side::of_source(frame, false);
        src.info = src.info.drawn_on(self.canvas.info)?;
        let mapping = options.placed(src.info, self.canvas.info, corner)?;
        let is_direct = self.is_direct(src.info, &mapping, options.padding, mixing);
        if !is_direct && mapping.picture() != mapping.shown_target() {
            let (outer, inner) = (mapping.shown_target(), mapping.picture());
            self.add_shape(Shape { outer, inner, colour: options.padding, mixing });
        }
        if is_direct || (!mapping.picture().is_empty() && mixing.opacity > 0.0) {
            let colours = converter.colours([src.info, self.canvas.info], options.padding, false);
            let task = Task::new(src, self.canvas, options, mapping, colours);
            if is_direct {
                self.add_task(task);
            } else {
                let bands = mapping.picture().bands(self.canvas.info);
                bands.for_each(|band| self.add_task(task.clone().blended(mixing, band)));
            }
        }
        Ok(mapping)
    }

    /// Whether a plain conversion can draw the layer: it hides what is below, is not clipped, and covers whole chroma
    /// samples of the destination.
    fn is_direct(
        &self,
        source: VideoInfo,
        mapping: &Mapping,
        padding: [u8; 4],
        mixing: Mixing,
    ) -> bool {
        let has_clear_bars = mapping.has_bars() && padding[3] != u8::MAX;
        let is_opaque = !source.format().has_alpha() && !has_clear_bars;
        mixing.opacity == 1.0
            && (is_opaque || mixing.blend == Blend::Replace)
            && !mapping.is_clipped()
            && mapping.target.on_whole_samples(self.canvas.info) == mapping.target
    }

    fn add_task(&mut self, task: Task<'a>) {
        let round = self.round_for(task.area, false);
        self.tasks.push((round, task));
    }

    fn add_shape(&mut self, shape: Shape) {
        if shape.outer != shape.inner && !shape.outer.is_empty() && shape.mixing.opacity > 0.0 {
            let round = self.round_for(shape.outer.on_whole_samples(self.canvas.info), true);
            self.shapes.push((round, shape));
        }
    }

    /// Records a step on `area`, and returns the first round in which it follows all that it overlaps. Overlapping
    /// shapes can share a round, as a launch draws them in order.
    fn round_for(&mut self, area: Rect, is_shape: bool) -> usize {
        let [tasks, shapes] = &mut self.touched;
        if tasks.len() + shapes.len() == RUN {
            (*tasks, *shapes, self.first_round) = (Vec::new(), Vec::new(), self.rounds);
        }
        let latest = |steps: &[(Rect, usize)]| {
            steps.iter().filter(|step| step.0.within(area).is_some()).map(|step| step.1).max()
        };
        let after_tasks = latest(tasks).map(|round| round + 1);
        // Comparing shapes with each other is needless while they are all in one round.
        let after_shapes = match is_shape {
            true if tasks.is_empty() => None,
            _ => latest(shapes).map(|round| round + usize::from(!is_shape)),
        };
        let round = after_tasks.max(after_shapes).unwrap_or(self.first_round);
        self.touched[usize::from(is_shape)].push((area, round));
        self.rounds = self.rounds.max(round + 1);
        round
    }

    pub(super) fn draw(mut self, converter: &Converter, queue: &Queue<'_>) -> Result<()> {
        self.tasks.sort_by_key(|task| task.0);
        self.shapes.sort_by_key(|shape| shape.0);
        converter.on_unpacked(queue, self.canvas, true, |canvas| {
            let (mut tasks, mut shapes) = (&self.tasks[..], &self.shapes[..]);
            (0..self.rounds).try_for_each(|round| {
                let mut now: Vec<_> =
                    take_round(&mut tasks, round).map(|it| it.between(it.src, canvas)).collect();
                converter.launch(queue, &mut now)?;
                shapes::draw(converter.launcher(), queue, canvas, take_round(&mut shapes, round))
            })
        })
    }
}

/// Takes the steps of `round` off the front of `steps`, which are sorted by round.
fn take_round<'s, T>(
    steps: &mut &'s [(usize, T)],
    round: usize,
) -> impl Iterator<Item = &'s T> + use<'s, T> {
    let (now, later) = steps.split_at(steps.partition_point(|step| step.0 == round));
    *steps = later;
    now.iter().map(|step| &step.1)
}
