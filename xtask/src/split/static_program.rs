//! A static `tierone` for another CPU, released from the source inside this one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::cache::Cache;
use crate::config::{self, Config};
use crate::elf::Elf;
use crate::plan::{Goal, Plan, Selection};
use crate::project::Project;
use crate::target::{Arch, Libc, Target};
use crate::{archive, files, pipeline};

const SOURCE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/source.rs"));
const MATRIX: &str = "[product.tierone]\npackage = \"tierone\"\ndefault-features = false\n";
/// Quick to compile. The program mostly waits, but it hashes and unpacks tarballs.
const ADDITIONS: &str = r#"
[workspace]
[profile.release]
opt-level = 1
debug = "line-tables-only"
package."*".debug = false
"#;
const CACHE_ENTRY: &str = "static-tierone";

/// Puts the program at `path`. The build is kept in the tool cache, for every project.
pub fn write(arch: Arch, path: &Path) -> Result<()> {
    let variable = format!("TIERONE_STATIC_{}", arch.row().id.to_uppercase());
    if let Some(given) = env::var_os(&variable).filter(|it| !it.is_empty()).map(PathBuf::from) {
        let machine = Elf::read(&given).with_context(|| format!("cannot use {variable}"))?.machine;
        ensure!(
            machine == arch.row().elf_machine,
            "{variable} names a program that is not for {arch}"
        );
        return files::copy(&given, path);
    }

    let cache = Cache::locate()?;
    let _lock = cache.lock(CACHE_ENTRY)?;
    let dir = cache.root().join(CACHE_ENTRY);
    write_source(&dir.join("source"))?;
    let config = Config::find(&dir.join("source"))?;
    let selection =
        Selection { targets: vec![Target { arch, libc: Libc::Musl }], ..Selection::default() };
    let plan = Plan::new(&config, &selection, Goal::Package)?;
    let made = pipeline::run(&Project::open_in(&config, &dir.join("work"), &[])?, &plan, false)?;
    ensure!(
        made.errors.is_empty(),
        "cannot build a static tierone for {arch}; {variable} can name one that is built already\n{}",
        made.errors.join("\n")
    );
    let tarball = made.manifest.tarballs().next().context("the build made no tarball")?;
    let unpacked = tempfile::tempdir()?;
    archive::unpack(&made.files[&tarball.name], unpacked.path())?;
    files::copy(
        &unpacked.path().join(tarball.name.trim_end_matches(".tar.gz")).join("bin/tierone"),
        path,
    )
}

/// Makes `dir` a project of its own, touching only the files that differ.
fn write_source(dir: &Path) -> Result<()> {
    let mut wanted = BTreeSet::new();
    for &(name, content) in SOURCE.iter().chain([&(config::FILE_NAME, MATRIX.as_bytes())]) {
        let content = match name {
            "Cargo.toml" => standalone(str::from_utf8(content)?)?.into_bytes(),
            _ => content.to_vec(),
        };
        let path = dir.join(name);
        if !fs::read(&path).is_ok_and(|old| old == content) {
            files::write(&path, content)?;
        }
        wanted.insert(path);
    }
    let present = files::list(&dir.join("src"), |_| true)?;
    present.iter().filter(|path| !wanted.contains(*path)).try_for_each(|path| files::remove(path))
}

/// The package's manifest without its ties to a workspace, or to files that are not built in.
fn standalone(manifest: &str) -> Result<String> {
    let mut manifest: Table = manifest.parse()?;
    for key in ["lints", "dev-dependencies", "test", "bench", "example"] {
        manifest.remove(key);
    }
    let package = manifest.get_mut("package").and_then(Value::as_table_mut);
    let package = package.context("Tierone's own manifest has no package")?;
    package.retain(|key, _| ["name", "edition"].contains(&key));
    package.insert("version".to_owned(), env!("CARGO_PKG_VERSION").into());
    if !package.get("edition").is_some_and(Value::is_str) {
        package.insert("edition".to_owned(), "2024".into());
    }
    manifest.extend(ADDITIONS.parse::<Table>()?);
    Ok(toml::to_string(&manifest)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_inside_is_a_project_of_its_own() {
        let dir = tempfile::tempdir().unwrap();
        files::write(&dir.path().join("src/stale.rs"), "").unwrap();
        write_source(dir.path()).unwrap();
        let config = Config::find(dir.path()).unwrap();
        assert_eq!(config.products["tierone"].version, env!("CARGO_PKG_VERSION"));
        assert!(dir.path().join("src/runner/scripts/init").is_file());
        assert!(dir.path().join("Cargo.lock").is_file());
        assert!(!dir.path().join("src/stale.rs").exists());
    }
}
