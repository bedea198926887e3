//! A GitHub release: draft, upload, compare digests, publish.
//!
//! A request that failed may still have had its effect, so each retry looks before it acts.

use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use log::info;

use model::{GithubRepo, nightly, version};
use remote::github::{self, Description, Github, login};
use remote::retry::{Passing, retry};
use sys::text;

use super::notes;
use crate::shipment::{Asset, Destination, Shipment};

const ASSET_SIZE_LIMIT: u64 = 2 << 30;

struct GithubRelease<'a> {
    shipment: &'a Shipment<'a>,
    github: Github,
    notes: String,
    latest: bool,
    /// Whether the repository has the tag.
    tagged: bool,
    /// The draft or the published release, once there is one.
    ours: Option<github::Release>,
    /// The nightlies to delete.
    surplus: Vec<github::Release>,
}

/// What a dry run can say with no token.
struct Unseen(Vec<String>);

pub fn open<'a>(shipment: &'a Shipment, repo: &GithubRepo) -> Result<Box<dyn Destination + 'a>> {
    let (manifest, tag) = (&shipment.manifest, &shipment.manifest.tag);
    if let Some(asset) = shipment.assets.iter().find(|asset| asset.size >= ASSET_SIZE_LIMIT) {
        bail!("{} is too large for GitHub, whose limit is 2 GiB", asset.name);
    }
    if manifest.download_url.is_none() {
        info!(
            "note: install.sh was sealed without an address, so it needs --from; set `github = \"{repo}\"` under [publish] in matrix.toml before `release`"
        );
    }
    if shipment.options.dry_run && login::token().is_none() {
        info!("note: with no GITHUB_TOKEN, this does not know what {repo} already has");
        return Ok(Box::new(Unseen(fresh_intentions(shipment, repo))));
    }
    let github = Github::new(repo)?;
    let releases = retry(|_| github.releases())?;
    let ours = find(&releases, tag).cloned();
    let mut tagged = None;
    match &ours {
        Some(release) if !release.draft && manifest.is_nightly() => {}
        Some(release) if !release.draft => {
            let assets = retry(|_| github.assets(release))?;
            shipment.require_same(&repo.to_string(), |name| {
                let asset =
                    assets.iter().find(|asset| asset.name == name && asset.state == "uploaded");
                asset.map(|asset| retry(|_| github.digest(asset))).transpose()
            })?;
        }
        // GitHub would ignore our commit, and show the release at the tag's.
        _ => {
            tagged = retry(|_| github.tagged_commit(tag))?;
            if let (Some(tagged), Some(commit)) = (&tagged, &manifest.commit) {
                ensure!(
                    tagged == commit,
                    "the tag {tag} in {repo} is on commit {tagged}, and this release is of {commit}; release that commit, or raise the version"
                );
            }
        }
    }
    let stable = releases.iter().filter(|it| !it.draft && !it.prerelease);
    let latest =
        !manifest.is_nightly() && version::is_latest(tag, stable.map(|it| it.tag_name.as_str()));
    let surplus = if manifest.is_nightly() {
        surplus(releases, ours.as_ref(), shipment.options.keep)
    } else {
        Vec::new()
    };
    let notes = notes::render(shipment, repo);
    let tagged = tagged.is_some();
    Ok(Box::new(GithubRelease { shipment, github, notes, latest, tagged, ours, surplus }))
}

pub fn has_nightly(repo: &GithubRepo, tag: &str, dry_run: bool) -> Result<bool> {
    if dry_run && login::token().is_none() {
        return Ok(false);
    }
    let github = Github::new(repo)?;
    Ok(find(&retry(|_| github.releases())?, tag).is_some_and(|release| !release.draft))
}

