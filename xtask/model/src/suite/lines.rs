//! Reads the tests that a command has named in its output, as Automake, Cargo, Go and `prove` do.

use super::settings::{Ran, Suite};
use crate::manifest::{Outcome, TestRecord};

/// An extended regular expression for the lines that [`read`] needs.
pub const RESULT_LINES: &str = r"^(--- )?(X?PASS|X?FAIL|SKIP): |^test .* \.\.\. |\.t \.\.+ |\(Wstat: [1-9]|^running 0 tests|^testing: warning: no tests|\*\*\* \[";
const IDLE: [&str; 6] = [
    "Nothing to be done",
    "is up to date",
    "ing directory",
    "Making check in",
    "running 0 tests",
    "no tests to run",
];

/// A command that names no test is one test itself, called `title`.
pub fn read(printed: &str, title: &str, succeeded: Option<bool>, suite: &Suite) -> Ran {
    let mut tests = Vec::from_iter(printed.lines().filter_map(result));
    // After a failure, Automake prints that test's line again.
    tests.sort_by_key(|it| (it.name.clone(), it.outcome != Outcome::Failed));
    tests.dedup_by(|a, b| a.name == b.name && b.outcome == Outcome::Failed);
    let is_idle = |line: &str| IDLE.iter().any(|it| line.contains(it));
    let mut lines = printed.lines().filter(|line| !line.starts_with("$ ")).peekable();
    if tests.is_empty() && !(lines.peek().is_some() && lines.all(is_idle)) {
        let outcome = if succeeded == Some(true) { Outcome::Passed } else { Outcome::Failed };
        tests.push(TestRecord::new(title, outcome));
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
    let (word, name) = match (line.strip_prefix("test "), line.strip_prefix("--- ")) {
        (Some(cargo), _) => {
            let (name, verdict) = cargo.split_once(" ... ")?;
            (verdict.split(',').next()?, name.trim_end_matches(" - should panic"))
        }
        (_, Some(go)) => go.rsplit_once(" (")?.0.split_once(": ")?,
        _ if line.contains(" (Wstat: ") && !line.contains(" (Wstat: 0") => {
            ("FAIL", line.split(' ').next()?)
        }
        _ if line.contains(".t ..") && !line.starts_with(' ') => {
            let (name, rest) = line.split_once(" ..")?;
            (rest.trim_start_matches(['.', ' ']).split([':', ' ']).next()?, name)
        }
        _ => line.split_once(": ").filter(|(word, _)| word.len() <= 5 && *word != "ok")?,
    };
    let outcome = match word {
        "PASS" | "XFAIL" | "ok" => Outcome::Passed,
        "SKIP" | "ignored" | "skipped" => Outcome::Skipped,
        "FAIL" | "XPASS" | "FAILED" => Outcome::Failed,
        _ => return None,
    };
    Some(TestRecord::new(name.trim(), outcome))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_from_each_harness() {
        let forms = [
            ("XFAIL: @", Outcome::Passed),
            ("test @ ... FAILED", Outcome::Failed),
            ("test @ - should panic ... ok", Outcome::Passed),
            ("test @ ... ignored, too slow", Outcome::Skipped),
            ("--- SKIP: @ (0.01s)", Outcome::Skipped),
        ];
        let mut random = fastrand::Rng::with_seed(20);
        for (form, outcome) in forms.into_iter().cycle().take(200) {
            let name =
                String::from_iter((0..4).map(|_| ["a", "::b", ": c", ".d (e)"][random.usize(..4)]));
            assert_eq!(result(&form.replace('@', &name)), Some(TestRecord::new(&name, outcome)));
            assert_eq!(result(&format!("    {form}")), None);
        }
    }

    #[test]
    fn prove_names_its_files() {
        let lines = [
            "t/a.t .... ok",
            "t/b.t .. skipped: no TLS",
            "t/c.t .... ",
            "t/c.t  (Wstat: 256 Tests: 3 Failed: 1)",
        ];
        let expected =
            [("t/a.t", Outcome::Passed), ("t/b.t", Outcome::Skipped), ("t/c.t", Outcome::Failed)];
        assert_eq!(
            Vec::from_iter(lines.into_iter().filter_map(result)),
            expected.map(|it| TestRecord::new(it.0, it.1))
        );
    }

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
        let suite = Suite {
            cpus: Vec::new(),
            run: None,
            skip: [("skipped".to_owned(), String::new())].into(),
            timeout: 1,
            shards: 1,
        };
        for _ in 0..300 {
            let chosen =
                Vec::from_iter((0..random.usize(1..6)).map(|_| random.usize(..lines.len())));
            let printed = Vec::from_iter(chosen.iter().map(|&it| lines[it])).join("\n");
            let ran = read(&printed, "make", Some(false), &suite);
            assert_eq!(
                ran.succeeded,
                Some(chosen.contains(&1) && !chosen.contains(&2) && !chosen.contains(&3)),
                "{printed}"
            );
        }
    }
}
