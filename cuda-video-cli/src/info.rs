//! `cuda-video info`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cuda_video::{Device, Format, sys};
use serde_json::{Value, json};

use crate::device::DeviceChoice;
use crate::source::Description;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The clip to describe
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    description: Description,
}

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    if let Some(path) = &options.file {
        return crate::describe::run(path, &options.description, options.json, choice);
    }
    ensure!(
        options.description == Description::default(),
        "those options describe a file; name one"
    );
    let chosen = choice.open()?;
    let driver = chosen.device.driver();
    let (version, cuda) = (env!("CARGO_PKG_VERSION"), driver.version()?);
    let headers = format!("{}.{}", sys::CUDA_VERSION / 1000, sys::CUDA_VERSION % 1000 / 10);
    let formats: Vec<_> = Format::ALL.iter().map(|format| format.name()).collect();

    let mut out = io::stdout().lock();
    if options.json {
        let report = json!({
            "version": version,
            "bindings": { "route": sys::BINDINGS_ROUTE, "cuda": headers },
            "driver": { "emulated": chosen.emulated, "cuda": cuda.to_string() },
            "devices": driver.devices()?.iter().map(describe).collect::<Result<Vec<_>>>()?,
            "ffmpeg": cfg!(feature = "ffmpeg"),
            "formats": formats,
        });
        return Ok(writeln!(out, "{report:#}")?);
    }
    writeln!(out, "cuda-video {version}")?;
    writeln!(out, "bindings: {}, from the headers of CUDA {headers}", sys::BINDINGS_ROUTE)?;
    writeln!(
        out,
        "driver:   {}, for CUDA {cuda}",
        if chosen.emulated { "the emulator" } else { "NVIDIA's" }
    )?;
    for device in driver.devices()? {
        let (name, capability, memory) =
            (device.name()?, device.compute_capability()?, device.total_memory()? >> 20);
        writeln!(
            out,
            "GPU {}:    {name}, compute capability {capability}, {memory} MiB",
            device.ordinal()
        )?;
    }
    writeln!(out, "FFmpeg:   {}", if cfg!(feature = "ffmpeg") { "yes" } else { "no" })?;
    Ok(writeln!(out, "formats:  {}", formats.join(" "))?)
}

fn describe(device: &Device) -> Result<Value> {
    let uuid = device.uuid().ok().map(|uuid| format!("{:032x}", u128::from_be_bytes(uuid)));
    Ok(json!({
        "ordinal": device.ordinal(),
        "name": device.name()?,
        "uuid": uuid,
        "compute_capability": device.compute_capability()?.to_string(),
        "memory_bytes": device.total_memory()?,
    }))
}
