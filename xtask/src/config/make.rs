//! Checks a product's `make` table.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use toml::Spanned;

use super::product::project_path;
use super::{Scope, raw};
use crate::mistake::Mistake;

#[derive(Debug, Serialize)]
pub struct MakeRecipe {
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

pub fn check(
    scope: &Scope,
    make: &Spanned<raw::Make>,
    raw: &raw::Product,
) -> Result<MakeRecipe, Mistake> {
    let source = scope.source;
    if let Some(key) = &raw.default_features {
        return Err(
            source.mistake(key.span(), "this key is for Cargo; give Make `variables` instead")
        );
    }
    if raw.files.is_empty() {
        let text =
            "a Make product says what to ship; add `files = { \"bin/tool\" = \"out/tool\" }`";
        return Err(source.mistake(make.span(), text));
    }
    let mut outputs = BTreeMap::new();
    for (place, from) in &raw.files {
        outputs.insert(
            source.inner_path(place, "the tarball")?,
            source.inner_path(from, "the build folder")?,
        );
    }
    let make = make.get_ref();
    Ok(MakeRecipe {
        source: make_source(scope, make)?,
        patches: make
            .patches
            .iter()
            .map(|patch| project_path(scope, patch))
            .collect::<Result<_, _>>()?,
        targets: make.targets.clone(),
        outputs,
    })
}

fn make_source(scope: &Scope, make: &raw::Make) -> Result<MakeSource, Mistake> {
    let source = scope.source;
    let dir = make.dir.as_ref().filter(|dir| dir.get_ref() != ".");
    let (url, commit) = match (&make.git, &make.commit) {
        (None, None) => {
            return Ok(MakeSource::Folder(
                dir.map_or(Ok(scope.root.to_owned()), |dir| project_path(scope, dir))?,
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
