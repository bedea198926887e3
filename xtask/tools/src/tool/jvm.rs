//! HotSpot JVMs for checks. The tool's path is `JAVA_HOME`.
//!
//! The host's is a whole JDK whose programs start as they are. Another CPU's is a runtime that
//! starts with that CPU's sysroot.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use model::Arch;
use sys::{env, files, process};

use super::sysroot;
use crate::packages::apt::Dependencies;
use crate::packages::conda;
use crate::packages::debian::PackageSet;
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

/// Major version, conda-forge's release, and `JAVA_HOME` in that package.
const CONDA: [(u16, &str, &str); 5] = [
    (8, "8.0.472", ""),
    (11, "11.0.30", "lib/jvm"),
    (17, "17.0.18", "lib/jvm"),
    (21, "21.0.10", "lib/jvm"),
    (25, "25.0.2", "lib/jvm"),
];
const IN_DEBIAN: [u16; 2] = [21, 25];

enum Source {
    Conda { release: &'static str, home: &'static str },
    Debian,
    System(Installed),
}

fn source(shelf: &Shelf, arch: Arch, version: u16) -> Option<Source> {
    let in_debian = IN_DEBIAN.contains(&version).then_some(Source::Debian);
    if !arch.is_host() {
        return in_debian;
    }
    let pinned = CONDA.iter().find(|it| it.0 == version && arch.row().has_conda_jdks);
    let from_conda = pinned
        .filter(|(_, release, _)| {
            conda::available() || shelf.cache.get(&conda_entry(release)).is_some()
        })
        .map(|&(_, release, home)| Source::Conda { release, home });
    from_conda.or_else(|| on_system(version).map(Source::System)).or(in_debian)
}

pub fn status(shelf: &Shelf, arch: Arch, version: u16) -> Status {
    match source(shelf, arch, version) {
        None => Status::Absent(format!("no JDK {version} is to be had for {arch}")),
        Some(Source::System(jdk)) => Status::Ready(jdk),
        Some(Source::Conda { release, home }) => shelf
            .cached(&conda_entry(release), home)
            .map_or(Status::Installable(format!("conda-forge, openjdk {release}")), Status::Ready),
        Some(Source::Debian) => match debian_packages(arch, version).status(shelf) {
            Status::Ready(_) if arch.is_host() => shelf
                .cached(&wrapper_entry(version), "")
                .map_or(Status::Installable("Debian 13".to_owned()), Status::Ready),
            Status::Ready(root) => Status::Ready(debian_home(root, arch, version)),
            other => other,
        },
    }
}

pub fn install(shelf: &Shelf, arch: Arch, version: u16) -> Result<Installed> {
    if let Some(Source::Conda { release, home }) = source(shelf, arch, version) {
        return shelf.fill(&conda_entry(release), home, |dir, log| {
            conda::unpack(&shelf.cache, "openjdk", release, dir, log)
        });
    }
    let jdk = debian_home(debian_packages(arch, version).install(shelf)?, arch, version);
    if !arch.is_host() {
        return Ok(jdk);
    }
    // Debian 13's JDK may need a newer glibc than the host has, so its programs get the sysroot's.
    let loader =
        process::join(Rootfs { dir: sysroot::install(shelf, arch)?.path }.own_loader(arch));
    shelf.fill(&wrapper_entry(version), "", |home, _| {
        for program in files::list(&jdk.path.join("bin"), |_| false)? {
            let script = format!("#!/bin/sh\nexec {loader} {} \"$@\"\n", process::quote(&program));
            files::write_script(&home.join(program.strip_prefix(&jdk.path)?), &script)?;
        }
        for shared in ["include", "lib", "release"] {
            files::symlink(&jdk.path.join(shared), &home.join(shared))?;
        }
        Ok(jdk.version.clone())
    })
}

fn conda_entry(release: &str) -> String {
    format!("openjdk-{release}")
}

fn wrapper_entry(version: u16) -> String {
    format!("debian13-jdk-{version}-home")
}

fn debian_packages(arch: Arch, version: u16) -> PackageSet {
    let packages = ["jre", "jdk"].map(|part| format!("openjdk-{version}-{part}-headless"));
    let packages = [packages[0].as_str(), packages[1].as_str()];
    let count = if arch.is_host() { 2 } else { 1 };
    PackageSet::new(&format!("jvm-{version}"), arch, &packages[..count], Dependencies::Without)
}

fn debian_home(root: Installed, arch: Arch, version: u16) -> Installed {
    let home = format!("usr/lib/jvm/java-{version}-openjdk-{}", arch.row().debian);
    Installed { path: root.path.join(home), ..root }
}

/// A JDK of this major version at `JAVA_HOME` or where distributions put them.
fn on_system(version: u16) -> Option<Installed> {
    let mut homes: Vec<PathBuf> =
        fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|it| it.path()).collect();
    homes.sort();
    let named = env::starting_with("JAVA_HOME");
    named.map(|(_, home)| PathBuf::from(home)).chain(homes).find_map(|home| {
        let release = release_of(&home)?;
        let major = release
            .strip_prefix("1.")
            .unwrap_or(&release)
            .split(|c: char| !c.is_ascii_digit())
            .next()?;
        let is_wanted = major.parse() == Ok(version) && home.join("bin/javac").exists();
        is_wanted.then_some(Installed { path: home, version: release })
    })
}

fn release_of(home: &Path) -> Option<String> {
    let facts = fs::read_to_string(home.join("release")).ok()?;
    Some(
        facts
            .lines()
            .find_map(|line| line.strip_prefix("JAVA_VERSION="))?
            .trim_matches('"')
            .to_owned(),
    )
}
