//! What each step hands to the steps after it.

use std::path::{Path, PathBuf};

use model::manifest::{Artifact, ArtifactKind, CheckRecord, Extra, Image, Linkage, Outcome};
use model::{Cell, Check};
use pack::contents::Contents;
use run::{Checked, Subject};

pub enum Output {
    Tool,
    /// A folder with the build's files in their places.
    Built(PathBuf),
    Audited(Contents, Linkage),
    Packaged(Packaged),
    TestProgram(PathBuf),
    Fixtures(PathBuf),
    Image(Box<BuiltImage>),
    Checked(Checks),
}

pub struct Packaged {
    /// The tarball comes first.
    pub artifacts: Vec<(Artifact, PathBuf)>,
    pub sbom: (Extra, PathBuf),
    /// The shared libraries of Debian's that its checks need.
    pub libraries: Option<PathBuf>,
}

pub struct BuiltImage {
    pub image: Image,
    /// The layout that holds its blobs.
    pub dir: PathBuf,
    /// The check of its entry point.
    pub check: (Check, Subject),
}

#[derive(Default)]
pub struct Checks {
    /// One for each CPU that the check ran for.
    pub results: Vec<Checked>,
    /// Those of the same check in other circumstances, which the manifest lists after all the others.
    pub repeats: Vec<Checked>,
    /// A pass on the baseline CPU is the same check, which must not count twice.
    pub baseline_pass: Option<Box<CheckRecord>>,
    /// What a bundle needs to run the check elsewhere.
    pub portable: Vec<(Check, Subject)>,
}

impl Checks {
    pub fn of(result: Checked) -> Checks {
        Checks { results: vec![result], ..Checks::default() }
    }

    pub fn records(&self) -> impl Iterator<Item = &CheckRecord> {
        self.results.iter().chain(&self.repeats).map(|it| &it.record)
    }

    pub fn has_failed(&self) -> bool {
        self.records().any(|it| it.outcome == Outcome::Failed)
    }
}

/// The outputs of the steps that one step needs. The plan sees to it that they hold what it asks for.
pub struct Inputs<'a>(pub Vec<&'a Output>);

/// The first of the inputs that matches a pattern.
macro_rules! find {
    ($inputs:expr, $pattern:pat $(if $guard:expr)? => $value:expr) => {
        $inputs.0.iter().find_map(|output| match output {
            $pattern $(if $guard)? => Some($value),
            _ => None,
        })
    };
}

const PLANNED: &str = "the plan has that step come first";

impl<'a> Inputs<'a> {
    pub fn built(&self) -> &'a Path {
        find!(self, Output::Built(dir) => dir).expect(PLANNED)
    }

    pub fn audited(&self) -> (&'a Contents, &'a Linkage) {
        find!(self, Output::Audited(contents, linkage) => (contents, linkage)).expect(PLANNED)
    }

    pub fn artifact(&self, cell: &Cell, kind: ArtifactKind) -> &'a (Artifact, PathBuf) {
        let packaged = find!(self, Output::Packaged(it) if it.artifacts[0].0.cell() == *cell => it);
        packaged.and_then(|it| it.artifacts.iter().find(|it| it.0.kind == kind)).expect(PLANNED)
    }

    pub fn tarball(&self, cell: &Cell) -> &'a (Artifact, PathBuf) {
        self.artifact(cell, ArtifactKind::Tarball)
    }

    pub fn libraries(&self, cell: &Cell) -> Option<PathBuf> {
        find!(self, Output::Packaged(it) if it.artifacts[0].0.cell() == *cell => it)?
            .libraries
            .clone()
    }

    pub fn test_program(&self) -> Option<PathBuf> {
        find!(self, Output::TestProgram(path) => path.clone())
    }

    pub fn fixtures(&self) -> Option<PathBuf> {
        find!(self, Output::Fixtures(dir) => dir.clone())
    }

    pub fn image(&self) -> &'a BuiltImage {
        find!(self, Output::Image(image) => &**image).expect(PLANNED)
    }

    /// What a check that came before ran against.
    pub fn subject(&self) -> Option<&'a Subject> {
        find!(self, Output::Checked(it) if !it.portable.is_empty() => &it.portable[0].1)
    }
}
