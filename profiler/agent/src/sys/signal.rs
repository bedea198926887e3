//! Signal handlers and masks.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, OnceLock};
use std::{fs, mem, ptr};

use super::thread::{self, Tid};
use super::{clock, lock, log};

pub(crate) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

/// libc's own `sigaction`. A preloaded libjsig would put our fault handler behind HotSpot's.
fn sigaction() -> Sigaction {
    static FOUND: OnceLock<Sigaction> = OnceLock::new();
    // SAFETY: a function of this name has this type.
    *FOUND.get_or_init(|| unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"sigaction".as_ptr());
        mem::transmute::<*mut c_void, Option<Sigaction>>(next).unwrap_or(libc::sigaction)
    })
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
const SPARE: [c_int; 2] = [libc::SIGSTKFLT, libc::SIGPWR];

/// Signals that report faults or children, stop the process, or cannot be handled.
const UNFIT: [c_int; 14] = [
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGKILL,
    libc::SIGSEGV,
    libc::SIGCHLD,
    libc::SIGCONT,
    libc::SIGSTOP,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGSYS,
];

/// Whether it is a real-time signal, which is queued each time that it is sent.
pub(crate) fn piles_up(signal: c_int) -> bool {
    signal > libc::SIGSYS
}

/// The signals to try, in order. There is no other for one that the user has chosen.
pub(crate) fn candidates(usual: c_int, chosen: Option<c_int>) -> Result<Vec<c_int>, String> {
    let Some(signal) = chosen else {
        return Ok([usual].into_iter().chain(SPARE).collect());
    };
    let first = libc::SIGRTMIN();
    if UNFIT.contains(&signal) || piles_up(signal) && signal < first {
        return Err(format!(
            "Signal {signal} belongs to the kernel or to libc: choose another, such as {first}"
        ));
    }
    Ok(vec![signal])
}

pub(crate) fn is_handled_by(signal: c_int, handler: Handler) -> bool {
    action(signal).sa_sigaction == handler as usize
}

/// Installs the handler of a sampling signal on the first candidate that nobody else handles. It
/// stays after profiling stops, as a signal that is still on its way would end the process. So the
/// caller must leave out a signal that its other engine is using.
pub(crate) fn handle_samples(candidates: &[c_int], handler: Handler) -> Result<c_int, String> {
    static REPLACEABLE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let mut replaceable = lock(&REPLACEABLE);
    for action in [libc::SIG_DFL, libc::SIG_IGN, handler as usize] {
        if !replaceable.contains(&action) {
            replaceable.push(action);
        }
    }
    let is_free = |signal: &c_int| replaceable.contains(&action(*signal).sa_sigaction);
    let first = *(candidates.first())
        .ok_or("The CPU event and wall need a signal each: give two, as signal=CPU/WALL")?;
    let taken = format!("Signal {first} is in use by another profiler or by the program");
    let signal = candidates.iter().copied().find(is_free).ok_or(&taken)?;
    if signal != first {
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

/// Whether a thread has yet to take a signal that was sent to it.
pub(crate) fn is_pending(tid: Tid, signal: c_int) -> bool {
    let status = fs::read_to_string(format!("/proc/self/task/{tid}/status")).unwrap_or_default();
    let set = status.lines().find_map(|line| line.strip_prefix("SigPnd:"));
    let set = set.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    set.is_some_and(|set| set >> ((signal - 1) & 63) & 1 != 0)
}

/// Takes `signal` if it is pending, without running its handler. Signal-safe.
pub(crate) fn discard(signal: c_int) {
    let (set, at_once) = (1u64 << ((signal - 1) & 63), clock::timespec(0));
    let no_info = ptr::null_mut::<Info>();
    // SAFETY: the kernel only reads the set, which is 8 bytes, and the time.
    unsafe {
        libc::syscall(libc::SYS_rt_sigtimedwait, &raw const set, no_info, &raw const at_once, 8)
    };
}

/// The kernel's `siginfo_t`, for the signals of timers and of files.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Info {
    number: c_int,
    _errno: c_int,
    pub code: c_int,
    _padding_and_timer: [c_int; 2],
    pub overrun: c_int,
    pub fd: c_int,
    _rest: [c_int; 25],
}

/// The codes of a perf event that goes on, and of one that has paused itself.
pub(crate) const POLL_IN: c_int = 1;
pub(crate) const POLL_HUP: c_int = 6;

/// Signals this thread as the kernel does when the perf event `fd` overflows.
pub(crate) fn raise_for_file(signal: c_int, fd: c_int) {
    let info = Info { number: signal, code: POLL_HUP, fd, ..Info::default() };
    // SAFETY: the kernel only reads the 128 bytes of `info`.
    unsafe {
        let (pid, tid) = (libc::getpid(), thread::current());
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, tid, signal, &raw const info);
    }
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
