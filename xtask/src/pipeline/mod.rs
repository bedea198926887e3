//! Carries out a plan as one graph: each step starts when those that it needs have their outputs.

mod check;
mod cpus;
mod made;
mod output;
mod schedule;
mod steps;
mod suite;
mod visit;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};

use board::progress::{Ending, Line, Progress};
use board::terminal;
use build::Workshop;
use model::manifest::{self, Failure, Manifest, Outcome};
use model::{Cell, Cpu, Runner, Target, Tool};
use run::{Bench, Fleet};
use sys::Slot;
use tools::{Status, Tools};

use self::made::Stop;
use self::output::{Checks, Inputs, Output};
use self::schedule::Task;
use self::steps::Work;
use crate::config::Config;
use crate::plan::{Goal, Plan, Planned, Step};
use crate::project::Project;

pub use self::made::Made;
pub use self::visit::Visit;

/// Tools mostly wait for the network, so they have workers of their own.
const TOOL_LANE: usize = 0;
const WORK_LANE: usize = 1;
const MOST_DOWNLOADS: usize = 4;

/// How a run goes about its steps.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// How many steps run at once, and how many jobs their builds share.
    pub jobs: Option<usize>,
    /// Whether each step's log is printed.
    pub verbose: bool,
    /// Whether checks that passed before run again.
    pub recheck: bool,
}

/// What only one step can use at a time.
#[derive(PartialEq, Eq, Hash)]
enum Resource {
    BuildFolder(Target),
    /// There is a VM for each CPU.
    Runner(Runner, Option<Cpu>),
}

impl Manner {
    fn width(self) -> usize {
        self.jobs.unwrap_or(cores().max(2))
    }

