//! Layers: writing them, and stacking them into a root file system.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use fs_err as fs;
use fs_err::File;
use serde::{Deserialize, Serialize};
use tar::EntryType;

use model::oci::{Descriptor, Digest, LAYER};
use model::resolve_inside;

use crate::{digest, files};

const LINK_LIMIT: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Layer {
    pub descriptor: Descriptor,
    /// The digest of the tar before compression.
    pub diff_id: Digest,
}

/// Stores the tar that `fill` writes as a blob of the layout in `dir`.
pub fn write(dir: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Layer> {
    let (tar, gzip) = (dir.join("layer.tar"), dir.join("layer.tar.gz"));
    files::write_with(&tar, 0o644, |file| {
        let mut file = BufWriter::new(file);
        fill(&mut file)?;
        Ok(file.flush()?)
    })?;
    files::write_with(&gzip, 0o644, |file| {
        let mut encoder = GzEncoder::new(file, Compression::default());
        std::io::copy(&mut File::open(&tar)?, &mut encoder)?;
        Ok(encoder.try_finish()?)
    })?;
    let descriptor =
        Descriptor::new(LAYER, Digest::from_hex(digest::of_file(&gzip)?), gzip.metadata()?.len());
    let layer = Layer { descriptor, diff_id: Digest::from_hex(digest::of_file(&tar)?) };
    let blob = dir.join(layer.descriptor.digest.place());
    files::create_parent(&blob)?;
    fs::rename(gzip, blob)?;
    files::remove(&tar)?;
    Ok(layer)
}

/// Follows the links in `path` as a process confined to `root` would. The result lies in `root`.
pub fn resolve(root: &Path, path: &Path) -> Result<PathBuf> {
    let (mut done, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else {
            return Ok(root.join(done));
        };
        let mut next = parts.as_path().to_owned();
        match part {
            Component::RootDir => done.clear(),
            Component::ParentDir => drop(done.pop()),
            Component::Normal(name) => match fs::read_link(root.join(&done).join(name)) {
                Ok(_) if links == LINK_LIMIT => {
                    bail!("{} leads through too many links", path.display())
                }
                Ok(destination) => (next, links) = (destination.join(next), links + 1),
                Err(_) => done.push(name),
            },
            _ => {}
        }
        rest = next;
    }
}

/// Lays one layer over `root`, without owners and devices. Nothing outside `root` is touched.
pub fn apply(blob: &Path, root: &Path) -> Result<()> {
    let mut file = BufReader::new(File::open(blob)?);
    let tar: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            bail!("a layer is compressed with zstd; use a base with gzip layers")
        }
        _ => Box::new(file),
    };
    fs::create_dir_all(root)?;
    let mut written = BTreeSet::new();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        add(&mut entry, &path, root, &mut written)
            .with_context(|| format!("cannot unpack {} from a layer", path.display()))?;
    }
    Ok(())
}

/// `written` has what this layer made, which its whiteouts leave alone.
fn add(
    entry: &mut tar::Entry<impl Read>,
    path: &Path,
    root: &Path,
    written: &mut BTreeSet<PathBuf>,
) -> Result<()> {
    let path = resolve_inside(path.strip_prefix("/").unwrap_or(path))
        .context("it leads out of the image")?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Ok(());
    };
    let folder = resolve(root, folder)?;
    match name.to_str().and_then(|name| name.strip_prefix(".wh.")) {
        Some(".wh..opq") if folder.is_dir() => {
            let older = files::list(&folder, |_| true)?;
            return older
                .iter()
                .filter(|it| !written.contains(*it))
                .try_for_each(|it| files::remove(it));
        }
        Some(".wh..opq" | "" | "." | "..") => return Ok(()),
        Some(hidden) => return files::remove(&folder.join(hidden)),
        None => {}
    }
    let (place, kind) = (folder.join(name), entry.header().entry_type());
    if !(kind.is_dir() && place.symlink_metadata().is_ok_and(|found| found.is_dir())) {
        files::remove(&place)?;
    }
    fs::create_dir_all(&folder)?;
    let destination = entry.link_name()?.unwrap_or_default().into_owned();
    match kind {
        EntryType::Directory => fs::create_dir_all(&place)?,
        EntryType::Symlink => files::symlink(&destination, &place)?,
        EntryType::Link => {
            let folder = resolve(root, destination.parent().unwrap_or(Path::new("")))?;
            fs::hard_link(folder.join(destination.file_name().unwrap_or_default()), &place)?;
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            drop(entry.unpack(&place)?)
        }
        _ => {}
    }
    written.insert(place);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applies a layer of files, and of links written `name>destination`.
    fn stack(scratch: &Path, entries: &[&str]) -> Result<()> {
        let layer = write(scratch, |to| {
            let mut tar = tar::Builder::new(to);
            for entry in entries {
                let mut header = tar::Header::new_gnu();
                header.set_size(0);
                header.set_mode(0o644);
                match entry.split_once('>') {
                    Some((name, destination)) => {
                        header.set_entry_type(EntryType::Symlink);
                        tar.append_link(&mut header, name, destination)?;
                    }
                    None => tar.append_data(&mut header, entry, std::io::empty())?,
                }
            }
            Ok(tar.finish()?)
        })?;
        apply(&scratch.join(layer.descriptor.digest.place()), &scratch.join("box/root"))
    }

    fn listing(dir: &Path) -> Vec<String> {
        let paths = files::list(dir, |_| true).unwrap();
        paths.iter().map(|it| it.strip_prefix(dir).unwrap().display().to_string()).collect()
    }

    #[test]
    fn whiteouts_hide_lower_layers_and_links_are_read_from_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        stack(scratch.path(), &["a/old", "b/gone", "b/kept", "c>/b"]).unwrap();
        stack(scratch.path(), &["a/new", "a/.wh..wh..opq", "b/.wh.gone", "c/added"]).unwrap();
        assert_eq!(listing(&scratch.path().join("box/root")), ["a/new", "b/added", "b/kept", "c"]);
    }

    #[test]
    fn no_layer_reaches_outside_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().join("box");
        files::write(&outside.join("a"), "").unwrap();
        let absolute = format!("b>{}", outside.display());
        let entries = [
            "a>..",
            "a>a",
            &absolute,
            "a/a",
            "b/a",
            "b/b",
            "a/.wh.a",
            "b/.wh.a",
            "b/.wh..wh..opq",
            ".wh...",
            ".wh.a",
            ".wh.b",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let layer: Vec<&str> = (0..4).map(|_| entries[random.usize(..entries.len())]).collect();
            let _ = stack(scratch.path(), &layer);
            let mut names = listing(&outside);
            names.retain(|name| !name.starts_with("root/"));
            assert_eq!(names, ["a"], "{layer:?}");
        }
    }
}
