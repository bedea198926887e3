//! Breakpoints at the start of native functions, which need neither perf events nor a debugger.
//!
//! One instruction is replaced by a trap. The handler does that instruction's work in the thread's
//! saved registers, so the trap stays in place and no other thread can slip past it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{io, mem, ptr};

use libc::{SIGTRAP, siginfo_t};
use tierone_unwind::StandIn;

use super::cpu::{self, CPU, Context};
use super::guard::{self, Guarded};
use super::{check, process, signal};

const MAX_SITES: usize = 256;
const REMOVED: u8 = 0;

/// Never freed: a thread may have hit the trap just before it was removed.
struct Site {
    stand_in: StandIn,
    original: cpu::Trap,
    memory: Guarded,
    tag: AtomicU8,
}

static SITES: [OnceLock<Site>; MAX_SITES] = [const { OnceLock::new() }; MAX_SITES];
static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

/// In place until it is dropped. Only one thread at a time may set and drop them.
pub(crate) struct Breakpoint(&'static Site);

pub(crate) struct Hit {
    pub tag: u8,
    pub arguments: [u64; 4],
    pub memory: Guarded,
}

/// `handler` must call [`step_over`]. As with `guard`'s, it is installed once and then stays.
pub(crate) fn handle(handler: signal::Handler) -> Result<(), &'static str> {
    let is_first = PREVIOUS.get().is_none();
    let mut action = *PREVIOUS.get_or_init(|| signal::action(SIGTRAP));
    (action.sa_sigaction, action.sa_flags) =
        (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
    // SAFETY: zeroes are a valid set, and the calls only fill in and read the sets.
    let is_blocked = unsafe {
        libc::sigfillset(&mut action.sa_mask);
        libc::sigdelset(&mut action.sa_mask, libc::SIGSEGV);
        libc::sigdelset(&mut action.sa_mask, libc::SIGBUS);
        let mut mask = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        libc::sigismember(&mask, SIGTRAP) == 1
    };
    if is_first {
        signal::set_action(SIGTRAP, &action);
    }
    if is_blocked {
        Err("this process blocks SIGTRAP")
    } else if !signal::is_handled_by(SIGTRAP, handler) {
        Err("something else in this process has taken SIGTRAP")
    } else {
        Ok(())
    }
}

impl Breakpoint {
    /// `tag` is not 0. With `needs_arguments`, each [`Hit`] has the function's.
    ///
    /// # Safety
    /// `function` is where a function of a loaded library begins, and [`handle`] has succeeded.
    pub unsafe fn set(function: u64, tag: u8, needs_arguments: bool) -> Result<Self, String> {
        let memory = process::get().memory;
        process::pin_library_of(function as *const c_void);
        let stand_in = StandIn::find(CPU, &memory, function)
            .filter(|it| it.has_arguments || !needs_arguments)
            .ok_or("it has one already, or begins with code that leaves no place for one")?;
        // SAFETY: an instruction was decoded there, and is aligned as a trap is.
        let original = unsafe { (stand_in.address as *const cpu::Trap).read_volatile() };
        let new = || Site { stand_in, original, memory, tag: AtomicU8::new(REMOVED) };
        let site = SITES.iter().map(|it| it.get_or_init(new)).find(|it| it.stand_in == stand_in);
        let site = site.ok_or("this process has had breakpoints in too many functions")?;
        site.tag.store(tag, Release);
        site.write(cpu::TRAP).map_err(|error| format!("its code cannot be changed: {error}"))?;
        Ok(Self(site))
    }
}

impl Drop for Breakpoint {
    fn drop(&mut self) {
        self.0.tag.store(REMOVED, Release);
        // If this fails the trap stays, and is stepped over.
        let _ = self.0.write(self.0.original);
    }
}

impl Site {
    fn write(&self, code: cpu::Trap) -> io::Result<()> {
        let (address, runnable) = (self.stand_in.address, libc::PROT_READ | libc::PROT_EXEC);
        // SAFETY: the page is a pinned library's code, and stays runnable. One aligned store swaps
        // an instruction for a trap that has the same effect, or back.
        unsafe {
            let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as u64 - 1);
            check(libc::mprotect(page as *mut c_void, 1, runnable | libc::PROT_WRITE))?;
            (address as *mut cpu::Trap).write_volatile(code);
            cpu::publish_code(address);
            libc::mprotect(page as *mut c_void, 1, runnable);
        }
        Ok(())
    }
}

/// Moves the thread past our breakpoint, or else passes the signal on. Signal-safe.
///
/// # Safety
/// The arguments are those of the handler of SIGTRAP.
#[inline(always)]
pub(crate) unsafe fn step_over(
    number: c_int,
    info: *mut siginfo_t,
    raw: *mut c_void,
) -> Option<Hit> {
    // SAFETY: the caller vouches for both.
    let (was_sent, context) = unsafe { ((*info).si_code <= 0, Context::new(raw)) };
    let address = context.pc().wrapping_sub(cpu::PC_AFTER_TRAP);
    let site = SITES.iter().map_while(OnceLock::get).find(|it| it.stand_in.address == address);
    let Some(site) = site.filter(|_| !was_sent) else {
        // SAFETY: as above.
        unsafe { guard::pass_on(PREVIOUS.get(), number, info, raw) };
        return None;
    };
    let registers = context.registers();
    // SAFETY: it is what the replaced instruction would have done.
    unsafe { context.apply(site.stand_in.run(&site.memory, &registers, context.flags())?) };
    let arguments = CPU.arguments().map(|it| registers.get(it).unwrap_or(0));
    Some(Hit { tag: site.tag.load(Acquire), arguments, memory: site.memory })
}
