//! The client of `tcp_rr --io-uring`.

use anyhow::Result;
use rustix::event::epoll::EventFlags;

use super::Routes;
use super::exchange::Break;
use super::schedule::Schedule;
use super::uring_exchange::{Event, Exchange};
use crate::engine::{Worker, Workload};
use crate::os::clock;
use crate::settings::Settings;

pub struct Client {
    routes: Routes,
    schedule: Schedule,
    /// Made by the worker's own thread, as io_uring demands.
    exchange: Option<Exchange>,
    /// When each flow's transaction began; `None` between transactions.
    started: Vec<Option<u64>>,
}

impl Client {
    pub fn new(settings: &Settings, routes: Routes) -> Client {
        let schedule = Schedule::new(settings, routes.thread);
        Client { schedule, exchange: None, started: vec![None; routes.len()], routes }
    }

    #[inline(always)]
    fn request(&mut self, worker: &mut Worker, id: usize, now: u64) -> Result<()> {
        if self.schedule.request(worker, id, now)? { self.begin(worker, id, now) } else { Ok(()) }
    }

    #[inline(always)]
    fn begin(&mut self, worker: &mut Worker, id: usize, now: u64) -> Result<()> {
        self.started[id] = Some(now);
        self.exchange.as_mut().map_or(Ok(()), |exchange| exchange.send(worker, id))
    }
}

impl Workload for Client {
    fn connect(&mut self, worker: &mut Worker) -> Result<()> {
        let traffic = &worker.settings.traffic;
        let exchange =
            Exchange::new(traffic.request_size, traffic.response_size, traffic.buffer_size)?;
        let exchange = self.exchange.insert(exchange);
        self.routes.connect_all(worker)?.into_iter().try_for_each(|link| exchange.add(link))
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        (0..self.routes.len()).try_for_each(|id| self.request(worker, id, clock::now()))
    }

    /// No socket is in epoll.
    fn ready(&mut self, _: &mut Worker, _: usize, _: EventFlags) -> Result<()> {
        Ok(())
    }

    fn wake(&mut self, worker: &mut Worker) -> Result<()> {
        while let Some((id, now)) = self.schedule.next_due(worker)? {
            self.begin(worker, id, now)?;
        }
        Ok(())
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        while let Some(exchange) = self.exchange.as_mut().filter(|_| !self.schedule.finished()) {
            let (id, cause) = match exchange.next(worker)? {
                None => break,
                Some(Event::Broken(id, cause)) => (id, cause),
                Some(Event::Message(id)) => match self.started[id].take() {
                    None => (id, Break::Excess),
                    Some(started) => {
                        let now = self.schedule.complete(worker, id, started);
                        self.request(worker, id, now)?;
                        continue;
                    }
                },
            };
            return Err(cause.on_client(worker.settings).context(self.routes.describe(id)));
        }
        Ok(true)
    }

    fn finished(&self) -> bool {
        self.schedule.finished()
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.schedule.finish(worker);
        self.exchange.iter().try_for_each(|exchange| exchange.finish(worker))
    }
}
