//! Carries out a plan: calls each step's stage, and passes the results on.

mod cargo_test;
mod checks;
mod image;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};

use self::schedule::Task;
use crate::builder::{self, Build};
use crate::config::Check;
use crate::contents::Contents;
use crate::extras::Extra;
use crate::inventory::{self, Inventory};
use crate::manifest::{self, Artifact, ArtifactKind, CheckRecord, Failure, Linkage, Manifest};
use crate::plan::{Plan, Step};
use crate::project::{Project, cores};
use crate::report::progress::{Ending, Progress};
use crate::stage::{audit, build, check, package, provision};
use crate::target::{Cell, Target};
use crate::tools::{Tool, Tools};

/// What a run made.
#[derive(Default)]
pub struct Made {
    pub manifest: Manifest,
    /// The files of the release, by their path in the output folder.
    pub files: BTreeMap<String, PathBuf>,
    /// A message for each step that failed.
    pub errors: Vec<String>,
    /// Each check with the files that it runs against.
    pub subjects: Vec<(Check, check::Subject)>,
}

struct Pipeline<'a> {
    project: &'a Project,
    recheck: bool,
    results: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    built: BTreeMap<Cell, PathBuf>,
    linkage: BTreeMap<Cell, Linkage>,
    artifacts: BTreeMap<(Cell, ArtifactKind), (Artifact, PathBuf)>,
    test_programs: BTreeMap<(Cell, String), PathBuf>,
    fixtures: BTreeMap<Cell, PathBuf>,
    images: BTreeMap<Cell, crate::stage::image::Built>,
    extras: BTreeSet<Extra>,
    /// Those of the images and the extras, by their path in the output folder.
    other_files: BTreeMap<String, PathBuf>,
    /// By the step's place in the plan, so that the order does not depend on timing.
    checks: BTreeMap<usize, CheckRecord>,
    /// A step's further results, which follow all those in `checks`.
    repeats: BTreeMap<(usize, usize), CheckRecord>,
    baseline_passes: BTreeMap<usize, CheckRecord>,
    subjects: BTreeMap<usize, (Check, check::Subject)>,
    failures: BTreeMap<usize, Failure>,
    errors: BTreeMap<usize, String>,
}

/// Sets up `wanted` side by side, and reports everything that could not be had.
pub fn provision(tools: &Tools, wanted: &[Tool]) -> Result<()> {
    provision::require_obtainable(tools, wanted)?;
    let tasks: Vec<Task<()>> =
        wanted.iter().map(|_| Task { after: Vec::new(), resource: None }).collect();
    let (progress, errors) = (Progress::new(wanted.len()), Mutex::new(BTreeMap::new()));
    schedule::run(&tasks, cores().clamp(2, 4), |index| {
        let line = progress.start(Step::Provision(wanted[index]).to_string());
        line.finish(match provision::run(tools, wanted[index]) {
            Ok(worked) => Ending::of(worked),
            Err(error) => {
                errors.lock().unwrap().insert(index, format!("\n\n{}: {error:#}", wanted[index]));
                Ending::Failed
            }
        });
        true
    });
    let errors: String = errors.into_inner().unwrap().into_values().collect();
    if !errors.is_empty() {
        bail!("these tools could not be set up:{errors}");
    }
    Ok(())
}

/// Runs every step short of sealing. With `recheck`, checks that passed before run again.
pub fn run(project: &Project, plan: &Plan, recheck: bool) -> Result<Made> {
    builder::require_servable(&project.config, &project.tools, &plan.cells)?;
    provision(&project.tools, &plan.tools())?;
    provision::warn_of_departures(&project.tools, &plan.tools());
    let tasks: Vec<Task<Target>> = plan
        .steps
        .iter()
        .map(|planned| Task {
            after: planned.after.clone(),
            resource: match &planned.step {
                Step::Build(cell) | Step::TestProgram { cell, .. } | Step::CargoTest(cell) => {
                    Some(cell.target)
                }
                _ => None,
            },
        })
        .collect();
    let is_work = |step: &Step| !matches!(step, Step::Provision(_) | Step::Seal);
    let progress =
        Progress::new(plan.steps.iter().filter(|planned| is_work(&planned.step)).count());
    let pipeline = Pipeline { project, recheck, results: Mutex::default() };
    schedule::run(&tasks, project.width, |index| {
        let step = &plan.steps[index].step;
        if !is_work(step) {
            return true;
        }
        let line = progress.start(step.to_string());
        if project.verbose {
            line.announce();
        }
        let ending =
            pipeline.step(index, step).unwrap_or_else(|error| pipeline.fail(index, step, &error));
        if project.verbose && ending != Ending::Unchanged {
            line.show_log(&project.store.slot(step.id()).log());
        }
        let succeeded = ending != Ending::Failed;
        line.finish(ending);
        succeeded
    });
    progress.summarize();
    project.store.digests.save()?;
    Ok(pipeline.results.into_inner().unwrap().into_made(project))
}

