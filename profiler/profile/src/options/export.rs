//! The options of continuous profiling: `otlp=URL`, `service` and `period`.

use std::fmt;
use std::net::Ipv6Addr;
use std::time::Duration;

use super::{Events, Options, units};
use crate::Measure;

const DEFAULT_PERIOD: Duration = Duration::from_secs(10);
const LONGEST_PERIOD: Duration = Duration::from_secs(3600);
const PROFILES_PATH: &str = "/v1development/profiles";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Export {
    /// Without it, nothing is sent anywhere.
    pub endpoint: Option<Endpoint>,
    pub service: Option<String>,
    period: Option<Duration>,
}

impl Export {
    pub fn is_on(&self) -> bool {
        self.endpoint.is_some()
    }

    pub fn period(&self) -> Duration {
        self.period.unwrap_or(DEFAULT_PERIOD)
    }
}

impl Events {
    /// Each measure with what lies between two of its samples, or 0 where the event decides.
    pub fn intervals(&self) -> Vec<(Measure, u64)> {
        let nanos = |time: Duration| time.as_nanos() as u64;
        let interval = |measure: &Measure| match measure {
            Measure::Cpu => self.interval.or(Some(nanos(Self::DEFAULT_CPU_INTERVAL))),
            Measure::Count(_) | Measure::Calls(_) => self.interval,
            Measure::Wall => self.wall.map(nanos),
            Measure::Alloc => self.alloc,
            Measure::Lock => self.lock.map(nanos),
            Measure::NativeMemory => self.native_memory,
            Measure::NativeLock => self.native_lock.map(nanos),
            _ => None,
        };
        self.measures().iter().map(|it| (it.clone(), interval(it).unwrap_or(0))).collect()
    }
}

/// An `http` URL. No part of it holds a space or a control character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The host, which is in brackets for IPv6, a colon, and the port.
    pub address: String,
    pub path: String,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "http://{}{}", self.address, self.path)
    }
}

impl Endpoint {
    fn parse(url: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected the URL of an OTLP/HTTP receiver, as in http://HOST:4318";
        let (scheme, rest) = url.split_once("://").ok_or(EXPECTED)?;
        if scheme.eq_ignore_ascii_case("https") {
            return Err("https is not supported: send with http to an OpenTelemetry Collector \
                        on this machine, and let that forward with TLS");
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("a login is not supported: let an OpenTelemetry Collector add it");
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().unwrap_or(0)),
            _ => (authority, 80u16),
        };
        let in_name = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        let is_host = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(in_name),
        };
        let is_path = path.chars().all(|letter| letter.is_ascii_graphic() && letter != '#');
        if !(scheme.eq_ignore_ascii_case("http") && is_host && port != 0 && is_path) {
            return Err(EXPECTED);
        }
        let path = if path.len() <= 1 { PROFILES_PATH } else { path };
        Ok(Self { address: format!("{host}:{port}"), path: path.into() })
    }
}

/// Says whether this is one of these options. `otlp` without a value is a format.
pub(super) fn item(
    export: &mut Export,
    key: &str,
    value: Option<&str>,
    text: fn(Option<&str>) -> Result<String, &'static str>,
) -> Result<bool, &'static str> {
    match key {
        "otlp" if value.is_some() => export.endpoint = Some(Endpoint::parse(&text(value)?)?),
        "service" => export.service = Some(text(value)?),
        "period" => {
            let period = units::duration(units::required(value)?)?;
            if period.is_zero() || period > LONGEST_PERIOD {
                return Err("expected a period from 1s to 1h");
            }
            export.period = Some(period);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Refuses a start whose options do not go together.
pub(super) fn settle(options: &mut Options) -> Result<(), &'static str> {
    if !options.export.is_on() {
        return match options.export == Export::default() {
            true => Ok(()),
            false => Err("service and period need a collector to send to: give otlp its URL"),
        };
    }
    // Nothing that is sent says when memory was freed.
    options.events.no_free |= options.events.native_memory.is_some();
    if options.format.is_some() || options.repeat.is_some() {
        Err(
            "Profiles go to a collector or to a file: leave out the URL, or the file, format and loop",
        )
    } else if options.events.live {
        Err("live, which all includes, is known only at the end and cannot be sent: use alloc")
    } else if options.rate_limits.iter().any(Option::is_some) {
        Err("ratelimit would falsify the totals that are sent: use a longer interval")
    } else {
        Ok(())
    }
}
