//! Which files the input is made of, so that no output replaces one under any name.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use same_file::Handle;

use super::pattern::Pattern;

/// It holds a hash of each file's identity, as a long sequence has more files than may stay open.
#[derive(Clone, Default)]
pub(crate) struct Originals {
    hasher: BuildHasherDefault<DefaultHasher>,
    hashes: HashSet<u64>,
    /// The files of the run's other inputs.
    pub(super) others: Option<Arc<Self>>,
}

impl Originals {
    /// One that cannot be opened is reported when its turn comes.
    pub(crate) fn of(paths: &[PathBuf]) -> io::Result<Self> {
        let mut originals = Self::default();
        let pictures = |pattern: Pattern| {
            pattern.existing().into_iter().flatten().map(move |it| pattern.path(it))
        };
        let sequences = paths.iter().filter_map(|path| Pattern::find(path)).flat_map(pictures);
        let mut files = paths
            .iter()
            .cloned()
            .chain(sequences)
            .filter(|path| path.is_file())
            .flat_map(Handle::from_path);
        files.try_for_each(|file| originals.add(&file)).map(|()| originals)
    }

    /// A terminal or a socket may be both input and output, so only regular files count.
    pub(super) fn add(&mut self, input: &Handle) -> io::Result<()> {
        if input.as_file().metadata()?.is_file() {
            self.hashes.insert(self.hasher.hash_one(input));
        }
        Ok(())
    }

    pub(super) fn require_distinct(&self, output: &Handle) -> Result<()> {
        ensure!(!self.hashes.contains(&self.hasher.hash_one(output)), "the output is the input");
        let is_another =
            self.others.as_ref().is_some_and(|others| others.require_distinct(output).is_err());
        ensure!(!is_another, "the output is another of the inputs");
        Ok(())
    }
}
