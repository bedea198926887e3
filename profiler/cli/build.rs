//! Hands the jar to the release, which ships files only from packages that have a program.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    let copy = Path::new(&out).join("async-profiler.jar");
    let _ = fs::remove_file(&copy);
    if let Some(jar) = tierone_api::JAR {
        fs::copy(jar, copy).expect("OUT_DIR is writable");
    }
}
