//! Whether a result differs from an earlier one by more than their noise.

use std::collections::BTreeMap;

use super::record::{Record, metric};
use super::settings::Better;

/// In percent. Counts repeat within the first. Times drift between runs by more than within one.
const COUNT_TOLERANCE: f64 = 0.5;
const HARDWARE_TOLERANCE: f64 = 10.0;
/// Less than this is the scheduler's noise, or the kernel's rounding.
const LEAST_SECONDS: f64 = 0.002;
const LEAST_BYTES: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Regressed,
    Improved,
    Same,
    /// The earlier results do not have it.
    New,
    /// They have it only from another machine.
    Elsewhere,
}

pub struct Comparison<'a> {
    pub now: &'a Record,
    pub before: Option<&'a Record>,
    pub change: Change,
}

/// What a function executes beyond what it did.
#[derive(Debug, PartialEq)]
pub struct Growth<'a> {
    pub name: &'a str,
    pub file: &'a str,
    pub instructions: f64,
}

impl<'a> Comparison<'a> {
    pub fn of(now: &'a Record, earlier: &'a [Record]) -> Comparison<'a> {
        let alike = || earlier.iter().filter(|it| it.is_like(now));
        let before =
            alike().find(|it| now.emulated || it.machine.is_some() && it.machine == now.machine);
        let change = match before {
            Some(before) => change(before, now),
            None if alike().next().is_some() => Change::Elsewhere,
            None => Change::New,
        };
        Comparison { now, before, change }
    }

    pub fn percent(&self) -> Option<f64> {
        let before = self.before?.value;
        (before != 0.0).then(|| (self.now.value - before) / before.abs() * 100.0)
    }

    /// The functions that account for at least a fiftieth of all growth, the largest first.
    pub fn growth(&self) -> Vec<Growth<'a>> {
        let mut by_function = BTreeMap::new();
        for (record, sign) in
            self.before.map(|before| [(before, -1.0), (self.now, 1.0)]).into_iter().flatten()
        {
            for it in &record.functions {
                *by_function.entry((&it.name, &it.file)).or_insert(0.0) += sign * it.instructions;
            }
        }
        let all: f64 = by_function.values().filter(|it| **it > 0.0).sum();
        let grown = by_function.into_iter().filter(|(_, it)| *it > all / 50.0);
        let mut grown = Vec::from_iter(grown.map(|((name, file), instructions)| Growth {
            name,
            file,
            instructions,
        }));
        grown.sort_by(|a, b| b.instructions.total_cmp(&a.instructions));
        grown
    }
}

fn change(before: &Record, now: &Record) -> Change {
    let usual = if now.emulated { COUNT_TOLERANCE } else { HARDWARE_TOLERANCE };
    let least = match (now.metric.as_str(), now.unit.as_str()) {
        (metric::TIME | metric::CPU_TIME, "s") => LEAST_SECONDS,
        (metric::PEAK_MEMORY, _) => LEAST_BYTES,
        _ => 0.0,
    };
    let noise = (before.value.abs() * now.tolerance.unwrap_or(usual) / 100.0).max(least);
    let [[old_low, old_high], [low, high]] =
        [before, now].map(|it| it.interval.unwrap_or([it.value; 2]));
    if (now.value - before.value).abs() <= noise || (low <= old_high && old_low <= high) {
        Change::Same
    } else if (now.value > before.value) == (now.better == Better::Lower) {
        Change::Regressed
    } else {
        Change::Improved
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Change::*;
    use super::*;

    fn record(more: Value) -> Record {
        let mut all = json!({
            "product": "tool", "target": "x64-gnu", "name": "sum", "runner": "native", "emulated": false,
            "metric": "time", "unit": "s", "value": 1.0, "machine": { "id": "one" },
        });
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        serde_json::from_value(all).unwrap()
    }

    #[test]
    fn a_change_must_pass_the_tolerance_and_both_intervals_on_one_machine() {
        let earlier = [record(json!({ "interval": [0.9, 1.3] }))];
        for (now, change) in [
            (json!({ "value": 1.5, "interval": [1.4, 1.6] }), Regressed),
            (json!({ "value": 1.5, "interval": [1.2, 1.6] }), Same),
            (json!({ "value": 1.5, "tolerance": 60 }), Same),
            (json!({ "value": 1.5, "better": "higher" }), Improved),
            (json!({ "value": 0.5, "better": "higher" }), Regressed),
            (json!({ "value": 9, "machine": { "id": "two" } }), Elsewhere),
            (json!({ "value": 9, "machine": { "id": "one", "governor": "powersave" } }), Elsewhere),
            (json!({ "value": 9, "name": "other" }), New),
        ] {
            assert_eq!(Comparison::of(&record(now.clone()), &earlier).change, change, "{now}");
        }
    }

    #[test]
    fn a_count_names_the_functions_that_grew() {
        let count = |sum: u32, parse: u32| {
            let functions = [("sum", sum), ("parse", parse)]
                .map(|(name, it)| json!({ "name": name, "file": "tool", "instructions": it }));
            record(
                json!({ "emulated": true, "metric": "instructions", "machine": null, "value": sum + parse, "functions": functions }),
            )
        };
        let earlier = [count(500, 500)];
        assert_eq!(Comparison::of(&count(504, 500), &earlier).change, Same);
        let now = count(490, 520);
        let comparison = Comparison::of(&now, &earlier);
        assert_eq!(comparison.change, Regressed);
        assert_eq!(
            comparison.growth(),
            [Growth { name: "parse", file: "tool", instructions: 20.0 }]
        );
    }
}
