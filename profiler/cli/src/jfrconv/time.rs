//! The values of `--from`, `--to` and `--latency`.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tierone_profile::jfr::Moment;
use tierone_profile::options::LocalTime;

/// A count of milliseconds from here on (July 2017) is a date rather than an offset.
const EARLIEST_DATE: i64 = 1_500_000_000_000;

/// `None` for 0, which sets no limit.
pub fn parse(text: &str) -> Result<Option<Moment>> {
    let Ok(millis) = text.parse::<i64>() else {
        let moment = local(text).map(Moment::SinceEpoch);
        return moment.map(Some).with_context(|| {
            format!("'{text}' is not milliseconds, hh:mm:ss or yyyy-MM-ddThh:mm:ss")
        });
    };
    let span = Duration::from_millis(millis.unsigned_abs());
    Ok(match millis {
        0 => None,
        ..0 => Some(Moment::BeforeEnd(span)),
        1..EARLIEST_DATE => Some(Moment::AfterStart(span)),
        EARLIEST_DATE.. => Some(Moment::SinceEpoch(span)),
    })
}

/// Without a unit, milliseconds.
pub fn latency(text: &str) -> Result<Duration> {
    let units = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("", 1e6)];
    (units.iter())
        .find_map(|(unit, nanos)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * nanos))
        .filter(|nanos| (0.0..f64::INFINITY).contains(nanos))
        .map(|nanos| Duration::from_nanos(nanos.round() as u64))
        .with_context(|| format!("'{text}' is not milliseconds, or a number with ns, us, ms or s"))
}

fn local(text: &str) -> Option<Duration> {
    let numbers = |text: &str, separator| -> Option<Vec<u32>> {
        text.split(separator).map(|part: &str| part.parse().ok()).collect()
    };
    let mut time = LocalTime::of(SystemTime::now());
    let mut clock = text;
    if let Some((date, rest)) = text.split_once(['T', ' ']) {
        let [year @ 1970..=9999, month @ 1..=12, day @ 1..=31] = numbers(date, '-')?[..] else {
            return None;
        };
        (time.year, time.month, time.day, clock) = (year as i32, month, day, rest);
    }
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    (time.hour, time.minute, time.second) = match numbers(clock, ':')?[..] {
        [hour @ ..24, minute @ ..60] => (hour, minute, 0),
        [hour @ ..24, minute @ ..60, second @ ..60] => (hour, minute, second),
        _ => return None,
    };
    let fraction = format!("0.{fraction}").parse().ok().filter(|part| *part < 1.0)?;
    Some(time.since_epoch()? + Duration::from_secs_f64(fraction))
}
