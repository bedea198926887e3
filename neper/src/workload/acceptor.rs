//! A server thread's listeners, and the connections that they have given it.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use rustix::event::epoll::EventFlags;
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{SocketFlags, accept_with};

use crate::engine::{Link, Mode, Worker};
use crate::socket::explain;

/// Listeners' tokens start here, and connections' at 0.
const FIRST_LISTENER: usize = 1 << 30;

#[derive(Default)]
pub struct Acceptor {
    listeners: Vec<Link>,
}

impl Acceptor {
    pub fn new(sockets: Vec<OwnedFd>) -> Acceptor {
        Acceptor { listeners: sockets.into_iter().map(Link::from).collect() }
    }

    pub fn len(&self) -> usize {
        self.listeners.len()
    }

    /// The listener that a token stands for, if it does.
    #[inline]
    pub fn listener(token: usize) -> Option<usize> {
        token.checked_sub(FIRST_LISTENER)
    }

    /// `accept` has no flag that stops it from blocking, so listeners do change their mode.
    pub fn set_mode(&mut self, worker: &Worker, mode: Mode) -> Result<()> {
        for (token, listener) in (FIRST_LISTENER..).zip(&mut self.listeners) {
            ioctl_fionbio(&*listener, mode == Mode::Poll)?;
            match mode {
                Mode::Poll => worker.poller.watch(listener, token, EventFlags::IN)?,
                Mode::Block => worker.poller.unwatch(listener)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn accept(&self, listener: usize) -> Result<Option<Link>> {
        match accept_with(&self.listeners[listener], SocketFlags::CLOEXEC) {
            Ok(socket) => Ok(Some(socket.into())),
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED | Errno::PROTO) => Ok(None),
            Err(error) => Err(explain(error)).context("cannot accept a flow"),
        }
    }
}

/// Whether every flow that the clients announced has been accepted by some thread.
pub fn all_accepted(worker: &Worker) -> bool {
    worker.shared.open_flows.load(Relaxed) >= worker.shared.expected_flows.load(Relaxed)
}

/// Connections by token. A closed one's token is used again, so churn allocates nothing.
pub struct Slots<T> {
    slots: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Slots<T> {
    pub fn new() -> Slots<T> {
        Slots { slots: Vec::new(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn insert(&mut self, value: T) -> usize {
        let token = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[token] = Some(value);
        token
    }

    pub fn remove(&mut self, token: usize) -> Option<T> {
        let value = self.slots[token].take()?;
        self.free.push(token);
        Some(value)
    }

    #[inline]
    pub fn get(&mut self, token: usize) -> Option<&mut T> {
        self.slots[token].as_mut()
    }

    pub fn iter(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.slots.iter_mut().enumerate().filter_map(|(token, slot)| Some((token, slot.as_mut()?)))
    }

    /// The connection and its token, if there is exactly one.
    pub fn only(&mut self) -> Option<(usize, &mut T)> {
        if self.len() == 1 { self.iter().next() } else { None }
    }
}
