//! Builds `Cargo.lock` into the program, which may have to build the program for boards with it.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let [package, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"]
        .map(|name| PathBuf::from(env::var_os(name).expect("Cargo sets it")));
    // A published package has its own lock file, and a checkout has the workspace's.
    let mut locks = package.ancestors().take(2).map(|dir| dir.join("Cargo.lock"));
    let Some(lock) = locks.find(|lock| lock.exists()) else {
        return fs::write(out.join("Cargo.lock"), "");
    };
    println!("cargo::rerun-if-changed={}", lock.display());
    fs::write(out.join("Cargo.lock"), fs::read(lock)?)
}
