//! Debian 13 packages with their dependencies, in one cached folder, held to the project's lock.
//!
//! They decide the bytes that ship, so a pin that Debian has replaced stops the build.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, anyhow, bail};
use log::warn;

use model::Arch;
use sys::{digest, files};

use super::apt::{self, Dependencies};
use super::{alternatives, debian};
use crate::lock::{self, Lock, Versions};
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

const ROOT: &str = "root";

pub struct PackageRoot {
    name: String,
    arch: Arch,
    packages: BTreeSet<String>,
    /// Which dependencies stay out.
    unwanted: fn(&str) -> bool,
}

impl PackageRoot {
    pub fn new(
        kind: &str,
        arch: Arch,
        packages: impl IntoIterator<Item = String>,
        unwanted: fn(&str) -> bool,
    ) -> PackageRoot {
        let packages = BTreeSet::from_iter(packages);
        let listed = Vec::from_iter(packages.iter().map(String::as_str)).join(" ");
        let name = format!("debian13-{kind}-{arch}-{}", &digest::of_bytes(listed)[..12]);
        PackageRoot { name, arch, packages, unwanted }
    }

    pub fn status(&self, shelf: &Shelf) -> Status {
        if let Some(ready) = shelf.cached(&self.entry(shelf), ROOT) {
            return Status::Ready(ready);
        }
        match apt::missing_programs().as_slice() {
            [] => Status::Installable(format!("Debian 13, {}", self.names().join(", "))),
            missing => Status::Missing {
                cause: format!(
                    "{} must come from Debian, and PATH has no {}",
                    self.names().join(", "),
                    missing.join(" and no ")
                ),
                remedy: debian::apt_remedy(),
            },
        }
    }

    /// `adapt` gets the unpacked packages and their files, and returns the start of the version.
    /// The rest is a digest of every package's.
    pub fn get(
        &self,
        shelf: &Shelf,
        adapt: impl FnOnce(&Rootfs, &[PathBuf]) -> Result<String>,
    ) -> Result<Installed> {
        let installed = match self.status(shelf) {
            Status::Ready(installed) => installed,
            Status::Missing { cause, remedy } => bail!("{cause}; run `{remedy}`"),
            _ => shelf
                .fill(&self.entry(shelf), ROOT, |dir, log| self.fill(shelf, dir, log, adapt))?,
        };
        static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if WARNED.lock().unwrap().insert(self.name.clone())
            && let Some(departure) = self.departure(shelf)
        {
            warn!("{departure}");
        }
        Ok(installed)
    }

    /// The warning, if the project has a lock that lacks some of the packages in the cache.
    pub fn departure(&self, shelf: &Shelf) -> Option<String> {
        shelf.lock.as_ref()?;
        let (root, pins) = (shelf.cached(&self.entry(shelf), ROOT)?, self.pins(shelf));
        let mut unpinned = Rootfs { dir: root.path }.packages();
        unpinned.retain(|name| !pins.contains_key(name));
        (!unpinned.is_empty())
            .then(|| lock::lacks(format!("{} for {}", unpinned.join(", "), self.arch)))
    }

    /// Records today's versions.
    pub fn pin(&self, shelf: &Shelf, lock: &mut Lock) -> Result<()> {
        let dependencies = Dependencies::Except(self.unwanted);
        let current = apt::current(&shelf.cache, self.arch, &self.names(), dependencies);
        lock.debian.entry(self.arch).or_default().extend(current.map_err(|it| self.explain(it))?);
        Ok(())
    }

    fn fill(
        &self,
        shelf: &Shelf,
        dir: &Path,
        log: &Path,
        adapt: impl FnOnce(&Rootfs, &[PathBuf]) -> Result<String>,
    ) -> Result<String> {
        let (downloads, pins) = (dir.join("downloads"), self.pins(shelf));
        let (names, dependencies) = (self.names(), Dependencies::Except(self.unwanted));
        let debs =
            apt::download(&shelf.cache, self.arch, &names, dependencies, &pins, &downloads, log)
                .map_err(|error| self.explain(error))?;
        let root = Rootfs::from_debs(&dir.join(ROOT), &debs)?;
        alternatives::link(&root, &debs)?;
        let label = adapt(&root, &debs)?;
        files::remove(&downloads)?;
        let versions = root.packages().into_iter().map(|it| Ok((root.package_version(&it)?, it)));
        let digest = digest::of_value(&versions.collect::<Result<Vec<_>>>()?)?;
        Ok(format!("{label} ({})", &digest[..12]))
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let said = format!("{error:#}\n");
        let is_unknown = |name: &&String| {
            said.contains(&format!("Unable to locate package {name}\n"))
                || said.contains(&format!("'{name}' has no installation candidate"))
        };
        match self.packages.iter().find(is_unknown) {
            Some(name) => anyhow!(
                "Debian 13 has no package `{name}` for {}; correct the name in matrix.toml, or `exclude` the target",
                self.arch
            ),
            None => error,
        }
    }

    fn names(&self) -> Vec<&str> {
        self.packages.iter().map(String::as_str).collect()
    }

    fn pins(&self, shelf: &Shelf) -> Versions {
        let pins = shelf.lock.as_ref().and_then(|lock| lock.debian.get(&self.arch));
        pins.cloned().unwrap_or_default()
    }

    fn entry(&self, shelf: &Shelf) -> String {
        apt::entry(&shelf.cache, &self.name, ROOT, &self.pins(shelf))
    }
}

/// Whether a package is part of a C compiler, which some packages ask for and each build has.
pub fn is_of_compiler(name: &str) -> bool {
    let is_in = |family: &&str| {
        name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let families = ["gcc", "g++", "cpp", "binutils", "libgcc-14", "libstdc++-14", "libcc1"];
    let sanitizers = ["libasan", "libhwasan", "liblsan", "libtsan", "libubsan"];
    families.iter().any(is_in)
        || sanitizers.iter().any(|it| name.starts_with(it))
        || is_of_libc(name)
}

/// Whether a package has the C library's headers, or is a cross compiler's own copy of the library.
pub fn is_of_libc(name: &str) -> bool {
    ["libc6-", "libc-dev", "linux-libc-dev", "rpcsvc-proto"].iter().any(|it| name.starts_with(it))
}
