//! A stream of a fixed number of sends, between two threads of this process.
//!
//! The sender waits for the receiver at fixed points, with one system call each however long that
//! takes. So no datagram is lost, no data is left unread, and both ends do the same in every run.

use std::os::fd::OwnedFd;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{self, Errno};

use crate::engine::Worker;
use crate::settings::Settings;

/// Counts the points that the receiver has reached and the sender has not yet passed.
static REACHED: LazyLock<io::Result<OwnedFd>> =
    LazyLock::new(|| eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::SEMAPHORE));

/// Bytes of a receive buffer that any kernel's default has room for.
const SAFE_BUFFER: u64 = 128 << 10;

/// Calls `transfer` until all is moved or the test is called off.
pub fn run(
    worker: &mut Worker,
    sends: u64,
    mut transfer: impl FnMut(&mut Worker) -> Result<bool>,
) -> Result<()> {
    let reached = REACHED.as_ref().map_err(|error| *error).context("cannot create an eventfd")?;
    let settings = worker.settings;
    let (window, mut done) = (window(settings, sends), 0);
    while done < sends && !worker.shared.stopping() {
        done = sends.min(done + window);
        let bytes = done * settings.traffic.buffer_size as u64;
        while worker.meter.bytes_moved() < bytes && !worker.shared.stopping() {
            transfer(worker)?;
        }
        if settings.client {
            while !worker.shared.stopping() && io::read(reached, &mut [0; 8]) == Err(Errno::INTR) {}
        } else {
            io::write(reached, &1u64.to_ne_bytes())?;
        }
    }
    Ok(())
}

/// The sends between two points.
fn window(settings: &Settings, sends: u64) -> u64 {
    if settings.program.is_tcp() {
        return sends;
    }
    let buffer = match settings.socket.receive_buffer {
        0 => SAFE_BUFFER,
        given => SAFE_BUFFER.min(given.into()),
    };
    // The kernel charges a datagram for its allocation, which it rounds up to a power of two.
    (buffer / (2 * settings.traffic.buffer_size as u64 + 2048)).max(1)
}
