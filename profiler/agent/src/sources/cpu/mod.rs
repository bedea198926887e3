//! Engines interrupt running threads to sample them: by CPU time, or by perf events.

mod itimer;
mod per_thread;
mod perf;
mod timer;

use per_thread::{PerThread, Trigger};
pub(crate) use per_thread::{thread_ends, thread_started};
pub(super) use perf::available as perf_events;
use tierone_profile::options::{CpuEvent, Events, Options};

use super::source::{MIN_INTERVAL_NANOS, Source, at_least};

/// Starts the engine for the CPU event, and says which one that is.
pub(crate) fn start(
    event: &CpuEvent,
    options: &Options,
) -> Result<(Box<dyn Source>, String), String> {
    let nanos = || {
        let default = Events::DEFAULT_CPU_INTERVAL.as_nanos() as u64;
        at_least(options.events.interval.unwrap_or(default), MIN_INTERVAL_NANOS)
    };
    let (trigger, name) = match event {
        CpuEvent::Itimer => {
            return Ok((Box::new(itimer::Itimer::start(nanos())?), "itimer".into()));
        }
        CpuEvent::Ctimer => (Trigger::Timer(nanos()), "ctimer".into()),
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
        CpuEvent::Perf(name) => {
            let settings = perf::Settings::named(name, options)?;
            let name = settings.describe();
            (Trigger::Perf(settings), name)
        }
    };
    Ok((Box::new(PerThread::start(trigger)?), name))
}