    fn widths(self) -> [usize; 2] {
        [self.width().min(MOST_DOWNLOADS), self.width()]
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Sets up `wanted` side by side, and reports everything that could not be had.
pub fn provision(tools: &Tools, wanted: &[Tool], manner: Manner) -> Result<()> {
    tools.require_obtainable(wanted)?;
    let task = |_| Task::<()> { after: Vec::new(), resource: None, lane: TOOL_LANE };
    let progress = Progress::new(wanted.len());
    let ended =
        schedule::run(&Vec::from_iter(wanted.iter().map(task)), &manner.widths(), |index, _| {
            set_up(tools, wanted[index], progress.start(Step::Provision(wanted[index]).to_string()))
        });
    require_tools(ended.iter().flatten())
}

/// Runs every step short of sealing.
pub fn run(project: &Project, plan: &Plan, manner: Manner) -> Result<Made> {
    carry_out(project, plan, manner, |_, ended, progress| {
        let tools_failure = require_tools(ended.iter().flatten()).err();
        let ended =
            plan.steps.iter().zip(ended).filter_map(|(it, result)| Some((&it.step, result?)));
        let made = Made::gather(empty_manifest(project), ended.collect());
        if let Some(error) = tools_failure {
            bail!("{error}{}", String::from_iter(made.errors.iter().map(|it| format!("\n\n{it}"))));
        }
        progress.summarize();
        Ok(made)
    })
}

/// Runs the steps of [`Plan::for_visit`], and then the visit. Returns its exit status.
pub fn visit(project: &Project, plan: &Plan, manner: Manner, visit: &Visit) -> Result<i32> {
    carry_out(project, plan, manner, |crew, ended, progress| {
        drop(progress);
        require_tools(ended.iter().flatten())?;
        for result in ended.iter().flatten() {
            if let Err(Stop::Error(message, _)) = result {
                terminal::write_line(&format!("\n{message}\n"));
            }
        }
        let Planned { step, after } = &plan.steps[ended.len()];
        let inputs =
            Vec::from_iter(after.iter().filter_map(|&it| ended[it].as_ref()?.as_ref().ok()));
        let (is_whole, slot) =
            (inputs.len() == after.len(), project.store.slot("visit".to_owned()));
        visit.pay(&crew.work(&plan.cells[0], inputs, &slot), step, is_whole)
    })
}

/// `conclude` gets the result of each step that started.
fn carry_out<T>(
    project: &Project,
    plan: &Plan,
    manner: Manner,
    conclude: impl FnOnce(&Crew, Vec<Option<Result<Output, Stop>>>, Progress) -> Result<T>,
) -> Result<T> {
    let Project { config, tools, store, .. } = project;
    config.require_servable(tools, &plan.built())?;
    tools.require_obtainable(&plan.tools())?;
    let (jobs, fleet) =
        (jobserver::Client::new(manner.jobs.unwrap_or(cores()) - 1)?, Fleet::default());
    let shop = &project.workshop(&jobs, manner.jobs.unwrap_or(cores()));
    let bench = Bench {
        tools,
        digests: &store.digests,
        fleet: &fleet,
        runners: &config.runners,
        again: manner.recheck,
    };
    // Their last step is left to the caller.
    let has_end = matches!(plan.goal, Goal::Seal | Goal::Visit);
    let planned = &plan.steps[..plan.steps.len() - usize::from(has_end)];
    let crew = Crew { project, plan, shop, bench };
    let tasks = Vec::from_iter(planned.iter().map(|it| task(it, config, bench)));
    let (progress, lacks_a_tool) = (Progress::new(tasks.len()), AtomicBool::new(false));

    let ended = schedule::run(&tasks, &manner.widths(), |index, inputs| {
        let step = &planned[index].step;
        if let Step::Provision(tool) = *step {
            let result = set_up(tools, tool, progress.start(step.to_string()));
            tools.warn_of_departure(tool);
            return result.inspect_err(|_| lacks_a_tool.store(true, Ordering::Relaxed));
        }
        // Nothing can be sealed then, and the user should not wait to hear why.
        let cell = step
            .cell()
            .filter(|_| !lacks_a_tool.load(Ordering::Relaxed))
            .ok_or(Stop::NotStarted)?;
        let (slot, line) = (&store.slot(step.id()), progress.start(step.to_string()));
        if manner.verbose {
            line.announce();
        }
        let work = crew.work(cell, inputs, slot);
        let (ending, result) = match work.perform(step) {
            Ok(Output::Checked(checks)) => match ending(&checks, slot.worked()) {
                Ending::Failed => (Ending::Failed, Err(Stop::Checks(Box::new(checks)))),
                ending => (ending, Ok(Output::Checked(checks))),
            },
            Ok(output) => (Ending::of(slot.worked()), Ok(output)),
            Err(error) => (Ending::Failed, Err(failure(shop, step, &error))),
        };
        if manner.verbose && ending != Ending::Unchanged {
            line.show_log(&slot.log());
        }
        line.finish(ending);
        result
    });
    store.digests.save()?;
    conclude(&crew, ended, progress)
}

/// What all the steps of a run share.
struct Crew<'a> {
    project: &'a Project,
    plan: &'a Plan,
    shop: &'a Workshop<'a>,
    bench: Bench<'a>,
}

impl<'a> Crew<'a> {
    fn work(&self, cell: &'a Cell, inputs: Vec<&'a Output>, slot: &'a Slot<'a>) -> Work<'a> {
        let Project { config, store, .. } = self.project;
        let used = config.products[&cell.product].settings(cell.target).uses.iter();
        let build_of = |key: &String| Step::Build(config.products[key].cell(cell.target));
        Work {
            uses: used.map(|key| store.slot(build_of(key).id()).dir()).collect(),
            shop: self.shop,
            shared: self.project.shared(),
            bench: self.bench,
            products: &config.products,
            plan: self.plan,
            cell,
            inputs: Inputs(inputs),
            slot,
        }
    }
}

