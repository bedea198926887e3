//! Single conda-forge packages, through micromamba.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use sys::{Cache, files, process};

pub fn available() -> bool {
    process::which("micromamba").is_some()
}

/// Unpacks one package, without its dependencies, into the empty folder `dir`. Returns its version.
pub fn unpack(
    cache: &Cache,
    package: &str,
    version: &str,
    dir: &Path,
    log: &Path,
) -> Result<String> {
    let _lock = cache.lock("conda")?;
    let state = cache.root().join("conda");
    // micromamba takes no folder that it did not make.
    files::remove(dir)?;
    let shell = process::shell(".")?;
    let flags = "--yes --quiet --no-deps --override-channels --channel=conda-forge".split(' ');
    let micromamba =
        cmd!(shell, "micromamba create {flags...} --prefix {dir} {package}=={version}")
            .env("MAMBA_ROOT_PREFIX", &state)
            .env("CONDA_PKGS_DIRS", state.join("pkgs"))
            .env("MAMBA_REGISTER_ENVS", "false");
    process::run_logged(micromamba, log)?;
    Ok(version.to_owned())
}
