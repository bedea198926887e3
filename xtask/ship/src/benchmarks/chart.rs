//! The geometry of one metric's two charts. Lengths are percentages, and both axes start at zero.

use serde::Serialize;

use model::bench::{Record, Results};
use run::measure::words;

/// More would not fit between the chart's edges.
const MOST_RUNS: usize = 200;

#[derive(Serialize)]
pub struct Chart {
    benchmark: String,
    metric: String,
    better: model::bench::Better,
    /// One for each target, CPU and machine.
    series: Vec<Series>,
    /// The top of the chart over time, and its first and last day. Absent with only one run.
    axes: Option<[String; 3]>,
}

#[derive(Serialize)]
struct Series {
    label: String,
    place: String,
    value: String,
    bar: f64,
    interval: Option<[f64; 2]>,
    /// A line ends where the machine changes, as times from two are not to be compared.
    lines: Vec<Vec<Point>>,
}

#[derive(Serialize)]
struct Point {
    x: f64,
    y: f64,
    title: String,
}

impl Chart {
    /// `records` are of one benchmark and metric, and `runs` are the history.
    pub fn of(records: &[&Record], runs: &[Results]) -> Chart {
        let runs = Vec::from_iter(
            runs.iter().filter(|run| records.iter().any(|it| earlier(run, it).is_some())),
        );
        let runs = &runs[runs.len().saturating_sub(MOST_RUNS)..];
        let most = |values: &mut dyn Iterator<Item = f64>| values.fold(f64::MIN_POSITIVE, f64::max);
        let widest = most(&mut records.iter().map(|it| it.interval.map_or(it.value, |it| it[1])));
        let highest = most(
            &mut runs
                .iter()
                .flat_map(|run| records.iter().filter_map(|it| Some(earlier(run, it)?.value))),
        );
        let series = |record: &&Record| {
            let found = runs
                .iter()
                .enumerate()
                .filter_map(|(index, run)| Some((index, *run, earlier(run, record)?)));
            let point = |&(index, run, it): &(usize, &Results, &Record)| Point {
                x: percent(index as f64, runs.len().saturating_sub(1).max(1) as f64),
                y: 100.0 - percent(it.value, highest),
                title: format!(
                    "{} {:.10}: {}",
                    day(run),
                    run.commit.as_deref().unwrap_or_default(),
                    words::amount(it.value, it)
                ),
            };
            let found = Vec::from_iter(found);
            Series {
                label: words::titles(record).1,
                place: record
                    .machine
                    .as_ref()
                    .map(|it| it.cpu.clone())
                    .or(record.cpu.clone())
                    .unwrap_or_default(),
                value: words::amount(record.value, record),
                bar: percent(record.value, widest),
                interval: record.interval.map(|ends| ends.map(|it| percent(it, widest))),
                lines: found
                    .chunk_by(|a, b| a.2.machine == b.2.machine)
                    .map(|it| it.iter().map(point).collect())
                    .collect(),
            }
        };
        Chart {
            benchmark: words::titles(records[0]).0,
            metric: records[0].metric.clone(),
            better: records[0].better,
            series: records.iter().map(series).collect(),
            axes: match runs {
                [first, .., last] => {
                    Some([words::amount(highest, records[0]), day(first), day(last)])
                }
                _ => None,
            },
        }
    }
}

fn earlier<'a>(run: &'a Results, record: &Record) -> Option<&'a Record> {
    let alike = run.results.iter().filter(|it| it.is_like(record));
    alike.min_by_key(|it| it.machine != record.machine)
}

fn percent(value: f64, whole: f64) -> f64 {
    ((value / whole).clamp(0.0, 1.0) * 1e4).round() / 100.0
}

fn day(run: &Results) -> String {
    let time = jiff::Timestamp::from_second(run.measured as i64).unwrap_or_default();
    time.strftime("%F").to_string()
}
