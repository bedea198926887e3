//! Tools that are sets of Debian 13 packages. The tool's path is the root that holds them.

use anyhow::Result;

use model::Arch;

use super::apt::{self, Dependencies};
use super::system::Package;
use crate::lock::Versions;
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

pub struct PackageSet {
    name: String,
    pub arch: Arch,
    /// The first one's version stands for the set's.
    packages: Vec<String>,
    dependencies: Dependencies,
    pins: Versions,
}

impl PackageSet {
    pub fn new(
        name: &str,
        arch: Arch,
        packages: &[impl AsRef<str>],
        dependencies: Dependencies,
    ) -> PackageSet {
        let packages = packages.iter().map(|package| package.as_ref().to_owned()).collect();
        let name = format!("debian13-{name}-{arch}");
        PackageSet { name, arch, packages, dependencies, pins: Versions::new() }
    }

    /// The same packages, in the versions that the project pins.
    pub fn pinned(mut self, shelf: &Shelf) -> PackageSet {
        let pins = shelf.lock.as_ref().and_then(|lock| lock.debian.get(&self.arch));
        self.pins = pins.cloned().unwrap_or_default();
        self.pins.retain(|name, _| self.packages.contains(name));
        self
    }

    /// The first pin that the packages in the cache depart from, and the version that they have.
    pub fn departure(&self, shelf: &Shelf) -> Option<(String, String)> {
        let root = Rootfs { dir: shelf.cached(&self.entry(shelf), "")?.path };
        self.pins.iter().find_map(|(name, pin)| {
            let found = root.package_version(name).ok().filter(|found| found != pin)?;
            Some((format!("{name} {pin}"), found))
        })
    }

    fn entry(&self, shelf: &Shelf) -> String {
        apt::entry(&shelf.cache, &self.name, "", &self.pins)
    }

    pub fn status(&self, shelf: &Shelf) -> Status {
        if let Some(ready) = shelf.cached(&self.entry(shelf), "") {
            return Status::Ready(ready);
        }
        match apt::missing_programs().as_slice() {
            [] => Status::Installable(format!("Debian 13, {}", self.packages[0])),
            missing => Status::Missing {
                cause: format!(
                    "it is a Debian package, and PATH has no {}",
                    missing.join(" and no ")
                ),
                remedy: apt_remedy(),
            },
        }
    }

    pub fn install(&self, shelf: &Shelf) -> Result<Installed> {
        self.install_trimmed(shelf, |_| Ok(()))
    }

    /// `trim` removes what is of no use from the unpacked packages.
    pub fn install_trimmed(
        &self,
        shelf: &Shelf,
        trim: impl FnOnce(&Rootfs) -> Result<()>,
    ) -> Result<Installed> {
        shelf.fill(&self.entry(shelf), "", |dir, log| {
            let packages: Vec<&str> = self.packages.iter().map(String::as_str).collect();
            let unpack = |pins| {
                apt::unpack_pinned(
                    &shelf.cache,
                    self.arch,
                    &packages,
                    self.dependencies,
                    pins,
                    dir,
                    log,
                )
            };
            let today = Versions::new();
            let root = match unpack(&self.pins) {
                // These only run checks, which must go on after each of Debian's point releases.
                Err(error) if error.is::<apt::Replaced>() => unpack(&today)?,
                unpacked => unpacked?,
            };
            trim(&root)?;
            root.package_version(packages[0])
        })
    }
}

pub fn host() -> Arch {
    Arch::host().unwrap_or(Arch::X64)
}

/// The command that lets a host of another family fetch Debian's packages.
pub fn apt_remedy() -> String {
    format!("{} && export {}=URL-OF-A-DEBIAN-MIRROR", Package::Apt.remedy(), apt::MIRROR_VARIABLE)
}

pub fn python() -> PackageSet {
    PackageSet::new("python", host(), &["python3-pip"], Dependencies::With)
}
