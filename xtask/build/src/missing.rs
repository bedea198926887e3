//! Reads from the log of a failed build or suite what it lacked, and says which line of `matrix.toml` brings it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::anyhow;
use regex_lite::Regex;

use model::Libc;
use sys::{files, process};
use tools::packages::apt::index::{Index, Wanted};

use crate::order::Build;
use crate::settings::Builder;

/// How compilers, linkers and build systems complain. A name may be any of the kinds listed.
type Complaint = (&'static str, &'static [Kind]);
type Kind = fn(String) -> Wanted;
const COMPLAINTS: [Complaint; 13] = [
    (r"error: '?([\w./+-]+\.h\w*)'?:? (?:No such file|file not found)", &[Wanted::Header]),
    (r"cannot find -l([\w.+-]+)", &[Wanted::Library]),
    (r"unable to find (?:\w+ )*library '([\w.+-]+)'", &[Wanted::Library]),
    (r"[Pp]ackage '([\w.+-]+)'.* (?:not )?found", &[Wanted::PkgConfig]),
    (r"Package ([\w.+-]+) was not found", &[Wanted::PkgConfig]),
    (r#"ERROR: Dependency (?:lookup for )?"?([\w.+-]+)"#, &[Wanted::PkgConfig, Wanted::CMake]),
    (r"ERROR: .* library '([\w.+-]+)' not found", &[Wanted::Library]),
    (
        r#"(?:^  Could NOT find |configuration file provided by ")([\w.+-]+)"#,
        &[Wanted::CMake, |it| Wanted::Program(it.to_lowercase())],
    ),
    (r"ERROR: Program '([\w.+-]+)", &[Wanted::Program]),
    (r"^Unable to find executable: ([\w.+-]+)$", &[Wanted::Program]),
    (
        r"(?:^make\S*|: \d+|line \d+|env): ['‘]?([\w.+-]+)['’]?: (?:not found|command not found|No such file)",
        &[Wanted::Program],
    ),
    (r"^configure: error: .*?([\w./+-]+\.h)\b", &[Wanted::Header]),
    (
        r"^configure: error: (?:.*(?:install|find) (?:the )?([\w.+-]+)|([\w.+-]+) (?:\w+ )?(?:is required|not found|is missing))",
        &[
            |it| Wanted::PkgConfig(it.to_lowercase()),
            |it| Wanted::Program(it.to_lowercase()),
            Wanted::CMake,
        ],
    ),
];

/// What the end of a log says is missing, the last complaint first.
fn lacked(lines: &[String]) -> Vec<Vec<Wanted>> {
    let complaints =
        COMPLAINTS.map(|(pattern, kinds)| (Regex::new(pattern).expect("it is ours"), kinds));
    let read = |line: &String| {
        complaints.iter().find_map(|(pattern, kinds)| {
            let name = pattern.captures(line)?.iter().skip(1).flatten().next()?.as_str();
            Some(kinds.iter().map(|kind| kind(name.to_owned())).collect())
        })
    };
    lines.iter().rev().filter_map(read).chain(last_probes(lines)).collect()
}

/// What `configure` did not find just before it gave up, in its own order, and what it then names.
fn last_probes(lines: &[String]) -> Option<Vec<Wanted>> {
    let probe = Regex::new(r"^checking for (?:\S+ in -l([\w.+-]+)|([\w./+-]+\.h))\.\.\. no$")
        .expect("it is ours");
    let end = lines.iter().rposition(|line| line.starts_with("configure: error:"))?;
    let wanted = |line: &String| {
        let found = probe.captures(line)?;
        let library = found.get(1).map(|it| Wanted::Library(it.as_str().to_owned()));
        library.or_else(|| Some(Wanted::Header(found.get(2)?.as_str().to_owned())))
    };
    let mut probes = Vec::from_iter(lines[..end].iter().rev().map_while(wanted));
    probes.reverse();
    let named = Regex::new(r"\blib(\w\w+)").expect("it is ours");
    probes.extend(named.captures_iter(&lines[end]).map(|it| Wanted::Library(it[1].to_owned())));
    (!probes.is_empty()).then_some(probes)
}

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
    let lacked = lacked(lines);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_probes_just_before_an_error_count() {
        let log = "checking for a.h... no\nchecking for b.h... yes\nchecking for f in -lc1... no\n\
            checking for d.h... no\nconfigure: error: not in libc or libmd";
        let found = lacked(&Vec::from_iter(log.lines().map(str::to_owned)));
        assert_eq!(
            found,
            [[
                Wanted::Library("c1".into()),
                Wanted::Header("d.h".into()),
                Wanted::Library("md".into())
            ]]
        );
    }

    #[test]
    fn each_tools_complaint_names_what_is_missing() {
        let (header, library, module, program) =
            (Wanted::Header, Wanted::Library, Wanted::PkgConfig, Wanted::Program);
        let cases: [(&str, Kind, &str); 11] = [
            ("a.c:1:10: fatal error: @: No such file or directory", header, ".h"),
            ("a.c:1:10: fatal error: '@' file not found", header, ".h"),
            ("/x/ld: cannot find -l@: No such file or directory", library, ""),
            ("error: unable to find dynamic system library '@' using strategy", library, ""),
            ("Package '@', required by 'virtual:world', not found", module, ""),
            ("meson.build:3:6: ERROR: Dependency \"@\" not found, tried pkgconfig", module, ""),
            ("  Could NOT find @ (missing: A_LIBRARY)", Wanted::CMake, ""),
            ("make[1]: @: No such file or directory", program, ""),
            ("/bin/sh: 1: @: not found", program, ""),
            ("configure: error: please install @", module, ""),
            ("configure: error: @ is required.  You can get it", module, ""),
        ];
        let mut random = fastrand::Rng::with_seed(19);
        for (line, kind, suffix) in cases.iter().cycle().take(60) {
            let name = format!("{}-{}{suffix}", random.lowercase(), random.u16(..));
            let found = lacked(&["checking for x... no".to_owned(), line.replace('@', &name)]);
            assert_eq!(Vec::from_iter(found.iter().map(|it| &it[0])), [&kind(name)], "{line}");
        }
    }
}
