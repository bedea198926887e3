//! The profiler's state: what is running, and the samples that it has.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use tierone_profile::options::{Deadline, Options};
use tierone_profile::{Format, Measure};

use super::continuous;
use super::running::Running;
use crate::output::{self, Export, Flight, JdkRecording};
use crate::record;
use crate::record::store::Store;
use crate::sources::pace;
use crate::sys::log::{self, Log};

pub(super) struct Profiler {
    session: Option<Session>,
    /// Outlives its session, so that a dump can be repeated.
    samples: Option<Samples>,
    /// The `%n` of the next profile's file.
    sequence: u64,
    has_shut_down: bool,
}

struct Session {
    running: Running,
    options: Options,
    log: Log,
    since: Instant,
    timeout: Option<Instant>,
    next_loop: Option<Instant>,
}

struct Samples {
    store: Arc<Store>,
    measure: Measure,
    started: SystemTime,
    /// The length of the sessions that have stopped.
    elapsed: Duration,
    flight: Option<Flight>,
    export: Option<Export>,
}

impl Profiler {
    pub const fn new() -> Self {
        Self { session: None, samples: None, sequence: 0, has_shut_down: false }
    }

    pub fn is_running(&self) -> bool {
        self.session.is_some()
    }

    pub fn is_recording(&self) -> bool {
        self.samples
            .as_ref()
            .is_some_and(|samples| samples.flight.is_some() || samples.export.is_some())
    }

    /// With every sample so far.
    pub fn store(&mut self) -> Option<&Store> {
        let samples = self.samples.as_mut()?;
        if let Some(session) = &self.session {
            samples.take_events(&session.running);
        }
        Some(&samples.store)
    }

    fn export(&self) -> Option<&Export> {
        self.samples.as_ref()?.export.as_ref()
    }

    pub fn metrics(&mut self) -> String {
        self.store()
            .map(output::metrics)
            .into_iter()
            .chain(self.export().map(Export::metrics))
            .collect()
    }

    pub fn status(&self) -> String {
        let Some(session) = &self.session else {
            return "Profiler is not active\n".into();
        };
        session.running.announce(&session.options);
        let export = self.export().map(Export::status).unwrap_or_default();
        format!("Profiling is running for {} seconds\n{export}", session.since.elapsed().as_secs())
    }

    /// A start that fails leaves the last profile's samples as they were.
    pub fn start(&mut self, options: Options, resume: bool) -> Result<(), String> {
        if self.is_running() {
            return Err("Profiler already started".into());
        }
        if self.has_shut_down {
            return Err("The JVM is shutting down".into());
        }
        match &options.file {
            None if options.repeat.is_some() => return Err("loop needs a file to write to".into()),
            Some(file) if options.repeat.is_some() && !file.varies() => {
                log::warn("Each loop will overwrite the last one's file: put %t or %n in its name");
            }
            _ => {}
        }
        if let Some(file) = &options.file {
            output::check_writable(&file.expand(self.sequence))?;
        }
        let timeout = options.timeout.and_then(instant_of);
        let session = self.begin(options, resume, timeout)?;
        session.running.announce(&session.options);
        Ok(())
    }

    fn begin(
        &mut self,
        options: Options,
        resume: bool,
        timeout: Option<Instant>,
    ) -> Result<&Session, String> {
        let earlier = self.samples.as_ref().filter(|_| resume);
        let store = match earlier {
            Some(samples) => Arc::clone(&samples.store),
            None => Store::new(record::overflow_frame(), options.memory_limit)
                .map_err(|error| format!("Could not reserve memory: {error}"))?
                .into(),
        };
        let jfr_file = options.file.as_ref().filter(|_| options.format == Some(Format::Jfr));
        let jfr_path = jfr_file.map(|file| file.expand(self.sequence));
        let jdk = (options.jfr_sync.as_ref().zip(jfr_path.as_ref()))
            .map(|(settings, path)| JdkRecording::start(settings, &options.events, path))
            .transpose()?;
        let running = Running::start(&options, Arc::clone(&store))?;
        // Last, so that a start that fails leaves an existing file alone.
        let mut flight = None;
        if let Some(path) = jfr_path {
            let earlier_flight = earlier.and_then(|samples| samples.flight.as_ref());
            let append = earlier_flight.is_some_and(|flight| flight.path() == path);
            flight = Some(Flight::start(path, &options, Arc::clone(&store), jdk, append)?);
            self.sequence += 1;
        }
        if earlier.is_none() {
            output::thread_names::keep_for(&store);
            record::SKIPPED.store(0, Relaxed);
        }
        self.samples = Some(Samples {
            export: Export::start(&options, &store)?,
            store,
            measure: options.events.measures().into_iter().next().unwrap_or(Measure::Cpu),
            started: earlier.map_or_else(SystemTime::now, |samples| samples.started),
            elapsed: earlier.map_or(Duration::ZERO, |samples| samples.elapsed),
            flight,
        });
        Ok(self.session.insert(Session {
            running,
            log: Log::selected(),
            since: Instant::now(),
            timeout,
            next_loop: options.repeat.and_then(instant_of),
            options,
        }))
    }

    /// Says how long the session ran.
    pub fn stop(&mut self) -> Result<Duration, String> {
        let session = self.session.take().ok_or("Profiler is not active")?;
        let elapsed = session.since.elapsed();
        self.end(session.running, elapsed).map(|()| elapsed)
    }

