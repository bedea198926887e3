//! Carries octocrab's requests over our own HTTP client.
//!
//! octocrab's client ignores proxy settings and sends a failed POST again, which can make a second
//! draft. Ours also keeps the token from following a redirect.

use std::sync::Arc;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use ureq::http::{self, Method};
use url::Url;

use crate::http::{Body, Reply, Request};
use crate::retry::Passing;

const REPLY_LIMIT: u64 = 256 << 20;

pub struct Transport {
    pub api: Url,
    pub token: String,
}

impl Transport {
    /// Must be called inside a Tokio runtime.
    pub fn into_octocrab(self: Arc<Self>) -> Octocrab {
        let service = tower::service_fn(move |request: http::Request<OctoBody>| {
            let transport = self.clone();
            async move {
                let (parts, body) = request.into_parts();
                let body = body.collect().await?.to_bytes();
                // Boxed by its own type, so that it can be told apart on the far side of octocrab.
                let reply = transport.exchange(&parts, &body).map_err(|error| {
                    match error.downcast::<Passing>() {
                        Ok(passing) => tower::BoxError::from(passing),
                        Err(other) => format!("{other:#}").into(),
                    }
                })?;
                Ok::<_, tower::BoxError>(reply.map(|bytes| Full::new(bytes.into())))
            }
        });
        let Ok(octocrab) =
            OctocrabBuilder::new_empty().with_service(service).with_auth(AuthState::None).build();
        octocrab
    }

    /// The address of an API route, such as `/repos/o/r`.
    pub fn url(&self, route: &str) -> Result<Url> {
        Ok(format!("{}{route}", self.api.as_str().trim_end_matches('/')).parse()?)
    }

    pub fn send(&self, request: Request) -> Result<Reply> {
        request
            .header("x-github-api-version", "2022-11-28")
            .send(Some(&format!("Bearer {}", self.token)))
    }

    fn exchange(
        &self,
        parts: &http::request::Parts,
        body: &[u8],
    ) -> Result<http::Response<Vec<u8>>> {
        // Only an upload goes to an address that the API gave us. Of a `Link` to the next page, only
        // the route counts, so that the token goes to no host that a header names.
        let url = match parts.uri.path_and_query() {
            Some(route) if parts.uri.host().is_none() => self.url(route.as_str())?,
            Some(route) if parts.method == Method::GET => self.url(
                route
                    .as_str()
                    .strip_prefix(self.api.path().trim_end_matches('/'))
                    .unwrap_or(route.as_str()),
            )?,
            _ => parts.uri.to_string().parse()?,
        };
        let mut request =
            Request::new(parts.method.clone(), url).header("accept", "application/vnd.github+json");
        if [Method::POST, Method::PATCH].contains(&parts.method) {
            let media_type = parts
                .headers
                .get("content-type")
                .map_or(Ok("application/json"), |it| it.to_str())?;
            request = request.body(media_type, Body::Bytes(body));
        }
        let reply = self.send(request)?;
        let mut response = http::Response::new(Vec::new());
        *response.status_mut() = reply.status.try_into()?;
        *response.headers_mut() = reply.headers.clone();
        *response.body_mut() = reply.bytes(REPLY_LIMIT)?;
        Ok(response)
    }
}
