//! The words of CMake's language.

use crate::system::draft;

/// Each command's name and words, without their quotes. Inner brackets are words of their own.
pub fn commands(text: &str) -> Vec<(&str, Vec<&str>)> {
    let token =
        draft::pattern(r##"(?s)#\[=*\[.*?\]=*\]|#[^\n]*|"(?:\\.|[^"\\])*"|[()]|[^\s()#"]+"##);
    let (mut all, mut name, mut depth) = (Vec::<(&str, Vec<&str>)>::new(), "", 0_usize);
    for word in token.find_iter(text).map(|it| it.as_str()).filter(|it| !it.starts_with('#')) {
        depth = depth.saturating_sub(usize::from(word == ")"));
        match all.last_mut() {
            Some((_, words)) if depth > 0 => words.push(word.trim_matches('"')),
            _ if word == "(" => all.push((name, Vec::new())),
            _ => name = word,
        }
        depth += usize::from(word == "(");
    }
    all
}

pub fn constant(word: &str) -> Option<bool> {
    match word.to_uppercase().as_str() {
        "ON" | "TRUE" | "YES" | "1" => Some(true),
        "OFF" | "FALSE" | "NO" | "0" | "" => Some(false),
        _ => None,
    }
}

/// An argument that CMake takes as it stands.
pub fn quoted(text: &str) -> String {
    let fence = "=".repeat(text.matches('=').count() + 1);
    format!("[{fence}[{text}]{fence}]")
}