impl Pipeline<'_> {
    fn results(&self) -> std::sync::MutexGuard<'_, Results> {
        self.results.lock().unwrap()
    }

    fn step(&self, index: usize, step: &Step) -> Result<Ending> {
        let project = self.project;
        let slot = project.store.slot(step.id());
        let cell = step.cell().context("this step belongs to no product")?.clone();
        let (product, target) = (&project.config.products[&cell.product], cell.target);
        let build = Build { project, product, target };
        let contents = || {
            let built = self.results().built[&cell].clone();
            Contents::gather(product, &built, &project.store.digests)
        };
        match step {
            Step::Build(_) => {
                let built = build::product(build, &slot)?;
                self.results().built.insert(cell, built);
            }
            Step::Audit(_) => {
                let local_dirs: Vec<PathBuf> =
                    builder::path_map(project).into_iter().map(|(dir, _)| dir).collect();
                let linkage = audit::run(product, target, &contents()?, &local_dirs, &slot)?;
                self.results().linkage.insert(cell, linkage);
            }
            Step::Package(_) => {
                let linkage = self.results().linkage[&cell].clone();
                let (mut contents, inventory) = (contents()?, Inventory::of(project, product)?);
                let notices = inventory.notices_file(target.libc);
                contents.offer(inventory::NOTICES, &notices, &project.store.digests)?;
                self.results()
                    .other_files
                    .insert(inventory.sbom.name.clone(), inventory.sbom_file());
                self.results().extras.insert(inventory.sbom);
                for artifact in package::run(project, product, target, &contents, linkage, &slot)? {
                    let file = slot.dir().join(&artifact.name);
                    self.results()
                        .artifacts
                        .insert((cell.clone(), artifact.kind), (artifact, file));
                }
            }
            Step::TestProgram { package, bin, .. } => {
                let program = build::test_program(build, package, bin, &slot)?;
                self.results().test_programs.insert((cell, bin.clone()), program);
            }
            Step::Fixtures(_) => {
                let dir = build::fixtures(
                    build,
                    product.fixtures.as_ref().context("there are no fixtures")?,
                    &slot,
                )?;
                self.results().fixtures.insert(cell, dir);
            }
            Step::Check { name, host_build, .. } => {
                return self.check(index, &cell, name, *host_build, &slot);
            }
            Step::CargoTest(_) => return self.cargo_test(index, build, &slot),
            Step::CheckDeb(_) => return self.check_deb(index, &cell, &slot),
            Step::Image(_) => self.image(cell, &slot)?,
            Step::CheckImage(_) => return self.check_image(index, &cell, &slot),
            Step::Provision(_) | Step::Seal => {}
        }
        Ok(Ending::of(slot.worked()))
    }

    fn fail(&self, index: usize, step: &Step, error: &anyhow::Error) -> Ending {
        let mut reason = format!("{error:#}");
        // Without this start, a path leads to the file that the user would edit.
        let snapshot = self.project.source.dir().to_string_lossy();
        let message = format!("{step} failed: {}", reason.replace(&*snapshot, ""));
        // The manifest may be published, and this machine's folders are no part of it.
        for (dir, name) in builder::path_map(self.project).iter().rev() {
            reason = reason.replace(&*dir.to_string_lossy(), name);
        }
        let mut results = self.results();
        results.errors.insert(index, message);
        results.failures.insert(
            index,
            Failure { step: step.stage().to_owned(), cell: step.cell().cloned(), reason },
        );
        Ending::Failed
    }
}

impl Results {
    fn into_made(self, project: &Project) -> Made {
        let mut tools = project.tools.versions();
        tools.insert("tierone".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        let files = self
            .artifacts
            .values()
            .map(|(artifact, file)| (artifact.name.clone(), file.clone()))
            .chain(self.other_files)
            .collect();
        let manifest = Manifest {
            schema: manifest::SCHEMA,
            source_date_epoch: project.source_date_epoch,
            tools,
            tag: project.config.publish.tag.clone(),
            download_url: project.config.publish.url.clone(),
            extras: self.extras.into_iter().collect(),
            images: self.images.into_values().map(|built| built.image).collect(),
            matrix: project.config.cells(),
            hardware: project.config.hardware.clone(),
            artifacts: self.artifacts.into_values().map(|(artifact, _)| artifact).collect(),
            checks: self.checks.into_values().chain(self.repeats.into_values()).collect(),
            baseline_passes: self.baseline_passes.into_values().collect(),
            failures: self.failures.into_values().collect(),
            ..Manifest::default()
        };
        Made {
            manifest,
            files,
            errors: self.errors.into_values().collect(),
            subjects: self.subjects.into_values().collect(),
        }
    }
}
