//! Engines interrupt running threads to sample them: by CPU time, or by perf events.

mod itimer;
mod per_thread;
mod perf;
mod timer;

use per_thread::{PerThread, Trigger};
pub(crate) use per_thread::{thread_ends, thread_started};
pub(super) use perf::available as perf_events;
pub(crate) use perf::hang_up;
use tierone_profile::options::{CpuEvent, Events, Options};
pub(super) use timer::signal_in_use;

use super::source::{MIN_INTERVAL_NANOS, Source, at_least};

/// Refuses an option that the chosen engine could only ignore.
pub(super) fn refuse_unfit(options: &Options) -> Result<(), String> {
    let event = options.events.cpu.as_ref();
    if options.target_cpu.is_some() && !matches!(event, Some(CpuEvent::Cpu | CpuEvent::Perf(_))) {
        return Err("target-cpu needs perf events, as only they know a CPU: use event=cpu".into());
    }
    if event == Some(&CpuEvent::Itimer) && options.signals.cpu.is_some_and(|it| it != libc::SIGPROF)
    {
        return Err("itimer has no signal but SIGPROF: use event=ctimer".into());
    }
    Ok(())
}

/// Starts the engine for the CPU event, and says which one that is.
pub(crate) fn start(
    event: &CpuEvent,
    options: &Options,
) -> Result<(Box<dyn Source>, String), String> {
    let nanos = || {
        let default = Events::DEFAULT_CPU_INTERVAL.as_nanos() as u64;
        at_least(options.events.interval.unwrap_or(default), MIN_INTERVAL_NANOS)
    };
    let only_perf = |name| {
        let settings = perf::Settings::named(name, options)?;
        let name = settings.describe();
        Ok::<_, String>((Trigger::Perf(settings), name))
    };
    let (trigger, name) = match event {
        CpuEvent::Itimer => {
            return Ok((Box::new(itimer::Itimer::start(nanos())?), "itimer".into()));
        }
        CpuEvent::Ctimer => (Trigger::Timer(nanos()), "ctimer".into()),
        // No timer could stand in for what these ask.
        CpuEvent::Cpu if options.target_cpu.is_some() || options.fd_transfer.is_some() => {
            only_perf("cpu-clock")?
        }
        CpuEvent::Cpu => {
            let nanos = nanos();
            match perf::Settings::cpu_clock(nanos, options) {
                Ok(settings) => {
                    let name = settings.describe();
                    (Trigger::PerfOrTimer(settings), name)
                }
                Err(reason) => (Trigger::Timer(nanos), format!("ctimer, as {reason}")),
            }
        }
        CpuEvent::Method(name) => {
            return Err(format!("{name} is a Java method, which no timer samples"));
        }
        CpuEvent::Perf(name) => only_perf(name)?,
    };
    Ok((Box::new(PerThread::start(trigger, options.signals.cpu)?), name))
}
