//! The event `nativemem`: calls of `malloc`, its kin and `free` from every library but this one.

mod blocks;
mod hooks;

pub(super) use hooks::disable;
use tierone_profile::Format;
use tierone_profile::options::Options;

use super::patches::Patches;
use super::source::Source;

// SAFETY: each hook has the signature of the function that it is named after.
static PATCHES: Patches = unsafe { Patches::new(hooks::all) };

pub(super) struct NativeMemory;

pub(super) fn start(interval: u64, options: &Options) -> Result<NativeMemory, String> {
    // Only a recording has a use for frees.
    let with_frees = options.format == Some(Format::Jfr) && !options.events.no_free;
    hooks::enable(interval, with_frees)
        .map_err(|error| format!("Could not reserve memory: {error}"))?;
    PATCHES.apply(|_| true);
    Ok(NativeMemory)
}

pub(super) fn hook_new_libraries() {
    PATCHES.catch_up();
}

impl Source for NativeMemory {
    fn tick(&mut self) {
        hook_new_libraries();
    }

    fn stop(&mut self) {
        disable();
        PATCHES.remove();
    }
}
