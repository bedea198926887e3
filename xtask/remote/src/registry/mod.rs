//! One repository of a registry, as the distribution specification describes it.

mod auth;

use std::cell::{OnceCell, RefCell};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Method;
use url::Url;

use model::Mistake;
use model::oci::{DEFAULT_HOST, Descriptor, Digest, INDEX, Location, MANIFEST};
use sys::{digest, files};

use crate::http::{self, Body, Reply, Request};
use crate::retry::{refusal, retry};

const DOCUMENT_LIMIT: u64 = 4 << 20;
const PAGE_LIMIT: usize = 1000;
const DOCKER_TYPES: &str = "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Pull,
    Push,
}

pub struct Repository {
    pub location: Location,
    /// Ends in `/v2/NAME/`.
    base: Url,
    access: Access,
    login: OnceCell<Option<auth::Login>>,
    authorization: RefCell<Option<String>>,
}

impl Repository {
    pub fn new(location: Location, access: Access) -> Result<Repository, Mistake> {
        let host = match location.host.as_str() {
            DEFAULT_HOST => format!("registry-1.{DEFAULT_HOST}"),
            host => host.to_owned(),
        };
        let url = |scheme: &str| {
            Url::parse(&format!("{scheme}://{host}/v2/{}/", location.path))
                .map_err(|error| Mistake(format!("`{host}` is not a registry's host: {error}")))
        };
        let usual = if http::is_loopback(&url("https")?) { "http" } else { "https" };
        let base = url(location.scheme.as_deref().unwrap_or(usual))?;
        http::require_private(&base).map_err(|error| Mistake(error.to_string()))?;
        Ok(Repository {
            location,
            base,
            access,
            login: OnceCell::new(),
            authorization: RefCell::default(),
        })
    }

    /// Takes a user and a password for when no login is given or stored.
    pub fn or_login(self, spare: Option<(String, String)>) -> Repository {
        if let Some((user, password)) = spare.filter(|_| self.login().is_none()) {
            let login = Some(auth::Login::UsernamePassword(user, password));
            return Repository { login: login.into(), ..self };
        }
        self
    }

    /// The bytes of a manifest or an index, by tag or by digest, if the repository has it.
    pub fn manifest(&self, selector: &str) -> Result<Option<Vec<u8>>> {
        let request = self
            .request(Method::GET, &format!("manifests/{selector}"))?
            .header("accept", &format!("{INDEX}, {MANIFEST}, {DOCKER_TYPES}"));
        let found = retry(|_| match self.send(&request, &[200, 404])? {
            reply if reply.status == 404 => Ok(None),
            reply => reply.bytes(DOCUMENT_LIMIT).map(Some),
        })?;
        if let (Some(bytes), Ok(digest)) = (&found, selector.parse::<Digest>()) {
            ensure!(
                Digest::of_bytes(bytes) == digest,
                "{} sent other bytes for {digest}",
                self.location
            );
        }
        Ok(found)
    }

    pub fn put_manifest(&self, selector: &str, media_type: &str, bytes: &[u8]) -> Result<()> {
        let request = self
            .request(Method::PUT, &format!("manifests/{selector}"))?
            .body(media_type, Body::Bytes(bytes));
        retry(|_| self.send(&request, &[200, 201]).map(drop))
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        let (mut request, mut tags) = (self.request(Method::GET, "tags/list")?, Vec::new());
        for _ in 0..PAGE_LIMIT {
            let (link, page) = retry(|_| {
                let reply = self.send(&request, &[200, 404])?;
                Ok((reply.header("link").map(str::to_owned), reply.bytes(DOCUMENT_LIMIT)?))
            })?;
            let page: Value = serde_json::from_slice(&page).unwrap_or_default();
            tags.extend(
                page["tags"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|tag| Some(tag.as_str()?.to_owned())),
            );
            match link.as_ref().and_then(|link| link.split(['<', '>']).nth(1)) {
                Some(next) => request.url = request.url.join(next)?,
                None => break,
            }
        }
        Ok(tags)
    }

