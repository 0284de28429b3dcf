//! Works out all that a conversion needs besides the frames' addresses: the kernel, its matrix, its
//! filter tables and its grid.

use super::abi::{
    self, BIAS, CODE, FLOAT_UNIT, LIFT, SPAN, TAPS_AT_ONCE, TILE, WARP, WARPS_PER_BLOCK,
};
use super::filter::{Grid, Weights};
use super::kernel::{Program, Specialisation};
use super::request::Request;
use crate::video::{CodeMatrix, Recolouring};
use crate::{Component, Filter, VideoInfo};

const BLOCK_ROWS: u32 = TILE * WARPS_PER_BLOCK;

pub(super) struct Plan {
    pub(super) specialisation: Specialisation,
    /// With no addresses yet.
    pub(super) parameter: abi::Scaling,
    /// Blocks across and down, for one frame.
    pub(super) grid: [u32; 2],
    /// Empty if the kernel needs none.
    pub(super) tables: Vec<u8>,
}

impl Plan {
    pub(super) fn new(request @ &Request { src, dst, mapping, aligned, .. }: &Request) -> Self {
        let (needs_tables, target) = (request.needs_tables(), mapping.target);
        let resized =
            [0, 1].map(|axis| request.resampling(axis)).iter().any(|it| it.from.1 != it.to.1);
        let recolouring = Recolouring::between(&src, &dst);
        let program = match recolouring {
            Some(_) => Program::Recolour,
            None if needs_tables => Program::Scale,
            None => Program::SameSize,
        };

        let CodeMatrix(matrix) = match recolouring {
            Some(_) => CodeMatrix::encoding(&dst),
            None => CodeMatrix::between(&src, &dst),
        };
        let entries = matrix.iter().flat_map(|row| &row[..4]).enumerate();
        let terms = entries.map(|(bit, &entry)| i32::from(entry != 0.0) << bit).sum();
        let alpha = src.format().channels().position(|channel| channel.component == Component::A);
        let weighting_alpha = alpha.filter(|_| resized && dst.format().has(Component::A));

        let mut specialisation = Specialisation::new(program, &src, &dst);
        specialisation.set("SRC_ALIGNED", aligned[0].into());
        specialisation.set("DST_ALIGNED", aligned[1].into());
        specialisation.set("TRANSPOSED", mapping.transposed.into());
        specialisation.set("MIRRORED", mapping.reversed[0].into());
        specialisation.set("PADDED", (mapping.picture() != target).into());
        specialisation.set(
            "NEGATIVE_LOBES",
            (weighting_alpha.is_some()
                && matches!(request.filter, Filter::Bicubic | Filter::Lanczos))
            .into(),
        );
        specialisation.set("TERMS", terms);
        specialisation.set("WEIGHTING_ALPHA", weighting_alpha.map_or(-1, |channel| channel as i32));

        // Undoes the form in which the kernel holds its samples.
        let biased = !needs_tables && src.format().depth() == 8 && dst.format().depth() <= 10;
        specialisation.set("BIASED", biased.into());
        let (unit, bias) = match biased {
            true => (1.0, BIAS),
            false if src.format().is_float() => (FLOAT_UNIT * LIFT, 0.0),
            false => (CODE, 0.0),
        };
        let for_kernel = |[a, b, c, d, offset]: [f64; 5]| {
            let [a, b, c, d] = [a, b, c, d].map(|entry| (entry / unit) as f32);
            [a, b, c, d, (offset - bias * [a, b, c, d].map(f64::from).iter().sum::<f64>()) as f32]
        };
        let conversion = abi::Conversion {
            src_size: [src.width(), src.height()],
            dst_size: [target.width, target.height],
            matrix: matrix.map(|row| match recolouring {
                Some(_) => row.map(|entry| entry as f32),
                None => for_kernel(row),
            }),
            ..Default::default()
        };
        let mut plan = Self {
            specialisation,
            parameter: abi::Scaling { conversion, ..Default::default() },
            grid: [target.width.div_ceil(WARP * TILE), target.height.div_ceil(BLOCK_ROWS)],
            tables: Vec::new(),
        };
        if let Some(Recolouring { transfers, primaries, tone_mapped, clipped }) = recolouring {
            plan.specialisation.set("SRC_TRANSFER", transfers[0] as i32);
            plan.specialisation.set("DST_TRANSFER", transfers[1] as i32);
            plan.specialisation.set("TONE_MAPPED", tone_mapped.into());
            plan.specialisation.set("CLIPPED", clipped.into());
            plan.parameter.recolouring = abi::Recolouring {
                decode: CodeMatrix::decoding(&src).0.map(for_kernel),
                primaries: primaries.map(|row| row.map(|entry| entry as f32)),
            };
        }
        if needs_tables {
            let blocks = |pass: &abi::Pass| pass.strips_across * pass.height.div_ceil(BLOCK_ROWS);
            // Whether any of these channels of the destination needs the source's luma, and chroma.
            let needs = |channels: &[usize]| {
                [[0, 3], [1, 2]].map(|from| {
                    let in_matrix = |&to: &usize| from.iter().any(|&it| matrix[to][it] != 0.0);
                    weighting_alpha.is_some()
                        || recolouring.is_some()
                        || channels.iter().any(in_matrix)
                })
            };
            let [luma, chroma] = match dst.format().subsampling() {
                (1, 1) => {
                    [plan.add_pass(request, Grid::luma, needs(&[0, 1, 2, 3])), abi::Pass::default()]
                }
                _ => [
                    plan.add_pass(request, Grid::luma, needs(&[0, 3])),
                    plan.add_pass(request, Grid::chroma, needs(&[1, 2])),
                ],
            };
            plan.parameter.padding =
                CodeMatrix::codes_of(request.padding, &dst).map(|code| code as f32);
            plan.parameter.passes = [luma, chroma];
            plan.parameter.luma_blocks = blocks(&luma);
            plan.grid = [blocks(&luma) + blocks(&chroma), 1];
        }
        plan
    }

