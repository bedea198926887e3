//! Both ends of `tcp_stream`. They differ only in how a connection comes and goes.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow};
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::acceptor::{Acceptor, Slots, all_accepted};
use super::{Routes, lockstep, not_yet, stream};
use crate::engine::{Link, Mode, Worker, Workload};
use crate::settings::Settings;
use crate::socket::{Buffer, Mapping, discard_completions};

struct Connection {
    link: Link,
    flow: usize,
    reads: bool,
    writes: bool,
    mapping: Option<Mapping>,
}

impl Connection {
    fn events(&self) -> EventFlags {
        let only_if = |wanted, events| if wanted { events } else { EventFlags::empty() };
        only_if(self.reads, EventFlags::IN) | only_if(self.writes, EventFlags::OUT)
    }
}

/// One thread's buffers. Its calls say whether they moved data, or why the connection has ended.
struct Pump {
    data: Buffer,
    scratch: Buffer,
    send_flags: SendFlags,
    recv_flags: RecvFlags,
}

impl Pump {
    fn new(settings: &Settings) -> Pump {
        let traffic = &settings.traffic;
        Pump {
            data: Buffer::noise(if traffic.writes { traffic.buffer_size } else { 0 }),
            scratch: Buffer::zeroed(if traffic.reads { traffic.buffer_size } else { 0 }),
            send_flags: stream::send_flags(traffic)
                | if traffic.cork { SendFlags::MORE } else { SendFlags::empty() },
            recv_flags: if traffic.skip_rx_copy { RecvFlags::TRUNC } else { RecvFlags::empty() }
                // Otherwise the number of reads would depend on which end runs when.
                | if settings.fixed_work() { RecvFlags::WAITALL } else { RecvFlags::empty() },
        }
    }

