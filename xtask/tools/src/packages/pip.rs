//! Tools whose makers publish them as Python wheels. Without pip, they come from `PATH`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use xshell::cmd;

use sys::process;

use super::system::{self, Package};
use super::{apt, debian};
use crate::lock;
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf, Status};

pub struct Wheel {
    pub package: &'static str,
    /// Unless the project pins another.
    pub version: &'static str,
    pub program: &'static str,
    /// The argument that makes the program print its version.
    pub question: &'static str,
    /// The oldest major and minor version that serves every target.
    pub oldest: [u32; 2],
    /// Removes what Tierone never uses from the unpacked wheel.
    pub trim: fn(&Path) -> Result<()>,
}

impl Wheel {
    fn name(&self) -> &'static str {
        self.program.rsplit('/').next().unwrap_or_default()
    }

    fn version<'a>(&self, shelf: &'a Shelf) -> &'a str {
        shelf.pinned_version(self.name()).unwrap_or(self.version)
    }

    fn entry(&self, shelf: &Shelf) -> String {
        format!("{}-{}", self.package, self.version(shelf))
    }

    fn is_recent(&self, version: &str) -> bool {
        version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(self.oldest)
    }

    pub fn status(&self, shelf: &Shelf) -> Status {
        let (version, [major, minor]) = (self.version(shelf), self.oldest);
        if !self.is_recent(version) {
            Status::Missing {
                cause: format!(
                    "{} pins {version}, and Tierone needs {major}.{minor} or later",
                    lock::FILE_NAME
                ),
                remedy: "tierone lock".to_owned(),
            }
        } else if let Some(ready) = shelf.cached(&self.entry(shelf), self.program) {
            Status::Ready(ready)
        } else if apt::missing_programs().is_empty() || host_has_pip() {
            Status::Installable(format!("pip, {}=={version}", self.package))
        } else {
            self.on_path()
        }
    }

    fn on_path(&self) -> Status {
        let found = process::which(self.name()).map(|path| system::describe(path, self.question));
        let lack = match found {
            Some(found) if self.is_recent(&found.version) => return Status::Ready(found),
            Some(Installed { version, .. }) => {
                format!("PATH has {version}, older than {}.{}", self.oldest[0], self.oldest[1])
            }
            None => "it is not on PATH".to_owned(),
        };
        Status::Missing {
            cause: format!("{lack}, and there is no pip to fetch it"),
            remedy: Package::Pip.remedy(),
        }
    }

    pub fn install(&self, shelf: &Shelf) -> Result<Installed> {
        let version = self.version(shelf);
        let pinned = format!("{}=={version}", self.package);
        let installed = shelf.fill(&self.entry(shelf), self.program, |dir, log| {
            let mut pip = pip(shelf)?;
            pip.args([
                "install",
                "--no-deps",
                "--only-binary=:all:",
                "--no-cache-dir",
                "--no-compile",
                "--target",
            ]);
            pip.arg(dir).arg(&pinned).env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
            process::run_logged(&mut pip, log)?;
            (self.trim)(dir)?;
            Ok(version.to_owned())
        });
        installed.with_context(|| {
            let or_move = if version == self.version { "" } else { ", or `tierone lock` to move the pin" };
            format!("pip cannot fetch it; run `python3 -m pip download {pinned}` to test the network and pip's settings{or_move}")
        })
    }
}

fn host_has_pip() -> bool {
    process::shell(".")
        .and_then(|shell| process::read(cmd!(shell, "python3 -m pip --version")))
        .is_ok()
}

/// The host's pip, or else Debian's, unpacked into the cache.
fn pip(shelf: &Shelf) -> Result<Command> {
    let mut command = match host_has_pip() {
        true => Command::new("python3"),
        false => {
            let python = debian::python();
            let root = Rootfs { dir: python.install(shelf)?.path };
            let mut command = Command::new("env");
            command.args(root.own_loader(python.arch)).arg(root.path("usr/bin/python3"));
            command.env("PYTHONHOME", root.path("usr"));
            command
        }
    };
    command.args(["-m", "pip"]);
    Ok(command)
}
