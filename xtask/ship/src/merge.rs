//! Brings other machines' results into a release's manifest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use model::manifest::{CheckRecord, Level, Manifest, Outcome};
use model::suite::{self, Shard};
use run::results::{self, Results};

/// Returns the manifest with the results in `files`, or the first reason to reject one.
pub fn merged(manifest: Manifest, files: &[PathBuf]) -> Result<Manifest> {
    let mut merge = Merge { manifest, answers: BTreeMap::new(), shards: BTreeMap::new() };
    for file in files {
        merge.add(results::read_json(file)?, &results::read_json(file)?).with_context(|| {
            format!("{} is for another build; nothing was merged", file.display())
        })?;
    }
    Ok(merge.finish())
}

struct Merge {
    manifest: Manifest,
    /// The weightiest new result for each check, by the check's place in the manifest. Beside it
    /// is its stored form, which may hold more.
    answers: BTreeMap<usize, (CheckRecord, Value)>,
    /// The parts of a suite by their number, for each place in the manifest and count of parts.
    shards: BTreeMap<(usize, usize), BTreeMap<usize, CheckRecord>>,
}

impl Merge {
    fn add(&mut self, results: Results, stored: &Value) -> Result<()> {
        let commit = |it: &Option<String>| it.clone().unwrap_or("none".to_owned());
        ensure!(
            results.commit == self.manifest.commit,
            "its commit is {}, and the release's is {}",
            commit(&results.commit),
            commit(&self.manifest.commit)
        );
        for (place, record) in results.checks.into_iter().enumerate() {
            let (cell, name) = (record.cell(), &record.name);
            let checks = &self.manifest.checks;
            let index = checks.iter().position(|it| it.cell() == cell && it.name == *name);
            let index =
                index.with_context(|| format!("the release has no check `{name}` of {cell}"))?;
            ensure!(
                record.artifact_sha256 == checks[index].artifact_sha256,
                "`{name}` of {cell} ran against the digest {}, and the release's tarball has {}",
                record.artifact_sha256,
                checks[index].artifact_sha256
            );
            match results.shard.filter(|_| record.level == Level::Suite) {
                Some(Shard { number, count }) => {
                    let parts = self.shards.entry((index, count)).or_default();
                    if parts.get(&number).is_none_or(|other| weight(&record) > weight(other)) {
                        parts.insert(number, record);
                    }
                }
                None => self.answer(index, record, stored["checks"][place].clone()),
            }
        }
        for (tool, version) in results.tools {
            self.manifest.tools.entry(tool).or_insert(version);
        }
        Ok(())
    }

    fn answer(&mut self, index: usize, record: CheckRecord, stored: Value) {
        if self.answers.get(&index).is_none_or(|(other, _)| weight(&record) > weight(other)) {
            self.answers.insert(index, (record, stored));
        }
    }

    fn finish(mut self) -> Manifest {
        for ((index, count), parts) in std::mem::take(&mut self.shards) {
            if let Some(record) = joined(parts, count) {
                self.answer(index, record, Value::Null);
            }
        }
        for (index, (record, stored)) in self.answers {
            let earlier = &mut self.manifest.checks[index];
            // A pass elsewhere must not hide a failure, but a second try on that machine may.
            let is_retry = record.outcome != Outcome::Skipped && record.place() == earlier.place();
            if is_retry || weight(&record) > weight(earlier) {
                let whole = self.manifest.stored.as_mut();
                let place = whole.and_then(|it| it.pointer_mut(&format!("/checks/{index}")));
                if let (Some(Value::Object(keys)), Value::Object(answered)) = (place, stored) {
                    // A waiting check's keys describe the check, and any other's an earlier try.
                    keys.retain(|_, _| earlier.runner == CheckRecord::NO_RUNNER);
                    keys.extend(answered);
                }
                // The release says what is required, whichever Tierone ran the check.
                *earlier = CheckRecord { required: earlier.required, ..record };
            }
        }
        self.manifest.update_pending();
        self.manifest
    }
}

/// A suite's result from those of its `count` parts. Only a failure stands while some are missing.
fn joined(parts: BTreeMap<usize, CheckRecord>, count: usize) -> Option<CheckRecord> {
    let mut tests = Vec::from_iter(parts.values().flat_map(|part| part.tests.clone()));
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    let is_whole = parts.keys().copied().eq(1..=count);
    let worst = parts.into_values().min_by_key(|it| (it.outcome != Outcome::Failed, weight(it)))?;
    let record = CheckRecord { tests, ..worst };
    match (record.outcome, suite::fault(&record.tests, true)) {
        (Outcome::Failed, _) => Some(record),
        _ if !is_whole => None,
        (Outcome::Passed, reason @ Some(_)) => {
            Some(CheckRecord { outcome: Outcome::Failed, reason, ..record })
        }
        _ => Some(record),
    }
}

/// Which of two results for one check stands.
fn weight(record: &CheckRecord) -> u8 {
    match record.outcome {
        Outcome::Skipped if record.runner == CheckRecord::NO_RUNNER => 0,
        Outcome::Skipped => 1,
        Outcome::Passed if record.emulated => 2,
        Outcome::Passed => 3,
        Outcome::Unknown => 4,
        Outcome::Failed => 5,
    }
}

#[cfg(test)]
mod tests {
    use model::manifest::parse_versioned;
    use model::manifest::sample::STORED;

    use super::*;

    fn outcome(mut manifest: Manifest, merges: &[&[(&str, Outcome)]]) -> (String, Outcome) {
        let template = manifest.checks[0].clone();
        for results in merges {
            let record = |&(runner, outcome): &(&str, Outcome)| CheckRecord {
                runner: runner.to_owned(),
                emulated: runner == "vm",
                outcome,
                ..template.clone()
            };
            let results = Results::new(
                manifest.commit.clone(),
                BTreeMap::new(),
                results.iter().map(record).collect(),
            );
            let mut merge = Merge { manifest, answers: BTreeMap::new(), shards: BTreeMap::new() };
            merge.add(results, &Value::Null).unwrap();
            manifest = merge.finish();
        }
        (manifest.checks[0].runner.clone(), manifest.checks[0].outcome)
    }

    #[test]
    fn a_failure_outweighs_hardware_and_hardware_outweighs_emulation() {
        use Outcome::{Failed, Passed, Skipped};
        let stands = |merges: &[&[_]], runner: &str, expected| {
            let manifest = Manifest::parse(STORED.as_bytes()).unwrap();
            assert_eq!(outcome(manifest, merges), (runner.to_owned(), expected));
        };
        stands(&[&[("native", Passed), ("vm", Passed), ("ssh", Skipped)]], "native", Passed);
        stands(&[&[("vm", Failed), ("native", Passed), ("vm", Passed)]], "vm", Failed);
        stands(&[&[("ssh", Failed)], &[("vm", Passed)], &[("ssh", Skipped)]], "ssh", Failed);
        stands(&[&[("ssh", Failed)], &[("ssh", Passed)]], "ssh", Passed);
    }

    #[test]
    fn damaged_results_never_bring_in_another_digest() {
        let manifest = Manifest::parse(STORED.as_bytes()).unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let mut json = STORED.as_bytes().to_vec();
            json[random.usize(..STORED.len())] = random.u8(32..127);
            let mut merge = Merge {
                manifest: manifest.clone(),
                answers: BTreeMap::new(),
                shards: BTreeMap::new(),
            };
            if parse_versioned(&json, run::results::SCHEMA)
                .and_then(|results| merge.add(results, &Value::Null))
                .is_ok()
            {
                assert_eq!(merge.finish().checks[0].artifact_sha256, "ab");
            }
        }
    }
}
