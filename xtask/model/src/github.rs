//! Repositories on GitHub, and the GitHub that a project lives on: the public one, or a company's own.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

const PUBLIC: &str = "https://github.com";

pub struct GithubServer {
    url: String,
}

impl GithubServer {
    pub fn public() -> GithubServer {
        GithubServer::at(None)
    }

    /// The server at `url`, or else the public one.
    pub fn at(url: Option<&str>) -> GithubServer {
        GithubServer { url: url.unwrap_or(PUBLIC).trim().trim_end_matches('/').to_owned() }
    }

    /// Where the releases of `repo` are, each in the folder of its tag.
    pub fn downloads(&self, repo: &GithubRepo) -> String {
        format!("{}/{repo}/releases/download", self.url)
    }

    /// The repository that a web address or a git remote names, if it is on this server.
    pub fn repository(&self, address: &str) -> Option<GithubRepo> {
        let (host, path) = host_and_path(address.trim())?;
        (host == self.host()).then(|| path.parse().ok())?
    }

    pub fn registry_host(&self) -> String {
        match self.host().as_str() {
            "github.com" => "ghcr.io".to_owned(),
            host => format!("containers.{host}"),
        }
    }

    fn host(&self) -> String {
        host_and_path(&format!("{}/", self.url)).map(|(host, _)| host).unwrap_or_default()
    }
}

/// Splits `SCHEME://[USER@]HOST[:PORT]/PATH` or `[USER@]HOST:PATH`. The host is in lower case.
fn host_and_path(address: &str) -> Option<(String, &str)> {
    let (authority, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some((host.to_lowercase(), path))
}

#[derive(Clone, Debug)]
pub struct GithubRepo {
    pub owner: String,
    pub name: String,
}

impl FromStr for GithubRepo {
    type Err = String;

    /// Takes `OWNER/REPO`, or the repository's address.
    fn from_str(text: &str) -> Result<GithubRepo, String> {
        let path = text.trim().trim_start_matches(PUBLIC).trim_matches('/');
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_names_its_repository_and_no_other_host_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let form =
                pick(&["https://#/", "https://me:secret@#/", "git@#:", "SSH://git@#:22/", "#:/"]);
            let host = pick(&["github.com", "GitHub.COM", "github.com.example", "mygithub.com"]);
            let end = pick(&["", ".git", "/", ".git/", "\r\n"]);
            let address = format!("{}Acme/my.tool{end}", form.replace('#', host));
            assert_eq!(
                GithubServer::public().repository(&address).map(|repo| repo.to_string()),
                host.eq_ignore_ascii_case("github.com").then(|| "Acme/my.tool".to_owned()),
                "{address}"
            );
        }
        assert!(GithubServer::public().repository("../acme/tool").is_none());
    }
}