/// The published release of this tag or of this nightly's commit, or else its oldest draft.
fn find<'a>(releases: &'a [github::Release], tag: &str) -> Option<&'a github::Release> {
    let is_same_nightly = |release: &github::Release| {
        let tags = nightly::Tag::parse(tag).zip(nightly::Tag::parse(&release.tag_name));
        !release.draft && tags.is_some_and(|(ours, theirs)| ours.is_of_same_commit(&theirs))
    };
    let candidates =
        releases.iter().filter(|release| release.tag_name == tag || is_same_nightly(release));
    candidates.min_by_key(|release| (release.draft, release.id))
}

fn is_made_by_tierone(release: &github::Release) -> bool {
    release.body.as_ref().is_some_and(|body| body.contains(notes::MARK))
}

/// Our nightlies beyond the newest `keep`, and the drafts that interrupted ones left.
fn surplus(
    mut releases: Vec<github::Release>,
    ours: Option<&github::Release>,
    keep: usize,
) -> Vec<github::Release> {
    let date = |release: &github::Release| {
        nightly::Tag::parse(&release.tag_name).map(|tag| tag.date.to_owned())
    };
    releases.retain(|it| {
        it.prerelease
            && is_made_by_tierone(it)
            && date(it).is_some()
            && ours.is_none_or(|ours| ours.id != it.id)
    });
    let (mut drafts, published): (Vec<_>, Vec<_>) = releases.into_iter().partition(|it| it.draft);
    // A draft that no later nightly has passed may be one that another run is filling.
    let newest = published.iter().chain(ours).map(|it| it.id).max();
    drafts.retain(|draft| {
        Some(draft.id) < newest && published.iter().all(|it| it.tag_name != draft.tag_name)
    });
    drafts.extend(nightly::surplus(published, keep, |it| (date(it), it.id)));
    drafts
}

fn fresh_intentions(shipment: &Shipment, repo: &GithubRepo) -> Vec<String> {
    let tag = &shipment.manifest.tag;
    let mut lines = vec![format!("would draft {tag} in {repo}")];
    lines.extend(shipment.listing("upload"));
    lines.push(format!("would publish {tag} in {repo}"));
    lines
}

impl GithubRelease<'_> {
    fn description(&self) -> Description<'_> {
        let manifest = &self.shipment.manifest;
        // A person who drafted the release has written its notes.
        let written = self
            .ours
            .as_ref()
            .filter(|it| !is_made_by_tierone(it))
            .and_then(|it| it.body.as_deref());
        Description {
            tag: &manifest.tag,
            // GitHub refuses a job's token any commit with other workflows than the default branch.
            commit: manifest.commit.as_deref().filter(|_| !self.tagged),
            notes: written.filter(|it| !it.trim().is_empty()).unwrap_or(&self.notes),
            prerelease: manifest.is_nightly() || version::is_prerelease(&manifest.tag),
            latest: self.latest,
        }
    }

    /// Whether we made `draft` before its tag was pushed. It still names the commit, so GitHub
    /// would go on refusing it.
    fn predates_tag(&self, draft: &github::Release) -> bool {
        self.tagged
            && is_made_by_tierone(draft)
            && self.shipment.manifest.commit.as_ref() == Some(&draft.target_commitish)
    }

    fn create_draft(&self) -> Result<github::Release> {
        retry(|again| {
            if again && let Some(made) = find(&self.github.releases()?, &self.shipment.manifest.tag)
            {
                ensure!(made.draft, "another run has just published {}", made.tag_name);
                return Ok(made.clone());
            }
            self.github.create_draft(&self.description())
        })
    }

    fn is_whole(&self, uploaded: &github::Asset, asset: &Asset) -> Result<bool> {
        Ok(uploaded.name == asset.name
            && uploaded.state == "uploaded"
            && self.github.digest(uploaded)? == asset.sha256)
    }

    /// `known` is what the draft held when this run began.
    fn upload(
        &self,
        draft: &github::Release,
        asset: &Asset,
        known: &[github::Asset],
    ) -> Result<()> {
        retry(|again| {
            let present = if again { self.github.assets(draft)? } else { known.to_vec() };
            if let Some(old) = present.iter().find(|it| it.name == asset.name) {
                if self.is_whole(old, asset)? {
                    return Ok(());
                }
                self.github.delete_asset(old)?;
            }
            let content = fs::read(&asset.path)?;
            let uploaded = self.github.upload(draft, &asset.name, content)?;
            ensure!(
                uploaded.name == asset.name,
                "GitHub renamed {} to {}; give the product another `name`",
                asset.name,
                uploaded.name
            );
            if !self.is_whole(&uploaded, asset)? {
                return Err(Passing::error(format!("{} arrived with another digest", asset.name)));
            }
            info!("Uploaded {} ({})", asset.name, text::size(asset.size));
            Ok(())
        })
    }

    fn delete_nightly(&self, release: &github::Release) -> Result<()> {
        let tag = || retry(|_| self.github.delete_tag(&release.tag_name));
        let itself = || retry(|_| self.github.delete_release(release));
        // The release goes last, so that the next run sees what is left to do. An immutable one
        // guards its tag, and has to go first.
        match release.immutable {
            Some(true) => itself().and_then(|()| tag())?,
            _ if release.draft => itself()?,
            _ => tag().and_then(|()| itself())?,
        }
        info!("Deleted {}", release.tag_name);
        Ok(())
    }
}

