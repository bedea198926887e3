//! Both ends of `udp_stream`.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::SendFlags;

use super::{Routes, lockstep, not_yet, stream};
use crate::engine::{Link, Mode, TICK, Worker, Workload};
use crate::os::clock;
use crate::settings::Settings;
use crate::socket::{Inbox, Outbox, discard_completions};

pub struct Sender {
    routes: Routes,
    links: Vec<Link>,
    outbox: Outbox,
    flags: SendFlags,
    finished: bool,
}

impl Sender {
    pub fn new(settings: &Settings, routes: Routes) -> Sender {
        let traffic = &settings.traffic;
        let outbox = Outbox::new(traffic);
        Sender {
            routes,
            links: Vec::new(),
            outbox,
            flags: stream::send_flags(traffic),
            finished: false,
        }
    }

    /// Returns whether the socket may take more.
    #[inline(always)]
    fn send(&mut self, worker: &mut Worker, id: usize, mode: Mode) -> Result<bool> {
        let socket = self.links[id].as_fd();
        match self.outbox.send(socket, self.flags | mode.send_flags()) {
            Ok((datagrams, bytes)) => stream::sent(worker, datagrams, bytes),
            Err(Errno::NOBUFS) => discard_completions(socket),
            Err(error) if not_yet(error) => return Ok(false),
            Err(error) => return Err(error).with_context(|| self.routes.describe(id)),
        }
        Ok(true)
    }
}

impl Workload for Sender {
    fn connect(&mut self, worker: &mut Worker) -> Result<()> {
        self.links = self.routes.connect_all(worker)?;
        Ok(())
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        stream::sharpen_sleeps(&worker.settings.traffic);
        self.links
            .iter_mut()
            .enumerate()
            .try_for_each(|(id, link)| stream::watch(worker, link, id, EventFlags::OUT, false))
    }

    fn ready(&mut self, worker: &mut Worker, id: usize, events: EventFlags) -> Result<()> {
        if worker.settings.traffic.tx_zerocopy && events.contains(EventFlags::ERR) {
            discard_completions(self.links[id].as_fd());
        }
        let mut unfinished = true;
        for _ in 0..stream::burst(&worker.settings.traffic) {
            unfinished = unfinished && self.send(worker, id, Mode::Poll)?;
        }
        stream::watch(worker, &mut self.links[id], id, EventFlags::OUT, unfinished)
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        let [link] = &mut self.links[..] else {
            return Ok(false);
        };
        worker.poller.unwatch(link)?;
        if let Some(sends) = worker.settings.counted_sends() {
            self.finished = true;
            lockstep::run(worker, sends, |worker| self.send(worker, 0, Mode::Block))?;
            return Ok(true);
        }
        while worker.undisturbed() {
            self.send(worker, 0, Mode::Block)?;
        }
        Ok(true)
    }

    fn finished(&self) -> bool {
        self.finished
    }
}

pub struct Receiver {
    link: Link,
    inbox: Inbox,
    counted_sends: Option<u64>,
}

impl Receiver {
    pub fn new(settings: &Settings, socket: OwnedFd) -> Receiver {
        Receiver {
            link: socket.into(),
            inbox: Inbox::new(&settings.traffic),
            counted_sends: settings.counted_sends(),
        }
    }

    /// Returns whether the socket may hold more.
    #[inline(always)]
    fn receive(&mut self, worker: &mut Worker, mode: Mode) -> Result<bool> {
        match self.inbox.receive(self.link.as_fd(), mode.recv_flags()) {
            Ok((datagrams, bytes)) => worker.meter.streamed(0, datagrams, bytes),
            Err(error) if not_yet(error) => return Ok(false),
            Err(error) => return Err(error).context("cannot receive a datagram"),
        }
        Ok(true)
    }
}

impl Workload for Receiver {
    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        worker.meter.add_flow();
        stream::watch(worker, &mut self.link, 0, EventFlags::IN, false)
    }

    fn ready(&mut self, worker: &mut Worker, _: usize, _: EventFlags) -> Result<()> {
        let mut unfinished = true;
        for _ in 0..stream::burst(&worker.settings.traffic) {
            unfinished = unfinished && self.receive(worker, Mode::Poll)?;
        }
        stream::watch(worker, &mut self.link, 0, EventFlags::IN, unfinished)
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        worker.poller.unwatch(&mut self.link)?;
        if let Some(sends) = self.counted_sends.take() {
            lockstep::run(worker, sends, |worker| self.receive(worker, Mode::Block))?;
            return Ok(true);
        }
        while worker.undisturbed() {
            self.receive(worker, Mode::Block)?;
        }
        Ok(true)
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        // What is queued has arrived, and must not count as lost.
        let deadline = clock::after(TICK);
        while self.receive(worker, Mode::Poll)? && clock::now() < deadline {}
        worker.diagnostics.add_datagram_socket(self.link.as_fd());
        Ok(())
    }
}
