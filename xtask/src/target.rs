//! The architectures and C libraries that Tierone knows. Adding an architecture is adding a row.

use std::fmt;
use std::str::FromStr;

use object::elf;
use serde::{Deserialize, Serialize};

use crate::mistake::suggest;

/// Everything that differs between architectures.
pub struct ArchRow {
    pub id: &'static str,
    /// The kernel's name, which also starts GNU and zig triples.
    pub machine: &'static str,
    /// The start of the Rust triple.
    pub rust: &'static str,
    pub elf_machine: u16,
    pub oci: &'static str,
    pub debian: &'static str,
    /// The oldest CPU that a release must run on, as zig names it.
    pub zig_cpu: &'static str,
    /// The largest page size that kernels are built with.
    pub largest_page: u64,
    pub ci_label: &'static str,
    pub glibc_loader: &'static str,
    /// The oldest glibc that Rust supports here.
    pub glibc_floor: GlibcVersion,
}

const ARCHES: [ArchRow; 3] = [
    ArchRow {
        id: "x64",
        machine: "x86_64",
        rust: "x86_64",
        elf_machine: elf::EM_X86_64.0,
        oci: "amd64",
        debian: "amd64",
        zig_cpu: "x86_64",
        largest_page: 4 << 10,
        ci_label: "ubuntu-24.04",
        glibc_loader: "/lib64/ld-linux-x86-64.so.2",
        glibc_floor: GlibcVersion([2, 17, 0]),
    },
    ArchRow {
        id: "arm64",
        machine: "aarch64",
        rust: "aarch64",
        elf_machine: elf::EM_AARCH64.0,
        oci: "arm64",
        debian: "arm64",
        zig_cpu: "generic",
        largest_page: 64 << 10,
        ci_label: "ubuntu-24.04-arm",
        glibc_loader: "/lib/ld-linux-aarch64.so.1",
        glibc_floor: GlibcVersion([2, 17, 0]),
    },
    ArchRow {
        id: "riscv64",
        machine: "riscv64",
        rust: "riscv64gc",
        elf_machine: elf::EM_RISCV.0,
        oci: "riscv64",
        debian: "riscv64",
        zig_cpu: "generic_rv64+m+a+f+d+c",
        largest_page: 4 << 10,
        ci_label: "ubuntu-24.04-riscv",
        glibc_loader: "/lib/ld-linux-riscv64-lp64d.so.1",
        glibc_floor: GlibcVersion([2, 29, 0]),
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    X64,
    Arm64,
    Riscv64,
}

impl Arch {
    pub const ALL: [Arch; 3] = [Arch::X64, Arch::Arm64, Arch::Riscv64];

    pub fn row(self) -> &'static ArchRow {
        &ARCHES[self as usize]
    }

    /// This machine's architecture, if Tierone knows it.
    pub fn host() -> Option<Arch> {
        std::env::consts::ARCH.parse().ok()
    }

    pub fn is_host(self) -> bool {
        Arch::host() == Some(self)
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Arch, String> {
        let name = text.trim().to_lowercase().replace("x86-64", "x86_64");
        let found = Arch::ALL.into_iter().find(|arch| {
            let row = arch.row();
            [row.id, row.machine, row.rust, row.oci].contains(&name.as_str())
        });
        found.ok_or_else(|| {
            let known = Arch::ALL.map(|arch| arch.row().id);
            format!("unknown architecture `{text}`; {}", suggest(text, known))
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.row().id)
    }
}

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
        Arch::ALL.into_iter().flat_map(|arch| Libc::ALL.map(|libc| Target { arch, libc }))
    }

    pub fn rust_triple(self) -> String {
        format!("{}-unknown-linux-{}", self.arch.row().rust, self.libc)
    }

    /// The triple as zig and Debian spell it, such as `riscv64-linux-gnu`.
    pub fn gnu_triple(self) -> String {
        format!("{}-linux-{}", self.arch.row().machine, self.libc)
    }

    /// The absolute path of the dynamic loader on the target.
    pub fn loader(self) -> String {
        match self.libc {
            Libc::Gnu => self.arch.row().glibc_loader.to_owned(),
            Libc::Musl => format!("/lib/ld-musl-{}.so.1", self.arch.row().machine),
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

/// A glibc release, such as 2.17 or 2.2.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GlibcVersion([u16; 3]);

impl FromStr for GlibcVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<GlibcVersion, String> {
        let parts: Result<Vec<u16>, _> = text.trim().split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok(GlibcVersion([major, minor, 0])),
            Ok(&[major, minor, patch]) => Ok(GlibcVersion([major, minor, patch])),
            _ => Err(format!("`{text}` is not a glibc version; write it like \"2.28\"")),
        }
    }
}

impl fmt::Display for GlibcVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, patch] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

/// Stores a type as the text that its `Display` writes and its `FromStr` reads.
macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    )*};
}
pub(crate) use stored_as_text;

stored_as_text!(Arch, Libc, Target, GlibcVersion);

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

    #[test]
    fn glibc_versions_compare_as_numbers() {
        let version = |text: &str| text.parse::<GlibcVersion>().unwrap();
        assert!(version("2.9") < version("2.17"));
        assert!(version("2.2.5") < version("2.3"));
        assert!("PRIVATE".parse::<GlibcVersion>().is_err());
    }
}
