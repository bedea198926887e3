//! The server of `udp_rr`: one socket, counted as one flow.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::event::epoll::EventFlags;
use rustix::net::{RecvFlags, recvfrom, sendto};

use super::not_yet;
use crate::engine::{Link, Mode, Worker, Workload};
use crate::settings::Settings;

pub struct Server {
    link: Link,
    request: Vec<u8>,
    response: Vec<u8>,
}

impl Server {
    pub fn new(settings: &Settings, socket: OwnedFd) -> Server {
        let traffic = &settings.traffic;
        Server {
            link: socket.into(),
            request: vec![0; traffic.request_size],
            response: vec![0; traffic.response_size],
        }
    }

    #[inline(always)]
    fn serve(&mut self, worker: &mut Worker, mode: Mode) -> Result<()> {
        let (size, sender) =
            match recvfrom(&self.link, &mut self.request[..], mode.recv_flags() | RecvFlags::TRUNC)
            {
                Ok((_, size, Some(sender))) => (size, sender),
                Err(error) if !not_yet(error) => {
                    return Err(error).context("cannot receive a request");
                }
                _ => return Ok(()),
            };
        worker.meter.received(1, size);
        if size != self.request.len() {
            let expected = self.request.len();
            worker.shared.suspicion.get_or_init(|| {
                format!("a request had {size} bytes, and --request-size is {expected}: give both ends the same -Q")
            });
            return Ok(());
        }
        // The client's tag.
        self.response[0] = self.request[0];
        match sendto(&self.link, &self.response, Mode::Block.send_flags(), &sender) {
            Ok(sent) => {
                worker.meter.sent(1, sent);
                worker.meter.answered(0);
            }
            // The client will ask again, and a stray's address must not end the test.
            Err(error) => {
                worker.shared.suspicion.get_or_init(|| format!("a response was not sent: {error}"));
            }
        }
        Ok(())
    }
}

impl Workload for Server {
    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        worker.meter.add_flow();
        worker.poller.watch(&mut self.link, 0, EventFlags::IN)
    }

    #[inline(always)]
    fn ready(&mut self, worker: &mut Worker, _: usize, _: EventFlags) -> Result<()> {
        self.serve(worker, Mode::Poll)
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        worker.poller.unwatch(&mut self.link)?;
        while worker.undisturbed() {
            self.serve(worker, Mode::Block)?;
        }
        Ok(true)
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        worker.diagnostics.add_datagram_socket(self.link.as_fd());
        Ok(())
    }
}
