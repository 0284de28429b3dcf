//! Whole commands, as `peers/interfaces.py` measured them.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Presentation;

const HEADER: &str = "
| Interface | Work | Peer | Tiny: ours | Theirs | Large: ours | Theirs | Large: our speed over theirs |
|---|---|---|---|---|---|---|---|
";

pub(super) fn present(report: &Value) -> Result<Presentation> {
    let mut table = HEADER.to_owned();
    for (work, row) in report.as_object().context("the report has no rows")? {
        let [interface, peer] =
            ["interface", "peer"].map(|it| row[it].as_str().unwrap_or_default());
        let seconds = |input: &str, side: usize| {
            row[input][side].as_f64().with_context(|| format!("`{work}` has failed"))
        };
        write!(table, "| {interface} | {work} | {peer} |")?;
        for input in ["tiny", "large"] {
            write!(table, " {:.2} | {:.2} |", seconds(input, 0)?, seconds(input, 1)?)?;
        }
        writeln!(table, " {:.1}× |", seconds("large", 1)? / seconds("large", 0)?)?;
    }
    Ok(Presentation { table, headlines: None })
}
