//! One thread's event.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use perf_event_open_sys::bindings::{DISABLE, ENABLE, REFRESH};
use tierone_perf::Event;

use super::overflow::{self, Owner, ioctl};
use super::settings::Settings;
use crate::sys::thread::Tid;
use crate::sys::{Mapping, check};

const F_SETSIG: c_int = 10;
const F_SETOWN_EX: c_int = 15;
const F_OWNER_TID: c_int = 0;

/// An event that has counted this many periods should long have overflowed.
const SILENT_PERIODS: u64 = 16;

/// It is dropped on its thread, after that thread has ended, or after the recorder has closed, so
/// never under the handler that reads its ring.
pub(crate) struct Counter {
    pub(super) owner: &'static Owner,
    _ring: Option<Mapping>,
    lacks_ring: bool,
    file: File,
}

impl Counter {
    pub fn start(settings: &Settings, tid: Tid, signal: c_int) -> io::Result<Self> {
        let counter = Self::open(settings, tid, signal)?;
        let pauses = counter.owner.pauses.load(Relaxed);
        check(ioctl(counter.fd(), if pauses { REFRESH } else { ENABLE }, pauses.into()))?;
        Ok(counter)
    }

    /// It does not count yet.
    pub(super) fn open(settings: &Settings, tid: Tid, signal: c_int) -> io::Result<Self> {
        overflow::prepare()?;
        let file = settings.open_disabled(tid)?;
        let fd = file.as_raw_fd();
        // Descriptors are given out lowest first, so this leaves the application half of its own.
        let owner = overflow::owner(fd).filter(|_| (fd as u64) < file_limit() / 2);
        let owner = owner.ok_or_else(|| io::Error::from_raw_os_error(libc::EMFILE))?;
        // SAFETY: the descriptor is ours, and F_SETOWN_EX reads two ints.
        unsafe {
            check(libc::fcntl(fd, F_SETOWN_EX, [F_OWNER_TID, tid as c_int].as_ptr()))?;
            check(libc::fcntl(fd, F_SETSIG, signal))?;
            check(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
        }
        // Locked memory is scarce. Without it, this thread only lacks its kernel frames.
        let (event, request) = (&settings.event, &settings.request);
        let ring =
            (request.kernel_frames).then(|| Mapping::shared(file.as_fd(), 2 * page_size()).ok());
        let lacks_ring = matches!(ring, Some(None));
        let ring = ring.flatten();
        let words = ring.as_ref().map_or(&[][..], Mapping::words);
        owner.ring.store(words.as_ptr() as u64, Relaxed);
        owner.ring_words.store(words.len(), Relaxed);
        owner.period.store(request.period, Relaxed);
        owner.echo.store(settings.echo, Relaxed);
        owner.traps_again_at.store(settings.traps_again_at().unwrap_or(u64::MAX), Relaxed);
        owner.pauses.store(settings.pauses(), Relaxed);
        owner.is_point.store(event.is_point(), Relaxed);
        owner.cuts_calls.store(event.is_point() && event.needs_kernel(), Relaxed);
        let argument =
            if let Event::Breakpoint { argument, .. } = event { *argument } else { None };
        owner.argument.store(argument.unwrap_or(0), Relaxed);
        owner.cuts.store(0, Relaxed);
        owner.stage.store(overflow::SAMPLING, Relaxed);
        owner.tid.store(tid, Release);
        Ok(Self { owner, _ring: ring, lacks_ring, file: file.into() })
    }

    pub(super) fn fd(&self) -> c_int {
        self.file.as_raw_fd()
    }

    pub fn lacks_kernel_frames(&self) -> bool {
        self.lacks_ring
    }

    /// Whether it counts on and on, while no event of this profile has ever overflowed.
    pub fn is_silent(&self) -> bool {
        let mut count = [0; 8];
        let enough = self.owner.period.load(Relaxed).saturating_mul(SILENT_PERIODS);
        self.owner.pauses.load(Relaxed)
            && !overflow::has_happened()
            && (&self.file).read_exact(&mut count).is_ok()
            && u64::from_ne_bytes(count) >= enough
            && !overflow::has_happened()
    }

    pub fn disable(&self) {
        // A point stays known until it is off, as a handler that passes it must pause it.
        match self.owner.is_point.load(Relaxed) {
            true => self.owner.stage.store(overflow::STOPPING, SeqCst),
            false => self.owner.tid.store(0, Release),
        }
        // Closing it will stop it in any case.
        ioctl(self.fd(), DISABLE, 0);
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        if self.owner.is_point.load(Relaxed) {
            self.disable();
        }
        self.owner.tid.store(0, Release);
        compiler_fence(SeqCst);
    }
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

#[cfg(test)]
mod tests {
    use tierone_profile::options::Options;

    use super::*;
    use crate::sys::thread;

    #[test]
    fn an_event_that_counts_without_overflowing_is_noticed() {
        let Ok(mut settings) = Settings::named("page-faults", &Options::default()) else {
            return tierone_harness::skip("perf events are not allowed");
        };
        // The kernel is given a period that never ends, as if the interrupt did not come.
        settings.request.period = 1 << 60;
        let counter = Counter::start(&settings, thread::current(), libc::SIGURG).unwrap();
        counter.owner.period.store(100, Relaxed);
        assert!(!counter.is_silent());
        let pages = Mapping::zeroed(2000 * page_size()).unwrap();
        pages.words().iter().step_by(page_size() / 8).for_each(|word| word.store(1, Relaxed));
        assert!(counter.is_silent());
    }
}
