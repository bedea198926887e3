//! The sources that learn of a native function's calls through breakpoints.

mod function;
mod tlab;
mod window;

use std::ffi::{c_int, c_void};

use function::{BEGIN, END, IN_NEW_TLAB, OUTSIDE_TLAB};
use tierone_profile::options::{self, Options};

use crate::sys::breakpoint::{self};
use crate::sys::signal;

/// `None` if the options name no window.
pub(super) fn start_window(options: &options::Window) -> Result<Option<window::Window>, String> {
    if options.begin.is_none() && options.end.is_none() {
        return Ok(None);
    }
    handle()?;
    window::start(options).map(Some)
}

pub(super) fn start_tlab(interval: u64, options: &Options) -> Result<tlab::Tlab, String> {
    if options.events.live && !options.events.live_is_implied {
        return Err("live needs the heap sampler of JDK 11 or later, and no tlab option".into());
    }
    handle()?;
    tlab::start(interval)
}

fn handle() -> Result<(), String> {
    breakpoint::handle(on_trap).map_err(|reason| format!("No breakpoint can be set, as {reason}"))
}

extern "C" fn on_trap(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes these to the handler of SIGTRAP.
    let Some(hit) = (unsafe { breakpoint::step_over(number, info, context) }) else {
        return;
    };
    signal::keeping_errno(|| match hit.tag {
        BEGIN => window::open(),
        END => window::close(),
        IN_NEW_TLAB | OUTSIDE_TLAB => _ = tlab::sample(&hit),
        _ => {}
    });
}
