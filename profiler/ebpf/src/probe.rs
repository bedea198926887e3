//! Loads the probe, and talks to it through its maps. The kernel unloads it all when these files
//! close, however the process ends.

use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use aya::maps::{Array, HashMap, Map, MapData, MapError, PerCpuArray, PerCpuValues, RingBuf};
use aya::programs::PerfEvent;
use aya::programs::perf_event::{PerfEventConfig, PerfEventScope, SamplePolicy, SoftwareEvent};
use aya::{Ebpf, EbpfLoader};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tierone_hotspot::outside::Rule;
use tierone_symbols::HOST;
use tierone_unwind::Cpu;

use crate::requirements::{self, Unavailable};
use crate::shared::{Description, InMap, Key, Settings};

const OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/probe.o"));
const PROGRAM: &str = "tierone_sample";

/// The ring has room for this long a pause of its reader, if every sample is of a usual size.
const PAUSE_NANOS: u64 = 1_000_000_000;
const SAMPLE_BYTES: u64 = 16 << 10;
const RING_BYTES: (u64, u64) = (4 << 20, 256 << 20);

pub(crate) struct Wishes {
    pub interval_nanos: u64,
    pub strangers: bool,
    pub kernel_frames: bool,
}

pub(crate) struct Probe {
    /// Holds the program and its perf events.
    _loaded: Ebpf,
    pub samples: RingBuf<MapData>,
    pub maps: Maps,
}

pub(crate) struct Maps {
    jvms: HashMap<MapData, u32, InMap<Description>>,
    rules: HashMap<MapData, InMap<Key>, InMap<Rule>>,
    threads: HashMap<MapData, InMap<Key>, u64>,
    strangers: HashMap<MapData, u32, u8>,
    counters: PerCpuArray<MapData, u64>,
}

impl Probe {
    pub fn start(wishes: &Wishes) -> Result<Probe, Unavailable> {
        requirements::check(OBJECT)?;
        allow_locked_memory();
        Probe::load(wishes).map_err(requirements::explain)
    }

    fn load(wishes: &Wishes) -> Result<Probe> {
        let cpus = aya::util::online_cpus().map_err(|(_, error)| error)?;
        let ring = cpus.len() as u64 * SAMPLE_BYTES * PAUSE_NANOS.div_ceil(wishes.interval_nanos);
        let mut loaded = EbpfLoader::new()
            .map_max_entries("walks", cpus.iter().max().map_or(1, |last| last + 1))
            .map_max_entries(
                "samples",
                ring.clamp(RING_BYTES.0, RING_BYTES.1).next_power_of_two() as u32,
            )
            .load(OBJECT)?;
        let program = loaded.program_mut(PROGRAM).context("the probe has no program")?;
        <&mut PerfEvent>::try_from(program)?.load()?;
        take::<Array<_, _>>(&mut loaded, "settings")?.set(0, InMap(Settings::new(wishes)?), 0)?;
        let possible = aya::util::nr_cpus().map_err(|(_, error)| error)? as u32;
        let numbers = PerCpuValues::try_from((0..possible).collect::<Vec<u32>>())?;
        take::<PerCpuArray<_, _>>(&mut loaded, "cpus")?.set(0, numbers, 0)?;

        let program = loaded.program_mut(PROGRAM).context("the probe has no program")?;
        let program = <&mut PerfEvent>::try_from(program)?;
        for cpu in cpus {
            program.attach(
                PerfEventConfig::Software(SoftwareEvent::CpuClock),
                PerfEventScope::AllProcessesOneCpu { cpu },
                SamplePolicy::Period(wishes.interval_nanos),
                false,
            )?;
        }
        Ok(Probe {
            samples: take(&mut loaded, "samples")?,
            maps: Maps {
                jvms: take(&mut loaded, "jvms")?,
                rules: take(&mut loaded, "rules")?,
                threads: take(&mut loaded, "threads")?,
                strangers: take(&mut loaded, "strangers")?,
                counters: take(&mut loaded, "counters")?,
            },
            _loaded: loaded,
        })
    }
}

/// Before Linux 5.11 maps count as locked memory. If the limit stays too low, loading says so.
fn allow_locked_memory() {
    let set = |limit| setrlimit(Resource::Memlock, Rlimit { current: limit, maximum: limit });
    let _ = set(None).or_else(|_| set(getrlimit(Resource::Memlock).maximum));
}

fn take<T: TryFrom<Map, Error = MapError>>(loaded: &mut Ebpf, name: &str) -> Result<T> {
    Ok(loaded.take_map(name).with_context(|| format!("the probe has no {name}"))?.try_into()?)
}

impl Settings {
    fn new(wishes: &Wishes) -> Result<Settings> {
        const X64: [u64; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
        let mut positions = std::array::from_fn(|number| number as u64);
        let saved_words = match HOST {
            Cpu::X64 => {
                positions[..16].copy_from_slice(&X64);
                positions[16..].fill(16);
                21
            }
            Cpu::Arm64 => 33,
            // pc is where x0 would be, which the decoder never reads.
            Cpu::Riscv64 => {
                positions[32] = 0;
                32
            }
        };
        let namespace = fs::metadata("/proc/self/ns/pid").context("/proc is not mounted")?;
        Ok(Settings {
            pid_namespace: namespace.ino(),
            wants_strangers: wishes.strangers.into(),
            wants_kernel: wishes.kernel_frames.into(),
            saved_words,
            positions,
        })
    }
}

impl Maps {
    pub fn watch(&mut self, pid: u32, jvm: Description) -> Result<()> {
        self.jvms.insert(pid, InMap(jvm), 0).context("the probe has no room for another JVM")
    }

    pub fn forget(&mut self, pid: u32) {
        let _ = self.jvms.remove(&pid);
    }

    /// A rule that is not stored costs only a copy of the stack.
    pub fn add_rule(&mut self, serial: u64, pc: u64, rule: Rule) {
        let _ = self.rules.insert(InMap(Key { serial, value: pc }), InMap(rule), 0);
    }

    /// `tid` is the id that the JVM knows. The probe checks the entry before each use.
    pub fn add_thread(&mut self, serial: u64, tid: u32, thread: u64) {
        let _ = self.threads.insert(InMap(Key { serial, value: tid.into() }), thread, 0);
    }

    pub fn take_strangers(&mut self) -> Vec<u32> {
        let pids: Vec<u32> = self.strangers.keys().map_while(Result::ok).collect();
        for pid in &pids {
            let _ = self.strangers.remove(pid);
        }
        pids
    }

    /// How many samples have found the ring full, or came before the probe knew where registers lie.
    pub fn lost(&self) -> Result<u64> {
        Ok(self.counters.get(&0, 0)?.iter().sum())
    }
}
