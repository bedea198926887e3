//! A finished test's keys, in the original's order. Added ones come after all of those.

use super::{Output, Value};
use crate::control::Datagrams;
use crate::engine::Crew;
use crate::os::clock;
use crate::os::usage::{self, Usage};
use crate::program::Program;
use crate::settings::Settings;
use crate::socket::Diagnostics;
use crate::stats::{Counts, Record, Summary};

/// What one end measured.
pub struct Measurement {
    settings: &'static Settings,
    pub records: Vec<Record>,
    pub summary: Summary,
    pub counts: Counts,
    pub start_time: u64,
    /// Without the warm-up.
    measured: Counts,
    usage: [Usage; 2],
    diagnostics: Diagnostics,
}

/// What the control connection added.
#[derive(Default)]
pub struct Exchanged {
    pub strays: u64,
    pub remote_rate: u64,
    /// Known only when both ends of `udp_stream` are this implementation.
    pub datagrams: Option<Datagrams>,
}

impl Measurement {
    /// Stops the crew and sums up.
    pub fn take(settings: &'static Settings, crew: &mut Crew) -> Measurement {
        let (records, diagnostics) = crew.stop();
        let origin = *crew.shared.progress.origin(clock::now());
        let mut usage = [origin.usage, Usage::of_process()];
        if settings.reporting.machine_stime {
            usage[0].system = 0;
            usage[1].system = usage::machine_system_time()
                .unwrap_or(0)
                .saturating_sub(origin.machine_system_time);
        }
        let counts = crew.shared.progress.counts();
        let summary = Summary::of(&records, &settings.reporting.percentiles);
        let measured = counts.since(origin.counts);
        Measurement {
            settings,
            records,
            summary,
            counts,
            start_time: origin.time,
            measured,
            usage,
            diagnostics,
        }
    }

    /// For DONE and BYE: transactions, or bits read, per second.
    pub fn rate(&self) -> u64 {
        if !self.settings.measures() {
            return 0;
        }
        (self.summary.rate * if self.settings.program.is_stream() { 8.0 } else { 1.0 }) as u64
    }

    /// Whether this end should have a throughput and has none.
    pub fn is_empty(&self) -> bool {
        self.settings.measures() && self.summary.total == 0
    }

    pub fn print(&self, output: &mut Output, exchanged: &Exchanged) {
        let settings = self.settings;
        output.put("invalid_secret_count", exchanged.strays);
        output.put("time_start", Value::seconds(self.start_time, 9));
        self.print_usage(output);
        if settings.measures() {
            self.print_throughput(output);
        }
        if settings.traffic.rx_zerocopy {
            output.put("bytes_mmaped", self.diagnostics.bytes_mapped);
            output.put(
                "percent_mmaped",
                percent(self.diagnostics.bytes_mapped, self.counts.bytes_received) as u64,
            );
        }
        output.put("local_throughput", self.rate());
        output.put("remote_throughput", exchanged.remote_rate);
        self.print_loss(output, exchanged.datagrams);
        if settings.client && settings.traffic.rate > 0 {
            let unanswered: u64 = self.records.iter().map(|record| record.unanswered).sum();
            output.put("requests_due", self.summary.total + unanswered);
            output.put("requests_unanswered", unanswered);
        }
        if settings.reporting.tcp_info {
            output.put("tcp_segments_sent", self.diagnostics.segments_sent);
            output.put("tcp_retransmits", self.diagnostics.retransmits);
        }
        if settings.reporting.cpu_cost {
            self.print_cpu_cost(output);
        }
        if output.is_json() {
            output.put("bytes_sent", self.counts.bytes_sent);
            output.put("bytes_received", self.counts.bytes_received);
        }
    }

