//! The calls that a release makes to one GitHub repository. Each is tried once: the caller knows
//! what to look at before it tries again.

pub mod login;
mod transport;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use octocrab::repos::RepoHandler;
use octocrab::repos::releases::MakeLatest;
use octocrab::{Octocrab, Page};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use ureq::http::Method;

use model::{GithubRepo, Mistake};
use sys::env;

use self::transport::Transport;
use crate::http::{self, Request};
use crate::retry::{Passing, refusal};

pub use octocrab::models::repos::{Asset, Release};

const PAGE_LIMIT: u32 = 1000;

pub struct Github {
    pub repo: GithubRepo,
    transport: Arc<Transport>,
    octocrab: Octocrab,
    runtime: tokio::runtime::Runtime,
}

/// What a release says about itself.
pub struct Description<'a> {
    pub tag: &'a str,
    /// Where GitHub is to make the tag. A tag that exists needs none.
    pub commit: Option<&'a str>,
    pub notes: &'a str,
    pub prerelease: bool,
    pub latest: bool,
}

impl Github {
    pub fn new(repo: &GithubRepo) -> Result<Github> {
        let api = env::text("GITHUB_API_URL").unwrap_or("https://api.github.com").parse();
        let api = api.map_err(|error| Mistake(format!("GITHUB_API_URL is not a URL: {error}")))?;
        http::require_private(&api).map_err(|error| Mistake(format!("GITHUB_API_URL: {error}")))?;
        let token =
            login::token().filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let token = token.ok_or_else(|| {
            Mistake(format!("set GITHUB_TOKEN to a token that may write the contents of {repo}"))
        })?;

        let transport = Arc::new(Transport { api, token });
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let octocrab = runtime.block_on(async { transport.clone().into_octocrab() });
        Ok(Github { repo: repo.clone(), transport, octocrab, runtime })
    }

    /// Every release. Only this list has the drafts.
    pub fn releases(&self) -> Result<Vec<Release>> {
        self.pages("list the releases", self.handler().releases().list().per_page(100).send())
    }

    pub fn release(&self, id: u64) -> Result<Release> {
        self.call("read the release", self.handler().releases().get(id))
    }

    pub fn assets(&self, release: &Release) -> Result<Vec<Asset>> {
        let handler = self.handler();
        self.pages("list the assets", handler.releases().assets(*release.id).per_page(100).send())
    }

    pub fn create_draft(&self, about: &Description) -> Result<Release> {
        let handler = self.handler();
        let releases = handler.releases();
        let mut draft = releases
            .create(about.tag)
            .name(about.tag)
            .body(about.notes)
            .draft(true)
            .prerelease(about.prerelease)
            .make_latest(about.make_latest());
        if let Some(commit) = about.commit {
            draft = draft.target_commitish(commit);
        }
        self.save("create a draft", about, draft.send())
    }

    pub fn publish(&self, draft: &Release, about: &Description) -> Result<Release> {
        let handler = self.handler();
        let releases = handler.releases();
        // A draft loses its tag to a change that does not repeat it.
        let mut change = releases
            .update(*draft.id)
            .tag_name(about.tag)
            .body(about.notes)
            .draft(false)
            .prerelease(about.prerelease)
            .make_latest(about.make_latest());
        if let Some(commit) = about.commit {
            change = change.target_commitish(commit);
        }
        self.save("publish the draft", about, change.send())
    }

    pub fn upload(&self, draft: &Release, name: &str, content: Vec<u8>) -> Result<Asset> {
        let handler = self.handler();
        let releases = handler.releases();
        let upload =
            releases.upload_asset(*draft.id, name, content.into()).upload_url(&draft.upload_url);
        self.call(&format!("upload {name}"), upload.send())
    }

    /// An asset's SHA-256. It is downloaded if GitHub has recorded none.
    pub fn digest(&self, asset: &Asset) -> Result<String> {
        if let Some(digest) = asset.digest.as_ref().and_then(|it| it.strip_prefix("sha256:")) {
            return Ok(digest.to_lowercase());
        }
        let url = self.transport.url(&self.route(&format!("releases/assets/{}", asset.id)))?;
        let reply = self
            .transport
            .send(Request::new(Method::GET, url).header("accept", "application/octet-stream"))?;
        if reply.status != 200 {
            let text = format!("cannot download {}: GitHub answered {}", asset.name, reply.status);
            return Err(refusal(reply.status, &reply.headers, text));
        }
        let mut hasher = Sha256::new();
        reply.stream(2 << 30, |piece| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hex::encode(hasher.finalize()))
    }

    /// The commit that a tag names, if there is such a tag.
    pub fn tagged_commit(&self, tag: &str) -> Result<Option<String>> {
        let mut route = format!("git/ref/tags/{tag}");
        // An annotated tag is an object of its own, and may name another.
        for _ in 0..5 {
            let found = self.octocrab.get::<Value, _, ()>(self.route(&route), None);
            // A repository with no commits answers 409.
            let Some(found) = self.call_unless(&[404, 409], "read the tag", found)? else {
                break;
            };
            let (kind, id) =
                (&found["object"]["type"], found["object"]["sha"].as_str().unwrap_or_default());
            if kind != "tag" {
                return Ok(Some(id.to_owned()));
            }
            route = format!("git/tags/{id}");
        }
        Ok(None)
    }

