//! The static program that runs a bundle: the one that came with Tierone, or else one built from the
//! source inside it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use toml::{Table, Value};

use model::{About, Arch, Identity, Libc, Target};
use sys::elf::Elf;
use sys::{Cache, archive, env, files};

use crate::config::{self, Config};
use crate::pipeline::{self, Manner};
use crate::plan::{Goal, Plan, Selection};
use crate::project::Project;

const PRODUCT: &str = "tierone-board";
const CACHE_ENTRY: &str = "static-tierone";
const REMEDY: &str = "install a release of Tierone whole, as it brings one, or name one in";
const CARGO_LOCK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/Cargo.lock"));
/// Quick to compile. The program mostly waits, but it hashes and unpacks tarballs.
const WORKSPACE: &str = r#"
[workspace]
resolver = "3"
members = ["board"]

[profile.release]
opt-level = 1
debug = "line-tables-only"
package."*".debug = false
"#;

/// Returns the program for `arch`, which may lie in `scratch`.
pub fn find(arch: Arch, scratch: &Path) -> Result<PathBuf> {
    let variable = format!("TIERONE_STATIC_{}", arch.row().id.to_uppercase());
    if let Some(given) = env::path(&variable) {
        let machine = Elf::read(&given).with_context(|| format!("cannot use {variable}"))?.machine;
        ensure!(
            machine == arch.row().elf_machine,
            "{variable} names a program that is not for {arch}"
        );
        return Ok(given);
    }
    let target = Target { arch, libc: Libc::Musl };
    let built = || {
        from_source(target, scratch).with_context(|| {
            format!("cannot build a static {PRODUCT} for {arch}; {REMEDY} {variable}")
        })
    };
    carried(target).map_or_else(built, |tarball| unpack(&tarball, scratch))
}

/// The tarball that a release of Tierone has in `share/`.
fn carried(target: Target) -> Option<PathBuf> {
    let version = option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"));
    let stem =
        Identity { key: PRODUCT, name: PRODUCT, version, about: &About::default(), profile: None }
            .stem(target);
    let prefix = std::env::current_exe().ok()?.parent()?.parent()?.to_owned();
    Some(prefix.join(format!("share/tierone/{stem}.tar.gz"))).filter(|path| path.is_file())
}

fn unpack(tarball: &Path, into: &Path) -> Result<PathBuf> {
    archive::unpack(tarball, into)?;
    let folder = files::names_in(into).pop().unwrap_or_default();
    Ok(into.join(folder).join("bin").join(PRODUCT))
}

/// The build is kept in the tool cache, for every project.
fn from_source(target: Target, scratch: &Path) -> Result<PathBuf> {
    let cache = Cache::locate()?;
    let _lock = cache.lock(CACHE_ENTRY)?;
    let dir = cache.root().join(CACHE_ENTRY);
    write_source(&dir.join("source"))?;
    let project = Project::open_in(&Config::find(&dir.join("source"))?, &dir.join("work"), &[])?;
    let selection = Selection { targets: vec![target], ..Selection::default() };
    let plan = Plan::new(&project.config, &selection, Goal::Package)?;
    let made = pipeline::run(&project, &plan, Manner::default())?;
    ensure!(made.errors.is_empty(), "{}", made.errors.join("\n"));
    let tarball = made.manifest.tarballs().next().context("the build made no tarball")?;
    unpack(&made.files[&tarball.name], scratch)
}

/// Makes `dir` a project of its own. Builds go by content, so the new files change no key.
fn write_source(dir: &Path) -> Result<()> {
    files::empty_dir(dir)?;
    for (name, (manifest, source)) in board::SOURCES {
        files::write(&dir.join(name).join("Cargo.toml"), standalone(manifest)?)?;
        fs::create_dir(dir.join(name).join("src"))?;
        source.extract(dir.join(name).join("src"))?;
    }
    files::write(&dir.join("Cargo.toml"), WORKSPACE)?;
    files::write(&dir.join("Cargo.lock"), CARGO_LOCK)?;
    let matrix = format!(
        "matrix.arch = {:?}\nproduct.board.package = '{PRODUCT}'\n",
        Vec::from_iter(Arch::all().map(|it| it.row().id))
    );
    files::write(&dir.join(config::FILE_NAME), matrix)
}

/// A crate's manifest without its ties to a workspace, a registry or files that are not built in.
fn standalone(manifest: &str) -> Result<String> {
    let mut manifest: Table = manifest.parse()?;
    manifest.retain(|key, _| ["package", "lib", "bin", "dependencies", "features"].contains(&key));
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        package.retain(|key, _| key == "name");
        package.insert("version".to_owned(), env!("CARGO_PKG_VERSION").into());
        package.insert("edition".to_owned(), "2024".into());
    }
    for (name, _) in board::SOURCES {
        if let Some(Value::Table(ours)) =
            manifest.get_mut("dependencies").and_then(|it| it.get_mut(name))
        {
            ours.retain(|key, _| key == "package");
            ours.insert("path".to_owned(), format!("../{name}").into());
        }
    }
    Ok(toml::to_string(&manifest)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_inside_is_a_project_of_its_own() {
        let dir = tempfile::tempdir().unwrap();
        files::write(&dir.path().join("run/src/stale.rs"), "").unwrap();
        write_source(dir.path()).unwrap();
        let config = Config::find(dir.path()).unwrap();
        assert_eq!(config.products["board"].version, env!("CARGO_PKG_VERSION"));
        assert_eq!(config.workspace.unwrap().packages.len(), board::SOURCES.len());
        assert!(dir.path().join("run/src/scripts/init").is_file());
        assert!(!dir.path().join("run/src/stale.rs").exists());
    }
}
