//! The samples CSV and the RTT log.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::Measurement;
use super::output::Seconds;
use crate::os::clock::seconds;
use crate::os::usage::Usage;
use crate::settings::Settings;
use crate::stats::rows;

pub struct Files {
    settings: &'static Settings,
    samples: Option<Target>,
    rtts: Option<Target>,
}

impl Files {
    /// Opens the files before the test, so that a bad path costs no run.
    pub fn open(settings: &'static Settings) -> Result<Files> {
        let reporting = &settings.reporting;
        let open =
            |path: Option<&'static Path>, used| path.filter(|_| used).map(Target::open).transpose();
        Ok(Files {
            settings,
            samples: open(reporting.samples_file.as_deref(), settings.takes_samples())?,
            rtts: open(reporting.rtt_file.as_deref(), settings.client)?,
        })
    }

    /// Replaces what the files held, unless nothing was measured.
    pub fn write(self, measurement: &Measurement) -> Result<()> {
        if measurement.summary.samples == 0 {
            return Ok(());
        }
        let separator = if self.rtts.as_ref().is_some_and(Target::is_csv) { ',' } else { ' ' };
        let samples = self
            .samples
            .map(|target| target.fill(|out| write_samples(out, self.settings, measurement)));
        let rtts =
            self.rtts.map(|target| target.fill(|out| write_rtts(out, separator, measurement)));
        samples.into_iter().chain(rtts).collect()
    }
}

/// An output file that keeps its old content, or stays absent, until there is something to write.
struct Target {
    path: &'static Path,
    file: File,
    remove_if_unused: bool,
}

impl Target {
    fn open(path: &'static Path) -> Result<Target> {
        let opened = match File::create_new(path) {
            Ok(file) => Ok((file, true)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                OpenOptions::new().append(true).create(true).open(path).map(|file| (file, false))
            }
            Err(error) => Err(error),
        };
        let (file, remove_if_unused) =
            opened.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Target { path, file, remove_if_unused })
    }

    fn is_csv(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
    }

    fn fill(mut self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.remove_if_unused = false;
        let write = || {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
            }
            let mut out = BufWriter::new(&self.file);
            content(&mut out)?;
            out.flush()
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if self.remove_if_unused {
            let _ = fs::remove_file(self.path);
        }
    }
}

fn write_samples(
    out: &mut dyn Write,
    settings: &Settings,
    measurement: &Measurement,
) -> io::Result<()> {
    let (stream, percentiles) = (settings.program.is_stream(), &settings.reporting.percentiles);
    let count = if stream { "bytes_read" } else { "transactions" };
    write!(out, "tid,flow_id,time,{count},{count}/s,utime,stime,{}", Usage::COUNT_NAMES.join(","))?;
    if !stream {
        write!(out, ",latency_min,latency_mean,latency_max,latency_stddev")?;
        percentiles.iter().try_for_each(|percent| write!(out, ",latency_p{percent}"))?;
    }
    writeln!(out)?;
    for row in rows(&measurement.records, settings.sample_period() / 2) {
        let Some(detail) = row.detail else { continue };
        let (usage, latency) = (&detail.usage, &detail.latency);
        write!(
            out,
            "{},{},{},{},{:.2}",
            row.thread,
            row.flow,
            Seconds(row.time, 9),
            row.count,
            row.rate
        )?;
        write!(out, ",{},{}", Seconds(usage.user, 6), Seconds(usage.system, 6))?;
        usage.counts.iter().try_for_each(|count| write!(out, ",{count}"))?;
        if !stream {
            // A server has no percentiles to fill its columns with.
            let ranked = (0..percentiles.len())
                .map(|index| latency.percentiles.get(index).copied().unwrap_or(0));
            let mut values = [latency.min, latency.mean, latency.max, latency.deviation]
                .into_iter()
                .chain(ranked);
            values.try_for_each(|value| write!(out, ",{}", Seconds(value, 6)))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn write_rtts(out: &mut dyn Write, separator: char, measurement: &Measurement) -> io::Result<()> {
    writeln!(
        out,
        "{:>15}{separator}{:>10}{separator}{:>10}{separator}{:>12}",
        "timestamp", "thread_id", "flow_id", "rtt"
    )?;
    for (thread, record) in measurement.records.iter().enumerate() {
        let mut rtts: Vec<_> = record.rtts.iter().collect();
        rtts.sort_by_key(|rtt| rtt.flow);
        for rtt in rtts {
            let (time, latency) =
                (seconds(rtt.time.saturating_sub(measurement.start_time)), seconds(rtt.latency));
            writeln!(
                out,
                "{time:15.9}{separator}{thread:10}{separator}{:10}{separator}{latency:12.9}",
                rtt.flow
            )?;
        }
    }
    Ok(())
}
