//! The results as text.

use model::bench::Comparison;
use run::measure::words::{self, Row};
use sys::text;

pub fn text(comparisons: &[Comparison], is_comparing: bool) -> String {
    let rows = Vec::from_iter(comparisons.iter().map(Row::of));
    let cells = |row: &Row| {
        let change = is_comparing.then_some(&row.change);
        let all = [&row.benchmark, &row.target, &row.metric, &row.value, &row.detail];
        all.into_iter().chain(change).cloned().collect()
    };
    let mut text = text::table(&Vec::from_iter(rows.iter().map(cells)));
    for row in rows.iter().filter(|row| !row.growth.is_empty()) {
        text += &format!(
            "\n{} on {} grew in:\n  {}\n",
            row.benchmark,
            row.target,
            row.growth.join("\n  ")
        );
    }
    format!("{text}\n{}\n", words::notes(comparisons.iter().map(|it| it.now)).join("\n"))
}
