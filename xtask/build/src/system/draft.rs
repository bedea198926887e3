//! Pieces of the first `matrix.toml` that `init` writes.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use model::is_plain_name;
use sys::{Git, files, process};

pub fn smoke_check(key: &str, program: Option<&String>, flag: &str) -> String {
    match program {
        Some(name) => format!(
            "\n[[product.{key}.check]]  # runs on each target, in the unpacked tarball, and must exit 0\nrun = [{}, \"{flag}\"]\n",
            string(&format!("bin/{name}"))
        ),
        None => format!(
            "# Nothing that never ran is published: add a [[product.{key}.check]] whose `program` loads the library.\n"
        ),
    }
}

/// A name that is both a bare TOML key and part of a file name.
pub fn key(name: &str) -> String {
    let key: String = name
        .chars()
        .take(64)
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
        .collect();
    Some(key.trim_matches(['-', '_'])).filter(|key| !key.is_empty()).unwrap_or("program").to_owned()
}

pub fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// What a build system's files say of a project.
#[derive(Default)]
pub struct Guess {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The value of the build system's key, unless it is empty.
    pub table: String,
    pub has_suite: bool,
    pub host_packages: Vec<&'static str>,
}

impl Guess {
    pub fn key(&self, dir: &Path) -> String {
        key(self.name.as_deref().unwrap_or(&name_and_version(dir).0))
    }

    /// The start of the product's table, for the build system that has the key `system`.
    pub fn head(&self, dir: &Path, system: &str) -> String {
        let version = match self.version(dir) {
            Some(version) => string(&version),
            None => "\"0.1.0\"  # a guess, as no file or tag names one".to_owned(),
        };
        let table = if self.table.is_empty() { "{}" } else { &self.table };
        let mut text =
            format!("\n[product.{}]\nversion = {version}\n{system} = {table}\n", self.key(dir));
        if !self.host_packages.is_empty() {
            text += &format!("host-packages = {}\n", toml::Value::from(self.host_packages.clone()));
        }
        if self.has_suite {
            text += "suite = true  # the project's own tests run on each target\n";
        }
        text
    }

    /// The whole of a product that ships what it installs.
    pub fn product(&self, dir: &Path, system: &str) -> String {
        let (key, text) = (self.key(dir), self.head(dir, system));
        match self.has_suite {
            true => text,
            false => {
                text + &format!(
                    "# No tests were found, and nothing that never ran is published: add a\n# [[product.{key}.check]] with, for example, run = [\"bin/{key}\", \"--version\"].\n"
                )
            }
        }
    }

    /// The one that the build system declares, that of a file, the folder's, or the nearest tag.
    fn version(&self, dir: &Path) -> Option<String> {
        let in_file = ["VERSION", "VERSION.txt", "version.txt"]
            .iter()
            .find_map(|name| files::read_text(&dir.join(name)));
        let tag = Git::of(dir)
            .and_then(|git| process::read(cmd!(git, "describe --tags --abbrev=0")))
            .ok();
        let candidates =
            [self.version.clone(), in_file, name_and_version(dir).1, tag].into_iter().flatten();
        let mut candidates = candidates.map(|it| {
            it.trim()
                .trim_start_matches(|c: char| c.is_ascii_alphabetic() || "-_".contains(c))
                .to_owned()
        });
        candidates.find(|it| it.starts_with(|c: char| c.is_ascii_digit()) && is_plain_name(it))
    }
}

/// A source tarball unpacks as `NAME-VERSION`, and a Go module as `NAME@VERSION`.
fn name_and_version(dir: &Path) -> (String, Option<String>) {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy();
    let starts_version = |at: &usize| {
        folder[at + 1..].trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
    };
    match folder.match_indices(['-', '@']).map(|(at, _)| at).find(starts_version) {
        Some(at) => (folder[..at].to_owned(), Some(folder[at + 1..].to_owned())),
        None => (folder.into_owned(), None),
    }
}

/// The text of the project's files that `is_wanted` takes by name, without its lines of comments.
pub fn texts(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    let is_own = |folder: &Path| {
        ![".git", "vendor", "testdata", "subprojects"].iter().any(|it| folder.ends_with(it))
    };
    let mut all = files::list(dir, is_own)?;
    all.retain(|file| file.file_name().and_then(OsStr::to_str).is_some_and(&is_wanted));
    // The top file comes first.
    all.sort_by_key(|file| file.components().count());
    let text = Vec::from_iter(all.iter().filter_map(|file| files::read_text(file))).join("\n");
    Ok(text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect())
}

/// The words between the brackets of the first call to `function`, in any letter case.
pub fn arguments<'a>(text: &'a str, function: &str) -> Option<Vec<&'a str>> {
    let mut starts = text.match_indices('(').map(|(at, _)| at);
    let name_before =
        |at: usize| text[..at].trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
    let at =
        starts.find(|&at| name_before(at).is_some_and(|it| it.eq_ignore_ascii_case(function)))?;
    let inside = text[at + 1..].split(')').next()?;
    Some(
        inside
            .split(|c: char| c.is_whitespace() || ",:'\"[]".contains(c))
            .filter(|it| !it.is_empty())
            .collect(),
    )
}

/// The name and the `VERSION` in a call of CMake's or Meson's `project`.
pub fn project(text: &str) -> Guess {
    let words = arguments(text, "project").unwrap_or_default();
    let version = words.iter().skip_while(|it| !it.eq_ignore_ascii_case("version")).nth(1);
    Guess {
        name: words.first().filter(|it| is_plain_name(it)).map(|it| it.to_lowercase()),
        version: version.map(ToString::to_string),
        ..Guess::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_found_however_its_call_is_spelt() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..300 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let before = pick(&["", "é(", "my_project(other VERSION 9)\n", "if (x)\r\n"]);
            let (call, space) = (pick(&["project", "PROJECT "]), pick(&[" ", "\n\t"]));
            let inside = pick(&[
                "Tool_VERSION_1.2_LANGUAGES_C",
                "'tool',_'c',_version_:_'1.2'",
                "\"tool\"_VERSION_\"1.2\"",
            ])
            .replace('_', space);
            let guess = project(&format!("{before}{call}({inside})"));
            assert_eq!(
                (guess.name.as_deref(), guess.version.as_deref()),
                (Some("tool"), Some("1.2"))
            );
        }
    }
}
