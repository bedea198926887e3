//! `manifest.json`: what a release holds and what ran on it. The stages meet here.
//!
//! It has no times and no local paths, so the same release gives the same file. Readers keep
//! the keys and words that they do not know, and a key added later needs a default.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::extras::{Extra, Image, ImageIndex};
use crate::target::{Cell, GlibcVersion, Target};
use crate::{files, newer};

pub const FILE_NAME: &str = "manifest.json";
pub const SCHEMA: u32 = 1;
pub const SIZE_LIMIT: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub schema: u32,
    /// `vVERSION`, or `nightly-YYYYMMDD-SHA`.
    pub tag: String,
    /// Users download from the folder of the tag's name below this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download_url: Option<String>,
    /// Absent outside a git repository.
    pub commit: Option<String>,
    /// Whether the tree had changes that the commit lacks.
    pub dirty: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dirty_reason: Option<String>,
    /// What builds were meant to read although the commit lacks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted_inputs: Vec<String>,
    /// The time on every file in the tarballs, in seconds since 1970.
    pub source_date_epoch: u64,
    pub tools: BTreeMap<String, String>,
    /// Everything that `matrix.toml` asks for, which is more than a narrowed run holds.
    pub matrix: Vec<Cell>,
    /// The targets for which only a check on hardware allows publishing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hardware: Vec<Target>,
    /// The targets of a split run whose results have not been merged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Target>,
    pub artifacts: Vec<Artifact>,
    pub extras: Vec<Extra>,
    pub images: Vec<Image>,
    pub image_indexes: Vec<ImageIndex>,
    pub checks: Vec<CheckRecord>,
    /// The smoke checks that also passed on the baseline CPU. Any other outcome is in `checks`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub baseline_passes: Vec<CheckRecord>,
    /// Steps other than checks that failed.
    pub failures: Vec<Failure>,
    /// `report.html`, which `SHA256SUMS` leaves out. The first releases did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Extra>,
    /// The file as it was read, with all that a newer Tierone may have put there.
    #[serde(skip)]
    pub stored: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub product: String,
    pub target: Target,
    pub kind: ArtifactKind,
    pub version: String,
    pub sha256: String,
    pub size: u64,
    #[serde(flatten)]
    pub linkage: Linkage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArtifactKind {
    Tarball,
    Debug,
    Deb,
    /// A newer Tierone's.
    #[serde(other)]
    Unknown,
}

/// What an artifact's programs need from the system that runs them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Linkage {
    /// The oldest glibc that the build promises to run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glibc_floor: Option<GlibcVersion>,
    /// Shared libraries that the tarball does not bring.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub product: String,
    pub target: Target,
    pub name: String,
    pub level: Level,
    /// Whether a skip stops `publish`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    pub runner: String,
    pub emulated: bool,
    /// The kernel's release and the CPU's model, for a check that reached a runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The digest of the artifact that the check ran against.
    pub artifact_sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Smoke,
    Integration,
    /// `cargo test` on a target, which only `test` runs.
    Unit,
    /// A newer Tierone's.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// A newer Tierone's, which may stand for a failure.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub step: String,
    #[serde(flatten)]
    pub cell: Option<Cell>,
    pub reason: String,
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Manifest> {
        let path = dir.join(FILE_NAME);
        ensure!(
            path.exists(),
            "{} has no {FILE_NAME}, so no release finished there",
            dir.display()
        );
        let mut json = Vec::new();
        files::open(&path)?.take(SIZE_LIMIT + 1).read_to_end(&mut json)?;
        Manifest::parse(&json).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn parse(json: &[u8]) -> Result<Manifest> {
        let mut manifest: Manifest = parse_versioned(json, SCHEMA)?;
        manifest.stored = Some(parse_versioned(json, SCHEMA)?);
        for artifact in &manifest.artifacts {
            ensure!(is_plain_name(&artifact.name), "`{}` is not a plain file name", artifact.name);
        }
        manifest.require_plain_extras()?;
        Ok(manifest)
    }

    pub fn to_json(&self) -> Result<String> {
        if let Some(stored) = &self.stored {
            let known = serde_json::to_value(self)?;
            let whole = newer::restore(known.clone(), &understood(stored)?, stored);
            // A `Value` sorts its keys, so it is written only if it says more.
            if whole != known {
                return Ok(format!("{whole:#}\n"));
            }
        }
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// The keys of a newer Tierone, with their values.
    pub fn unknown_keys(&self) -> Vec<(String, &Value)> {
        let lost = |stored| Some(newer::lost_keys(&understood(stored).ok()?, stored));
        self.stored.as_ref().and_then(lost).unwrap_or_default()
    }

    pub fn checks_with(&self, outcome: Outcome) -> impl Iterator<Item = &CheckRecord> {
        self.checks.iter().filter(move |check| check.outcome == outcome)
    }

    pub fn tarballs(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.iter().filter(|artifact| artifact.kind == ArtifactKind::Tarball)
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty() || self.checks_with(Outcome::Failed).next().is_some()
    }
}

fn understood(stored: &Value) -> Result<Value> {
    Ok(serde_json::to_value(Manifest::deserialize(stored)?)?)
}

impl Artifact {
    pub fn cell(&self) -> Cell {
        Cell { product: self.product.clone(), target: self.target }
    }
}

impl CheckRecord {
    /// Whether it is known to have run.
    pub fn ran(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Failed)
    }

    /// Its name, and whether it is required.
    pub fn title(&self) -> String {
        self.name.clone() + if self.required { " (required)" } else { "" }
    }

    /// Such as `vm (emulated), sifive-u54, Linux 6.12.0`.
    pub fn place(&self) -> String {
        let runner = self.runner.clone() + if self.emulated { " (emulated)" } else { "" };
        let kernel = self.kernel.as_ref().map(|release| format!("Linux {release}"));
        Vec::from_iter([Some(runner), self.cpu.clone(), kernel].into_iter().flatten()).join(", ")
    }

    pub fn cell(&self) -> Cell {
        Cell { product: self.product.clone(), target: self.target }
    }
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Failed => "failed",
            Outcome::Skipped => "skipped",
            Outcome::Unknown => "unknown",
        }
    }
}

