//! Trying again after faults that pass, such as a 502, a rate limit or a dropped connection.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow, bail};
use log::info;
use ureq::http::HeaderMap;

const TRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// An error that another try may not meet.
#[derive(Debug)]
pub struct Passing {
    text: String,
    pause: Pause,
}

#[derive(Debug, PartialEq)]
enum Pause {
    Short,
    /// A rate limit that did not say when it ends.
    Long,
    Asked(Duration),
}

impl Passing {
    pub fn error(text: String) -> anyhow::Error {
        Passing { text, pause: Pause::Short }.into()
    }
}

impl fmt::Display for Passing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Passing {}

/// The error for a reply that is no success, which is [`Passing`] if the server may recover.
pub fn refusal(status: u16, headers: &HeaderMap, text: String) -> anyhow::Error {
    match pause_after(status, headers, &text) {
        Some(pause) => Passing { text, pause }.into(),
        None => anyhow!(text),
    }
}

fn pause_after(status: u16, headers: &HeaderMap, text: &str) -> Option<Pause> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let asked = number("retry-after").map(Duration::from_secs);
    let reset = number("x-ratelimit-reset")
        .filter(|_| number("x-ratelimit-remaining") == Some(0))
        .map(|at| {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            Duration::from_secs(at).saturating_sub(now)
        });
    match (status, asked.or(reset)) {
        (403 | 429, Some(wait)) => Some(Pause::Asked(wait)),
        (429, None) => Some(Pause::Long),
        (403, None) if text.to_lowercase().contains("rate limit") => Some(Pause::Long),
        (408 | 500 | 502..=504, _) => Some(asked.map_or(Pause::Short, Pause::Asked)),
        _ => None,
    }
}

/// Calls `attempt` until it gives anything but a [`Passing`] error. Its argument says whether an
/// earlier try failed, which may have had its effect all the same.
pub fn retry<T>(mut attempt: impl FnMut(bool) -> Result<T>) -> Result<T> {
    let mut failures = 0;
    loop {
        let error = match attempt(failures > 0) {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let Some(passing) = error.downcast_ref::<Passing>() else {
            return Err(error);
        };
        let short = FIRST_PAUSE * 3u32.pow(failures);
        let wait = match passing.pause {
            Pause::Short => short,
            Pause::Long => (Duration::from_secs(60) * 2u32.pow(failures)).min(LONGEST_WAIT),
            Pause::Asked(wait) => wait.max(short),
        };
        failures += 1;
        if failures == TRIES {
            bail!(
                "{error:#}; gave up after {TRIES} tries, and running this again goes on from here"
            );
        }
        if wait > LONGEST_WAIT {
            bail!("{error:#}; run this again in {} minutes", wait.as_secs().div_ceil(60));
        }
        info!("{error:#}; trying again in {:.1} s", wait.as_secs_f64());
        std::thread::sleep(wait);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_follows_what_the_server_says() {
        let pause = |status, headers: &[(&str, &str)], text| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            pause_after(status, &headers, text)
        };
        let asked = |seconds| Some(Pause::Asked(Duration::from_secs(seconds)));
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")];
        assert_eq!(pause(403, &[("retry-after", "7"), spent[0], spent[1]], ""), asked(7));
        assert_eq!(pause(403, &spent, ""), asked(0));
        assert_eq!(pause(403, &[], "a secondary Rate Limit"), Some(Pause::Long));
        assert_eq!(pause(403, &[("x-ratelimit-remaining", "9"), spent[1]], "not accessible"), None);
        assert_eq!(pause(502, &[], ""), Some(Pause::Short));
        assert_eq!(pause(422, &[], ""), None);
    }
}
