//! Builds this package's source into the program, which cross-compiles itself for bundles.
//! An installed Tierone has no other way to find the source that it came from.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Said here, as the compiler would bury it under an error for each thing that only Linux has.
    if let Some(system) = env::var("CARGO_CFG_TARGET_OS").ok().filter(|system| system != "linux") {
        println!(
            "cargo::error=Tierone runs only on Linux, and this is {system}; use a Linux container or virtual machine, WSL 2, or a Linux CI runner"
        );
        return Ok(());
    }
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("Cargo sets it"));
    let mut files = Vec::new();
    for name in ["Cargo.toml", "build.rs", "src"] {
        println!("cargo::rerun-if-changed={name}");
        collect(&package, Path::new(name), &mut files)?;
    }
    files.sort();
    let mut entries: Vec<String> =
        files.iter().map(|name| entry(name, &package.join(name))).collect();
    // A published package has its own lock file, and a checkout has the workspace's.
    let locks = package.ancestors().take(2).map(|dir| dir.join("Cargo.lock"));
    entries.extend(
        locks
            .filter(|lock| lock.exists())
            .take(1)
            .map(|lock| entry(Path::new("Cargo.lock"), &lock)),
    );
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(out.join("source.rs"), format!("&[{}]", entries.join(",\n")))
}

fn entry(name: &Path, file: &Path) -> String {
    format!("({name:?}, include_bytes!({file:?}))")
}

fn collect(package: &Path, name: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let path = package.join(name);
    if path.is_dir() {
        for child in fs::read_dir(path)? {
            collect(package, &name.join(child?.file_name()), files)?;
        }
    } else if path.is_file() {
        files.push(name.to_owned());
    }
    Ok(())
}
