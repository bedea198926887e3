//! Drives the real `tierone` on small projects, with real compilers and emulators.

#[macro_use]
extern crate tierone_harness;

mod action;
mod apt;
mod audit;
mod baseline;
mod benchmarks;
mod build_systems;
mod builders;
mod cargo_projects;
mod checks;
mod cross;
mod deb;
mod downloads;
mod gate;
mod github;
mod graph;
mod hosts;
mod images;
mod init;
mod installation;
mod interruptions;
mod keys;
mod layers;
mod lock;
mod make_projects;
mod manual;
mod newer;
mod nightlies;
mod output_folder;
mod packages;
mod packaging;
mod plans;
mod profiles;
mod pushes;
mod rebuilds;
mod released;
mod reports;
mod rpm;
mod schemas;
mod self_hosted;
mod sent_suites;
mod snapshot;
mod spellings;
mod split;
mod ssh;
mod support;
mod tools;
mod usage;
mod uses;
mod vectors;
mod visits;
mod vm;
mod workflow_trust;
mod workflows;
mod world;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
