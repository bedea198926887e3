//! When a client's flows may send their next request: `--delay`, `--noburst`, `--rate` and
//! counted tests.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use super::timetable::Timetable;
use crate::engine::Worker;
use crate::os::clock;
use crate::settings::{Length, Settings};

#[derive(Clone, Copy, Default)]
struct Flow {
    /// In an open loop, zero between transactions.
    due: u64,
    measured: bool,
}

pub struct Schedule {
    period: u64,
    gap: u64,
    counted: bool,
    flows: Vec<Flow>,
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    active: usize,
    /// Makes it an open loop, where the flow that has been idle longest takes the next request.
    timetable: Option<Timetable>,
    idle: VecDeque<usize>,
}

impl Schedule {
    pub fn new(settings: &Settings, thread: usize) -> Schedule {
        let (flows, rate) = (settings.flows_of(thread).len(), settings.traffic.rate);
        Schedule {
            period: settings.traffic.delay,
            gap: settings.traffic.request_gap,
            counted: matches!(settings.length, Length::Transactions(_)),
            flows: vec![Flow::default(); flows],
            waiting: BinaryHeap::with_capacity(flows),
            active: flows,
            timetable: (rate > 0).then(|| Timetable::new(rate, thread, settings.threads)),
            idle: VecDeque::with_capacity(if rate > 0 { flows } else { 0 }),
        }
    }

    /// Whether every flow has found the test's transactions used up.
    #[inline]
    pub fn finished(&self) -> bool {
        self.active == 0
    }

    /// Whether the flow's current transaction began after the warm-up.
    #[inline]
    pub fn measured(&self, flow: usize) -> bool {
        self.flows[flow].measured
    }

    /// Says whether the flow may send at once. If not, [`Schedule::next_due`] will name it, or it
    /// has finished.
    #[inline]
    pub fn request(&mut self, worker: &mut Worker, flow: usize, now: u64) -> Result<bool> {
        if self.timetable.is_some() {
            let granted = self.take_request(worker, flow, now)?;
            if !granted {
                self.idle.push_back(flow);
                self.retire_if_spent(worker);
            }
            return Ok(granted);
        }
        let state = &mut self.flows[flow];
        state.measured = worker.shared.progress.measuring();
        if self.counted && state.measured && !claim(worker) {
            self.active -= 1;
            return Ok(false);
        }
        if self.period == 0 && self.gap == 0 {
            return Ok(true);
        }
        state.due = if state.due == 0 || self.gap > 0 { now } else { state.due + self.period };
        let due = state.due;
        if due <= now && self.gap == 0 {
            return Ok(true);
        }
        self.defer(worker, flow, due).map(|()| false)
    }

    /// Gives the flow the open loop's next request if that is due, or else sets the timer for it.
    fn take_request(&mut self, worker: &mut Worker, flow: usize, now: u64) -> Result<bool> {
        let Some(timetable) = &mut self.timetable else {
            return Ok(false);
        };
        timetable.start(now);
        // What a warm-up left undone is not the measurement's debt.
        let measuring_since = worker.shared.progress.measuring_since();
        timetable.skip_to(measuring_since);
        let (due, measured) = (timetable.next(), measuring_since != 0);
        if due > now {
            return worker.poller.wake_by(due).map(|()| false);
        }
        if self.counted && measured && !claim(worker) {
            return Ok(false);
        }
        timetable.take();
        self.flows[flow] = Flow { due, measured };
        Ok(true)
    }

    fn retire_if_spent(&mut self, worker: &Worker) {
        if self.counted && worker.shared.budget.0.load(Relaxed) == 0 {
            self.active -= self.idle.drain(..).len();
        }
    }

    /// Puts off a request that has been granted.
    pub fn defer(&mut self, worker: &mut Worker, flow: usize, until: u64) -> Result<()> {
        self.waiting.push(Reverse((until, flow)));
        worker.poller.wake_by(until.max(worker.shared.next_request.0.load(Relaxed)))
    }

    /// A flow whose time has come, with the time. When there is none, the timer is set for the next.
    pub fn next_due(&mut self, worker: &mut Worker) -> Result<Option<(usize, u64)>> {
        if let Some(&flow) = self.idle.front() {
            let now = clock::now();
            if self.take_request(worker, flow, now)? {
                self.idle.pop_front();
                return Ok(Some((flow, now)));
            }
            self.retire_if_spent(worker);
        }
        let Some(&Reverse((due, flow))) = self.waiting.peek() else {
            return Ok(None);
        };
        let now = clock::now();
        match if due > now { Err(due) } else { self.take_slot(worker, now) } {
            Ok(()) => {
                self.waiting.pop();
                Ok(Some((flow, now)))
            }
            Err(time) => worker.poller.wake_by(time).map(|()| None),
        }
    }

    /// Takes the process's next `--noburst` slot, or says when that opens. A late request
    /// shortens the next gap by a quarter at most, which keeps the rate without making a burst.
    fn take_slot(&self, worker: &Worker, now: u64) -> Result<(), u64> {
        if self.gap == 0 {
            return Ok(());
        }
        let advance =
            |slot: u64| (slot <= now).then(|| (slot + self.gap).max(now + self.gap - self.gap / 4));
        worker.shared.next_request.0.fetch_update(Relaxed, Relaxed, advance).map(drop)
    }

    /// Records the flow's completed transaction. Returns the time to start the next one from.
    #[inline]
    pub fn complete(&mut self, worker: &mut Worker, flow: usize, mut started: u64) -> u64 {
        let now = clock::now();
        if self.timetable.is_some() {
            started = std::mem::take(&mut self.flows[flow].due);
        }
        if self.measured(flow) {
            return worker.meter.completed(flow, now, now - started);
        }
        worker.meter.unmeasured_transaction();
        now
    }

    /// Records the requests that an open loop still owes, or a stall at the end would be hidden.
    pub fn finish(&mut self, worker: &mut Worker) {
        let measuring_since = worker.shared.progress.measuring_since();
        let Some(timetable) = self.timetable.as_mut().filter(|_| measuring_since != 0) else {
            return;
        };
        timetable.skip_to(measuring_since);
        let (now, budget) = (clock::now(), &worker.shared.budget.0);
        let most = if self.counted { budget.load(Relaxed) } else { u64::MAX };
        let sent = self.flows.iter().filter(|flow| flow.measured && flow.due != 0);
        let sent = sent.map(|flow| (now - flow.due, 1));
        worker.meter.unanswered(sent.chain(timetable.backlog(now, most)));
    }
}

/// Takes one of a counted test's transactions, if any is left.
#[inline]
fn claim(worker: &Worker) -> bool {
    worker.shared.budget.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}
