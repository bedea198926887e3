//! Scores the profiler's stacks. Samples are also counted against CPU time, so that dropping the hard
//! ones does not help.

use std::collections::HashMap;
use std::fs;

use crate::calls::{Calls, is_outside_java};
use crate::{Result, ebpf, jvm};

const USAGE: &str = "usage: accuracy|dense|ebpf SECONDS [JVM-FLAG...] [PROGRAM...]";

/// The programs that run on every JDK, and so by default.
const PROGRAMS: [&str; 8] =
    ["Calls", "Exceptions", "Indirect", "Intrinsics", "Locks", "Callbacks", "Deoptimize", "Frames"];

/// CPU timers fire on the kernel's tick, which may be this long.
const INTERVAL_MICROS: u64 = 4000;
/// The shortest that the agent takes.
const DENSE_INTERVAL_MICROS: u64 = 100;
/// An emulated kernel that interprets the probe would do little else at that rate.
const EMULATED_PROBE_INTERVAL_MICROS: u64 = 20_000;

/// A run with fewer samples is repeated, as a single fault would fail it.
const LEAST_SAMPLES: u64 = 600;
const MAX_RUNS: usize = 4;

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
            // Its clock is the CPU's and not the thread's, so a busy machine makes the count vary.
            Engine::Ebpf => (99.0, 75.0),
        }
    }

    fn interval_micros(self) -> u64 {
        match self {
            Engine::Ebpf if tierone_testkit::emulated() => EMULATED_PROBE_INTERVAL_MICROS,
            Engine::Dense => DENSE_INTERVAL_MICROS,
            _ => INTERVAL_MICROS,
        }
    }

    fn profile(self, run: &Run) -> Result<jvm::Profile> {
        let interval = self.interval_micros();
        let by_agent = |event| {
            let options = format!("event={event},interval={interval}us,threads,ann");
            jvm::profile(&options, &run.command("Harness"))
        };
        match self {
            Engine::Agent => by_agent("ctimer"),
            Engine::Dense => by_agent("cpu-clock"),
            Engine::Ebpf => {
                let options = format!("-i {interval}us -t -a");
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
        [&self.flags[..], &[main, self.seconds], &self.programs].concat()
    }
}

#[derive(Default)]
struct Score {
    samples: u64,
    cpu_nanos: u64,
    faults: HashMap<String, u64>,
}

pub fn check(engine: Engine, arguments: &[String]) -> Result<()> {
    let run = Run::parse(arguments).ok_or(USAGE)?;
    let calls = Calls::parse(&fs::read_to_string(jvm::fixtures()?.join("bytecode.txt"))?);
    let mut score = Score::default();
    for _ in 0..MAX_RUNS {
        score.add(&engine.profile(&run)?, &calls)?;
        if score.samples >= LEAST_SAMPLES {
            break;
        }
    }
    score.report(engine)
}

impl Score {
    fn add(&mut self, profile: &jvm::Profile, calls: &Calls) -> Result<()> {
        let cpu_nanos = profile.stdout.lines().find_map(|line| line.strip_prefix("cpu_ns="));
        self.cpu_nanos +=
            cpu_nanos.ok_or("the program did not print its CPU time")?.parse::<u64>()?;
        // From outside, JDK 8's threads all have the same name.
        let working = jvm::stacks(&profile.stacks).filter(|it| it.0.contains("Harness$Work.run"));
        let worker = working.max_by_key(|it| it.1).and_then(|it| it.0.split(';').next());
        for (stack, count) in jvm::stacks(&profile.stacks) {
            let frames: Vec<&str> = stack.split(';').collect();
            let works = Some(frames[0]) == worker || frames[0].starts_with("[ForkJoinPool");
            if works && !is_outside_java(&frames[1..]) {
                self.samples += count;
                if let Some(fault) = calls.fault_in(&frames[1..]) {
                    *self.faults.entry(fault).or_default() += count;
                }
            }
        }
        Ok(())
    }

    fn report(&self, engine: Engine) -> Result<()> {
        let (right_percent, covered_percent) = engine.targets();
        let mut faults: Vec<_> = self.faults.iter().map(|(fault, &count)| (count, fault)).collect();
        faults.sort_by(|a, b| b.cmp(a));
        for (count, fault) in faults.iter().take(8) {
            println!("{count:6}  {fault}");
        }
        let wrong: u64 = self.faults.values().sum();
        let right = 100.0 * (self.samples - wrong) as f64 / self.samples.max(1) as f64;
        let covered =
            100.0 * (self.samples * engine.interval_micros()) as f64 * 1e3 / self.cpu_nanos as f64;
        println!(
            "{right:.2}% of {} stacks right; the samples cover {covered:.0}% of the CPU time",
            self.samples
        );
        if right < right_percent || covered < covered_percent {
            return Err(
                format!("expected {right_percent}% right, covering {covered_percent}%").into()
            );
        }
        Ok(())
    }
}
