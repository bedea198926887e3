//! The architectures that Tierone knows. Adding one is adding a row.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use anyhow::Result;

use crate::glibc::GlibcVersion;
use crate::mistake::suggest;

/// Everything that differs between architectures.
pub struct ArchRow {
    pub id: &'static str,
    /// Whether a `matrix.toml` that names no `arch` builds it.
    pub is_usual: bool,
    /// The kernel's name, which QEMU and rpm use too.
    pub machine: &'static str,
    /// The start of GNU and zig triples.
    pub gnu: &'static str,
    pub meson: &'static str,
    pub is_big_endian: bool,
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
    /// That of GitHub's machines with this CPU, if there are any.
    pub ci_label: Option<&'static str>,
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
    pub vm: VmRow,
}

/// The machine that qemu-system is for one architecture.
pub struct VmRow {
    /// Debian's, with the emulator.
    pub package: &'static str,
    /// What follows `linux-image-` in the name of Debian's kernel.
    pub kernel: &'static str,
    /// A path among the emulator's packages.
    pub firmware: Option<&'static str>,
    /// The value of `-machine`.
    pub board: &'static str,
    pub kernel_arguments: &'static str,
    /// Where the kernel or the firmware runs, beside the upper half of the addresses.
    pub privileged: Range<u64>,
    /// Whether it takes the checks that qemu-user cannot run, without being asked for.
    pub by_default: bool,
}

const ARCHES: &[ArchRow] = &[
    ArchRow {
        id: "x64",
        is_usual: true,
        machine: "x86_64",
        gnu: "x86_64",
        meson: "x86_64",
        is_big_endian: false,
        rust: "x86_64",
        elf_machine: 62,
        oci: "amd64",
        debian: "amd64",
        zig_cpu: "x86_64",
        largest_page: 4 << 10,
        ci_label: Some("ubuntu-24.04"),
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
        vm: VmRow {
            package: "qemu-system-x86",
            kernel: "amd64",
            firmware: None,
            board: "q35",
            kernel_arguments: "console=ttyS0",
            privileged: 0..0,
            by_default: false,
        },
    },
    ArchRow {
        id: "arm64",
        is_usual: true,
        machine: "aarch64",
        gnu: "aarch64",
        meson: "aarch64",
        is_big_endian: false,
        rust: "aarch64",
        elf_machine: 183,
        oci: "arm64",
        debian: "arm64",
        zig_cpu: "generic",
        largest_page: 64 << 10,
        ci_label: Some("ubuntu-24.04-arm"),
        glibc_loader: "/lib/ld-linux-aarch64.so.1",
        glibc_floor: GlibcVersion([2, 17, 0]),
        zig_flags: "",
        float_abi: None,
        has_free_ci: true,
        has_conda_jdks: true,
        alpine_jdks: &[21, 25],
        cross_glibc: GlibcVersion([2, 23, 0]),
        has_cross_musl: true,
        vm: VmRow {
            package: "qemu-system-arm",
            kernel: "arm64",
            firmware: None,
            board: "virt",
            kernel_arguments: "console=ttyAMA0",
            privileged: 0..0,
            by_default: false,
        },
    },
    ArchRow {
        id: "riscv64",
        is_usual: true,
        machine: "riscv64",
        gnu: "riscv64",
        meson: "riscv64",
        is_big_endian: false,
        rust: "riscv64gc",
        elf_machine: 243,
        oci: "riscv64",
        debian: "riscv64",
        zig_cpu: "generic_rv64+m+a+f+d+c",
        largest_page: 4 << 10,
        ci_label: Some("ubuntu-24.04-riscv"),
        glibc_loader: "/lib/ld-linux-riscv64-lp64d.so.1",
        glibc_floor: GlibcVersion([2, 29, 0]),
        zig_flags: "",
        float_abi: Some("lp64d"),
        has_free_ci: false,
        has_conda_jdks: false,
        alpine_jdks: &[],
        cross_glibc: GlibcVersion([2, 27, 0]),
        has_cross_musl: false,
        vm: VmRow {
            package: "qemu-system-riscv",
            kernel: "riscv64",
            firmware: Some("usr/lib/riscv64-linux-gnu/opensbi/generic/fw_dynamic.bin"),
            board: "virt",
            // JDK 21 refuses Sv57.
            kernel_arguments: "console=ttyS0 no5lvl",
            privileged: 0x8000_0000..0x8020_0000,
            // Most people have no such machine, so here a real kernel is worth its size.
            by_default: true,
        },
    },
    ArchRow {
        id: "ppc64le",
        is_usual: false,
        machine: "ppc64le",
        gnu: "powerpc64le",
        meson: "ppc64",
        is_big_endian: false,
        rust: "powerpc64le",
        elf_machine: 21,
        oci: "ppc64le",
        debian: "ppc64el",
        zig_cpu: "pwr8",
        largest_page: 64 << 10,
        ci_label: None,
        glibc_loader: "/lib64/ld64.so.2",
        glibc_floor: GlibcVersion([2, 19, 0]),
        zig_flags: "",
        float_abi: None,
        has_free_ci: false,
        has_conda_jdks: false,
        alpine_jdks: &[],
        cross_glibc: GlibcVersion([2, 23, 0]),
        has_cross_musl: false,
        vm: VmRow {
            package: "qemu-system-ppc",
            kernel: "powerpc64le",
            firmware: None,
            board: "pseries,x-vof=on",
            kernel_arguments: "console=hvc0",
            privileged: 0..0x1_0000,
            by_default: false,
        },
    },
    ArchRow {
        id: "s390x",
        is_usual: false,
        machine: "s390x",
        gnu: "s390x",
        meson: "s390x",
        is_big_endian: true,
        rust: "s390x",
        elf_machine: 22,
        oci: "s390x",
        debian: "s390x",
        zig_cpu: "z13",
        largest_page: 4 << 10,
        ci_label: None,
        glibc_loader: "/lib/ld64.so.1",
        glibc_floor: GlibcVersion([2, 17, 0]),
        zig_flags: "",
        float_abi: None,
        has_free_ci: false,
        has_conda_jdks: false,
        alpine_jdks: &[],
        cross_glibc: GlibcVersion([2, 23, 0]),
        has_cross_musl: false,
        vm: VmRow {
            package: "qemu-system-s390x",
            kernel: "s390x",
            firmware: None,
            board: "s390-ccw-virtio",
            kernel_arguments: "",
            privileged: 0x3ff_e000_0000..0x3ff_e800_0000,
            by_default: false,
        },
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(usize);

impl Arch {
    pub const X64: Arch = Arch(0);
    pub const ARM64: Arch = Arch(1);
    pub const RISCV64: Arch = Arch(2);
    pub const PPC64LE: Arch = Arch(3);
    pub const S390X: Arch = Arch(4);

    pub fn all() -> impl Iterator<Item = Arch> {
        (0..ARCHES.len()).map(Arch)
    }

    /// Those that need not be asked for.
    pub fn usual() -> impl Iterator<Item = Arch> {
        Arch::all().filter(|arch| arch.row().is_usual)
    }

    pub fn row(self) -> &'static ArchRow {
        &ARCHES[self.0]
    }

    /// What people and tools call it.
    pub fn names(self) -> [&'static str; 5] {
        let row = self.row();
        [row.id, row.machine, row.rust, row.oci, row.debian]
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
