//! The `[github]` table.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use model::{Mistake, Source, Text};

/// For the generated workflows.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a table")]
pub struct Github {
    /// Whether there is just one workflow, which builds and tests.
    pub ci_only: bool,
    /// The release of Tierone that the workflows install.
    pub download: Option<Download>,
    /// The arguments with which `cargo install` finds Tierone, in place of `download`.
    pub install: Vec<String>,
    /// A shell script that runs before building and testing.
    pub setup: Option<String>,
    /// A shell script that the nightly workflow runs in a job of its own.
    pub nightly: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url` and `sha256`")]
pub struct Download {
    /// The address of the folder that holds the release's install.sh and tarballs.
    pub url: Text,
    /// The SHA-256 of that install.sh, which pins the tarballs too.
    pub sha256: Text,
}

impl Github {
    pub(super) fn check(self, source: &Source) -> Result<Github, Mistake> {
        let Some(Download { url, sha256 }) = &self.download else {
            return Ok(self);
        };
        let (span, problem) = if !self.install.is_empty() {
            (url.span(), "Tierone comes from `download` or from `install`; remove one")
        } else if !Github::can_download_from(url.get_ref()) {
            (
                url.span(),
                "this is no web address of a folder, or it holds a login; write it like \"https://example.org/tierone/v1.0.0\"",
            )
        } else if !hex::decode(sha256.get_ref()).is_ok_and(|bytes| bytes.len() == 32) {
            (
                sha256.span(),
                "this is no SHA-256; copy the 64 digits of install.sh from the release's SHA256SUMS",
            )
        } else {
            return Ok(self);
        };
        Err(source.mistake(span, problem))
    }

    /// Whether a file's name can follow `url`, and it has no login, which must not be committed.
    pub fn can_download_from(url: &str) -> bool {
        let Some((scheme, rest)) = url.split_once("://") else {
            return false;
        };
        let host = rest.split('/').next().unwrap_or_default();
        ["http", "https"].contains(&scheme.to_lowercase().as_str())
            && !(host.is_empty() || host.contains('@'))
            && !rest.contains(|c: char| c.is_whitespace() || c.is_control() || "?#".contains(c))
    }
}
