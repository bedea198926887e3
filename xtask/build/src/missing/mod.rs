//! Says what would bring the things that a failed build or suite lacked.

mod complaints;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::anyhow;
use regex_lite::Regex;

use model::Libc;
use sys::{files, process};
use tools::packages::apt::index::{Index, Wanted};

use crate::order::Build;
use crate::settings::Builder;

pub fn explain(error: anyhow::Error, build: Build, log: &Path) -> anyhow::Error {
    match notes(build, log) {
        notes if notes.is_empty() => error,
        notes => anyhow!("{error:#}{notes}"),
    }
}

/// A line, after a break, for each thing that a package of Debian's or a submodule would bring.
pub fn notes(build: Build, log: &Path) -> String {
    let mut lines = Vec::from_iter(process::first_error(log));
    lines.extend(process::last_lines(log, 200));
    let submodules = empty_submodules(build.shop.home, &lines).into_iter().map(|path| {
        format!("the submodule {path} is empty; run `git submodule update --init --recursive`")
    });
    submodules.chain(remedies(build, &lines)).map(|note| format!("\n  note: {note}")).collect()
}

/// Those that `lines` name.
fn empty_submodules(home: &Path, lines: &[String]) -> Vec<String> {
    let declared = files::read_text(&home.join(".gitmodules")).unwrap_or_default();
    let paths =
        declared.lines().filter_map(|line| line.split_once('=')).filter(|it| it.0.trim() == "path");
    let is_named = |path: &&str| {
        let named = Regex::new(&format!(r#"[/"]{0}([/'"]|$)| {0}/"#, regex_lite::escape(path)));
        named.is_ok_and(|named| lines.iter().any(|line| named.is_match(line)))
    };
    let is_empty = |path: &&str| files::names_in(&home.join(path)).is_empty();
    paths.map(|it| it.1.trim()).filter(is_empty).filter(is_named).map(str::to_owned).collect()
}

fn remedies(build: Build, lines: &[String]) -> BTreeSet<String> {
    let is_of_zig = |line: &String| {
        ["unsupported linker", "unknown CPU", "unknown argument", "Unknown Clang option"]
            .iter()
            .any(|it| line.contains(it))
    };
    if build.settings.builder == Builder::Zig && lines.iter().any(is_of_zig) {
        let remedy = match build.target.libc {
            Libc::Gnu => "`target.gnu.builder = \"debian\"` builds with GCC itself",
            Libc::Musl => "take it out for this target, or add `exclude = [\"musl\"]`",
        };
        return [format!("zig lacks this flag; {remedy}")].into();
    }
    let refusal = Regex::new(
        r" error: .*\[-W(implicit-function-declaration|implicit-int|int-conversion|incompatible-(?:function-)?pointer-types)\]",
    );
    let refusal = refusal.expect("it is ours");
    if let Some(found) = lines.iter().find_map(|line| refusal.captures(line)) {
        let flag = &found[1];
        return [format!("older compilers only warn of this; correct the code, or add \"-Wno-error={flag}\" to `cflags`")].into();
    }
    let lacked = complaints::lacked(lines);
    let index = (!lacked.is_empty()).then(|| Index::get(&build.shop.tools.shelf.cache));
    let Some(Ok(index)) = index else { return BTreeSet::new() };
    let find = |choices: &Vec<Wanted>| {
        choices.iter().find_map(|it| note(build, it, index.likely_package(it)?))
    };
    lacked.iter().filter_map(find).take(5).collect()
}

fn note(Build { settings, target, .. }: Build, wanted: &Wanted, package: &str) -> Option<String> {
    let (key, listed) = match wanted {
        Wanted::Program(name) if process::which(name).is_some() => return None,
        Wanted::Program(_) => ("host-packages", &settings.host_packages),
        _ if target.libc == Libc::Musl => {
            return Some(format!(
                "Debian's {package} has what is missing, but only for glibc; build that library as a product and name it in `uses`, or add `exclude = [\"musl\"]`"
            ));
        }
        _ => ("packages", &settings.packages),
    };
    let all = toml::Value::from([listed.as_slice(), &[package.to_owned()]].concat());
    let note = format!("Debian's {package} has what is missing; give the product `{key} = {all}`");
    listed.iter().all(|it| it != package).then_some(note)
}
