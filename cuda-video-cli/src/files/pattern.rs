//! The names of a sequence of files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

/// A file name with `%d` or `%04d` in it.
#[derive(Clone)]
pub(super) struct Pattern {
    folder: PathBuf,
    before: String,
    digits: u8,
    after: String,
}

impl Pattern {
    pub(super) fn find(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.match_indices('%').find_map(|(at, _)| {
            let (digits, after) = name[at + 1..].split_once('d')?;
            // `50%done` is a word, and `%20d` more likely part of a URL's name than a request for spaces.
            let digits = match digits {
                "" if after.starts_with(char::is_alphabetic) => return None,
                "" => 0,
                _ => digits.strip_prefix('0')?.parse().ok()?,
            };
            Some(Self {
                folder: path.parent()?.to_owned(),
                before: name[..at].to_owned(),
                digits,
                after: after.to_owned(),
            })
        })
    }

    /// The same pattern, with `change` applied to the text around its number.
    pub(super) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let [folder, before, after] =
            [&*self.folder.to_string_lossy(), &self.before, &self.after].map(change);
        Self { folder: folder.into(), before, digits: self.digits, after }
    }

    pub(super) fn path(&self, number: u64) -> PathBuf {
        self.folder.join(self.name(number))
    }

    /// The numbers of the files that are there.
    pub(super) fn existing(&self) -> io::Result<BTreeSet<u64>> {
        let mut numbers = BTreeSet::new();
        for entry in Path::new(".").join(&self.folder).read_dir()? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| self.number_in(name)));
        }
        Ok(numbers)
    }

    fn name(&self, number: u64) -> String {
        format!("{}{number:02$}{}", self.before, self.after, self.digits.into())
    }

    fn number_in(&self, name: &str) -> Option<u64> {
        let number = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()?;
        (self.name(number) == name).then_some(number)
    }
}
