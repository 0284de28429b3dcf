//! Output is written in a hidden folder beside its target and renamed into place once all of it is
//! whole, so that a failure or an interrupt harms no existing file and leaves nothing behind.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::{Context, Error, Result, ensure};
use same_file::Handle;
use tempfile::TempDir;

use super::NAME;
use super::originals::Originals;

/// What a shell reports for a program that an interrupt ended.
const INTERRUPTED: i32 = 130;

/// The folders that an interrupt removes. It is locked while files are added or moved into place.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// What this run has put in place, which none of its other outputs may replace or remove.
static WRITTEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(super) struct Staging {
    folder: TempDir,
    parent: PathBuf,
    input: Originals,
}

impl Staging {
    pub(super) fn beside(target: &Path, input: Originals) -> Result<Self> {
        static HANDLER: OnceLock<Result<(), String>> = OnceLock::new();
        HANDLER
            .get_or_init(|| remove_folders_on_interrupt().map_err(|it| it.to_string()))
            .clone()
            .map_err(Error::msg)?;
        let parent = target
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        ensure!(parent.is_dir(), "there is no folder {}", parent.display());
        let mut registered = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = tempfile::Builder::new().prefix(".cuda-video-").tempdir_in(parent)?;
        registered.retain(|earlier| earlier.exists());
        registered.push(folder.path().to_owned());
        Ok(Self { folder, parent: parent.canonicalize()?, input })
    }

    /// Creates the file that will become `target`.
    pub(super) fn create(&self, target: &Path) -> Result<File> {
        let _no_interrupt = FOLDERS.lock();
        let file = File::create(self.staged(target))?;
        if let Some(existing) = self.require_replaceable(target)? {
            take_over(&file, &existing).with_context(|| {
                format!("{} would change its owner; remove it first", target.display())
            })?;
        }
        Ok(file)
    }

    /// Fails if there is a file at `target` that must stay. Describes any other.
    pub(super) fn require_replaceable(&self, target: &Path) -> Result<Option<Metadata>> {
        let Ok(existing) = fs::symlink_metadata(target) else { return Ok(None) };
        self.require_unwritten(target)?;
        ensure!(existing.is_file(), "{} is not a regular file", target.display());
        self.input.require_distinct(&Handle::from_path(target)?)?;
        ensure!(!existing.permissions().readonly(), "{} is read-only", target.display());
        Ok(Some(existing))
    }

    /// Moves the files that were created for `targets` into place, and then removes `leftovers`.
    pub(super) fn commit(
        self,
        mut targets: impl Iterator<Item = PathBuf> + Clone,
        leftovers: &[PathBuf],
    ) -> Result<()> {
        // Otherwise a crash could leave neither the old file's bytes nor the new one's.
        for target in targets.clone().filter(|target| target.exists()) {
            File::options().write(true).open(self.staged(&target))?.sync_all()?;
        }
        let _no_interrupt = FOLDERS.lock();
        targets
            .clone()
            .chain(leftovers.iter().cloned())
            .try_for_each(|path| self.require_unwritten(&path))?;
        WRITTEN
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(targets.clone().map(|it| self.resolved(&it)));
        targets.try_for_each(|target| {
            fs::rename(self.staged(&target), &target)
                .with_context(|| format!("cannot replace {}", target.display()))
        })?;
        leftovers.iter().try_for_each(|path| {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
        })
    }

    fn require_unwritten(&self, target: &Path) -> Result<()> {
        let is_written =
            WRITTEN.lock().unwrap_or_else(PoisonError::into_inner).contains(&self.resolved(target));
        ensure!(
            !is_written,
            "{} is another input's output; put a character after {NAME}",
            target.display()
        );
        Ok(())
    }

    /// The target's path, with the links in its folder's path resolved.
    fn resolved(&self, target: &Path) -> PathBuf {
        self.parent.join(target.file_name().unwrap_or_default())
    }

    fn staged(&self, target: &Path) -> PathBuf {
        self.folder.path().join(target.file_name().unwrap_or_default())
    }
}

/// Gives `file` the owner, group and mode of the one that it replaces. Only root can give a file away,
/// so this fails for another user's.
#[cfg(unix)]
fn take_over(file: &File, old: &Metadata) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    const GROUP_ACCESS: u32 = 0o2070;
    // Some file systems refuse even a change to the same owner.
    let new = file.metadata()?;
    if new.uid() != old.uid() {
        fchown(file, Some(old.uid()), None)?;
    }
    let keeps_group = new.gid() == old.gid() || fchown(file, None, Some(old.gid())).is_ok();
    let mode = if keeps_group { old.mode() } else { old.mode() & !GROUP_ACCESS };
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn take_over(file: &File, old: &Metadata) -> std::io::Result<()> {
    file.set_permissions(old.permissions())
}

fn remove_folders_on_interrupt() -> Result<()> {
    // `nohup`, and a shell's `&`, ask for some signals to be ignored, which the handler would undo.
    #[cfg(unix)]
    // SAFETY: ignoring a signal runs no code.
    let ignore = |signal| unsafe { libc::signal(signal, libc::SIG_IGN) };
    #[cfg(unix)]
    let ignored = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP]
        .map(|signal| (ignore(signal) == libc::SIG_IGN).then_some(signal));
    ctrlc::set_handler(|| {
        let folders = FOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        crate::exit::exit(INTERRUPTED);
    })?;
    #[cfg(unix)]
    for signal in ignored.into_iter().flatten() {
        ignore(signal);
    }
    Ok(())
}