fn task(planned: &Planned, config: &Config, bench: Bench) -> Task<Resource> {
    let queue = |cell: &Cell, name: Option<&String>| {
        let product = &config.products[&cell.product];
        let check = product.checks.iter().find(|check| Some(&check.name) == name);
        let cpu = product.baseline(cell.target.arch);
        let runner = bench.queue(check.map_or(&[], |it| &it.needs), cell.target, cpu)?;
        let cpu = (runner == Runner::Vm).then_some(cpu);
        Some(Resource::Runner(runner, cpu))
    };
    Task {
        after: planned.after.clone(),
        resource: match &planned.step {
            Step::Build(cell) | Step::TestProgram { cell, .. } | Step::CargoTest(cell) => {
                Some(Resource::BuildFolder(cell.target))
            }
            Step::Suite(cell) => match config.products[&cell.product].recipe.cargo_packages() {
                [] => queue(cell, None),
                _ => Some(Resource::BuildFolder(cell.target)),
            },
            Step::Check { cell, name, .. } => queue(cell, Some(name)),
            Step::CheckImage(cell) => queue(cell, None),
            _ => None,
        },
        lane: if matches!(planned.step, Step::Provision(_)) { TOOL_LANE } else { WORK_LANE },
    }
}

fn set_up(tools: &Tools, tool: Tool, line: Line) -> Result<Output, Stop> {
    let worked = match tools.status(tool) {
        Status::Absent(_) => Ok(false),
        status => tools.get(tool).map(|_| !matches!(status, Status::Ready(_))),
    };
    line.finish(worked.as_ref().map_or(Ending::Failed, |worked| Ending::of(*worked)));
    worked.map(|_| Output::Tool).map_err(|error| Stop::Tool(format!("{tool}: {error:#}")))
}

fn require_tools<'a>(ended: impl Iterator<Item = &'a Result<Output, Stop>>) -> Result<()> {
    let reason = |result: &Result<Output, Stop>| match result {
        Err(Stop::Tool(reason)) => format!("\n\n{reason}"),
        _ => String::new(),
    };
    let reasons = String::from_iter(ended.map(reason));
    ensure!(reasons.is_empty(), "these tools could not be set up:{reasons}");
    Ok(())
}

/// A step ends as the worst of its checks.
fn ending(checks: &Checks, worked: bool) -> Ending {
    if checks.has_failed() {
        return Ending::Failed;
    }
    let mut records = checks.records().enumerate();
    let Some((position, skipped)) = records.find(|(_, it)| it.outcome == Outcome::Skipped) else {
        return Ending::of(worked);
    };
    let reason = skipped.reason.clone().unwrap_or_default();
    Ending::Skipped(if position == 0 { reason } else { format!("{}: {reason}", skipped.name) })
}

fn failure(shop: &Workshop, step: &Step, error: &anyhow::Error) -> Stop {
    let mut reason = format!("{error:#}");
    // Without this start, a path leads to the file that the user would edit.
    let message =
        format!("{step} failed: {}", reason.replace(&*shop.source.dir().to_string_lossy(), ""));
    // The manifest may be published, and this machine's folders are no part of it.
    for (dir, name) in shop.path_map().iter().rev() {
        reason = reason.replace(&*dir.to_string_lossy(), name);
    }
    Stop::Error(message, Failure { step: step.stage(), cell: step.cell().cloned(), reason })
}

/// All that a manifest says besides the results of steps.
fn empty_manifest(project: &Project) -> Manifest {
    let (config, revision) = (&project.config, project.source.revision.clone());
    let mut tools = project.tools.versions();
    tools.insert("tierone".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    Manifest {
        schema: manifest::SCHEMA,
        tag: config.publish.tag.clone(),
        download_url: config.publish.url.clone(),
        commit: revision.commit,
        dirty: revision.dirty_reason.is_some(),
        dirty_reason: revision.dirty_reason,
        uncommitted_inputs: revision.uncommitted_inputs,
        source_date_epoch: project.source_date_epoch,
        tools,
        matrix: config.cells(),
        hardware: config.hardware.clone(),
        ..Manifest::default()
    }
}
