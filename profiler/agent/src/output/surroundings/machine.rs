//! The machine, and how busy it is.

use std::collections::HashSet;
use std::fs;

use tierone_profile::jfr::Fact;

use super::proc_file::ProcFile;
use crate::sys::clock;

/// What x64, riscv64 and arm64 call a model, and then its extensions.
const MODEL_KEYS: [&str; 3] = ["model name", "uarch", "CPU part"];
const EXTENSION_KEYS: [&str; 3] = ["flags", "isa", "Features"];

pub(super) fn facts() -> impl Iterator<Item = Fact> {
    let kernel = |name| ProcFile::read(format!("/proc/sys/kernel/{name}")).0.trim().to_owned();
    let [system, release, build] = ["ostype", "osrelease", "version"].map(kernel);
    let version = format!("uname: {system} {release} {build} {}", std::env::consts::ARCH);
    [Fact::Os { version }, cpu()].into_iter()
}

fn cpu() -> Fact {
    let info = ProcFile::read("/proc/cpuinfo");
    let first =
        |keys: [&str; 3]| keys.iter().find_map(|key| info.values(key).next().map(String::from));
    let cpus: Vec<_> = info.values("processor").collect();
    let distinct = |file: &str| {
        let of = |cpu| fs::read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}")).ok();
        cpus.iter().map(of).collect::<HashSet<_>>().len() as u32
    };
    Fact::Cpu {
        model: first(MODEL_KEYS).unwrap_or_else(|| std::env::consts::ARCH.into()),
        description: first(EXTENSION_KEYS).unwrap_or_default(),
        sockets: distinct("physical_package_id"),
        cores: distinct("thread_siblings_list"),
        threads: cpus.len() as u32,
    }
}

/// The time that had been spent at one moment.
pub(super) struct Load {
    time: u64,
    /// This process's, in nanoseconds.
    user: u64,
    system: u64,
    /// The machine's, in ticks.
    busy: u64,
    all: u64,
    cpus: usize,
}

impl Load {
    pub fn read(time: u64) -> Self {
        let stat = ProcFile::read("/proc/stat").0;
        // user, nice, system, idle, iowait, irq, softirq and steal. A guest's time is in the first two.
        let ticks: Vec<u64> =
            stat.split_whitespace().skip(1).take(8).flat_map(str::parse).collect();
        let (all, idle) = (ticks.iter().sum::<u64>(), ticks.iter().skip(3).take(2).sum::<u64>());
        let cpus = stat.lines().skip(1).filter(|line| line.starts_with("cpu")).count();
        let [user, system] = clock::process_times();
        Self { time, user, system, busy: all - idle, all, cpus: cpus.max(1) }
    }

    pub fn since(&mut self, now: u64) -> Fact {
        let before = std::mem::replace(self, Self::read(now));
        let share = |after: u64, before: u64, whole: u64| {
            (after.saturating_sub(before) as f32 / whole.max(1) as f32).min(1.0)
        };
        let offered = (self.time - before.time) * self.cpus as u64;
        let (user, system) =
            (share(self.user, before.user, offered), share(self.system, before.system, offered));
        let machine = share(self.busy, before.busy, self.all.saturating_sub(before.all));
        // The machine's figure is counted in ticks, and may round below this process's.
        Fact::CpuLoad { user, system, machine: machine.max(user + system).min(1.0) }
    }
}
