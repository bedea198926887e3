//! What a product is called, and what it says of itself.

use serde::Serialize;

use crate::target::Target;

/// What a package says of itself.
#[derive(Clone, Debug, Default, Serialize)]
pub struct About {
    pub description: Option<String>,
    pub license: Option<String>,
    pub repository: Option<String>,
}

/// All that the names and labels of a product's files are made of.
#[derive(Clone, Copy, Serialize)]
pub struct Identity<'a> {
    /// In `matrix.toml` and in the manifest.
    pub key: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    pub about: &'a About,
}

impl Identity<'_> {
    /// The name of the tarball's one folder.
    pub fn stem(&self, target: Target) -> String {
        format!("{}-{}-linux-{}{}", self.name, self.version, target.arch, target.libc.suffix())
    }
}