    #[inline(always)]
    fn write(&self, worker: &mut Worker, connection: &Connection, mode: Mode) -> Result<bool> {
        match send(&connection.link, &self.data, self.send_flags | mode.send_flags()) {
            Ok(bytes) => stream::sent(worker, 1, bytes),
            Err(Errno::NOBUFS) => discard_completions(connection.link.as_fd()),
            Err(error) if not_yet(error) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    #[inline(always)]
    fn read(&mut self, worker: &mut Worker, connection: &Connection, mode: Mode) -> Result<bool> {
        let mut room = self.scratch.len();
        // If mapping fails, the copying read finds out why.
        if let Some(Ok((mapped, unmappable))) =
            connection.mapping.as_ref().map(|pages| pages.receive(connection.link.as_fd()))
        {
            if mapped > 0 {
                worker.diagnostics.bytes_mapped += mapped as u64;
                worker.meter.streamed(connection.flow, 1, mapped);
                return Ok(true);
            }
            if unmappable > 0 {
                room = room.min(unmappable);
            }
        }
        match recv(&connection.link, &mut self.scratch[..room], self.recv_flags | mode.recv_flags())
        {
            Ok((_, 0)) => return Err(anyhow!("the peer closed the connection")),
            Ok((_, bytes)) => worker.meter.streamed(connection.flow, 1, bytes),
            Err(error) if not_yet(error) => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    /// One blocking call on a connection that has one direction.
    #[inline(always)]
    fn block(&mut self, worker: &mut Worker, connection: &Connection) -> Result<bool> {
        if connection.reads {
            self.read(worker, connection, Mode::Block)
        } else {
            self.write(worker, connection, Mode::Block)
        }
    }

    /// Gives the connection a turn. Returns whether it could have moved more.
    fn burst(
        &mut self,
        worker: &mut Worker,
        connection: &mut Connection,
        events: EventFlags,
    ) -> Result<bool> {
        let traffic = &worker.settings.traffic;
        if traffic.tx_zerocopy && events.contains(EventFlags::ERR) {
            discard_completions(connection.link.as_fd());
        }
        let ended = EventFlags::ERR | EventFlags::HUP;
        let mut reading = connection.reads && events.intersects(EventFlags::IN | ended);
        let mut writing = connection.writes && events.intersects(EventFlags::OUT | ended);
        for _ in 0..stream::burst(traffic) {
            reading = reading && self.read(worker, connection, Mode::Poll)?;
            if reading && traffic.split && connection.writes {
                // Data shows a server that the client sends on this one of the pair.
                (connection.writes, writing) = (false, false);
            }
            writing = writing && self.write(worker, connection, Mode::Poll)?;
        }
        Ok(reading || writing)
    }
}

pub struct Streams {
    /// A client's.
    routes: Option<Routes>,
    acceptor: Acceptor,
    pump: Pump,
    connections: Slots<Connection>,
    /// Whether a counted stream has been moved.
    counted_out: bool,
}

impl Streams {
    pub fn client(settings: &Settings, routes: Routes) -> Streams {
        Streams { routes: Some(routes), ..Streams::server(settings, Vec::new()) }
    }

    pub fn server(settings: &Settings, listeners: Vec<OwnedFd>) -> Streams {
        Streams {
            routes: None,
            acceptor: Acceptor::new(listeners),
            pump: Pump::new(settings),
            connections: Slots::new(),
            counted_out: false,
        }
    }

    fn add(
        &mut self,
        worker: &Worker,
        link: Link,
        flow: usize,
        (reads, writes): (bool, bool),
    ) -> Result<()> {
        let traffic = &worker.settings.traffic;
        let mapping =
            (reads && traffic.rx_zerocopy).then(|| Mapping::new(link.as_fd(), traffic.buffer_size));
        let mapping = mapping.transpose().context("cannot apply --rx-zerocopy")?;
        let token = self.connections.insert(Connection { link, flow, reads, writes, mapping });
        self.watch(worker, token, false)
    }

    fn watch(&mut self, worker: &Worker, token: usize, unfinished: bool) -> Result<()> {
        let Some(connection) = self.connections.get(token) else {
            return Ok(());
        };
        let events = connection.events();
        stream::watch(worker, &mut connection.link, token, events, unfinished)
    }

    /// Fatal on a client. A server's connection may be a stray's, or a finished client's.
    fn close(&mut self, worker: &mut Worker, token: usize, cause: anyhow::Error) -> Result<()> {
        let Some(connection) = self.connections.remove(token) else {
            return Ok(());
        };
        if let Some(routes) = &self.routes {
            return Err(cause.context(routes.describe(connection.flow)));
        }
        worker.meter.end_flow(connection.flow);
        worker.diagnostics.add_connection(connection.link.as_fd(), worker.settings)
    }
}

impl Workload for Streams {
    fn connect(&mut self, worker: &mut Worker) -> Result<()> {
        let Some(routes) = &self.routes else {
            return Ok(());
        };
        let traffic = &worker.settings.traffic;
        for (flow, link) in routes.connect_all(worker)?.into_iter().enumerate() {
            let directions = if traffic.split {
                (flow % 2 == 0, flow % 2 == 1)
            } else {
                (traffic.reads, traffic.writes)
            };
            self.add(worker, link, flow, directions)?;
        }
        Ok(())
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        stream::sharpen_sleeps(&worker.settings.traffic);
        self.acceptor.set_mode(worker, Mode::Poll)
    }

    fn ready(&mut self, worker: &mut Worker, token: usize, events: EventFlags) -> Result<()> {
        if let Some(listener) = Acceptor::listener(token) {
            while let Some(link) = self.acceptor.accept(listener)? {
                worker.shared.open_flows.fetch_add(1, Relaxed);
                let (flow, traffic) = (worker.meter.add_flow(), &worker.settings.traffic);
                self.add(worker, link, flow, (traffic.reads, traffic.writes))?;
            }
            return Ok(());
        }
        let Some(connection) = self.connections.get(token) else {
            return Ok(());
        };
        let wrote = connection.writes;
        match self.pump.burst(worker, connection, events) {
            Ok(unfinished) => {
                if wrote != connection.writes {
                    worker.poller.unwatch(&mut connection.link)?;
                }
                self.watch(worker, token, unfinished)
            }
            Err(cause) => self.close(worker, token, cause),
        }
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        let complete = self.routes.is_some() || all_accepted(worker);
        let one_way = |(_, connection): &(usize, &mut Connection)| {
            complete && connection.reads != connection.writes
        };
        let Some((token, connection)) = self.connections.only().filter(one_way) else {
            return Ok(false);
        };
        worker.poller.unwatch(&mut connection.link)?;
        if let Some(sends) = worker.settings.counted_sends().filter(|_| !self.counted_out) {
            self.counted_out = true;
            return match lockstep::run(worker, sends, |worker| self.pump.block(worker, connection))
            {
                Ok(()) => Ok(true),
                Err(cause) => self.close(worker, token, cause).map(|()| true),
            };
        }
        while worker.undisturbed() {
            if let Err(cause) = self.pump.block(worker, connection) {
                return self.close(worker, token, cause).map(|()| true);
            }
        }
        self.watch(worker, token, false).map(|()| true)
    }

    fn finished(&self) -> bool {
        self.counted_out && self.routes.is_some()
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.connections.iter().try_for_each(|(_, open)| {
            worker.diagnostics.add_connection(open.link.as_fd(), worker.settings)
        })
    }
}
