//! Where `install.sh` downloads from. It is sealed with the release, so `release` has to know.

use std::path::Path;

use xshell::cmd;

use model::{GithubRepo, GithubServer};
use sys::{Git, env, process};

use crate::config::Config;

/// `destination` is the repository that this run is known to publish to.
pub fn find(config: &Config, destination: Option<GithubRepo>) -> Option<String> {
    let (publish, server) = (&config.publish, env::github_server());
    let repo = destination.or_else(|| publish.github.clone()).or_else(repository_of_job);
    let of_package = || {
        let public = GithubServer::public();
        let mut addresses = config.products.values().filter_map(|it| it.about.repository.as_ref());
        Some(public.downloads(&addresses.find_map(|address| public.repository(address))?))
    };
    let of_remote = || Some(server.downloads(&server.repository(&remote(&config.home)?)?));
    let named = publish.url.clone().or(repo.map(|repo| server.downloads(&repo)));
    named.or_else(of_package).or_else(of_remote)
}

/// The repository whose workflow runs us.
pub fn repository_of_job() -> Option<GithubRepo> {
    env::text("GITHUB_REPOSITORY")?.parse().ok()
}

/// The address of `origin`, or of the only remote.
fn remote(root: &Path) -> Option<String> {
    let git = Git::of(root).ok()?;
    let names = process::read(cmd!(git, "remote")).ok().filter(|names| !names.is_empty())?;
    let name = if names.contains('\n') { "origin" } else { &names };
    process::read(cmd!(git, "remote get-url -- {name}")).ok()
}
