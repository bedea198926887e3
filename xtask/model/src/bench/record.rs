//! The file that `bench --save` writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::settings::Better;
use crate::target::Target;

pub const SCHEMA: u32 = 1;

/// What Tierone itself measures. Any other metric is a figure that the program printed.
pub mod metric {
    pub const INSTRUCTIONS: &str = "instructions";
    pub const TIME: &str = "time";
    pub const CPU_TIME: &str = "cpu-time";
    pub const PEAK_MEMORY: &str = "peak-memory";
    pub const ALL: [&str; 4] = [INSTRUCTIONS, TIME, CPU_TIME, PEAK_MEMORY];
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub schema: u32,
    #[serde(default)]
    pub commit: Option<String>,
    /// In seconds since 1970.
    #[serde(default)]
    pub measured: u64,
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
    pub results: Vec<Record>,
    #[serde(default)]
    pub skipped: Vec<Skip>,
}

/// One metric of one benchmark on one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub product: String,
    pub target: Target,
    /// The benchmark's, followed by `@CPU` if it was counted on a named one.
    pub name: String,
    pub runner: String,
    pub emulated: bool,
    pub metric: String,
    /// The median, or the count.
    pub value: f64,
    #[serde(default)]
    pub unit: String,
    #[serde(default)]
    pub better: Better,
    /// The ends of the median's 95% interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<f64>,
    /// In percent, if `matrix.toml` sets one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Hardware>,
    /// The emulated CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    /// What the kernel executed meanwhile, in the unit of `value` and no part of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_instructions: Option<f64>,
    /// The largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<Function>,
}

/// Times are compared only where all of this is equal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    /// A digest of the machine's name and id.
    pub id: String,
    pub cpu: String,
    pub cores: u32,
    pub kernel: String,
    pub governor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub file: String,
    pub instructions: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skip {
    pub product: String,
    pub target: Target,
    pub name: String,
    pub reason: String,
}

impl Results {
    /// Adds what another run measured of the same commit.
    pub fn absorb(&mut self, other: Results) -> Result<(), String> {
        if self.results.is_empty() {
            (self.commit, self.measured) = (other.commit, other.measured);
        } else if self.commit != other.commit {
            return Err(
                "is of another commit than the files before it; compare them with --against"
                    .to_owned(),
            );
        }
        self.tools.extend(other.tools);
        self.results.extend(other.results);
        self.skipped.extend(other.skipped);
        Ok(())
    }
}

impl Record {
    /// Whether both measure the same thing, on whichever machine.
    pub fn is_like(&self, other: &Record) -> bool {
        (&self.product, self.target, &self.name, &self.metric, &self.unit, &self.cpu)
            == (&other.product, other.target, &other.name, &other.metric, &other.unit, &other.cpu)
    }
}

impl Hardware {
    pub fn describe(&self) -> String {
        let Hardware { cpu, cores, kernel, governor, .. } = self;
        let governor = governor.as_deref().unwrap_or("none");
        format!("{cpu}, {cores} CPUs, Linux {kernel}, governor {governor}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_figure_is_read_back_as_it_was_written() {
        let mut random = fastrand::Rng::with_seed(1);
        for figure in std::iter::repeat_with(|| random.f64() / 50.0).take(1000) {
            let written = serde_json::to_string(&figure).unwrap();
            assert_eq!(serde_json::from_str::<f64>(&written).unwrap(), figure);
        }
    }
}
