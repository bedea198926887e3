//! A test from start to end, on the main thread: the handshake, the clock, the watch on the peer
//! and the report. No wait here is unbounded once a peer has spoken.

mod client;
mod lobby;
mod server;

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::engine::{Crew, Ring};
use crate::os::clock::{self, SECOND};
use crate::os::cpus::{self, Place};
use crate::os::{self, signals, usage};
use crate::program::Program;
use crate::report::{self, Measurement, Output, Series};
use crate::settings::{Length, Pinning, Settings};
use crate::socket;
use crate::stats::Counts;

const FAILED: u8 = 1;
const IMPRECISE: u8 = 2;
const INTERRUPTED: u8 = 130;
/// The original's status for too few samples, and for `--suicide-length`.
const NO_RESULT: u8 = 255;

/// How long an end stays quiet before it tells its peer that it is alive.
const HEARTBEAT: u64 = SECOND / 2;
/// How often a `udp_stream` server says so, since its client's sends succeed even if it is not.
const STREAM_HEARTBEAT: u64 = 2 * SECOND;

/// Runs the program and returns its exit status.
pub fn run(settings: Settings, output: &mut Output) -> u8 {
    // Every thread reads them until the process ends.
    let settings = &*Box::leak(Box::new(settings));
    if settings.dry_run {
        print_plan(settings, output);
        return conclude(Ok(()), output);
    }
    match Session::prepare(settings) {
        Ok(session) if settings.client => run_client(&session, output),
        Ok(session) => server::run(&session, output),
        Err(error) => conclude(Err(error), output),
    }
}

fn run_client(session: &Session, output: &mut Output) -> u8 {
    let own_server = || {
        let settings = session.settings.own_server.as_deref();
        settings.map(|settings| server::spawn(settings, session)).transpose()
    };
    let server = match session.begin_report(output).and_then(|()| own_server()) {
        Ok(server) => server,
        Err(error) => return conclude(Err(error), output),
    };
    let status = conclude(client::run(session, output), output);
    if let Some(repeats) = session.settings.repeats {
        return repeat(session, Series::new(session.settings, repeats), status, output);
    }
    // Otherwise it may be waiting for a client, and ends with the process.
    match server.filter(|_| status == 0) {
        Some(server) => server.join().unwrap_or(FAILED),
        None => status,
    }
}

/// Goes on after a first run that ended with `status`, then prints the summary.
fn repeat(session: &Session, mut series: Series, mut status: u8, output: &mut Output) -> u8 {
    // A run that a signal cut short is not like the others.
    while status == 0 && !signals::stop_requested() {
        series.runs.push(output.take_run());
        if series.is_over() {
            break;
        }
        let result = session.begin_report(output).and_then(|()| client::run(session, output));
        let number = series.runs.len() + 1;
        let context = || format!("run {number} failed (the server needs --persist, or a loop)");
        status = conclude(result.with_context(context), output);
    }
    series.print(output);
    if status == 0 && series.is_precise() == Some(false) {
        report::complain(format_args!(
            "{} did not reach --precision in {} runs: raise --repeat or -l, or quieten the machines",
            series.key,
            series.runs.len()
        ));
        return IMPRECISE;
    }
    status
}

struct Session {
    settings: &'static Settings,
    /// Of the control port.
    addresses: Vec<SocketAddr>,
    places: &'static [Place],
}

impl Session {
    fn prepare(settings: &'static Settings) -> Result<Session> {
        signals::install().context("cannot handle signals")?;
        os::raise_descriptor_limit();
        if settings.suicide > 0 {
            let expire = || {
                thread::sleep(Duration::from_nanos(settings.suicide));
                report::print(if settings.reporting.json {
                    r#"{"error":"timeout handler"}"#
                } else {
                    "timeout handler"
                });
                std::process::exit(NO_RESULT.into());
            };
            thread::Builder::new().spawn(expire).context("cannot apply --suicide-length")?;
        }
        ensure!(
            !settings.reporting.machine_stime || usage::machine_system_time().is_some(),
            "--stime-use-proc needs /proc/stat"
        );
        let places =
            cpus::places(settings.pinning).context("cannot read the CPU affinity mask")?.leak();
        Ok(Session { settings, addresses: socket::server_addresses(settings)?, places })
    }

