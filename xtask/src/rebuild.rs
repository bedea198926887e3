//! Builds a release's source again in another folder, to show that the bytes are the same.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use model::manifest::{ArtifactKind, Manifest};

use crate::config::Config;
use crate::pipeline::{self, Manner};
use crate::plan::{Goal, Plan, Selection};
use crate::project::Project;

/// Builds the release's commit, or the working tree if it had none. Returns how many files were
/// compared.
pub fn compare(original: &Config, sealed: &Manifest) -> Result<usize> {
    let scratch = tempfile::Builder::new().prefix("tierone-rebuild-").tempdir()?;
    let scratch_dir = scratch.path().canonicalize()?;
    let mut project = Project::open_in(original, &scratch_dir.join("work"), &[])?;
    let now = &project.source.revision;
    if let Some(commit) = sealed.commit.as_ref().filter(|_| !sealed.dirty)
        && (now.commit != sealed.commit || now.dirty_reason.is_some())
    {
        let dir = project.source.check_out(&original.root, commit, &scratch_dir.join("clone"))?;
        project = Project::open_in(&Config::find(&dir)?, &scratch_dir.join("clone-work"), &[])?;
    }
    let config = &mut project.config;
    let mut selection = Selection::default();
    for tarball in sealed.tarballs() {
        let product = config.products.get_mut(&tarball.product);
        product
            .with_context(|| format!("matrix.toml has no product `{}`", tarball.product))?
            .version = tarball.version.clone();
        selection.products.push(tarball.product.clone());
        selection.targets.push(tarball.target);
    }
    let plan = Plan::new(config, &selection, Goal::Package)?;
    project.source_date_epoch = sealed.source_date_epoch;
    let made = pipeline::run(&project, &plan, Manner::default())?;
    ensure!(made.errors.is_empty(), "the rebuild failed:\n{}", made.errors.join("\n"));

    let rebuilt: BTreeMap<_, _> =
        made.manifest.artifacts.iter().map(|it| (&it.name, &it.sha256)).collect();
    // Only a newer Tierone can make the others.
    let known = sealed.artifacts.iter().filter(|it| it.kind != ArtifactKind::Unknown);
    let compared: Vec<_> = known.collect();
    let differing = compared.iter().filter(|it| rebuilt.get(&it.name) != Some(&&it.sha256));
    let mut report: String = differing.map(|it| format!("\n  {} differs", it.name)).collect();
    if report.is_empty() {
        return Ok(compared.len());
    }
    for (tool, now) in &made.manifest.tools {
        if let Some(then) = sealed.tools.get(tool).filter(|then| *then != now) {
            report += &format!("\n  the release used {tool} {then}, and this machine has {now}");
        }
    }
    anyhow::bail!(
        "the rebuild gave other bytes; it is kept in {}{report}",
        scratch.keep().display()
    )
}
