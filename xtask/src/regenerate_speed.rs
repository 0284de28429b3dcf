//! Draws the chart and writes the table of docs/performance.md, from what `peers/compare.py` measured.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::Shell;

use crate::generated::Mode;

const PAGE: &str = "docs/performance.md";
const MARKS: [&str; 2] = ["<!-- Generated from speed.json -->\n", "<!-- End -->"];
/// Ours in a batch and a frame a call, and then each peer's. They stay apart for colour-blind eyes.
const COLOURS: [&str; 6] = ["#0072b2", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00"];

struct Case<'a> {
    name: &'a str,
    limit: f64,
    /// In the order of the series.
    times: Vec<Option<f64>>,
}

pub(crate) fn run(sh: &Shell, mode: Mode) -> Result<()> {
    let report: Value = serde_json::from_str(&sh.read_file("docs/speed.json")?)?;
    let peers = report["peers"].as_array().context("the report has no peers")?;
    let names = peers.iter().filter_map(|peer| peer["name"].as_str());
    let series: Vec<_> = ["Batch", "Single"].into_iter().chain(names).collect();
    let mut cases = Vec::new();
    for (name, ours) in report["ours"]["cases"].as_object().context("the report has no cases")? {
        let all = [&ours["batch_us"], &ours["single_us"]]
            .into_iter()
            .chain(peers.iter().map(|peer| &peer["us"][name]));
        let limit = ours["limit_us"].as_f64().context("a case has no limit")?;
        cases.push(Case { name, limit, times: all.map(Value::as_f64).collect() });
    }

    let page = sh.read_file(PAGE)?;
    let marked = page
        .split_once(MARKS[0])
        .and_then(|(before, rest)| Some((before, rest.split_once(MARKS[1])?.1)));
    let (before, after) = marked.context("the page has no place for the table")?;
    mode.update(sh, PAGE, [before, MARKS[0], &table(&series, &cases)?, MARKS[1], after].concat())?;
    cases.retain(|case| case.times[2..].iter().any(Option::is_some));
    mode.update(
        sh,
        "docs/speed.svg",
        chart(report["ours"]["gpu"].as_str().unwrap_or_default(), &series, &cases)?,
    )
}

fn figure(time: f64) -> String {
    format!("{time:.*}", if time < 4.0 { 2 } else { 1 })
}

fn table(series: &[&str], cases: &[Case<'_>]) -> Result<String> {
    let mut text = format!(
        "\n| Case | Limit | {} |\n|---|---|{}\n",
        series.join(" | "),
        "---|".repeat(series.len())
    );
    for Case { name, limit, times } in cases {
        write!(text, "| `{name}` | {} |", figure(*limit))?;
        for (index, time) in times.iter().enumerate() {
            match *time {
                Some(time) if index < 2 => {
                    write!(text, " {} ({:.0}%) |", figure(time), 100.0 * limit / time)
                }
                Some(time) => write!(text, " {} |", figure(time)),
                None => write!(text, " |"),
            }?;
        }
        text.push('\n');
    }
    Ok(text + "\n")
}

/// A panel for each case, in two columns. A bar's length is its share of the limit.
fn chart(gpu: &str, series: &[&str], cases: &[Case<'_>]) -> Result<String> {
    const BAR: usize = 17;
    const FULL: f64 = 220.0;
    let most = cases.iter().map(|case| case.times.iter().flatten().count()).max().unwrap_or(0);
    let panel = (most + 2) * BAR;
    let height = 60 + cases.len().div_ceil(2) * panel;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="860" height="{height}" fill="#fff"/>
<text x="16" y="24" font-size="15" font-weight="bold">Speed as a share of the memory's limit, on an {gpu}</text>
<text x="16" y="42">A longer bar is faster, and a full one is the limit. The figures are microseconds a frame.</text>
"##
    );
    for (index, Case { name, limit, times }) in cases.iter().enumerate() {
        let (left, top) = (16 + index % 2 * 425, 70 + index / 2 * panel);
        writeln!(svg, r#"<text x="{left}" y="{top}" font-weight="bold">{name}</text>"#)?;
        let bars = times.iter().enumerate().filter_map(|(which, time)| Some((which, (*time)?)));
        for (row, (which, time)) in bars.enumerate() {
            let label =
                ["cuda-video, batch", "cuda-video, single"].get(which).unwrap_or(&series[which]);
            let (x, y, length, colour) =
                (left + 125, top + 6 + row * BAR, FULL * limit / time, COLOURS[which]);
            let (baseline, end) = (y + 11, x + FULL as usize + 6);
            writeln!(
                svg,
                r##"<text x="{left}" y="{baseline}">{label}</text><rect x="{x}" y="{y}" width="{FULL}" height="13" fill="#eee"/><rect x="{x}" y="{y}" width="{length:.1}" height="13" fill="{colour}"/><text x="{end}" y="{baseline}">{}</text>"##,
                figure(time)
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}
