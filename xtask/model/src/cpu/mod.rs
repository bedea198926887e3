//! CPUs by name: the baselines that a product can promise, and others that only run its checks.

mod rows;

use std::fmt;
use std::iter;
use std::str::FromStr;

use anyhow::Result;

use self::rows::CPUS;
use crate::arch::Arch;
use crate::mistake::suggest;

pub use self::rows::{CpuRow, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cpu(usize);

impl Cpu {
    pub fn all() -> impl Iterator<Item = Cpu> {
        (0..CPUS.len()).map(Cpu)
    }

    /// An architecture's baselines, from the oldest.
    pub fn baselines(arch: Arch) -> impl Iterator<Item = Cpu> {
        Cpu::all().filter(move |cpu| cpu.row().arch == arch && cpu.row().serves.is_none())
    }

    /// The baseline of a product that names none.
    pub fn oldest(arch: Arch) -> Cpu {
        Cpu::baselines(arch).next().expect("every architecture has a row")
    }

    pub fn row(self) -> &'static CpuRow {
        &CPUS[self.0]
    }

    /// Whether it runs every program that was built for `baseline`.
    pub fn serves(self, baseline: Cpu) -> bool {
        let newest = self.row().serves.unwrap_or(self.row().id);
        let mut from_there = Cpu::baselines(self.row().arch).skip_while(|cpu| *cpu != baseline);
        from_there.any(|cpu| cpu.row().id == newest)
    }

    /// Its own row, and those of the baselines that it serves.
    fn layers(self) -> impl Iterator<Item = &'static CpuRow> {
        let below =
            Cpu::baselines(self.row().arch).filter(move |it| *it != self && self.serves(*it));
        below.chain(iter::once(self)).map(Cpu::row)
    }

    /// Whether it has the RISC-V extension or the x86-64 level that an ELF file names.
    pub fn has(self, feature: &str) -> bool {
        self.layers().any(|row| row.adds.contains(&feature))
    }

    /// The words in the `/proc/cpuinfo` of a machine that runs its programs.
    pub fn features(self) -> impl Iterator<Item = &'static str> {
        self.layers().flat_map(|row| row.shows).copied()
    }

    /// The value of `-cpu` for qemu-system.
    pub fn in_vm(self) -> String {
        let CpuRow { qemu, qemu_system, .. } = *self.row();
        let options = qemu.find(',').map_or("", |at| &qemu[at..]);
        qemu_system.map_or(qemu.to_owned(), |model| format!("{model}{options}"))
    }

    /// The CPUs that try the vector code of a product with this baseline.
    pub fn sweep(self) -> impl Iterator<Item = Cpu> {
        let mut cpus =
            Vec::from_iter(Cpu::all().filter(|cpu| cpu.row().in_sweep && cpu.serves(self)));
        cpus.dedup_by_key(|cpu| cpu.row().vector_bits);
        cpus.into_iter()
    }

    /// The line of `matrix.toml` that makes it a product's baseline.
    pub fn declaration(self) -> String {
        format!("baseline = {{ {} = \"{self}\" }}", self.row().arch)
    }

    /// The architecture's newer baselines.
    pub fn newer(self) -> impl Iterator<Item = Cpu> {
        Cpu::baselines(self.row().arch).filter(move |cpu| *cpu != self && cpu.serves(self))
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
        for cpu in Cpu::all() {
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

    #[test]
    fn a_cpu_for_checks_serves_only_the_baselines_that_it_has() {
        let [rv64gc, rva22, rva23, board] =
            ["rv64gc", "rva22", "rva23", "rva22-v"].map(|it| it.parse::<Cpu>().unwrap());
        assert_eq!([rv64gc, rva22, rva23].map(|it| board.serves(it)), [true, true, false]);
        assert_eq!(["zba", "v", "zvbb"].map(|it| board.has(it)), [true, true, false]);
        let sweep = |baseline: Cpu| Vec::from_iter(baseline.sweep().map(|it| it.row().id));
        assert_eq!(sweep(rv64gc), ["rva22-v128", "rva23-v1024"]);
        assert_eq!(sweep(rva23), ["rva23-v128", "rva23-v1024"]);
        assert_eq!(sweep(Cpu::oldest(Arch::ARM64)), [""; 0]);
    }
}
