//! The products of a Cargo workspace, for a first `matrix.toml`.

use anyhow::Result;

use model::Mistake;

use crate::system::draft::{key, smoke_check, string};
use crate::workspace::{Package, Workspace};

pub fn products(workspace: &Workspace) -> Result<String, Mistake> {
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
