//! Reads the tests that a command of Automake's, or any other, has run.

use std::ffi::OsStr;
use std::iter;
use std::path::Path;
use std::process::Command;

use model::manifest::{Outcome, TestRecord};

use crate::suite::{Ran, Suite};

/// A command that names no test is one test itself.
pub fn read(printed: &str, command: &Command, succeeded: Option<bool>, suite: &Suite) -> Ran {
    let mut tests = Vec::from_iter(printed.lines().filter_map(result));
    // After a failure, Automake prints that test's line again.
    tests.sort_by(|a, b| {
        (&a.name, a.outcome != Outcome::Failed).cmp(&(&b.name, b.outcome != Outcome::Failed))
    });
    tests.dedup_by(|a, b| a.name == b.name);
    let is_idle = |line: &str| {
        ["Nothing to be done", "is up to date", "ing directory", "Making check in"]
            .iter()
            .any(|it| line.contains(it))
    };
    let mut lines = printed.lines().filter(|line| !line.starts_with("$ ")).peekable();
    if tests.is_empty() && !(lines.peek().is_some() && lines.all(is_idle)) {
        let name = |word: &OsStr| Path::new(word).file_name().unwrap_or(word).display().to_string();
        let words = iter::once(command.get_program()).chain(command.get_args().last()).map(name);
        let outcome = if succeeded == Some(true) { Outcome::Passed } else { Outcome::Failed };
        tests.push(TestRecord::new(&Vec::from_iter(words).join(" "), outcome));
    }
    // Make cannot be told to leave a test out, so its failure is excused if nothing else failed.
    let mut failed = tests.iter().filter(|it| it.outcome == Outcome::Failed).peekable();
    let is_of_tests = |line: &str| {
        !line.contains("*** [") || ["check", "test-suite.log"].iter().any(|it| line.contains(it))
    };
    let is_excused = failed.peek().is_some()
        && failed.all(|it| suite.skip.contains_key(&it.name))
        && printed.lines().all(is_of_tests);
    Ran { succeeded: succeeded.map(|it| it || is_excused), tests }
}

fn result(line: &str) -> Option<TestRecord> {
    let (word, name) = line.split_once(": ")?;
    let outcome = match word {
        "PASS" | "XFAIL" => Outcome::Passed,
        "SKIP" => Outcome::Skipped,
        "FAIL" | "XPASS" => Outcome::Failed,
        _ => return None,
    };
    Some(TestRecord::new(name.trim(), outcome))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_failures_of_skipped_tests_are_excused() {
        let mut random = fastrand::Rng::with_seed(15);
        let lines = [
            "PASS: a",
            "FAIL: skipped",
            "FAIL: other",
            "make: *** [Makefile:9: b.o] Error 1",
            "make: *** [check-am] Error 2",
            "SKIP: c",
        ];
        let suite =
            Suite { run: None, skip: [("skipped".to_owned(), String::new())].into(), timeout: 1 };
        for _ in 0..300 {
            let chosen =
                Vec::from_iter((0..random.usize(1..6)).map(|_| random.usize(..lines.len())));
            let printed = Vec::from_iter(chosen.iter().map(|&it| lines[it])).join("\n");
            let ran = read(&printed, &Command::new("make"), Some(false), &suite);
            assert_eq!(
                ran.succeeded,
                Some(chosen.contains(&1) && !chosen.contains(&2) && !chosen.contains(&3)),
                "{printed}"
            );
        }
    }
}
