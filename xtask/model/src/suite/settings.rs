//! How a project's own tests are to run, and what their results amount to.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cpu::Cpu;
use crate::manifest::{Outcome, TestRecord};
use crate::target::Target;

/// How much longer everything may take under an emulator.
pub const EMULATION_FACTOR: u64 = 10;
pub const RAN_NOTHING: &str = "it ran no test; turn the tests on in the build's options, or name their command in `suite.run`";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    /// In place of the build system's command.
    pub run: Option<Vec<String>>,
    /// The reason for each test that is left out, by the test's name.
    pub skip: BTreeMap<String, String>,
    /// For all of it, in seconds on the host's own CPU.
    pub timeout: u64,
    /// How many jobs of a workflow share it. That changes no result.
    #[serde(skip)]
    pub shards: usize,
    /// The CPUs that `matrix.toml` names for it.
    #[serde(skip)]
    pub cpus: Vec<Cpu>,
}

/// What came of running a suite.
pub struct Ran {
    /// Absent if the time limit ended it.
    pub succeeded: Option<bool>,
    pub tests: Vec<TestRecord>,
}

/// By how much to stretch a time limit for `target`.
pub fn patience(target: Target) -> u64 {
    if target.arch.is_host() { 1 } else { EMULATION_FACTOR }
}

impl Suite {
    pub fn time_limit(&self, target: Target) -> Duration {
        Duration::from_secs(self.timeout * patience(target))
    }

    /// A regular expression for exactly the skipped tests, if there are any.
    pub fn skip_pattern(&self) -> Option<String> {
        let escape =
            |c: char| if "\\.^$|?*+()[]{}".contains(c) { format!("\\{c}") } else { c.to_string() };
        let names = Vec::from_iter(
            self.skip
                .keys()
                .map(|name| format!("^{}$", String::from_iter(name.chars().map(escape)))),
        );
        (!names.is_empty()).then(|| names.join("|"))
    }

    /// Returns every test by name, the skipped ones among them, and why the suite failed if it did.
    pub fn judge(
        &self,
        target: Target,
        Ran { succeeded, mut tests }: Ran,
    ) -> (Vec<TestRecord>, Option<String>) {
        tests.retain(|test| !self.skip.contains_key(&test.name));
        tests.extend(self.skip.iter().map(|(name, reason)| TestRecord {
            reason: Some(reason.clone()),
            ..TestRecord::new(name, Outcome::Skipped)
        }));
        // They end in any order, and the same release must give the same manifest.
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        let fault = match succeeded {
            None => {
                let seconds = self.time_limit(target).as_secs();
                Some(format!("timed out after {seconds} s; raise `suite.timeout`"))
            }
            Some(succeeded) => fault(&tests, succeeded),
        };
        (tests, fault)
    }
}

/// Why a suite with these results has failed. `succeeded` is what its command says.
pub fn fault(tests: &[TestRecord], succeeded: bool) -> Option<String> {
    let failed = tests.iter().filter(|it| it.outcome == Outcome::Failed);
    let failed = Vec::from_iter(failed.map(|it| it.name.as_str()));
    if !failed.is_empty() {
        let names = failed[..failed.len().min(5)].join(", ");
        let more = if failed.len() > 5 { ", …" } else { "" };
        Some(format!("{} of {} tests failed: {names}{more}", failed.len(), tests.len()))
    } else if !succeeded {
        Some("its command failed".to_owned())
    } else {
        tests.iter().all(|it| it.outcome != Outcome::Passed).then(|| RAN_NOTHING.to_owned())
    }
}
