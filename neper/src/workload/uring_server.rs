//! The server of `tcp_rr --io-uring`.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rustix::event::epoll::EventFlags;

use super::acceptor::Acceptor;
use super::uring_exchange::{Event, Exchange};
use crate::engine::{Mode, Worker, Workload};

pub struct Server {
    acceptor: Acceptor,
    /// Made by the worker's own thread, as io_uring demands. Its tokens are the meter's flows.
    exchange: Option<Exchange>,
}

impl Server {
    pub fn new(listeners: Vec<OwnedFd>) -> Server {
        Server { acceptor: Acceptor::new(listeners), exchange: None }
    }
}

impl Workload for Server {
    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        let traffic = &worker.settings.traffic;
        self.exchange =
            Some(Exchange::new(traffic.response_size, traffic.request_size, traffic.buffer_size)?);
        self.acceptor.set_mode(worker, Mode::Poll)
    }

    fn ready(&mut self, worker: &mut Worker, token: usize, _: EventFlags) -> Result<()> {
        let Some((listener, exchange)) = Acceptor::listener(token).zip(self.exchange.as_mut())
        else {
            return Ok(());
        };
        while let Some(link) = self.acceptor.accept(listener)? {
            worker.shared.open_flows.fetch_add(1, Relaxed);
            worker.meter.add_flow();
            exchange.add(link)?;
        }
        Ok(())
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        let Some(exchange) = &mut self.exchange else {
            return Ok(false);
        };
        while let Some(event) = exchange.next(worker)? {
            match event {
                Event::Message(flow) => {
                    exchange.send(worker, flow)?;
                    worker.meter.answered(flow);
                }
                Event::Broken(flow, cause) => {
                    cause.note_on_server(worker);
                    worker.meter.end_flow(flow);
                    exchange.close(worker, flow)?;
                }
            }
        }
        Ok(true)
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.exchange.iter().try_for_each(|exchange| exchange.finish(worker))
    }
}
