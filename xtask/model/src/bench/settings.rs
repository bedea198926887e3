//! A benchmark, as `matrix.toml` describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::Check;

#[derive(Clone, Debug)]
pub struct Benchmark {
    /// What runs, and how it must end.
    pub check: Check,
    pub method: Method,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Method {
    pub warmup: u32,
    pub repeats: u32,
    pub figures: BTreeMap<String, Figure>,
    /// The name of a printed number that times and counts are divided by.
    pub per: Option<String>,
    /// The files of the tarball whose instructions count. Empty stands for all code.
    pub only: Vec<PathBuf>,
    /// The change, in percent, that is still no regression.
    pub tolerance: Option<f64>,
}

/// A number that the program prints.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `unit` and `better`")]
pub struct Figure {
    /// Such as `MB/s`.
    pub unit: String,
    pub better: Better,
    /// The text before the number. By default the figure's name.
    pub after: Option<String>,
}

/// Which way a figure improves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    #[serde(alias = "Lower")]
    Lower,
    #[serde(alias = "Higher")]
    Higher,
}

impl Method {
    /// The last number that `output` gives for the figure `name`, as in `name=1.5` or `name: 1,500 MB`.
    pub fn read(&self, name: &str, output: &str) -> Result<f64, String> {
        let label = self.figures.get(name).and_then(|it| it.after.as_deref()).unwrap_or(name);
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let starts_a_word =
            |at: &usize| !(label.starts_with(is_word) && output[..*at].ends_with(is_word));
        let places = output.rmatch_indices(label).map(|(at, _)| at).filter(starts_a_word);
        let mut numbers = places.filter_map(|at| leading_number(&output[at + label.len()..]));
        numbers.next().ok_or_else(|| format!("it printed no number after `{label}`"))
    }
}

fn leading_number(text: &str) -> Option<f64> {
    const LONGEST: usize = 40;
    let text = text.trim_start_matches([' ', '\t', '=', ':', '"']);
    let is_part = |letter: &char| letter.is_ascii_digit() || ".,eE+-".contains(*letter);
    let written = String::from_iter(text.chars().take_while(is_part).take(LONGEST));
    // A comma is a separator of thousands only before three digits.
    let mut groups = written.split(',');
    let first = groups.next()?;
    let is_thousands = |group: &&str| {
        !first.contains('.') && group.bytes().take_while(u8::is_ascii_digit).count() == 3
    };
    let digits = String::from_iter([first].into_iter().chain(groups.take_while(is_thousands)));
    (1..=digits.len())
        .rev()
        .find_map(|end| digits[..end].parse().ok())
        .filter(|it: &f64| it.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> Option<f64> {
        let method = Method {
            warmup: 0,
            repeats: 0,
            figures: BTreeMap::new(),
            per: None,
            only: Vec::new(),
            tolerance: None,
        };
        method.read("rate", output).ok()
    }

    #[test]
    fn the_usual_spellings_are_read_and_the_last_one_counts() {
        for (output, number) in [
            ("rate=1.5", 1.5),
            ("rate: 1,234,567.5 MB/s\r\n", 1_234_567.5),
            ("{\"rate\": 12,\"other\": 3}", 12.0),
            ("rate 1\nrate 2e3.\nrate is final\nbitrate=9", 2000.0),
            ("rate=-4e", -4.0),
        ] {
            assert_eq!(read(output), Some(number), "{output}");
        }
        for output in ["", "rate=", "rate=nan", "rate=1e999", "rates=2", "rate\n3"] {
            assert_eq!(read(output), None, "{output}");
        }
    }

    #[test]
    fn any_number_comes_back_from_any_output() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let noise = String::from_iter(
                (0..8).map(|_| random.choice(["rate", "é", ",", "=", "1", "e", " "]).unwrap()),
            );
            let number = f64::from(random.i32(..)) / 1000.0;
            read(&noise);
            assert_eq!(read(&format!("{noise}\nrate={number} é")), Some(number));
        }
    }
}
