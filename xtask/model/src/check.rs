//! A check: what must run on a target before its files ship.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::manifest::Level;
use crate::need::Need;
use crate::target::Target;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub program: Program,
    pub args: Vec<String>,
    pub expect: Option<String>,
    pub needs: Vec<Need>,
    #[serde(skip)]
    pub targets: Vec<Target>,
    /// In seconds.
    pub timeout: u64,
    /// Whether a skip stops `publish`. Older bundles lack it.
    #[serde(default)]
    pub required: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    /// A path in the tarball.
    Shipped(PathBuf),
    /// A binary of the Cargo workspace that is built for the checks alone.
    Test { package: String, bin: String },
}

impl Check {
    pub fn test_bin(&self) -> Option<&str> {
        match &self.program {
            Program::Shipped(_) => None,
            Program::Test { bin, .. } => Some(bin),
        }
    }

    /// Whether it takes nothing but the product's files, so that it can be repeated anywhere.
    pub fn is_plain_smoke(&self) -> bool {
        self.level() == Level::Smoke && self.needs.is_empty()
    }

    pub fn level(&self) -> Level {
        match self.program {
            Program::Shipped(_) => Level::Smoke,
            Program::Test { .. } => Level::Integration,
        }
    }
}
