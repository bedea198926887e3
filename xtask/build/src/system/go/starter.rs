//! What a Go module's files say of it, for `init`.

use std::path::Path;

use anyhow::Result;

use sys::files;
use tools::packages::apt::index::Wanted;

use crate::system::draft::{self, Guess, Request};

pub fn guess(request: Request, marker: &Path) -> Result<Guess> {
    let dir = request.dir;
    let module = files::read_text(marker).unwrap_or_default();
    let path =
        module.lines().find_map(|line| line.trim().strip_prefix("module ")).unwrap_or_default();
    let is_major = |part: &str| part.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    let name =
        path.trim().trim_matches('"').rsplit('/').find(|part| !is_major(part) && !part.is_empty());
    let is_built = |text: &String| {
        let constraint = text.lines().find_map(|line| line.strip_prefix("//go:build "));
        let term = |words: &[&str]| {
            Some(words.iter().all(|it| USUAL_TAGS.contains(it) || it.starts_with("go1")))
        };
        let spaced = constraint.unwrap_or("linux").replace("&&", " and ").replace("||", " or ");
        let spaced = spaced.replace('!', " not ").replace('(', " ( ").replace(')', " ) ");
        draft::holds(&Vec::from_iter(spaced.split_whitespace()), &term) == Some(true)
    };
    let mut code = draft::files(dir, |name| name.ends_with(".go"))?;
    let is_nested = |file: &Path| {
        file.ancestors().take_while(|it| *it != dir).any(|it| it.join("go.mod").exists())
    };
    let suffix = |file: &Path| Some(file.file_stem()?.to_str()?.rsplit_once('_')?.1.to_owned());
    code.retain(|(file, text)| {
        is_built(text)
            && !is_nested(file)
            && !suffix(file).is_some_and(|it| draft::names_another_system(&it))
    });
    let lines = || code.iter().flat_map(|(_, text)| text.lines());
    let has = |start: &str| lines().any(|line| line.starts_with(start));
    let mut guess = Guess {
        name: name.map(str::to_owned),
        keys: Vec::from_iter(has("import \"C\"").then(|| "cgo = true".to_owned())),
        has_suite: has("func Test"),
        has_nothing_to_install: !has("func main()"),
        keeps_zig: !has("import \"C\""),
        ..Guess::default()
    };
    guess.needs.libraries.extend(lines().flat_map(linked).map(|it| vec![it]));
    Ok(guess)
}

const USUAL_TAGS: [&str; 4] = ["linux", "unix", "cgo", "gc"];

/// The libraries that a `#cgo` line names for Linux.
fn linked(line: &str) -> Vec<Wanted> {
    let directive = line.trim_start_matches(['/', ' ', '\t']).strip_prefix("#cgo ");
    let Some((head, rest)) = directive.and_then(|it| it.split_once(':')) else { return Vec::new() };
    let (head, words) = (Vec::from_iter(head.split_whitespace()), rest.split_whitespace());
    let is_here = |tag: &&str| {
        USUAL_TAGS.contains(tag) || tag.starts_with('!') && draft::names_another_system(tag)
    };
    match &head[..] {
        [tags @ .., _] if !tags.is_empty() && !tags.iter().any(is_here) => Vec::new(),
        [.., "pkg-config"] => words
            .filter(|it| !it.starts_with('-'))
            .map(|it| Wanted::PkgConfig(it.to_owned()))
            .collect(),
        _ => words
            .filter_map(|it| it.strip_prefix("-l"))
            .map(|it| Wanted::Library(it.to_owned()))
            .collect(),
    }
}
