//! What was sampled and how often, which a viewer needs to turn samples into time.

use super::buffer::Buffer;
use super::schema::{Type, TypeIds};
use crate::options::{CpuEvent, Options, Trace};

/// Each has the event that it is about, a name and a value.
#[derive(Debug)]
pub(super) struct Settings(Vec<(Type, &'static str, String)>);

impl Settings {
    pub fn of(options: &Options) -> Self {
        let (events, mut all) = (&options.events, Vec::new());
        let mut setting =
            |event, name, value: &dyn ToString| all.push((event, name, value.to_string()));
        if let Some(cpu) = &events.cpu {
            let name = match cpu {
                CpuEvent::Cpu => "cpu",
                CpuEvent::Itimer => "itimer",
                CpuEvent::Ctimer => "ctimer",
                CpuEvent::Perf(name) | CpuEvent::Method(name) => name,
            };
            setting(Type::ExecutionSample, "event", &name);
            // As in async-profiler, 0 stands for the event's default.
            setting(Type::ExecutionSample, "interval", &events.interval.unwrap_or(0));
        }
        if let Some(interval) = events.wall {
            setting(Type::WallClockSample, "wall", &interval.as_nanos());
        }
        if let Some(bytes) = events.alloc {
            setting(Type::AllocationInNewTlab, "alloc", &bytes);
            setting(Type::AllocationInNewTlab, "live", &events.live);
        }
        if let Some(interval) = events.lock {
            setting(Type::MonitorEnter, "lock", &interval.as_nanos());
        }
        if let Some(bytes) = events.native_memory {
            setting(Type::Malloc, "nativemem", &bytes);
        }
        if let Some(interval) = events.native_lock {
            setting(Type::NativeLock, "nativelock", &interval.as_nanos());
        }
        for Trace { method, threshold } in &events.trace {
            setting(Type::MethodTrace, "trace", &format!("{method}:{}", threshold.as_nanos()));
        }
        for (name, function) in [("begin", &options.window.begin), ("end", &options.window.end)] {
            function.iter().for_each(|function| setting(Type::Window, name, function));
        }
        if let Some(interval) = events.processes {
            setting(Type::ProcessSample, "proc", &interval.as_secs());
        }
        Self(all)
    }

    pub fn write(&self, ids: &TypeIds, ticks: u64, clock: &str, out: &mut Buffer) {
        let own = self.0.iter().map(|(event, name, value)| (*event, *name, value.as_str()));
        for (event, name, value) in own.chain([(Type::ExecutionSample, "clock", clock)]) {
            out.record(ids.of(Type::ActiveSetting), |out| {
                out.ints(&[ticks, ids.of(event)]);
                out.strings(&[name, value]);
            });
        }
    }
}
