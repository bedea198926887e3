#[macro_use]
extern crate tierone_harness;

mod browser;
mod heat_map;
mod jdk;
mod options;
mod pages;
mod protobuf;
mod recordings;
mod reshape;
mod support;
mod text;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}
