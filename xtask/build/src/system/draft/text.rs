//! Reads a project's files, and writes pieces of TOML.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::files;

/// Folders of other people's code, or of what a plain build leaves out, by the start of their names.
const ASIDE: [&str; 17] = [
    ".",
    "_",
    "bench",
    "contrib",
    "demo",
    "deps",
    "doc",
    "example",
    "extern",
    "fuzz",
    "sample",
    "subprojects",
    "testdata",
    "third",
    "vendor",
    "win32",
    "windows",
];
/// A larger file is generated, or data.
const LARGEST: u64 = 4 << 20;

pub fn smoke_check(key: &str, program: Option<&String>, flag: &str) -> String {
    match program {
        Some(name) => format!(
            "\n[[product.{key}.check]]  # runs on each target, in the unpacked tarball, and must exit 0\nrun = [{}, \"{flag}\"]\n",
            string(&format!("bin/{name}"))
        ),
        None => format!(
            "# Nothing that never ran is published: add a [[product.{key}.check]] whose `script` or `program` loads the library.\n"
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

pub fn list<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", Vec::from_iter(words.into_iter().map(|it| string(it.as_ref()))).join(", "))
}

pub fn is_own_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !ASIDE.iter().any(|it| name.starts_with(it)) && !files::is_cache_dir(folder)
}

/// The project's own files that `is_wanted` takes by name, with their text, from the top down.
pub fn files(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<(PathBuf, String)>> {
    let mut all = files::list(dir, is_own_folder)?;
    all.retain(|file| file.file_name().and_then(OsStr::to_str).is_some_and(&is_wanted));
    all.retain(|file| file.metadata().is_ok_and(|it| it.len() <= LARGEST));
    all.sort_by_key(|file| file.components().count());
    Ok(all
        .into_iter()
        .filter_map(|file| files::read_text(&file).map(|text| (file, text)))
        .collect())
}

/// The text of [`files`] in one, without its lines of comments.
pub fn texts(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    let all = files(dir, is_wanted)?;
    let lines = all.iter().flat_map(|(_, text)| text.lines());
    Ok(lines.filter(|it| !it.trim_start().starts_with('#')).flat_map(|it| [it, "\n"]).collect())
}

pub fn has_suffix(name: &str, suffixes: &[&str]) -> bool {
    name.rsplit_once('.').is_some_and(|(_, suffix)| suffixes.contains(&suffix))
}

pub fn is_c(name: &str) -> bool {
    has_suffix(name, &["c", "cc", "cpp", "cxx", "h", "hh", "hpp"])
}

/// Whether an option's name says that it turns the tests on, as `FOO_BUILD_TESTS` does.
pub fn switches_tests(option: &str, project: &str) -> bool {
    switches(option, project, &["test", "tests", "testing", "unittests"])
}

pub fn switches_documents(option: &str, project: &str) -> bool {
    switches(option, project, &["doc", "docs", "documentation"])
}

fn switches(option: &str, project: &str, last_words: &[&str]) -> bool {
    let (option, project) = (option.to_lowercase(), project.to_lowercase().replace(['_', '-'], ""));
    let mut parts = Vec::from_iter(option.split(['_', '-']));
    let is_filler = |part: &&str| ["build", "enable", "with", "unit", ""].contains(part);
    let ends_well = parts.pop().is_some_and(|it| last_words.contains(&it));
    let prefix = parts
        .first()
        .filter(|it| !is_filler(it) && !["disable", "no", "skip", "install"].contains(it));
    let is_own = |it: &&&str| parts.len() > 1 && is_filler(&parts[1]) || project.contains(**it);
    ends_well && parts[prefix.filter(is_own).iter().count()..].iter().all(is_filler)
}

pub fn pattern(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("it is ours")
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
pub fn project(text: &str) -> (Option<String>, Option<String>) {
    let words = arguments(text, "project").unwrap_or_default();
    let version = words.iter().skip_while(|it| !it.eq_ignore_ascii_case("version")).nth(1);
    let name = words.first().filter(|it| model::is_plain_name(it));
    (name.map(|it| it.to_lowercase()), version.map(ToString::to_string))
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
            ]);
            let found = project(&format!("{before}{call}({})", inside.replace('_', space)));
            assert_eq!(found, (Some("tool".into()), Some("1.2".into())));
        }
    }

    #[test]
    fn only_the_plain_switch_for_tests_counts() {
        for option in
            ["BUILD_TESTING", "tests", "GREET_TEST", "GR_BUILD_TESTS", "enable-unit-tests"]
        {
            assert!(
                switches_tests(option, "greet") && switches_tests(option, "gr_eet"),
                "{option}"
            );
        }
        for option in [
            "GREET_DISABLE_TESTS",
            "FUZZ_TESTS",
            "GREET_BUILD_SLOW_TESTS",
            "NO_BUILD_TESTS",
            "tests_dir",
        ] {
            assert!(!switches_tests(option, "greet"), "{option}");
        }
    }
}
