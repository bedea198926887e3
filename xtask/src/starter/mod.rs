//! A first `matrix.toml`, from Cargo's metadata or from what Make would build.

mod dry_run;
pub mod ignore;
mod make;

use std::path::Path;

use anyhow::Result;

use crate::mistake::Mistake;
use crate::workspace::{Package, Workspace};

/// Editors that know TOML take the schema from this comment.
pub const SCHEMA_LINE: &str = "#:schema ./matrix.schema.json\n";
const HEADER: &str =
    "# What `tierone release` builds, and what must run on each target before it ships.

[matrix]
arch = [\"x64\", \"arm64\", \"riscv64\"]
libc = [\"gnu\", \"musl\"]
";

/// `origin` is the line of `[github]` that installs this Tierone, if that is known.
pub fn matrix(dir: &Path, origin: Option<String>) -> Result<String> {
    let products = match Workspace::load(dir)? {
        Some(workspace) => cargo_products(&workspace)?,
        None => make::product(dir)?,
    };
    let github = origin.map_or(String::new(), |line| {
        format!("\n[github]\n{line}  # where the workflows get Tierone\n")
    });
    Ok(format!("{SCHEMA_LINE}{HEADER}{github}{products}"))
}

fn cargo_products(workspace: &Workspace) -> Result<String, Mistake> {
    let is_helper = |package: &Package| {
        let inside = package.dir.strip_prefix(&workspace.root).unwrap_or(&package.dir);
        inside.iter().any(|folder| {
            ["xtask", "fuzz", "examples", "benches", "tests"].iter().any(|it| folder == *it)
        })
    };
    let mut text = String::new();
    for package in
        workspace.packages.iter().filter(|it| it.shipped().next().is_some() && !is_helper(it))
    {
        let key = key(&package.name);
        text += &format!(
            "\n[product.{key}]\npackage = {}  # binaries go to bin/, cdylibs to lib/\n",
            string(&package.name)
        );
        if !package.features_for_bins.is_empty() {
            text +=
                &format!("features = {}\n", toml::Value::from(package.features_for_bins.clone()));
        }
        text += "# cargo-test = true  # `tierone test` then runs `cargo test` on each target\n";
        text += &smoke_check(
            &key,
            package.bins.iter().find(|bin| **bin == package.name).or(package.bins.first()),
            "--help",
        );
    }
    if text.is_empty() {
        return Err(Mistake(
            "this workspace has no binary and no cdylib, so there is nothing to release".to_owned(),
        ));
    }
    Ok(text)
}

fn smoke_check(key: &str, program: Option<&String>, flag: &str) -> String {
    match program {
        Some(name) => format!(
            "\n[[product.{key}.check]]  # runs on each target, in the unpacked tarball, and must exit 0\nrun = [{}, \"{flag}\"]\n",
            string(&format!("bin/{name}"))
        ),
        None => format!(
            "# Nothing that never ran is published: add a [[product.{key}.check]] whose `program` loads the library.\n"
        ),
    }
}

/// A name that is both a bare TOML key and part of a file name.
fn key(name: &str) -> String {
    let key: String = name
        .chars()
        .take(64)
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
        .collect();
    Some(key.trim_matches(['-', '_'])).filter(|key| !key.is_empty()).unwrap_or("program").to_owned()
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
