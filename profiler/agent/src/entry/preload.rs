//! Runs `ASPROF_COMMAND` when `LD_PRELOAD` has loaded this library.

use std::env;

use crate::sys::log;
use crate::sys::process;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let Ok(command) = env::var("ASPROF_COMMAND") else {
        return;
    };
    // The reply is dropped: the program's output is no place for "Profiling started".
    if is_preloaded()
        && let Err(message) = super::c::execute(&command, &mut Vec::new())
    {
        log::error(&format!("ASPROF_COMMAND: {message}"));
    }
}

/// The variable may be meant for another process, while a JVM loads us as its agent.
fn is_preloaded() -> bool {
    let preloaded = env::var("LD_PRELOAD").unwrap_or_default();
    let libraries = process::get().native.libraries();
    let own_code = is_preloaded as *const () as u64;
    let own = libraries.iter().find(|it| it.code().contains(&own_code));
    own.is_some_and(|library| preloaded.contains(&*library.name()))
}
