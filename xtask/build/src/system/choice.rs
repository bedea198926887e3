//! Which build system `init` takes, and in which folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use model::Mistake;

use super::draft::{self, Rank, Request};
use super::interface::BuildSystem;
use crate::source;

/// How far below the top a build file is looked for.
const DEEPEST: usize = 2;
const USUAL_FOLDERS: [&str; 3] = ["src", "source", "unix"];

/// The products of a first `matrix.toml`. `systems` are in the order of preference.
pub fn first_products(systems: &[&dyn BuildSystem], request: Request) -> Result<String> {
    if let Some(text) = in_folder(systems, request)? {
        return Ok(text);
    }
    let folders = marked_folders(systems, request.top);
    // A repository of its own is a project of its own.
    if let [dir] = &likeliest(&folders, request.top)[..]
        && !dir.ancestors().take_while(|it| *it != request.top).any(|it| it.join(".git").exists())
        && let Some(text) = in_folder(systems, Request { dir, ..request })?
    {
        return Ok(text);
    }
    let markers = Vec::from_iter(systems.iter().map(|it| it.markers()[0])).join(", ");
    let names = Vec::from_iter(folders.iter().take(8).map(|it| source::relative(it, request.top)));
    let place = match names.join(", ") {
        names if names.is_empty() => "the project's top folder".to_owned(),
        names => format!("the folder that you mean, such as {names}"),
    };
    Err(Mistake(format!("{} has none of {markers}; run `init` in {place}", request.top.display()))
        .into())
}

/// A project with two build systems often has its tests in only one.
fn in_folder(systems: &[&dyn BuildSystem], request: Request) -> Result<Option<String>> {
    let mut drafts = systems.iter().filter_map(|it| it.detect(request).transpose());
    let Some(first) = drafts.next().transpose()? else { return Ok(None) };
    let find_rival = || drafts.flatten().find(|it| it.rank == Rank::Final);
    let rival = (first.rank == Rank::Untested).then(find_rival).flatten();
    Ok(Some(rival.unwrap_or(first).text))
}

/// The highest folders below `top` that have a build file.
fn marked_folders(systems: &[&dyn BuildSystem], top: &Path) -> Vec<PathBuf> {
    let is_marked = |dir: &PathBuf| {
        systems.iter().flat_map(|it| it.markers()).any(|name| dir.join(name).is_file())
    };
    let is_own = |dir: &Path| {
        let is_of_tests =
            dir.file_name().is_some_and(|it| it.to_string_lossy().starts_with("test"));
        draft::is_own_folder(dir) && !is_of_tests
    };
    let at_depth = |depth| {
        let walk = walkdir::WalkDir::new(top).max_depth(depth).sort_by_file_name().into_iter();
        let walk =
            walk.filter_entry(|it| it.depth() == 0 || it.file_type().is_dir() && is_own(it.path()));
        Vec::from_iter(
            walk.flatten()
                .filter(|it| it.depth() == depth)
                .map(|it| it.into_path())
                .filter(is_marked),
        )
    };
    (1..=DEEPEST).map(at_depth).find(|it| !it.is_empty()).unwrap_or_default()
}

/// Those with a usual name or the project's own, if there are any.
fn likeliest<'a>(folders: &'a [PathBuf], top: &Path) -> Vec<&'a Path> {
    let plain =
        |dir: &Path| draft::name_of_folder(dir).to_lowercase().trim_start_matches("lib").to_owned();
    let is_likely = |dir: &&Path| plain(dir) == plain(top) || USUAL_FOLDERS.contains(&&*plain(dir));
    let (likely, others): (Vec<_>, Vec<_>) =
        folders.iter().map(PathBuf::as_path).partition(is_likely);
    if likely.is_empty() { others } else { likely }
}
