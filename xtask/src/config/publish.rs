//! Checks the `[publish]` table.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use build::Scope;
use model::oci::Location;
use model::{GithubRepo, Mistake, Text, version};

use super::product::Product;

/// Where a release goes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct RawPublish {
    /// The repository, as OWNER/REPO.
    github: Option<GithubRepo>,
    /// Where images go, as HOST/PREFIX.
    registry: Option<Location>,
    /// install.sh downloads from URL/TAG/.
    #[schemars(pattern("^https?://"))]
    url: Option<Text>,
    /// The release's tag is `v` and this. By default the highest of the products' versions.
    version: Option<Text>,
}

pub struct Publish {
    /// `vVERSION`, or a nightly's.
    pub tag: String,
    pub github: Option<GithubRepo>,
    pub registry: Option<Location>,
    /// Users download from the folder of the tag's name below this.
    pub url: Option<String>,
}

pub fn check(
    scope: &Scope,
    raw: RawPublish,
    products: &BTreeMap<String, Product>,
) -> Result<Publish, Mistake> {
    let highest =
        products.values().map(|product| &product.version).max_by_key(|it| version::parse(it));
    let version = match &raw.version {
        Some(text) => scope.source.plain_version(text)?,
        None => highest.cloned().unwrap_or_default(),
    };
    if let Some(url) = raw
        .url
        .as_ref()
        .filter(|url| !["https://", "http://"].iter().any(|it| url.get_ref().starts_with(it)))
    {
        return Err(scope.source.mistake(
            url.span(),
            "this is no web address; write it like \"https://example.org/downloads\"",
        ));
    }
    Ok(Publish {
        tag: format!("v{version}"),
        github: raw.github,
        registry: raw.registry,
        url: raw.url.map(|url| url.get_ref().trim_end_matches('/').to_owned()),
    })
}