    pub fn delete_asset(&self, asset: &Asset) -> Result<()> {
        self.delete(&asset.name, &format!("releases/assets/{}", asset.id), &[404])
    }

    pub fn delete_release(&self, release: &Release) -> Result<()> {
        self.delete(&release.tag_name, &format!("releases/{}", release.id), &[404])
    }

    pub fn delete_tag(&self, tag: &str) -> Result<()> {
        self.delete(&format!("the tag {tag}"), &format!("git/refs/tags/{tag}"), &[404, 422])
    }

    /// `gone` has the statuses for a thing that is not there. octocrab's own calls to delete a
    /// release take any status for success.
    fn delete(&self, what: &str, route: &str, gone: &[u16]) -> Result<()> {
        let deletion = async {
            octocrab::map_github_error(self.octocrab._delete(self.route(route), None::<&()>).await?)
                .await
        };
        self.call_unless(gone, &format!("delete {what}"), deletion).map(drop)
    }

    fn handler(&self) -> RepoHandler<'_> {
        self.octocrab.repos(&self.repo.owner, &self.repo.name)
    }

    fn route(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.repo)
    }

    fn pages<T: DeserializeOwned>(
        &self,
        what: &str,
        first: impl Future<Output = octocrab::Result<Page<T>>>,
    ) -> Result<Vec<T>> {
        let (mut page, mut items) = (self.call(what, first)?, Vec::new());
        // octocrab's own loop would follow a `Link` that repeats for ever.
        for _ in 0..PAGE_LIMIT {
            items.append(&mut page.items);
            match self.call(what, self.octocrab.get_page(&page.next))? {
                Some(next) => page = next,
                None => return Ok(items),
            }
        }
        bail!("cannot {what}: there are more than {PAGE_LIMIT} pages")
    }

    fn call<T>(&self, what: &str, call: impl Future<Output = octocrab::Result<T>>) -> Result<T> {
        self.runtime.block_on(call).map_err(|error| self.explain(what, error))
    }

    /// GitHub's answer does not say when it is the commit that it refuses.
    fn save(
        &self,
        what: &str,
        about: &Description,
        call: impl Future<Output = octocrab::Result<Release>>,
    ) -> Result<Release> {
        self.runtime.block_on(call).map_err(|error| {
            let denied = matches!(&error, octocrab::Error::GitHub { source, .. } if is_denial(source));
            let (error, tag) = (self.explain(what, error), about.tag);
            match about.commit.filter(|_| denied && !error.is::<Passing>()) {
                Some(commit) => anyhow!(
                    "{error:#}\nIf both are right, the cause is that this token may not make the tag {tag} on a commit whose .github/workflows differ from the default branch's. Push the tag, and run this again: git push origin {commit}:refs/tags/{tag}"
                ),
                None => error,
            }
        })
    }

    fn call_unless<T>(
        &self,
        absent: &[u16],
        what: &str,
        call: impl Future<Output = octocrab::Result<T>>,
    ) -> Result<Option<T>> {
        match self.runtime.block_on(call) {
            Err(octocrab::Error::GitHub { source, .. })
                if absent.contains(&source.status_code.as_u16()) =>
            {
                Ok(None)
            }
            other => other.map(Some).map_err(|error| self.explain(what, error)),
        }
    }

    fn explain(&self, what: &str, error: octocrab::Error) -> anyhow::Error {
        let text = |cause: &str| {
            let cause: String =
                cause.replace(&self.transport.token, "***").chars().take(500).collect();
            format!("cannot {what} in {}: {cause}", self.repo)
        };
        let answer = match error {
            octocrab::Error::GitHub { source, .. } => source,
            octocrab::Error::Service { source, .. } => {
                let mut causes =
                    std::iter::successors(Some(&*source as &dyn std::error::Error), |it| {
                        it.source()
                    });
                return match causes.any(|cause| cause.is::<Passing>()) {
                    true => Passing::error(text(&source.to_string())),
                    false => anyhow!(text(&source.to_string())),
                };
            }
            other => return anyhow!(text(other.to_string().lines().next().unwrap_or_default())),
        };
        let details = answer.errors.iter().flatten();
        let details: String = details.map(|it| format!(" {it}")).collect();
        let status = answer.status_code.as_u16();
        let remedy = match status {
            401 => "; GITHUB_TOKEN is wrong or has expired",
            _ if is_denial(&answer) => {
                "; check the repository's name, and that GITHUB_TOKEN has `contents: write` there"
            }
            422 if details.contains("target_commitish") => "; push the commit first",
            _ => "",
        };
        let text = text(&format!("GitHub answered {status}: {}{details}", answer.message)) + remedy;
        // An upload that seemed to fail can still take the name, a moment later.
        if status == 422 && details.contains("already_exists") && !details.contains("tag_name") {
            return Passing::error(text);
        }
        refusal(status, &answer.headers.unwrap_or_default(), text)
    }
}

fn is_denial(answer: &octocrab::GitHubError) -> bool {
    matches!(answer.status_code.as_u16(), 403 | 404) && !answer.message.contains("rate limit")
}

impl Description<'_> {
    fn make_latest(&self) -> MakeLatest {
        if self.latest { MakeLatest::True } else { MakeLatest::False }
    }
}
