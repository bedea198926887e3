//! The `[github]` table.

use serde::Deserialize;

/// What the generated workflows need to know.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Github {
    /// The arguments that make `cargo install` find Tierone.
    pub install: Vec<String>,
    /// A shell script that prepares a machine for building and for the workspace's tests.
    pub setup: Option<String>,
}
