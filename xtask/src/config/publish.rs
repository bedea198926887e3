//! Checks the `[publish]` table.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::github_server::PUBLIC as GITHUB;
use super::product::plain_version;
use super::raw::Text;
use super::{Product, Scope};
use crate::mistake::Mistake;
use crate::oci::reference::Location;
use crate::target::stored_as_text;
use crate::version;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Raw {
    github: Option<GithubRepo>,
    registry: Option<Location>,
    url: Option<Text>,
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

#[derive(Clone, Debug)]
pub struct GithubRepo {
    pub owner: String,
    pub name: String,
}

pub fn check(
    scope: &Scope,
    raw: Raw,
    products: &BTreeMap<String, Product>,
) -> Result<Publish, Mistake> {
    let highest =
        products.values().map(|product| &product.version).max_by_key(|it| version::parse(it));
    let version = match &raw.version {
        Some(text) => plain_version(scope.source, text)?,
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

impl GithubRepo {
    pub fn download_url(&self, server: Option<&str>) -> String {
        format!("{}/{self}/releases/download", server.unwrap_or(GITHUB).trim_end_matches('/'))
    }
}

impl FromStr for GithubRepo {
    type Err = String;

    /// Takes `OWNER/REPO`, or the repository's address.
    fn from_str(text: &str) -> Result<GithubRepo, String> {
        let path = text.trim().trim_start_matches(GITHUB).trim_matches('/');
        let is_name = |name: &str| {
            !name.trim_matches('.').is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match path.strip_suffix(".git").unwrap_or(path).split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(GithubRepo { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err("this is no GitHub repository; write it as OWNER/REPO".to_owned()),
        }
    }
}

impl fmt::Display for GithubRepo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

stored_as_text!(GithubRepo);
