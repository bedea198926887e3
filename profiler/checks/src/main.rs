//! The profiler's release checks. Each runs on the target, against the unpacked tarball.

mod accuracy;
mod attach;
mod bytecode;
mod calls;
mod ebpf;

mod events;
mod faulty;
mod jar;
mod jvm;
mod known;
mod loader;
mod points;
mod sampling;
mod stack;

use std::process::ExitCode;

use accuracy::Engine;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: tierone-profiler-checks hot-method | perf-events | probes | attach | jar | loader | events OPTIONS | accuracy OPTIONS | dense OPTIONS | ebpf OPTIONS";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.first().map(String::as_str) {
        Some("hot-method") => sampling::hot_method(),
        Some("perf-events") => sampling::perf_events(),
        Some("probes") => points::check(),
        Some("attach") => attach::check(),
        Some("jar") => jar::check(),
        Some("loader") => loader::check(),
        Some("events") => events::check(&arguments[1..]),
        Some("accuracy") => accuracy::check(Engine::Agent, &arguments[1..]),
        Some("dense") => accuracy::check(Engine::Dense, &arguments[1..]),
        Some("ebpf") => accuracy::check(Engine::Ebpf, &arguments[1..]),

        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
