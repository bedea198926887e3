//! The product of a Makefile.

use std::path::Path;

use anyhow::Result;

use sys::files;
use tools::packages::apt::index::Wanted;

use super::dry_run::DryRun;
use crate::system::draft::{self, Guess, Request, smoke_check, string};

pub fn guess(request: Request, makefile: &Path) -> Result<Guess> {
    let dir = request.dir;
    let text = files::read_text(makefile).unwrap_or_default();
    let declared = text.lines().find_map(|line| {
        line.strip_prefix("VERSION")?.trim_start_matches([' ', '\t', ':', '?']).strip_prefix('=')
    });
    let mut guess = Guess {
        version: declared.map(str::to_owned),
        has_suite: test_goal(&text).is_some(),
        is_wrapper: draft::pattern(r"(?im)^\t.*\b(cmake|meson)\b").is_match(&text),
        ..Guess::default()
    };
    let linked = DryRun::foreign_libraries(request)?.into_iter();
    guess.needs.libraries.extend(linked.map(|it| vec![it]));
    let asked = draft::pattern(
        r"(?m)^[^\s#]\w*\s*[+:?]?=.*(?:pkg-config|PKG_CONFIG\)) +(?:--[\w-]+ +)*--libs +([\w.+ -]+)[)`]",
    );
    let modules = asked.captures_iter(&text).filter_map(|it| it.get(1));
    let modules = modules.flat_map(|it| it.as_str().split_whitespace());
    guess.needs.libraries.extend(modules.map(|name| vec![Wanted::PkgConfig(name.to_owned())]));
    guess.needs.add_generators(dir, &text)?;
    guess.keeps_zig = !guess.has_suite && guess.needs.libraries.is_empty();
    let run = DryRun::of(request)?;
    guess.needs.shared_libraries = run.needs_shared;
    guess.needs.host_packages.extend(run.needs_libtool.then_some("libtool-bin"));
    if !DryRun::installs(request)? {
        add_files(&mut guess, request, run)?;
    }
    Ok(guess)
}

/// Ships what the default goal links, but for its tests and generators.
fn add_files(guess: &mut Guess, request: Request, run: DryRun) -> Result<()> {
    let DryRun { mut programs, libraries, started, .. } = run;
    let is_test = |path: &Path| path.to_string_lossy().to_lowercase().contains("test");
    if !libraries.is_empty() || programs.values().any(|it| !is_test(it)) {
        programs.retain(|_, path| !is_test(path));
    }
    if programs.values().any(|it| !started.contains(it)) {
        programs.retain(|_, path| !started.contains(path));
    }
    if let Some(path) = programs.remove("a.out") {
        programs.insert(guess.key(request.top), path);
    }
    guess.name = programs.keys().next().filter(|_| programs.len() == 1).cloned();
    let key = guess.key(request.top);
    let mut text =
        format!("\n[product.{key}.files]  # place in the tarball = place in the build\n");
    if programs.is_empty() && libraries.is_empty() {
        text += "# `make --dry-run` showed no program, so this line is a guess.\n";
        programs.insert(key.clone(), (&key).into());
    }
    for (folder, files) in [("bin", &programs), ("lib", &libraries)] {
        for (name, built) in files {
            let place = string(&format!("{folder}/{name}"));
            text += &format!("{place} = {}\n", string(&built.to_string_lossy()));
        }
    }
    // The flag is a guess, which a suite makes needless.
    if !guess.has_suite {
        let sources = draft::files(request.dir, draft::is_c)?.into_iter().map(|it| it.1);
        let flag = harmless_flag(&String::from_iter(sources.filter(|it| it.contains("argv"))));
        let checked = programs.keys().find(|name| **name == key).or(programs.keys().next());
        text += &smoke_check(&key, checked, flag);
    }
    guess.shipping = Some(text);
    Ok(())
}

/// The flag that most likely makes a program with this source print something and exit 0.
fn harmless_flag(source: &str) -> &'static str {
    let has_long =
        |flag: &&str| [*flag, &flag[2..]].iter().any(|it| source.contains(&format!("\"{it}\"")));
    let mut letters =
        source.split("getopt").skip(1).filter_map(|call| call.split(')').next()?.split('"').nth(1));
    let letters = letters.next().unwrap_or_default();
    let has_short =
        |flag: &&str| letters.split(&flag[1..]).nth(1).is_some_and(|rest| !rest.starts_with(':'));
    let long = ["--help", "--version"].into_iter().find(has_long);
    long.or(["-V", "-h", "-v"].into_iter().find(has_short)).unwrap_or("--help")
}

/// The goal that runs the tests, if the Makefile has one.
pub fn test_goal(makefile: &str) -> Option<&'static str> {
    let rules = || {
        makefile
            .lines()
            .filter(|line| !line.starts_with(['\t', '#']))
            .filter_map(|line| line.split_once(':'))
    };
    let has = |goal: &&str| {
        rules()
            .any(|(goals, rest)| !rest.starts_with('=') && goals.split(' ').any(|it| it == *goal))
    };
    ["check", "test"].into_iter().find(has)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smoke_check_takes_a_flag_that_the_program_knows() {
        for (source, flag) in [
            ("strcmp(argv[1], \"--version\")", "--version"),
            ("{ \"help\", no_argument }, getopt_long(argc, argv, \"V\")", "--help"),
            ("extern int getopt(); getopt(argc, argv, \"h:av\")", "-v"),
            ("", "--help"),
        ] {
            assert_eq!(harmless_flag(source), flag, "{source}");
        }
    }
}
