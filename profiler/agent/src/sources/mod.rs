//! One module for each thing that is sampled.

mod alloc;
mod cpu;
mod lock;
mod lookups;
mod methods;
mod nativelock;
mod nativemem;
pub(crate) mod pace;
mod patches;
mod sampler;
mod source;
pub(crate) mod spans;
mod subscription;
mod traps;
mod wall;

pub(crate) use alloc::prepare as prepare_alloc;
pub(crate) use cpu::{hang_up, thread_ends, thread_started};
pub(crate) use source::Source;
use tierone_profile::options::{CpuEvent, Options};

use crate::jvm;

/// Starts the sources that a thread calls by itself. Each is added as it starts, so that the caller
/// stops them all if a later one fails.
pub(crate) fn start_hooked(
    options: &Options,
    sources: &mut Vec<Box<dyn Source>>,
) -> Result<(), String> {
    let (events, vm) = (&options.events, jvm::get());
    let vm_for = |event| vm.ok_or_else(|| format!("The event {event} needs a running JVM"));
    // First, so that nothing is recorded before its begin.
    if let Some(window) = traps::start_window(&options.window)? {
        sources.push(Box::new(window));
    }
    if methods::is_wanted(options) {
        sources.push(Box::new(methods::start(vm_for("of a Java method")?, options)?));
    }
    if let Some(interval) = events.alloc {
        let vm = vm_for("alloc")?;
        sources.push(match alloc::uses_heap_sampler(vm, options)? {
            true => Box::new(alloc::start(vm, interval, options)?),
            false => Box::new(traps::start_tlab(interval, options)?),
        });
    }
    if let Some(interval) = events.lock {
        sources.push(Box::new(lock::start(vm_for("lock")?, interval)?));
    }
    if let Some(interval) = events.native_memory {
        sources.push(Box::new(nativemem::start(interval, options)?));
    }
    if let Some(vm) = vm.filter(|_| options.keeps_times()) {
        sources.push(Box::new(spans::start(vm, !options.export.is_on())));
    }
    if let Some(interval) = events.native_lock {
        sources.push(Box::new(nativelock::start(interval)));
    }
    let hooks_libraries = events.native_memory.is_some() || events.native_lock.is_some();
    sources.push(Box::new(lookups::start(hooks_libraries)));
    // Hooks and counted events are meant to miss nothing, so they keep the housekeeper alert.
    if vm.is_some() && !hooks_libraries && !matches!(events.cpu, Some(CpuEvent::Perf(_))) {
        sources.push(Box::new(pace::start()));
    }
    Ok(())
}

/// Likewise, those that send signals. Says which engine serves the CPU event.
pub(crate) fn start_signalled(
    options: &Options,
    sources: &mut Vec<Box<dyn Source>>,
) -> Result<Option<String>, String> {
    let events = &options.events;
    cpu::refuse_unfit(options)?;
    let cpu = events.cpu.as_ref().filter(|event| !matches!(event, CpuEvent::Method(_)));
    let cpu = cpu.map(|event| cpu::start(event, options));
    let (source, engine) = cpu.transpose()?.unzip();
    sources.extend(source);
    if let Some(interval) = events.wall {
        sources.push(Box::new(wall::Wall::start(interval, options)?));
    }
    Ok(engine)
}

/// Turns the hooks off in a forked child, without a lock: its holder may be gone.
pub(crate) fn abandon() {
    lookups::disable();
    nativemem::disable();
    nativelock::disable();
}

/// What the action `list` prints.
pub(crate) fn list() -> String {
    let mut text = String::from("Basic events:\n");
    for name in ["cpu", "alloc", "nativemem", "lock", "nativelock", "wall", "itimer", "ctimer"] {
        text += &format!("  {name}\n");
    }
    text += "Java method calls:\n  ClassName.methodName\n";
    let available: String = cpu::perf_events().map(|name| format!("  {name}\n")).collect();
    if !available.is_empty() {
        text += &format!("Perf events:\n{available}");
    }
    text
}
