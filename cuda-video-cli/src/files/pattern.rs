//! The names of a sequence of files.

use std::path::{Path, PathBuf};

/// A file name with `%d` or `%04d` in it.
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
            // `%20d` is more likely part of a URL's name than a request for padding with spaces.
            let digits =
                if digits.is_empty() { 0 } else { digits.strip_prefix('0')?.parse().ok()? };
            Some(Self {
                folder: path.parent()?.to_owned(),
                before: name[..at].to_owned(),
                digits,
                after: after.to_owned(),
            })
        })
    }

    pub(super) fn path(&self, frame: u64) -> PathBuf {
        self.folder.join(format!("{}{frame:02$}{}", self.before, self.after, self.digits.into()))
    }
}
