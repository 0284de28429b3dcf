//! Panels of bars, in two columns.

use std::fmt::Write;

use anyhow::Result;

/// Two of ours, and then the other libraries'. They stay apart for colour-blind eyes.
const COLOURS: [&str; 7] =
    ["#0072b2", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#777"];
const ROW: usize = 17;
/// The width of a label and its bar together.
const WIDTH: usize = 345;

pub(super) struct Chart {
    pub(super) title: String,
    pub(super) legend: &'static str,
    pub(super) label_width: usize,
    /// Each with its name.
    pub(super) panels: Vec<(String, Vec<Bar>)>,
}

pub(super) struct Bar {
    pub(super) label: String,
    /// The bar's length, as a share of the full one.
    pub(super) share: f64,
    pub(super) figure: String,
    /// Which colour it has.
    pub(super) series: usize,
}

impl Chart {
    pub(super) fn to_svg(&self) -> Result<String> {
        let Self { title, legend, label_width, panels } = self;
        let panel = (panels.iter().map(|it| it.1.len()).max().unwrap_or(0) + 2) * ROW;
        let (height, full) = (60 + panels.len().div_ceil(2) * panel, WIDTH - label_width);
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="860" height="{height}" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">{title}</text>
<text x="16" y="42">{legend}</text>
"##
        );
        for (index, (name, bars)) in panels.iter().enumerate() {
            let (left, top) = (16 + index % 2 * 425, 70 + index / 2 * panel);
            writeln!(svg, r#"<text x="{left}" y="{top}" font-weight="bold">{name}</text>"#)?;
            for (row, Bar { label, share, figure, series }) in bars.iter().enumerate() {
                let (x, y, length, colour) = (
                    left + label_width,
                    top + 6 + row * ROW,
                    full as f64 * share,
                    COLOURS[*series],
                );
                let (baseline, end) = (y + 11, x + full + 6);
                writeln!(
                    svg,
                    r##"<text x="{left}" y="{baseline}">{label}</text><rect x="{x}" y="{y}" width="{full}" height="13" fill="#eee"/><rect x="{x}" y="{y}" width="{length:.1}" height="13" fill="{colour}"/><text x="{end}" y="{baseline}">{figure}</text>"##,
                )?;
            }
        }
        Ok(svg + "</svg>\n")
    }
}
