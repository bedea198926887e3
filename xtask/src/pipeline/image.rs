//! The two steps of an image: building it, and checking it like a tarball.

use anyhow::{Context, Result};

use super::Pipeline;
use crate::manifest::ArtifactKind;
use crate::plan::Step;
use crate::report::progress::Ending;
use crate::stage::{check, image};
use crate::store::Slot;
use crate::target::Cell;

impl Pipeline<'_> {
    pub(super) fn image(&self, cell: Cell, slot: &Slot) -> Result<()> {
        let product = &self.project.config.products[&cell.product];
        let tarball = self.results().artifacts[&(cell.clone(), ArtifactKind::Tarball)].clone();
        let built = image::run(self.project, product, &tarball, slot)?;
        let blobs = built
            .image
            .digests()
            .map(|blob| (built.image.place(blob), slot.dir().join(blob.place())));
        let mut results = self.results();
        results.other_files.extend(blobs);
        results.images.insert(cell, built);
        Ok(())
    }

    pub(super) fn check_image(&self, index: usize, cell: &Cell, slot: &Slot) -> Result<Ending> {
        let definition = self.project.config.products[&cell.product]
            .image
            .as_ref()
            .context("there is no image")?;
        let dir = self.project.store.slot(Step::Image(cell.clone()).id()).dir();
        let (check, tarball) = {
            let results = self.results();
            let (tarball, _) = &results.artifacts[&(cell.clone(), ArtifactKind::Tarball)];
            results.images[cell].check(definition, tarball, &dir)?
        };
        let cpu = self.project.config.products[&cell.product].baseline(cell.target.arch);
        let subject =
            check::Subject { tarball, cpu, host_build: None, test_program: None, fixtures: None };
        self.run_check(index, &check, subject, slot)
    }
}
