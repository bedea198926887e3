//! The sources of one start, from that start until its stop.

use std::sync::Arc;

use tierone_profile::options::{CpuEvent, Options};

use crate::record::Recorder;
use crate::record::store::{Series, Store};
use crate::sources::{self, Source};

use crate::jvm;
use crate::sys::log;
use crate::sys::process;

pub(super) struct Running {
    /// Declared first: sources may free what samples use only after it has closed.
    pub recorder: Recorder,
    hooked: Vec<Box<dyn Source>>,
    signalled: Vec<Box<dyn Source>>,
    /// Stopped, as their signal was taken.
    displaced: Vec<Box<dyn Source>>,
    is_stopped: bool,
    has_ticked: bool,
    store: Arc<Store>,
    keeps_live_objects: bool,
    logs_stats: bool,
    /// Which engine serves the CPU event.
    pub cpu_engine: Option<String>,
}

impl Running {
    pub fn start(options: &Options, store: Arc<Store>) -> Result<Self, String> {
        process::get().native.refresh();
        let mut running = Self {
            recorder: Recorder::open(Arc::clone(&store), options)?,
            logs_stats: options.features.stats,
            hooked: Vec::new(),
            signalled: Vec::new(),
            displaced: Vec::new(),
            is_stopped: false,
            has_ticked: false,
            store,
            keeps_live_objects: options.events.live,
            cpu_engine: None,
        };
        sources::start_hooked(options, &mut running.hooked)?;
        running.cpu_engine = sources::start_signalled(options, &mut running.signalled)?;
        Ok(running)
    }

    /// Says which engine was chosen, where the options leave a choice.
    pub fn announce(&self, options: &Options) {
        if let (Some(CpuEvent::Cpu | CpuEvent::Perf(_)), Some(engine)) =
            (&options.events.cpu, &self.cpu_engine)
        {
            let say = if engine.starts_with("ctimer") { log::info } else { log::aside };
            say(&format!("Sampling with {engine}"));
        }
    }

    pub fn tick(&mut self, options: &Options) {
        // The first tick comes at once, and the JVM's start should not compete with this.
        if std::mem::replace(&mut self.has_ticked, true)
            && let Some(vm) = jvm::get()
        {
            vm.hotspot.count_safepoints(|| vm.counters());
        }
        if process::get().native.refresh() {
            sources::pace::note_surprise();
        }
        self.sources().for_each(|source| source.tick());
        if self.signalled.iter().any(|source| source.is_displaced()) {
            self.signalled.iter_mut().rev().for_each(|source| source.stop());
            self.displaced.append(&mut self.signalled);
            if let Err(error) = sources::start_signalled(options, &mut self.signalled) {
                log::error(&format!("Sampling has ended early. {error}"));
            }
        }
    }

    /// Goes on with another store, and gives the closed recorder of the last.
    pub fn move_to(&mut self, store: Arc<Store>, options: &Options) -> Result<Recorder, String> {
        let next = self.recorder.hand_over(Arc::clone(&store), options)?;
        self.store = store;
        Ok(std::mem::replace(&mut self.recorder, next))
    }

    fn sources(&mut self) -> impl DoubleEndedIterator<Item = &mut Box<dyn Source>> {
        self.hooked.iter_mut().chain(&mut self.signalled)
    }

    pub fn before_dump(&mut self) {
        self.forget_live_objects();
        self.sources().for_each(|source| source.before_dump());
    }

    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_stopped, true) {
            self.forget_live_objects();
            self.sources().rev().for_each(|source| source.stop());
            self.recorder.close();
            if self.logs_stats {
                let (walks, nanos) =
                    (self.store.counts.walks.get(), self.store.counts.walk_nanos.get());
                log::info(&format!(
                    "Collected {walks} stacks, avg time = {} ns",
                    nanos / walks.max(1)
                ));
            }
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
