//! The files that a product's checks need, made by a command of the project's.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde::Serialize;

use model::{Arch, Need, Tool};
use sys::{Slot, process};

use crate::order::{Build, TOOLS};
use crate::toolchain::c_tools::CTools;
use crate::{key, toolchain};

/// A command that runs on the host and makes files for one target's checks.
#[derive(Debug, Serialize)]
pub struct Fixtures {
    pub run: Vec<String>,
    pub inputs: Vec<PathBuf>,
    pub needs: Vec<Need>,
}

/// Returns the folder that the `fixtures` command filled.
pub fn make(build: Build, fixtures: &Fixtures, slot: &Slot) -> Result<PathBuf> {
    let shop = build.shop;
    let java = fixtures.needs.iter().find_map(|need| need.jvm_version()).zip(Arch::host());
    let jdk = java.map(|(version, host)| shop.tools.get(Tool::Jvm(host, version))).transpose()?;
    let inputs = fixtures
        .inputs
        .iter()
        .map(|path| shop.store.digests.tree(path))
        .collect::<Result<Vec<_>>>()?;
    let jdk_version = jdk.as_ref().map(|jdk| &jdk.version);
    let key = (fixtures, inputs, jdk_version, key::of(build)?);
    let Some(key) = build.key_if_stale(slot, key)? else { return Ok(slot.dir()) };

    build.fill(slot, &key, |out| {
        let mut command = Command::new(&fixtures.run[0]);
        shop.confine(&mut command, shop.root);
        CTools::write(
            build,
            toolchain::of(build.settings.builder),
            &slot.scratch().join(TOOLS),
            None,
        )?
        .offer_to(&mut command)?;
        command
            .args(&fixtures.run[1..])
            .env("TIERONE_TARGET", build.target.to_string())
            .env("TIERONE_FIXTURES", out)
            .envs(jdk.as_ref().map(|jdk| ("JAVA_HOME", &jdk.path)));
        process::run_logged(&mut command, &slot.log()).map(|()| None)
    })?;
    Ok(slot.dir())
}
