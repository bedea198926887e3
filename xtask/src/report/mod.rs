//! What people read: progress, the grid of results, and `report.html`.

pub mod grid;
pub mod html;
pub mod junit;
pub mod progress;
pub mod summary;
mod template;

use std::io::Write;

/// Writes a result to standard output. A reader that has left, such as `head`, is no error.
pub fn print(text: impl AsRef<str>) {
    let _ = std::io::stdout().write_all(text.as_ref().as_bytes());
}

/// What the user types to run this program.
pub fn own_name() -> &'static str {
    let run_by_cargo =
        std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME"));
    if run_by_cargo { "cargo xtask" } else { "tierone" }
}

/// Lines up rows of cells in columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(text, &width)| format!("{text:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
