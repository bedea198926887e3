//! Where this very program came from, as its installer has recorded.

use std::path::Path;

use fs_err as fs;

use pack::installer;
use sys::digest;

use crate::config::Github;

pub const NAME: &str = "tierone";

/// A way to install Tierone, as a key of `[github]` with its value.
pub enum Origin {
    Download {
        url: String,
        sha256: String,
    },
    /// The arguments of `cargo install`.
    Install(Vec<String>),
}

impl Origin {
    /// The line of `[github]`.
    pub fn setting(&self) -> String {
        match self {
            Origin::Download { url, sha256 } => {
                let url = toml::Value::from(url.as_str());
                format!("download = {{ url = {url}, sha256 = \"{sha256}\" }}")
            }
            Origin::Install(words) => format!("install = {}", toml::Value::from(words.clone())),
        }
    }
}

/// What installs this program, if `install.sh` or `cargo install --git` did.
pub fn own() -> Option<Origin> {
    let program = std::env::current_exe().ok()?;
    let prefix = program.parent()?.parent()?;
    let by_cargo = || in_cargos_list(&fs::read_to_string(prefix.join(".crates.toml")).ok()?);
    let receipt = prefix.join("share/doc").join(NAME).join("install-receipt");
    by_installer(&program, &receipt).or_else(|| by_cargo().map(Origin::Install))
}

fn by_installer(program: &Path, receipt: &Path) -> Option<Origin> {
    let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    // A newer program has replaced the one that the receipt is for.
    if changed(program)? > changed(receipt)? {
        return None;
    }
    in_receipt(&fs::read_to_string(receipt).ok()?)
}

/// A script that is piped into `sh` cannot read itself, so it records the values that it was made
/// from. Making it again gives its checksum, and asks no server.
fn in_receipt(receipt: &str) -> Option<Origin> {
    let lines = Vec::from_iter(receipt.strip_suffix('\n')?.splitn(6, '\n'));
    let [url, template, release, release_url, machines, tarballs] = lines.try_into().ok()?;
    let script = installer::fill(release, release_url, machines, tarballs);
    (template == installer::template_digest() && Github::can_download_from(url))
        .then(|| Origin::Download { url: url.to_owned(), sha256: digest::of_bytes(script) })
}

/// Cargo lists each package that it installed as `NAME VERSION (git+URL[?QUERY]#COMMIT)`.
fn in_cargos_list(installed: &str) -> Option<Vec<String>> {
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
            assert_eq!(in_cargos_list(&text).map(|words| words.join(" ")), expected, "{text}");
        }
    }

    #[test]
    fn only_a_whole_receipt_of_this_template_with_an_open_address_is_an_origin() {
        let mut random = fastrand::Rng::with_seed(6);
        let ours = installer::template_digest();
        for _ in 0..200 {
            let url = ["https://a.example/v1", "https://me:secret@a.example/v1", "", "/dist"];
            let (url, template) = (url[random.usize(..4)], [&ours, "0a1b"][random.usize(..2)]);
            let lines = [url, template, "v1", "", "x86_64=x64", "\ntierone 0a1b"];
            let kept = random.usize(4..=lines.len());
            let receipt = lines[..kept].join("\n") + "\n";
            let is_good = (url, template, kept) == ("https://a.example/v1", &ours, lines.len());
            assert_eq!(in_receipt(&receipt).is_some(), is_good, "{receipt}");
        }
    }
}
