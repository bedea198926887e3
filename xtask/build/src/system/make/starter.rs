//! The product of a Makefile.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use sys::files;

use super::dry_run::DryRun;
use crate::system::draft::{Guess, smoke_check, string};

pub fn product(dir: &Path, makefile: &Path) -> Result<String> {
    let text = files::read_text(makefile).unwrap_or_default();
    let declared = text.lines().find_map(|line| {
        line.strip_prefix("VERSION")?.trim_start_matches([' ', '\t', ':', '?']).strip_prefix('=')
    });
    let mut guess = Guess {
        version: declared.map(str::to_owned),
        has_suite: test_goal(&text).is_some(),
        ..Guess::default()
    };
    if DryRun::installs(dir)? {
        return Ok(guess.product(dir, "make"));
    }
    let run = DryRun::of(dir, &[])?;
    let only = run.programs.keys().next().filter(|_| run.programs.len() == 1);
    guess.name = only.cloned();
    guess.table = make_table(dir, &run)?;
    let key = guess.key(dir);
    let mut text = guess.head(dir, "make")
        + &format!("\n[product.{key}.files]  # place in the tarball = place in the build\n");
    let DryRun { mut programs, libraries, .. } = run;
    if programs.is_empty() {
        text += "# `make --dry-run` showed no program, so this line is a guess.\n";
        programs.insert(key.clone(), (&key).into());
    }
    for (folder, files) in [("bin", &programs), ("lib", &libraries)] {
        for (name, built) in files {
            text += &format!(
                "{} = {}\n",
                string(&format!("{folder}/{name}")),
                string(&built.to_string_lossy())
            );
        }
    }
    let checked = programs.keys().find(|name| **name == key).or(programs.keys().next());
    Ok(text + &smoke_check(&key, checked, harmless_flag(&sources(dir)?)))
}

/// Names the programs as the goals, if that keeps the build from running them.
fn make_table(dir: &Path, run: &DryRun) -> Result<String> {
    let archives = run.archives.iter().filter(|_| !run.libraries.is_empty());
    let goals: Vec<String> =
        archives.chain(run.programs.values()).map(|path| path.display().to_string()).collect();
    let serves = |narrow: DryRun| !narrow.runs_programs && narrow.programs == run.programs;
    Ok(if run.runs_programs && serves(DryRun::of(dir, &goals)?) {
        let goals = toml::Value::from(goals);
        format!("{{ dir = \".\", targets = {goals} }}  # the default goal would also run them")
    } else {
        "{ dir = \".\" }  # also takes `targets` and `variables`".to_owned()
    })
}

/// The text of the C and C++ files that have a `main` or read options.
fn sources(dir: &Path) -> Result<String> {
    let is_source = |file: &&std::path::PathBuf| {
        file.extension()
            .is_some_and(|suffix| ["c", "cc", "cpp", "cxx"].iter().any(|it| suffix == *it))
    };
    let all = files::list(dir, |folder| !folder.ends_with(".git"))?;
    let texts = all.iter().filter(is_source).filter_map(|file| fs::read(file).ok());
    let texts = texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(texts.filter(|text| text.contains("argv")).collect())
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
