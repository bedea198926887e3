//! A product's `make` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use model::{Mistake, Text};

use crate::scope::Scope;
use crate::system::interface::Keys;

/// A Make build, in a private copy of the source for each target.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as `{ dir = \"tool\" }`")]
pub struct MakeTable {
    /// The folder of the Makefile.
    dir: Option<Text>,
    /// Take the source from this repository.
    git: Option<Text>,
    /// The full commit id in `git`.
    #[schemars(pattern("^([0-9A-Fa-f]{40}|[0-9A-Fa-f]{64})$"))]
    commit: Option<Text>,
    /// Patches for the copy, applied in order.
    patches: Vec<Text>,
    /// Make's goals.
    targets: Vec<String>,
    /// Variables for Make's command line.
    pub variables: BTreeMap<Text, String>,
    /// Whether Make may run several jobs at once, as it does by default.
    parallel: Option<bool>,
}

#[derive(Debug, Serialize)]
pub struct MakeRecipe {
    pub parallel: bool,
    pub source: MakeSource,
    /// Applied in order, at the top of the source.
    pub patches: Vec<PathBuf>,
    pub targets: Vec<String>,
    /// Files of the build, by their place in the tarball.
    pub outputs: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Debug, Serialize)]
pub enum MakeSource {
    Folder(PathBuf),
    /// `dir` is the Makefile's folder in the repository.
    Git {
        url: String,
        commit: String,
        dir: PathBuf,
    },
}

pub fn check(scope: &Scope, make: &MakeTable, keys: &Keys) -> Result<MakeRecipe, Mistake> {
    let source = scope.source;
    if let Some(key) = keys.default_features {
        return Err(
            source.mistake(key.span(), "this key is for Cargo; give Make `variables` instead")
        );
    }
    if keys.files.is_empty() {
        let text =
            "a Make product says what to ship; add `files = { \"bin/tool\" = \"out/tool\" }`";
        return Err(source.mistake(keys.span.clone(), text));
    }
    let mut outputs = BTreeMap::new();
    for (place, from) in keys.files {
        outputs.insert(
            source.inner_path(place, "the tarball")?,
            source.inner_path(from, "the build folder")?,
        );
    }
    keys.layers.iter().try_for_each(|layer| layer.refuse_cargo_keys(source, "Make"))?;
    Ok(MakeRecipe {
        parallel: make.parallel.unwrap_or(true),
        source: make_source(scope, make)?,
        patches: make
            .patches
            .iter()
            .map(|patch| scope.project_path(patch))
            .collect::<Result<_, _>>()?,
        targets: make.targets.clone(),
        outputs,
    })
}

fn make_source(scope: &Scope, make: &MakeTable) -> Result<MakeSource, Mistake> {
    let source = scope.source;
    let dir = make.dir.as_ref().filter(|dir| dir.get_ref() != ".");
    let (url, commit) = match (&make.git, &make.commit) {
        (None, None) => {
            return Ok(MakeSource::Folder(
                dir.map_or(Ok(scope.root.to_owned()), |dir| scope.project_path(dir))?,
            ));
        }
        (Some(url), Some(commit)) => (url, commit),
        (Some(url), None) => {
            return Err(
                source.mistake(url.span(), "pin the source: add `commit`, with a full commit id")
            );
        }
        (None, Some(commit)) => {
            return Err(source.mistake(commit.span(), "`commit` needs `git`, the repository's URL"));
        }
    };
    let id = commit.get_ref().to_lowercase();
    if ![40, 64].contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(source.mistake(
            commit.span(),
            "tags and short ids can move; give the full id that `git rev-parse` prints",
        ));
    }
    let plain_host = url
        .get_ref()
        .to_lowercase()
        .strip_prefix("http://")
        .map(|rest| rest.split(['/', ':']).next().unwrap_or_default().to_owned());
    if plain_host.is_some_and(|host| host != "localhost" && host != "127.0.0.1") {
        return Err(source.mistake(url.span(), "plain HTTP is for loopback only; use `https://`"));
    }
    let is_local = !url.get_ref().contains(':');
    Ok(MakeSource::Git {
        url: if is_local {
            scope.home.join(url.get_ref()).display().to_string()
        } else {
            url.get_ref().clone()
        },
        commit: id,
        dir: dir
            .map(|dir| source.inner_path(dir, "the repository"))
            .transpose()?
            .unwrap_or_default(),
    })
}
