//! A target is an architecture with a C library, and a cell is a product on a target.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::arch::Arch;
use crate::mistake::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Libc {
    Gnu,
    Musl,
}

impl Libc {
    pub const ALL: [Libc; 2] = [Libc::Gnu, Libc::Musl];

    pub fn id(self) -> &'static str {
        match self {
            Libc::Gnu => "gnu",
            Libc::Musl => "musl",
        }
    }

    /// What file names and tags carry for this libc.
    pub fn suffix(self) -> &'static str {
        match self {
            Libc::Gnu => "",
            Libc::Musl => "-musl",
        }
    }
}

impl FromStr for Libc {
    type Err = String;

    fn from_str(text: &str) -> Result<Libc, String> {
        match text.trim().to_lowercase().as_str() {
            "gnu" | "glibc" => Ok(Libc::Gnu),
            "musl" => Ok(Libc::Musl),
            _ => Err(format!("unknown libc `{text}`; {}", suggest(text, ["gnu", "musl"]))),
        }
    }
}

impl fmt::Display for Libc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.id())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub arch: Arch,
    pub libc: Libc,
}

impl Target {
    pub fn all() -> impl Iterator<Item = Target> {
        Arch::all().flat_map(|arch| Libc::ALL.map(|libc| Target { arch, libc }))
    }

    pub fn usual() -> impl Iterator<Item = Target> {
        Target::all().filter(|target| target.arch.row().is_usual)
    }

    pub fn rust_triple(self) -> String {
        format!("{}-unknown-linux-{}", self.arch.row().rust, self.libc)
    }

    /// The triple as zig and Debian spell it, such as `riscv64-linux-gnu`.
    pub fn gnu_triple(self) -> String {
        format!("{}-linux-{}", self.arch.row().gnu, self.libc)
    }

    /// The absolute path of the dynamic loader on the target.
    pub fn loader(self) -> String {
        match self.libc {
            Libc::Gnu => self.arch.row().glibc_loader.to_owned(),
            Libc::Musl => format!("/lib/ld-musl-{}.so.1", self.arch.row().gnu),
        }
    }

    /// The targets that a target id, an architecture or a libc stands for.
    pub fn matching(text: &str) -> Result<Vec<Target>, String> {
        if let Ok(arch) = text.parse::<Arch>() {
            return Ok(Target::all().filter(|target| target.arch == arch).collect());
        }
        if let Ok(libc) = text.parse::<Libc>() {
            return Ok(Target::all().filter(|target| target.libc == libc).collect());
        }
        Ok(vec![text.parse()?])
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let name = text.trim().to_lowercase();
        let parsed = name.rsplit_once('-').and_then(|(arch, libc)| {
            let arch = arch.strip_suffix("-linux").unwrap_or(arch);
            let arch = arch.strip_suffix("-unknown").unwrap_or(arch);
            Some(Target { arch: arch.parse().ok()?, libc: libc.parse().ok()? })
        });
        parsed.ok_or_else(|| {
            let known = Target::all().map(|target| target.to_string());
            format!("unknown target `{text}`; {}", suggest(text, known))
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{}-{}", self.arch, self.libc))
    }
}

stored_as_text!(Libc, Target);

/// One product on one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub product: String,
    pub target: Target,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.product, self.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_mean_the_same() {
        for (text, id) in [
            ("x86_64-glibc", "x64-gnu"),
            ("x86-64-musl", "x64-musl"),
            ("AMD64-GNU", "x64-gnu"),
            ("aarch64-linux-musl", "arm64-musl"),
            ("riscv64gc-unknown-linux-gnu", "riscv64-gnu"),
        ] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), id);
        }
        for target in Target::all() {
            assert_eq!(target.rust_triple().parse(), Ok(target));
            assert_eq!(target.gnu_triple().parse(), Ok(target));
        }
    }

    #[test]
    fn a_misspelt_target_gets_a_suggestion() {
        let error = "risv64-gnu".parse::<Target>().unwrap_err();
        assert!(error.contains("did you mean `riscv64-gnu`?"), "{error}");
    }
}
