#[macro_use]
extern crate tierone_harness;

mod attach;
mod ebpf;
mod isolation;
mod jfrconv;
mod latency;
mod refusals;
mod released;
mod support;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
