//! Where the workflows get Tierone. Never from a crate's name alone: anybody may own that name,
//! and the program later holds a token that can write.

use std::path::Path;
use std::{env, fs};

use crate::config::Config;
use crate::process;

const NAME: &str = env!("CARGO_PKG_NAME");
const UNKNOWN: &str = "the workflows cannot install Tierone until matrix.toml says where it is: under [github], set install = [\"--git\", \"URL\", \"--rev\", \"COMMIT\", \"tierone\"], and run: tierone workflows";
const UNPINNED: &str = "[github] install follows a branch, so the workflows run whatever is pushed there; add \"--rev\", \"COMMIT\"";

/// The script that installs Tierone, or fails and says what to set.
pub fn script(config: &Config) -> String {
    match arguments(config) {
        Some(arguments) => format!(
            "cargo install --locked --root \"$RUNNER_TEMP/handover\" {}",
            process::join(arguments)
        ),
        None => format!("echo '::error::{UNKNOWN}'; exit 1"),
    }
}

/// What the user should change before pushing the workflows.
pub fn warning(config: &Config) -> Option<&'static str> {
    let Some(arguments) = arguments(config) else {
        return Some(UNKNOWN);
    };
    let has = |option| value_of(&arguments, option).is_some();
    (has("--git") && !has("--rev") && !has("--tag")).then_some(UNPINNED)
}

fn arguments(config: &Config) -> Option<Vec<String>> {
    let given = &config.github.install;
    if !given.is_empty() {
        return names_a_source(given).then(|| given.clone());
    }
    let Some(package) = config.workspace.as_ref().and_then(|it| it.package(NAME)) else {
        return own_origin();
    };
    let dir = Path::new(".").join(package.dir.strip_prefix(&config.root).unwrap_or(&package.dir));
    Some(["--debug", "--path", &dir.to_string_lossy()].map(str::to_owned).into())
}

fn names_a_source(arguments: &[String]) -> bool {
    ["--git", "--path", "--index", "--registry"]
        .iter()
        .any(|option| value_of(arguments, option).is_some_and(|value| value != "crates-io"))
}

fn value_of<'a>(arguments: &'a [String], option: &str) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(index, word)| match word.strip_prefix(option)? {
        "" => arguments.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

/// The arguments that install this very program, if `cargo install --git` did.
pub fn own_origin() -> Option<Vec<String>> {
    let root = env::current_exe().ok()?.parent()?.parent()?.to_owned();
    origin_in(&fs::read_to_string(root.join(".crates.toml")).ok()?)
}

/// Cargo lists each package that it installed as `NAME VERSION (git+URL[?QUERY]#COMMIT)`.
fn origin_in(installed: &str) -> Option<Vec<String>> {
    let installed: toml::Table = installed.parse().ok()?;
    let start = format!("{NAME} {} (git+", env!("CARGO_PKG_VERSION"));
    let mut packages = installed.get("v1")?.as_table()?.keys();
    let source = packages.find_map(|package| package.strip_prefix(&start)?.strip_suffix(')'))?;
    let (url, commit) = source.rsplit_once('#')?;
    let url = url.split('?').next()?;
    // A runner has neither this machine's files nor its keys, and a login must not be committed.
    let has_login = url.strip_prefix("https://")?.split('/').next()?.contains('@');
    (!has_login).then(|| ["--git", url, "--rev", commit, NAME].map(str::to_owned).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_open_https_repository_is_an_origin() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let (name, kind) = (pick(&[NAME, "other"]), pick(&["git", "registry", "path"]));
            let start = pick(&["https://", "https://me:secret@", "ssh://git@", "file:///"]);
            let url = format!("{start}git.example/a@b/tierone");
            let query = pick(&["", "?branch=next", "?rev=0a1"]);
            let version = env!("CARGO_PKG_VERSION");
            let text = format!("[v1]\n\"{name} {version} ({kind}+{url}{query}#0a1b)\" = []\n");
            let expected = ((name, kind, start) == (NAME, "git", "https://"))
                .then(|| format!("--git {url} --rev 0a1b tierone"));
            assert_eq!(origin_in(&text).map(|words| words.join(" ")), expected, "{text}");
        }
    }
}
