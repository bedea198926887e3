//! Signal handlers and masks.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use super::log;
use super::thread::Tid;

pub(crate) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

/// libc's own `sigaction`. A preloaded libjsig would put our fault handler behind HotSpot's.
fn sigaction() -> Sigaction {
    // SAFETY: a function of this name has this type.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"sigaction".as_ptr());
        mem::transmute::<*mut c_void, Option<Sigaction>>(next).unwrap_or(libc::sigaction)
    }
}

pub(crate) fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeroes are a valid sigaction, and the call only fills it.
    unsafe {
        let mut action = mem::zeroed();
        sigaction()(signal, ptr::null(), &mut action);
        action
    }
}

pub(crate) fn set_action(signal: c_int, action: &libc::sigaction) -> bool {
    // SAFETY: callers pass handlers of this library, which is never unloaded.
    unsafe { sigaction()(signal, action, ptr::null_mut()) == 0 }
}

/// Signals that Linux never sends a program of its own accord, and that do not pile up.
pub(crate) const SPARE: [c_int; 2] = [libc::SIGSTKFLT, libc::SIGPWR];

pub(crate) fn is_handled_by(signal: c_int, handler: Handler) -> bool {
    action(signal).sa_sigaction == handler as usize
}

/// Installs the handler of a sampling signal on the first of `usual` and `spare` that nobody else
/// handles. It stays after profiling stops, as a signal that is still on its way would end the
/// process.
pub(crate) fn handle_samples(
    usual: c_int,
    spare: &[c_int],
    handler: Handler,
) -> Result<c_int, String> {
    let is_free = |signal: &c_int| {
        [libc::SIG_DFL, libc::SIG_IGN, handler as usize].contains(&action(*signal).sa_sigaction)
    };
    let taken = format!("Signal {usual} is in use by another profiler or by the program");
    let signal = [usual].iter().chain(spare).copied().find(is_free).ok_or(&taken)?;
    if signal != usual {
        log::info(&format!("{taken}: sampling with signal {signal}"));
    }
    let mut action = action(signal);
    action.sa_sigaction = handler as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // Nothing but our own faults interrupts a sample, so the handler's stack use has a bound.
    // SAFETY: both calls only change the set.
    unsafe {
        libc::sigfillset(&mut action.sa_mask);
        for fault in [libc::SIGSEGV, libc::SIGBUS] {
            libc::sigdelset(&mut action.sa_mask, fault);
        }
    }
    match set_action(signal, &action) {
        true => Ok(signal),
        false => Err(format!("Signal {signal} cannot be used for sampling")),
    }
}

pub(crate) fn send(tid: Tid, signal: c_int) -> bool {
    // SAFETY: takes no pointers, and reaches only threads of this process.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid, signal) == 0 }
}

/// Puts this thread's signal mask back when dropped.
pub(crate) struct Unblocked(Option<u64>);

impl Unblocked {
    pub fn new(signals: &[c_int]) -> Self {
        let bit = |signal: &c_int| 1 << ((signal - 1) & 63);
        let set = signals.iter().map(bit).fold(0, |set, bit| set | bit);
        let before = change_mask(libc::SIG_UNBLOCK, set);
        Self((before & set != 0).then_some(before))
    }
}

impl Drop for Unblocked {
    fn drop(&mut self) {
        if let Some(before) = self.0 {
            change_mask(libc::SIG_SETMASK, before);
        }
    }
}

fn change_mask(how: c_int, set: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: the kernel's signal set is 8 bytes on all our CPUs.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, &raw const set, &raw mut before, 8) };
    before
}

/// Runs `work` and leaves `errno` as the interrupted code had it.
#[inline(always)]
pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: errno lives in libc's static TLS, which every thread has from its start.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}
