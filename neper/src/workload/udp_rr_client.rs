//! The client of `udp_rr`, which sends a request again when its response is overdue.
//!
//! A request's first byte is a tag that servers echo. It changes after each transaction that
//! needed a second request, so a response that was only late is known for a duplicate. Latency
//! runs from the first request.

use anyhow::{Context, Result, ensure};
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv, send};

use super::schedule::Schedule;
use super::{Routes, not_yet};
use crate::engine::{Link, Mode, READABLE, Worker, Workload};
use crate::os::clock::{self, MILLISECOND, NEVER, SECOND};
use crate::settings::Settings;

/// The least timeout until a datagram has been lost. It is TCP's, and outlasts a busy scheduler.
const PATIENT: u64 = 200 * MILLISECOND;
/// The least timeout on a path that is known to lose datagrams.
const EAGER: u64 = 10 * MILLISECOND;
const LONGEST_BACKOFF: u64 = SECOND;

struct Flow {
    link: Link,
    started: u64,
    /// `NEVER` between transactions.
    deadline: u64,
    retries: u32,
    tag: u8,
    /// Whether the server echoes tags, which its first response shows.
    echoes: Option<bool>,
}

pub struct Client {
    routes: Routes,
    schedule: Schedule,
    flows: Vec<Flow>,
    request: Vec<u8>,
    response: Vec<u8>,
    /// The smoothed latency of transactions that needed one request.
    round_trip: u64,
    last_retried_latency: u64,
}

impl Client {
    pub fn new(settings: &Settings, routes: Routes) -> Client {
        Client {
            schedule: Schedule::new(settings, routes.thread),
            routes,
            flows: Vec::new(),
            request: vec![0; settings.traffic.request_size],
            response: vec![0; settings.traffic.response_size],
            round_trip: 0,
            last_retried_latency: 0,
        }
    }

    #[inline(always)]
    fn request(&mut self, worker: &mut Worker, id: usize, now: u64) -> Result<()> {
        if self.schedule.request(worker, id, now)? { self.begin(worker, id, now) } else { Ok(()) }
    }

    #[inline(always)]
    fn begin(&mut self, worker: &mut Worker, id: usize, now: u64) -> Result<()> {
        (self.flows[id].started, self.flows[id].retries) = (now, 0);
        self.transmit(worker, id, now)
    }

    #[inline(always)]
    fn transmit(&mut self, worker: &mut Worker, id: usize, now: u64) -> Result<()> {
        let timeout = self.timeout(worker, self.flows[id].retries);
        let flow = &mut self.flows[id];
        self.request[0] = flow.tag;
        match send(&flow.link, &self.request, Mode::Poll.send_flags()) {
            // A request that this host dropped is lost like any other.
            Ok(_) | Err(Errno::AGAIN | Errno::NOBUFS | Errno::PERM) => {
                worker.meter.sent(1, self.request.len())
            }
            Err(error) => return Err(error).with_context(|| self.routes.describe(id)),
        }
        flow.deadline = now + timeout;
        worker.poller.wake_by(flow.deadline)
    }

    #[inline(always)]
    fn timeout(&self, worker: &Worker, retries: u32) -> u64 {
        match worker.settings.traffic.loss_timeout {
            0 => {
                let first =
                    (4 * self.round_trip).max(if has_lost(worker) { EAGER } else { PATIENT });
                (first << retries.min(7)).min(LONGEST_BACKOFF.max(first))
            }
            fixed => fixed,
        }
    }

    /// Reads until the flow's response has come or nothing more has.
    #[inline(always)]
    fn receive(&mut self, worker: &mut Worker, id: usize, mode: Mode) -> Result<()> {
        let flow = &mut self.flows[id];
        loop {
            let size = match recv(
                &flow.link,
                &mut self.response[..],
                mode.recv_flags() | RecvFlags::TRUNC,
            ) {
                Ok((_, size)) => size,
                Err(error) if not_yet(error) => return Ok(()),
                Err(error) => return Err(error).with_context(|| self.routes.describe(id)),
            };
            worker.meter.received(1, size);
            let expected = self.response.len();
            ensure!(
                size == expected,
                "the server's response has {size} bytes, and --response-size is {expected}: give both ends the same -R"
            );
            let matches = self.response[0] == flow.tag;
            if flow.deadline != NEVER && (matches || flow.echoes != Some(true)) {
                flow.echoes.get_or_insert(matches);
                break;
            }
            worker.diagnostics.duplicates += 1;
            // So that transaction was slow and not lossy, and its latency was a real round trip.
            self.round_trip = self.round_trip.max(self.last_retried_latency);
        }
        flow.deadline = NEVER;
        let now = self.schedule.complete(worker, id, flow.started);
        if flow.retries == 0 {
            self.round_trip = (7 * self.round_trip + now - flow.started) / 8;
        } else {
            self.last_retried_latency = now - flow.started;
            flow.tag = flow.tag.checked_add(1).unwrap_or(1);
        }
        self.request(worker, id, now)
    }
}

fn has_lost(worker: &Worker) -> bool {
    worker.diagnostics.retransmits > worker.diagnostics.duplicates
}

impl Workload for Client {
    fn connect(&mut self, worker: &mut Worker) -> Result<()> {
        // Never tag 0, which a server that does not echo would seem to.
        let flow =
            |link| Flow { link, started: 0, deadline: NEVER, retries: 0, tag: 1, echoes: None };
        self.flows = self.routes.connect_all(worker)?.into_iter().map(flow).collect();
        Ok(())
    }

    fn start(&mut self, worker: &mut Worker) -> Result<()> {
        (0..self.flows.len()).try_for_each(|id| {
            worker.poller.watch(&mut self.flows[id].link, id, READABLE)?;
            self.request(worker, id, clock::now())
        })
    }

    #[inline(always)]
    fn ready(&mut self, worker: &mut Worker, id: usize, _: EventFlags) -> Result<()> {
        self.receive(worker, id, Mode::Poll)
    }

    fn wake(&mut self, worker: &mut Worker) -> Result<()> {
        while let Some((id, now)) = self.schedule.next_due(worker)? {
            self.begin(worker, id, now)?;
        }
        let (now, mut earliest) = (clock::now(), NEVER);
        for id in 0..self.flows.len() {
            if self.flows[id].deadline <= now {
                // It may be this thread that was late.
                self.receive(worker, id, Mode::Poll)?;
            }
            if self.flows[id].deadline <= now {
                self.flows[id].retries += 1;
                self.transmit(worker, id, now)?;
                worker.diagnostics.retransmits += 1;
            }
            earliest = earliest.min(self.flows[id].deadline);
        }
        // Each wake looks at every flow, so they are kept apart.
        worker.poller.wake_by(earliest.max(now + MILLISECOND))
    }

    fn run_alone(&mut self, worker: &mut Worker) -> Result<bool> {
        // A blocked thread sees its timer up to a tick late, which only the patient timeout affords.
        if self.flows.len() != 1 || has_lost(worker) {
            return Ok(false);
        }
        worker.poller.unwatch(&mut self.flows[0].link)?;
        while worker.undisturbed() && !self.schedule.finished() {
            self.receive(worker, 0, Mode::Block)?;
        }
        worker.poller.watch(&mut self.flows[0].link, 0, READABLE).map(|()| true)
    }

    fn finished(&self) -> bool {
        self.schedule.finished()
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<()> {
        self.schedule.finish(worker);
        Ok(())
    }
}