/// Reads JSON whose `schema` must be `known`. That is looked at first, as the rest may differ.
pub fn parse_versioned<T: DeserializeOwned>(json: &[u8], known: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    ensure!(json.len() as u64 <= SIZE_LIMIT, "it is larger than {} MiB", SIZE_LIMIT >> 20);
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let Version { schema } = serde_json::from_slice(json)?;
    ensure!(
        schema == known,
        "it has schema {schema} and this Tierone reads {known}; upgrade Tierone"
    );
    Ok(serde_json::from_slice(json)?)
}

/// Whether `name` is safe as a file name, in a URL and as a GitHub asset, which rewrites others.
pub fn is_plain_name(name: &str) -> bool {
    name.len() <= 200
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.ends_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A manifest as schema 1 stores it. Every later Tierone must read this text.
    pub const STORED: &str = r#"{
      "schema": 1, "commit": "0123abc", "dirty": false, "source_date_epoch": 946684800,
      "tools": {"zig": "0.15.2"},
      "matrix": [{"product": "hello", "target": "riscv64-gnu"}, {"product": "hello", "target": "x64-musl"}],
      "artifacts": [{"name": "hello-1.0-linux-riscv64.tar.gz", "product": "hello", "target": "riscv64-gnu",
        "kind": "tarball", "version": "1.0", "sha256": "ab", "size": 2048,
        "glibc_floor": "2.29", "libraries": ["libc.so.6"]}],
      "checks": [{"product": "hello", "target": "riscv64-gnu", "name": "version", "level": "smoke",
        "runner": "qemu-user", "emulated": true, "outcome": "passed", "artifact_sha256": "ab"}],
      "failures": [{"step": "build", "product": "hello", "target": "x64-musl", "reason": "it broke"}]
    }"#;

    #[test]
    fn a_stored_manifest_survives_a_round_trip() {
        let manifest = Manifest::parse(STORED.as_bytes()).unwrap();
        assert_eq!(manifest.artifacts[0].linkage.libraries, ["libc.so.6"]);
        assert_eq!(manifest.failures[0].cell, Some(manifest.matrix[1].clone()));
        assert_round_trip(manifest);
    }

    fn assert_round_trip(manifest: Manifest) {
        let again = Manifest::parse(manifest.to_json().unwrap().as_bytes()).unwrap();
        assert_eq!(again.unknown_keys(), manifest.unknown_keys());
        assert_eq!(Manifest { stored: None, ..again }, Manifest { stored: None, ..manifest });
    }

    #[test]
    fn a_newer_key_anywhere_and_newer_words_survive_a_change() {
        let plain = Manifest::parse(STORED.as_bytes()).unwrap().to_json().unwrap();
        let plain = plain.replace("\"tarball\"", "\"rpm\"").replace("smoke", "suite");
        let plain = plain.replace("passed", "flaky");
        for (at, _) in plain.match_indices('{') {
            let mut json = plain.clone();
            json.insert_str(at + 1, r#""later": "word","#);
            let mut manifest = Manifest::parse(json.as_bytes()).unwrap();
            assert_eq!(manifest.checks[0].outcome, Outcome::Unknown);
            manifest.checks[0].runner = "vm".to_owned();
            let value = |json: &str| serde_json::from_str::<Value>(json).unwrap();
            assert_eq!(
                value(&manifest.to_json().unwrap()),
                value(&json.replace("qemu-user", "vm"))
            );
        }
    }

    #[test]
    fn a_later_schema_and_a_path_for_a_name_are_refused() {
        let refusal = |from, to| {
            Manifest::parse(STORED.replace(from, to).as_bytes()).unwrap_err().to_string()
        };
        assert!(refusal("\"schema\": 1", "\"schema\": 2").contains("upgrade"));
        assert!(refusal("hello-1.0", "../hello").contains("not a plain file name"));
    }

    #[test]
    fn a_damaged_manifest_is_refused_or_read_whole() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let mut json = STORED.as_bytes().to_vec();
            let at = random.usize(..json.len());
            json[at] = random.u8(..);
            if let Ok(manifest) = Manifest::parse(&json) {
                assert_round_trip(manifest);
            }
        }
    }
}
