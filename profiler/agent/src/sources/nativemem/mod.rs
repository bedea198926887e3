//! The event `nativemem`: calls of `malloc`, its kin and `free` from every library but this one.

mod blocks;
mod got;
mod hooks;

use std::sync::{LazyLock, Mutex, OnceLock};

use tierone_profile::Format;
use tierone_profile::options::Options;
use tierone_symbols::Library;

use super::subscription::Subscription;
use crate::jvm::Vm;
use crate::jvm::jvmti::{self, Capability, Env};
use crate::sources::source::Source;
use crate::sys::lock;
use crate::sys::process;
use got::{Hook, Slots};

static HOOKS: LazyLock<Vec<Hook>> = LazyLock::new(hooks::all);
/// The libraries that have been dealt with, while profiling runs.
static SEEN: Mutex<Option<Vec<Library>>> = Mutex::new(None);

pub(super) struct NativeMemory(Option<Subscription>);

pub(super) fn start(
    vm: Option<&'static Vm>,
    interval: u64,
    options: &Options,
) -> Result<NativeMemory, String> {
    let subscription = vm.map(watch_jni_libraries).transpose()?;
    // Only a recording has a use for frees.
    let with_frees = options.format == Some(Format::Jfr) && !options.events.no_free;
    hooks::enable(interval, with_frees)
        .map_err(|error| format!("Could not reserve memory: {error}"))?;
    *lock(&SEEN) = Some(Vec::new());
    hook_new_libraries();
    Ok(NativeMemory(subscription))
}

/// Hooks a JNI library before its first method runs. Other libraries wait for the next tick, as a
/// hook on `dlopen` would change whose search path that uses.
fn watch_jni_libraries(vm: &'static Vm) -> Result<Subscription, String> {
    static ENV: OnceLock<Env> = OnceLock::new();
    extern "C" fn on_bind() {
        hook_new_libraries();
    }
    let mut subscription = Subscription::new(vm, &ENV, Capability::GenerateNativeMethodBindEvents)?;
    // SAFETY: the callback takes none of the event's arguments.
    unsafe { subscription.enable(&[(jvmti::Event::NativeMethodBind, on_bind as *const ())])? };
    Ok(subscription)
}

impl Source for NativeMemory {
    fn tick(&mut self) {
        hook_new_libraries();
    }

    fn stop(&mut self) {
        self.0 = None;
        hooks::disable();
        let seen = lock(&SEEN).take().unwrap_or_default();
        for slots in seen.iter().filter_map(slots_of) {
            let _alone = lock(&SEEN);
            // SAFETY: the hooks fit their originals, and the lock keeps other threads out.
            unsafe { slots.redirect(false) };
        }
    }
}

fn hook_new_libraries() {
    let native = &process::get().native;
    native.refresh();
    let libraries = native.libraries();
    let Some(seen) = lock(&SEEN).clone().filter(|seen| *seen != libraries) else {
        return;
    };
    let new = libraries.iter().filter(|library| !seen.contains(library));
    let found: Vec<_> = new.filter_map(slots_of).collect();
    if let Some(seen) = lock(&SEEN).as_mut() {
        // SAFETY: the hooks fit their originals, and the lock keeps other threads out.
        found.iter().for_each(|slots| unsafe { slots.redirect(true) });
        *seen = libraries;
    }
}

fn slots_of(library: &Library) -> Option<Slots<'static>> {
    if library.code().contains(&(slots_of as *const () as u64)) {
        return None;
    }
    Slots::find(&process::get().native, library, &HOOKS)
}
