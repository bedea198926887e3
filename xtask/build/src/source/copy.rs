//! A copy of the source that one build may write in.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use fs_err as fs;
use fs_err::File;

use sys::{elf, files};

use super::listing::Listing;
use super::paths;
use super::repository::Repository;

/// A copy of the source for one build.
pub struct WorkCopy {
    /// The build's own folder in it.
    pub dir: PathBuf,
    /// The copy's top folder, and the project's folder that it stands for.
    pub top: PathBuf,
    pub base: PathBuf,
    /// The leftovers of a build on the host, relative to that folder.
    pub left_out: Vec<String>,
    repositories: Vec<(Repository, PathBuf)>,
}

impl WorkCopy {
    /// Copies the source as a fresh checkout has it: without the leftovers of a build on the host,
    /// which Make would take as up to date, and with one time on every file.
    ///
    /// The files are read below `root`, which stands for `/`. `dir` is the build's folder.
    pub fn of(
        listing: &Listing,
        root: &Path,
        dir: &Path,
        to: &Path,
        time: u64,
    ) -> Result<WorkCopy> {
        let holds_all = |base: &&Path| listing.borrowed.iter().all(|path| path.starts_with(base));
        let base = listing.top.ancestors().find(holds_all).unwrap_or(&listing.top);
        let place = |path: &Path| Some(to.join(path.strip_prefix(base).ok()?));
        let mut copy = WorkCopy {
            dir: place(dir).context("the build's folder is no part of the source")?,
            top: to.to_owned(),
            base: base.to_owned(),
            left_out: Vec::new(),
            repositories: (listing.repositories.iter())
                .filter_map(|it| Some((it.clone(), place(&it.top)?)))
                .collect(),
        };
        let tops = listing.repositories.iter().map(|it| &it.top);
        for dir in listing.dirs.iter().chain(tops).filter_map(|dir| place(dir)) {
            fs::create_dir_all(&dir)?;
        }
        for (path, standing) in &listing.files {
            let (Some(to), from) = (place(path), paths::place(root, path)) else { continue };
            if from.is_symlink() {
                files::copy_entry(&from, &to)?;
            } else if !standing.wanted && is_compiled(&from) {
                copy.left_out.extend(path.starts_with(dir).then(|| paths::relative(path, dir)));
            } else if from.is_file() {
                files::copy_entry(&from, &to)?;
                File::open(&to)?.set_modified(UNIX_EPOCH + Duration::from_secs(time))?;
            }
        }
        Ok(copy)
    }

    /// Lets git answer in the copy as it does in the project.
    pub fn add_git(&self) -> Result<()> {
        self.repositories.iter().try_for_each(|(repository, dir)| repository.stand_in(dir, ""))
    }
}

fn is_compiled(file: &Path) -> bool {
    let mut magic = [0; 8];
    let is_archive = File::open(file).and_then(|mut it| it.read_exact(&mut magic)).is_ok()
        && &magic == b"!<arch>\n";
    is_archive || elf::is_elf(file)
}
