//! Stands in for `image` in a Tierone that has no network code.

use std::path::Path;

use anyhow::{Result, bail};

use model::Arch;
use model::oci::{Digest, Pulled, Reference};

pub fn pull(reference: &Reference, _: Arch, _: &Path) -> Result<Pulled> {
    bail!("cannot pull {reference}: this Tierone was built without its `network` feature")
}

pub fn resolve(reference: &Reference, arch: Arch) -> Result<Digest> {
    pull(reference, arch, Path::new("")).map(|pulled| pulled.digest)
}
