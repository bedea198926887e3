//! What a runner found out about itself.

use std::sync::OnceLock;

use xshell::cmd;

use model::bench::Hardware;
use model::manifest::CheckRecord;
use model::{Arch, Cpu, Libc, Need, Target};
use sys::{digest, process};

use crate::syscalls;

pub const PROBE: &str = include_str!("scripts/probe.sh");

#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// As `uname -m` prints it.
    pub hardware_name: String,
    pub kernel: String,
    pub cpu: String,
    pub isa: Option<String>,
    /// The length of its RISC-V vectors.
    pub vector_bits: Option<u32>,
    /// The words of `isa`, or the flags of an x64 CPU.
    features: Vec<String>,
    pub emulated: bool,
    /// Its name and id, which are private.
    identity: String,
    cores: u32,
    governor: Option<String>,
    pub lacks_perf: Option<String>,
    pub lacks_ebpf: Option<String>,
    loaders: Vec<String>,
    /// Major version, C library and `JAVA_HOME`.
    jvms: Vec<(u16, Libc, String)>,
}

impl Machine {
    /// This machine. Here the system calls themselves can be tried, which a container may forbid.
    pub fn local() -> &'static Machine {
        static LOCAL: OnceLock<Machine> = OnceLock::new();
        LOCAL.get_or_init(|| {
            let printed = process::shell(".")
                .and_then(|shell| process::try_out(cmd!(shell, "/bin/sh -c {PROBE}")));
            let printed = printed.map(|it| it.stdout).unwrap_or_default();
            let mut machine = Machine::parse(&String::from_utf8_lossy(&printed));
            let system = rustix::system::uname();
            machine.hardware_name = system.machine().to_string_lossy().into_owned();
            machine.kernel = system.release().to_string_lossy().into_owned();
            machine.lacks_perf = syscalls::open_perf_event().err().map(|error| {
                let cause = machine.lacks_perf.take();
                cause.unwrap_or(format!("perf_event_open fails: {error}"))
            });
            machine.lacks_ebpf = match syscalls::create_bpf_map() {
                Err(error) => machine.lacks_ebpf.or(Some(format!("bpf fails: {error}"))),
                Ok(()) => machine.lacks_ebpf.filter(|cause| cause == NO_BTF),
            };
            machine
        })
    }

    /// Reads the output of [`PROBE`], passing over whatever a login script printed around it.
    pub fn parse(printed: &str) -> Machine {
        let all = |key: &'static str| {
            let lines = printed.lines();
            lines.filter_map(move |line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()))
        };
        let first = |key| all(key).next();
        let hardware_name = first("machine").unwrap_or_default();
        let is_root = first("uid") == Some("0");
        let arm_part = first("implementer").zip(first("part"));
        let cpu = match (first("cpu"), arm_part) {
            (Some(name), _) => name.to_owned(),
            (None, Some((implementer, part))) => format!("implementer {implementer}, part {part}"),
            (None, None) => first("isa").unwrap_or(hardware_name).to_owned(),
        };
        let lacks_perf = match first("paranoid").and_then(|level| level.parse::<i32>().ok()) {
            None => Some("this kernel has no perf events".to_owned()),
            Some(level) => (level > 2 && !is_root).then(|| {
                format!("kernel.perf_event_paranoid is {level}, and 2 or less allows perf events")
            }),
        };
        let lacks_ebpf = match first("btf") {
            None => Some(NO_BTF.to_owned()),
            Some(_) => (!is_root).then(|| "eBPF needs root".to_owned()),
        };
        Machine {
            hardware_name: hardware_name.to_owned(),
            kernel: first("kernel").unwrap_or_default().to_owned(),
            emulated: first("emulated").is_some() || cpu.starts_with("QEMU TCG"),
            cpu,
            isa: first("isa").map(str::to_owned),
            vector_bits: first("vlen").and_then(|bits| bits.parse().ok()),
            features: features(first("isa").or(first("flags")).unwrap_or_default()),
            lacks_perf,
            lacks_ebpf,
            loaders: all("loader").map(str::to_owned).collect(),
            identity: first("identity").unwrap_or_default().to_owned(),
            cores: first("cores").and_then(|count| count.parse().ok()).unwrap_or(0),
            governor: first("governor").map(str::to_owned),
            jvms: all("jvm").filter_map(parse_jvm).collect(),
        }
    }

    /// Says in `record` that it ran here.
    pub fn describe(self, record: CheckRecord) -> CheckRecord {
        let Machine { emulated, kernel, cpu, isa, vector_bits, .. } = self;
        CheckRecord { emulated, kernel: Some(kernel), cpu: Some(cpu), isa, vector_bits, ..record }
    }

    pub fn hardware(self) -> Hardware {
        let Machine { identity, cpu, cores, kernel, governor, .. } = self;
        Hardware { id: digest::of_bytes(identity)[..12].to_owned(), cpu, cores, kernel, governor }
    }

    pub fn arch(&self) -> Option<Arch> {
        self.hardware_name.parse().ok()
    }

    pub fn has_loader(&self, target: Target) -> bool {
        self.loaders.contains(&target.loader())
    }

    /// The `JAVA_HOME` of a JVM that is installed there.
    pub fn jvm(&self, version: u16, libc: Libc) -> Option<&str> {
        let found = self.jvms.iter().find(|it| (it.0, it.1) == (version, libc));
        found.map(|it| it.2.as_str())
    }

    /// Why it cannot run what was built for `cpu`, or stand for that CPU.
    pub fn lacks_cpu(&self, cpu: Cpu) -> Option<String> {
        let absent = cpu.features().filter(|name| !self.features.iter().any(|it| it == name));
        let absent = Vec::from_iter(absent).join(", ");
        if !absent.is_empty() {
            return Some(format!("this CPU is no {cpu}: its kernel does not list {absent}"));
        }
        let wanted = cpu.row().vector_bits.filter(|bits| self.vector_bits != Some(*bits))?;
        Some(format!("this CPU is no {cpu}: its VLEN is not {wanted}"))
    }

    /// Why the machine, with only what is installed on it, cannot meet `need`.
    pub fn lacks(&self, target: Target, need: Need) -> Option<String> {
        match need {
            Need::Jvm(version) if self.jvm(version, target.libc).is_none() => {
                Some(match target.libc {
                    Libc::Gnu => format!("no JDK {version} is installed"),
                    Libc::Musl => "there is no musl JVM".to_owned(),
                })
            }
            Need::Loader if !self.has_loader(target) => {
                Some(format!("there is no {}", target.loader()))
            }
            Need::Perf => self.lacks_perf.clone(),
            Need::Ebpf => self.lacks_ebpf.clone(),
            Need::Hardware if self.emulated => Some("this machine is emulated".to_owned()),
            _ => None,
        }
    }
}

