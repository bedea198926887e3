//! Checks the `[inputs]` table: what builds need beside the committed source.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use build::{Scope, source};
use model::{Mistake, Text};

/// What builds need beside the committed source.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct RawInputs {
    /// Files and folders that git ignores, and that builds get all the same.
    ignored: Vec<Text>,
    /// Variables of the terminal or the CI job that builds get all the same.
    env: Vec<String>,
}

pub struct Inputs {
    /// Files and folders that git ignores. Only a run that builds needs them to exist.
    pub ignored: Vec<PathBuf>,
    /// Variables that builds get although they would be hidden.
    pub env: Vec<String>,
    /// Every path that another key names.
    pub named: Vec<PathBuf>,
}

/// Call it last, when `scope` has seen every other path.
pub fn check(scope: &Scope, raw: RawInputs) -> Result<Inputs, Mistake> {
    let path = |text: &Text| {
        let (name, path) = (text.get_ref(), source::resolve(&scope.root.join(text.get_ref())));
        let problem = if Path::new(name).is_absolute() {
            "is absolute; write it relative to matrix.toml"
        } else if scope.root.starts_with(&path) {
            "holds the whole project; name the files or folders that the build needs"
        } else if name.contains('*') && !path.exists() {
            "is a pattern; name each file, or their folder"
        } else {
            return Ok(path);
        };
        Err(scope.source.mistake(text.span(), format!("`{name}` {problem}")))
    };
    Ok(Inputs {
        ignored: raw.ignored.iter().map(path).collect::<Result<_, _>>()?,
        env: raw.env,
        named: scope.named.take(),
    })
}
