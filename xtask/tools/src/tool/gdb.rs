//! A debugger and a disassembler for every architecture. Only a crash or `run --gdb` asks for them.

use std::path::PathBuf;

use anyhow::{Context, Result};

use sys::process;

use super::host_packages;
use crate::packages::{apt, debian};
use crate::shelf::Shelf;

pub struct Debugger {
    pub gdb: PathBuf,
    pub objdump: Option<PathBuf>,
}

/// Debian 13's, or on a host without apt the one on `PATH`.
pub fn get(shelf: &Shelf) -> Result<Debugger> {
    if !apt::missing_programs().is_empty() {
        let gdb = process::which("gdb-multiarch").or_else(|| process::which("gdb"));
        let gdb = gdb.context("there is no gdb on PATH, and no apt to fetch one")?;
        return Ok(Debugger { gdb, objdump: process::which("objdump") });
    }
    let packages = ["gdb-multiarch", "binutils-multiarch"].map(str::to_owned);
    let dir = host_packages::get(shelf, &packages)?.path;
    let objdump = dir.join(format!("{}-linux-gnu-objdump", debian::host().row().gnu));
    Ok(Debugger { gdb: dir.join("gdb-multiarch"), objdump: Some(objdump) })
}
