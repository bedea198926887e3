//! The names of images and of the places that hold them.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use super::digest::Digest;

/// Where a name without a host lies, by the convention that every container tool follows.
pub const DEFAULT_HOST: &str = "docker.io";

/// `HOST/PATH`: a repository, or the prefix of several.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// Chosen by the host, unless the name had one.
    pub scheme: Option<String>,
    pub host: String,
    pub path: String,
}

/// An image, such as `debian:13-slim` or `HOST/PATH@sha256:…`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub repository: Location,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl Location {
    /// The repository `name` below this prefix. Registries take lower case only.
    pub fn join(&self, name: &str) -> Result<Location, String> {
        let path = format!("{}/{}", self.path, name.to_lowercase());
        Ok(Location { path: checked_path(path.trim_start_matches('/'))?, ..self.clone() })
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Location, String> {
        let text = text.trim().trim_end_matches('/').to_lowercase();
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_owned()), rest),
            None => (None, text.as_str()),
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        if !is_host(host) || !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:[]".contains(c))
        {
            return Err(
                "it does not start with a registry's host; write it like registry.example.org/team"
                    .to_owned(),
            );
        }
        let path = if path.is_empty() { String::new() } else { checked_path(path)? };
        Ok(Location { scheme, host: host.to_owned(), path })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.path.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.host, self.path)
    }
}

impl Reference {
    /// The same name with a digest, which outweighs its tag.
    pub fn at(&self, digest: &Digest) -> Reference {
        Reference { digest: Some(digest.clone()), ..self.clone() }
    }

    /// What to ask the registry for.
    pub fn selector(&self) -> String {
        let digest = self.digest.as_ref().map(Digest::to_string);
        digest.or(self.tag.clone()).unwrap_or("latest".to_owned())
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Reference, String> {
        let (name, digest) = match text.trim().split_once('@') {
            Some((name, digest)) => (name, Some(digest.parse()?)),
            None => (text.trim(), None),
        };
        let (name, tag) = match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((name, tag)) if is_tag(tag) => (name, Some(tag.to_owned())),
            Some((_, tag)) => {
                return Err(format!("`{tag}` is not a tag; write it like \"debian:13-slim\""));
            }
            None => (name, None),
        };
        let mut repository: Location = match name.split_once('/') {
            Some((first, _)) if is_host(first) => name.parse()?,
            _ => format!("{DEFAULT_HOST}/{name}").parse()?,
        };
        checked_path(&repository.path)?;
        if repository.host == DEFAULT_HOST && !repository.path.contains('/') {
            repository.path.insert_str(0, "library/");
        }
        Ok(Reference { repository, tag, digest })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

stored_as_text!(Location, Reference);

fn is_host(word: &str) -> bool {
    word.eq_ignore_ascii_case("localhost") || word.contains(['.', ':'])
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn checked_path(path: &str) -> Result<String, String> {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator =
        |text: &str| matches!(text, "." | "_" | "__") || text.chars().all(|c| c == '-');
    let is_part = |part: &str| {
        part.starts_with(is_word)
            && part.ends_with(is_word)
            && part.split(is_word).all(is_separator)
    };
    match path.len() <= 255 && path.split('/').all(is_part) {
        true => Ok(path.to_owned()),
        false => Err(format!(
            "`{path}` cannot name a repository; use letters and digits, with `.`, `_`, `-` or `/` between them"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_get_their_host_and_ports_are_no_tags() {
        let full = |text: &str| text.parse::<Reference>().unwrap().to_string();
        assert_eq!(full("debian:13-slim"), format!("{DEFAULT_HOST}/library/debian:13-slim"));
        assert_eq!(full("team/base"), format!("{DEFAULT_HOST}/team/base"));
        assert_eq!(full("localhost:5000/base"), "localhost:5000/base");
        let pinned = format!("[::1]:5000/a/b:V1@sha256:{}", "0".repeat(64));
        assert_eq!(full(&pinned), pinned);
        for text in ["", "a:", "a//b", "a/../b", "a@sha256:12", "a b", "a?x=1"] {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_is_read_is_written_back_the_same() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = ["a", "B", "0", ".", ":", "/", "-", "_", "@", "localhost", "é"];
        let mut read = 0;
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(reference) = text.parse::<Reference>() {
                read += 1;
                assert_eq!(
                    reference.to_string().parse::<Reference>().unwrap().to_string(),
                    reference.to_string(),
                    "{text}"
                );
            }
        }
        assert!(read > 100);
    }
}