impl Destination for GithubRelease<'_> {
    fn intentions(&self) -> Vec<String> {
        let repo = &self.github.repo;
        let mut lines = fresh_intentions(self.shipment, repo);
        match &self.ours {
            Some(draft) if draft.draft => {
                lines[0] = format!("would finish the draft of {} in {repo}", draft.tag_name)
            }
            Some(release) => lines = vec![format!("{} is already published", release.html_url)],
            None => {}
        }
        lines.extend(
            self.surplus.iter().map(|it| format!("would delete {} in {repo}", it.tag_name)),
        );
        lines
    }

    fn stage(&mut self) -> Result<()> {
        let draft = match &self.ours {
            Some(release) if !release.draft => return Ok(()),
            Some(draft) if self.predates_tag(draft) => {
                retry(|_| self.github.delete_release(draft))?;
                self.create_draft()?
            }
            Some(draft) => draft.clone(),
            None => self.create_draft()?,
        };
        let assets = &self.shipment.assets;
        let known = retry(|_| self.github.assets(&draft))?;
        for stale in known
            .iter()
            .filter(|old| is_made_by_tierone(&draft) && assets.iter().all(|it| it.name != old.name))
        {
            retry(|_| self.github.delete_asset(stale))?;
        }
        assets.iter().try_for_each(|asset| self.upload(&draft, asset, &known))?;

        let present = retry(|_| self.github.assets(&draft))?;
        for asset in assets {
            let uploaded = present.iter().find(|it| it.name == asset.name);
            let whole = uploaded.map_or(Ok(false), |it| retry(|_| self.is_whole(it, asset)))?;
            ensure!(
                whole,
                "{} has changed in the draft since its upload; let one run publish at a time",
                asset.name
            );
        }
        self.ours = Some(draft);
        Ok(())
    }

    fn reveal(&mut self) -> Result<Vec<String>> {
        let ours = self.ours.as_ref().context("there is no draft")?;
        let mut line = format!("{} is already published", ours.html_url);
        if ours.draft {
            let published =
                retry(|again| match again.then(|| self.github.release(*ours.id)).transpose()? {
                    Some(release) if !release.draft => Ok(release),
                    _ => self.github.publish(ours, &self.description()),
                })?;
            line = format!("{} is published", published.html_url);
        }
        let pruned = self.surplus.iter().try_for_each(|release| self.delete_nightly(release));
        pruned.with_context(|| format!("{line}, but old nightlies are left"))?;
        Ok(vec![line])
    }
}

impl Destination for Unseen {
    fn intentions(&self) -> Vec<String> {
        self.0.clone()
    }

    fn stage(&mut self) -> Result<()> {
        bail!("a dry run sends nothing")
    }

    fn reveal(&mut self) -> Result<Vec<String>> {
        self.stage().map(|()| Vec::new())
    }
}
