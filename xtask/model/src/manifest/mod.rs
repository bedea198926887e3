//! `manifest.json`: what a release holds and what ran on it. The stages meet here.
//!
//! It has no times and no local paths, so the same release gives the same file. Readers keep
//! the keys and words that they do not know, and a key added later needs a default.

mod extras;
mod newer;
mod records;
pub mod sample;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::name::is_plain_name;
use crate::nightly;
use crate::target::{Cell, Target};

pub use self::extras::{Extra, Image, ImageIndex};
pub use self::records::{
    Artifact, ArtifactKind, CheckRecord, Failure, Level, Linkage, Outcome, TestRecord,
};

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

impl Manifest {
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

    pub fn is_nightly(&self) -> bool {
        nightly::Tag::parse(&self.tag).is_some()
    }

    /// The tag of an index in a registry.
    pub fn image_tag(&self, index: &ImageIndex) -> String {
        let version = if self.is_nightly() { &self.tag } else { &index.version };
        format!("{version}{}", index.libc.suffix())
    }

    /// The name, SHA-256 and size of each file that `SHA256SUMS` lists.
    pub fn summed_files(&self) -> impl Iterator<Item = (&String, &String, u64)> {
        let artifacts = self.artifacts.iter().map(|it| (&it.name, &it.sha256, it.size));
        artifacts.chain(self.extras.iter().map(|it| (&it.name, &it.sha256, it.size)))
    }

    /// These names go into paths and URLs.
    fn require_plain_extras(&self) -> Result<()> {
        let images = self.images.iter().flat_map(|it| [&it.product, &it.name, &it.version]);
        let indexes = self.image_indexes.iter().flat_map(|it| [&it.product, &it.name, &it.version]);
        let tag = [&self.tag].into_iter().filter(|tag| !tag.is_empty());
        for name in self
            .extras
            .iter()
            .chain(&self.report)
            .map(|it| &it.name)
            .chain(images)
            .chain(indexes)
            .chain(tag)
        {
            ensure!(is_plain_name(name), "`{name}` is not a plain file name");
        }
        Ok(())
    }

    /// Lists the targets that have a check which no machine has answered for.
    pub fn update_pending(&mut self) {
        let waiting = self.checks.iter().filter(|check| check.runner == CheckRecord::NO_RUNNER);
        self.pending = waiting.map(|check| check.target).collect();
        self.pending.sort();
        self.pending.dedup();
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty() || self.checks_with(Outcome::Failed).next().is_some()
    }
}

fn understood(stored: &Value) -> Result<Value> {
    Ok(serde_json::to_value(Manifest::deserialize(stored)?)?)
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

#[cfg(test)]
mod tests {
    use super::sample::STORED;
    use super::*;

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
        let plain = plain.replace("\"tarball\"", "\"apk\"").replace("smoke", "fuzz");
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
