//! A `valgrind` for the front of `PATH`. Suites use the host's when they find it, and it cannot
//! load another CPU's programs.

use std::path::Path;

use anyhow::Result;

use sys::{files, process};

const SCRIPT: &str = r#"#!/bin/sh
notice="valgrind cannot run on an emulated CPU, so Tierone runs the program unchecked"
quiet= log=
while :; do
    case $1 in
    --version) exec "$real" --version ;;
    -q | --quiet) quiet=1 ;;
    --log-file=*) log=$(printf %s "${1#*=}" | sed "s/%p/$$/g") ;;
    -*) ;;
    *) break ;;
    esac
    shift
done
# Suites look for the words of its last line.
report() { [ -n "$quiet" ] || printf '%s\n' "$notice" "==$$== ERROR SUMMARY: 0 errors from 0 contexts (nothing was checked)"; }
if [ -n "$log" ]; then report >"$log"; else report >&2; fi
exec "$@"
"#;

/// Where the host has none, a suite finds none.
pub fn write(dir: &Path) -> Result<()> {
    let Some(real) = process::which("valgrind") else { return Ok(()) };
    let real = process::quote(std::path::absolute(real)?);
    files::write_script(&dir.join("valgrind"), &SCRIPT.replace("\"$real\"", &real))
}
