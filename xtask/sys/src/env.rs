//! Tierone's own environment. It is read once, and only here, so every step sees the same.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;

use model::GithubServer;

static VARIABLES: LazyLock<BTreeMap<OsString, OsString>> =
    LazyLock::new(|| std::env::vars_os().collect());

/// Every variable, sorted by name.
pub fn all() -> impl Iterator<Item = (&'static OsString, &'static OsString)> {
    VARIABLES.iter()
}

/// The variables whose names start with `prefix`.
pub fn starting_with(prefix: &str) -> impl Iterator<Item = (&'static OsString, &'static OsString)> {
    all().filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Whether the variable exists, even with no value.
pub fn is_set(name: &str) -> bool {
    VARIABLES.contains_key(OsStr::new(name))
}

/// A blank value counts as none, as CI services give that for a secret or a setting that is not set.
pub fn text(name: &str) -> Option<&'static str> {
    VARIABLES.get(OsStr::new(name))?.to_str().filter(|value| !value.trim().is_empty())
}

pub fn path(name: &str) -> Option<PathBuf> {
    VARIABLES.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// What `command` sets the variable to, if it does.
pub fn set_for(command: &Command, name: &str) -> Option<OsString> {
    command.get_envs().find(|(set, _)| *set == name)?.1.map(OsStr::to_owned)
}

/// `PATH` with `dir` in front.
pub fn search_path_with(dir: &Path) -> Result<OsString> {
    let path = path("PATH").unwrap_or_default();
    Ok(std::env::join_paths(iter::once(dir.to_owned()).chain(std::env::split_paths(&path)))?)
}

pub fn github_server() -> GithubServer {
    GithubServer::at(text("GITHUB_SERVER_URL"))
}
