//! The client of `tcp_rr`, and of `tcp_crr`, which connects anew for each transaction.

use std::os::fd::AsFd;

use anyhow::{Context, Result};
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::SocketFlags;

use super::exchange::{Break, Exchange, Step};
use super::schedule::Schedule;
use super::{Routes, announce_flow};
use crate::engine::{Link, Mode, READABLE, WRITABLE, Worker, Workload};
use crate::os::clock::{self, MILLISECOND};
use crate::program::Program;
use crate::settings::Settings;

#[derive(Default)]
struct Flow {
    link: Option<Link>,
    to_send: usize,
    /// Zero between transactions.
    to_receive: usize,
    started: u64,
}

pub struct Client {
    routes: Routes,
    reconnects: bool,
    /// Whether this thread will be using blocking calls.
    alone: bool,
    exchange: Exchange,
    schedule: Schedule,
    flows: Vec<Flow>,
}

impl Client {
    pub fn new(settings: &Settings, routes: Routes) -> Client {
        let traffic = &settings.traffic;
        Client {
            reconnects: settings.program == Program::TcpCrr,
            alone: routes.len() == 1 && settings.may_block(),
            exchange: Exchange::new(
                traffic.request_size,
                traffic.response_size,
                traffic.buffer_size,
            ),
            schedule: Schedule::new(settings, routes.thread),
            flows: Vec::new(),
            routes,
        }
    }

    #[inline(always)]
    fn request(&mut self, worker: &mut Worker, id: usize, now: u64, mode: Mode) -> Result<()> {
        if self.schedule.request(worker, id, now)? {
            self.begin(worker, id, now, mode)
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn begin(&mut self, worker: &mut Worker, id: usize, now: u64, mode: Mode) -> Result<()> {
        if self.reconnects && !self.reconnect(worker, id)? {
            return self.schedule.defer(worker, id, now + MILLISECOND);
        }
        let (flow, traffic) = (&mut self.flows[id], &worker.settings.traffic);
        (flow.to_send, flow.to_receive, flow.started) =
            (traffic.request_size, traffic.response_size, now);
        self.send(worker, id, mode)
    }

    /// Returns false if no source port is free yet, as happens with `--time-wait`.
    #[inline(always)]
    fn reconnect(&mut self, worker: &Worker, id: usize) -> Result<bool> {
        let (dialer, number) = (&self.routes.dialer, self.routes.flows.start + id);
        let socket = dialer
            .open(number, if self.alone { SocketFlags::empty() } else { SocketFlags::NONBLOCK })?;
        // A send waits for the connection, so it need not be established here.
        match dialer.connect(socket.as_fd(), number) {
            Err(Errno::ADDRNOTAVAIL) if !self.alone => {
                worker
                    .shared
                    .suspicion
                    .get_or_init(|| "the client ran out of source ports".to_owned());
                return Ok(false);
            }
            result => result.with_context(|| self.routes.describe(id))?,
        };
        self.flows[id].link = Some(socket.into());
        Ok(true)
    }

    #[inline(always)]
    fn send(&mut self, worker: &mut Worker, id: usize, mode: Mode) -> Result<()> {
        let Flow { link: Some(link), to_send, .. } = &mut self.flows[id] else {
            return Ok(());
        };
        match self.exchange.send(link.as_fd(), to_send, mode, &mut worker.meter) {
            Ok(_) if mode == Mode::Block => Ok(()),
            Ok(Step::Done) => worker.poller.watch(link, id, READABLE),
            Ok(Step::Pending) => worker.poller.watch(link, id, WRITABLE),
            Err(cause) => Err(self.broken(worker, id, cause)),
        }
    }

    /// Takes the flow's transaction a step further.
    #[inline(always)]
    fn advance(&mut self, worker: &mut Worker, id: usize, mode: Mode) -> Result<()> {
        let flow = &mut self.flows[id];
        if flow.to_send > 0 {
            if !self.reconnects && flow.to_send == worker.settings.traffic.request_size {
                // Nothing has left yet: the wait was for `--async-connect`.
                flow.started = clock::now();
            }
            return self.send(worker, id, mode);
        }
        let Some(link) = flow.link.as_ref().filter(|_| flow.to_receive > 0) else {
            return Ok(());
        };
        match self.exchange.receive(link.as_fd(), &mut flow.to_receive, mode, &mut worker.meter) {
            Ok(Step::Pending) => Ok(()),
            Ok(Step::Done) => {
                let now = self.schedule.complete(worker, id, flow.started);
                if let Some(link) = flow.link.take_if(|_| self.reconnects) {
                    worker.diagnostics.add_connection(link.as_fd(), worker.settings)?;
                }
                self.request(worker, id, now, mode)
            }
            Err(cause) => Err(self.broken(worker, id, cause)),
        }
    }

    #[cold]
    fn broken(&self, worker: &Worker, id: usize, cause: Break) -> anyhow::Error {
        cause.on_client(worker.settings).context(self.routes.describe(id))
    }
}

impl Workload for Client {
    fn connect(&mut self, worker: &mut Worker) -> Result<()> {
        if self.reconnects {
            self.flows.resize_with(self.routes.len(), Flow::default);
            self.flows.iter().for_each(|_| announce_flow(worker));
        } else {
            let links = self.routes.connect_all(worker)?;
            self.flows = links
                .into_iter()
                .map(|link| Flow { link: Some(link), ..Flow::default() })
                .collect();
        }
        Ok(())
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        (0..self.flows.len()).try_for_each(|id| self.request(worker, id, clock::now(), Mode::Poll))
    }

    #[inline(always)]
    fn ready(&mut self, worker: &mut Worker, id: usize, _: EventFlags) -> Result<()> {
        self.advance(worker, id, Mode::Poll)
    }

    fn wake(&mut self, worker: &mut Worker) -> Result<()> {
        while let Some((id, now)) = self.schedule.next_due(worker)? {
            self.begin(worker, id, now, Mode::Poll)?;
        }
        Ok(())
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        if self.alone {
            self.flows[0].link.iter_mut().try_for_each(|link| worker.poller.unwatch(link))?;
            while worker.undisturbed() && !self.schedule.finished() {
                self.advance(worker, 0, Mode::Block)?;
            }
        }
        Ok(self.alone)
    }

    fn finished(&self) -> bool {
        self.schedule.finished()
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.schedule.finish(worker);
        let mut links = self.flows.iter().filter_map(|flow| flow.link.as_ref());
        links.try_for_each(|link| worker.diagnostics.add_connection(link.as_fd(), worker.settings))
    }
}
