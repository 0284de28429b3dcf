//! Draws the charts, and writes the tables of the manual and the README, from the reports in docs/.

mod chart;
mod conversion;
mod interfaces;
mod reading;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::Shell;

use crate::generated::Mode;
use chart::Chart;

const END: &str = "<!-- End -->";

/// What is made of a report.
struct Presentation {
    table: String,
    /// The README's part of the table, and the chart.
    headlines: Option<(String, Chart)>,
}

type Present = fn(&Value) -> Result<Presentation>;

/// Each report's name, and the page that has its table.
const REPORTS: [(&str, &str, Present); 3] = [
    ("speed", "docs/performance.md", conversion::present),
    ("reading", "docs/reading-speed.md", reading::present),
    ("interfaces", "docs/reading-speed.md", interfaces::present),
];

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    for (name, page, present) in REPORTS {
        let report = serde_json::from_str(&sh.read_file(format!("docs/{name}.json"))?)?;
        let Presentation { table, headlines } = present(&report)?;
        let start = format!("<!-- Generated from {name}.json -->\n");
        let insert = |path: &str, table: &str| {
            let text = sh.read_file(path)?;
            let marked = text
                .split_once(&start)
                .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
            let (before, after) =
                marked.with_context(|| format!("{path} has no place for {name}.json"))?;
            mode.update(sh, path, [before, &start, table, "\n", END, after].concat())
        };
        insert(page, &table)?;
        if let Some((table, chart)) = headlines {
            insert("README.md", &table)?;
            mode.update(sh, &format!("docs/{name}.svg"), chart.to_svg()?)?;
        }
    }
    Ok(())
}
