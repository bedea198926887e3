//! Programs that the host's distribution supplies, and the command that installs each.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use model::Arch;
use sys::process;

use crate::shelf::{Installed, Status};

/// Each package manager's program, and its command for installing.
const MANAGERS: [(&str, &str); 5] = [
    // Ahead of apt, which these distributions offer as a tool for fetching Debian's packages.
    ("dnf", "sudo dnf install"),
    ("pacman", "sudo pacman -S"),
    ("zypper", "sudo zypper install"),
    ("apk", "sudo apk add"),
    ("apt-get", "sudo apt-get install"),
];

#[derive(Clone, Copy)]
pub enum Package {
    /// The same name everywhere.
    Named(&'static str),
    Pip,
    QemuUser,
    /// apt and dpkg.
    Apt,
    Gcc(Arch),
}

impl Package {
    fn names(self, manager: &str) -> String {
        let names = match (self, manager) {
            (Package::Named(name), _) => name,
            (Package::Pip, "pacman") => "python-pip",
            (Package::Pip, "apk") => "py3-pip",
            (Package::Pip, _) => "python3-pip",
            (Package::QemuUser, "zypper") => "qemu-linux-user",
            (Package::QemuUser, "apk") => {
                return Vec::from_iter(
                    Arch::usual().map(|it| format!("qemu-{}", it.row().machine)),
                )
                .join(" ");
            }
            (Package::QemuUser, _) => "qemu-user",
            (Package::Apt, _) => "apt dpkg",
            (Package::Gcc(arch), "pacman") if arch.is_host() => "gcc",
            (Package::Gcc(arch), "dnf" | "zypper") if arch.is_host() => "gcc-c++",
            (Package::Gcc(arch), _) if arch.is_host() => "g++",
            (Package::Gcc(arch), _) => {
                let triple = format!("{}-linux-gnu", arch.row().gnu);
                return match manager {
                    "dnf" => format!("gcc-c++-{triple}"),
                    "pacman" => format!("{triple}-gcc"),
                    _ => format!("g++-{}", triple.replace('_', "-")),
                };
            }
        };
        names.to_owned()
    }

    /// The command that installs it on this host.
    pub fn remedy(self) -> String {
        let known = MANAGERS.into_iter().find(|(program, _)| process::which(program).is_some());
        let (manager, install) = known.unwrap_or(("", "YOUR-PACKAGE-MANAGER install"));
        format!("{install} {}", self.names(manager))
    }
}

/// The program `name` on `PATH`.
pub fn status(name: &str, package: Package) -> Status {
    match process::which(name) {
        Some(path) => Status::Ready(describe(path, "--version")),
        None => {
            Status::Missing { cause: format!("{name} is not on PATH"), remedy: package.remedy() }
        }
    }
}

/// Takes the version from the program's answer to `question`.
pub fn describe(path: PathBuf, question: &str) -> Installed {
    let printed = ask(&path, question).unwrap_or_default();
    let version =
        printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    Installed {
        path,
        version: version.unwrap_or("unknown").trim_end_matches([')', ',']).to_owned(),
    }
}

/// What `program` prints for one argument.
pub fn ask(program: &Path, question: &str) -> Result<String> {
    let shell = process::shell(".")?;
    process::read(cmd!(shell, "{program} {question}"))
}
