//! What CTest reads and prints.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use model::manifest::{Outcome, TestRecord};
use model::suite::{Expectations, Test};

use super::script;

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    /// Absent if its program was not built.
    command: Option<Vec<String>>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

/// Commands that multiply the time limits in `--show-only=json-v1` by `factor`.
pub fn stretching(json: &[u8], factor: u64) -> Result<String> {
    let mut limits = BTreeMap::new();
    for entry in entries(json)? {
        if let Some(limit) = entry.time_limit() {
            // Tests of several folders may share a name, and the command reaches them all.
            let longest = limits.entry(entry.name).or_insert(limit);
            *longest = limit.max(*longest);
        }
    }
    let command = |(name, limit): (String, f64)| {
        format!(
            "set_tests_properties({} PROPERTIES TIMEOUT {})\n",
            script::quoted(&name),
            limit * factor as f64
        )
    };
    Ok(limits.into_iter().map(command).collect())
}

pub fn lacks_a_program(json: &[u8]) -> Result<bool> {
    Ok(entries(json)?.iter().any(|it| it.command.is_none()))
}

fn entries(json: &[u8]) -> Result<Vec<Entry>> {
    Ok(serde_json::from_slice::<Listing>(json).context("cannot read ctest's list")?.tests)
}

/// Reads a line such as `3/9 Test #3: zip ......***Failed  0.1 sec`.
pub fn result(line: &str) -> Option<TestRecord> {
    let (count, rest) = line.trim_start().split_once(' ')?;
    let (number, rest) = rest.strip_prefix("Test ")?.split_once(": ")?;
    let (name, verdict) =
        rest.rsplit_once(" ..").filter(|_| count.contains('/') && number.contains('#'))?;
    let verdict = verdict.trim_start_matches(['.', '*', ' ']);
    let outcome = match verdict.split(' ').next()? {
        "Passed" => Outcome::Passed,
        "Skipped" => Outcome::Skipped,
        _ if verdict.contains("(Disabled)") => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    Some(TestRecord::new(name, outcome))
}

impl Entry {
    fn value(&self, name: &str) -> &Value {
        self.properties.iter().find(|it| it.name == name).map_or(&Value::Null, |it| &it.value)
    }

    fn texts(&self, name: &str) -> Vec<String> {
        serde_json::from_value(self.value(name).clone()).unwrap_or_default()
    }

    fn time_limit(&self) -> Option<f64> {
        self.value("TIMEOUT").as_f64().filter(|seconds| *seconds > 0.0)
    }

    /// Its variables, unless it changes one in a way that depends on the machine.
    fn variables(&self) -> Option<Vec<(String, String)>> {
        let pair = |text: &str, sign| {
            text.split_once(sign).map(|(name, it)| (name.to_owned(), it.to_owned()))
        };
        let (set, changed) = (self.texts("ENVIRONMENT"), self.texts("ENVIRONMENT_MODIFICATION"));
        set.iter()
            .filter_map(|it| pair(it, "="))
            .map(Some)
            .chain(changed.iter().map(|it| pair(it, "=set:")))
            .collect()
    }

    fn test(&self, group: usize) -> Result<Test, TestRecord> {
        let unsent = |outcome, why: &str| TestRecord {
            reason: Some(why.to_owned()),
            ..TestRecord::new(&self.name, outcome)
        };
        if self.value("DISABLED") == true {
            return Err(TestRecord::new(&self.name, Outcome::Skipped));
        }
        Ok(Test {
            name: self.name.clone(),
            run: self
                .command
                .clone()
                .ok_or_else(|| unsent(Outcome::Failed, "its program was not built"))?,
            dir: self.value("WORKING_DIRECTORY").as_str().unwrap_or(".").to_owned(),
            env: self
                .variables()
                .ok_or_else(|| unsent(Outcome::Skipped, "only CTest can set its environment"))?,
            timeout: self.time_limit().map(|it| it.ceil() as u64),
            group,
            alone: self.value("RUN_SERIAL") == true || !self.texts("RESOURCE_LOCK").is_empty(),
            expectations: Some(Expectations {
                must_fail: self.value("WILL_FAIL") == true,
                skip_status: self.value("SKIP_RETURN_CODE").as_i64(),
                pass: self.texts("PASS_REGULAR_EXPRESSION"),
                fail: self.texts("FAIL_REGULAR_EXPRESSION"),
                skip: self.texts("SKIP_REGULAR_EXPRESSION"),
            }),
        })
    }
}

/// Reads `--show-only=json-v1`. A test comes after those that it depends on, and in their group.
pub fn listed(json: &[u8]) -> Result<(Vec<Test>, Vec<TestRecord>)> {
    let entries = entries(json)?;
    let places = BTreeMap::from_iter(entries.iter().enumerate().map(|(at, it)| (&it.name, at)));
    let needs = |entry: &Entry| {
        Vec::from_iter(entry.texts("DEPENDS").iter().filter_map(|it| places.get(it).copied()))
    };
    let needs = Vec::from_iter(entries.iter().map(needs));
    let (mut groups, mut order) = (Vec::from_iter(0..entries.len()), Vec::new());
    let mut is_placed = vec![false; entries.len()];
    for (at, needed) in needs.iter().enumerate() {
        for &other in needed {
            let (from, to) = (groups[at], groups[other]);
            groups.iter_mut().filter(|it| **it == from).for_each(|it| *it = to);
        }
        place(at, &needs, &mut is_placed, &mut order);
    }
    let (mut tests, mut unsent) = (Vec::new(), Vec::new());
    for at in order {
        entries[at].test(groups[at]).map_or_else(|it| unsent.push(it), |it| tests.push(it));
    }
    Ok((tests, unsent))
}

fn place(at: usize, needs: &[Vec<usize>], is_placed: &mut [bool], order: &mut Vec<usize>) {
    if !std::mem::replace(&mut is_placed[at], true) {
        needs[at].iter().for_each(|&other| place(other, needs, is_placed, order));
        order.push(at);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_test_follows_what_it_depends_on_in_one_group() {
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..100 {
            let mut edges = Vec::from_iter((1..9).map(|at| (at, random.usize(..at * 3))));
            random.shuffle(&mut edges);
            let entry = |&(at, other): &(usize, usize)| {
                let depends = Vec::from_iter((other < at).then(|| other.to_string()));
                json!({ "name": at.to_string(), "command": ["x"], "properties": [{ "name": "DEPENDS", "value": depends }] })
            };
            let json = json!({ "tests": Vec::from_iter(edges.iter().map(entry)) }).to_string();
            let tests = listed(json.as_bytes()).unwrap().0;
            let find =
                |name: usize| tests.iter().position(|it| it.name == name.to_string()).unwrap();
            for &(at, other) in edges.iter().filter(|(at, other)| (1..*at).contains(other)) {
                assert!(
                    find(other) < find(at) && tests[find(other)].group == tests[find(at)].group
                );
            }
        }
    }

    #[test]
    fn any_name_and_verdict_come_back_from_a_line_of_ctest() {
        let mut random = fastrand::Rng::with_seed(17);
        let verdicts = [
            ("   Passed", Outcome::Passed),
            ("***Failed", Outcome::Failed),
            ("***Timeout", Outcome::Failed),
            ("***Not Run (Disabled)", Outcome::Skipped),
            ("***Not Run", Outcome::Failed),
            ("***Skipped", Outcome::Skipped),
        ];
        for _ in 0..300 {
            let name = String::from_iter(
                (0..random.usize(1..6))
                    .map(|_| ["a", ": b", "/0", ".x", " Passed!"][random.usize(..5)]),
            );
            let (word, outcome) = verdicts[random.usize(..verdicts.len())];
            let line = format!(
                " 1/12 Test  #3: {name} {}{word}    0.01 sec",
                ".".repeat(random.usize(2..9))
            );
            assert_eq!(result(&line), Some(TestRecord::new(&name, outcome)), "{line}");
            assert_eq!(result(&format!("      Start  3: {name}")), None);
        }
    }

    #[test]
    fn a_name_gets_its_longest_limit_and_stays_text() {
        let entry = |name, limit| json!({ "name": name, "properties": [{ "name": "TIMEOUT", "value": limit }] });
        let tests = [entry("a]=]${x}", 1.5), entry("a]=]${x}", 1.0), entry("endless", 0.0)];
        assert_eq!(
            stretching(json!({ "tests": tests }).to_string().as_bytes(), 10).unwrap(),
            "set_tests_properties([==[a]=]${x}]==] PROPERTIES TIMEOUT 15)\n"
        );
    }
}
