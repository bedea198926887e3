//! File operations whose errors name the path, and whose results appear whole or not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".tierone-partial-";

pub fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_dir)
}

/// Removes a file, link or tree, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_dirs_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) => Err(error),
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Checks and builds can leave read-only folders, which only root could empty as they are.
fn make_dirs_writable(dir: &Path) {
    let _ = fs::set_permissions(dir, Permissions::from_mode(0o700));
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_dirs_writable(&entry.path());
        }
    }
}

pub fn empty_dir(path: &Path) -> Result<()> {
    remove(path)?;
    create_dir(path)
}

/// Fills a neighbour of `path` and renames it into place.
pub fn write_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    create_parent(path)?;
    let write = || -> Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(folder)?;
        fill(partial.as_file_mut())?;
        partial.as_file().set_permissions(Permissions::from_mode(mode))?;
        partial.into_temp_path().persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, 0o644, |file| Ok(file.write_all(content.as_ref())?))
}

/// Writes an executable script, unless it is there already: builds watch its time stamp.
pub fn write_script(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    write_with(path, 0o755, |file| Ok(file.write_all(text.as_bytes())?))
}

/// Copies a file's content and whether it is executable.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = open(from)?;
    let mode = if is_executable(from) { 0o755 } else { 0o644 };
    write_with(to, mode, |file| Ok(std::io::copy(&mut source, file).map(drop)?))
}

/// Copies `paths`, which lie below `root`, to the same places below `to`. Links stay links.
pub fn copy_all(root: &Path, paths: &[PathBuf], to: &Path) -> Result<()> {
    for path in paths {
        copy_entry(path, &to.join(path.strip_prefix(root)?))?;
    }
    Ok(())
}

/// Copies a file, or a link as a link.
pub fn copy_entry(from: &Path, to: &Path) -> Result<()> {
    match fs::read_link(from) {
        Ok(destination) => symlink(&destination, to),
        Err(_) => copy(from, to),
    }
}

pub fn symlink(destination: &Path, link: &Path) -> Result<()> {
    create_parent(link)?;
    std::os::unix::fs::symlink(destination, link)
        .with_context(|| format!("cannot create the link {}", link.display()))
}

/// Whether a tool such as Cargo has marked `dir` as holding only what it can make again.
pub fn is_cache_dir(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists()
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// The sorted names in a folder, if it can be read.
pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The files and links at or below `root`, sorted, without those in folders that `enter` declines.
pub fn list(root: &Path, enter: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let walk = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for entry in
        walk.filter_entry(|it| it.depth() == 0 || !it.file_type().is_dir() || enter(it.path()))
    {
        let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
        let is_root_folder = entry.depth() == 0 && entry.path().is_dir();
        if !is_root_folder && (entry.file_type().is_file() || entry.file_type().is_symlink()) {
            found.push(entry.into_path());
        }
    }
    Ok(found)
}

/// Locks a file, or an existing folder, until the result is dropped or the process dies.
pub fn lock(path: &Path, before_waiting: impl FnOnce()) -> Result<File> {
    create_parent(path)?;
    let take = || -> std::io::Result<File> {
        let file = match path.is_dir() {
            true => File::open(path)?,
            false => File::options().append(true).create(true).open(path)?,
        };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                before_waiting();
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(file)
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}
