//! The server's side of a test.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::event::PollFlags;
use rustix::net::{RecvFlags, recv};

use super::lobby::{Arrival, Lobby};
use super::{HEARTBEAT, STREAM_HEARTBEAT, Session, Watchdog, conclude, require_result, suspicion};
use crate::control::{Channel, Datagrams, Kind, Message, Ports, Terms};
use crate::engine::{Crew, Stage, TICK};
use crate::os::clock::{self, seconds};
use crate::os::signals;
use crate::program::Program;
use crate::report::{Exchanged, Files, Live, Measurement, Output};
use crate::settings::Settings;
use crate::stats::Counts;
use crate::{socket, workload};

/// Serves one test, or with `--persist` one after another. Returns the exit status.
pub fn run(session: &Session, output: &mut Output) -> u8 {
    match session.begin_report(output).and_then(|()| Lobby::open(session)) {
        Ok(lobby) => serve_all(session, lobby, output),
        Err(error) => conclude(Err(error), output),
    }
}

/// Starts the server of a `--loopback` client. It listens by the time that this returns.
pub fn spawn(settings: &'static Settings, client: &Session) -> Result<JoinHandle<u8>> {
    let session = Session { settings, addresses: client.addresses.clone(), places: client.places };
    let lobby = Lobby::open(&session)?;
    let body = move || match signals::add_second_waiter() {
        Ok(()) => serve_all(&session, lobby, &mut Output::silent()),
        Err(error) => {
            conclude(Err(error).context("cannot start the server"), &mut Output::silent())
        }
    };
    thread::Builder::new().name("server".to_owned()).spawn(body).context("cannot start the server")
}

fn serve_all(session: &Session, mut lobby: Lobby, output: &mut Output) -> u8 {
    let (persist, mut first) = (session.settings.persist, true);
    loop {
        // A fault of this server's own would only come again.
        let (files, sockets, arrival) = match await_client(session, &mut lobby) {
            Ok(Some(ready)) => ready,
            Ok(None) if persist => {
                return if signals::interrupted() { super::INTERRUPTED } else { 0 };
            }
            Ok(None) => {
                return conclude(Err(anyhow!("stopped before a client came")), output);
            }
            Err(error) => return conclude(Err(error), output),
        };
        let begun = if std::mem::take(&mut first) { Ok(()) } else { session.begin_report(output) };
        let result =
            begun.and_then(|()| serve(session, &mut lobby, files, sockets, arrival, output));
        let status = conclude(result, output);
        if !persist || signals::stop_requested() {
            return status;
        }
    }
}

type DataSockets = Vec<Vec<OwnedFd>>;

/// Gets ready for a test and waits for its first client, or for a signal.
fn await_client(
    session: &Session,
    lobby: &mut Lobby,
) -> Result<Option<(Files, DataSockets, Arrival)>> {
    let files = Files::open(session.settings)?;
    let sockets = socket::data_sockets(session.settings, lobby.address, session.places)?;
    session.log(format_args!("listening on {}", lobby.address));
    while !signals::stop_requested() {
        if let Some(arrival) = lobby.poll()? {
            return Ok(Some((files, sockets, arrival)));
        }
        signals::wait(lobby.sockets(), PollFlags::IN, lobby.next_deadline());
    }
    Ok(None)
}

fn serve(
    session: &Session,
    lobby: &mut Lobby,
    files: Files,
    sockets: DataSockets,
    first: Arrival,
    output: &mut Output,
) -> Result<()> {
    let settings = session.settings;
    if !settings.program.is_tcp() {
        sockets.iter().flatten().for_each(discard_datagrams);
    }
    let workloads =
        sockets.into_iter().map(|sockets| workload::server(settings, sockets)).collect();
    let crew = Crew::spawn(settings, session.places, workloads)?;
    let now = clock::now();
    let (watchdog, live) = (Watchdog::new(settings), Live::new(settings, now, Counts::default()));
    let mut test = Test {
        settings,
        crew,
        clients: Vec::new(),
        watchdog,
        live,
        warm_at: now + settings.warmup,
    };
    let outcome = test.admit(session, lobby, first).and_then(|()| test.supervise(session, lobby));

    let Test { mut crew, mut clients, .. } = test;
    let measurement = Measurement::take(settings, &mut crew);
    let complete = clients.iter().all(|client| client.done.is_some());
    let exchanged = Exchanged {
        strays: std::mem::take(&mut lobby.strays),
        ..totals(settings, &clients, &measurement)
    };
    let has_report = outcome.is_ok();
    let outcome = outcome.and(require_result(&measurement, &crew));
    let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
    if let Some(reason) = failure.as_deref().or((!complete).then_some("it was stopped by a signal"))
    {
        clients.iter_mut().for_each(|client| client.channel.abort(reason));
    }
    // Before BYE, so that whoever sees the client finish can start another server on these ports.
    drop(crew);
    if has_report && complete {
        let mut bye =
            Message { result: measurement.rate(), ..Message::new(Kind::BYE, settings.magic) };
        exchanged.datagrams.into_iter().for_each(|datagrams| bye.set_datagrams(datagrams));
        // A client that has left by now has not spoiled this end's result.
        clients.iter_mut().for_each(|client| drop(client.channel.send(&bye)));
    }
    drop(clients);
    let written = files.write(&measurement);
    if has_report {
        measurement.print(output, &exchanged);
    }
    outcome.and(written)
}