    /// Prints what is known before a test, and fails if the kernel refuses what the flags ask.
    fn begin_report(&self, output: &mut Output) -> Result<()> {
        let settings = self.settings;
        print_plan(settings, output);
        if settings.pinning == Pinning::Cpu {
            let allowed: Vec<_> =
                self.places.iter().flat_map(|place| place.allowed.clone()).collect();
            output.put("allowed_core_num", allowed.len());
            output.put("allowed_cores", &*cpus::format_list(&allowed));
        }
        // IPv4 if possible, as a name may have an IPv6 address on a host without IPv6.
        let address =
            self.addresses.iter().find(|address| address.is_ipv4()).unwrap_or(&self.addresses[0]);
        let granted = socket::probe(settings, *address)?;
        if settings.io_uring {
            Ring::new(1, 1)?;
        }
        if settings.socket.send_buffer > 0 {
            output.put("sndbuf_granted", granted.send);
        }
        if settings.socket.receive_buffer > 0 {
            output.put("rcvbuf_granted", granted.receive);
        }
        Ok(())
    }

    fn log(&self, message: impl Display) {
        if self.settings.reporting.verbose {
            report::complain(message);
        }
    }
}

fn print_plan(settings: &Settings, output: &mut Output) {
    output.begin();
    match settings.length {
        Length::Seconds(seconds) => output.put("total_run_time", seconds),
        Length::Transactions(count) => output.put("total_transactions", count),
    }
}

/// Ends a test's report, and gives the exit status.
fn conclude(result: Result<()>, output: &mut Output) -> u8 {
    let message = result.as_ref().err().map(|error| format!("{error:#}"));
    output.end(message.as_deref());
    message.into_iter().for_each(report::complain);
    match result {
        _ if signals::interrupted() => INTERRUPTED,
        Ok(()) => 0,
        Err(error) if error.is::<NothingMeasured>() => NO_RESULT,
        Err(_) => FAILED,
    }
}

#[derive(Debug)]
struct NothingMeasured(String);

impl Display for NothingMeasured {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "nothing was measured{}", self.0)
    }
}

/// Fails if the test ran to its end without a result.
fn require_result(measurement: &Measurement, crew: &Crew) -> Result<()> {
    if measurement.is_empty() { Err(anyhow!(NothingMeasured(suspicion(crew)))) } else { Ok(()) }
}

/// What the workers saw that may explain a failure, as the end of a sentence.
fn suspicion(crew: &Crew) -> String {
    crew.shared.suspicion.get().map(|suspicion| format!("; {suspicion}")).unwrap_or_default()
}

/// Notices when nothing has moved for too long.
struct Watchdog {
    /// `--peer-timeout`, plus the silence that the test's own pacing explains.
    limit: u64,
    seen: (Counts, u64),
    since: u64,
}

impl Watchdog {
    fn new(settings: &Settings) -> Watchdog {
        let traffic = &settings.traffic;
        let open_loop_gap = SECOND.checked_div(traffic.rate).unwrap_or(0);
        let limit = settings.peer_timeout + traffic.delay + traffic.request_gap + open_loop_gap;
        let mut watchdog = Watchdog { limit, seen: Default::default(), since: clock::now() };
        watchdog.allow_for_pacing(settings.socket.pacing_rate);
        watchdog
    }

    /// A paced socket takes no data until much of its buffer has drained.
    fn allow_for_pacing(&mut self, bytes_per_second: u64) {
        const SEND_BUFFER: u64 = 4 << 20;
        self.limit += (SEND_BUFFER * SECOND).checked_div(bytes_per_second).unwrap_or(0);
    }

    fn reset(&mut self) {
        self.since = clock::now();
    }

    /// How long the crew has made no progress.
    fn quiet_for(&mut self, settings: &Settings, crew: &Crew) -> u64 {
        let mut counts = crew.shared.progress.counts();
        if settings.program == Program::UdpRr {
            // Sending a request yet again is no progress.
            (counts.sends, counts.bytes_sent) = (0, 0);
        }
        let state = (counts, crew.shared.open_flows.load(Relaxed));
        if std::mem::replace(&mut self.seen, state) != state {
            self.reset();
        }
        clock::now() - self.since
    }
}
