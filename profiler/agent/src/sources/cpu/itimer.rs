//! `itimer`: one timer on the whole process's CPU time. It needs no list of threads.

use std::{io, ptr};

use super::timer;
use crate::sources::source::Source;
use crate::sys::check;

pub(super) struct Itimer;

impl Itimer {
    pub fn start(interval: u64) -> Result<Self, String> {
        timer::listen(interval, &[libc::SIGPROF])
            .map_err(|taken| format!("{taken}, and itimer has no other: use event=ctimer"))?;
        (set(interval).inspect_err(|_| timer::ignore()))
            .map_err(|error| format!("Could not start itimer: {error}"))?;
        Ok(Self)
    }
}

impl Source for Itimer {
    fn is_displaced(&self) -> bool {
        !timer::is_listening(libc::SIGPROF)
    }

    fn stop(&mut self) {
        timer::ignore();
        // The process has one timer, which whoever took the signal may have set.
        if !self.is_displaced() {
            // Clearing a timer that could be set does not fail.
            let _ = set(0);
        }
    }
}

fn set(nanos: u64) -> io::Result<i64> {
    let period = libc::timeval {
        tv_sec: (nanos / 1_000_000_000) as _,
        tv_usec: (nanos % 1_000_000_000 / 1000) as _,
    };
    let (times, previous) = ([period; 2], ptr::null_mut::<libc::timeval>());
    // SAFETY: an itimerval is two timevals.
    check(unsafe {
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, times.as_ptr(), previous)
    })
}
