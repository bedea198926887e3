//! `--ebpf`: profiles from outside, for as long as this command runs.

mod export;
mod finder;
mod output;

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use export::Export;
use finder::{Finder, label};
use output::Output;
use tierone_ebpf::{Report, Sampler};
use tierone_profile::options::{CStack, CpuEvent, Events, Features, Options, RateLimits, Window};

use crate::args::Request;
use crate::jvm::{self, Process, STARTUP};
use crate::wait::wait;
use crate::{BAD_OPTIONS, Failure, interrupt};

/// The kernel throttles a faster clock, which would leave samples out.
const SHORTEST_INTERVAL: Duration = Duration::from_micros(100);

pub fn run(request: &Request) -> Result<()> {
    let options = request.options()?;
    check(request, &options)
        .map_err(|error| Failure { status: BAD_OPTIONS, message: format!("[ERROR] {error}") })?;
    let target = match request.target.as_str() {
        "" => None,
        target => Some(jvm::wait_for_libjvm(jvm::find(target)?)?.0),
    };
    let pid = target.as_ref().map(|process| process.pid);
    let mut output = Output::new(request.file.as_deref(), &options, pid)?;
    let mut sampler = Sampler::start(&options, target.is_none()).map_err(|cause| {
        anyhow!(
            "Cannot profile with eBPF: {cause}.\nThe agent needs none of that: {}",
            agent_command()
        )
    })?;
    interrupt::catch();
    let mut finder = Finder::new(&options);
    match &target {
        Some(process) => watch(&mut sampler, process, &options)?,
        None => finder.watch_running(&mut sampler)?,
    }
    output.begin(&mut sampler)?;
    let endpoint = options.export.endpoint.as_ref();
    let mut export = endpoint.map(|endpoint| Export::start(endpoint, &options)).transpose()?;

    let next_turn = || options.repeat.map(|it| Instant::now() + it.remaining(SystemTime::now()));
    let (mut turn, mut outcome) = (next_turn(), Ok(()));
    wait(duration(request, &options), || {
        output.note(sampler.collect());
        if let Some(export) = &mut export {
            export.keep_up(&mut sampler);
        }
        if turn.is_some_and(|turn| Instant::now() >= turn) {
            turn = next_turn();
            outcome = output.end(&mut sampler).and_then(|()| output.begin(&mut sampler));
        }
        match pid {
            _ if outcome.is_err() => false,
            Some(pid) => sampler.watches(pid),
            None => {
                finder.watch_new(&mut sampler);
                true
            }
        }
    });
    outcome?;
    match export {
        Some(export) => export.finish(&mut sampler),
        None => output.end(&mut sampler),
    }
}

fn check(request: &Request, options: &Options) -> Result<()> {
    if let Some(action) = &request.action {
        bail!("--ebpf profiles only while asprof runs, so it has no {action}: use -d or --loop");
    }
    let is_cpu = match &options.events.cpu {
        Some(CpuEvent::Perf(name)) => name == "cpu-clock",
        event => event == &Some(CpuEvent::Cpu),
    };
    let Events { cpu, interval, .. } = options.events.clone();
    ensure!(
        is_cpu && options.events == Events { cpu, interval, ..Events::default() },
        "--ebpf samples only the event cpu. Other events need the agent: {}",
        agent_command()
    );
    ensure!(
        interval.is_none_or(|it| it == 0 || u128::from(it) >= SHORTEST_INTERVAL.as_nanos()),
        "--ebpf needs an interval of at least {}us",
        SHORTEST_INTERVAL.as_micros()
    );
    ensure!(options.jfr_sync.is_none(), "--jfrsync needs the agent: {}", agent_command());
    let of_the_agent = [
        ("--begin, --end or --ttsp", options.window != Window::default()),
        ("--target-cpu", options.target_cpu.is_some()),
        ("-F, --sched or --record-cpu", options.features != Features::default()),
        ("--ratelimit", options.rate_limits != RateLimits::default()),
        ("--memlimit", options.memory_limit.is_some()),
    ];
    if let Some((flag, _)) = of_the_agent.iter().find(|(_, is_given)| *is_given) {
        bail!("{flag} needs the agent: {}", agent_command());
    }
    if options.cstack == CStack::Vmx {
        say!("[WARN] With --ebpf, native frames between Java frames are not found: using vm");
    }
    Ok(())
}

fn duration(request: &Request, options: &Options) -> Duration {
    match (options.timeout, options.repeat.is_some() || options.export.is_on()) {
        (Some(timeout), _) => timeout.remaining(SystemTime::now()),
        (None, true) => request.duration.unwrap_or(Duration::MAX),
        (None, false) => request.duration(),
    }
}

/// A script may run us just after it has started `java`.
fn watch(sampler: &mut Sampler, process: &Process, options: &Options) -> Result<()> {
    let label = options.export.is_on().then(|| label(process, &options.export));
    let started = Instant::now();
    loop {
        let may_be_starting = process.age().max(started.elapsed()) < STARTUP;
        match sampler.watch(process.pid, label.clone()) {
            Err(_) if may_be_starting && process.is_alive() && interrupt::count() == 0 => {
                thread::sleep(Duration::from_millis(20));
            }
            watched => {
                return watched.with_context(|| format!("Cannot profile process {}", process.pid));
            }
        }
    }
}

/// The user's own command, without `--ebpf`.
fn agent_command() -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./,=%:".contains(letter);
    let (mut command, mut target) = (String::from("asprof"), "");
    for word in std::env::args_os().skip(1) {
        match &*word.to_string_lossy() {
            "--ebpf" => {}
            "--all" => target = " PID",
            word if !word.is_empty() && word.chars().all(is_plain) => {
                command += &format!(" {word}")
            }
            word => command += &format!(" '{}'", word.replace('\'', r"'\''")),
        }
    }
    command + target
}

fn summarize(report: &Report) {
    let samples = report.profile.weight().samples;
    let causes = report.profile.failures.iter().map(|(cause, count)| format!("{cause} {count}"));
    let causes = causes.collect::<Vec<_>>().join(", ");
    let causes = if causes.is_empty() { "none" } else { &causes };
    say!("{samples} samples, {} walked wholly in the kernel. Failures: {causes}", report.whole);
}
