//! Moves requests and responses of fixed sizes through io_uring, for either end.

use std::os::fd::AsFd;

use anyhow::Result;
use rustix::io::Errno;
use rustix::net::{Shutdown, shutdown};

use super::exchange::Break;
use crate::engine::{Completion, Link, Ring, Worker};

struct Connection {
    link: Link,
    /// Bytes of the current message that are not queued yet.
    to_send: usize,
    /// The size of the piece that was queued last.
    piece: usize,
    to_receive: usize,
}

pub enum Event {
    /// A whole message has arrived on this connection.
    Message(usize),
    Broken(usize, Break),
}

pub struct Exchange {
    ring: Ring,
    sends: usize,
    receives: usize,
    /// By token. None is used twice, as a closed connection's completions may still come.
    connections: Vec<Option<Connection>>,
    poller_ready: bool,
}

impl Exchange {
    pub fn new(sends: usize, receives: usize, most_per_call: usize) -> Result<Exchange> {
        // A byte more than is due shows an excess.
        let ring = Ring::new(sends.min(most_per_call), (receives + 1).min(most_per_call))?;
        Ok(Exchange { ring, sends, receives, connections: Vec::new(), poller_ready: false })
    }

    /// Tokens count up from 0.
    pub fn add(&mut self, link: Link) -> Result<()> {
        self.ring.receive(link.as_fd(), self.connections.len())?;
        let connection = Connection { link, to_send: 0, piece: 0, to_receive: self.receives };
        self.connections.push(Some(connection));
        Ok(())
    }

    /// Begins a message, which leaves with the next wait.
    #[inline(always)]
    pub fn send(&mut self, worker: &mut Worker, token: usize) -> Result<()> {
        if let Some(connection) = &mut self.connections[token] {
            connection.to_send = self.sends;
        }
        self.send_piece(worker, token)
    }

    #[inline(always)]
    fn send_piece(&mut self, worker: &mut Worker, token: usize) -> Result<()> {
        if let Some(connection) = self.connections[token].as_mut().filter(|it| it.to_send > 0) {
            connection.piece =
                self.ring.send(connection.link.as_fd(), token, connection.to_send)?;
            connection.to_send -= connection.piece;
            worker.meter.sent(1, connection.piece);
        }
        Ok(())
    }

    /// Waits for an event. `None` means that the thread's main loop has something to attend to.
    #[inline(always)]
    pub fn next(&mut self, worker: &mut Worker) -> Result<Option<Event>> {
        loop {
            let event = match self.ring.next_completion() {
                Some(Completion::Received { token, bytes, repeats }) => {
                    self.received(worker, token, bytes, repeats)?
                }
                Some(Completion::Sent { token, bytes }) => self.sent(worker, token, bytes)?,
                Some(Completion::Poller) => {
                    self.poller_ready = true;
                    None
                }
                None if std::mem::take(&mut self.poller_ready) || !worker.undisturbed() => {
                    return self.ring.flush().map(|()| None);
                }
                None => self.ring.wait(&worker.poller).map(|()| None)?,
            };
            if event.is_some() {
                return Ok(event);
            }
        }
    }

    #[inline(always)]
    fn received(
        &mut self,
        worker: &mut Worker,
        token: usize,
        bytes: Result<usize, Errno>,
        repeats: bool,
    ) -> Result<Option<Event>> {
        let Some(connection) = &mut self.connections[token] else {
            return Ok(None);
        };
        let broken = |cause| Ok(Some(Event::Broken(token, cause)));
        match bytes {
            Ok(0) => return broken(Break::Closed),
            // The data waits in the socket until there are buffers again.
            Err(Errno::NOBUFS) => {}
            Err(error) => return broken(Break::Failed(error)),
            Ok(bytes) if bytes > connection.to_receive || connection.to_send > 0 => {
                return broken(Break::Excess);
            }
            Ok(bytes) => {
                worker.meter.received(1, bytes);
                connection.to_receive -= bytes;
            }
        }
        if !repeats {
            self.ring.receive(connection.link.as_fd(), token)?;
        }
        Ok((connection.to_receive == 0).then(|| {
            connection.to_receive = self.receives;
            Event::Message(token)
        }))
    }

    fn sent(
        &mut self,
        worker: &mut Worker,
        token: usize,
        bytes: Result<usize, Errno>,
    ) -> Result<Option<Event>> {
        let Some(connection) = &self.connections[token] else {
            return Ok(None);
        };
        Ok(match bytes {
            Ok(bytes) if bytes == connection.piece => {
                self.send_piece(worker, token).map(|()| None)?
            }
            // The kernel goes on with a piece until the connection fails.
            Ok(_) => Some(Event::Broken(token, Break::Closed)),
            Err(error) => Some(Event::Broken(token, Break::Failed(error))),
        })
    }

    pub fn close(&mut self, worker: &mut Worker, token: usize) -> Result<()> {
        self.ring.flush()?;
        let Some(Connection { link, .. }) = self.connections[token].take() else {
            return Ok(());
        };
        worker.diagnostics.add_connection(link.as_fd(), worker.settings)?;
        // A receive that still repeats would keep the connection open.
        let _ = shutdown(&link, Shutdown::Both);
        Ok(())
    }

    pub fn finish(&self, worker: &mut Worker) -> Result<()> {
        self.connections.iter().flatten().try_for_each(|open| {
            worker.diagnostics.add_connection(open.link.as_fd(), worker.settings)
        })
    }
}