    /// Tabulates the filters from those of the source's grids that are `needed` to one of the
    /// destination's.
    fn add_pass(
        &mut self,
        request: &Request,
        grid: fn(&VideoInfo) -> [Grid; 2],
        needed: [bool; 2],
    ) -> abi::Pass {
        let (src, [across, down]) = (&request.src, request.grids(grid));
        let how = [0, 1].map(|axis| request.resampling(axis));
        let mut widest = WARP * TILE;
        let mut from = [abi::Filter::default(); 2];
        for (index, [from_across, from_down]) in
            [Grid::luma(src), Grid::chroma(src)].into_iter().enumerate()
        {
            if needed[index] {
                let along = Weights::new(from_across, across, how[0]);
                widest = widest.min(widest_strip(&along));
                let down = Weights::new(from_down, down, how[1]);
                from[index] = abi::Filter {
                    across: self.add_axis(&along, along.taps, 1.0),
                    down: self.add_axis(&down, down.taps.next_multiple_of(TAPS_AT_ONCE), LIFT),
                };
            }
        }
        let (width, height) = (across.len(), down.len());
        // Strips of equal width leave no nearly empty one at the end.
        let strip_width = width.div_ceil(width.div_ceil(widest)).next_multiple_of(TILE);
        let picture = [(across, how[0].to), (down, how[1].to)]
            .map(|(grid, (start, len))| [start / grid.step, len.div_ceil(grid.step)]);
        abi::Pass {
            width,
            height,
            strip_width,
            strips_across: width.div_ceil(strip_width),
            picture,
            from,
        }
    }

    /// Appends one filter, padded to `taps` taps and to whole tiles of outputs.
    fn add_axis(&mut self, weights: &Weights, taps: usize, gain: f64) -> abi::Axis {
        let outputs = weights.first.len().next_multiple_of(TILE as usize);
        let first = self.tables.len() as u32;
        let firsts = (0..outputs).map(|output| weights.first[output.min(weights.first.len() - 1)]);
        self.tables.extend(firsts.flat_map(u32::to_ne_bytes));
        for tap in 0..taps {
            let row = (0..outputs).map(|output| (weights.weight(output, tap) * gain) as f32);
            self.tables.extend(row.flat_map(f32::to_ne_bytes));
        }
        let stride = 4 * outputs as u32;
        abi::Axis { first, weights: first + stride, stride, taps: taps as u32 }
    }
}

/// The most outputs, in whole tiles, whose inputs always fit one span; or one tile if none do.
fn widest_strip(weights: &Weights) -> u32 {
    let fits = |&width: &u32| {
        let strips =
            weights.first.windows(weights.first.len().min(width as usize)).step_by(TILE as usize);
        let mut spans = strips.map(|strip| {
            let (a, b) = (strip[0], strip[strip.len() - 1]);
            a.max(b) + weights.taps as u32 - a.min(b) / TILE * TILE
        });
        spans.all(|span| span <= SPAN)
    };
    (1..=WARP).rev().map(|tiles| tiles * TILE).find(fits).unwrap_or(TILE)
}
