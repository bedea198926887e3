//! Flag values. A value is taken whole or refused, never cut short at its first odd character.

use anyhow::{Context, Result, bail, ensure};

use crate::os::clock::{MILLISECOND, SECOND};
use crate::units::Unit;

#[derive(Clone, Copy)]
pub enum Kind {
    Switch,
    /// Decimal or hexadecimal, between two inclusive bounds.
    Integer(i64, i64),
    /// Decimal, hexadecimal or octal, as C's `strtoul` reads it.
    Unsigned,
    /// A time whose bare number means nanoseconds.
    Nanoseconds,
    /// A time whose bare number means seconds.
    Seconds,
    /// Like `Seconds`, but echoed in seconds.
    Interval,
    Rate,
    /// From 0 to 100, kept in millionths of the whole.
    Percent,
    Percentiles,
    /// Any text; help shows the placeholder.
    Text(&'static str),
    /// A path that must be attached to its flag; the flag alone means this one.
    OptionalPath(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Switch(bool),
    Number(i128),
    Interval(u64),
    Text(String),
    Percentiles(Vec<f64>),
}

/// Keeps sums of times far from overflow.
const LONGEST_TIME: u64 = i32::MAX as u64 * SECOND;

impl Kind {
    pub fn parse(self, text: &str) -> Result<Setting> {
        Ok(match self {
            Kind::Switch => Setting::Switch(!text.is_empty()),
            Kind::Integer(least, most) => {
                let value = integer(text)?;
                ensure!(value >= least.into(), "the least is {least}");
                ensure!(value <= most.into(), "the most is {most}");
                Setting::Number(value)
            }
            Kind::Unsigned => Setting::Number(
                unsigned(text).context("expected a whole number, 0 or more")?.into(),
            ),
            Kind::Nanoseconds => Setting::Number(time(text, 1)?.into()),
            Kind::Seconds => Setting::Number(time(text, SECOND)?.into()),
            Kind::Interval => Setting::Interval(time(text, SECOND)?),
            Kind::Rate => Setting::Number(rate(text)?.into()),
            Kind::Percent => Setting::Number(millionths(text)?),
            Kind::Percentiles => Setting::Percentiles(percentiles(text)?),
            Kind::Text(_) | Kind::OptionalPath(_) => Setting::Text(text.to_owned()),
        })
    }

    /// What follows the flag's name in help.
    pub fn placeholder(self) -> String {
        match self {
            Kind::Switch => String::new(),
            Kind::Integer(..) | Kind::Unsigned => " N".into(),
            Kind::Nanoseconds => " NS".into(),
            Kind::Seconds | Kind::Interval => " SECS".into(),
            Kind::Rate => " RATE".into(),
            Kind::Percent => " PERCENT".into(),
            Kind::Percentiles => " LIST".into(),
            Kind::Text(placeholder) => format!(" {placeholder}"),
            Kind::OptionalPath(_) => "[=FILE]".into(),
        }
    }
}

fn integer(text: &str) -> Result<i128> {
    let text = text.trim();
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .ok()
    .context("expected a whole number without a unit")
}

fn unsigned(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    match (text.strip_prefix("0x"), text.starts_with('0')) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, true) => u64::from_str_radix(&text, 8).ok(),
        (None, false) => text.parse().ok(),
    }
}

/// Splits `1.5e3ms` into 1500 and `ms`.
fn quantity(text: &str) -> Result<(f64, &str)> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '/');
    match number.trim_end().parse::<f64>() {
        Ok(value) if value.is_finite() && value >= 0.0 => Ok((value, &text[number.len()..])),
        _ => bail!("expected a number, 0 or more"),
    }
}

