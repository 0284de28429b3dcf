//! Plans a launch of `kernels/scale.cu`.

use bytemuck::Zeroable;

use super::abi::{
    self, CHUNK, COLUMNS, KEPT_WEIGHTS, ROWS, SPAN, TALLEST, THINNED_ALPHA, TILE, WARP,
};
use super::axis::Grid;
use super::colours::Mixing;
use super::kernel;
use super::launcher::Plan;
use super::task::Task;
use crate::Format;

const CHROMA: u8 = 0b0110;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choices {
    aligned: bool,
    /// Whether alpha weights subsampled chroma.
    thinned: bool,
    /// Whether bytes are filtered down in whole numbers. That is exact for trapezoids, and rounds the
    /// weights of other filters to 15 bits.
    whole_weights: bool,
    lobes: u32,
    transposed: bool,
    normalised: bool,
    weighting_alpha: Option<u8>,
    /// A bit for each transfer that a source has, and a destination; none if no light changes.
    transfers: [u8; 2],
    terms: u16,
    /// A bit for each of the source's channels that the luma pass needs, and the chroma pass.
    channels: [u8; 2],
}

impl Choices {
    fn new(tasks: &[Task<'_>]) -> Self {
        let (kind, [src, dst]) = (tasks[0].kind(), tasks[0].formats());
        let recoloured = tasks.iter().any(|task| task.colours.direct.is_none());
        let transfers = [0, 1].map(|side| {
            let bits = tasks.iter().map(|task| 1 << task.colours.recolouring.0.transfers[side]);
            bits.filter(|_| recoloured).fold(0, |all, bit| all | bit)
        });
        let terms = tasks.iter().fold(0, |all, task| all | mixing(task, recoloured).terms);

        // Subsampled chroma is weighted by other samples of alpha, so it has its own sum of weights.
        // Negative weights could cancel that sum where a pixel is opaque, so they leave chroma plain.
        let thinned = kind.weighting_alpha.is_some() && is_subsampled(src);
        let for_alpha = kind.weighting_alpha.map_or(0, |channel| 1 << channel)
            | u8::from(thinned && kind.lobes == 1) << THINNED_ALPHA;
        let needed_by = |rows: &[u16]| match recoloured {
            true => for_alpha | ((1 << src.channels().count()) - 1),
            false => rows.iter().fold(for_alpha, |all, row| all | (terms >> (4 * row)) as u8 & 0xF),
        };
        let aligned = !thinned && tasks.iter().all(|task| task.src.is_aligned());
        Self {
            aligned,
            whole_weights: aligned
                && src.depth() == 8
                && kind.weighting_alpha.is_none()
                && (kind.lobes == 1 || (dst.depth() == 8 && !recoloured)),
            thinned,
            lobes: kind.lobes,
            transposed: kind.transposed,
            normalised: tasks[0].normalisation.is_some(),
            weighting_alpha: kind.weighting_alpha,
            transfers,
            terms,
            channels: match is_subsampled(dst) {
                true => [needed_by(&[0, 3]), needed_by(&[1, 2])],
                false => [needed_by(&[0, 1, 2, 3]), 0],
            },
        }
    }

    /// Where chroma needs no luma, its channels move down a tile, so that one fewer takes registers.
    fn skipped(self, pass: usize) -> usize {
        usize::from(pass == 1 && self.channels[1] == CHROMA)
    }

    pub(super) fn values(self) -> Vec<(&'static str, i32)> {
        let tiles = self.channels[0] | self.channels[1] >> self.skipped(1);
        let terms = self.terms & 0xF00F | (self.terms & 0x0FF0) >> self.skipped(1);
        vec![
            ("BLOCKS", 4),
            ("WHOLE_WEIGHTS", self.whole_weights.into()),
            ("SRC_ALIGNED", self.aligned.into()),
            ("THINNED", self.thinned.into()),
            ("LOBES", self.lobes.cast_signed()),
            ("TRANSPOSED", self.transposed.into()),
            ("NORMALISED", self.normalised.into()),
            ("WEIGHTING_ALPHA", self.weighting_alpha.map_or(-1, i32::from)),
            ("SRC_TRANSFERS", self.transfers[0].into()),
            ("DST_TRANSFERS", self.transfers[1].into()),
            ("TERMS", terms.into()),
            ("TILES", tiles.into()),
        ]
    }

    /// The part of a pass that says which layers feed which tiles, before they have addresses. Also
    /// returns each layer's plane.
    fn reading(self, index: usize, src: Format) -> (abi::Pass, [usize; 5]) {
        let (mut pass, mut planes) = (abi::Pass::zeroed(), [usize::MAX; 5]);
        let alpha = src.channels().nth(3);
        let needed = src
            .channels()
            .chain(alpha)
            .enumerate()
            .filter(|it| self.channels[index] >> it.0 & 1 != 0);
        let mut last = None;
        for (number, channel) in needed {
            let (tile, thinned) = (number - self.skipped(index), number == THINNED_ALPHA);
            let grid = u32::from(is_subsampled(src) && (thinned || CHROMA >> number & 1 != 0));
            let [step, offset] = match src.has_bit_fields() {
                true => [4, number as u32],
                false => {
                    [channel.step, channel.offset].map(|bytes| (bytes / src.sample_bytes()) as u32)
                }
            };
            pass.feeds[tile] = abi::Feed { step, offset, grid, weights: 0 };
            pass.grids |= if is_in_pairs(src) { 0b11 } else { 1 << grid };
            pass.layer_count += u32::from(last != Some((channel.plane, thinned)));
            last = Some((channel.plane, thinned));
            let layer = pass.layer_count as usize - 1;
            planes[layer] = channel.plane;
            pass.layers[layer] = abi::Layer {
                step: src.group_bytes(channel.plane) as u32,
                grid,
                tiles: pass.layers[layer].tiles | 1 << tile,
                weighted: (number < 3 && (grid == 0 || self.lobes == 1)).into(),
                ..Zeroable::zeroed()
            };
        }
        (pass, planes)
    }

    /// `share` is how many blocks would keep the job's part of the GPU busy.
    fn job(self, task: &Task<'_>, readings: &[(abi::Pass, [usize; 5])], share: u32) -> abi::Job {
        let mut matrix = mixing(task, self.transfers[0] != 0).matrix;
        matrix[1..3].iter_mut().for_each(|row| row[..4].rotate_left(self.skipped(1)));
        let [gains, offsets] = task.normalisation.unwrap_or_default();
        let mut job = abi::Job {
            dst: task.dst.surface,
            matrix,
            padding: task.colours.padding,
            gains,
            offsets,
            recolouring: task.colours.recolouring.0,
            ..Zeroable::zeroed()
        };
        if self.weighting_alpha.is_some() {
            job.alphas = [0, 1]
                .map(|grid| placed(abi::Layer { step: 1, grid, ..Zeroable::zeroed() }, 3, task));
        }
        for (index, (pass, (reading, planes))) in job.passes.iter_mut().zip(readings).enumerate() {
            *pass = *reading;
            for (layer, &plane) in
                pass.layers.iter_mut().zip(planes).take(reading.layer_count as usize)
            {
                *layer = placed(*layer, plane, task);
            }
            self.measure(pass, index, task);
        }
        share_out(&mut job.passes[..readings.len()], share);
        job
    }

    fn measure(self, pass: &mut abi::Pass, index: usize, task: &Task<'_>) {
        let dst = task.dst.info.format();
        let (from, to) = (Grid::all(&task.src.info), Grid::all(&task.dst.info)[index]);
        for axis in [0, 1] {
            let (how, turned) = (task.resampling(axis), axis ^ usize::from(self.transposed));
            let (to, pixels) = (to[turned], task.mapping.target.span(turned).1);
            // At an odd width, the last pair's second luma sample repeats its first.
            let extra = u32::from(index == 0 && turned == 0 && is_in_pairs(dst)) * (pixels % 2);
            let (start, len) = how.to;
            pass.size[axis] = pixels.div_ceil(to.step) + extra;
            pass.picture[axis] = [
                start / to.step,
                len.div_ceil(to.step) + if start + len == pixels { extra } else { 0 },
            ];
            for grid in (0..2).filter(|grid| pass.grids >> grid & 1 != 0) {
                pass.axes[grid][axis] = how.axis(from[grid][axis], to);
            }
        }
        let widest = match dst.group_bytes(0) {
            9.. => COLUMNS / 2,
            _ => COLUMNS,
        };
        let taps = pass.axes.map(|[across, _]| across.taps());
        let columns = columns(pass, taps, widest);
        let mut kept = 0;
        for (grid, taps) in taps.into_iter().enumerate() {
            let fits = kept + taps * columns <= KEPT_WEIGHTS;
            (pass.kept[grid], pass.kept_taps[grid]) =
                if fits { (kept.cast_signed(), taps) } else { (-1, 0) };
            kept += pass.kept_taps[grid] * columns;
        }
        // Gathering a crew's sums costs about as much as a tap each time that it is doubled.
        let (tiles, most) = ((columns / TILE).next_power_of_two().ilog2(), taps[0].max(taps[1]));
        pass.crew = tiles.max(WARP.ilog2().saturating_sub((most / 2).max(1).ilog2()));
        pass.feeds.iter_mut().for_each(|feed| feed.weights = pass.kept[feed.grid as usize]);
        pass.direct = (task.dst.is_aligned() && !self.transposed && !is_in_pairs(dst)).into();
        (pass.block_size[0], pass.blocks_across) = (columns, pass.size[0].div_ceil(columns));
    }
}

/// Tall blocks share their columns' taps, but there should be `share` of them at a time to the end.
fn share_out(passes: &mut [abi::Pass], share: u32) {
    let rows: u32 = passes.iter().map(|pass| pass.blocks_across * pass.size[1]).sum();
    let blocks = rows.div_ceil(TALLEST).next_multiple_of(share);
    for pass in passes {
        let down = (u64::from(pass.size[1]) * u64::from(blocks) / u64::from(rows)).max(1) as u32;
        let height = pass.size[1].div_ceil(down).next_multiple_of(TILE).clamp(ROWS, TALLEST);
        (pass.block_size[1], pass.blocks) =
            (height, pass.blocks_across * pass.size[1].div_ceil(height));
    }
}

/// `layer` in a plane of the task's source. On chroma's grid, alpha is that of each sample's first pixel.
fn placed(layer: abi::Layer, plane: usize, task: &Task<'_>) -> abi::Layer {
    let (info, abi::Surface { base, pitch }) = (task.src.info, task.src.surface);
    let (across, down) = if layer.grid == 1 { info.format().subsampling() } else { (1, 1) };
    let (spread, rows) = if plane == 3 { (across, down) } else { (1, 1) };
    abi::Layer {
        base: base[plane],
        pitch: pitch[plane].wrapping_mul(rows.cast_signed()),
        row_bytes: info.plane_size(plane.min(info.format().planes().len() - 1)).0.div_ceil(spread)
            * layer.step,
        spread: spread as u16,
        ..layer
    }
}

/// The width of a block: at most `widest`, and if possible such that its inputs fit one span and its
/// weights are kept.
fn columns(pass: &abi::Pass, taps: [u32; 2], widest: u32) -> u32 {
    let feeds = pass.feeds.iter().filter(|feed| feed.step != 0);
    let in_a_span = feeds.map(|feed| {
        let abi::Axis { spacing, advance, .. } = pass.axes[feed.grid as usize][0];
        let samples = ((SPAN - CHUNK + 1) / feed.step).saturating_sub(taps[feed.grid as usize]);
        (samples as f32 * spacing / advance.unsigned_abs() as f32) as u32 + 1
    });
    let with_weights = KEPT_WEIGHTS / (taps[0] + taps[1]).max(1);
    let most = (in_a_span.fold(widest.min(with_weights), u32::min) / TILE * TILE).max(TILE);
    // Blocks of equal width leave no nearly empty one at the end.
    pass.size[0].div_ceil(pass.size[0].div_ceil(most)).next_multiple_of(TILE)
}

fn mixing(task: &Task<'_>, recoloured: bool) -> Mixing {
    task.colours.direct.filter(|_| !recoloured).unwrap_or(task.colours.recolouring.1)
}

fn is_subsampled(format: Format) -> bool {
    format.subsampling() != (1, 1)
}

fn is_in_pairs(format: Format) -> bool {
    is_subsampled(format) && format.planes().len() == 1
}

/// The tasks are of one kind.
pub(super) fn plan(tasks: &[Task<'_>], multiprocessors: u32) -> Plan<abi::Scaling> {
    let choices = Choices::new(tasks);
    let [src, dst] = tasks[0].formats();
    let readings =
        &[0, 1].map(|pass| choices.reading(pass, src))[..=usize::from(is_subsampled(dst))];
    let share = (4 * multiprocessors).div_ceil(tasks.len() as u32);
    let mut plan = Plan {
        choices: kernel::Choices::Scale(choices),
        parameter: abi::Scaling::zeroed(),
        list: Vec::with_capacity(if tasks.len() > 1 {
            tasks.len() * size_of::<abi::Job>()
        } else {
            0
        }),
        list_address: |parameter| &mut parameter.jobs,
        grid: [1; 2],
    };
    for job in tasks.iter().map(|task| choices.job(task, readings, share)) {
        plan.grid[0] = plan.grid[0].max(job.passes[0].blocks + job.passes[1].blocks);
        match tasks.len() {
            1 => plan.parameter.job = job,
            _ => plan.list.extend_from_slice(bytemuck::bytes_of(&job)),
        }
    }
    plan
}
