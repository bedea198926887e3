//! A portable suite as a script that any POSIX shell runs, and the results in that script's log.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use model::Target;
use model::manifest::{Outcome, TestRecord};
use model::suite::{self, Portable, Ran, Test};
use sys::files;
use sys::process::{self, quote};

use crate::verdict::Verdict;

pub fn script(portable: &Portable) -> String {
    let mut groups = BTreeMap::<usize, (bool, String)>::new();
    for (number, test) in portable.tests.iter().enumerate() {
        let (alone, body) = groups.entry(test.group).or_default();
        *alone |= test.alone;
        *body += &commands(number, test);
    }
    let numbers = |alone| {
        let chosen = groups.iter().filter(|(_, group)| group.0 == alone);
        quote(process::join(chosen.map(|(number, _)| number.to_string())))
    };
    let functions =
        groups.iter().map(|(number, (_, body))| format!("group{number}() {{\n{body}}}\n"));
    format!(
        "#!/bin/sh\nlinks={} together={} alone={} result_lines={}\n{}{}",
        quote(process::join(&portable.links)),
        numbers(false),
        numbers(true),
        quote(suite::RESULT_LINES),
        String::from_iter(functions),
        include_str!("scripts/suite.sh")
    )
}

fn commands(number: usize, test: &Test) -> String {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let env = test.env.iter().filter(|(name, _)| is_name(name));
    let env = process::join(env.map(|(name, value)| format!("{name}={value}")));
    let (limit, dir, run) = (test.timeout.unwrap_or(0), quote(&test.dir), process::join(&test.run));
    let end = match &test.expectations {
        None => format!("relay {}", quote(&test.name)),
        Some(it) => {
            let status = it.skip_status.map(|it| it.to_string()).unwrap_or_default();
            let patterns =
                [&it.pass, &it.fail, &it.skip].map(|it| it.join("|").replace('\n', "\u{1}"));
            let words = [test.name.clone(), it.must_fail.to_string(), status];
            format!("judge {}", process::join(words.into_iter().chain(patterns)))
        }
    };
    format!("start {number} {limit} {dir} {env} -- {run}\n{end}\n")
}

/// Takes the script's verdicts out of `log`. `of_script` is the verdict on the script itself.
pub fn judge(
    portable: &Portable,
    target: Target,
    of_script: Verdict,
    log: &Path,
) -> Result<(Verdict, Vec<TestRecord>)> {
    if of_script.fault().is_some() {
        return Ok((of_script, Vec::new()));
    }
    let printed = files::read_text(log).unwrap_or_default();
    let (mut verdicts, mut lines) = (BTreeMap::new(), BTreeMap::<usize, String>::new());
    let mut rest = String::new();
    for line in printed.lines() {
        let numbered = |start| {
            let (number, text) = line.strip_prefix(start)?.split_once(' ')?;
            Some((number.parse::<usize>().ok()?, text))
        };
        match (numbered("tierone-test "), numbered("tierone-line ")) {
            (Some((number, word)), _) => drop(verdicts.insert(number, word)),
            (_, Some((number, text))) => lines.entry(number).or_default().extend([text, "\n"]),
            _ => rest.extend([line, "\n"]),
        }
    }
    let mut ran = Ran { succeeded: Some(true), tests: portable.unsent.clone() };
    for (number, test) in portable.tests.iter().enumerate() {
        let (outcome, reason) = match verdicts.get(&number).copied() {
            Some("passed") => (Outcome::Passed, None),
            Some("skipped") => (Outcome::Skipped, None),
            Some("lacks") => {
                (Outcome::Skipped, Some(format!("the runner has no `{}`", test.run[0])))
            }
            _ => (Outcome::Failed, None),
        };
        if test.expectations.is_some() || outcome == Outcome::Skipped {
            ran.tests.push(TestRecord { reason, ..TestRecord::new(&test.name, outcome) });
            continue;
        }
        let printed = lines.remove(&number).unwrap_or_default();
        let own =
            suite::read(&printed, &test.name, Some(outcome == Outcome::Passed), &portable.suite);
        ran.succeeded = ran.succeeded.min(own.succeeded);
        ran.tests.extend(own.tests);
    }
    files::write(log, rest)?;
    let lack = ran.tests.iter().filter_map(|it| it.reason.clone()).next_back();
    let (tests, fault) = portable.suite.judge(target, ran);
    let verdict = match (fault, lack) {
        // Whether any ran is known only of all the shards.
        (Some(fault), _) if fault == suite::RAN_NOTHING && portable.is_shard => Verdict::PASSED,
        (Some(fault), Some(lack)) if fault == suite::RAN_NOTHING => Verdict::skipped(lack),
        (Some(fault), _) => Verdict::failed(fault, process::log_excerpt(log)),
        (None, _) => Verdict::PASSED,
    };
    Ok((verdict, tests))
}
