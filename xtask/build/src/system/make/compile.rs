//! Make builds, each in a private copy of the source, so that the source stays clean.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use log::warn;
use xshell::cmd;

use model::Tool;
use sys::process::{self, Supervised};
use sys::{Git, Slot, files, git};

use super::table::{MakeRecipe, MakeSource};
use crate::documents;
use crate::order::{Build, TOOLS};
use crate::source::{Listing, WorkCopy};
use crate::toolchain::Toolchain;
use crate::toolchain::c_tools::{CTools, Shipping};
use crate::workshop::Workshop;

const ONLY_IN_ORDER: &str =
    "only with one job at a time; `parallel = false` in `make` spares the first try";

pub fn build(
    build: Build,
    toolchain: &dyn Toolchain,
    recipe: &MakeRecipe,
    slot: &Slot,
) -> Result<()> {
    let shop = build.shop;
    let source = matches!(recipe.source, MakeSource::Folder(_)).then_some(&shop.source.digest);
    let patches = recipe.patches.iter().map(|patch| shop.store.digests.file(patch));
    let patches = patches.collect::<Result<Vec<_>>>()?;
    let key = (recipe, source, patches, shop.tools.get(Tool::Make)?.version, build.key()?);
    build.reuse_or(slot, &key, |out| {
        let attempt = |jobs| {
            let (copy, dir) = fresh_copy(shop, recipe, slot)?;
            let mut make = Supervised::from(&command(build, toolchain, recipe, &copy, &dir, slot)?);
            if let Some(jobs) = jobs {
                make = make.sharing(jobs);
            }
            anyhow::Ok((process::run_logged(make, &slot.log()), copy, dir))
        };
        let jobs = Some(shop.jobs).filter(|_| recipe.parallel);
        let (mut made, mut copy, mut dir) = attempt(jobs)?;
        // Many Makefiles leave out prerequisites, and work only in the order of their rules.
        if made.is_err() && jobs.is_some() {
            files::remove(&slot.log())?;
            (made, copy, dir) = attempt(None)?;
            if made.is_ok() {
                warn!("a Makefile built for {} {ONLY_IN_ORDER}", build.target);
            }
        }
        let made = made.map_err(|error| explain_foreign_program(error, &slot.log()));
        made.and_then(|()| collect(recipe, &dir, out)).map_err(|error| {
            match copy.left_out.first() {
                None => error,
                Some(file) => anyhow!("{error:#}\n  note: {}", left_out(file)),
            }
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

/// Returns the patched copy, and the Makefile's folder in it.
fn fresh_copy(shop: &Workshop, recipe: &MakeRecipe, slot: &Slot) -> Result<(WorkCopy, PathBuf)> {
    let to = slot.scratch().join("source");
    files::remove(&to)?;
    let (copy, dir) = match &recipe.source {
        MakeSource::Folder(dir) => (shop.source.copy_for_build(dir, &to, shop.epoch)?, None),
        MakeSource::Git { url, commit, dir } => {
            let top = git::checkout(&shop.tools.shelf.cache, url, commit)?.canonicalize()?;
            (
                WorkCopy::of(&Listing::of(&top, &[])?, Path::new("/"), &top, &to, shop.epoch)?,
                Some(to.join(dir)),
            )
        }
    };
    let dir = dir.unwrap_or_else(|| copy.dir.clone());
    // Outside a repository, a patch's paths start at the folder that it is applied in.
    let git = Git::unconfigured(&copy.dir)?;
    for patch in &recipe.patches {
        let apply = cmd!(git, "apply {patch}").env("GIT_CEILING_DIRECTORIES", slot.scratch());
        process::run_logged(apply, &slot.log())
            .with_context(|| format!("{} does not apply", patch.display()))?;
    }
    ensure!(
        dir.is_dir(),
        "the source has no folder {}; correct `dir` in matrix.toml",
        dir.display()
    );
    copy.add_git()?;
    Ok((copy, dir))
}

fn command(
    build: Build,
    toolchain: &dyn Toolchain,
    recipe: &MakeRecipe,
    copy: &WorkCopy,
    dir: &Path,
    slot: &Slot,
) -> Result<Command> {
    let has_libraries = recipe.outputs.keys().any(|place| place.starts_with("lib"));
    let shipping = Shipping { dir: &copy.dir, has_libraries };
    let c_tools = CTools::write(build, toolchain, &slot.scratch().join(TOOLS), Some(shipping))?;
    let mut make = Command::new(build.shop.tools.get(Tool::Make)?.path);
    build.shop.confine(&mut make, dir);
    c_tools.offer_to(&mut make)?;
    // On the command line, these also override a Makefile that sets them outright.
    make.args(c_tools.variables().iter().map(|(name, value)| format!("{name}={value}")))
        .args(build.settings.variables.iter().map(|(name, value)| format!("{name}={value}")))
        .arg("--")
        .args(&recipe.targets)
        .env("SOURCE_DATE_EPOCH", build.shop.epoch.to_string())
        .env("TIERONE_TARGET", build.target.to_string())
        .env("TIERONE_VERSION", build.version)
        .envs(&build.settings.env);
    Ok(make)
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

fn left_out(file: &str) -> String {
    format!("compiled files that git does not track, such as {file}, are not copied for the build")
}
