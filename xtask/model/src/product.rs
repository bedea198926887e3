//! What a product is called, and what it says of itself.

use serde::Serialize;

use crate::cpu::Cpu;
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
    /// The CPU of a further build.
    pub profile: Option<Cpu>,
}

impl Identity<'_> {
    /// The name of the tarball's one folder.
    pub fn stem(&self, target: Target) -> String {
        let (Target { arch, libc }, profile) = (target, self.profile_suffix());
        format!("{}-{}-linux-{arch}{profile}{}", self.name, self.version, libc.suffix())
    }

    pub fn profile_suffix(&self) -> String {
        self.profile.map(|cpu| format!("-{cpu}")).unwrap_or_default()
    }
}
