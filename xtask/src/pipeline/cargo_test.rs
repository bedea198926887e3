//! The step that runs `cargo test` for a target, and records it among the checks.

use anyhow::Result;

use super::Pipeline;
use crate::builder::Build;
use crate::config::{Builder, CARGO_TEST};
use crate::manifest::{ArtifactKind, CheckRecord, Level, Outcome};
use crate::report::{self, progress::Ending};
use crate::runner::{self, Runner};
use crate::stage::build;
use crate::store::Slot;

impl Pipeline<'_> {
    pub(super) fn cargo_test(&self, index: usize, build: Build, slot: &Slot) -> Result<Ending> {
        let (target, cell) = (build.target, build.product.cell(build.target));
        let (runner, emulator) = match (build.settings().builder, Runner::for_target(target)) {
            (Builder::Cross, _) => ("cross", Vec::new()),
            (_, Runner::Native) => (Runner::Native.name(), Vec::new()),
            (_, runner) => {
                let cpu = build.product.baseline(target.arch);
                (runner.name(), runner::qemu_user(&self.project.tools, cpu)?)
            }
        };
        let failure = build::cargo_test(build, &emulator, slot).err();

        let mut results = self.results();
        let (tarball, _) = &results.artifacts[&(cell.clone(), ArtifactKind::Tarball)];
        let record = CheckRecord {
            product: cell.product.clone(),
            target,
            name: CARGO_TEST.to_owned(),
            level: Level::Unit,
            required: false,
            runner: runner.to_owned(),
            emulated: !target.arch.is_host(),
            kernel: None,
            cpu: None,
            outcome: if failure.is_some() { Outcome::Failed } else { Outcome::Passed },
            reason: failure.is_some().then(|| "`cargo test` failed".to_owned()),
            artifact_sha256: tarball.sha256.clone(),
        };
        results.checks.insert(index, record);
        let Some(error) = failure else {
            return Ok(Ending::of(true));
        };
        let alone =
            format!("test --product {} --target {target} --check {CARGO_TEST}", cell.product);
        let message = format!(
            "{CARGO_TEST} {cell} failed: {error:#}\n  run it alone: {} {alone}",
            report::own_name()
        );
        results.errors.insert(index, message);
        Ok(Ending::Failed)
    }
}
