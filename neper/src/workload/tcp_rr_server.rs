//! The server of `tcp_rr` and `tcp_crr`.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rustix::event::epoll::EventFlags;

use super::acceptor::{Acceptor, Slots, all_accepted};
use super::exchange::{Break, Exchange, Step};
use crate::engine::{Link, Mode, READABLE, WRITABLE, Worker, Workload};
use crate::program::Program;
use crate::settings::Settings;

/// Connections taken in a row, so that a busy listener does not starve the accepted ones.
const ACCEPTS_PER_EVENT: usize = 256;

struct Connection {
    link: Link,
    /// The meter's number for it. `tcp_crr` samples a thread's connections as one flow, if at all.
    flow: Option<usize>,
    to_receive: usize,
    to_send: usize,
    answered: bool,
}

pub struct Server {
    acceptor: Acceptor,
    short_lived: bool,
    common_flow: Option<usize>,
    exchange: Exchange,
    connections: Slots<Connection>,
}

impl Server {
    pub fn new(settings: &Settings, listeners: Vec<OwnedFd>) -> Server {
        let traffic = &settings.traffic;
        Server {
            acceptor: Acceptor::new(listeners),
            short_lived: settings.program == Program::TcpCrr,
            common_flow: None,
            exchange: Exchange::new(
                traffic.response_size,
                traffic.request_size,
                traffic.buffer_size,
            ),
            connections: Slots::new(),
        }
    }

    #[inline(always)]
    fn accept(&mut self, worker: &mut Worker, listener: usize) -> Result<Option<usize>> {
        let Some(link) = self.acceptor.accept(listener)? else {
            return Ok(None);
        };
        let flow = if self.short_lived {
            self.common_flow
        } else {
            worker.shared.open_flows.fetch_add(1, Relaxed);
            Some(worker.meter.add_flow())
        };
        let to_receive = worker.settings.traffic.request_size;
        Ok(Some(self.connections.insert(Connection {
            link,
            flow,
            to_receive,
            to_send: 0,
            answered: false,
        })))
    }

    /// Takes the connection's transaction as far as it goes. Returns whether to call again: it is
    /// still open, and not a short-lived one that has had its answer.
    #[inline(always)]
    fn advance(&mut self, worker: &mut Worker, token: usize, mode: Mode) -> Result<bool> {
        let Some(connection) = self.connections.get(token) else {
            return Ok(false);
        };
        if let Err(cause) = connection.serve(&mut self.exchange, worker, mode) {
            return self.close(worker, token, cause).map(|()| false);
        }
        if mode == Mode::Poll {
            worker.poller.watch(
                &mut connection.link,
                token,
                if connection.to_send > 0 { WRITABLE } else { READABLE },
            )?;
        }
        Ok(!(self.short_lived && connection.answered))
    }

    fn close(&mut self, worker: &mut Worker, token: usize, cause: Break) -> Result<()> {
        let Some(connection) = self.connections.remove(token) else {
            return Ok(());
        };
        cause.note_on_server(worker);
        if let Some(flow) = connection.flow.filter(|_| !self.short_lived) {
            worker.meter.end_flow(flow);
        }
        worker.diagnostics.add_connection(connection.link.as_fd(), worker.settings)
    }

    fn serve_one_connection(&mut self, worker: &mut Worker) -> Result<bool> {
        let Some((token, connection)) = self.connections.only().filter(|_| all_accepted(worker))
        else {
            return Ok(false);
        };
        worker.poller.unwatch(&mut connection.link)?;
        while worker.undisturbed() && self.advance(worker, token, Mode::Block)? {}
        self.advance(worker, token, Mode::Poll).map(|_| true)
    }

    /// Serves a client with one `tcp_crr` flow, whose connections come one after another.
    fn serve_in_turn(&mut self, worker: &mut Worker) -> Result<bool> {
        let one_flow = worker.shared.expected_flows.load(Relaxed) == 1 && self.acceptor.len() == 1;
        if !one_flow || !self.connections.iter().all(|(_, connection)| connection.answered) {
            return Ok(false);
        }
        self.acceptor.set_mode(worker, Mode::Block)?;
        let mut previous = None;
        while worker.undisturbed() {
            let Some(token) = self.accept(worker, 0)? else {
                continue;
            };
            while self.advance(worker, token, Mode::Block)? && worker.undisturbed() {}
            // The client closed that one before it opened this one, so its end costs no wait.
            if let Some(previous) = previous.replace(token).filter(|&previous| previous != token) {
                self.advance(worker, previous, Mode::Poll)?;
            }
        }
        if let Some(last) = previous {
            self.advance(worker, last, Mode::Poll)?;
        }
        self.acceptor.set_mode(worker, Mode::Poll).map(|()| true)
    }
}

impl Connection {
    #[inline(always)]
    fn serve(
        &mut self,
        exchange: &mut Exchange,
        worker: &mut Worker,
        mode: Mode,
    ) -> Result<(), Break> {
        let (socket, traffic, meter) =
            (self.link.as_fd(), &worker.settings.traffic, &mut worker.meter);
        if self.to_send == 0 {
            if exchange.receive(socket, &mut self.to_receive, mode, meter)? == Step::Pending {
                return Ok(());
            }
            (self.to_receive, self.to_send) = (traffic.request_size, traffic.response_size);
        }
        if exchange.send(socket, &mut self.to_send, mode, meter)? == Step::Done {
            self.answered = true;
            match self.flow {
                Some(flow) => meter.answered(flow),
                None => {
                    meter.begin();
                    meter.unmeasured_transaction();
                }
            }
        }
        Ok(())
    }
}

impl Workload for Server {
    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        if self.short_lived && worker.settings.takes_samples() {
            self.common_flow = Some(worker.meter.add_flow());
        }
        self.acceptor.set_mode(worker, Mode::Poll)
    }

    #[inline(always)]
    fn ready(&mut self, worker: &mut Worker, token: usize, events: EventFlags) -> Result<()> {
        if let Some(listener) = Acceptor::listener(token) {
            for _ in 0..ACCEPTS_PER_EVENT {
                let Some(token) = self.accept(worker, listener)? else {
                    break;
                };
                self.advance(worker, token, Mode::Poll)?;
            }
            Ok(())
        } else if events.intersects(EventFlags::RDHUP | EventFlags::HUP | EventFlags::ERR) {
            self.close(worker, token, Break::Closed)
        } else {
            self.advance(worker, token, Mode::Poll).map(drop)
        }
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        if self.short_lived {
            self.serve_in_turn(worker)
        } else {
            self.serve_one_connection(worker)
        }
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.connections.iter().try_for_each(|(_, open)| {
            worker.diagnostics.add_connection(open.link.as_fd(), worker.settings)
        })
    }
}
