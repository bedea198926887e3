//! Perf events: one for each thread, which signals that thread when it overflows.

mod names;
mod ring;

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{io, iter};

use names::EventType;
use ring::Ring;
use tierone_profile::options::{CStack, Options};

use crate::record::Slot;
use crate::sources::source::at_least;
use crate::sys::cpu::Context;
use crate::sys::thread::{self, Tid};
use crate::sys::{Mapping, check};

const IOC_ENABLE: u32 = 0x2400;
const IOC_DISABLE: u32 = 0x2401;
const IOC_REFRESH: u32 = 0x2402;
const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;
const MAX_FD: usize = 1 << 20;

/// The first version of the kernel's `perf_event_attr`, which every kernel accepts.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    breakpoint: [u32; 3],
}

const SAMPLE_CALLCHAIN: u64 = 1 << 5;
const DISABLED: u64 = 1;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
const EXCLUDE_USER_CALLCHAIN: u64 = 1 << 22;

pub(super) struct Settings {
    name: String,
    event: EventType,
    pub period: u64,
    counts_kernel: bool,
    kernel_frames: bool,
}

impl Settings {
    /// For `event=cpu`. An event that misses the kernel's time is worse than a timer.
    pub fn cpu_clock(period: u64, options: &Options) -> Result<Self, String> {
        let settings = Self::new("cpu-clock", names::CPU_CLOCK, period, options);
        settings.probe().map_err(|error| format!("perf events {}", explain(&error)))?;
        Ok(settings)
    }

    pub fn named(name: &str, options: &Options) -> Result<Self, String> {
        let event = EventType::parse(name).ok_or_else(|| {
            format!(
                "Unknown event '{name}': `list` shows the events. Tracepoints, breakpoints and \
                 Java methods are not supported as events"
            )
        })?;
        let period = options.events.interval.unwrap_or(event.default_period);
        let mut settings = Self::new(name, event, at_least(period, event.min_period()), options);
        if settings.probe().is_err() && !event.needs_kernel() {
            (settings.counts_kernel, settings.kernel_frames) = (false, false);
        }
        settings.probe().map_err(|error| format!("Perf events for {name} {}", explain(&error)))?;
        Ok(settings)
    }

    fn new(name: &str, event: EventType, period: u64, options: &Options) -> Self {
        Self {
            name: name.into(),
            event,
            period,
            counts_kernel: !options.all_user || event.needs_kernel(),
            kernel_frames: wants_kernel_frames(options),
        }
    }

    pub fn describe(&self) -> String {
        let scope = match (self.counts_kernel, self.kernel_frames) {
            (false, _) => "in user space only",
            (true, false) => "without kernel frames",
            (true, true) => "with kernel frames",
        };
        format!("the perf event {}, {scope}", self.name)
    }

    fn probe(&self) -> io::Result<OwnedFd> {
        self.open_disabled(thread::current())
    }

    fn open_disabled(&self, tid: Tid) -> io::Result<OwnedFd> {
        let excluded = if self.counts_kernel { 0 } else { EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR };
        let attributes = Attributes {
            kind: self.event.kind,
            size: size_of::<Attributes>() as u32,
            config: self.event.config,
            sample_period: self.period,
            sample_type: if self.kernel_frames { SAMPLE_CALLCHAIN } else { 0 },
            flags: DISABLED | EXCLUDE_USER_CALLCHAIN | excluded,
            wakeup_events: 1,
            ..Attributes::default()
        };
        let (any_cpu, no_group, close_on_exec) = (-1, -1, 8u64);
        let open = libc::SYS_perf_event_open;
        // SAFETY: the attributes state their size, and a new descriptor is ours to own.
        unsafe {
            let fd =
                libc::syscall(open, &raw const attributes, tid, any_cpu, no_group, close_on_exec);
            Ok(OwnedFd::from_raw_fd(check(fd)? as c_int))
        }
    }

