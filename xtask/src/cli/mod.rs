//! The command line, with a module for each verb.

mod doctor;
mod init;
mod lock;
mod plan;
mod publish;
mod release;
mod report;
mod runner_kit;
mod split;
mod test;
mod verify;
mod workflows;

use anyhow::{Result, anyhow, bail};
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::cache::Cache;
use crate::config::Config;
use crate::mistake::Mistake;
use crate::pipeline::Made;
use crate::plan::Selection;
use crate::project::Project;
use crate::report::grid::Grid;
use crate::runner::Runner;
use crate::target::Target;

/// Builds, runs and ships x64, arm64 and riscv64 releases, as matrix.toml describes them.
#[derive(Parser)]
#[command(
    name = "tierone",
    version,
    after_help = "Exit status: 0 done, 1 a step failed, 2 bad usage or configuration."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Build, audit, package and check everything, and seal it in dist/
    Release(release::Flags),
    /// Run the workspace's tests on the host, then each product's checks on each target
    Test(test::Flags),
    /// Print the steps of a release, and run none
    Plan(plan::Flags),
    /// Send a sealed dist/ to GitHub, a registry or a folder
    Publish(publish::Flags),
    /// Check a dist/ or a downloaded release against its manifest
    Verify(verify::Flags),
    /// Say what this machine has, what will be set up, and what it lacks
    Doctor(doctor::Flags),
    /// Pin the versions of tools and the bases of images in tierone.lock
    Lock(lock::Flags),
    /// Remove what runs have kept for this project, and leave dist/ and the tools
    Clean,
    /// Run the checks in a bundle from `release --bundles`, and write their results
    Check(split::CheckFlags),
    /// Bring the results of bundles into dist/
    Merge(split::MergeFlags),
    /// Print a release's results as text, Markdown or JUnit XML
    Report(report::Flags),
    /// Write the GitHub Actions workflows
    Workflows(workflows::Flags),
    /// Write a first matrix.toml and the workflows, and overwrite nothing
    Init,
    /// Print the JSON Schema of matrix.toml, for editors
    Schema,
    /// Write the kit that makes a riscv64 board a GitHub Actions runner
    RunnerKit(runner_kit::Flags),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The flags that narrow a run.
#[derive(Args)]
struct Narrow {
    /// Only this product (repeatable)
    #[arg(long, value_name = "NAME")]
    product: Vec<String>,
    /// Only this target, such as riscv64-gnu, or this architecture or libc (repeatable)
    #[arg(long, value_name = "ID", value_parser = |text: &str| Target::matching(text).map(Vec::into_boxed_slice))]
    target: Vec<Box<[Target]>>,
    /// Run checks here: native, qemu-user, vm or ssh:HOST (repeatable, in order of preference)
    #[arg(long, value_name = "RUNNER", value_delimiter = ',')]
    runner: Vec<Runner>,
}

impl Narrow {
    /// The project's configuration, with the runners that the flags choose.
    fn config(&self) -> Result<Config> {
        let mut config = config()?;
        self.apply_to(&mut config);
        Ok(config)
    }

    fn apply_to(&self, config: &mut Config) {
        config.runners.choose(&self.runner);
    }

    fn selection(&self) -> Selection {
        Selection {
            products: self.product.clone(),
            targets: self.target.concat(),
            ..Selection::default()
        }
    }
}

/// The flags that say how a run goes about its steps.
#[derive(Args)]
struct Pace {
    /// Run this many steps at once, and share as many jobs among Cargo's builds [default: the cores, and two steps at least]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Name each step as it starts, and print its log when it ends
    #[arg(long, short)]
    verbose: bool,
}

impl Pace {
    fn apply_to(&self, project: &mut Project) -> Result<()> {
        if let Some(jobs) = self.jobs.map(usize::from) {
            (project.width, project.jobs) = (jobs, jobserver::Client::new(jobs - 1)?);
        }
        project.verbose = self.verbose;
        Ok(())
    }
}

pub fn run() -> Result<()> {
    let verb = Cli::parse().verb;
    let fills_cache =
        matches!(verb, Verb::Release(_) | Verb::Test(_) | Verb::Lock(_) | Verb::Check(_));
    // Looked for only after a failure, as a run that has nothing to add does well with a read-only cache.
    dispatch(verb).map_err(|error| match Cache::locate().ok().and_then(|it| it.obstacle()) {
        Some(obstacle) if fills_cache && !error.is::<Mistake>() => {
            anyhow!("{obstacle}\n{error:#}")
        }
        _ => error,
    })
}

fn dispatch(verb: Verb) -> Result<()> {
    match verb {
        Verb::Release(flags) => release::run(flags),
        Verb::Test(flags) => test::run(flags),
        Verb::Plan(flags) => plan::run(flags),
        Verb::Publish(flags) => publish::run(flags),
        Verb::Verify(flags) => verify::run(flags),
        Verb::Doctor(flags) => doctor::run(flags),
        Verb::Lock(flags) => lock::run(flags),
        Verb::Clean => {
            eprintln!("Cleaned {}", crate::project::clean(&config()?)?.display());
            Ok(())
        }
        Verb::Check(flags) => split::check(flags),
        Verb::Merge(flags) => split::merge(flags),
        Verb::Report(flags) => report::run(flags),
        Verb::Workflows(flags) => workflows::run(flags),
        Verb::Init => init::run(),
        Verb::Schema => {
            crate::report::print(crate::config::schema::JSON);
            Ok(())
        }
        Verb::RunnerKit(flags) => runner_kit::run(flags),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tierone", &mut script);
            crate::report::print(String::from_utf8(script)?);
            Ok(())
        }
    }
}

fn config() -> Result<Config> {
    Config::find(&std::env::current_dir()?)
}

/// Ends a run with the story of each failure and then the grid.
fn conclude(made: &Made) -> Result<()> {
    for error in &made.errors {
        eprintln!("\n{error}");
    }
    eprintln!();
    crate::report::print(Grid::of(&made.manifest).text());
    match made.errors.len() {
        0 => Ok(()),
        1 => bail!("a step failed; see above"),
        count => bail!("{count} steps failed; see above"),
    }
}
