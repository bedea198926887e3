//! The crates that end up in a Cargo product.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{MetadataCommand, Package};

use model::{Component, Target, license};
use sys::{files, process};

use crate::workshop::Workshop;

/// `selection` has the arguments that choose packages and features.
///
/// Leaves out build scripts' dependencies, macros and tests, which run on the host alone.
pub fn linked(shop: &Workshop, selection: &[String], targets: &[Target]) -> Result<Vec<Component>> {
    let cargo = |words: &[&str], target_flag: &str| {
        let mut cargo = Command::new("cargo");
        cargo.args(words).arg("--locked").current_dir(shop.root);
        cargo.args(targets.iter().map(|target| format!("{target_flag}={}", target.rust_triple())));
        cargo
    };
    // `metadata` joins the features of the whole workspace, and only `tree` has the product's own.
    let mut tree = cargo(
        &[
            "tree",
            "--edges=normal,no-proc-macro",
            "--prefix=depth",
            "--format= {p}",
            "--color=never",
        ],
        "--target",
    );
    tree.args(selection);
    let tree = process::output(&mut tree)?;
    let metadata = process::output(&mut cargo(
        &["metadata", "--format-version=1", "--all-features"],
        "--filter-platform",
    ))?;
    let metadata = MetadataCommand::parse(metadata)?;

    let mut components: BTreeMap<String, Component> = BTreeMap::new();
    let mut ancestors: Vec<String> = Vec::new();
    for line in tree.lines().filter(|line| !line.is_empty()) {
        let (depth, name, version) =
            parse_line(line).with_context(|| format!("cannot read `{line}` from `cargo tree`"))?;
        let id = format!("{name} {version}");
        if !components.contains_key(&id) {
            let package = metadata
                .packages
                .iter()
                .find(|it| *it.name == name && it.version.to_string() == version);
            let package = package.with_context(|| format!("Cargo does not describe {id}"))?;
            components.insert(
                id.clone(),
                describe(package, metadata.workspace_members.contains(&package.id)),
            );
        }
        ancestors.truncate(depth);
        match ancestors.last() {
            Some(parent) => {
                components.entry(parent.clone()).and_modify(|it| it.needs.extend([id.clone()]))
            }
            None => components.entry(id.clone()).and_modify(|it| it.direct = true),
        };
        ancestors.push(id);
    }
    Ok(components.into_values().collect())
}

/// Reads a line such as `2 libc v0.2.1 (*)`.
fn parse_line(line: &str) -> Option<(usize, &str, &str)> {
    let mut words = line.split(' ');
    Some((words.next()?.parse().ok()?, words.next()?, words.next()?.strip_prefix('v')?))
}

fn describe(package: &Package, own: bool) -> Component {
    let dir = package.manifest_path.parent().map_or(Path::new("."), |dir| dir.as_std_path());
    let is_licence = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        let is_source = path.extension().is_some_and(|it| it == "rs");
        !is_source
            && ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "UNLICENSE", "NOTICE"]
                .iter()
                .any(|it| name.starts_with(it))
    };
    // Vendored C sources keep their licences in folders of their own.
    let mut paths = files::list(dir, |folder| {
        !own && !["target", "tests", ".git"].iter().any(|it| folder.ends_with(it))
    })
    .unwrap_or_default();
    paths.retain(|path| {
        is_licence(path)
            || path
                .parent()
                .is_some_and(|it| it != dir && is_licence(it) && it.parent() == Some(dir))
    });
    paths.extend(package.license_file().map(Into::into));
    let version = package.version.to_string();
    Component {
        name: package.name.to_string(),
        purl: Some(format!("pkg:cargo/{}@{}", package.name, version.replace('+', "%2B"))),
        version,
        license: package.license.as_deref().map(license::normalize),
        repository: package.repository.clone(),
        own,
        texts: paths.iter().filter_map(|path| files::read_text(path)).collect(),
        ..Component::default()
    }
}
