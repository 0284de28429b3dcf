//! Plans a launch of `kernels/scale.cu`, which explains the constants.

use bytemuck::Zeroable;

use super::abi::{self, TILE, WARP, WARPS};
use super::axis::WholeWeights;
use super::job::{self, CHROMA, Room, Sharing};
use super::kernel;
use super::launcher::{Gpu, Plan};
use super::task::Task;
use crate::Format;

pub(super) const ROWS: u32 = WARPS * TILE;
const COLUMNS: u32 = WARP * TILE;
const TALLEST: u32 = WARPS * WARP;
const CHUNK: u32 = 8;
const SPAN: u32 = WARP * CHUNK;
const KEPT_WEIGHTS: u32 = 1536;
const THINNED_ALPHA: usize = 4;
/// An output's sum then stays within 31 bits.
const WHOLE_WEIGHTS: WholeWeights = WholeWeights { most: 1 << 22, enlarged: false };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choices {
    common: job::Choices,
    aligned: bool,
    whole_weights: bool,
    weighting_alpha: Option<u8>,
    /// Whether alpha weights subsampled chroma.
    thinned: bool,
    /// A bit for each transfer that a source has, and a destination; none if no light changes.
    transfers: [u8; 2],
}

/// A pass's layers, before they have addresses, and their planes.
type Layers = (abi::Reading, [usize; 5]);

