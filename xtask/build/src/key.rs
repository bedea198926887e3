//! What every kind of build depends on, besides its source.

use anyhow::Result;
use serde::Serialize;

use crate::order::Build;
use crate::packages::Packages;

pub fn of(build: Build<'_>) -> Result<impl Serialize> {
    let Build { shop, settings, target, .. } = build;
    Ok((
        shop.tools.get(settings.builder.compiler(target))?.version,
        of_libraries(build)?,
        settings,
        build.version,
        build.glibc_floor,
        shop.epoch,
        shop.environment.key(),
    ))
}

/// Changes with the version of any of the build's Debian packages, and with what it uses.
pub fn of_libraries(build: Build) -> Result<impl Serialize + use<>> {
    let used = build.uses.iter().map(|dir| build.shop.store.digests.tree(dir));
    Ok((Packages::of(build)?.key(), used.collect::<Result<Vec<_>>>()?))
}
