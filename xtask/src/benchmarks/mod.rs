//! Measures a project's benchmarks, once its builds have ended and one at a time.

mod functions;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use board::bench::Session;
use board::progress::Progress;
use model::bench::{Benchmark, Record, metric};
use model::{Arch, Check, Cpu, Libc, Need, Runner, Target, Tool};
use run::measure::{self, Counter, Measured, Trial};
use run::{Bench, Fleet, Subject};
use sys::files;
use tools::tool::instruments;
use tools::{Status, Tools};

use crate::pipeline::Made;
use crate::project::Project;

type Measure<'a> = Box<dyn FnOnce(&Trial) -> Result<Measured<Vec<Record>>> + 'a>;

/// Which CPUs to count on.
pub struct Counting<'a> {
    /// These take the place of each benchmark's own.
    pub cpus: &'a [Cpu],
    /// Whether to count even where there is hardware.
    pub is_forced: bool,
}

/// A benchmark on one CPU.
struct Entry<'a> {
    check: Check,
    benchmark: &'a Benchmark,
    subject: Subject,
}

/// Each benchmark that `made` has the files for.
pub fn prepared<'a>(
    project: &'a Project,
    made: &'a Made,
) -> impl Iterator<Item = (&'a Benchmark, &'a Subject)> {
    made.subjects.iter().filter_map(|(check, subject)| {
        Some((project.config.products[&subject.tarball.0.product].benchmark(&check.name)?, subject))
    })
}

pub fn meter(tools: &Tools, arch: Arch, libc: Libc) -> Result<PathBuf> {
    instruments::meter(&tools.shelf, &tools.get(Tool::Zig)?, Target { arch, libc })
}

pub fn measure(
    project: &Project,
    made: &Made,
    counting: &Counting,
    session: &mut Session,
) -> Result<()> {
    let (tools, fleet) = (&project.tools, Fleet::default());
    let bench = Bench {
        tools,
        digests: &project.store.digests,
        fleet: &fleet,
        runners: &project.config.runners,
        again: true,
    };
    let (mut timed, mut counted) = (Vec::new(), BTreeMap::<Cpu, Vec<Entry>>::new());
    for (benchmark, subject) in prepared(project, made) {
        let (check, arch) = (&benchmark.check, subject.target().arch);
        let named = if counting.cpus.is_empty() { &check.cpus } else { counting.cpus };
        for &cpu in named.iter().filter(|it| it.row().arch == arch && it.serves(subject.cpu)) {
            let entry = Entry {
                check: check.on(cpu),
                benchmark,
                subject: Subject { cpu, ..subject.clone() },
            };
            counted.entry(cpu).or_default().push(entry);
        }
        if !counting.cpus.is_empty() {
            continue;
        }
        let entry = Entry { check: check.clone(), benchmark, subject: subject.clone() };
        match (!counting.is_forced).then(|| measure::hardware_for(bench, check, subject)) {
            // A board that is out of reach is a failure, and no reason to measure something else.
            Some(runner @ (Ok(Ok(_)) | Err(_))) => timed.push((entry, runner)),
            Some(runner) if check.needs.contains(&Need::Hardware) => timed.push((entry, runner)),
            _ => counted.entry(subject.cpu).or_default().push(entry),
        }
    }

    let progress = Progress::new(timed.len() + counted.values().map(Vec::len).sum::<usize>());
    let mut take = |entry: &Entry, libc: Libc, measure: Measure| {
        let (Entry { check, benchmark, subject }, cell) = (entry, entry.subject.tarball.0.cell());
        let slot =
            &project.store.slot(format!("bench/{}/{}/{}", cell.product, cell.target, check.name));
        session.measure(&progress, cell, &check.name, || {
            let meter = &meter(tools, subject.target().arch, libc)?;
            measure(&Trial { check, method: &benchmark.method, subject, meter, slot })
        });
    };
    // Another project's benchmarks would disturb these, and be disturbed.
    let alone = (!timed.is_empty()).then(|| tools.shelf.cache.lock("benchmarks")).transpose()?;
    for (entry, runner) in timed {
        let glibc = Target { libc: Libc::Gnu, ..entry.subject.target() };
        let has_glibc = |runner| {
            fleet.machine(runner, tools, entry.subject.cpu).is_ok_and(|it| it.has_loader(glibc))
        };
        let libc =
            if matches!(&runner, Ok(Ok(it)) if !has_glibc(it)) { Libc::Musl } else { Libc::Gnu };
        take(
            &entry,
            libc,
            Box::new(|trial| match runner? {
                Ok(runner) => measure::time(bench, &runner, trial),
                Err(reason) => Ok(Err(reason)),
            }),
        );
    }
    drop(alone);
    for entries in counted.values() {
        let mut counter = None;
        entries.iter().for_each(|entry| {
            take(entry, Libc::Gnu, Box::new(|trial| count(tools, trial, &mut counter)))
        });
    }
    progress.summarize();
    Ok(())
}

/// `idle` is the VM of the trial's CPU, if the last trial has left one.
fn count(
    tools: &Tools,
    trial: &Trial,
    idle: &mut Option<Counter>,
) -> Result<Measured<Vec<Record>>> {
    let (target, cpu, needs) = (trial.subject.target(), trial.subject.cpu, &trial.check.needs);
    let absent = |tool| match tools.status(tool) {
        Status::Absent(cause) => Some(cause),
        _ => None,
    };
    let obstacle = Runner::Vm.rules_out(target, needs).or(cpu.row().beyond_qemu.map(str::to_owned));
    if let Some(reason) =
        obstacle.or_else(|| Runner::Vm.tools(target, needs).into_iter().find_map(absent))
    {
        return Ok(Err(reason));
    }
    if cpu.row().is_too_old_for_jdks && needs.iter().any(|need| need.jvm_version().is_some()) {
        return Ok(Err(format!("the JDK does not run on {cpu}; name a newer CPU in `cpus`")));
    }
    let boot = || {
        Counter::boot(
            tools,
            cpu,
            &instruments::counter(&tools.shelf, &tools.get(Tool::Zig)?)?,
            trial.meter,
        )
    };
    let mut counter = idle.take().map_or_else(boot, Ok)?;
    let counts = counter.count(tools, trial)?;
    *idle = Some(counter);
    let counts = match counts {
        Ok(counts) => counts,
        Err(reason) => return Ok(Err(reason)),
    };
    let functions = functions::of(tools, trial, &counts)?;
    files::remove(&trial.slot.scratch())?;
    let (unit, value) = (
        trial.unit_of_work(metric::INSTRUCTIONS),
        functions.iter().map(|it| it.instructions).sum::<f64>(),
    );
    Ok(Ok(vec![Record {
        cpu: Some(cpu.to_string()),
        kernel_instructions: trial
            .method
            .only
            .is_empty()
            .then(|| counts.kernel as f64 / counts.work),
        functions,
        ..trial.record(&Runner::Vm, metric::INSTRUCTIONS, unit, value)
    }]))
}
