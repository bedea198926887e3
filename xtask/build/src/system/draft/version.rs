//! A project's name and version, where its build system declares none.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use model::is_plain_name;
use sys::{Git, files, process};

use super::text::{self, string};

/// A macro, or a variable of CMake, Make or Go. It has a prefix, a part and a value.
const DEFINITION: &str = r#"(?i)^\s*(?:#\s*define\s+|set\s*\(\s*|(?:const|var)\s+)?(\w*?)_?(?:version(?:_(major|minor|patch|release|micro|string))?|(major|minor|patch|release|micro)_version)\b[\s:?=("']+(?:[a-z]+ |v)?(\d[\w.-]*)"#;

/// The value of `version`, with a comment if it is doubtful.
pub fn value(dir: &Path, name: &str, declared: Option<&str>) -> Result<String> {
    let tidy = |text: &str| {
        let text =
            text.trim().trim_start_matches(|c: char| c.is_ascii_alphabetic() || "-_".contains(c));
        (text.starts_with(|c: char| c.is_ascii_digit()) && is_plain_name(text))
            .then(|| string(text))
    };
    let in_files =
        ["VERSION", "VERSION.txt", "version.txt"].map(|it| files::read_text(&dir.join(it)));
    let stated = in_files.into_iter().chain([of_folder(dir).1]).flatten();
    if let Some(version) =
        declared.map(str::to_owned).into_iter().chain(stated).find_map(|it| tidy(&it))
    {
        return Ok(version);
    }
    let is_source =
        |it: &str| text::is_c(it) || text::has_suffix(it, &["go", "cmake", "mk", "txt", "in"]);
    let sources = text::files(dir, is_source)?;
    if let Some(version) = sources.iter().find_map(|(_, text)| tidy(&defined(text, name)?)) {
        return Ok(version);
    }
    let tag = Git::of(dir).and_then(|git| process::read(cmd!(git, "describe --tags --abbrev=0")));
    Ok(match tag.ok().and_then(|it| tidy(&it)) {
        Some(version) => version + "  # a guess from the nearest tag, as no file names one",
        None => "\"0.1.0\"  # a guess, as no file or tag names one".to_owned(),
    })
}

/// The version that `text` defines for the project `name`, and not for a library that it bundles.
fn defined(text: &str, name: &str) -> Option<String> {
    let plain = |text: &str| {
        text.to_lowercase().replace(['-', '_'], "").trim_start_matches("lib").to_owned()
    };
    let (pattern, name, mut parts) = (text::pattern(DEFINITION), plain(name), BTreeMap::new());
    let lines = text.lines().filter(|line| line.contains("ersion") || line.contains("VERSION"));
    for found in lines.filter_map(|line| pattern.captures(line)) {
        if name.starts_with(&plain(&found[1])) {
            let part = found.get(2).or(found.get(3)).map_or("string", |it| it.as_str());
            parts.entry(part.to_lowercase()).or_insert(found[4].to_owned());
        }
    }
    let last = ["patch", "release", "micro"].iter().find_map(|it| parts.get(*it));
    match (parts.get("major"), parts.get("minor")) {
        (Some(major), Some(minor)) => {
            Some(last.iter().fold(format!("{major}.{minor}"), |all, it| all + "." + it))
        }
        _ => parts.remove("string").filter(|it| it.contains('.')),
    }
}

pub fn name_of_folder(dir: &Path) -> String {
    of_folder(dir).0
}

/// A source tarball unpacks as `NAME-VERSION`, and a Go module as `NAME@VERSION`.
fn of_folder(dir: &Path) -> (String, Option<String>) {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy();
    let starts_version = |at: &usize| {
        folder[at + 1..].trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
    };
    match folder.match_indices(['-', '@']).map(|(at, _)| at).find(starts_version) {
        Some(at) => (folder[..at].to_owned(), Some(folder[at + 1..].to_owned())),
        None => (folder.into_owned(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_own_version_is_found_among_those_of_others() {
        let forms = [
            "#define GREET_VERSION_MAJOR 1 /* a */\n# define GREET_VERSION_MINOR  10\n#define GREET_VERSION_RELEASE 2",
            "set(gr_version_major 1)\nset(gr_version_minor 10)\nSET (gr_version_patch \"2\")",
            "#define LIBGREET_MAJOR_VERSION 1\n#define LIBGREET_MINOR_VERSION (10)\n#define LIBGREET_MICRO_VERSION 2",
            "#define VERSION \"greet 1.10.2\"",
            "var version = \"v1.10.2\"",
        ];
        let noise =
            ["#define ZLIB_VERSION \"9.9\"", "#define GREET_VERSION_NUMBER 9", "// version", ""];
        let mut random = fastrand::Rng::with_seed(22);
        for form in forms.iter().cycle().take(50) {
            let mut lines = Vec::from_iter(form.lines().chain(noise));
            random.shuffle(&mut lines);
            assert_eq!(defined(&lines.join("\n"), "greet").as_deref(), Some("1.10.2"), "{lines:?}");
        }
    }
}
