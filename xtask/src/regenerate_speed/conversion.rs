//! The conversions, as `peers/compare.py` measured them.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Presentation;
use super::chart::{Bar, Chart};

/// The README's cases, and what it calls them.
const HEADLINES: [(&str, &str); 5] = [
    ("nv12-rgba", "4K NV12 to RGBA"),
    ("rgb-nv12", "4K RGB to NV12"),
    ("half-bilinear", "4K NV12 halved, bilinear"),
    ("half-lanczos", "4K NV12 halved, Lanczos"),
    ("tensor", "1080p NV12 to a 640×360 tensor"),
];

struct Case<'a> {
    name: &'a str,
    limit: f64,
    /// A time for each series, in their order.
    times: Vec<Option<f64>>,
}

pub(super) fn present(report: &Value) -> Result<Presentation> {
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

    let bars = |case: &Case<'_>| {
        let times =
            case.times.iter().enumerate().filter_map(|(which, time)| Some((which, (*time)?)));
        let bar = |(which, time): (usize, f64)| {
            let label =
                ["cuda-video, batch", "cuda-video, single"].get(which).unwrap_or(&series[which]);
            Bar {
                label: label.to_string(),
                share: case.limit / time,
                figure: figure(time),
                series: which,
            }
        };
        (case.name.to_owned(), times.map(bar).collect())
    };
    let chart = Chart {
        title: format!(
            "Speed as a share of the memory's limit, on an {}",
            report["ours"]["gpu"].as_str().unwrap_or_default()
        ),
        legend: "A longer bar is faster, and a full one is the limit. The figures are microseconds a frame.",
        label_width: 125,
        panels: cases
            .iter()
            .filter(|case| case.times[2..].iter().any(Option::is_some))
            .map(bars)
            .collect(),
    };
    Ok(Presentation {
        table: table(&series, &cases)?,
        headlines: Some((headlines(&cases)?, chart)),
    })
}

fn headlines(cases: &[Case<'_>]) -> Result<String> {
    let mut text = "\n| Conversion | cuda-video | Share of memory speed | Fastest of the others |\n|---|---|---|---|\n".to_owned();
    for (name, title) in HEADLINES {
        let case = cases
            .iter()
            .find(|it| it.name == name)
            .with_context(|| format!("`{name}` was not timed"))?;
        let best = case.times[2..].iter().flatten().copied().reduce(f64::min);
        let (ours, best) =
            case.times[0].zip(best).with_context(|| format!("`{name}` has no peer"))?;
        writeln!(
            text,
            "| {title} | {} | {:.0}% | {} |",
            figure(ours),
            100.0 * case.limit / ours,
            figure(best)
        )?;
    }
    Ok(text)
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
    Ok(text)
}
