//! The steps that a run is made of.

use std::fmt;

use model::manifest::ArtifactKind;
use model::{Cell, Target, Tool};

use crate::config::{CARGO_TEST, SUITE};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Provision(Tool),
    Build(Cell),
    Audit(Cell),
    Package(Cell),
    TestProgram {
        cell: Cell,
        package: String,
        bin: String,
    },
    Fixtures(Cell),
    Check {
        cell: Cell,
        name: String,
        host_build: Option<Target>,
    },
    /// Gathers what a benchmark runs against. Measuring waits until the machine is quiet.
    PrepareBench {
        cell: Cell,
        name: String,
    },
    CargoTest(Cell),
    Suite(Cell),
    /// Installs a package with its own tool, and repeats the smoke checks there.
    CheckInstalled(Cell, ArtifactKind),
    Image(Cell),
    CheckImage(Cell),
    Seal,
}

impl Step {
    pub fn stage(&self) -> String {
        let name = match self {
            Step::Provision(_) => "provision",
            Step::Build(_) => "build",
            Step::Audit(_) => "audit",
            Step::Package(_) => "package",
            Step::TestProgram { .. } => "test-program",
            Step::Fixtures(_) => "fixtures",
            Step::Check { .. } => "check",
            Step::PrepareBench { .. } => "prepare-bench",
            Step::CargoTest(_) => CARGO_TEST,
            Step::Suite(_) => SUITE,
            Step::CheckInstalled(_, kind) => return format!("check-{}", kind.id()),
            Step::Image(_) => "image",
            Step::CheckImage(_) => "check-image",
            Step::Seal => "seal",
        };
        name.to_owned()
    }

    pub fn cell(&self) -> Option<&Cell> {
        match self {
            Step::Build(cell) | Step::Audit(cell) | Step::Package(cell) | Step::Fixtures(cell) => {
                Some(cell)
            }
            Step::TestProgram { cell, .. }
            | Step::Check { cell, .. }
            | Step::PrepareBench { cell, .. } => Some(cell),
            Step::CargoTest(cell) | Step::Suite(cell) | Step::CheckInstalled(cell, _) => Some(cell),
            Step::Image(cell) | Step::CheckImage(cell) => Some(cell),
            Step::Provision(_) | Step::Seal => None,
        }
    }

    /// The tool, test program or check, for stages that have several steps to a cell.
    pub fn name(&self) -> Option<String> {
        match self {
            Step::Provision(tool) => Some(tool.to_string()),
            Step::TestProgram { bin: name, .. }
            | Step::Check { name, .. }
            | Step::PrepareBench { name, .. } => Some(name.clone()),
            _ => None,
        }
    }

    /// Such as `check/hello/x64-gnu/version`. It also names the step's log and stored result.
    pub fn id(&self) -> String {
        self.words().join("/")
    }

    fn words(&self) -> Vec<String> {
        let cell = self
            .cell()
            .into_iter()
            .flat_map(|cell| [cell.product.clone(), cell.target.to_string()]);
        [self.stage()].into_iter().chain(cell).chain(self.name()).collect()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.words().join(" "))
    }
}

pub struct Planned {
    pub step: Step,
    /// Indexes of the earlier steps that it needs, its tools among them. Sealing comes after every
    /// step without listing any.
    pub after: Vec<usize>,
}
