#[macro_use]
extern crate tierone_harness;

mod api;
mod attach;
mod continuous;
mod ebpf;
mod fdtransfer;
mod isolation;
mod jfrconv;
mod latency;
mod refusals;
mod released;
mod support;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
