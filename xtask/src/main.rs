//! Tierone builds each product for every target, runs it there, and seals what passed.

mod address;
mod benchmarks;
mod bundles;
mod cli;
mod config;
mod nightly;
mod pipeline;
mod plan;
mod project;
mod rebuild;
mod starter;
mod workflows;

use std::process::ExitCode;

use board::terminal;

fn main() -> ExitCode {
    terminal::main(cli::run)
}
