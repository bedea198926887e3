//! Tierone builds each product for every target, runs it there, and seals what passed.

mod archive;
mod builder;
mod cache;
mod checksums;
mod cli;
mod config;
mod contents;
mod cpu;
mod deb;
mod digest;
mod dist;
mod documents;
mod elf;
mod environment;
mod extras;
mod files;
mod git;
#[cfg(feature = "network")]
mod github;
mod installer;
mod inventory;
mod license;
mod lock;
mod manifest;
mod mistake;
#[cfg(feature = "network")]
mod net;
mod newer;
mod nightly;
mod oci;
mod pipeline;
mod plan;
mod process;
mod project;
mod rebuild;
mod report;
mod rootfs;
mod runner;
mod signature;
mod source;
mod split;
mod stage;
mod starter;
mod store;
mod target;
mod tools;
mod verify;
mod version;
mod workflows;
mod workspace;

use std::process::ExitCode;

use crate::process::supervisor;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|verb| verb == supervisor::VERB) {
        std::process::exit(supervisor::main(&arguments[2..]));
    }
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<mistake::Mistake>() { 2 } else { 1 })
        }
    }
}
