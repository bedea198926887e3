//! The CPUs that a product can name as its baseline. Adding one is adding a row.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::arch::Arch;
use crate::mistake::suggest;

pub struct CpuRow {
    pub id: &'static str,
    pub arch: Arch,
    /// What the manifest calls the emulated CPU.
    pub model: &'static str,
    /// The value of `-cpu` for qemu-user, which is to trap on anything newer.
    pub qemu: &'static str,
    /// The same for qemu-system, where it differs.
    pub qemu_system: Option<&'static str>,
    /// Why QEMU cannot run every program for this CPU.
    pub beyond_qemu: Option<&'static str>,
    /// What it adds to the architecture's earlier rows, by the names that ELF files record.
    adds: &'static [&'static str],
}

const fn row(id: &'static str, arch: Arch, qemu: &'static str) -> CpuRow {
    CpuRow { id, arch, model: qemu, qemu, qemu_system: None, beyond_qemu: None, adds: &[] }
}

const X64_V3: &str = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,\
                      +avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe,+xsave";

/// Each architecture's rows go from the oldest, which is the default, to the newest.
#[rustfmt::skip]
const CPUS: &[CpuRow] = &[
    // QEMU's own model has three features of x86-64-v2.
    CpuRow { model: "qemu64", adds: &["x86-64"], ..row("x86-64", Arch::X64, "qemu64,-pni,-cx16,-lahf-lm") },
    CpuRow {
        model: "qemu64 with x86-64-v2",
        adds: &["x86-64-v2"],
        ..row("x86-64-v2", Arch::X64, "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt")
    },
    CpuRow { model: "qemu64 with x86-64-v3", adds: &["x86-64-v3"], ..row("x86-64-v3", Arch::X64, X64_V3) },
    CpuRow {
        model: "qemu64 with x86-64-v3",
        beyond_qemu: Some("QEMU has no AVX-512"),
        adds: &["x86-64-v4"],
        ..row("x86-64-v4", Arch::X64, X64_V3)
    },
    row("armv8.0-a", Arch::ARM64, "cortex-a72"),
    row("armv8.2-a", Arch::ARM64, "cortex-a55"),
    row("armv9.0-a", Arch::ARM64, "neoverse-n2"),
    CpuRow {
        // With the names that newer tools give to its parts.
        adds: &[
            "i", "g", "m", "a", "f", "d", "c", "zicsr", "zifencei", "zicntr", "zmmul", "zaamo",
            "zalrsc", "zca", "zcd",
        ],
        ..row("rv64gc", Arch::RISCV64, "sifive-u54")
    },
    CpuRow {
        qemu_system: Some("rva22s64"),
        adds: &[
            "b", "zba", "zbb", "zbs", "zfhmin", "zic64b", "zicbom", "zicbop", "zicboz", "ziccamoa",
            "ziccif", "zicclsm", "ziccrse", "zihintpause", "zihpm", "za64rs", "za128rs", "zkt",
        ],
        ..row("rva22", Arch::RISCV64, "rva22u64")
    },
    CpuRow {
        qemu_system: Some("rva23s64"),
        adds: &[
            "v", "zve32f", "zve32x", "zve64d", "zve64f", "zve64x", "zvl32b", "zvl64b", "zvl128b",
            "zvbb", "zvkb", "zvfhmin", "zvkt", "zawrs", "zcb", "zcmop", "zfa", "zicond",
            "zihintntl", "zimop", "supm",
        ],
        ..row("rva23", Arch::RISCV64, "rva23u64")
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu(usize);

impl Cpu {
    /// An architecture's CPUs, from the oldest.
    pub fn all_of(arch: Arch) -> impl Iterator<Item = Cpu> {
        (0..CPUS.len()).map(Cpu).filter(move |cpu| cpu.row().arch == arch)
    }

    /// The baseline of a product that names none.
    pub fn oldest(arch: Arch) -> Cpu {
        Cpu::all_of(arch).next().expect("every architecture has a row")
    }

    pub fn row(self) -> &'static CpuRow {
        &CPUS[self.0]
    }

    /// Whether it has the RISC-V extension or the x86-64 level that an ELF file names.
    pub fn has(self, feature: &str) -> bool {
        let mut so_far = Cpu::all_of(self.row().arch).take_while(|cpu| cpu.0 <= self.0);
        so_far.any(|cpu| cpu.row().adds.contains(&feature))
    }

    /// The line of `matrix.toml` that makes it a product's baseline.
    pub fn declaration(self) -> String {
        format!("baseline = {{ {} = \"{self}\" }}", self.row().arch)
    }

    /// The architecture's newer CPUs.
    pub fn newer(self) -> impl Iterator<Item = Cpu> {
        Cpu::all_of(self.row().arch).filter(move |cpu| cpu.0 > self.0)
    }
}

impl FromStr for Cpu {
    type Err = String;

    fn from_str(text: &str) -> Result<Cpu, String> {
        // Compilers spell these in several ways: `x86_64_v3`, `armv8-a`, `rva22u64`.
        let plain = |name: &str| {
            let name = name.trim().to_lowercase().replace('_', "-").replace(".0", "");
            let ending = ["-a", "-v1", "u64"].iter().find_map(|it| name.strip_suffix(it));
            ending.unwrap_or(&name).to_owned()
        };
        CPUS.iter().position(|row| plain(row.id) == plain(text)).map(Cpu).ok_or_else(|| {
            format!("unknown CPU `{text}`; {}", suggest(text, CPUS.iter().map(|row| row.id)))
        })
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.row().id)
    }
}

stored_as_text!(Cpu);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_mean_the_same() {
        for cpu in Arch::all().flat_map(Cpu::all_of) {
            assert_eq!(cpu.to_string().parse(), Ok(cpu));
        }
        for (text, id) in [
            ("X86_64_V3", "x86-64-v3"),
            ("x86-64-v1", "x86-64"),
            ("armv8-a", "armv8.0-a"),
            ("ARMv8.2", "armv8.2-a"),
            ("rva22u64", "rva22"),
        ] {
            assert_eq!(text.parse::<Cpu>().unwrap().to_string(), id);
        }
        assert!("native".parse::<Cpu>().is_err());
    }

    #[test]
    fn a_cpu_has_what_the_older_ones_of_its_architecture_have() {
        let rva22: Cpu = "rva22".parse().unwrap();
        assert_eq!(["c", "zba", "v", "x86-64"].map(|it| rva22.has(it)), [true, true, false, false]);
    }
}
