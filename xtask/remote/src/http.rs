//! Blocking HTTP for GitHub and registries. Plain HTTP is for loopback only, and credentials never
//! follow a redirect to another origin.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fs_err::File;
use ureq::Agent;
use ureq::http::{HeaderMap, Method};
use ureq::tls::{RootCerts, TlsConfig};
use url::{Host, Position, Url};

use crate::retry::Passing;

const REDIRECT_LIMIT: usize = 10;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    None,
    Bytes(&'a [u8]),
    /// Bytes that hold credentials.
    Secret(&'a [u8]),
    File(&'a Path),
}

#[derive(Clone)]
pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Body<'a>,
}

pub struct Reply {
    /// Where the redirects ended.
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    body: ureq::Body,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url) -> Request<'a> {
        Request { method, url, headers: Vec::new(), body: Body::None }
    }

    pub fn header(mut self, name: &str, value: &str) -> Request<'a> {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn body(self, media_type: &str, body: Body<'a>) -> Request<'a> {
        Request { body, ..self.header("content-type", media_type) }
    }

    /// Sends it once. Any status is a reply; a broken connection is a [`Passing`] error.
    pub fn send(&self, mut authorization: Option<&str>) -> Result<Reply> {
        let mut url = self.url.clone();
        for _ in 0..=REDIRECT_LIMIT {
            require_private(&url)?;
            let reply = self.send_to(url, authorization)?;
            let only_reads = [Method::GET, Method::HEAD].contains(&self.method);
            if !(matches!(reply.status, 307 | 308)
                || only_reads && matches!(reply.status, 301..=303))
            {
                return Ok(reply);
            }
            url = reply.location()?;
            if url.origin() != self.url.origin() {
                ensure!(
                    !matches!(self.body, Body::Secret(_)),
                    "{} redirects a login to another host",
                    shown(&self.url)
                );
                authorization = None;
            }
        }
        bail!("{} redirects more than {REDIRECT_LIMIT} times", shown(&self.url))
    }

    fn send_to(&self, url: Url, authorization: Option<&str>) -> Result<Reply> {
        static DIRECT: LazyLock<Agent> = LazyLock::new(|| agent(None));
        static PROXIED: LazyLock<Agent> = LazyLock::new(|| agent(ureq::Proxy::try_from_env()));
        let agent = if is_loopback(&url) { &DIRECT } else { &PROXIED };

        let mut request = ureq::http::Request::builder().method(&self.method).uri(url.as_str());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(value) = authorization {
            request = request.header("authorization", value);
        }
        let sent = match self.body {
            Body::None => agent.run(request.body(())?),
            Body::Bytes(bytes) | Body::Secret(bytes) => agent.run(request.body(bytes)?),
            Body::File(path) => agent.run(request.body(File::open(path)?.into_file())?),
        };
        let (parts, body) = sent.map_err(|error| failure(&url, error))?.into_parts();
        Ok(Reply { url, status: parts.status.as_u16(), headers: parts.headers, body })
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn location(&self) -> Result<Url> {
        let location = self.header("location").and_then(|it| self.url.join(it).ok());
        location.with_context(|| {
            format!("{} answered {} with no usable Location", shown(&self.url), self.status)
        })
    }

    /// Passes the body to `take` piece by piece, and refuses one of more than `limit` bytes.
    pub fn stream(self, limit: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut reader, mut buffer, mut total) = (self.body.into_reader(), vec![0; 1 << 16], 0);
        loop {
            let length =
                reader.read(&mut buffer).map_err(|error| failure(&self.url, error.into()))?;
            total += length as u64;
            ensure!(total <= limit, "{} sent more than {limit} bytes", shown(&self.url));
            if length == 0 {
                return Ok(());
            }
            take(&buffer[..length])?;
        }
    }

    pub fn bytes(self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(limit, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }
}

#[allow(
    deprecated,
    reason = "the provider that rustls prefers is a large C library, which takes minutes to build"
)]
fn agent(proxy: Option<ureq::Proxy>) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let patience = Some(Duration::from_secs(120));
    Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .user_agent(concat!("tierone/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_per_read(patience)
        .timeout_per_write(patience)
        .build()
        .new_agent()
}

fn failure(url: &Url, error: ureq::Error) -> anyhow::Error {
    let text = format!("the connection to {} failed: {error}", shown(url));
    match error {
        // Nobody listens there, or the certificate is bad: another try would end the same way.
        ureq::Error::Io(cause)
            if matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::InvalidData) =>
        {
            anyhow!(text)
        }
        ureq::Error::Io(_)
        | ureq::Error::Timeout(_)
        | ureq::Error::Protocol(_)
        | ureq::Error::BodyStalled => Passing::error(text),
        _ => anyhow!(text),
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Refuses an address whose traffic others could read.
pub fn require_private(url: &Url) -> Result<()> {
    ensure!(
        url.scheme() == "https" || url.scheme() == "http" && is_loopback(url),
        "{} is not HTTPS, and plain HTTP is for loopback only",
        shown(url)
    );
    Ok(())
}

/// A URL for a message, without the user and the query, which may hold secrets.
pub fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        let allowed = |url: &str| require_private(&url.parse().unwrap()).is_ok();
        for url in [
            "http://localhost:1",
            "http://127.8.0.1",
            "http://[::1]:5000",
            "https://example.invalid",
        ] {
            assert!(allowed(url), "{url}");
        }
        for url in [
            "http://example.invalid",
            "http://127.0.0.1.example.invalid",
            "http://localhost@example.invalid",
            "ftp://localhost",
        ] {
            assert!(!allowed(url), "{url}");
        }
    }

    #[test]
    fn a_shown_url_has_no_secrets() {
        let url = "https://me:secret@example.invalid:8443/a?signature=secret".parse().unwrap();
        assert_eq!(shown(&url), "https://example.invalid:8443/a");
    }
}