impl Choices {
    fn new(tasks: &[Task<'_>]) -> Self {
        let (mut common, weighting_alpha) =
            (job::Choices::new(tasks), tasks[0].kind().weighting_alpha);
        let [src, dst] = tasks[0].formats();
        let transfers = [0, 1].map(|side| {
            let bits = tasks.iter().map(|task| 1 << task.colours.recolouring.0.transfers[side]);
            bits.filter(|_| common.recoloured).fold(0, |all, bit| all | bit)
        });
        // Subsampled chroma is weighted by other samples of alpha, so it has its own sum of weights.
        let thinned = weighting_alpha.is_some() && src.is_subsampled();
        for channels in &mut common.channels[..=usize::from(dst.is_subsampled())] {
            *channels |= weighting_alpha.map_or(0, |channel| 1 << channel);
            *channels |= u8::from(thinned && *channels & CHROMA != 0) << THINNED_ALPHA;
        }
        let aligned = !thinned && tasks.iter().all(|task| task.src.is_aligned());
        let whole_weights =
            aligned && src.depth() == 8 && weighting_alpha.is_none() && common.can_round(dst);
        Self { common, aligned, whole_weights, weighting_alpha, thinned, transfers }
    }

    /// Where chroma needs no luma, its channels move down a tile, so that one fewer takes registers.
    fn skipped(self, pass: usize) -> usize {
        usize::from(pass == 1 && self.common.channels[1] == CHROMA)
    }

    /// Bytes have more loads in flight, which take registers.
    fn blocks_at_once(self) -> u32 {
        if self.whole_weights { 3 } else { 4 }
    }

    pub(super) fn values(self) -> Vec<(&'static str, i32)> {
        let (mut common, skipped) = (self.common, self.skipped(1));
        common.terms = common.terms & 0xF00F | (common.terms & 0x0FF0) >> skipped;
        let own = [
            ("BLOCKS", self.blocks_at_once().cast_signed()),
            ("WHOLE_WEIGHTS", self.whole_weights.into()),
            ("SRC_ALIGNED", self.aligned.into()),
            ("THINNED", self.thinned.into()),
            ("WEIGHTING_ALPHA", self.weighting_alpha.map_or(-1, i32::from)),
            ("SRC_TRANSFERS", self.transfers[0].into()),
            ("DST_TRANSFERS", self.transfers[1].into()),
            ("TILES", (common.channels[0] | common.channels[1] >> skipped).into()),
        ];
        common.values().into_iter().chain(own).collect()
    }

    fn layers(self, pass: usize, src: Format) -> Layers {
        let (mut reading, mut planes, mut last) = (abi::Reading::zeroed(), [0; 5], None);
        let channels = src.channels().chain(src.channels().nth(3)).enumerate();
        for (number, channel) in channels.filter(|it| self.common.channels[pass] >> it.0 & 1 != 0) {
            let (tile, thinned) = (number - self.skipped(pass), number == THINNED_ALPHA);
            let grid = u32::from(src.is_subsampled() && (thinned || CHROMA >> number & 1 != 0));
            let [step, offset] = match src.has_bit_fields() {
                true => [4, number as u32],
                false => {
                    [channel.step, channel.offset].map(|bytes| (bytes / src.sample_bytes()) as u32)
                }
            };
            reading.feeds[tile] = abi::Feed { step, offset, grid, weights: 0 };
            reading.layer_count += u32::from(last != Some((channel.plane, thinned)));
            last = Some((channel.plane, thinned));
            let layer = reading.layer_count as usize - 1;
            planes[layer] = channel.plane;
            reading.layers[layer] = abi::Layer {
                step: src.group_bytes(channel.plane) as u32,
                grid,
                tiles: reading.layers[layer].tiles | 1 << tile,
                weighted: (number < 3).into(),
                ..Zeroable::zeroed()
            };
        }
        (reading, planes)
    }

    fn job(
        self,
        task: &Task<'_>,
        layers: &[Layers; 2],
        sharing: &mut Sharing,
    ) -> abi::Job<abi::General> {
        let (mut output, mut passes) =
            (self.common.output(task), self.common.passes(task, WHOLE_WEIGHTS));
        output.matrix[1..3].iter_mut().for_each(|row| row[..4].rotate_left(self.skipped(1)));
        let mut own =
            abi::General { recolouring: task.colours.recolouring.0, ..Zeroable::zeroed() };
        let dst = task.dst.info.format();
        let rooms = [0, 1].map(|index| {
            let reading = &mut own.readings[index];
            *reading = layers[index].0;
            // A band of the widest pixels would not fit its staging.
            let width = narrow(
                reading,
                &passes[index],
                if dst.group_bytes(0) > 8 { COLUMNS / 2 } else { COLUMNS },
            );
            Room { width, shortest: ROWS, tallest: TALLEST, band: ROWS, step: ROWS / 2 }
        });
        sharing.share_out(&mut passes, rooms);
        abi::Job { output, passes, own }
    }

    fn place(self, own: &mut abi::General, task: &Task<'_>, layers: &[Layers; 2]) {
        if self.weighting_alpha.is_some() && task.src.info.format().planes().len() == 4 {
            let step = task.src.info.format().sample_bytes() as u32;
            own.alphas =
                [0, 1].map(|grid| placed(abi::Layer { step, grid, ..Zeroable::zeroed() }, 3, task));
        }
        let can_be_direct = !self.common.transposed && !task.dst.info.format().is_in_pairs();
        for (reading, (_, planes)) in own.readings.iter_mut().zip(layers) {
            reading.direct = (can_be_direct && task.dst.is_aligned()).into();
            for (layer, &plane) in
                reading.layers.iter_mut().zip(planes).take(reading.layer_count as usize)
            {
                *layer = placed(*layer, plane, task);
            }
        }
    }
}

/// `layer` in a plane of the task's source. On chroma's grid, alpha is that of each sample's first pixel.
fn placed(layer: abi::Layer, plane: usize, task: &Task<'_>) -> abi::Layer {
    let (info, abi::Surface { base, pitch }) = (task.src.info, task.src.surface);
    let spread = if plane == 3 && layer.grid == 1 { 2 } else { 1 };
    abi::Layer {
        base: base[plane],
        pitch: pitch[plane],
        row_bytes: info.plane_size(plane).0.div_ceil(spread) * layer.step,
        spread: spread as u16,
        ..layer
    }
}

/// Returns the width of a block: at most `widest`, and if possible such that its inputs fit one span and
/// its weights are kept. Fits `reading` to that.
fn narrow(reading: &mut abi::Reading, pass: &abi::Pass, widest: u32) -> u32 {
    let taps = pass.axes.map(|[across, _]| across.taps());
    let in_a_span = reading.feeds.iter().filter(|feed| feed.step != 0).map(|feed| {
        let samples = ((SPAN - CHUNK + 1) / feed.step).saturating_sub(taps[feed.grid as usize]);
        (samples as f32 / pass.axes[feed.grid as usize][0].ratio()) as u32 + 1
    });
    let with_weights = KEPT_WEIGHTS / (taps[0] + taps[1]).max(1);
    let most = (in_a_span.fold(widest.min(with_weights), u32::min) / TILE * TILE).max(TILE);
    // Blocks of equal width leave no nearly empty one at the end.
    let size = pass.size[0].max(1);
    let width = size.div_ceil(size.div_ceil(most)).next_multiple_of(TILE);

    let mut kept = 0;
    for (grid, taps) in taps.into_iter().enumerate() {
        let fits = kept + taps * width <= KEPT_WEIGHTS;
        (reading.kept[grid], reading.kept_taps[grid]) =
            if fits { (kept.cast_signed(), taps) } else { (-1, 0) };
        kept += reading.kept_taps[grid] * width;
    }
    reading.feeds.iter_mut().for_each(|feed| feed.weights = reading.kept[feed.grid as usize]);
    // Gathering a crew's sums costs about as much as a tap each time that it is doubled.
    let turns = (taps[0].max(taps[1]) / 2).max(1);
    reading.crew =
        (width / TILE).next_power_of_two().ilog2().max(WARP.ilog2().saturating_sub(turns.ilog2()));
    width
}

/// The tasks are of one kind.
pub(super) fn plan(tasks: &[Task<'_>], gpu: Gpu) -> Plan<abi::Launch<abi::General>> {
    let choices = Choices::new(tasks);
    let layers = [0, 1].map(|pass| choices.layers(pass, tasks[0].src.info.format()));
    let sharing = &mut Sharing::new(choices.blocks_at_once() * gpu.multiprocessors, tasks.len());
    let job_of = |task: &Task<'_>| Some(choices.job(task, &layers, sharing));
    job::plan(kernel::Choices::Scale(choices), tasks, job_of, |own, task| {
        choices.place(own, task, &layers)
    })
    .expect("every task has a job")
}
