//! The links, such as `automake` and `libblas.so`, that packages leave to `update-alternatives`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use sys::{files, process};

use crate::rootfs::Rootfs;

/// Makes those that the packages' scripts spell out. The scripts themselves never run.
pub fn link(root: &Rootfs, debs: &[PathBuf]) -> Result<()> {
    let shell = process::shell(".")?;
    for deb in debs {
        // Most packages have no such script.
        let script =
            process::read(cmd!(shell, "dpkg-deb --info {deb} postinst")).unwrap_or_default();
        for (link, destination) in named_in(&with_values(&script)) {
            let place = root.path(link);
            if root.path(destination).exists() && place.symlink_metadata().is_err() {
                files::symlink(Path::new(destination), &place)?;
            }
        }
    }
    root.make_links_relative()
}

/// Fills in the variables that a line such as `ver=1.17` sets.
fn with_values(script: &str) -> String {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let pairs = script.lines().filter_map(|line| line.trim().split_once('='));
    let mut pairs =
        Vec::from_iter(pairs.filter(|(name, value)| is_name(name) && !value.contains([' ', '$'])));
    // One name may start another.
    pairs.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    pairs.iter().fold(script.to_owned(), |text, (name, value)| {
        let value = value.trim_matches(['"', '\'']);
        text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    })
}

/// Each link with its destination.
fn named_in(script: &str) -> Vec<(&str, &str)> {
    let words = script.split_whitespace().filter(|word| *word != "\\");
    let words = Vec::from_iter(words.map(|word| word.trim_matches(['"', '\''])));
    let is_plain =
        |path: &str| path.starts_with("/usr/") && !path.contains("..") && !path.contains('$');
    let links = words.array_windows().filter(|[flag, link, _, destination]| {
        ["--install", "--slave"].contains(flag) && is_plain(link) && is_plain(destination)
    });
    links.map(|[_, link, _, destination]| (*link, *destination)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_however_the_lines_are_broken() {
        let words = "update-alternatives --install /usr/bin/a a '/usr/bin/a-1' 9 \
                     --slave /usr/bin/b b /usr/bin/b-$version --slave /usr/bin/$c c /usr/bin/c-1";
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..100 {
            let gaps = [" ", "\t", " \\\n  "];
            let script: String =
                words.split(' ').flat_map(|word| [word, gaps[random.usize(..3)]]).collect();
            let expected = [("/usr/bin/a", "/usr/bin/a-1"), ("/usr/bin/b", "/usr/bin/b-1")];
            assert_eq!(named_in(&with_values(&format!("v=2\nversion='1'\n{script}"))), expected);
        }
    }
}
