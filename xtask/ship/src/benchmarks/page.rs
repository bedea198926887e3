//! One page of charts, with no script and nothing to fetch.

use minijinja::value::Serde;
use minijinja::{Value, context};

use model::bench::{Record, Results};
use run::measure::words;

use super::chart::Chart;
use crate::report::{html, template};

/// `values` are those of the table.
pub fn render(results: &Results, runs: &[Results], values: Value) -> String {
    let key = |it: &Record| (words::titles(it).0, it.emulated, it.metric.clone(), it.unit.clone());
    let mut groups: Vec<Vec<&Record>> = Vec::new();
    for record in &results.results {
        match groups.iter_mut().find(|group| key(group[0]) == key(record)) {
            Some(group) => group.push(record),
            None => groups.push(vec![record]),
        }
    }
    let charts = Vec::from_iter(groups.iter().map(|records| Chart::of(records, runs)));
    template::fill(
        include_str!("page.html"),
        html::escape,
        context! { charts => Serde(charts), ..values },
    )
}
