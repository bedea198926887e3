//! Perf events: one for each thread, which signals that thread when it overflows.

mod names;
mod ring;

use std::ffi::c_int;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::{io, iter};

use names::EventType;
use perf_event_open_sys::bindings::{self as kernel, DISABLE, ENABLE, REFRESH, perf_event_attr};
use ring::Ring;
use tierone_profile::options::{CStack, Options};

use crate::record::Slot;
use crate::sources::source::at_least;
use crate::sys::cpu::Context;
use crate::sys::thread::{self, Tid};
use crate::sys::{Mapping, check};

const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;
const MAX_FD: usize = 1 << 20;

/// An event that has counted this many periods should long have overflowed.
const SILENT_PERIODS: u64 = 16;

static HAS_OVERFLOWED: AtomicBool = AtomicBool::new(false);

pub(super) fn expect_overflows() {
    HAS_OVERFLOWED.store(false, Relaxed);
}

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
        let mut attributes = perf_event_attr {
            // The first version of the attributes, which every kernel accepts.
            size: kernel::PERF_ATTR_SIZE_VER0,
            type_: self.event.kind,
            config: self.event.config,
            ..Default::default()
        };
        (attributes.sample_period, attributes.wakeup_events) = (self.period, 1);
        if self.kernel_frames {
            attributes.sample_type = kernel::PERF_SAMPLE_CALLCHAIN.into();
        }
        attributes.set_disabled(1);
        attributes.set_exclude_callchain_user(1);
        attributes.set_exclude_kernel((!self.counts_kernel).into());
        attributes.set_exclude_hv((!self.counts_kernel).into());
        let (any_cpu, no_group, flags) = (-1, -1, kernel::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: the attributes state their size, and a new descriptor is ours to own.
        unsafe {
            let fd = perf_event_open_sys::perf_event_open(
                &mut attributes,
                tid as c_int,
                any_cpu,
                no_group,
                flags,
            );
            Ok(OwnedFd::from_raw_fd(check(fd)? as c_int))
        }
    }

    pub fn open(&self, tid: Tid, signal: c_int) -> io::Result<Counter> {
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
            check(libc::fcntl(fd, F_SETSIG, signal))?;
            check(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
        }
        // Locked memory is scarce. Without it, this thread only lacks its kernel frames.
        let ring =
            (self.kernel_frames).then(|| Mapping::shared(file.as_fd(), 2 * page_size()).ok());
        let lacks_ring = matches!(ring, Some(None));
        let ring = ring.flatten();
        let words = ring.as_ref().map_or(&[][..], Mapping::words);
        owner.ring.store(words.as_ptr() as u64, Relaxed);
        owner.ring_words.store(words.len() as u64, Relaxed);
        owner.period.store(self.period, Relaxed);
        // Other events also happen in the handler, so they pause until it is done.
        let pauses = !self.event.is_clock();
        owner.pauses.store(pauses.into(), Relaxed);
        owner.tid.store(tid.into(), Release);
        let counter = Counter { owner, _ring: ring, lacks_ring, file: file.into() };
        control(fd, if pauses { REFRESH } else { ENABLE }, pauses.into())?;
        Ok(counter)
    }
}

/// A thread's running event. It is dropped on that thread, after that thread has ended, or after
/// the recorder has closed, so never under the handler that reads its ring.
pub(super) struct Counter {
    owner: &'static Owner,
    _ring: Option<Mapping>,
    lacks_ring: bool,
    file: File,
}

impl Counter {
    pub fn lacks_kernel_frames(&self) -> bool {
        self.lacks_ring
    }

    /// Whether it counts on and on, while no event of this profile has ever overflowed.
    pub fn is_silent(&self) -> bool {
        let mut count = [0; 8];
        let enough = self.owner.period.load(Relaxed).saturating_mul(SILENT_PERIODS);
        self.owner.pauses.load(Relaxed) != 0
            && !HAS_OVERFLOWED.load(Relaxed)
            && (&self.file).read_exact(&mut count).is_ok()
            && u64::from_ne_bytes(count) >= enough
            && !HAS_OVERFLOWED.load(Relaxed)
    }

    pub fn disable(&self) {
        self.owner.tid.store(0, Release);
        // Closing it will stop it in any case.
        let _ = control(self.file.as_raw_fd(), DISABLE, 0);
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
    if let Some(slot) = slot {
        slot.on_own_stack(|slot| sample(slot, owner, context));
    }
    if owner.pauses.load(Relaxed) != 0 {
        HAS_OVERFLOWED.store(true, Relaxed);
        ioctl(fd, REFRESH, 1);
    }
}

fn sample(slot: &mut Slot, owner: &Owner, context: Context) {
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
        Some(libc::ENOENT | libc::ENODEV) => "are not offered by this CPU".into(),
        Some(libc::EOPNOTSUPP) => {
            "are not offered by this CPU, or raise no interrupt (on riscv64 that takes Sscofpmf)"
                .into()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_counts_without_overflowing_is_noticed() {
        let Ok(settings) = Settings::named("page-faults", &Options::default()) else {
            return tierone_harness::skip("perf events are not allowed");
        };
        // The kernel is given a period that never ends, as if the interrupt did not come.
        let settings = Settings { period: 1 << 60, ..settings };
        let counter = settings.open(thread::current(), libc::SIGURG).unwrap();
        counter.owner.period.store(100, Relaxed);
        assert!(!counter.is_silent());
        let pages = Mapping::zeroed(2000 * page_size()).unwrap();
        pages.words().iter().step_by(page_size() / 8).for_each(|word| word.store(1, Relaxed));
        assert!(counter.is_silent());
    }
}
