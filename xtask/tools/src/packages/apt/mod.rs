//! Debian 13 packages of any architecture, through the host's apt with private state.
//!
//! apt checks the signatures and knows the proxies. Nothing here needs root or changes the system.

mod client;
pub mod index;
mod mirror;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use model::Arch;
use sys::{Cache, digest, files, process};

use self::client::{Apt, SUITE};
use crate::lock::{self, Versions};
use crate::rootfs::Rootfs;

pub use self::mirror::MIRROR_VARIABLE;

#[derive(Clone, Copy)]
pub enum Dependencies {
    With,
    /// All but those that the function picks.
    Except(fn(&str) -> bool),
    Without,
}

/// Pinned packages that the mirror no longer has.
#[derive(Debug)]
pub struct Replaced {
    arch: Arch,
    packages: Vec<String>,
}

impl std::error::Error for Replaced {}

impl fmt::Display for Replaced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (file, arch, packages) = (lock::FILE_NAME, self.arch, self.packages.join(", "));
        write!(
            f,
            "{file} pins packages for {arch} that Debian has replaced: {packages}; run `tierone lock`, or set {MIRROR_VARIABLE} to an archive that still has them"
        )
    }
}

/// The programs that this route needs and the host lacks.
pub fn missing_programs() -> Vec<&'static str> {
    ["apt-get", "dpkg-deb"].into_iter().filter(|name| process::which(name).is_none()).collect()
}

/// Downloads `packages` and unpacks them into `dir`.
pub fn unpack(
    cache: &Cache,
    arch: Arch,
    packages: &[&str],
    dependencies: Dependencies,
    dir: &Path,
    log: &Path,
) -> Result<Rootfs> {
    unpack_pinned(cache, arch, packages, dependencies, &Versions::new(), dir, log)
}

/// As [`unpack`], with the version that `pins` has of each package.
pub fn unpack_pinned(
    cache: &Cache,
    arch: Arch,
    packages: &[&str],
    dependencies: Dependencies,
    pins: &Versions,
    dir: &Path,
    log: &Path,
) -> Result<Rootfs> {
    let downloads = dir.join(".downloads");
    let debs = download(cache, arch, packages, dependencies, pins, &downloads, log)?;
    let root = Rootfs::from_debs(dir, &debs)?;
    files::remove(&downloads)?;
    Ok(root)
}

/// Returns the packages' files, in the folder `downloads`.
pub fn download(
    cache: &Cache,
    arch: Arch,
    packages: &[&str],
    dependencies: Dependencies,
    pins: &Versions,
    downloads: &Path,
    log: &Path,
) -> Result<Vec<PathBuf>> {
    let gone = with_apt(cache, arch, packages, log, |apt| {
        let download = || -> Result<Vec<String>> {
            let names = names(apt, packages, dependencies)?;
            let pinned = |name: &String| match pins.get(name) {
                Some(version) => format!("{name}={version}"),
                None => name.clone(),
            };
            apt.download(&names.iter().map(pinned).collect::<Vec<_>>(), downloads)?;
            Ok(Vec::new())
        };
        // Lists go stale when Debian replaces a package, so a failure earns one refresh.
        download().or_else(|_| {
            apt.update()?;
            download().or_else(|error| {
                let gone = replaced(pins, &apt.versions(&names(apt, packages, dependencies)?)?);
                if gone.is_empty() { Err(error) } else { Ok(gone) }
            })
        })
    })?;
    if !gone.is_empty() {
        return Err(Replaced { arch, packages: gone }.into());
    }
    files::list(downloads, |_| true)
}

/// Asks the mirror which versions Debian has today.
pub fn current(
    cache: &Cache,
    arch: Arch,
    packages: &[&str],
    dependencies: Dependencies,
) -> Result<Versions> {
    static REFRESHED: Mutex<BTreeSet<Arch>> = Mutex::new(BTreeSet::new());
    if packages.is_empty() {
        return Ok(Versions::new());
    }
    let log = cache.log(&state_name(arch));
    with_apt(cache, arch, packages, &log, |apt| {
        if !REFRESHED.lock().unwrap().contains(&arch) {
            files::remove(&log)?;
            apt.update()?;
            REFRESHED.lock().unwrap().insert(arch);
        }
        apt.versions(&names(apt, packages, dependencies)?)
    })
}

/// The cache entry for packages that lie at `root` in it: `name`, if that one obeys `pins`.
pub fn entry(cache: &Cache, name: &str, root: &str, pins: &Versions) -> String {
    let obeys = |dir: &Path| {
        let root = Rootfs { dir: dir.join(root) };
        pins.iter().all(|(name, pin)| root.package_version(name).ok().is_none_or(|it| it == *pin))
    };
    if pins.is_empty() || cache.get(name).is_some_and(|dir| obeys(&dir)) {
        return name.to_owned();
    }
    let listed: String = pins.iter().map(|(name, pin)| format!("{name}={pin} ")).collect();
    format!("{name}-{}", &digest::of_bytes(listed)[..12])
}

fn with_apt<T>(
    cache: &Cache,
    arch: Arch,
    packages: &[&str],
    log: &Path,
    work: impl FnOnce(&Apt) -> Result<T>,
) -> Result<T> {
    let name = state_name(arch);
    let _lock = cache.lock(&name)?;
    let apt = mirror::find(cache, log)
        .and_then(|mirror| Apt::debian(cache.root().join(&name), arch, &mirror, log));
    let done = apt.and_then(|apt| {
        let done = work(&apt);
        apt.forget_parsed_lists().and(done)
    });
    done.with_context(|| {
        format!("cannot download {} for {arch} from Debian 13; check the network, or set {MIRROR_VARIABLE}", packages.join(", "))
    })
}

fn state_name(arch: Arch) -> String {
    format!("apt-{SUITE}-{arch}")
}

fn names(apt: &Apt, packages: &[&str], dependencies: Dependencies) -> Result<Vec<String>> {
    let packages: Vec<String> = packages.iter().map(|name| (*name).to_owned()).collect();
    match dependencies {
        Dependencies::With => apt.with_dependencies(&packages),
        Dependencies::Except(is_unwanted) => {
            let mut names = apt.with_dependencies(&packages)?;
            names.retain(|name| packages.contains(name) || !is_unwanted(name));
            Ok(names)
        }
        Dependencies::Without => Ok(packages),
    }
}

fn replaced(pins: &Versions, offered: &Versions) -> Vec<String> {
    let describe = |(name, version): (&String, &String)| {
        let pin = pins.get(name).filter(|pin| *pin != version)?;
        Some(format!("{name} {pin} by {version}"))
    };
    offered.iter().filter_map(describe).collect()
}
