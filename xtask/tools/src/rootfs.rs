//! A root file system in a folder: an emulator's sysroot, a tool with its libraries, an image's base.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use xshell::cmd;

use model::{Arch, Libc, Target};
use sys::{files, process};

use crate::cross_libc;

/// One control record per package, where distroless images keep them and scanners look.
const RECORDS: &str = "var/lib/dpkg/status.d";

pub struct Rootfs {
    pub dir: PathBuf,
}

impl Rootfs {
    /// Unpacks Debian packages into `dir` without running their scripts.
    pub fn from_debs(dir: &Path, debs: &[PathBuf]) -> Result<Rootfs> {
        let root = Rootfs { dir: dir.to_owned() };
        let shell = process::shell(".")?;
        for deb in debs {
            process::output(cmd!(shell, "dpkg-deb --extract {deb} {dir}"))?;
            let record = process::read(cmd!(shell, "dpkg-deb --field {deb}"))?;
            let name = field(&record, "Package")
                .with_context(|| format!("{} has no name", deb.display()))?;
            files::write(&dir.join(RECORDS).join(name), format!("{record}\n"))?;
        }
        cross_libc::link(dir)?;
        root.link_merged_usr()?;
        root.make_links_relative()?;
        Ok(root)
    }

    pub fn packages(&self) -> Vec<String> {
        files::names_in(&self.dir.join(RECORDS))
    }

    pub fn package_version(&self, name: &str) -> Result<String> {
        self.package_field(name, "Version")
    }

    pub fn package_field(&self, name: &str, key: &str) -> Result<String> {
        let record = fs::read_to_string(self.dir.join(RECORDS).join(name)).unwrap_or_default();
        let value = field(&record, key).map(str::to_owned);
        value.with_context(|| format!("{} lacks the package {name}", self.dir.display()))
    }

    /// The folder's own copy of an absolute path.
    pub fn path(&self, absolute: &str) -> PathBuf {
        self.dir.join(absolute.trim_start_matches('/'))
    }

    /// The words that start a program of this root on the host with this root's glibc, which may
    /// be newer than the host's.
    pub fn own_loader(&self, arch: Arch) -> Vec<PathBuf> {
        let target = Target { arch, libc: Libc::Gnu };
        let libraries = self.dir.join("usr/lib").join(target.gnu_triple());
        vec![self.path(&target.loader()), "--library-path".into(), libraries]
    }

    /// Packages put everything below `usr/`, and leave these links to the installer.
    fn link_merged_usr(&self) -> Result<()> {
        for name in ["bin", "sbin", "lib", "lib64"] {
            let (link, destination) = (self.dir.join(name), Path::new("usr").join(name));
            if self.dir.join(&destination).is_dir() && link.symlink_metadata().is_err() {
                files::symlink(&destination, &link)?;
            }
        }
        Ok(())
    }

    /// An absolute link would lead out of the folder and into the host.
    pub fn make_links_relative(&self) -> Result<()> {
        for link in files::list(&self.dir, |_| true)? {
            let Ok(destination) = fs::read_link(&link) else {
                continue;
            };
            let Ok(from_root) = destination.strip_prefix("/") else {
                continue;
            };
            let up: PathBuf = link.strip_prefix(&self.dir)?.iter().skip(1).map(|_| "..").collect();
            files::remove(&link)?;
            files::symlink(&up.join(from_root), &link)?;
        }
        Ok(())
    }
}

fn field<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    record.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}
