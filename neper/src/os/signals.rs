//! Signals, and the main thread's wait, which they and the workers can end.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::thread::JoinHandle;

use libc::c_int;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::clock;

/// Ends a worker's blocking call. It is ignored by default and debuggers pass it on in silence.
const NUDGE: c_int = libc::SIGURG;

static RECEIVED: AtomicI32 = AtomicI32::new(0);
/// The main thread's, and that of a `--loopback` server's.
static BELLS: [OnceLock<OwnedFd>; 2] = [const { OnceLock::new() }; 2];

thread_local! {
    static OWN_BELL: Cell<usize> = const { Cell::new(0) };
}

fn hang_bell(number: usize) -> io::Result<()> {
    let _ = BELLS[number].set(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    OWN_BELL.set(number);
    Ok(())
}

/// Lets the calling thread [`wait`] beside the main one.
pub fn add_second_waiter() -> io::Result<()> {
    hang_bell(1)
}

pub fn install() -> io::Result<()> {
    extern "C" fn on_signal(signal: c_int) {
        if signal != NUDGE {
            RECEIVED.store(signal, Relaxed);
            ring();
        }
    }
    hang_bell(0)?;
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGALRM, NUDGE] {
        // SAFETY: zeroes are a valid `sigaction` and `sigset_t`, and the handler only stores to
        // an atomic and writes to an eventfd, which is async-signal-safe.
        let failed = unsafe {
            // No SA_RESTART: ending blocking calls is the purpose.
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            let mut set = std::mem::zeroed();
            libc::sigaddset(&mut set, signal);
            libc::sigaction(signal, &action, std::ptr::null_mut()) != 0
                || libc::sigprocmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut()) != 0
        };
        if failed {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Whether SIGINT, SIGTERM or SIGALRM has asked for the test to end.
pub fn stop_requested() -> bool {
    RECEIVED.load(Relaxed) != 0
}

/// Whether that signal was Ctrl-C. The other two are how harnesses end a test on purpose.
pub fn interrupted() -> bool {
    RECEIVED.load(Relaxed) == libc::SIGINT
}

/// Ends the main thread's current or next [`wait`].
pub fn ring() {
    for bell in BELLS.iter().filter_map(OnceLock::get) {
        let _ = rustix::io::write(bell, &1u64.to_ne_bytes());
    }
}

/// Waits until a socket is ready, [`ring`] is called or the deadline comes. It may return early.
pub fn wait<'a>(
    sockets: impl IntoIterator<Item = BorrowedFd<'a>>,
    events: PollFlags,
    deadline: u64,
) {
    let mut watched: Vec<_> =
        sockets.into_iter().map(|socket| PollFd::from_borrowed_fd(socket, events)).collect();
    let bell = BELLS[OWN_BELL.get()].get();
    watched.extend(bell.map(|bell| PollFd::from_borrowed_fd(bell.as_fd(), PollFlags::IN)));
    let timeout =
        (deadline != clock::NEVER).then(|| clock::timespec(deadline.saturating_sub(clock::now())));
    // Every caller checks its own conditions again, so an interruption needs no handling.
    let _ = poll(&mut watched, timeout.as_ref());
    if let Some(bell) = bell {
        let _ = rustix::io::read(bell, &mut [0; 8]);
    }
}

/// Makes the thread's blocking call, if it is in one, fail with EINTR.
pub fn nudge<T>(thread: &JoinHandle<T>) {
    // SAFETY: the borrowed handle shows that the thread is neither joined nor detached.
    unsafe { libc::pthread_kill(thread.as_pthread_t() as _, NUDGE) };
}