/// Drops what came before the test, such as the tail of an earlier one.
fn discard_datagrams(socket: &OwnedFd) {
    let deadline = clock::after(TICK);
    while recv(socket, &mut [0u8; 1], RecvFlags::DONTWAIT).is_ok() && clock::now() < deadline {}
}

fn totals(settings: &Settings, clients: &[Client], measurement: &Measurement) -> Exchanged {
    let sum = |field: fn(&Message) -> u64| {
        clients.iter().flat_map(|client| &client.done).map(field).fold(0, u64::saturating_add)
    };
    let all_counted = clients.iter().all(|client| client.channel.extended && client.done.is_some());
    let datagrams = Datagrams {
        sent: sum(|done| done.datagrams().sent),
        received: measurement.counts.receives,
    };
    Exchanged {
        strays: 0,
        remote_rate: sum(|done| done.result),
        datagrams: (settings.program == Program::UdpStream && all_counted).then_some(datagrams),
    }
}

struct Client {
    channel: Channel,
    flows: u32,
    warming_up: bool,
    last_heartbeat: u64,
    done: Option<Message>,
}

struct Test {
    settings: &'static Settings,
    crew: Crew,
    clients: Vec<Client>,
    watchdog: Watchdog,
    live: Live,
    /// The end of the server's own `--warmup`.
    warm_at: u64,
}

impl Test {
    fn admit(
        &mut self,
        session: &Session,
        lobby: &mut Lobby,
        Arrival { mut channel, hello }: Arrival,
    ) -> Result<()> {
        let (settings, terms) = (self.settings, Terms::read(&hello));
        if self.clients.len() == settings.clients {
            channel.abort("it is busy with another test");
            return Ok(());
        }
        if let Some(conflict) = terms.and_then(|terms| terms.conflict(settings)) {
            channel.abort(&conflict);
            bail!("refused {}: {conflict}", channel.peer);
        }
        session.log(format_args!("{} has {} flows", channel.peer, hello.flows));
        self.clients.push(Client {
            channel,
            flows: hello.flows,
            warming_up: terms.is_some_and(Terms::warms_up),
            last_heartbeat: clock::now(),
            done: None,
        });
        if self.clients.len() == settings.clients {
            self.crew
                .shared
                .expected_flows
                .store(self.clients.iter().map(|client| u64::from(client.flows)).sum(), Relaxed);
            if !settings.persist {
                lobby.close();
            }
        }
        self.watchdog.allow_for_pacing(hello.pacing_rate);
        self.watchdog.reset();
        self.measure_if_warm(clock::now());
        self.crew.enter(Stage::Running);

        let mut ack = Message::greeting(settings);
        if terms.is_some() {
            Ports { first: settings.addresses.port }.write(&mut ack);
        }
        self.clients.last_mut().map_or(Ok(()), |client| client.channel.send(&ack))
    }

    fn measure_if_warm(&self, now: u64) {
        if now >= self.warm_at && !self.clients.iter().any(|client| client.warming_up) {
            self.crew.shared.progress.start_measuring();
        }
    }

    /// Runs until every client is done, or until a signal.
    fn supervise(&mut self, session: &Session, lobby: &mut Lobby) -> Result<()> {
        loop {
            if let Some(failure) = self.crew.failure() {
                bail!("{failure}");
            }
            while let Some(arrival) = lobby.poll()? {
                self.admit(session, lobby, arrival)?;
            }
            self.listen().map_err(|error| anyhow!("{error:#}{}", suspicion(&self.crew)))?;
            let (now, quiet) = (clock::now(), self.watchdog.quiet_for(self.settings, &self.crew));
            match self.clients.iter().find(|client| client.done.is_none()) {
                _ if signals::stop_requested() => return Ok(()),
                None if self.clients.len() == self.settings.clients => return Ok(()),
                None => {}
                Some(Client { channel, .. }) => ensure!(
                    quiet <= self.watchdog.limit,
                    "{} has stalled: no data moved for {:.0} s (--peer-timeout){}",
                    channel.peer,
                    seconds(quiet),
                    suspicion(&self.crew)
                ),
            }
            self.measure_if_warm(now);
            self.send_heartbeats(now);
            let next_line = self.live.update(now, self.crew.shared.progress.counts());
            let warm_at = if self.warm_at > now { self.warm_at } else { clock::NEVER };
            let deadline = self.crew.tick(now).min(next_line).min(warm_at);
            let running = self
                .clients
                .iter()
                .filter(|client| client.done.is_none())
                .map(|client| client.channel.as_fd());
            signals::wait(running.chain(lobby.sockets()), PollFlags::IN, deadline);
        }
    }

    /// Reassures the clients that get no data from this server.
    fn send_heartbeats(&mut self, now: u64) {
        for client in &mut self.clients {
            let period = match (&client.done, self.settings.program) {
                (Some(_), _) => HEARTBEAT,
                (None, Program::UdpStream) => STREAM_HEARTBEAT,
                (None, _) => continue,
            };
            if now >= client.last_heartbeat + period {
                client.last_heartbeat = now;
                client.channel.notify(Kind::ALIVE);
            }
        }
    }

    /// Takes a message from each running client that has sent one.
    fn listen(&mut self) -> Result<()> {
        for client in self.clients.iter_mut().filter(|client| client.done.is_none()) {
            let Some(message) = client.channel.expect(&[Kind::DONE, Kind::MEASURE, Kind::ALIVE])?
            else {
                continue;
            };
            self.watchdog.reset();
            client.warming_up &= message.kind == Kind::ALIVE;
            client.done = (message.kind == Kind::DONE).then_some(message);
        }
        Ok(())
    }
}
