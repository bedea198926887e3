//! Scores the profiler's stacks. Samples are also counted against CPU time, so that dropping the hard
//! ones does not help.

use std::collections::HashMap;
use std::fs;

use crate::calls::{Calls, FROZEN};
use crate::known::{self, Known};
use crate::stack::{self, Stack};
use crate::{Result, ebpf, faulty, jvm};

const USAGE: &str = "usage: accuracy|dense|ebpf SECONDS [JVM-FLAG...] [PROGRAM...]";

/// The programs that run on every JDK, and so by default.
const PROGRAMS: [&str; 8] =
    ["Calls", "Exceptions", "Indirect", "Intrinsics", "Locks", "Callbacks", "Deoptimize", "Frames"];

/// CPU timers fire on the kernel's tick, which may be this long.
const INTERVAL_MICROS: u64 = 4000;
/// The shortest that the agent takes.
const DENSE_INTERVAL_MICROS: u64 = 100;
/// The probe's clock is the CPU's. In step with the scheduler's tick, it would keep meeting the same
/// one of the threads that share a CPU.
const PROBE_INTERVAL_MICROS: u64 = 2300;
/// An emulated kernel that interprets the probe would do little else at that rate.
const EMULATED_PROBE_INTERVAL_MICROS: u64 = 19_300;

/// A run with fewer samples is repeated, as a single fault would fail it.
const LEAST_SAMPLES: u64 = 600;
/// With fewer at the known stacks, chance could explain that there are none.
const LEAST_KNOWN_SAMPLES: u64 = 100;
const MAX_RUNS: usize = 8;

#[derive(Clone, Copy)]
pub enum Engine {
    Agent,
    /// The agent on perf events, with enough samples to show a fault of a few instructions.
    Dense,
    Ebpf,
}

impl Engine {
    /// The least percentage of right stacks, and of the CPU time that the samples must cover.
    fn targets(self) -> (f64, f64) {
        match self {
            Engine::Agent => (99.5, 90.0),
            // The kernel drops a period that ends while the last one is being sampled.
            Engine::Dense => (99.95, 50.0),
            Engine::Ebpf => (99.0, 90.0),
        }
    }

    fn interval_micros(self) -> u64 {
        match self {
            Engine::Ebpf if tierone_testkit::emulated() => EMULATED_PROBE_INTERVAL_MICROS,
            Engine::Ebpf => PROBE_INTERVAL_MICROS,
            Engine::Dense => DENSE_INTERVAL_MICROS,
            Engine::Agent => INTERVAL_MICROS,
        }
    }

    fn profile(self, run: &Run) -> Result<jvm::Recording> {
        let interval = self.interval_micros();
        let by_agent = |event| {
            let options = format!("event={event},interval={interval}us");
            jvm::record(&options, &run.command("Harness"))
        };
        match self {
            Engine::Agent => by_agent("ctimer"),
            Engine::Dense => by_agent("cpu-clock"),
            Engine::Ebpf => {
                let options = format!("-i {interval}us");
                ebpf::profile(&options, &run.command("Held"), &|_, _| Ok(()))
            }
        }
    }
}

/// What the JVM is to run.
pub struct Run<'a> {
    pub seconds: &'a str,
    flags: Vec<&'a str>,
    programs: Vec<&'a str>,
}

