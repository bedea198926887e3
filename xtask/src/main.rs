//! Tierone builds each product for every target, runs it there, and seals what passed.

mod address;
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
use build::compile_cache;

fn main() -> ExitCode {
    terminal::main(|| match &Vec::from_iter(std::env::args_os())[..] {
        [_, verb, rest @ ..] if verb == compile_cache::VERB => {
            std::process::exit(compile_cache::compile(rest)?)
        }
        _ => cli::run(),
    })
}
