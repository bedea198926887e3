//! The sources of one start, from that start until its stop.

use std::sync::Arc;

use tierone_profile::options::{CpuEvent, Options};

use crate::record::Recorder;
use crate::record::store::{Series, Store};
use crate::sources::{self, Source};

use crate::sys::log;
use crate::sys::process;

pub(super) struct Running {
    /// Declared first: sources may free what samples use only after it has closed.
    pub recorder: Recorder,
    sources: Vec<Box<dyn Source>>,
    is_stopped: bool,
    store: Arc<Store>,
    keeps_live_objects: bool,
    /// Which engine serves the CPU event.
    pub cpu_engine: Option<String>,
}

impl Running {
    pub fn start(options: &Options, store: Arc<Store>) -> Result<Self, String> {
        process::get().native.refresh();
        let recorder = Recorder::open(Arc::clone(&store), options);
        let mut running = Self {
            recorder: recorder.map_err(|error| format!("Could not reserve memory: {error}"))?,
            sources: Vec::new(),
            is_stopped: false,
            store,
            keeps_live_objects: options.events.live,
            cpu_engine: None,
        };
        running.cpu_engine = sources::start(options, &mut running.sources)?;
        Ok(running)
    }

    /// Says which engine was chosen, where the options leave a choice.
    pub fn announce(&self, options: &Options) {
        if let (Some(CpuEvent::Cpu | CpuEvent::Perf(_)), Some(engine)) =
            (&options.events.cpu, &self.cpu_engine)
        {
            log::info(&format!("Sampling with {engine}"));
        }
    }

    pub fn tick(&mut self) {
        process::get().native.refresh();
        self.sources.iter_mut().for_each(|source| source.tick());
    }

    pub fn before_dump(&mut self) {
        self.forget_live_objects();
        self.sources.iter_mut().for_each(|source| source.before_dump());
    }

    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            self.forget_live_objects();
            self.sources.iter_mut().rev().for_each(|source| source.stop());
            self.recorder.close();
        }
    }

    /// The source is about to count the objects that are alive now.
    fn forget_live_objects(&self) {
        if self.keeps_live_objects {
            self.store.clear(Series::Live);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