    /// Downloads a blob into the layout in `dir`.
    pub fn pull_blob(&self, blob: &Descriptor, dir: &Path) -> Result<()> {
        let (request, path) = (
            self.request(Method::GET, &format!("blobs/{}", blob.digest))?,
            dir.join(blob.digest.place()),
        );
        retry(|_| {
            let reply = self.send(&request, &[200])?;
            files::write_with(&path, 0o644, |file| {
                reply.stream(blob.size, |piece| Ok(file.write_all(piece)?))
            })
        })?;
        ensure!(
            Digest::from_hex(digest::of_file(&path)?) == blob.digest,
            "{} sent other bytes for {}",
            self.location,
            blob.digest
        );
        Ok(())
    }

    /// Returns whether the repository lacked it.
    pub fn push_blob(&self, digest: &Digest, file: &Path) -> Result<bool> {
        let question = self.request(Method::HEAD, &format!("blobs/{digest}"))?;
        retry(|again| {
            if self.send(&question, &[200, 404])?.status == 200 {
                return Ok(again);
            }
            // One PUT and no chunks, which large registries each get wrong in their own way.
            let mut url = self.start_upload()?;
            url.query_pairs_mut().append_pair("digest", &digest.to_string());
            self.send(
                &Request::new(Method::PUT, url).body("application/octet-stream", Body::File(file)),
                &[201],
            )?;
            Ok(true)
        })
    }

    /// Proves the right to push by starting an upload: a token server grants a lesser token silently.
    pub fn require_push(&self) -> Result<()> {
        let upload = retry(|_| self.start_upload())?;
        // An upload that cannot be cancelled expires by itself.
        let _ = self.send(&Request::new(Method::DELETE, upload), &[204]);
        Ok(())
    }

    fn start_upload(&self) -> Result<Url> {
        let request = self
            .request(Method::POST, "blobs/uploads/")?
            .body("application/octet-stream", Body::Bytes(&[]));
        self.send(&request, &[202])?.location()
    }

    fn request(&self, method: Method, route: &str) -> Result<Request<'static>> {
        Ok(Request::new(method, self.base.join(route)?))
    }

    /// Sends a request, and once more after a challenge, which is how an expired token is renewed.
    fn send(&self, request: &Request, expected: &[u16]) -> Result<Reply> {
        let is_ours = |url: &Url| url.origin() == self.base.origin();
        let send = || {
            request.send(self.authorization.borrow().as_deref().filter(|_| is_ours(&request.url)))
        };
        let mut reply = send()?;
        if reply.status == 401 && is_ours(&reply.url) {
            let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
            let scope = format!("repository:{}:{actions}", self.location.path);
            let answer = auth::answer(
                reply.header("www-authenticate").unwrap_or_default(),
                self.login(),
                &scope,
            );
            if let Some(answer) =
                answer.with_context(|| format!("cannot log in to {}", self.location.host))?
            {
                self.authorization.replace(Some(answer));
                reply = send()?;
            }
        }
        if expected.contains(&reply.status) { Ok(reply) } else { Err(self.explain(reply)) }
    }

    fn login(&self) -> Option<&auth::Login> {
        let given = || auth::from_environment().filter(|_| self.access == Access::Push);
        self.login.get_or_init(|| given().or_else(|| auth::stored(&self.location))).as_ref()
    }

    fn explain(&self, reply: Reply) -> anyhow::Error {
        let (status, headers, host) = (reply.status, reply.headers.clone(), &self.location.host);
        let body: Value =
            serde_json::from_slice(&reply.bytes(1 << 16).unwrap_or_default()).unwrap_or_default();
        let message =
            body["errors"][0]["message"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
        let remedy = match status {
            401 | 403 if self.login().is_some() => format!(
                "; the login was refused or lacks the right, so run `docker login {host}` again"
            ),
            401 | 403 if self.access == Access::Push => format!(
                "; set TIERONE_REGISTRY_USER and TIERONE_REGISTRY_PASSWORD, or run `docker login {host}` or `podman login {host}`"
            ),
            401 | 403 => format!("; run `docker login {host}` or `podman login {host}`"),
            _ => String::new(),
        };
        refusal(
            status,
            &headers,
            format!("the registry answered {status} for {}{message}{remedy}", self.location),
        )
    }
}
