//! Requests that wait for the collector, and the thread that sends them in order.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io, thread};

use tierone_profile::options::Endpoint;
use tierone_profile::otlp::Loss;

use crate::answer::Verdict;
use crate::http;

/// Past either limit, the oldest request is dropped.
const MAX_WAITING: usize = 32;
const MAX_WAITING_BYTES: usize = 16 << 20;
const REQUEST_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What has become of the profiles so far.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub sent_profiles: u64,
    pub sent_samples: u64,
    pub lost: Loss,
    /// With the one that is being sent.
    pub waiting_profiles: u64,
    pub waiting_bytes: u64,
    pub failed_requests: u64,
    /// Why the last request failed, if it did.
    pub problem: Option<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { sent_profiles, waiting_profiles, lost: Loss { profiles, samples }, .. } = self;
        write!(f, "{sent_profiles} profiles sent, {waiting_profiles} waiting, {profiles} lost; ")?;
        write!(f, "{samples} samples lost")
    }
}

struct Request {
    body: Arc<Vec<u8>>,
    samples: u64,
}

#[derive(Default)]
struct State {
    /// The first stays here while it is being sent.
    waiting: VecDeque<Request>,
    is_sending: bool,
    is_closing: bool,
    tally: Tally,
}

struct Shared {
    endpoint: Endpoint,
    warn: fn(&str),
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Outbox(Arc<Shared>);

impl Outbox {
    pub fn open(endpoint: Endpoint, warn: fn(&str)) -> io::Result<Self> {
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { endpoint, warn, state, changed });
        let sender = Arc::clone(&shared);
        thread::Builder::new().name("Profiler export".into()).spawn(move || sender.run())?;
        Ok(Self(shared))
    }

    /// Never waits for the collector.
    pub fn send(&self, mut body: Vec<u8>, samples: u64) {
        body.shrink_to_fit();
        let mut state = self.0.lock();
        state.waiting.push_back(Request { body: body.into(), samples });
        let before = state.tally.lost.profiles;
        while state.waiting.len() > MAX_WAITING || state.bytes() > MAX_WAITING_BYTES {
            let oldest = usize::from(state.is_sending).min(state.waiting.len() - 1);
            state.lose(oldest);
        }
        let tally = state.tally();
        drop(state);
        self.0.changed.notify_all();
        if has_doubled(before, tally.lost.profiles) {
            self.0.warn("Too many profiles wait for", "the oldest are dropped", &tally);
        }
    }

    /// Counts samples that are in no request.
    pub fn count_missed(&self, samples: u64) {
        self.0.lock().tally.lost.samples += samples;
    }

    pub fn tally(&self) -> Tally {
        self.0.lock().tally()
    }

    /// The tally, as one line for the user.
    pub fn describe(&self) -> String {
        let tally = self.tally();
        let problem = tally.problem.as_ref().map(|it| format!(". The last request failed: {it}"));
        format!("To {}: {tally}{}", self.0.endpoint, problem.unwrap_or_default())
    }

    /// Gives what waits a last try, until one fails or `patience` is over. The rest counts as lost.
    pub fn close(&self, patience: Duration) -> Tally {
        let mut state = self.0.lock();
        state.is_closing = true;
        self.0.changed.notify_all();
        let waited =
            self.0.changed.wait_timeout_while(state, patience, |it| !it.waiting.is_empty());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if !state.waiting.is_empty() {
            state.tally.problem = Some("it did not answer in time".into());
            state.lose_all();
        }
        state.tally()
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.close(Duration::ZERO);
    }
}

impl State {
    fn bytes(&self) -> usize {
        self.waiting.iter().map(|it| it.body.len()).sum()
    }

    fn tally(&self) -> Tally {
        let (waiting_profiles, waiting_bytes) = (self.waiting.len() as u64, self.bytes() as u64);
        Tally { waiting_profiles, waiting_bytes, ..self.tally.clone() }
    }

    fn lose(&mut self, index: usize) {
        if let Some(request) = self.waiting.remove(index) {
            self.tally.lost.profiles += 1;
            self.tally.lost.samples += request.samples;
        }
    }

    fn lose_all(&mut self) {
        while !self.waiting.is_empty() {
            self.lose(0);
        }
    }

    /// Ends the sending of the first request, and says whether that is news for the log.
    fn settle(&mut self, verdict: &Verdict, was_last_try: bool) -> bool {
        self.is_sending = false;
        let before = self.tally.lost.profiles;
        let problem = match verdict {
            Verdict::Accepted => {
                if let Some(request) = self.waiting.pop_front() {
                    self.tally.sent_profiles += 1;
                    self.tally.sent_samples += request.samples;
                }
                None
            }
            Verdict::Later(problem, _) => {
                if was_last_try {
                    self.lose_all();
                }
                Some(problem)
            }
            Verdict::Refused(problem) => {
                self.lose(0);
                Some(problem)
            }
        };
        self.tally.failed_requests += u64::from(problem.is_some());
        let earlier = std::mem::replace(&mut self.tally.problem, problem.cloned());
        earlier.is_some() != problem.is_some() || has_doubled(before, self.tally.lost.profiles)
    }
}

/// An outage of days is logged some twenty times.
fn has_doubled(before: u64, after: u64) -> bool {
    before.checked_ilog2() != after.checked_ilog2()
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn warn(&self, before: &str, after: &str, tally: &Tally) {
        (self.warn)(&format!("{before} {}: {after}. So far: {tally}", self.endpoint));
    }

    fn run(&self) {
        let mut pause = FIRST_PAUSE;
        while let Some((body, is_last_try)) = self.next() {
            let verdict = match http::post(&self.endpoint, &body, REQUEST_LIMIT) {
                Ok(answer) => answer.verdict(),
                Err(error) => Verdict::Later(error.to_string(), Duration::ZERO),
            };
            drop(body);
            let mut state = self.lock();
            // Whoever closes reports the end.
            let is_news = state.settle(&verdict, is_last_try) && !state.is_closing;
            let tally = state.tally();
            drop(state);
            self.changed.notify_all();
            match &tally.problem {
                Some(problem) if is_news => self.warn("Cannot send profiles to", problem, &tally),
                None if is_news => self.warn("Sending to", "it works again", &tally),
                _ => {}
            }
            pause = match verdict {
                Verdict::Later(_, asked) => {
                    let time = pause.max(asked).min(LONGEST_PAUSE);
                    drop(self.changed.wait_timeout_while(self.lock(), time, |it| !it.is_closing));
                    LONGEST_PAUSE.min(2 * pause)
                }
                _ => FIRST_PAUSE,
            };
        }
    }

    /// Waits for a request, and says whether the outbox is closing. `None` once it has closed.
    fn next(&self) -> Option<(Arc<Vec<u8>>, bool)> {
        let is_idle = |state: &mut State| state.waiting.is_empty() && !state.is_closing;
        let mut state =
            self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let body = Arc::clone(&state.waiting.front()?.body);
        state.is_sending = true;
        Some((body, state.is_closing))
    }
}
