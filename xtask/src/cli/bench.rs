use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use board::bench::{self, BundleFlags, Session};
use board::terminal;
use model::{Cpu, Mistake};
use run::bundle;
use ship::benchmarks::Outputs;

use super::common::{self, Pace};
use crate::benchmarks::{self, Counting};
use crate::bundles;
use crate::pipeline::{self, Made};
use crate::plan::{Plan, Selection};
use crate::project::Project;
use crate::workflows::jobs::Machines;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    shared: BundleFlags,
    #[command(flatten)]
    pace: Pace,
    /// Count instructions even where there is hardware to time on
    #[arg(long, conflicts_with = "bundle")]
    count: bool,
    /// Only count, on this CPU, such as rva23-v256 (repeatable)
    #[arg(long, value_name = "CPU", value_delimiter = ',', conflicts_with = "bundle")]
    cpu: Vec<Cpu>,
    /// Measure nothing, and write a bundle for each architecture, to be timed on its hardware
    #[arg(long, value_name = "DIR", conflicts_with_all = ["bundle", "count", "cpu", "from", "save", "against"])]
    bundles: Option<PathBuf>,
    /// Print the matrix of the GitHub jobs that time those bundles
    #[arg(long, requires = "bundles")]
    for_github: bool,
    /// Measure nothing, and take the results from these saved files
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["bundle", "count", "cpu", "name", "product", "target"])]
    from: Vec<PathBuf>,
    /// Add the results to this file of earlier ones, which the page charts over time
    #[arg(long, value_name = "FILE", conflicts_with = "bundles")]
    history: Option<PathBuf>,
    /// Write a page with charts, which needs no network
    #[arg(long, value_name = "FILE", conflicts_with = "bundles")]
    page: Option<PathBuf>,
    /// Append the table to this file as Markdown, for a job summary
    #[arg(long, value_name = "FILE", conflicts_with = "bundles")]
    summary: Option<PathBuf>,
    /// Write smaller-is-better.json and bigger-is-better.json here, for github-action-benchmark
    #[arg(long, value_name = "DIR", conflicts_with = "bundles")]
    github_benchmark: Option<PathBuf>,
}

pub fn run(flags: Flags) -> Result<()> {
    let Flags { shared, history, page, summary, github_benchmark, .. } = &flags;
    let outputs =
        Outputs::open(history.clone(), page.clone(), summary.clone(), github_benchmark.clone())?;
    let is_bundle = flags.from.is_empty()
        && flags.bundles.is_none()
        && (shared.bundle.is_some() || bundle::holds_this_program());
    let mut session =
        if is_bundle { bench::run_bundle(shared)? } else { Session::begin(&shared.common)? };
    for path in &flags.from {
        session
            .results
            .absorb(bench::read(path)?)
            .map_err(|problem| Mistake(format!("{} {problem}", path.display())))?;
    }
    if !is_bundle && flags.from.is_empty() {
        let (project, made) = prepare(&flags)?;
        if let Some(dir) = &flags.bundles {
            return write_bundles(&project, &made, dir, flags.for_github);
        }
        session.errors.clone_from(&made.errors);
        benchmarks::measure(
            &project,
            &made,
            &Counting { cpus: &flags.cpu, is_forced: flags.count },
            &mut session,
        )?;
        (session.results.commit, session.results.tools) =
            (made.manifest.commit, project.tools.versions());
    }
    session.conclude(|it| outputs.write(&it.results, &it.comparisons(), it.is_comparing()))
}

/// Builds all that the chosen benchmarks run against.
fn prepare(flags: &Flags) -> Result<(Project, Made)> {
    let chosen = &flags.shared.common;
    let mut project = Project::open(&common::config()?, &[])?;
    project.config.runners.choose(&chosen.narrow.runner);
    let config = &project.config;
    let mut cells =
        Selection { cpus: flags.cpu.clone(), ..common::selection(&chosen.narrow) }.cells(config)?;
    cells.retain(|cell| {
        flags.cpu.is_empty() || flags.cpu.iter().any(|it| it.row().arch == cell.target.arch)
    });
    let known = cells.iter().flat_map(|cell| &config.products[&cell.product].benchmarks);
    chosen.check_names(known.map(|it| &it.check.name))?;
    let plan = Plan::for_benchmarks(config, cells, |name| chosen.wants(name));
    if plan.steps.is_empty() {
        let example = "`[[product.NAME.bench]]` with `run = [\"bin/tool\", \"ARGUMENT\"]`";
        return Err(Mistake(format!("matrix.toml has no benchmark for that; add {example}")).into());
    }
    let made = pipeline::run(&project, &plan, flags.pace.manner(false))?;
    Ok((project, made))
}

fn write_bundles(project: &Project, made: &Made, dir: &Path, for_github: bool) -> Result<()> {
    ensure!(made.errors.is_empty(), "{}", made.errors.join("\n\n"));
    let machines = for_github.then(Machines::from_environment).transpose()?;
    let has_hardware = |arch| machines.as_ref().is_none_or(|it| it.cpu_for(arch) == arch);
    let written =
        bundles::write_benchmarks(project, made, has_hardware, &std::path::absolute(dir)?)?;
    written.iter().for_each(|(_, path)| terminal::write_line(&format!("Wrote {}", path.display())));
    if let Some(machines) = machines {
        let jobs = Vec::from_iter(written.iter().map(|(arch, _)| machines.job(*arch, None)));
        terminal::print(format!("{}\n", serde_json::json!({ "include": jobs })));
    }
    Ok(())
}
