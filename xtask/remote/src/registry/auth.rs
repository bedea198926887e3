//! Answering a registry's challenge with a stored login.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::CredentialRetrievalError::{HelperFailure, NoCredentialConfigured};
use fs_err as fs;
use log::info;
use serde_json::Value;
use ureq::http::Method;
use url::{Url, form_urlencoded};

use model::oci::{DEFAULT_HOST, Location};
use sys::env;

use crate::http::{self, Body, Request};
use crate::retry::refusal;

pub use docker_credential::DockerCredential as Login;

/// The login given for pushes, as a CI job has no stored one.
pub fn from_environment() -> Option<Login> {
    let value = |name| env::text(name).map(str::to_owned);
    Some(Login::UsernamePassword(
        value("TIERONE_REGISTRY_USER")?,
        value("TIERONE_REGISTRY_PASSWORD")?,
    ))
}

/// The login that Docker or Podman keeps for a repository, a prefix of it, or its host.
pub fn stored(repository: &Location) -> Option<Login> {
    let name = repository.to_string();
    let mut servers: Vec<String> =
        std::iter::successors(Some(name.as_str()), |it| Some(it.rsplit_once('/')?.0))
            .map(str::to_owned)
            .collect();
    if repository.host == DEFAULT_HOST {
        servers.push(format!("https://index.{DEFAULT_HOST}/v1/"));
    }
    for file in login_files() {
        let Ok(json) = fs::read_to_string(&file) else {
            continue;
        };
        for server in &servers {
            match docker_credential::get_credential_from_reader(
                json.trim_start_matches('\u{feff}').as_bytes(),
                server,
            ) {
                Ok(login) => return Some(login),
                // A helper fails when it has nothing for that server.
                Err(NoCredentialConfigured | HelperFailure { .. }) => {}
                Err(error) => {
                    info!("note: cannot use the logins in {}: {error}", file.display());
                    break;
                }
            }
        }
    }
    None
}

fn login_files() -> Vec<PathBuf> {
    let in_home = |folder| std::env::home_dir().map(|home| home.join(folder));
    let podman = env::path("REGISTRY_AUTH_FILE").map(|file| vec![file]).unwrap_or_else(|| {
        let user = rustix::process::getuid().as_raw();
        let runtime = env::path("XDG_RUNTIME_DIR")
            .map_or(format!("/run/containers/{user}").into(), |dir| dir.join("containers"));
        let settings =
            env::path("XDG_CONFIG_HOME").or(in_home(".config")).map(|dir| dir.join("containers"));
        [runtime].into_iter().chain(settings).map(|dir| dir.join("auth.json")).collect()
    });
    let docker =
        env::path("DOCKER_CONFIG").or(in_home(".docker")).map(|dir| dir.join("config.json"));
    podman.into_iter().chain(docker).collect()
}

/// The `Authorization` header that meets `challenge`, if there can be one.
pub fn answer(challenge: &str, login: Option<&Login>, scope: &str) -> Result<Option<String>> {
    let basic = match login {
        Some(Login::UsernamePassword(user, password)) => {
            Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
        }
        _ => None,
    };
    let (scheme, parameters) = parse_challenge(challenge);
    if scheme != "bearer" {
        return Ok(basic);
    }
    let mut realm: Url = parameters
        .get("realm")
        .and_then(|it| it.parse().ok())
        .context("the registry asks for a token and names no server for it")?;
    let mut fields = vec![("scope", scope)];
    fields.extend(parameters.get("service").map(|service| ("service", service.as_str())));
    let reply = if let Some(Login::IdentityToken(token)) = login {
        fields.extend([
            ("grant_type", "refresh_token"),
            ("client_id", "tierone"),
            ("refresh_token", token),
        ]);
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Request::new(Method::POST, realm)
            .body("application/x-www-form-urlencoded", Body::Secret(form.as_bytes()))
            .send(None)?
    } else {
        realm.query_pairs_mut().extend_pairs(fields);
        Request::new(Method::GET, realm).send(basic.as_deref())?
    };
    match reply.status {
        200 => {}
        400 | 401 | 403 => return Ok(None),
        status => {
            return Err(refusal(
                status,
                &reply.headers,
                format!("{} answered {status}", http::shown(&reply.url)),
            ));
        }
    }
    let grant: Value = serde_json::from_slice(&reply.bytes(1 << 20)?)
        .context("the registry's token server sent no JSON")?;
    let token = ["token", "access_token"]
        .into_iter()
        .find_map(|key| grant[key].as_str().filter(|it| !it.is_empty()));
    Ok(token.map(|token| format!("Bearer {token}")))
}

/// Splits `Bearer realm="…",scope="a:b:pull,push"` into its scheme and parameters.
fn parse_challenge(challenge: &str) -> (String, BTreeMap<String, String>) {
    let (scheme, rest) = challenge.trim().split_once(' ').unwrap_or((challenge, ""));
    let (mut pairs, mut quoted, mut letters) = (vec![String::new()], false, rest.chars());
    while let Some(letter) = letters.next() {
        let last = pairs.len() - 1;
        match letter {
            '"' => quoted = !quoted,
            '\\' if quoted => pairs[last].extend(letters.next()),
            ',' if !quoted => pairs.push(String::new()),
            ' ' if !quoted => {}
            _ => pairs[last].push(letter),
        }
    }
    let pairs = pairs.iter().filter_map(|pair| pair.split_once('='));
    (
        scheme.to_lowercase(),
        pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quoted_values_come_back_from_a_challenge() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let mut value = || {
                (0..random.usize(..8))
                    .map(|_| ['a', ',', '=', ' ', '"', '\\', ':'][random.usize(..7)])
                    .collect::<String>()
            };
            let expected =
                BTreeMap::from(["realm", "scope"].map(|name| (name.to_owned(), value())));
            let written: Vec<String> = expected
                .iter()
                .map(|(name, value)| format!("{}={value:?}", name.to_uppercase()))
                .collect();
            assert_eq!(
                parse_challenge(&format!("BEARER {}", written.join(", "))),
                ("bearer".to_owned(), expected)
            );
        }
    }
}
