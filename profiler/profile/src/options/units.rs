//! Numbers with units. As in async-profiler, only a unit's first letter counts.

use std::time::Duration;

type Units = [(char, u64)];

const TIMES: &Units = &[('n', 1), ('u', 1_000), ('m', 1_000_000), ('s', 1_000_000_000)];
const SIZES: &Units = &[('b', 1), ('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)];
const DURATIONS: &Units = &[('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];

/// Large enough for any use, and small enough to add to a clock or pass as a `jlong`.
const MAX: u64 = 1 << 62;
const MAX_SECONDS: u64 = 100 * 365 * 86_400;

fn scaled(text: &str, units: &Units) -> Option<u64> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: u64 = text[..text.len() - unit.len()].parse().ok()?;
    if !unit.chars().all(|c| c.is_ascii_alphabetic()) {
        return None;
    }
    let scale = match unit.chars().next().map(|c| c.to_ascii_lowercase()) {
        Some(letter) => units.iter().find(|unit| unit.0 == letter)?.1,
        None => 1,
    };
    number.checked_mul(scale).filter(|&value| value <= MAX)
}

pub(super) fn nanos(text: &str) -> Result<u64, &'static str> {
    scaled(text, TIMES).ok_or("expected a whole number of ns, us, ms or s")
}

pub(super) fn bytes(text: &str) -> Result<u64, &'static str> {
    scaled(text, SIZES).ok_or("expected a whole number of bytes, k, m or g")
}

pub(super) fn interval(text: &str) -> Result<u64, &'static str> {
    (scaled(text, TIMES).or_else(|| scaled(text, SIZES)))
        .filter(|&value| value > 0)
        .ok_or("expected a whole number above 0, such as 5ms, 500us or 100k")
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    // `500ms` would otherwise be read as 500 minutes.
    let milliseconds = text.trim().to_ascii_lowercase().ends_with("ms");
    (scaled(text, DURATIONS).filter(|&seconds| !milliseconds && seconds <= MAX_SECONDS))
        .map(Duration::from_secs)
        .ok_or("expected a whole number of s, m (minutes), h or d")
}

pub(super) fn percent(text: &str) -> Result<f64, &'static str> {
    (text.trim().trim_end_matches('%').parse().ok())
        .filter(|value| (0.0..=100.0).contains(value))
        .ok_or("expected a percentage from 0 to 100")
}

/// With `k` for 1,024, as in `interval`.
pub(super) fn count(text: &str) -> Option<u64> {
    scaled(text, SIZES)
}

pub(super) fn required(value: Option<&str>) -> Result<&str, &'static str> {
    value.filter(|value| !value.is_empty()).ok_or("it needs a value")
}
