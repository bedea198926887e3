//! A JFR file that grows while the profiler runs.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tierone_profile::jfr::{Constants, Mark, Recording};
use tierone_profile::options::{FilePattern, JfrOptions, Options};
use tierone_profile::{Frame, Methods, Thread};

use super::file::cannot_write;
use super::jdk_recording::JdkRecording;
use super::names::Names;
use super::surroundings::Surroundings;
use super::thread_names;
use crate::record::store::{Id, Store, VirtualThreads};
use crate::record::{self, Recorder};
use crate::sys::clock;
use crate::sys::log;

/// A killed JVM loses at most this much.
const FLUSH_NANOS: u64 = 2_000_000_000;

pub(crate) struct Flight {
    path: PathBuf,
    pattern: String,
    /// `None` once the file is complete.
    open: Option<Open>,
}

struct Open {
    recording: Recording,
    pools: Pools,
    surroundings: Surroundings,
    jdk: Option<JdkRecording>,
    /// `jfropts=mem`: the file is written only when much is waiting, or a chunk ends.
    is_in_memory: bool,
    flushed: u64,
    is_failing: bool,
}

impl Open {
    fn flush_due(&self) -> u64 {
        if self.is_in_memory && !self.is_failing { u64::MAX } else { self.flushed + FLUSH_NANOS }
    }
}

struct Pools {
    store: Arc<Store>,
    names: Names,
    threads: thread_names::Names,
}

impl Flight {
    /// With `append`, an earlier recording in the file is kept.
    pub fn start(
        path: PathBuf,
        options: &Options,
        store: Arc<Store>,
        jdk: Option<JdkRecording>,
        append: bool,
    ) -> Result<Self, String> {
        let now = clock::now();
        let begin = || {
            let mut file = File::options();
            let file = file.write(true).create(true).truncate(!append).open(&path)?;
            let has_chunks = file.metadata()?.len() > 0;
            let mut recording = Recording::new(file, options, now)?;
            // Some JDKs read a whole file by the clock of its first chunk.
            match &jdk {
                Some(jdk) => recording.fit_after(jdk.first_chunk())?,
                None if has_chunks => recording.adopt_clock(File::open(&path)?)?,
                None => {}
            }
            Ok(recording)
        };
        let open = Open {
            recording: begin().map_err(|error| cannot_write(&path, &error))?,
            surroundings: Surroundings::new(options, now),
            is_in_memory: options.jfr.has(JfrOptions::IN_MEMORY),
            pools: Pools {
                store,
                names: Names::for_jfr(),
                threads: thread_names::Names::default(),
            },
            jdk,
            flushed: now,
            is_failing: false,
        };
        Ok(Self {
            path,
            pattern: options.file.as_ref().map_or("", FilePattern::as_str).into(),
            open: Some(open),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes the recorder's events, and writes them if it is time.
    pub fn keep_up(&mut self, recorder: &Recorder) {
        let Some(open) = &mut self.open else { return };
        recorder.drain_events(|(event, weight, ids)| {
            if ids.trace_id() != 0 {
                open.recording.mark(event.time, event.tid, &Mark::Trace(ids));
            }
            open.recording.record_sample(&event, weight);
        });
        for (time, tid, mark) in recorder.take_marks() {
            open.recording.mark(time, tid, &mark);
        }
        let now = clock::now();
        open.surroundings.keep_up(now, &mut open.recording);
        if now >= open.flush_due() || (open.recording.is_due(now) && !open.is_failing) {
            let was_failing = open.is_failing;
            if let Err(error) = self.flush()
                && !was_failing
            {
                log::error(&error);
            }
        }
    }

    /// When [`keep_up`](Self::keep_up) has work, whatever the events.
    pub fn due_in(&self) -> Option<Duration> {
        let open = self.open.as_ref()?;
        let due = open.surroundings.due().min(open.flush_due());
        Some(Duration::from_nanos(due.saturating_sub(clock::now())))
    }

    pub fn flush(&mut self) -> Result<(), String> {
        let Some(open) = &mut self.open else {
            return Ok(());
        };
        open.flushed = clock::now();
        open.surroundings.before_flush(open.flushed, &mut open.recording);
        let outcome = open.recording.flush(open.flushed, &mut open.pools);
        open.pools.names.rest();
        open.pools.threads = thread_names::Names::default();
        open.is_failing = outcome.is_err();
        outcome.map_err(|error| cannot_write(&self.path, &error))
    }

    /// Completes the file. After an error, it can be tried again.
    pub fn finish(&mut self) -> Result<(), String> {
        self.flush()?;
        match self.open.take().and_then(|open| open.jdk) {
            Some(jdk) => jdk.prepend_to(&self.path),
            None => Ok(()),
        }
    }

    /// Serves a `dump` that names another file than the recording's own.
    pub fn copy_to(&self, pattern: &FilePattern, sequence: u64) -> Result<(), String> {
        let target = pattern.expand(sequence);
        if pattern.as_str() == self.pattern || is_same_file(&target, &self.path) {
            return Ok(());
        }
        let copy = || io::copy(&mut File::open(&self.path)?, &mut File::create(&target)?);
        copy().map(drop).map_err(|error| cannot_write(&target, &error))
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|it| Some(it) == identity(b))
}

impl Constants for Pools {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        self.names.stack(&self.store, Id(id), frames)
    }

    fn thread(&mut self, tid: u32) -> Thread {
        self.threads.get(tid, &self.store)
    }

    fn is_virtual(&self, tid: u32) -> bool {
        VirtualThreads::includes(tid)
    }

    fn class(&mut self, id: u32) -> String {
        record::class_name(id).unwrap_or_else(|| "unknown".into())
    }

    fn methods(&self) -> &Methods {
        self.names.methods()
    }
}