const NO_BTF: &str = "this kernel has no BTF";

/// RISC-V writes its first extensions as single letters in one word, as in `rv64imafdcv_zba`.
fn features(listed: &str) -> Vec<String> {
    let Some(extensions) = listed.strip_prefix("rv64") else {
        return listed.split(' ').map(str::to_owned).collect();
    };
    let (letters, words) = extensions.split_once('_').unwrap_or((extensions, ""));
    letters.chars().map(String::from).chain(words.split('_').map(str::to_owned)).collect()
}

/// Reads a line such as `1.8.0_472 musl /opt/java/openjdk`.
fn parse_jvm(line: &str) -> Option<(u16, Libc, String)> {
    let (release, rest) = line.split_once(' ')?;
    let (libc, home) = rest.split_once(' ')?;
    let release = release.strip_prefix("1.").unwrap_or(release);
    let major = release.split(|c: char| !c.is_ascii_digit()).next()?;
    Some((major.parse().ok()?, libc.parse().unwrap_or(Libc::Gnu), home.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOARD: &str = "Welcome!\r\nmachine=riscv64\nkernel=5.10.113\nuid=1001\nisa=rv64imafdcsu\n\
        paranoid=4\nloader=/lib/ld-linux-riscv64-lp64d.so.1\njvm=1.8.0_472 musl /opt/my java\njvm=21 default /j\n";

    #[test]
    fn a_boards_facts_decide_which_needs_it_meets() {
        let board = Machine::parse(BOARD);
        let [gnu, musl] = ["riscv64-gnu", "riscv64-musl"].map(|it| it.parse().unwrap());
        assert_eq!((board.arch(), board.cpu.as_str()), (Some(Arch::RISCV64), "rv64imafdcsu"));
        assert_eq!(board.jvm(8, Libc::Musl), Some("/opt/my java"));
        for need in [Need::Jvm(21), Need::Loader, Need::Hardware] {
            assert_eq!(board.lacks(gnu, need), None);
        }
        assert!(board.lacks(musl, Need::Loader).unwrap().contains("ld-musl"));
        assert!(board.lacks(gnu, Need::Perf).unwrap().contains("paranoid is 4"));
        assert_eq!(board.lacks(gnu, Need::Ebpf).unwrap(), NO_BTF);
        let guest = Machine::parse(&format!("{BOARD}emulated=1\n"));
        assert!(guest.lacks(gnu, Need::Hardware).is_some());
    }

    #[test]
    fn a_board_stands_only_for_the_cpus_that_it_has() {
        let served = |facts: &str| {
            let board = Machine::parse(facts);
            let riscv = Cpu::all().filter(|cpu| cpu.row().arch == Arch::RISCV64);
            Vec::from_iter(
                riscv.filter(|cpu| board.lacks_cpu(*cpu).is_none()).map(|it| it.row().id),
            )
        };
        // T-Head's kernels list a draft of V, which is another instruction set.
        assert_eq!(served("isa=rv64imafdcvsu"), ["rv64gc"]);
        let with_v = "isa=rv64imafdcv_zicsr_zba_zbb_zbs_zve32x";
        assert_eq!(served(&format!("{with_v}\nvlen=128")), ["rv64gc", "rva22", "rva22-v128"]);
        let newest = format!("{with_v}_zcb_zfa_zfhmin_zicond_zvbb_zvfhmin\nvlen=256");
        assert_eq!(served(&newest), ["rv64gc", "rva22", "rva23", "rva22-v", "rva23-v256"]);
    }

    #[test]
    fn damaged_facts_never_grant_a_need() {
        let gnu = "riscv64-gnu".parse().unwrap();
        // Each need with the text without which the board must not meet it.
        let proofs = [
            (Need::Ebpf, "uid=0"),
            (Need::Ebpf, "btf="),
            (Need::Perf, "paranoid="),
            (Need::Loader, "loader=/lib/ld-linux-riscv64-lp64d.so.1"),
            (Need::Jvm(21), "jvm=21"),
        ];
        let whole = BOARD.replace("uid=1001", "uid=0\nbtf=1");
        let mut random = fastrand::Rng::with_seed(5);
        for (need, proof) in proofs {
            assert_eq!(Machine::parse(&whole).lacks(gnu, need), None);
            for _ in 0..200 {
                let mut bytes = whole.as_bytes().to_vec();
                bytes[whole.find(proof).unwrap() + random.usize(..proof.len())] ^= random.u8(1..);
                let damaged = String::from_utf8_lossy(&bytes);
                assert!(Machine::parse(&damaged).lacks(gnu, need).is_some(), "{need}: {damaged}");
            }
        }
    }
}
