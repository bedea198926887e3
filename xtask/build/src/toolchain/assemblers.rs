//! Keeps this machine's folders out of what NASM and Yasm write. They have no `-ffile-prefix-map`.
//!
//! An object names its source as the command did, so paths are made relative. Their DWARF always
//! has an absolute folder, so it is left out.

use std::path::Path;

use anyhow::Result;

use sys::{files, process};

use crate::packages::Packages;

/// Writes a script into `dir` for each one that the build can find, and says whether there is any.
pub fn write(packages: &Packages, dir: &Path) -> Result<bool> {
    let mut has_any = false;
    for name in ["nasm", "yasm"] {
        let script = dir.join(name);
        let Some(real) = packages.behind(&script) else { continue };
        let (real, body) = (process::quote(real), include_str!("assemblers.sh"));
        files::write_script(&script, &format!("#!/bin/sh\nreal={real}\n{body}"))?;
        has_any = true;
    }
    Ok(has_any)
}