fn time(text: &str, bare_unit: u64) -> Result<u64> {
    let nanoseconds = match unsigned(text) {
        Some(whole) if bare_unit == 1 => whole,
        _ => {
            let (value, suffix) = quantity(text)?;
            let unit = match suffix {
                "" => bare_unit,
                "ns" => 1,
                "us" => 1000,
                "ms" => MILLISECOND,
                "s" => SECOND,
                _ => bail!("unknown unit `{suffix}`: use ns, us, ms or s"),
            };
            (value * unit as f64).round() as u64
        }
    };
    ensure!(nanoseconds <= LONGEST_TIME, "the most is {}s", LONGEST_TIME / SECOND);
    Ok(nanoseconds)
}

/// Bytes per second.
fn rate(text: &str) -> Result<u64> {
    let (value, suffix) = quantity(text)?;
    let stem = suffix.strip_suffix("/s").or(suffix.strip_suffix("ps")).unwrap_or(suffix);
    let name = match stem.replace("bits", "b").replace("bit", "b").as_str() {
        "" => "B".to_owned(),
        "kb" => "Kb".to_owned(),
        "mb" => "Mb".to_owned(),
        "gb" => "Gb".to_owned(),
        "kB" => "KB".to_owned(),
        name => name.to_owned(),
    };
    let unit = Unit::named(&name)
        .with_context(|| format!("unknown unit `{suffix}`: use one such as Mb, Gb, MB or MiB"))?;
    let bytes = value * unit.bits / 8.0;
    ensure!(value == 0.0 || bytes >= 1.0, "the least is one byte a second");
    ensure!(bytes < u64::MAX as f64, "that does not fit in 64 bits");
    Ok(bytes as u64)
}

fn millionths(text: &str) -> Result<i128> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(percent) if percent == 0.0 || (0.001..=100.0).contains(&percent) => {
            Ok((percent * 1e4).round() as i128)
        }
        _ => bail!("expected a percentage from 0.001 to 100"),
    }
}

fn percentiles(text: &str) -> Result<Vec<f64>> {
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    items
        .map(|item| match item.parse::<f64>() {
            Ok(999.0) => Ok(99.9),
            Ok(9999.0) => Ok(99.99),
            Ok(value) if (0.0..=100.0).contains(&value) => Ok(value.abs()),
            _ => bail!("`{item}` is not a percentile from 0 to 100"),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_use_their_whole_unit() {
        for (text, bytes) in [
            ("1000", 1000),
            ("1e6", 1_000_000),
            ("80Mb", 10_000_000),
            ("80Mbit/s", 10_000_000),
            ("80mbps", 10_000_000),
            ("80m", 10_000_000),
            ("80MB", 80_000_000),
            ("80M", 80 << 20),
            ("80MiB", 80 << 20),
            ("1.5k", 187),
        ] {
            assert_eq!(rate(text).unwrap(), bytes, "{text}");
        }
        for text in ["", "-1", "80x", "80Mx", "nan", "inf", "1b", "1e30"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_take_units_and_c_radixes() {
        for (text, bare_unit, expected) in [
            ("10", 1, 10),
            ("0x10", 1, 16),
            ("010", 1, 8),
            ("10ms", 1, 10 * MILLISECOND),
            ("1.5us", 1, 1500),
            ("0.25", SECOND, 250 * MILLISECOND),
            ("010", SECOND, 10 * SECOND),
        ] {
            assert_eq!(time(text, bare_unit).unwrap(), expected, "{text}");
        }
        for text in ["", "1m", "-1", "ms", "1e30s"] {
            assert!(time(text, 1).is_err(), "{text}");
        }
    }

    #[test]
    fn arbitrary_text_is_refused_or_within_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "0019.,-+exmsMbi/ é".chars().collect();
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..7)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            if let Ok(Setting::Number(value)) = Kind::Integer(1, 99).parse(&text) {
                assert!((1..=99).contains(&value), "{text}");
            }
            assert!(time(&text, SECOND).unwrap_or(0) <= LONGEST_TIME, "{text}");
            assert!(rate(&text).unwrap_or(0) < u64::MAX, "{text}");
            assert!(
                percentiles(&text).unwrap_or_default().iter().all(|p| (0.0..=100.0).contains(p)),
                "{text}"
            );
        }
    }
}
