//! Release notes in Markdown: the commits, where each tarball ran, and how to install it.

use std::path::Path;

use log::info;
use xshell::cmd;

use model::GithubRepo;
use model::manifest::Manifest;
use pack::installer;
use run::grid::{Grid, Square};
use sys::{Git, env, process};

use crate::report::summary::escape;
use crate::shipment::Shipment;

/// Tells our releases from those that people made. Readers do not see it.
pub const MARK: &str = "<!-- published by tierone -->";
/// With these, the notes stay under GitHub's 125,000 characters.
const COMMIT_LIMIT: usize = 200;
const SUBJECT_LIMIT: usize = 100;

pub fn render(shipment: &Shipment, repo: &GithubRepo) -> String {
    let manifest = &shipment.manifest;
    // The release may lie outside the repository, or we may.
    let changes = [Path::new("."), shipment.dir].into_iter().find_map(|dir| changes(dir, manifest));
    if changes.is_none() && manifest.commit.is_some() {
        info!("note: the notes list no commits, as no repository here has the release's commit");
    }
    format!(
        "{}{}\n{}\n{MARK}\n",
        changes.unwrap_or_default(),
        tested_on(manifest),
        fetching(shipment, repo)
    )
}

fn changes(dir: &Path, manifest: &Manifest) -> Option<String> {
    let commit =
        manifest.commit.as_ref().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let (git, tag) = (Git::of(dir).ok()?, &manifest.tag);
    let stable = (!manifest.is_nightly()).then_some("--exclude=nightly*");
    let previous =
        process::read(cmd!(git, "describe --tags --abbrev=0 --exclude {tag} {stable...} {commit}"))
            .ok();
    let range =
        previous.as_ref().map_or(commit.clone(), |tag| format!("refs/tags/{tag}..{commit}"));
    let log =
        process::read(cmd!(git, "log --no-merges --no-show-signature '--format=%h %s' {range} --"))
            .ok()?;
    let since = previous.map(|tag| format!(" since {}", escape(&tag))).unwrap_or_default();
    let mut text = format!("## Changes{since}\n\n");
    for line in log.lines().take(COMMIT_LIMIT) {
        let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
        text += &format!(
            "- {} ({id})\n",
            escape(&subject.chars().take(SUBJECT_LIMIT).collect::<String>())
        );
    }
    match log.lines().count() {
        0 => text += "None.\n",
        count if count > COMMIT_LIMIT => text += &format!("- and {} more\n", count - COMMIT_LIMIT),
        _ => {}
    }
    Some(text + "\n")
}

fn tested_on(manifest: &Manifest) -> String {
    let grid = Grid::of(manifest);
    let heads: String =
        grid.columns.iter().map(|column| format!(" {} |", escape(&column.to_string()))).collect();
    let mut text =
        format!("## Tested on\n\n| |{heads}\n|---|{}\n", "---|".repeat(grid.columns.len()));
    for (product, squares) in &grid.rows {
        let cells: String = grid
            .columns
            .iter()
            .map(|column| format!(" {} |", squares.get(column).map(square).unwrap_or_default()))
            .collect();
        text += &format!("| {} |{cells}\n", escape(product));
    }
    text
}

fn square(square: &Square) -> String {
    let lines = [Some(square.verdict()), Some(square.runners()), square.libc()];
    let lines: Vec<String> =
        lines.iter().flatten().filter(|line| !line.is_empty()).map(|line| escape(line)).collect();
    lines.join("<br>")
}

fn fetching(shipment: &Shipment, repo: &GithubRepo) -> String {
    let manifest = &shipment.manifest;
    let releases = env::github_server().downloads(repo);
    let url = format!("{releases}/{}", manifest.tag);
    let from = if manifest.download_url.as_ref() == Some(&releases) {
        String::new()
    } else {
        format!(" -s -- --from {url}")
    };
    let mut text =
        format!("## Install\n\n```sh\ncurl -fsSL {url}/{} | sh{from}\n", installer::FILE_NAME);
    for index in &manifest.image_indexes {
        if let Some(Ok(repository)) =
            shipment.options.registry.as_ref().map(|prefix| prefix.join(&index.name))
        {
            text += &format!("docker pull {repository}:{}\n", manifest.image_tag(index));
        }
    }
    text + "```\n"
}
