//! The products of a Cargo workspace, for a first `matrix.toml`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand};
use log::warn;

use model::{Libc, Mistake, Target};
use sys::{files, process};
use tools::packages::apt::index::Wanted;

use crate::source::{Listing, WorkCopy};
use crate::system::draft::{self, Guess, Needs, Request, key, list, smoke_check, string};
use crate::workspace::{Package, Workspace};

/// A `-sys` crate with more bytes of C than this can build its library itself.
const LARGEST_PROBES: u64 = 50_000;

pub fn products(workspace: &Workspace, request: Request) -> Result<String> {
    let is_helper = |package: &Package| {
        let inside = package.dir.strip_prefix(&workspace.root).unwrap_or(&package.dir);
        inside.iter().any(|folder| {
            ["xtask", "fuzz", "examples", "benches", "tests"].iter().any(|it| folder == *it)
        })
    };
    let own = Vec::from_iter(workspace.packages.iter().filter(|it| !is_helper(it)));
    let shipping = own.iter().filter(|it| it.shipped().next().is_some());
    let mut groups = Vec::from_iter(shipping.map(|it| vec![*it]));
    if groups.is_empty() || request.ci_only {
        groups = Vec::from_iter((!own.is_empty()).then_some(own));
    }
    let resolved = resolve(workspace).inspect_err(|error| warn!("{error:#}")).ok();
    let products = groups.iter().map(|group| product(group, resolved.as_ref(), request));
    let text = products.collect::<Result<String>>()?;
    let nothing =
        "this workspace has no binary, no cdylib and no test, so there is nothing to build";
    Ok(Some(text).filter(|it| !it.is_empty()).ok_or(Mistake(nothing.to_owned()))?)
}

fn product(packages: &[&Package], resolved: Option<&Metadata>, request: Request) -> Result<String> {
    let (first, mut has_suite) = (packages[0], false);
    for package in packages {
        let sources = draft::files(&package.dir, |name| name.ends_with(".rs"))?;
        has_suite |=
            sources.iter().any(|(_, text)| text.contains("#[test]") || text.contains("::test]"));
    }
    let ships = first.shipped().next().is_some();
    if !has_suite && !ships {
        return Ok(String::new());
    }
    let (key, names) = (key(&first.name), packages.iter().map(|it| &it.name));
    let value = if packages.len() == 1 { string(&first.name) } else { list(names) };
    let mut text =
        format!("\n[product.{key}]\npackage = {value}  # binaries go to bin/, cdylibs to lib/\n");
    if !first.features_for_bins.is_empty() {
        text += &format!("features = {}\n", list(&first.features_for_bins));
    }
    text += &match resolved {
        Some(metadata) => Guess::of_crate(&needs(packages, metadata), request),
        None => {
            "# Cargo could not list the dependencies, so `packages` may be missing.\n".to_owned()
        }
    };
    if has_suite {
        text += "suite = true  # `cargo test` runs on each target\n";
    }
    let program = first.bins.iter().find(|bin| **bin == first.name).or(first.bins.first());
    if !has_suite || program.is_some() && !request.ci_only {
        text += &smoke_check(&key, program, "--help");
    }
    Ok(text)
}

/// In a copy, as Cargo may write a lock file.
fn resolve(workspace: &Workspace) -> Result<Metadata> {
    let scratch = tempfile::tempdir()?;
    let (root, to) =
        (workspace.root.canonicalize()?, scratch.path().canonicalize()?.join("source"));
    let copy = WorkCopy::of(
        &Listing::of(&root, std::slice::from_ref(&workspace.target_dir))?,
        Path::new("/"),
        &root,
        &to,
        0,
    )?;
    let platforms = Target::usual().filter(|it| it.libc == Libc::Gnu);
    let mut cargo = Command::new("cargo");
    cargo.args(["metadata", "--format-version=1"]).current_dir(&copy.dir);
    cargo.args(platforms.map(|it| format!("--filter-platform={}", it.rust_triple())));
    let json = process::output(&mut cargo).context("cannot list the workspace's dependencies")?;
    Ok(MetadataCommand::parse(json)?)
}

/// The libraries that the packages' `-sys` crates only look for.
fn needs(packages: &[&Package], metadata: &Metadata) -> Needs {
    let nodes = metadata.resolve.iter().flat_map(|it| &it.nodes);
    let below = |id| nodes.clone().filter(move |it| it.id == id).flat_map(|it| &it.dependencies);
    let members = metadata.workspace_members.iter();
    let mut open = Vec::from_iter(
        members.filter(|id| packages.iter().any(|it| it.name == *metadata[id].name)),
    );
    let (mut seen, mut needs) = (BTreeSet::new(), Needs::default());
    while let Some(id) = open.pop() {
        if !seen.insert(id) {
            continue;
        }
        open.extend(below(id.clone()));
        let (package, used) =
            (&metadata[id], Vec::from_iter(below(id.clone()).map(|it| &*metadata[it].name)));
        let asks = used.iter().any(|it| ["pkg-config", "system-deps"].contains(&it.as_str()));
        let has_source = || {
            let all = files::list(package.manifest_path.with_file_name("").as_ref(), |_| true);
            let is_c = |file: &PathBuf| {
                file.extension().is_some_and(|it| it == "c" || it == "cc" || it == "cpp")
            };
            let sizes = all.into_iter().flatten().filter(is_c).flat_map(|it| it.metadata());
            sizes.map(|it| it.len()).sum::<u64>() > LARGEST_PROBES
        };
        if asks && !used.iter().any(|it| it.ends_with("-src")) && !has_source() {
            let name = package.name.trim_end_matches("-sys").to_owned();
            let names = package.links.iter().cloned().chain([name]);
            let kinds = |it: String| {
                [Wanted::PkgConfig(it.clone()), Wanted::Library(it.clone()), Wanted::CMake(it)]
            };
            needs.libraries.insert(names.flat_map(kinds).collect());
        }
    }
    needs
}
