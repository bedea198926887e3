//! Moves requests and responses of fixed sizes over TCP, for either end.

use std::os::fd::BorrowedFd;

use anyhow::anyhow;
use rustix::io::Errno;
use rustix::net::{SendFlags, recv, send};

use super::not_yet;
use crate::engine::{Mode, Worker};
use crate::settings::Settings;
use crate::stats::Meter;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Done,
    /// The socket has nothing more to give or take, so an edge will follow.
    Pending,
}

#[derive(Clone, Copy)]
pub enum Break {
    Closed,
    /// More arrived than one message holds, so the two ends disagree about its size.
    Excess,
    Failed(Errno),
}

impl Break {
    pub fn on_client(self, settings: &Settings) -> anyhow::Error {
        let size = settings.traffic.response_size;
        match self {
            Break::Closed => anyhow!("the server closed the connection"),
            Break::Excess => anyhow!(
                "the server sent more than the {size} bytes of --response-size: give both ends the same -Q and -R"
            ),
            Break::Failed(error) => error.into(),
        }
    }

    /// A broken connection may be a stray's, so only the control connection ends a server's test.
    pub fn note_on_server(self, worker: &Worker) {
        if let Break::Excess = self {
            let size = worker.settings.traffic.request_size;
            worker.shared.suspicion.get_or_init(|| {
                format!("a flow sent more than the {size} bytes of --request-size: give both ends the same -Q and -R")
            });
        }
    }
}

pub struct Exchange {
    zeroes: Vec<u8>,
    scratch: Vec<u8>,
}

impl Exchange {
    pub fn new(sends: usize, receives: usize, most_per_call: usize) -> Exchange {
        Exchange {
            zeroes: vec![0; sends.min(most_per_call)],
            scratch: vec![0; (receives + 1).min(most_per_call)],
        }
    }

    #[inline(always)]
    pub fn send(
        &self,
        socket: BorrowedFd,
        left: &mut usize,
        mode: Mode,
        meter: &mut Meter,
    ) -> Result<Step, Break> {
        while *left > 0 {
            let piece = &self.zeroes[..self.zeroes.len().min(*left)];
            let more = if piece.len() < *left { SendFlags::MORE } else { SendFlags::empty() };
            match send(socket, piece, mode.send_flags() | more) {
                Ok(sent) => {
                    meter.sent(1, sent);
                    *left -= sent;
                    if sent < piece.len() {
                        return Ok(Step::Pending);
                    }
                }
                Err(error) if not_yet(error) => return Ok(Step::Pending),
                Err(error) => return Err(Break::Failed(error)),
            }
        }
        Ok(Step::Done)
    }

    /// Asks for a byte more than is due, which shows an excess without a further call.
    #[inline(always)]
    pub fn receive(
        &mut self,
        socket: BorrowedFd,
        left: &mut usize,
        mode: Mode,
        meter: &mut Meter,
    ) -> Result<Step, Break> {
        loop {
            let room = self.scratch.len().min(*left + 1);
            match recv(socket, &mut self.scratch[..room], mode.recv_flags()) {
                Ok((0, _)) => return Err(Break::Closed),
                Ok((received, _)) => {
                    meter.received(1, received);
                    *left = left.checked_sub(received).ok_or(Break::Excess)?;
                    if *left == 0 {
                        return Ok(Step::Done);
                    }
                    if received < room {
                        return Ok(Step::Pending);
                    }
                }
                Err(error) if not_yet(error) => return Ok(Step::Pending),
                Err(error) => return Err(Break::Failed(error)),
            }
        }
    }
}
