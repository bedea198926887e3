//! The output folder. Tierone replaces and deletes only files that it wrote there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use fs_err::File;

use model::manifest::{self, Manifest};
use model::{Mistake, resolve_inside};
use sys::files;

pub const CHECKSUMS: &str = "SHA256SUMS";
pub const REPORT: &str = "report.html";

pub struct Dist {
    dir: PathBuf,
    /// As the ledger lists them. A name enters it before its file appears, and leaves it after.
    ours: BTreeSet<String>,
    _lock: File,
}

pub fn read_manifest(dir: &Path) -> Result<Manifest> {
    let (name, path) = (manifest::FILE_NAME, dir.join(manifest::FILE_NAME));
    ensure!(path.exists(), "{} has no {name}, so no release finished there", dir.display());
    Manifest::parse(&files::read_past(&path, manifest::SIZE_LIMIT)?)
        .with_context(|| format!("cannot use {}", path.display()))
}

impl Dist {
    /// Locks the folder, and refuses it if one of `names` is somebody else's file.
    pub fn open(dir: &Path, names: &[String]) -> Result<Dist> {
        if dir.exists() && !dir.is_dir() {
            return Err(Mistake(format!(
                "{} is not a folder; choose another with --out",
                dir.display()
            ))
            .into());
        }
        fs::create_dir_all(dir)?;
        let lock = files::lock(dir, Some(dir))?;
        let ledger = fs::read_to_string(dir.join(files::RELEASE_LEDGER)).unwrap_or_default();
        let is_inside = |name: &&str| {
            resolve_inside(Path::new(name)).is_some_and(|path| path.file_name().is_some())
        };
        let dist = Dist {
            dir: dir.canonicalize()?,
            ours: ledger.lines().filter(is_inside).map(str::to_owned).collect(),
            _lock: lock,
        };
        dist.refuse_foreign(names.iter().map(String::as_str).chain([
            manifest::FILE_NAME,
            CHECKSUMS,
            REPORT,
        ]))?;
        Ok(dist)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes the folder one that `verify` rejects, until it is sealed again.
    pub fn unseal(&mut self) -> Result<()> {
        self.save_ledger()?;
        for name in [manifest::FILE_NAME, CHECKSUMS, REPORT] {
            files::remove(&self.dir.join(name))?;
        }
        for entry in fs::read_dir(&self.dir)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(files::PARTIAL_PREFIX) {
                files::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Makes `names` our files, and deletes our other ones.
    pub fn claim_only(&mut self, names: BTreeSet<String>) -> Result<()> {
        self.refuse_foreign(names.iter().map(String::as_str))?;
        for stale in self.ours.difference(&names).map(|name| self.dir.join(name)) {
            if !stale.is_dir() {
                files::remove(&stale)?;
            }
            // Fails, as it should, at the first folder that still holds something.
            let mut folders = stale.ancestors().skip(1).take_while(|folder| *folder != self.dir);
            let _ = folders.try_for_each(fs::remove_dir);
        }
        self.ours = names;
        self.save_ledger()
    }

    fn save_ledger(&self) -> Result<()> {
        files::write(
            &self.dir.join(files::RELEASE_LEDGER),
            self.ours.iter().map(|name| format!("{name}\n")).collect::<String>(),
        )
    }

    fn refuse_foreign<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result<(), Mistake> {
        let is_foreign = |name: &&str| match self.dir.join(name).symlink_metadata() {
            Ok(found) => found.is_dir() || !self.ours.contains(*name),
            Err(_) => false,
        };
        match names.find(is_foreign) {
            None => Ok(()),
            Some(name) => Err(Mistake(format!(
                "{} is in the way, and Tierone did not write it; move it, or choose another folder with --out",
                self.dir.join(name).display()
            ))),
        }
    }
}