    pub fn open(&self, tid: Tid) -> io::Result<Counter> {
        if OWNERS.get().is_none() {
            let _ = OWNERS.set(Mapping::zeroed(MAX_FD * size_of::<Owner>())?);
        }
        let file = self.open_disabled(tid)?;
        let fd = file.as_raw_fd();
        // Descriptors are given out lowest first, so this leaves the application half of its own.
        let owner = owner(fd).filter(|_| (fd as u64) < file_limit() / 2);
        let owner = owner.ok_or_else(|| io::Error::from_raw_os_error(libc::EMFILE))?;
        // SAFETY: the descriptor is ours, and F_SETOWN_EX reads two ints.
        unsafe {
            check(libc::fcntl(fd, F_SETOWN_EX, [F_OWNER_TID, tid as c_int].as_ptr()))?;
            check(libc::fcntl(fd, F_SETSIG, libc::SIGPROF))?;
            check(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
        }
        // Locked memory is scarce. Without it, this thread only lacks its kernel frames.
        let ring =
            (self.kernel_frames).then(|| Mapping::shared(file.as_fd(), 2 * page_size()).ok());
        let ring = ring.flatten();
        let words = ring.as_ref().map_or(&[][..], Mapping::words);
        owner.ring.store(words.as_ptr() as u64, Relaxed);
        owner.ring_words.store(words.len() as u64, Relaxed);
        owner.period.store(self.period, Relaxed);
        // Other events also happen in the handler, so they pause until it is done.
        let pauses = !self.event.is_clock();
        owner.pauses.store(pauses.into(), Relaxed);
        owner.tid.store(tid.into(), Release);
        let counter = Counter { owner, _ring: ring, file };
        control(fd, if pauses { IOC_REFRESH } else { IOC_ENABLE }, pauses.into())?;
        Ok(counter)
    }
}

/// A thread's running event. It is dropped on that thread, after that thread has ended, or after
/// the recorder has closed, so never under the handler that reads its ring.
pub(super) struct Counter {
    owner: &'static Owner,
    _ring: Option<Mapping>,
    file: OwnedFd,
}

impl Counter {
    pub fn disable(&self) {
        self.owner.tid.store(0, Release);
        // Closing it will stop it in any case.
        let _ = control(self.file.as_raw_fd(), IOC_DISABLE, 0);
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.owner.tid.store(0, Release);
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }
}

/// What the handler must know about a descriptor.
#[repr(C)]
struct Owner {
    tid: AtomicU64,
    ring: AtomicU64,
    ring_words: AtomicU64,
    period: AtomicU64,
    pauses: AtomicU64,
}

static OWNERS: OnceLock<Mapping> = OnceLock::new();

fn owner(fd: c_int) -> Option<&'static Owner> {
    let owners = OWNERS.get()?.as_ptr().cast::<Owner>();
    // SAFETY: the mapping holds MAX_FD owners and is never freed. Zeroes are a valid one.
    ((fd as usize) < MAX_FD).then(|| unsafe { &*owners.add(fd as usize) })
}

/// Runs in the signal handler.
pub(super) fn on_overflow(fd: c_int, context: Context) {
    let Some(owner) = owner(fd) else { return };
    let slot = Slot::enter();
    // A late signal may name a descriptor that has been closed, and opened for another thread.
    if owner.tid.load(Acquire) != u64::from(slot.as_ref().map_or_else(thread::current, Slot::tid)) {
        return;
    }
    if let Some(mut slot) = slot {
        let period = owner.period.load(Relaxed);
        match owner.ring_words.load(Relaxed) as usize {
            0 => slot.sample_cpu(context, iter::empty(), 1, period),
            length => {
                let start = owner.ring.load(Relaxed) as *const AtomicU64;
                // SAFETY: the ring is this thread's, and we hold a slot. See `Counter`.
                let ring = Ring(unsafe { std::slice::from_raw_parts(start, length) });
                ring.drain(|it| slot.sample_cpu(context, it.kernel_frames(), it.count, period));
            }
        }
    }
    if owner.pauses.load(Relaxed) != 0 {
        ioctl(fd, IOC_REFRESH, 1);
    }
}

/// The names that this process may use.
pub(crate) fn available() -> impl Iterator<Item = &'static str> {
    let works = |name: &&str| Settings::named(name, &Options::default()).is_ok();
    names::NAMED.iter().map(|(name, _)| *name).filter(works)
}

fn explain(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => {
            "are not allowed (see kernel.perf_event_paranoid, and any seccomp profile)".into()
        }
        Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV) => {
            "are not offered by this CPU".into()
        }
        Some(libc::ENOSYS) => "are not offered by this kernel or emulator".into(),
        _ => format!("are not available: {error}"),
    }
}

fn control(fd: c_int, request: u32, argument: u64) -> io::Result<i64> {
    check(ioctl(fd, request, argument))
}

fn ioctl(fd: c_int, request: u32, argument: u64) -> libc::c_long {
    // SAFETY: these requests take a number, and only a perf event knows them.
    unsafe { libc::syscall(libc::SYS_ioctl, fd, request, argument) }
}

fn file_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: the call only fills `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur
}

fn page_size() -> usize {
    // SAFETY: only reads a constant.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn wants_kernel_frames(options: &Options) -> bool {
    !options.all_user && options.cstack != CStack::No
}
