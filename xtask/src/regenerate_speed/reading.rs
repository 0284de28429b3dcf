//! From files to tensors, as `peers/reading.py` measured it.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Presentation;
use super::chart::{Bar, Chart};

const HEADER: &str = "
| Files | Workload | Rust | Python | With lent cores | Best plain call | Best on 16 threads | Speed over the best |
|---|---|---|---|---|---|---|---|
";
const HEADLINE_HEADER: &str = "
| Work | Rust | Python | Their plain call | Theirs on 16 threads |
|---|---|---|---|---|
";
/// The README's sets and workloads, and what it calls them.
const HEADLINES: [(&str, &str, &str); 3] = [
    ("1080p", "whole-file", "All of a 1080p file"),
    ("1080p", "sparse", "32 frames from across it"),
    ("720p", "clips", "16 frames from each of 200 720p files"),
];

pub(super) fn present(report: &Value) -> Result<Presentation> {
    let (mut table, mut headlines, mut panels) =
        (HEADER.to_owned(), HEADLINE_HEADER.to_owned(), Vec::new());
    for (set, workloads) in report["sets"].as_object().context("the report has no sets")? {
        for (workload, times) in workloads.as_object().context("a set has no workloads")? {
            let unit = times["unit"].as_str().context("a workload has no unit")?;
            let figure = |seconds: f64| {
                let value = times["count"].as_f64().map_or(1e3 * seconds, |count| count / seconds);
                format!("{value:.*}", usize::from(value < 100.0))
            };
            let ours = times["seconds"].as_f64().context("a workload has no time")?;
            let (lent, [plain, threaded]) = (
                times["seconds_with_cores"].as_f64(),
                ["plain", "threaded"].map(|way| peers(&times[way])),
            );
            let [best_plain, best_threaded] =
                [&plain, &threaded].map(|it| it.iter().map(|it| it.1).reduce(f64::min));
            let best = best_plain
                .into_iter()
                .chain(best_threaded)
                .reduce(f64::min)
                .context("a workload has no peer")?;
            let cells = |times: &[Option<f64>]| -> String {
                times
                    .iter()
                    .map(|it| it.map_or(" |".into(), |it| format!(" {} |", figure(it))))
                    .collect()
            };
            let python = times["seconds_in_python"].as_f64();
            let all = cells(&[Some(ours), python, lent, best_plain, best_threaded]);
            writeln!(table, "| `{set}` | `{workload}`, {unit} |{all} {:.2}× |", best / ours)?;
            if let Some((.., title)) = HEADLINES.iter().find(|it| it.0 == set && it.1 == workload) {
                writeln!(
                    headlines,
                    "| {title}, {unit} |{}",
                    cells(&[Some(ours), python, best_plain, best_threaded])
                )?;
            }

            let Some(lent) = lent else { continue };
            let mut rows = vec![
                ("cuda-video".to_owned(), ours, 0),
                ("cuda-video, lent cores".to_owned(), lent, 1),
            ];
            rows.extend(threaded.into_iter().map(|(name, seconds)| {
                (format!("{}, threads", name.replace(" on the", "")), seconds, 2)
            }));
            rows.extend(plain.into_iter().map(|(name, seconds)| (name.to_owned(), seconds, 3)));
            let fastest = best.min(ours).min(lent);
            let bar = |(label, seconds, series)| Bar {
                label,
                share: fastest / seconds,
                figure: figure(seconds),
                series,
            };
            panels.push((
                format!("{set}, {workload}, in {unit}"),
                rows.into_iter().map(bar).collect(),
            ));
        }
    }
    let chart = Chart {
        title: format!(
            "From files to a tensor, on an {}",
            report["gpu"].as_str().unwrap_or_default()
        ),
        legend: "A longer bar is faster. Each is one plain call, unless it is shared among 16 threads by hand.",
        label_width: 210,
        panels,
    };
    Ok(Presentation { table, headlines: Some((headlines, chart)) })
}

/// Each library's name and seconds.
fn peers(times: &Value) -> Vec<(&str, f64)> {
    let all = times.as_object().into_iter().flatten();
    all.filter_map(|(name, seconds)| Some((name.as_str(), seconds.as_f64()?))).collect()
}
