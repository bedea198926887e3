//! The user's Go, or else Debian's. Either fetches a newer one if `go.mod` asks for that.

use std::path::PathBuf;

use anyhow::Result;

use sys::process;

use crate::packages::apt::Dependencies;
use crate::packages::debian::{self, PackageSet};
use crate::packages::system::{self, Package};
use crate::shelf::{Installed, Shelf, Status};

const PROGRAM: &str = "usr/lib/go-1.24/bin/go";

fn packages() -> PackageSet {
    PackageSet::new(
        "go",
        debian::host(),
        &["golang-1.24-go", "golang-1.24-src"],
        Dependencies::Without,
    )
}

pub fn status(shelf: &Shelf) -> Status {
    if let Some(path) = process::which("go") {
        return Status::Ready(describe(path));
    }
    match packages().status(shelf) {
        Status::Ready(root) => Status::Ready(describe(root.path.join(PROGRAM))),
        Status::Missing { .. } => system::status("go", Package::Named("go")),
        other => other,
    }
}

pub fn install(shelf: &Shelf) -> Result<Installed> {
    Ok(describe(packages().install(shelf)?.path.join(PROGRAM)))
}

fn describe(path: PathBuf) -> Installed {
    let printed = system::ask(&path, "version").unwrap_or_default();
    let version =
        printed.split(' ').nth(2).unwrap_or("unknown").trim_start_matches("go").to_owned();
    Installed { path, version }
}
