//! The manifest's records of artifacts, checks and failures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::glibc::GlibcVersion;
use crate::runner::Runner;
use crate::target::{Cell, Target};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub product: String,
    pub target: Target,
    pub kind: ArtifactKind,
    pub version: String,
    /// The CPU that it was built for, if it is a further build of a product. `product` then ends with that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    pub sha256: String,
    pub size: u64,
    #[serde(flatten)]
    pub linkage: Linkage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArtifactKind {
    Tarball,
    Debug,
    Deb,
    Rpm,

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
    /// The Debian 13 package of each of those that came from one, besides the C library's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, String>,
    /// What each file holds code for beyond the architecture's oldest CPU, if anything.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extensions: BTreeMap<String, Vec<String>>,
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
    /// The CPU that was asked for by name. Without one, the check is for the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_cpu: Option<String>,
    /// The extensions that the runner's kernel lists, and the length of its vectors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isa: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_bits: Option<u32>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The digest of the artifact that the check ran against.
    pub artifact_sha256: String,
    /// Those of a suite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRecord>,
}

/// One of a project's own tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestRecord {
    pub name: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl TestRecord {
    pub fn new(name: &str, outcome: Outcome) -> TestRecord {
        TestRecord { name: name.to_owned(), outcome, reason: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Smoke,
    Integration,
    /// `cargo test` on a target, which only `test` runs.
    Unit,
    /// The project's own tests, on the build that was packaged.
    Suite,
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

impl Artifact {
    pub fn cell(&self) -> Cell {
        Cell { product: self.product.clone(), target: self.target }
    }
}

impl Linkage {
    pub fn has_riscv_vectors(&self) -> bool {
        self.extensions.values().flatten().any(|name| name == "v" || name.starts_with("zve"))
    }
}

impl ArtifactKind {
    /// Its word in the manifest.
    pub fn id(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl CheckRecord {
    /// The runner of a check that is left to another machine.
    pub const NO_RUNNER: &str = "none";

    /// The record of a smoke check of `artifact` that has not run.
    pub fn blank(artifact: &Artifact, name: &str, runner: &str) -> CheckRecord {
        CheckRecord {
            product: artifact.product.clone(),
            target: artifact.target,
            name: name.to_owned(),
            level: Level::Smoke,
            required: false,
            runner: runner.to_owned(),
            emulated: [Runner::QemuUser.name(), Runner::Vm.name()].contains(&runner),
            kernel: None,
            cpu: None,
            named_cpu: None,
            isa: None,
            vector_bits: None,
            outcome: Outcome::Skipped,
            reason: None,
            artifact_sha256: artifact.sha256.clone(),
            tests: Vec::new(),
        }
    }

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
        let vectors = self.vector_bits.map(|bits| format!("VLEN {bits}"));
        Vec::from_iter([Some(runner), self.cpu.clone(), vectors, kernel].into_iter().flatten())
            .join(", ")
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
