//! The runs of `--repeat` and `--precision`, and their summary.

use super::run::{Run, column, decimals};
use super::{Output, Value};
use crate::settings::{Repeats, Settings};
use crate::stats::{Estimate, LEAST_RUNS};

pub struct Series {
    repeats: Repeats,
    /// The figure that `--precision` is about.
    pub key: &'static str,
    pub runs: Vec<Run>,
}

impl Series {
    pub fn new(settings: &Settings, repeats: Repeats) -> Series {
        let key = match (settings.program.is_stream(), settings.traffic.writes) {
            (true, true) => "remote_throughput",
            (true, false) => "local_throughput",
            // An open loop's throughput is whatever was asked for.
            (false, _) if settings.traffic.rate > 0 => "latency_mean",
            (false, _) => "throughput",
        };
        Series { repeats, key, runs: Vec::new() }
    }

    fn estimate(&self, key: &str) -> Option<Estimate> {
        let values = column(&self.runs, key).filter(|values| values.len() >= 2)?;
        Some(Estimate::mean(&values, self.repeats.precision.is_some()))
    }

    /// Whether `--precision` is met, if it was given.
    pub fn is_precise(&self) -> Option<bool> {
        let wanted = self.repeats.precision?;
        let estimate = self.estimate(self.key).filter(|_| self.runs.len() >= LEAST_RUNS);
        Some(estimate.is_some_and(|estimate| estimate.precision() <= wanted))
    }

    pub fn is_over(&self) -> bool {
        self.runs.len() >= self.repeats.most || self.is_precise() == Some(true)
    }

    /// Prints nothing for fewer than two runs.
    pub fn print(&self, output: &mut Output) {
        let [first, _, ..] = &self.runs[..] else {
            return;
        };
        output.put("runs", self.runs.len());
        for (key, estimate) in first.measures().filter_map(|key| Some((key, self.estimate(key)?))) {
            for (suffix, value) in
                [("", estimate.value), ("_low", estimate.low), ("_high", estimate.high)]
            {
                output.put(&format!("summary_{key}{suffix}"), Value::decimal(value, decimals(key)));
            }
        }
        if let Some(estimate) = self.estimate(self.key) {
            output.put("precision_percent", Value::decimal(100.0 * estimate.precision(), 2));
        }
        if let Some(met) = self.is_precise() {
            output.put("precision_met", Value::Switch(met));
        }
        output.end(None);
    }
}
