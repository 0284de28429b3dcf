//! Draws the charts and writes the tables of docs/performance.md, from the reports beside it.

mod chart;
mod conversion;
mod reading;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::Shell;

use crate::generated::Mode;
use chart::Chart;

const PAGE: &str = "docs/performance.md";
const END: &str = "<!-- End -->";

/// Makes the tables and the chart of a report.
type Present = fn(&Value) -> Result<(String, Chart)>;

const REPORTS: [(&str, Present); 2] =
    [("speed", conversion::present), ("reading", reading::present)];

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    let mut page = sh.read_file(PAGE)?;
    for (name, present) in REPORTS {
        let (tables, chart) =
            present(&serde_json::from_str(&sh.read_file(format!("docs/{name}.json"))?)?)?;
        mode.update(sh, &format!("docs/{name}.svg"), chart.to_svg()?)?;
        let start = format!("<!-- Generated from {name}.json -->\n");
        let marked = page
            .split_once(&start)
            .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
        let (before, after) =
            marked.with_context(|| format!("the page has no place for {name}.json"))?;
        page = [before, &start, &tables, END, after].concat();
    }
    mode.update(sh, PAGE, page)
}
