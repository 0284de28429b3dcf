//! The definition of a layer in docs/pixels.md, sample by sample in double precision.

use cuda_video::{Blend, ConvertOptions, Format, Rect};

use super::info;
use super::picture::Picture;
use super::reference::{Geometry, scale, tolerance, value_in};

/// A layer with no bars.
#[derive(Debug)]
pub(crate) struct Drawing {
    pub(crate) paint: Paint,
    pub(crate) corner: [i32; 2],
    pub(crate) size: [u32; 2],
    pub(crate) opacity: f32,
    pub(crate) blend: Blend,
}

#[derive(Debug)]
pub(crate) enum Paint {
    Picture(Picture, ConvertOptions),
    Colour { colour: [u8; 4], thickness: u32 },
}

impl Drawing {
    fn covers(&self, below: &Picture, pixel: [usize; 2]) -> bool {
        let sides = [below.info.width(), below.info.height()];
        // From the nearest edge of the part that is in the frame.
        let depth = |axis: usize| {
            let (start, at) = (i64::from(self.corner[axis]), pixel[axis] as i64);
            let end = (start + i64::from(self.size[axis])).min(sides[axis].into());
            (at - start.max(0)).min(end - 1 - at)
        };
        let thickness =
            if let Paint::Colour { thickness, .. } = self.paint { thickness } else { u32::MAX };
        (0..thickness.into()).contains(&depth(0).min(depth(1)))
    }

    /// The layer's value of the destination's component `name`, and its alpha, at one sample.
    fn sample(
        &self,
        below: &Picture,
        name: char,
        step: (usize, usize),
        at: (usize, usize),
    ) -> [f64; 2] {
        let (source, options) = match &self.paint {
            Paint::Picture(source, options) => (source, options),
            Paint::Colour { colour, .. } => {
                let value_of = |name| Some(f64::from(colour["RGBA".find(name)?]) / 255.0);
                return [name, 'A']
                    .map(|name| value_in(below.info, name, info(Format::Rgba, 1, 1), value_of));
            }
        };
        let whole = Rect { x: 0, y: 0, width: source.info.width(), height: source.info.height() };
        let geometry = Geometry {
            options,
            from: source.info,
            to: below.info,
            source: options.crop.unwrap_or(whole),
            picture: Rect { x: 0, y: 0, width: self.size[0], height: self.size[1] },
            corner: self.corner.map(f64::from),
        };
        let alpha = source.plane('A').filter(|_| match self.blend {
            Blend::Replace => geometry.scale() != [1.0; 2] && below.plane('A').is_some(),
            blend => blend == Blend::Straight,
        });
        let value_of = |name| geometry.value(source, name, alpha, step, at);
        [name, 'A'].map(|name| value_in(below.info, name, source.info, value_of))
    }

    /// Fails unless `result` is this over `below`, rounded.
    #[track_caller]
    pub(crate) fn check(&self, below: &Picture, result: &Picture) {
        let (width, height) = (below.info.width() as usize, below.info.height() as usize);
        for (plane, got) in below.planes.iter().zip(&result.planes) {
            let (name, step, bits) = (plane.name, plane.step, below.bits(plane.name));
            let (zero, span) = scale(below.info, bits, name);
            let clamp =
                |code: f64| bits.map_or(code, |bits| code.clamp(0.0, f64::from((1 << bits) - 1)));
            for (i, (&old, &code)) in plane.codes.iter().zip(&got.codes).enumerate() {
                let at = (i % plane.width, i / plane.width);
                let (x, y) = (at.0 * step.0, at.1 * step.1);
                let rows = match step.1 == 2 && below.info.tags().is_interlaced() {
                    true => [0, 2].map(|row| at.1 / 2 * 4 + at.1 % 2 + row).to_vec(),
                    false => (y..y + step.1).collect(),
                };
                let rows = rows.into_iter().filter(|&y| y < height);
                let cell = rows.flat_map(|y| (x..width.min(x + step.0)).map(move |x| [x, y]));
                let covered = cell.clone().filter(|&pixel| self.covers(below, pixel)).count();
                if covered == 0 {
                    assert_eq!(
                        code, old,
                        "{name} at {at:?} is outside\n{:?}\n{self:?}",
                        below.info
                    );
                    continue;
                }
                let share = f64::from(self.opacity) * covered as f64 / cell.count() as f64;
                let [value, alpha] = self.sample(below, name, step, at);
                let (layer, under) = (clamp(value * span + zero) - zero, old - zero);
                let alpha = alpha.clamp(0.0, 1.0) * share;
                let alpha_under = below.plane('A').map_or(1.0, |it| {
                    it.codes[y * width + x] / scale(below.info, below.bits('A'), 'A').1
                });
                // Porter and Duff's "over", from and to straight colours.
                let total = alpha + alpha_under * (1.0 - alpha);
                let premultiplied =
                    layer * if self.blend == Blend::Premultiplied { share } else { alpha };
                let exact = zero
                    + match self.blend {
                        Blend::Replace => layer * share + under * (1.0 - share),
                        _ if name == 'A' => total * span,
                        _ if total == 0.0 => under,
                        _ => (premultiplied + under * alpha_under * (1.0 - alpha)) / total,
                    };
                let slack = tolerance(below, name, exact);
                assert!(
                    (code - clamp(exact)).abs()
                        <= if bits.is_none() { slack * exact.abs().max(1.0) } else { slack },
                    "{name} at {at:?} is {code}, not {exact}\n{:?}\n{self:?}",
                    below.info
                );
            }
        }
    }
}
