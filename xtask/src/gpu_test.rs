//! Runs the suite here the way a GPU runner does: through the bundle's own script.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::gpu_bundle;

pub(crate) fn run(sh: &Shell, args: &[String]) -> Result<()> {
    let script = gpu_bundle::run(sh)?.join("run");
    Ok(cmd!(sh, "{script} {args...}").run()?)
}