impl<'a> Run<'a> {
    pub fn parse(arguments: &'a [String]) -> Option<Run<'a>> {
        let (seconds, rest) = arguments.split_first()?;
        seconds.parse::<u32>().ok()?;
        let (flags, programs): (Vec<&str>, Vec<&str>) =
            rest.iter().map(String::as_str).partition(|argument| argument.starts_with('-'));
        let programs = if programs.is_empty() { PROGRAMS.into() } else { programs };
        Some(Run { seconds, flags, programs })
    }

    pub fn command(&self, main: &'a str) -> Vec<&'a str> {
        // Without `DebugNonSafepoints`, the probe could not tell an inlined loop from its caller.
        let own = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Known::burn"];
        [&own, &self.flags[..], &[main, self.seconds], &self.programs].concat()
    }
}

pub fn check(engine: Engine, arguments: &[String]) -> Result<()> {
    let mut run = Run::parse(arguments).ok_or(USAGE)?;
    run.programs.push("Known");
    if run.programs.iter().any(|it| it.contains("Virtual") || *it == "Parking") {
        jvm::expect_virtual_threads();
    }
    let listing = fs::read_to_string(jvm::fixtures()?.join("bytecode.txt"))?;
    let calls = Calls::new(&listing, matches!(engine, Engine::Ebpf));
    let mut oracle = Oracle { engine, calls, known: Known::default(), cpu_nanos: 0 };
    let mut collapsed = String::new();
    for _ in 0..MAX_RUNS {
        let recording = engine.profile(&run)?;
        oracle.learn(&recording.stdout)?;
        collapsed += &of_workers(&recording.collapsed(&["--cpu", "--lines"])?);
        let samples: u64 = stack::parse(&collapsed).map(|it| it.count).sum();
        if samples >= LEAST_SAMPLES
            && oracle.known.nanos() >= LEAST_KNOWN_SAMPLES * engine.interval_micros() * 1000
        {
            break;
        }
    }
    let stacks = Vec::from_iter(stack::parse(&collapsed));
    let score = oracle.score(&stacks);
    score.print();
    oracle.judge(&score)?;
    oracle.fails_faulty_walkers(&stacks)
}

/// Every sample of the threads whose CPU time the program reports.
fn of_workers(collapsed: &str) -> String {
    // From outside, JDK 8's threads all have the same name.
    let working = jvm::stacks(collapsed).filter(|it| it.0.contains("Harness$Work.run"));
    let worker = working.max_by_key(|it| it.1).and_then(|it| it.0.split(';').next());
    let starts = ["[ForkJoinPool", "[VirtualThread#", worker.unwrap_or("[work ")];
    collapsed
        .split_inclusive('\n')
        .filter(|line| starts.iter().any(|it| line.starts_with(it)))
        .collect()
}

struct Oracle {
    engine: Engine,
    calls: Calls,
    known: Known,
    cpu_nanos: u64,
}

struct Score {
    samples: u64,
    faults: HashMap<String, u64>,
    frozen: u64,
    covered_percent: f64,
    splits: Vec<(u64, f64)>,
}

impl Oracle {
    fn learn(&mut self, stdout: &str) -> Result<()> {
        let cpu_nanos = stdout.lines().find_map(|line| line.strip_prefix("cpu_ns="));
        self.cpu_nanos +=
            cpu_nanos.ok_or("the program did not print its CPU time")?.parse::<u64>()?;
        self.known.add(stdout);
        Ok(())
    }

    fn score(&self, stacks: &[Stack]) -> Score {
        let (mut samples, mut frozen, mut faults) = (0, 0, HashMap::new());
        for Stack { frames, count, .. } in stacks {
            samples += count;
            frozen += if frames.iter().any(|it| it.name == FROZEN) { *count } else { 0 };
            let unknown = || {
                (!self.known.is_right(frames)).then(|| "not the stack that the JVM reports".into())
            };
            if let Some(fault) = self.calls.fault_in(frames).or_else(unknown) {
                *faults.entry(fault).or_default() += count;
            }
        }
        let nanos_per_sample = self.cpu_nanos as f64 / samples as f64;
        let covered_percent = 1e5 * self.engine.interval_micros() as f64 / nanos_per_sample;
        Score {
            samples,
            faults,
            frozen,
            covered_percent,
            splits: self.known.splits(stacks, nanos_per_sample),
        }
    }

    fn judge(&self, score: &Score) -> Result<()> {
        let (right, covered) = self.engine.targets();
        if score.right_percent() < right || score.covered_percent < covered {
            return Err(format!("expected {right}% right, covering {covered}%").into());
        }
        if !score.splits.iter().all(known::is_plausible) {
            return Err("the known stacks do not have the samples that their time is worth".into());
        }
        Ok(())
    }

    fn fails_faulty_walkers(&self, stacks: &[Stack]) -> Result<()> {
        let samples: u64 = stacks.iter().map(|it| it.count).sum();
        for (fault, spoil) in faulty::WALKERS {
            let mut stacks = stacks.to_vec();
            let spoilt: u64 =
                stacks.iter_mut().map(|it| u64::from(spoil(&mut it.frames)) * it.count).sum();
            // With `-Xint`, for one, no frame is inlined.
            if spoilt * 20 < samples {
                println!("not tried: a walker that {fault} would change only {spoilt} samples");
            } else if self.judge(&self.score(&stacks)).is_ok() {
                return Err(format!("a walker that {fault} would pass too").into());
            }
        }
        Ok(())
    }
}

impl Score {
    fn right_percent(&self) -> f64 {
        100.0 * (self.samples - self.faults.values().sum::<u64>()) as f64
            / self.samples.max(1) as f64
    }

    fn print(&self) {
        let mut faults: Vec<_> = self.faults.iter().map(|(fault, &count)| (count, fault)).collect();
        faults.sort_by(|a, b| b.cmp(a));
        for (count, fault) in faults.iter().take(8) {
            println!("{count:6}  {fault}");
        }
        let splits =
            self.splits.iter().map(|(found, expected)| format!("{found} of {expected:.0}"));
        println!("at each known stack, and at all: {}", Vec::from_iter(splits).join(", "));
        if self.frozen > 0 {
            println!("{} stacks have {FROZEN}", self.frozen);
        }
        let (right, samples, covered) = (self.right_percent(), self.samples, self.covered_percent);
        println!(
            "{right:.2}% of {samples} stacks right; the samples cover {covered:.0}% of the CPU time"
        );
    }
}
