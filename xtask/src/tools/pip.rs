//! Tools whose makers publish them as Python wheels. Without pip, they come from `PATH`.

use std::process::Command;

use anyhow::{Context, Result};

use super::system::{self, Package};
use super::{Installed, Status, Tools, debian};
use crate::rootfs::{Rootfs, apt};
use crate::{lock, process};

pub struct Wheel {
    package: &'static str,
    /// Unless the project pins another.
    version: &'static str,
    program: &'static str,
    /// The argument that makes the program print its version.
    question: &'static str,
    /// The oldest major and minor version that serves every target.
    oldest: [u32; 2],
}

// These two and Rust change together: each Rust brings linker flags that zig may not know.
pub const ZIG: Wheel = Wheel {
    package: "ziglang",
    version: "0.15.2",
    program: "ziglang/zig",
    question: "version",
    oldest: [0, 15],
};
pub const CARGO_ZIGBUILD: Wheel = Wheel {
    package: "cargo-zigbuild",
    version: "0.24.1",
    program: "bin/cargo-zigbuild",
    question: "--version",
    oldest: [0, 23],
};

impl Wheel {
    fn name(&self) -> &'static str {
        self.program.rsplit('/').next().unwrap_or_default()
    }

    fn version<'a>(&self, tools: &'a Tools) -> &'a str {
        tools.pinned_version(self.name()).unwrap_or(self.version)
    }

    fn entry(&self, tools: &Tools) -> String {
        format!("{}-{}", self.package, self.version(tools))
    }

    fn is_recent(&self, version: &str) -> bool {
        version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(self.oldest)
    }

    pub fn status(&self, tools: &Tools) -> Status {
        let (version, [major, minor]) = (self.version(tools), self.oldest);
        if !self.is_recent(version) {
            Status::Missing {
                cause: format!(
                    "{} pins {version}, and Tierone needs {major}.{minor} or later",
                    lock::FILE_NAME
                ),
                remedy: "tierone lock".to_owned(),
            }
        } else if let Some(ready) = tools.cached(&self.entry(tools), self.program) {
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

    pub fn install(&self, tools: &Tools) -> Result<Installed> {
        let version = self.version(tools);
        let pinned = format!("{}=={version}", self.package);
        let installed = tools.fill(&self.entry(tools), self.program, |dir, log| {
            let mut pip = pip(tools)?;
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
            Ok(version.to_owned())
        });
        installed.with_context(|| {
            let or_move = if version == self.version { "" } else { ", or `tierone lock` to move the pin" };
            format!("pip cannot fetch it; run `python3 -m pip download {pinned}` to test the network and pip's settings{or_move}")
        })
    }
}

fn host_has_pip() -> bool {
    process::output(process::command("python3").args(["-m", "pip", "--version"])).is_ok()
}

/// The host's pip, or else Debian's, unpacked into the cache.
fn pip(tools: &Tools) -> Result<Command> {
    let mut command = match host_has_pip() {
        true => process::supervised("python3"),
        false => {
            let python = debian::python();
            let root = Rootfs { dir: python.install(tools)?.path };
            let mut command = process::supervised("env");
            command.args(root.own_loader(python.arch)).arg(root.path("usr/bin/python3"));
            command.env("PYTHONHOME", root.path("usr"));
            command
        }
    };
    command.args(["-m", "pip"]);
    Ok(command)
}
