//! A thread's epoll set and timer.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, Event, EventData, EventFlags};
use rustix::io::Errno;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::Mode;
use crate::os::clock::{self, MICROSECOND, NEVER};

/// Edge-triggered, so that the kernel does not poll a socket again after each event.
pub const READABLE: EventFlags = EventFlags::IN.union(EventFlags::RDHUP).union(EventFlags::ET);
pub const WRITABLE: EventFlags = READABLE.union(EventFlags::OUT);

const TIMER: u64 = u64::MAX;

/// A socket, and what epoll watches it for.
pub struct Link {
    socket: OwnedFd,
    watched: EventFlags,
}

impl From<OwnedFd> for Link {
    fn from(socket: OwnedFd) -> Link {
        Link { socket, watched: EventFlags::empty() }
    }
}

impl AsFd for Link {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub struct Poller {
    epoll: OwnedFd,
    /// A timerfd, because epoll's own timeout counts whole milliseconds.
    timer: OwnedFd,
    armed_for: u64,
    spin: u64,
}

impl Poller {
    pub fn new(busy_poll_us: u32) -> rustix::io::Result<Poller> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &timer, EventData::new_u64(TIMER), EventFlags::IN | EventFlags::ET)?;
        if busy_poll_us > 0 {
            poll_device_queues(epoll.as_fd(), busy_poll_us);
        }
        Ok(Poller { epoll, timer, armed_for: NEVER, spin: u64::from(busy_poll_us) * MICROSECOND })
    }

    /// Makes sure that at least these events are watched. It costs no call when they are.
    #[inline]
    pub fn watch(&self, link: &mut Link, token: usize, events: EventFlags) -> Result<()> {
        if link.watched.contains(events) { Ok(()) } else { self.rewatch(link, token, events) }
    }

    /// Watches exactly these events, and reports those that are pending even without an edge.
    pub fn rewatch(&self, link: &mut Link, token: usize, events: EventFlags) -> Result<()> {
        let data = EventData::new_u64(token as u64);
        if link.watched.is_empty() {
            epoll::add(&self.epoll, &link.socket, data, events)
        } else {
            epoll::modify(&self.epoll, &link.socket, data, events)
        }
        .context("cannot watch a socket with epoll")?;
        link.watched = events;
        Ok(())
    }

    /// A watched socket pays for epoll's callback on each packet, even in a blocking call.
    pub fn unwatch(&self, link: &mut Link) -> Result<()> {
        if !link.watched.is_empty() {
            link.watched = EventFlags::empty();
            epoll::delete(&self.epoll, &link.socket)
                .context("cannot remove a socket from epoll")?;
        }
        Ok(())
    }

    /// Asks for [`super::Workload::wake`] at this time or before. That call cancels all requests.
    #[inline]
    pub fn wake_by(&mut self, time: u64) -> Result<()> {
        if time < self.armed_for {
            self.armed_for = time;
            let once = Itimerspec {
                it_interval: clock::timespec(0),
                it_value: clock::timespec(time.max(1)),
            };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &once)
                .context("cannot set a timer")?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn wait(&self, events: &mut Vec<Event>, mode: Mode) -> Result<()> {
        if self.spin > 0 {
            let deadline = clock::after(self.spin.min(super::TICK));
            while clock::now() < deadline {
                self.wait_once(events, Mode::Poll)?;
                if !events.is_empty() {
                    return Ok(());
                }
            }
        }
        self.wait_once(events, mode)
    }

    #[inline(always)]
    fn wait_once(&self, events: &mut Vec<Event>, mode: Mode) -> Result<()> {
        events.clear();
        let timeout = (mode == Mode::Poll).then_some(clock::timespec(0));
        match epoll::wait(&self.epoll, spare_capacity(events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error).context("epoll_wait failed"),
        }
    }

    /// The socket's token, or `None` for the timer.
    pub(super) fn token(&mut self, event: &Event) -> Option<usize> {
        let data = event.data.u64();
        if data == TIMER {
            self.armed_for = NEVER;
            return None;
        }
        Some(data as usize)
    }
}

/// Readable while the set has events.
impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

/// Lets epoll poll the network device itself. Before Linux 6.9 only the sysctl
/// `net.core.busy_poll` does that, and the call fails harmlessly.
fn poll_device_queues(epoll: BorrowedFd, microseconds: u32) {
    use std::os::fd::AsRawFd;
    const EPIOCSPARAMS: u32 = 0x4008_8a01;
    // `struct epoll_params`: the time, then a budget and flags that zero leaves at their defaults.
    let parameters = [microseconds, 0];
    // SAFETY: the call reads eight bytes, which is the array's size.
    unsafe { libc::ioctl(epoll.as_raw_fd(), EPIOCSPARAMS as _, parameters.as_ptr()) };
}
