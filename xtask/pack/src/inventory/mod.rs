//! What a product is made of, written as an SBOM and as the licences that its tarballs carry.

mod notices;
mod sbom;

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use serde::Serialize;

use model::manifest::Extra;
use model::{Component, Identity, Libc};
use sys::{Store, files};

/// The place of the licences in a tarball.
pub const NOTICES: &str = "THIRD-PARTY-LICENSES.txt";

/// The same for every target of a product, so that each part of a split run agrees on it.
pub struct Inventory {
    pub sbom: Extra,
    dir: PathBuf,
}

impl Inventory {
    /// `runtime` is what the compilers link in. `dependencies` lists the rest, unless `inputs` are as they were.
    pub fn of(
        store: &Store,
        product: Identity,
        runtime: Vec<Component>,
        inputs: &impl Serialize,
        dependencies: impl FnOnce() -> Result<Vec<Component>>,
    ) -> Result<Inventory> {
        // All of a product's targets share one slot.
        static TAKING: Mutex<()> = Mutex::new(());
        let _turn = TAKING.lock();
        let slot = store.slot(format!("inventory/{}", product.key));
        let key = (product, Vec::from_iter(runtime.iter().map(Component::id)), inputs);
        let sbom = slot.reuse_or(&key, |out| {
            let mut components = dependencies()?;
            components.extend(runtime);
            for libc in Libc::ALL {
                files::write(&out.join(libc.id()), notices::render(product, &components, libc))?;
            }
            let name = format!(
                "{}-{}{}.cdx.json",
                product.name,
                product.version,
                product.profile_suffix()
            );
            let sbom = sbom::render(product, &components);
            files::write(&out.join(&name), &sbom)?;
            Ok(Extra::of(&name, sbom.as_bytes()))
        })?;
        Ok(Inventory { sbom, dir: slot.dir() })
    }

    pub fn sbom_file(&self) -> PathBuf {
        self.dir.join(&self.sbom.name)
    }

    pub fn notices_file(&self, libc: Libc) -> PathBuf {
        self.dir.join(libc.id())
    }
}
