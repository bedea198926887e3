//! Make builds, each in a private copy of the source, so that the source stays clean.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::c_tools::CTools;
use super::{Build, TOOLS};
use crate::config::{MakeRecipe, MakeSource};
use crate::source::Listing;
use crate::store::Slot;
use crate::tools::Tool;
use crate::{documents, files, git, process};

/// Builds the product unless nothing changed. The slot then holds its files in their places.
pub fn build(build: Build, recipe: &MakeRecipe, slot: &Slot) -> Result<()> {
    let Build { project, product, .. } = build;
    let (digests, epoch) = (&project.store.digests, project.source_date_epoch);
    let source = matches!(recipe.source, MakeSource::Folder(_)).then_some(&project.source.digest);
    let patches =
        recipe.patches.iter().map(|patch| digests.file(patch)).collect::<Result<Vec<_>>>()?;
    let key = (recipe, source, patches, project.tools.get(Tool::Make)?.version, build.key()?);

    build.reuse_or(slot, &key, |out| {
        let to = slot.scratch().join("source");
        let (copy, dir) = match &recipe.source {
            MakeSource::Folder(dir) => (project.source.copy_for_build(dir, &to, epoch)?, None),
            MakeSource::Git { url, commit, dir } => {
                let top = git::checkout(&project.tools.cache, url, commit)?.canonicalize()?;
                let listing = Listing::of(&top, &[])?;
                (listing.copy_for_build(Path::new("/"), &top, &to, epoch)?, Some(to.join(dir)))
            }
        };
        let dir = dir.unwrap_or_else(|| copy.dir.clone());
        // Outside a repository, a patch's paths start at the folder that it is applied in.
        for patch in &recipe.patches {
            let mut apply = git::unconfigured(&copy.dir);
            apply.arg("apply").arg(patch).env("GIT_CEILING_DIRECTORIES", slot.scratch());
            process::run_logged(&mut apply, &slot.log())
                .with_context(|| format!("{} does not apply", patch.display()))?;
        }
        ensure!(
            dir.is_dir(),
            "the source has no folder {}; correct `dir` in matrix.toml",
            dir.display()
        );

        copy.add_git()?;

        let c_tools = CTools::write(build, &slot.scratch().join(TOOLS), Some(&copy.dir))?;
        let mut make = process::supervised(project.tools.get(Tool::Make)?.path);
        project.confine(&mut make, &dir);
        c_tools.offer_to(&mut make)?;
        // On the command line, these also override a Makefile that sets them outright.
        make.args(
            c_tools
                .variables()
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .args(
            build
                .settings()
                .variables
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .arg("--")
        .args(&recipe.targets)
        .env("SOURCE_DATE_EPOCH", project.source_date_epoch.to_string())
        .env("TIERONE_TARGET", build.target.to_string())
        .env("TIERONE_VERSION", &product.version)
        .envs(&build.settings().env);

        let built = process::run_logged(&mut make, &slot.log())
            .map_err(|error| explain_foreign_program(error, &slot.log()))
            .and_then(|()| collect(recipe, &dir, out));
        built.map_err(|error| match copy.left_out.first() {
            None => error,
            Some(file) => anyhow!("{error:#}\n  note: compiled files that git does not track, such as {file}, are not copied for the build"),
        })?;
        if matches!(recipe.source, MakeSource::Git { .. }) {
            let taken: Vec<PathBuf> = recipe.outputs.keys().cloned().collect();
            for (place, file) in documents::find(&[dir, copy.dir], &taken) {
                files::copy(&file, &out.join(place))?;
            }
        }
        Ok(())
    })
}

/// A shell has several ways to say that it cannot start another CPU's or libc's program.
fn explain_foreign_program(error: anyhow::Error, log: &Path) -> anyhow::Error {
    let signs = ["Exec format error", "cannot execute", "Syntax error", ": not found"];
    let is_sign = |line: &String| line.contains("./") && signs.iter().any(|it| line.contains(it));
    match process::last_lines(log, 5).iter().any(is_sign) {
        false => error,
        true => anyhow!(
            "{error:#}\n  note: the Makefile may have run a program that it built for the target; name goals without its tests in `make.targets`"
        ),
    }
}

fn collect(recipe: &MakeRecipe, dir: &Path, out: &Path) -> Result<()> {
    for (place, built) in &recipe.outputs {
        let from = dir.join(built);
        ensure!(
            from.exists(),
            "make left no `{}` in {}; correct `files` in matrix.toml",
            built.display(),
            dir.display()
        );
        match from.is_dir() {
            true => files::copy_all(&from, &files::list(&from, |_| true)?, &out.join(place))?,
            false => files::copy(&from, &out.join(place))?,
        }
    }
    Ok(())
}
