//! `--ebpf --otlp`: sends each period to a collector, from this process.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tierone_ebpf::{Sampler, monotonic_nanos};
use tierone_export::Exporter;
use tierone_profile::options::{Endpoint, Options};

/// For the last profiles. No JVM waits for this process.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Export(Exporter);

impl Export {
    pub fn start(endpoint: &Endpoint, options: &Options) -> Result<Self> {
        let warn = |text: &str| say!("[WARN] {text}");
        let exporter = Exporter::start(endpoint, options, monotonic_nanos(), warn);
        exporter.map(Self).context("Cannot start the thread that sends profiles")
    }

    pub fn keep_up(&mut self, sampler: &mut Sampler) {
        if self.0.is_due(monotonic_nanos()) || sampler.is_full() {
            self.send(sampler);
        }
    }

    /// Fails if no profile ever arrived.
    pub fn finish(mut self, sampler: &mut Sampler) -> Result<()> {
        self.send(sampler);
        let tally = self.0.outbox.close(PATIENCE);
        let summary = self.0.outbox.describe();
        ensure!(tally.sent_profiles > 0 || tally.lost.profiles == 0, summary);
        say!("{summary}");
        Ok(())
    }

    fn send(&mut self, sampler: &mut Sampler) {
        let bounds = self.0.end_period(monotonic_nanos());
        let (report, _) = sampler.finish();
        let missed = report.profile.failures.iter().find(|it| it.0 == "lost").map_or(0, |it| it.1);
        if let Some(period) = &report.period {
            self.0.send(period, &report.methods, bounds, missed);
        }
    }
}
