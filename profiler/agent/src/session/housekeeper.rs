//! The thread that looks after a running profile: new threads and libraries, JFR events,
//! `timeout` and `loop`. It sleeps while nothing runs.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::record::BACKLOG;
use crate::sys::{lock, thread};

const IDLE: Duration = Duration::from_secs(86_400);

/// `tick` does what is due, and says how long it may sleep if a profile is running.
pub(super) fn wake(tick: fn() -> Option<Duration>) -> Result<(), String> {
    // A forked child needs its own.
    static SPAWNED_IN: Mutex<u32> = Mutex::new(0);
    let mut spawned_in = lock(&SPAWNED_IN);
    if *spawned_in != std::process::id() {
        let spawned = std::thread::Builder::new().name("Profiler".into()).spawn(move || run(tick));
        spawned.map_err(|error| format!("Could not start the profiler's thread: {error}"))?;
        *spawned_in = std::process::id();
    }
    BACKLOG.ring();
    Ok(())
}

fn run(tick: fn() -> Option<Duration>) {
    thread::HOUSEKEEPER.store(thread::current(), Relaxed);
    loop {
        BACKLOG.wait(tick().unwrap_or(IDLE));
    }
}
