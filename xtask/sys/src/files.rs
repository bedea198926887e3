//! File operations whose results appear whole or not at all, and walks of folders.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use fs_err::File;
use log::info;

/// Lists the files that Tierone wrote into a folder of a release.
pub const RELEASE_LEDGER: &str = ".tierone-files";
/// Where a release goes by default, in the project's folder.
pub const RELEASE_FOLDER: &str = "dist";
/// Starts the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".tierone-partial-";

pub fn create_parent(path: &Path) -> Result<()> {
    Ok(path.parent().map_or(Ok(()), fs::create_dir_all)?)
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
        other => Ok(other?),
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
    Ok(fs::create_dir_all(path)?)
}

/// Fills a neighbour of `path` and renames it into place.
pub fn write_with(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut std::fs::File) -> Result<()>,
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
    let mut source = File::open(from)?;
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

/// Copies a file, or a folder with all that is in it.
pub fn copy_whole(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() { copy_all(from, &list(from, |_| true)?, to) } else { copy(from, to) }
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
    Ok(fs::os::unix::fs::symlink(destination, link)?)
}

/// Whether a tool such as Cargo has marked `dir` as holding only what it can make again.
pub fn is_cache_dir(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists()
}

/// Whether Tierone has written a release into `dir`.
pub fn is_release_dir(dir: &Path) -> bool {
    dir.join(RELEASE_LEDGER).exists()
}

/// The files below `dir` that no release has written. Some projects keep source in such a folder.
pub fn beside_release(dir: &Path) -> Vec<PathBuf> {
    let ledger = read_text(&dir.join(RELEASE_LEDGER)).unwrap_or_default();
    let ours =
        BTreeSet::from_iter(ledger.lines().chain([RELEASE_LEDGER]).map(|name| dir.join(name)));
    let is_whole = |path: &Path| {
        path.file_name().is_some_and(|it| !it.to_string_lossy().starts_with(PARTIAL_PREFIX))
    };
    let all = list(dir, is_whole).unwrap_or_default().into_iter();
    all.filter(|file| is_whole(file) && !ours.contains(file)).collect()
}

/// Up to `limit` bytes and one more, by which a caller knows that the file is too large.
pub fn read_past(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A text file with plain line ends, and without a byte order mark or blank lines around it.
pub fn read_text(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    Some(
        String::from_utf8_lossy(&bytes)
            .replace("\r\n", "\n")
            .trim_start_matches('\u{feff}')
            .trim_matches('\n')
            .to_owned(),
    )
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
/// If it has to wait, it says that another run is at work in `place`.
pub fn lock(path: &Path, place: Option<&Path>) -> Result<File> {
    create_parent(path)?;
    let file = match path.is_dir() {
        true => File::open(path)?,
        false => File::options().append(true).create(true).open(path)?,
    };
    if file.try_lock().is_err() {
        place.inspect(|place| info!("Waiting for another run in {}", place.display()));
        file.lock()?;
    }
    Ok(file)
}