    fn end(&mut self, mut running: Running, elapsed: Duration) -> Result<(), String> {
        let Some(samples) = &mut self.samples else {
            return Ok(());
        };
        samples.elapsed += elapsed;
        samples.take_events(&running);
        running.stop();
        samples.take_events(&running);
        samples.warn_of_losses();
        if let Some(export) = &mut samples.export {
            export.finish(&running.recorder, &samples.store);
        }
        samples.flight.as_mut().map_or(Ok(()), Flight::finish)
    }

    pub fn dump(&mut self, options: &Options, reply: &mut dyn Write) -> Result<(), String> {
        let samples = self.samples.as_mut().ok_or("Profiler has not started")?;
        let mut duration = samples.elapsed;
        if let Some(session) = &mut self.session {
            duration += session.since.elapsed();
            session.running.before_dump();
            samples.take_events(&session.running);
        }
        let flushed = match (&mut samples.flight, &self.session) {
            (Some(flight), Some(_)) => flight.flush(),
            (Some(flight), None) => flight.finish(),
            (None, _) => Ok(()),
        };
        let format = match (options.format, &samples.flight) {
            (None, Some(_)) => return flushed,
            (Some(Format::Jfr), Some(flight)) => {
                flushed?;
                return options
                    .file
                    .as_ref()
                    .map_or(Ok(()), |file| flight.copy_to(file, self.sequence));
            }
            (Some(Format::Jfr), None) => {
                return Err("JFR is written while profiling: give the .jfr file at start".into());
            }
            (format, _) => format.unwrap_or(Format::SUMMARY),
        };
        let (mut profile, methods) = output::collect(&samples.store, samples.measure.clone());
        (profile.start, profile.duration) = (Some(samples.started), duration);
        let write = |out: &mut dyn Write| {
            tierone_profile::write(&profile, &methods, format, &options.output, out)
        };
        let Some(path) = options.file.as_ref().map(|file| file.expand(self.sequence)) else {
            return write(reply).map_err(|error| format!("Could not write the profile: {error}"));
        };
        File::create(&path).and_then(|mut file| write(&mut file)).map_err(|error| {
            let problem = output::cannot_write(&path, &error);
            format!("{problem}. The samples are kept for another dump")
        })?;
        if options.file.as_ref().is_some_and(|file| file.varies()) {
            self.sequence += 1;
        }
        Ok(())
    }

    /// Does what is due. The housekeeper calls it.
    pub fn tick(&mut self) -> Result<(), String> {
        let (Some(session), Some(samples)) = (&mut self.session, &mut self.samples) else {
            return Ok(());
        };
        session.running.tick(&session.options);
        samples.take_events(&session.running);
        if let Samples { export: Some(export), store, .. } = samples {
            continuous::keep_up(export, &mut session.running, store, &session.options)?;
        }
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|it| it <= Instant::now());
        let timeout = session.timeout;
        if is_due(timeout) {
            self.finish().map_or(Ok(()), |(_, written)| written)
        } else if is_due(session.next_loop)
            && let Some((options, written)) = self.finish()
        {
            // Samples that could not be written go into the next file.
            let restarted = self.begin(options, written.is_err(), timeout).map(drop);
            written.and(restarted)
        } else {
            Ok(())
        }
    }

    /// How long the housekeeper may sleep. `None` while nothing runs.
    pub fn next_tick(&self) -> Option<Duration> {
        let (session, samples) = (self.session.as_ref()?, self.samples.as_ref()?);
        let until = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let due = [
            session.timeout.map(until),
            session.next_loop.map(until),
            samples.flight.as_ref().and_then(Flight::due_in),
            samples.export.as_ref().map(Export::due_in),
        ];
        Some(due.into_iter().flatten().fold(pace::next_tick(), Duration::min).max(pace::ALERT_TICK))
    }

    pub fn shut_down(&mut self) -> Result<(), String> {
        self.has_shut_down = true;
        self.finish().map_or(Ok(()), |(_, written)| written)
    }

    /// Stops a running session, and writes the file that its start named.
    fn finish(&mut self) -> Option<(Options, Result<(), String>)> {
        let session = self.session.take()?;
        session.log.select();
        let options = session.options;
        let mut written = self.end(session.running, session.since.elapsed());
        if options.format.is_some_and(|format| format != Format::Jfr) {
            let mut reply = Vec::new();
            written = written.and_then(|()| self.dump(&options, &mut reply));
            log::reply(&reply);
        }
        Some((options, written))
    }
}

impl Samples {
    fn take_events(&mut self, running: &Running) {
        match (&mut self.flight, &mut self.export) {
            (Some(flight), _) => flight.keep_up(&running.recorder),
            (_, Some(export)) => export.take(&running.recorder),
            _ => running.recorder.drain_events(drop),
        }
    }

    fn warn_of_losses(&self) {
        let counts = &self.store.counts;
        if let count @ 1.. = counts.overflows.get() {
            log::warn(&format!(
                "The stack storage is full: {count} samples are shown as [storage_overflow]. memlimit sets its size"
            ));
        }
        if let count @ 1.. = counts.dropped_events.get() {
            log::warn(&format!(
                "{count} events came too fast to be written: use a longer interval"
            ));
        }
    }
}

fn instant_of(deadline: Deadline) -> Option<Instant> {
    Instant::now().checked_add(deadline.remaining(SystemTime::now()))
}
