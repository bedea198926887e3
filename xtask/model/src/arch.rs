//! The architectures that Tierone knows. Adding one is adding a row.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::glibc::GlibcVersion;
use crate::mistake::suggest;

/// Everything that differs between architectures.
pub struct ArchRow {
    pub id: &'static str,
    /// The kernel's name, which also starts GNU and zig triples.
    pub machine: &'static str,
    /// The start of the Rust triple.
    pub rust: &'static str,
    /// `e_machine` in the header of an ELF file.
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
    /// Clang's flags that undo where zig differs from GCC.
    pub zig_flags: &'static str,
    /// The float ABI that ELF files must name, where their header has one.
    pub float_abi: Option<&'static str>,
    /// Whether every repository on GitHub has machines with `ci_label`.
    pub has_free_ci: bool,
    /// Whether conda-forge has JDKs for it.
    pub has_conda_jdks: bool,
    /// The JDKs that Temurin has Alpine images of.
    pub alpine_jdks: &'static [u16],
    /// The glibc of cross's own image.
    pub cross_glibc: GlibcVersion,
    pub has_cross_musl: bool,
    pub vm: Option<VmRow>,
}

/// QEMU's `virt` board for one architecture.
pub struct VmRow {
    /// Debian's, with the emulator.
    pub package: &'static str,
    /// A path among the emulator's packages.
    pub firmware: Option<&'static str>,
    pub kernel_arguments: &'static str,
    /// Whether it takes the checks that qemu-user cannot run, without being asked for.
    pub by_default: bool,
}

const ARCHES: &[ArchRow] = &[
    ArchRow {
        id: "x64",
        machine: "x86_64",
        rust: "x86_64",
        elf_machine: 62,
        oci: "amd64",
        debian: "amd64",
        zig_cpu: "x86_64",
        largest_page: 4 << 10,
        ci_label: "ubuntu-24.04",
        glibc_loader: "/lib64/ld-linux-x86-64.so.2",
        glibc_floor: GlibcVersion([2, 17, 0]),
        // zig forbids 512-bit vectors even in a function that asks for them, to be chosen at run
        // time. Other code still keeps to the baseline.
        zig_flags: "-Xclang -target-feature -Xclang +evex512",
        float_abi: None,
        has_free_ci: true,
        has_conda_jdks: true,
        alpine_jdks: &[8, 11, 17, 21, 25],
        cross_glibc: GlibcVersion([2, 23, 0]),
        has_cross_musl: true,
        vm: None,
    },
    ArchRow {
        id: "arm64",
        machine: "aarch64",
        rust: "aarch64",
        elf_machine: 183,
        oci: "arm64",
        debian: "arm64",
        zig_cpu: "generic",
        largest_page: 64 << 10,
        ci_label: "ubuntu-24.04-arm",
        glibc_loader: "/lib/ld-linux-aarch64.so.1",
        glibc_floor: GlibcVersion([2, 17, 0]),
        zig_flags: "",
        float_abi: None,
        has_free_ci: true,
        has_conda_jdks: true,
        alpine_jdks: &[21, 25],
        cross_glibc: GlibcVersion([2, 23, 0]),
        has_cross_musl: true,
        vm: Some(VmRow {
            package: "qemu-system-arm",
            firmware: None,
            kernel_arguments: "console=ttyAMA0",
            by_default: false,
        }),
    },
    ArchRow {
        id: "riscv64",
        machine: "riscv64",
        rust: "riscv64gc",
        elf_machine: 243,
        oci: "riscv64",
        debian: "riscv64",
        zig_cpu: "generic_rv64+m+a+f+d+c",
        largest_page: 4 << 10,
        ci_label: "ubuntu-24.04-riscv",
        glibc_loader: "/lib/ld-linux-riscv64-lp64d.so.1",
        glibc_floor: GlibcVersion([2, 29, 0]),
        zig_flags: "",
        float_abi: Some("lp64d"),
        has_free_ci: false,
        has_conda_jdks: false,
        alpine_jdks: &[],
        cross_glibc: GlibcVersion([2, 27, 0]),
        has_cross_musl: false,
        vm: Some(VmRow {
            package: "qemu-system-riscv",
            firmware: Some("usr/lib/riscv64-linux-gnu/opensbi/generic/fw_dynamic.bin"),
            // JDK 21 refuses Sv57.
            kernel_arguments: "console=ttyS0 no5lvl",
            // Most people have no such machine, so here a real kernel is worth its size.
            by_default: true,
        }),
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(usize);

impl Arch {
    pub const X64: Arch = Arch(0);
    pub const ARM64: Arch = Arch(1);
    pub const RISCV64: Arch = Arch(2);

    pub fn all() -> impl Iterator<Item = Arch> {
        (0..ARCHES.len()).map(Arch)
    }

    pub fn row(self) -> &'static ArchRow {
        &ARCHES[self.0]
    }

    /// What people and tools call it.
    pub fn names(self) -> [&'static str; 4] {
        let row = self.row();
        [row.id, row.machine, row.rust, row.oci]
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
        let found = Arch::all().find(|arch| arch.names().contains(&name.as_str()));
        found.ok_or_else(|| {
            let known = Arch::all().map(|arch| arch.row().id);
            format!("unknown architecture `{text}`; {}", suggest(text, known))
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.row().id)
    }
}

stored_as_text!(Arch);
