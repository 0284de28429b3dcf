//! Which files the input is made of, so that no output replaces one under any name.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io;

use anyhow::{Result, ensure};
use same_file::Handle;

/// It holds a hash of each file's identity, as a long sequence has more files than may stay open.
#[derive(Clone, Default)]
pub(crate) struct Originals {
    hasher: RandomState,
    hashes: HashSet<u64>,
}

impl Originals {
    /// A terminal or a socket may be both input and output, so only regular files count.
    pub(super) fn add(&mut self, input: &Handle) -> io::Result<()> {
        if input.as_file().metadata()?.is_file() {
            self.hashes.insert(self.hasher.hash_one(input));
        }
        Ok(())
    }

    pub(super) fn require_distinct(&self, output: &Handle) -> Result<()> {
        ensure!(!self.hashes.contains(&self.hasher.hash_one(output)), "the output is the input");
        Ok(())
    }
}
