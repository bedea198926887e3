//! The small static program in a bundle, where it is called `tierone`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tierone_board::narrow::Narrow;
use tierone_board::{bench, check, machines, terminal};

use tools::Tools;

/// Runs the checks or the benchmarks of a bundle that `tierone` wrote with `--bundles`.
#[derive(Parser)]
#[command(
    name = "tierone",
    version,
    after_help = "Exit status: 0 done, 1 a check failed, 2 bad usage."
)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Run the checks in a bundle, and write their results
    Check(check::Flags),
    /// Time the benchmarks in a bundle
    Bench(bench::BundleFlags),
    /// Say what this machine has
    Doctor {
        #[command(flatten)]
        narrow: Narrow,
        /// Leave out the build tools, as this program always does
        #[arg(long)]
        machine: bool,
    },
}

fn main() -> ExitCode {
    terminal::main(|| match Cli::parse().verb {
        Verb::Check(flags) => check::run(flags).map_err(terminal::blame_cache),
        Verb::Bench(flags) => {
            bench::run_bundle(&flags).map_err(terminal::blame_cache)?.conclude(|_| Ok(()))
        }
        Verb::Doctor { narrow, .. } => {
            machines::print(&narrow.runner, &Tools::new(&std::env::current_dir()?)?)
        }
    })
}
