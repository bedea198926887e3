//! A check: what must run on a target before its files ship.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cpu::Cpu;
use crate::manifest::Level;
use crate::need::Need;
use crate::suite::Portable;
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
    /// The CPUs that `matrix.toml` names for it.
    #[serde(skip)]
    pub cpus: Vec<Cpu>,
    /// The one that this run of it is for, unless that is simply the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_cpu: Option<Cpu>,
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
    /// A script of the project that does not ship, by its path from `matrix.toml`.
    Script(PathBuf),
    /// The project's own tests, with the archive of their tree as the test program.
    Suite(Box<Portable>),
}

impl Check {
    /// Its run on `cpu`. No name of the user's can hold an `@`.
    pub fn on(&self, cpu: Cpu) -> Check {
        Check { name: format!("{}@{cpu}", self.name), named_cpu: Some(cpu), ..self.clone() }
    }

    pub fn test_bin(&self) -> Option<&str> {
        match &self.program {
            Program::Test { bin, .. } => Some(bin),
            _ => None,
        }
    }

    pub fn script(&self) -> Option<&Path> {
        match &self.program {
            Program::Script(path) => Some(path),
            _ => None,
        }
    }

    pub fn suite(&self) -> Option<&Portable> {
        match &self.program {
            Program::Suite(portable) => Some(portable),
            _ => None,
        }
    }

    /// Whether it takes nothing but the product's files, so that it can be repeated anywhere.
    pub fn is_plain_smoke(&self) -> bool {
        self.level() == Level::Smoke && self.needs.is_empty()
    }

    pub fn level(&self) -> Level {
        match self.program {
            Program::Shipped(_) | Program::Script(_) => Level::Smoke,
            Program::Suite(_) => Level::Suite,
            Program::Test { .. } => Level::Integration,
        }
    }
}
