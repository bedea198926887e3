//! What the fake repository holds, and how the API shows it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Fault, REPO};

const TIME: &str = "2026-01-01T00:00:00Z";

#[derive(Default)]
pub struct State {
    pub releases: Vec<Release>,
    /// The commit of each tag.
    pub tags: BTreeMap<String, String>,
    /// Those of the tags that are objects of their own.
    pub annotated: BTreeSet<String>,
    /// The names of the registered runners, by id.
    pub runners: BTreeMap<u64, String>,
    pub latest: Option<String>,
    /// Whether publishing locks a release and its tag's name.
    pub immutable: bool,
    pub spent_tags: BTreeSet<String>,
    /// Whether assets lack a `digest`, as old ones do.
    pub no_digests: bool,
    pub read_only: bool,
    /// The commits whose workflows differ from the default branch's.
    pub other_workflows: BTreeSet<String>,
    /// A page's size, if less than the client asks for.
    pub page_size: Option<usize>,
    /// Each as its method and path.
    pub requests: Vec<String>,
    /// By a request's place in `requests`.
    pub faults: BTreeMap<usize, Fault>,
    /// The `Authorization` header of each request that a redirect sent to the storage host.
    pub shown_to_storage: Vec<String>,
    pub(super) hosts: Hosts,
    last_id: u64,
}

#[derive(Default)]
pub(super) struct Hosts {
    pub api: String,
    pub uploads: String,
    pub storage: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub id: u64,
    pub tag: String,
    pub commit: String,
    pub body: String,
    pub draft: bool,
    pub prerelease: bool,
    pub immutable: bool,
    pub assets: Vec<Asset>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub state: &'static str,
    pub content: Vec<u8>,
}

impl State {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Adds a release that somebody else made.
    pub fn add(&mut self, tag: &str) -> &mut Release {
        let id = self.next_id();
        self.releases.push(Release { id, tag: tag.to_owned(), ..Release::default() });
        self.releases.last_mut().unwrap()
    }

    /// The requests other than reads.
    pub fn writes(&self) -> Vec<&String> {
        self.requests.iter().filter(|it| !it.starts_with("GET")).collect()
    }

    pub(super) fn show(&self, release: &Release) -> Value {
        let Hosts { api, uploads, .. } = &self.hosts;
        let path = format!("/repos/{REPO}/releases/{}", release.id);
        json!({
            "id": release.id, "node_id": "R", "url": format!("{api}{path}"),
            "html_url": format!("{api}/{REPO}/releases/tag/{}", release.tag),
            "assets_url": format!("{api}{path}/assets"),
            "upload_url": format!("{uploads}{path}/assets{{?name,label}}"),
            "tag_name": release.tag, "target_commitish": release.commit, "name": release.tag, "body": release.body,
            "draft": release.draft, "prerelease": release.prerelease, "immutable": release.immutable,
            "created_at": TIME, "published_at": (!release.draft).then_some(TIME),
            "assets": release.assets.iter().map(|asset| self.show_asset(release, asset)).collect::<Vec<_>>(),
        })
    }

    pub(super) fn show_asset(&self, release: &Release, asset: &Asset) -> Value {
        let api = &self.hosts.api;
        let has_digest = !self.no_digests && asset.state == "uploaded";
        json!({
            "id": asset.id, "node_id": "A", "url": format!("{api}/repos/{REPO}/releases/assets/{}", asset.id),
            "browser_download_url": format!("{api}/{REPO}/releases/download/{}/{}", release.tag, asset.name),
            "name": asset.name, "state": asset.state, "content_type": "application/octet-stream", "size": asset.content.len(),
            "digest": has_digest.then(|| format!("sha256:{}", hex::encode(Sha256::digest(&asset.content)))),
            "download_count": 0, "created_at": TIME, "updated_at": TIME,
        })
    }
}
