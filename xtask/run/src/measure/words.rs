//! A result in words, for the terminal and the reports alike.

use std::collections::BTreeSet;

use serde::Serialize;

use model::bench::{Change, Comparison, Record, metric};

pub const WHAT_A_COUNT_IS_NOT: &str = "A count is the size of the path that a program took in user space, and no speed. \
    It knows nothing of caches, branches or the kernel, it flatters vector code, and architectures do different amounts in one instruction.";
const MOST_FUNCTIONS: usize = 5;

#[derive(Serialize)]
pub struct Row {
    pub benchmark: String,
    pub target: String,
    pub metric: String,
    pub value: String,
    /// The interval, or what the kernel executed.
    pub detail: String,
    pub change: String,
    pub has_regressed: bool,
    /// The functions that grew, if it has regressed.
    pub growth: Vec<String>,
}

impl Row {
    pub fn of(comparison: &Comparison) -> Row {
        let (now, has_regressed) = (comparison.now, comparison.change == Change::Regressed);
        let percent = comparison.percent().map(|it| format!("{it:+.1}% ")).unwrap_or_default();
        let grown = comparison.growth().into_iter().filter(|_| has_regressed).take(MOST_FUNCTIONS);
        let (benchmark, target) = titles(now);
        Row {
            benchmark,
            target,
            metric: now.metric.clone(),
            value: amount(now.value, now),
            detail: match (now.interval, now.kernel_instructions) {
                (Some([low, high]), _) => format!("{} to {}", amount(low, now), amount(high, now)),
                (_, Some(kernel)) => format!("and {} in the kernel", scaled(kernel)),
                _ => String::new(),
            },
            change: match comparison.change {
                Change::Regressed => format!("{percent}REGRESSED"),
                Change::Improved => format!("{percent}improved"),
                Change::Same => format!("{percent}within the noise"),
                Change::New => "new".to_owned(),
                Change::Elsewhere => "not compared: another machine".to_owned(),
            },
            has_regressed,
            growth: grown
                .map(|it| format!("+{} {} ({})", scaled(it.instructions), it.name, it.file))
                .collect(),
        }
    }
}

/// The benchmark, and the target with any named CPU.
pub fn titles(record: &Record) -> (String, String) {
    let (name, cpu) = record.name.split_at(record.name.find('@').unwrap_or(record.name.len()));
    (format!("{} {name}", record.product), format!("{}{cpu}", record.target))
}

/// What must be said beside these results.
pub fn notes<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> Vec<String> {
    let machines =
        records.clone().filter_map(|it| Some((it.target.arch, it.machine.as_ref()?.describe())));
    let machines = BTreeSet::from_iter(machines)
        .into_iter()
        .map(|(arch, it)| format!("Timed on {arch}: {it}."));
    let mut notes = Vec::from_iter(machines);
    if !notes.is_empty() {
        notes.push("Each is the median of the repeats, with its 95% interval.".to_owned());
    }
    notes.extend(records.clone().any(|it| it.emulated).then(|| WHAT_A_COUNT_IS_NOT.to_owned()));
    notes
}

/// `value`, in the unit of `record`.
pub fn amount(value: f64, record: &Record) -> String {
    match record.metric.as_str() {
        metric::INSTRUCTIONS => {
            format!("{}{}", scaled(value), record.unit.trim_start_matches(metric::INSTRUCTIONS))
        }
        own if metric::ALL.contains(&own) => {
            let (number, prefix) = with_prefix(value);
            format!("{number} {prefix}{}", record.unit)
        }
        _ => format!("{} {}", digits(value), record.unit),
    }
}

fn scaled(value: f64) -> String {
    match with_prefix(value) {
        (number, prefix) if value >= 1000.0 => format!("{number} {prefix}"),
        _ => digits(value),
    }
}

fn with_prefix(value: f64) -> (String, &'static str) {
    const PREFIXES: [&str; 8] = ["n", "µ", "m", "", "k", "M", "G", "T"];
    let power =
        if value == 0.0 { 0 } else { (value.abs().log10() / 3.0).floor().clamp(-3.0, 4.0) as i32 };
    (digits(value / 1000f64.powi(power)), PREFIXES[(power + 3) as usize])
}

/// At least four significant ones.
fn digits(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) };
    format!("{value:.*}", decimals as usize)
}