    fn print_usage(&self, output: &mut Output) {
        let mut pair = |name: &str, [start, end]: [Value; 2]| {
            output.put(&format!("{name}_start"), start);
            output.put(&format!("{name}_end"), end);
        };
        pair("utime", self.usage.map(|usage| Value::seconds(usage.user, 6)));
        pair("stime", self.usage.map(|usage| Value::seconds(usage.system, 6)));
        for (index, name) in Usage::COUNT_NAMES.into_iter().enumerate() {
            pair(name, self.usage.map(|usage| usage.counts[index].into()));
        }
    }

    fn print_throughput(&self, output: &mut Output) {
        let (summary, reporting, stream) =
            (&self.summary, &self.settings.reporting, self.settings.program.is_stream());
        if !stream {
            output.put("num_transactions", summary.total);
            if self.settings.client && reporting.rtt_file.is_some() {
                output.put(
                    "rtt_transactions_logged",
                    self.records.iter().map(|record| record.rtts.len()).sum::<usize>(),
                );
            }
            let latency = &summary.latency;
            for (name, value) in [
                ("min", latency.min),
                ("max", latency.max),
                ("mean", latency.mean),
                ("stddev", latency.deviation),
            ] {
                output.put(&format!("latency_{name}"), Value::seconds(value, 9));
            }
            for (percent, &value) in reporting.percentiles.iter().zip(&latency.percentiles) {
                output.put(&format!("latency_p{percent}"), Value::seconds(value, 9));
            }
        }
        output.put("num_samples", summary.samples);
        output.put("time_end", Value::seconds(summary.end_time.max(self.start_time), 9));
        output.put("correlation_coefficient", Value::decimal(summary.correlation, 2));
        if stream {
            let (value, unit) = reporting.scale.express(summary.rate * 8.0);
            output.put("throughput", Value::decimal(value, 2));
            output.put("throughput_units", unit);
        } else {
            output.put("throughput", Value::decimal(summary.rate, 2));
        }
    }

    /// Silent when nothing was lost, so that a clean run has exactly the original's keys.
    fn print_loss(&self, output: &mut Output, both_ends: Option<Datagrams>) {
        let (settings, diagnostics) = (self.settings, &self.diagnostics);
        let (sent, received) = match both_ends {
            Some(datagrams) => (Some(datagrams.sent), Some(datagrams.received)),
            None => (
                settings.client.then_some(self.counts.sends),
                settings.measures().then_some(self.counts.receives),
            ),
        };
        let retries = (settings.program == Program::UdpRr && settings.client)
            .then_some(diagnostics.retransmits);
        let lost = match (retries, both_ends) {
            (Some(retries), _) => Some(retries.saturating_sub(diagnostics.duplicates)),
            (None, datagrams) => {
                datagrams.map(|datagrams| datagrams.sent.saturating_sub(datagrams.received))
            }
        };
        let wanted = settings.reporting.loss_stats
            || output.is_json()
            || lost > Some(0)
            || diagnostics.buffer_drops > 0;
        if settings.program.is_tcp() || !wanted {
            return;
        }
        for (key, count) in [
            ("datagrams_sent", sent),
            ("datagrams_received", received),
            ("datagrams_lost", lost),
            ("requests_resent", retries),
            ("receive_buffer_drops", (!settings.client).then_some(diagnostics.buffer_drops)),
        ] {
            count.into_iter().for_each(|count| output.put(key, count));
        }
        if let Some((lost, sent)) = lost.zip(sent) {
            output.put("loss_percent", Value::decimal(percent(lost, sent), 4));
        }
    }

    fn print_cpu_cost(&self, output: &mut Output) {
        let [start, end] = self.usage.map(|usage| usage.user + usage.system);
        let time = end.saturating_sub(start);
        let (key, work) = if self.settings.program.is_stream() {
            ("cpu_ns_per_byte", self.measured.bytes_sent + self.measured.bytes_received)
        } else {
            ("cpu_ns_per_transaction", self.measured.transactions)
        };
        output.put("cpu_time", Value::seconds(time, 6));
        output.put(key, Value::decimal(if work == 0 { 0.0 } else { time as f64 / work as f64 }, 4));
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
