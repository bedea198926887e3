//! A project's own tests: how they are to run, and how they ended.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use model::Target;
use model::manifest::{Outcome, TestRecord};
use sys::process::{self, CappedLog, Supervised, supervisor};

/// How much longer everything may take under an emulator.
const EMULATION_FACTOR: u64 = 10;

#[derive(Debug, Serialize)]
pub struct Suite {
    /// In place of the build system's command.
    pub run: Option<Vec<String>>,
    /// The reason for each test that is left out, by the test's name.
    pub skip: BTreeMap<String, String>,
    /// For all of it, in seconds on the host's own CPU.
    pub timeout: u64,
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
        let named = |outcome| {
            Vec::from_iter(
                tests.iter().filter(|it| it.outcome == outcome).map(|it| it.name.as_str()),
            )
        };
        let failed = named(Outcome::Failed);
        let fault = match succeeded {
None => Some(format!("timed out after {} s; raise `suite.timeout`", self.time_limit(target).as_secs())),
Some(_) if !failed.is_empty() => {
let more = if failed.len() > 5 { ", …" } else { "" };
Some(format!("{} of {} tests failed: {}{more}", failed.len(), tests.len(), failed[..failed.len().min(5)].join(", ")))
}
Some(false) => Some("its command failed".to_owned()),
Some(true) if named(Outcome::Passed).is_empty() => Some("it ran no test; turn the tests on in the build's options, or name their command in `suite.run`".to_owned()),
Some(true) => None,
};
        (tests, fault)
    }
}

/// Runs a suite's command with its output in `log`. Returns what [`Ran::succeeded`] holds.
pub fn execute(command: Supervised, limit: Duration, log: &Path) -> Result<Option<bool>> {
    writeln!(process::open_log(log)?, "$ {}", command.shown)?;
    let (mut capped, started) = (CappedLog::open(log, None)?, Instant::now());
    let status = command.follow(&mut capped)?;
    capped.finish()?;
    let timed_out = status.code() == Some(supervisor::TIMED_OUT) && started.elapsed() >= limit;
    Ok((!timed_out).then_some(status.success()))
}
