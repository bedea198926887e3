//! Bad usage or configuration, which exits 2 where a failed step exits 1.

use std::fmt;

#[derive(Debug)]
pub struct Mistake(pub String);

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mistake {}

/// Names the known word closest to `given`, or all of them when none is close.
pub fn suggest(given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let known: Vec<String> = known.into_iter().map(|word| word.as_ref().to_owned()).collect();
    let given: String = given.to_lowercase().chars().take(100).collect();
    let closest = known
        .iter()
        .map(|word| (strsim::jaro_winkler(&given, &word.to_lowercase()), word))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        None => "there are none".to_owned(),
        Some((likeness, word)) if likeness > 0.8 => format!("did you mean `{word}`?"),
        Some(_) => format!("choose from `{}`", known.join("`, `")),
    }
}
