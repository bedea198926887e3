//! Tarballs whose bytes depend only on the names, contents and executable bits of their files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use fs_err as fs;
use fs_err::File;
use tar::{EntryType, Header};

use crate::files;

/// What a name in an archive holds.
#[derive(Clone, Debug)]
pub enum Entry {
    File { source: PathBuf, executable: bool },
    Link(PathBuf),
}

/// An archive's entries by path. Folders follow from the paths.
pub type Entries = BTreeMap<PathBuf, Entry>;

impl Entry {
    /// The file or link at `source`, as it is.
    pub fn like(source: &Path) -> Entry {
        match fs::read_link(source) {
            Ok(destination) => Entry::Link(destination),
            Err(_) => {
                Entry::File { source: source.to_owned(), executable: files::is_executable(source) }
            }
        }
    }
}

/// Everything below `dir`, to be stored below `prefix`.
pub fn entries_of(dir: &Path, prefix: &Path) -> Result<Entries> {
    let mut entries = Entries::new();
    for path in files::list(dir, |_| true)? {
        entries.insert(prefix.join(path.strip_prefix(dir)?), Entry::like(&path));
    }
    Ok(entries)
}

pub fn write_tar_gz(path: &Path, entries: &Entries, mtime: u64) -> Result<()> {
    files::write_with(path, 0o644, |file| {
        let gzip = GzEncoder::new(BufWriter::new(file), Compression::default());
        Ok(write_tar(gzip, entries, mtime)?.finish()?.flush()?)
    })
}

pub fn write_tar<W: Write>(to: W, entries: &Entries, mtime: u64) -> Result<W> {
    let header = |kind, mode, size| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(mtime);
        header
    };
    let mut tar = tar::Builder::new(to);
    let mut folders = BTreeSet::from([Path::new("")]);
    for (path, entry) in entries {
        let ancestors: Vec<&Path> = path.ancestors().skip(1).collect();
        for folder in ancestors.into_iter().rev() {
            if folders.insert(folder) {
                tar.append_data(
                    &mut header(EntryType::Directory, 0o755, 0),
                    folder.join(""),
                    std::io::empty(),
                )?;
            }
        }
        match entry {
            Entry::File { source, executable } => {
                let file = File::open(source)?;
                let size = file.metadata()?.len();
                let mode = if *executable { 0o755 } else { 0o644 };
                let content = BufReader::with_capacity(1 << 16, file.take(size));
                tar.append_data(&mut header(EntryType::Regular, mode, size), path, content)?;
            }
            Entry::Link(destination) => {
                tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, destination)?;
            }
        }
    }
    Ok(tar.into_inner()?)
}

/// Unpacks a gzipped tarball. No entry can reach outside `into`.
pub fn unpack(tarball: &Path, into: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(tarball)?));
    archive.unpack(into).with_context(|| format!("cannot unpack {}", tarball.display()))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn owner_umask_and_time_do_not_change_the_bytes() {
        let dir = tempfile::tempdir().unwrap();
        let long_name = format!("deep/{}", "n".repeat(150));
        let tarballs = [("one", 0o700), ("two", 0o775)].map(|(name, mode)| {
            let tree = dir.path().join(name);
            files::write(&tree.join(&long_name), "content").unwrap();
            fs::set_permissions(tree.join(&long_name), Permissions::from_mode(mode)).unwrap();
            files::symlink(Path::new(&long_name), &tree.join("link")).unwrap();
            let tarball = tree.with_extension("tar.gz");
            write_tar_gz(&tarball, &entries_of(&tree, Path::new("top")).unwrap(), 7).unwrap();
            tarball
        });
        assert_eq!(fs::read(&tarballs[0]).unwrap(), fs::read(&tarballs[1]).unwrap());

        unpack(&tarballs[0], dir.path()).unwrap();
        assert_eq!(fs::read_to_string(dir.path().join("top/link")).unwrap(), "content");
        assert!(files::is_executable(&dir.path().join("top").join(long_name)));
    }
}
