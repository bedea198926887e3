//! Finds a Debian mirror: the host's own if it runs Debian, and otherwise the one that its
//! distribution names for bootstrapping Debian.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use fs_err as fs;
use xshell::cmd;

use sys::{Cache, env, files, process};

use super::client::Apt;

pub const MIRROR_VARIABLE: &str = "TIERONE_DEBIAN_MIRROR";

pub fn find(cache: &Cache, log: &Path) -> Result<String> {
    let chosen = env::text(MIRROR_VARIABLE).map(str::to_owned);
    if let Some(mirror) = chosen.or_else(|| among_lists(Command::new("apt-get"))) {
        return Ok(mirror);
    }
    let dir = cache.ensure("debian-archive", |dir| {
        let scratch = dir.join("scratch");
        // One at a time, as apt refuses all sources if one is malformed or at odds with another.
        for (source, extension) in host_sources()? {
            let apt = Apt::host(scratch.join("apt"), &source, extension, log)?;
            // What did arrive may be enough, and the log has the rest.
            let _ = apt.update();
            let found = among_lists(apt.command()).or_else(|| of_debootstrap(&apt, &scratch).ok());
            if let Some(mirror) = found {
                files::write(&dir.join("mirror"), mirror)?;
                return files::remove(&scratch);
            }
        }
        bail!(
            "none of the host's apt sources leads to a Debian mirror\n{}",
            process::log_excerpt(log)
        )
    })?;
    Ok(fs::read_to_string(dir.join("mirror"))?)
}

/// The mirror of Debian's main archive among the lists that `apt_get` has fetched.
fn among_lists(mut apt_get: Command) -> Option<String> {
    apt_get.args(["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]);
    process::read(apt_get).ok()?.lines().next().map(str::to_owned)
}

fn of_debootstrap(apt: &Apt, scratch: &Path) -> Result<String> {
    let (debs, root) = (scratch.join("debs"), scratch.join("root"));
    apt.download(&["debootstrap".to_owned()], &debs)?;
    let (shell, debs) = (process::shell(".")?, files::list(&debs, |_| true)?);
    process::output(cmd!(shell, "dpkg-deb --extract {debs...} {root}"))?;
    let script = fs::read_to_string(root.join("usr/sbin/debootstrap"))?;
    let default = script.lines().find_map(|line| line.strip_prefix("DEF_MIRROR="));
    Ok(default.context("debootstrap names no mirror")?.trim_matches('"').to_owned())
}

/// Each source with its file's extension. The distribution's own come first, so that nothing
/// waits for a third party's server.
fn host_sources() -> Result<Vec<(String, &'static str)>> {
    let shell = process::shell(".")?;
    let path = |key: &str| -> Result<PathBuf> {
        let printed = process::read(cmd!(shell, "apt-config shell P {key}"))?;
        let assignment = shlex::split(&printed).unwrap_or_default().concat();
        Ok(assignment.trim_start_matches("P=").into())
    };
    let parts = path("Dir::Etc::SourceParts/d")?;
    let mut names = files::names_in(&parts);
    names.retain(|name| name.ends_with(".list") || name.ends_with(".sources"));
    names.sort_by_key(|name| !matches!(name.split('.').next(), Some("debian" | "ubuntu")));

    let mut sources = Vec::new();
    for file in
        [path("Dir::Etc::SourceList/f")?].into_iter().chain(names.iter().map(|it| parts.join(it)))
    {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).replace('\r', "");
        let (extension, separator, mark) = match file.extension() {
            Some(extension) if extension == "sources" => ("sources", "\n\n", "types:"),
            _ => ("list", "\n", "deb"),
        };
        let is_source =
            |entry: &&str| entry.lines().any(|it| it.trim().to_lowercase().starts_with(mark));
        sources.extend(
            text.split(separator).filter(is_source).map(|it| (format!("{it}\n"), extension)),
        );
    }
    Ok(sources)
}
