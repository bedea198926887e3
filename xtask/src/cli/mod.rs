//! The command line, with a module for each verb.

mod bench;
mod common;
mod doctor;
mod init;
mod lock;
mod plan;
mod publish;
mod release;
mod report;
mod run;
mod runner_kit;
mod split;
mod test;
mod verify;
mod workflows;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use board::terminal;
use build::compile_cache;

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
    /// Run a command or a shell where a target's programs work, with its compilers and its build
    Run(run::Flags),
    /// Time the benchmarks on hardware, and count their instructions where there is none
    Bench(bench::Flags),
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
    Check(board::check::Flags),
    /// Bring the results of bundles into dist/
    Merge(split::MergeFlags),
    /// Print a release's results as text, Markdown or JUnit XML
    Report(report::Flags),
    /// Write the GitHub Actions workflows
    Workflows(workflows::Flags),
    /// Write a first matrix.toml and the workflows, and overwrite nothing
    Init(init::Flags),
    /// Print the JSON Schema of matrix.toml, for editors
    Schema,
    /// Write the kit that makes a riscv64 board a GitHub Actions runner
    RunnerKit(runner_kit::Flags),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> Result<()> {
    if let [_, verb, rest @ ..] = &Vec::from_iter(std::env::args_os())[..]
        && verb == compile_cache::VERB
    {
        let (status, messages) = compile_cache::compile(rest)?;
        eprint!("{messages}");
        std::process::exit(status);
    }
    let verb = Cli::parse().verb;
    let fills_cache = matches!(
        verb,
        Verb::Release(_)
            | Verb::Test(_)
            | Verb::Run(_)
            | Verb::Bench(_)
            | Verb::Lock(_)
            | Verb::Check(_)
    );
    dispatch(verb).map_err(|error| if fills_cache { terminal::blame_cache(error) } else { error })
}

fn dispatch(verb: Verb) -> Result<()> {
    match verb {
        Verb::Release(flags) => release::run(flags),
        Verb::Test(flags) => test::run(flags),
        Verb::Run(flags) => run::run(flags),
        Verb::Bench(flags) => bench::run(flags),
        Verb::Plan(flags) => plan::run(flags),
        Verb::Publish(flags) => publish::run(flags),
        Verb::Verify(flags) => verify::run(flags),
        Verb::Doctor(flags) => doctor::run(flags),
        Verb::Lock(flags) => lock::run(flags),
        Verb::Clean => {
            eprintln!("Cleaned {}", crate::project::clean(&common::config()?)?.display());
            Ok(())
        }
        Verb::Check(flags) => board::check::run(flags),
        Verb::Merge(flags) => split::merge(flags),
        Verb::Report(flags) => report::run(flags),
        Verb::Workflows(flags) => workflows::run(flags),
        Verb::Init(flags) => init::run(flags),
        Verb::Schema => {
            terminal::print(crate::config::schema::json());
            Ok(())
        }
        Verb::RunnerKit(flags) => runner_kit::run(flags),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tierone", &mut script);
            terminal::print(String::from_utf8(script)?);
            Ok(())
        }
    }
}
