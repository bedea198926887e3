//! A `valgrind` for the front of `PATH`. Suites use the host's when they find it, and it cannot
//! load another CPU's programs.

use std::path::Path;

use anyhow::Result;

use sys::{files, process};

const SCRIPT: &str = r#"#!/bin/sh
notice="valgrind cannot run on an emulated CPU, so Tierone runs the program unchecked"
while :; do
    case $1 in
    --version) exec "$real" --version ;;
    -q | --quiet) notice= ;;
    -*) ;;
    *) break ;;
    esac
    shift
done
[ -z "$notice" ] || echo "$notice" >&2
exec "$@"
"#;

/// Where the host has none, a suite finds none.
pub fn write(dir: &Path) -> Result<()> {
    let Some(real) = process::which("valgrind") else { return Ok(()) };
    let real = process::quote(std::path::absolute(real)?);
    files::write_script(&dir.join("valgrind"), &SCRIPT.replace("\"$real\"", &real))
}
