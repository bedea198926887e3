//! Which Debian 13 package has a header, a library or a program, by Debian's `Contents` files.
//!
//! They only ever supply a package's name, so their signature is not asked for: mirrors often have
//! them from another day than their package lists.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use model::{Libc, Target};
use sys::{Cache, files, process};

use super::client::SUITE;
use super::mirror;
use crate::packages::debian;

const FILE: &str = "files";
const KEPT: &str = r"^usr/(s?bin/|include/|lib/([^/]*-gnu/)?lib[^/]*\.(so|a) |(lib|share)/.*(\.pc|[cC]onfig\.cmake) )";
const HELPER: &str = "/usr/lib/apt/apt-helper";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wanted {
    /// As `#include` names it.
    Header(String),
    /// As `-l` names it.
    Library(String),
    PkgConfig(String),
    /// As `find_package` names it.
    CMake(String),
    Program(String),
}

pub struct Index(String);

impl Index {
    pub fn get(cache: &Cache) -> Result<Index> {
        let (arch, name) = (debian::host(), format!("apt-{SUITE}-contents"));
        let dir = cache.ensure(&name, |dir| {
            let (log, mut kept) = (cache.log(&name), String::new());
            let mirror = mirror::find(cache, &log)?;
            for part in [arch.row().debian, "all"] {
                kept += &download(mirror.trim_end_matches('/'), part, dir, &log)?;
            }
            let triple = format!("/{}/", Target { arch, libc: Libc::Gnu }.gnu_triple());
            files::write(&dir.join(FILE), kept.replace(&triple, "/"))
        });
        let dir = dir.context("cannot download Debian's index of files")?;
        Ok(Index(fs::read_to_string(dir.join(FILE))?))
    }

    /// The package that has it where a build looks without being told.
    pub fn package(&self, wanted: &Wanted) -> Option<&str> {
        let at = |path: String| self.owner(&format!("\n{path} "), |_| true);
        let module = |name: &str| {
            at(format!("usr/lib/pkgconfig/{name}.pc"))
                .or_else(|| at(format!("usr/share/pkgconfig/{name}.pc")))
        };
        let library =
            |name: &str| ["so", "a"].iter().find_map(|it| at(format!("usr/lib/lib{name}.{it}")));
        match wanted {
            Wanted::Header(name) => at(format!("usr/include/{name}")),
            Wanted::Library(name) => library(name),
            Wanted::PkgConfig(name) => module(name),
            Wanted::Program(name) => {
                at(format!("usr/bin/{name}")).or_else(|| at(format!("usr/sbin/{name}")))
            }
            // CMake's own modules look for a library that is mostly named like them.
            Wanted::CMake(name) => {
                let lower = name.to_lowercase();
                let configs = [format!("/{name}Config.cmake "), format!("/{lower}-config.cmake ")];
                (module(&lower).or_else(|| module(&format!("lib{lower}"))))
                    .or_else(|| configs.iter().find_map(|it| self.owner(it, |_| true)))
                    .or_else(|| library(lower.trim_start_matches("lib")))
            }
        }
    }

    /// As [`Index::package`], or else one that has the header a folder deeper.
    pub fn likely_package(&self, wanted: &Wanted) -> Option<&str> {
        let Wanted::Header(name) = wanted else { return self.package(wanted) };
        let is_near =
            |before: &str| before.strip_prefix("usr/include/").is_some_and(|it| !it.contains('/'));
        self.package(wanted).or_else(|| self.owner(&format!("/{name} "), is_near))
    }

    /// Among the lines that hold `end` after a start that `accepts` takes. Stand-ins and variants
    /// have longer names than the usual package.
    fn owner(&self, end: &str, accepts: impl Fn(&str) -> bool) -> Option<&str> {
        let found = memchr::memmem::find_iter(self.0.as_bytes(), end);
        let found =
            found.filter(|&at| accepts(self.0[..at].rsplit('\n').next().unwrap_or_default()));
        let owners = found.filter_map(|at| self.0[at + end.len()..].lines().next());
        let names =
            owners.flat_map(|it| it.trim().split(',')).filter_map(|it| it.rsplit('/').next());
        let is_name = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        names.filter(is_name).min_by_key(|name| (name.len(), *name))
    }
}

fn download(mirror: &str, part: &str, dir: &Path, log: &Path) -> Result<String> {
    let (url, file) =
        (format!("{mirror}/dists/{SUITE}/main/Contents-{part}.gz"), dir.join("part.gz"));
    let mut helper = Command::new(HELPER);
    process::run_logged(
        helper.args(["-oAPT::Sandbox::User=root", "download-file", &url]).arg(&file),
        log,
    )?;
    let mut filter = Command::new("sh");
    filter.args(["-c", r#"gzip -dc "$0" | grep -aE "$1" | tr -s ' '"#]).arg(&file).arg(KEPT);
    let kept = process::output(filter.env("LC_ALL", "C"))?;
    files::remove(&file)?;
    ensure!(!kept.is_empty(), "the mirror's Contents-{part}.gz lists no file");
    Ok(format!("\n{kept}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_package_is_found_wherever_its_line_stands() {
        let mut lines = [
            "usr/include/event.h libdevel/libev-libevent-dev,libdevel/libevent-dev",
            "usr/include/x/event.h devel/x",
            "usr/include/glib-2.0/glib.h libdevel/libglib-dev",
            "usr/include/a/b/glib.h devel/a",
            "usr/lib/pkgconfig/openssl.pc libdevel/libssl-dev",
            "usr/bin/gperf devel/gperf",
            "usr/bin/bad devel/\"; x",
        ];
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..50 {
            random.shuffle(&mut lines);
            let index = Index(format!("\n{}", lines.join("\n")));
            assert_eq!(
                index.likely_package(&Wanted::Header("event.h".into())),
                Some("libevent-dev")
            );
            assert_eq!(index.package(&Wanted::Header("glib.h".into())), None);
            assert_eq!(index.likely_package(&Wanted::Header("glib.h".into())), Some("libglib-dev"));
            assert_eq!(index.package(&Wanted::CMake("OpenSSL".into())), Some("libssl-dev"));
            assert_eq!(index.package(&Wanted::Program("gperf".into())), Some("gperf"));
            assert_eq!(index.package(&Wanted::Program("bad".into())), None);
        }
    }
}
