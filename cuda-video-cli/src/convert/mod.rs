//! `cuda-video convert`.

mod job;
mod options;
mod overlay;
mod pipeline;
mod watch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use clap::error::ErrorKind;

pub(crate) use options::Options;

use crate::device::DeviceChoice;
use crate::files::{Location, NAME, Originals};
use crate::progress::{self, Progress};

pub(crate) fn run(options: &Options, choice: DeviceChoice) -> Result<()> {
    let [inputs @ .., output] = &options.files[..] else { unreachable!("clap requires one") };
    if inputs.is_empty() {
        bail!(clap::Error::raw(
            ErrorKind::MissingRequiredArgument,
            "name an input, and then the output\n"
        ));
    }
    let template = Location::new(output);
    let read: Vec<_> =
        inputs.iter().chain(options.overlay.iter().map(|it| &it.path)).cloned().collect();
    let (outputs, originals) = (name_outputs(inputs, &template)?, Arc::new(Originals::of(&read)?));
    let progress = Progress::new(inputs);
    let convert = |number: usize| {
        let (to, mut share) = (&outputs[number], progress.share(number));
        let folder = to.own_folder(&template);
        let missing: Vec<_> =
            folder.iter().flat_map(|it| it.ancestors()).take_while(|it| !it.exists()).collect();
        folder.map(fs::create_dir_all).transpose().with_context(|| format!("cannot write {to}"))?;
        let outcome = job::convert((&inputs[number], to), options, &originals, choice, &mut share);
        // Only folders that are still empty go, and not those that other inputs may be about to use.
        let is_own = |path: &&&Path| !template.to_string().starts_with(&*path.to_string_lossy());
        outcome.inspect_err(|_| {
            missing.iter().take_while(is_own).for_each(|it| drop(fs::remove_dir(it)))
        })
    };
    if inputs.len() == 1 {
        return convert(0);
    }

    choice.open()?;
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        for number in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&it| it < inputs.len())
        {
            progress::set_subject(Location::new(&inputs[number]).to_string());
            if let Err(error) = convert(number) {
                crate::exit::report(&error);
                failures.fetch_add(1, Relaxed);
            }
        }
    };
    thread::scope(|scope| (0..options.files_at_once()).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner();
    ensure!(failures == 0, "{failures} of {} inputs failed", inputs.len());
    Ok(())
}

/// One for each input, and no two alike.
fn name_outputs(inputs: &[PathBuf], template: &Location) -> Result<Vec<Location>> {
    ensure!(
        inputs.len() == 1 || template.has_name(),
        "several inputs need {NAME} in the output, as in out/{NAME}.y4m; {template} has none"
    );
    let (mut outputs, mut owners) = (Vec::new(), HashMap::new());
    for input in inputs.iter().map(|it| Location::new(it)) {
        let output = template.named_after(&input)?;
        if let Some(other) = owners.insert(output.to_string(), input.to_string()) {
            bail!("{other} and {input} would both be written to {output}");
        }
        outputs.push(output);
    }
    Ok(outputs)
}
