//! The file in which another machine answers for the checks of a bundle.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use model::manifest::{self, CheckRecord, parse_versioned};
use model::suite::Shard;
use sys::files;

/// The version of `bundle.json` and of results files.
pub const SCHEMA: u32 = 1;

/// What one machine found.
#[derive(Serialize, Deserialize)]
pub struct Results {
    schema: u32,
    pub commit: Option<String>,
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
    pub checks: Vec<CheckRecord>,
    /// The part of each suite that it ran, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

impl Results {
    pub fn new(
        commit: Option<String>,
        tools: BTreeMap<String, String>,
        checks: Vec<CheckRecord>,
    ) -> Results {
        Results { schema: SCHEMA, commit, tools, checks, shard: None }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(&std::path::absolute(path)?, serde_json::to_string_pretty(self)? + "\n")
    }
}

/// Reads a results file or a bundle's index.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_versioned(&files::read_past(path, manifest::SIZE_LIMIT)?, SCHEMA)
        .with_context(|| format!("cannot use {}", path.display()))
}
