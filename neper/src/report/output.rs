//! Keys and values on stdout: a `key=value` line each, or one JSON object for a test.

use std::fmt::{self, Display};

use super::run::Run;
use super::{INTERFACE_VERSION, print};
use crate::os::clock::SECOND;
use crate::settings::Settings;

#[derive(Clone)]
pub enum Value {
    Switch(bool),
    /// Already formatted.
    Number(String),
    Text(String),
    List(Vec<f64>),
}

impl Value {
    pub fn decimal(value: f64, places: usize) -> Value {
        Value::Number(format!("{value:.places$}"))
    }

    pub fn seconds(nanoseconds: u64, places: u32) -> Value {
        Value::Number(Seconds(nanoseconds, places).to_string())
    }

    fn plain(&self) -> String {
        match self {
            Value::Switch(on) => u8::from(*on).to_string(),
            Value::Number(number) => number.clone(),
            // Harnesses split each line at `=` and expect two parts.
            Value::Text(text) => text.replace('=', "%3D").replace('\n', "%0A").replace('\r', "%0D"),
            Value::List(list) => list.iter().map(|item| format!("{item},")).collect(),
        }
    }

    fn json(&self) -> String {
        let escape = |character| match character {
            '"' | '\\' => format!("\\{character}"),
            '\0'..' ' => format!("\\u{:04x}", u32::from(character)),
            _ => character.to_string(),
        };
        match self {
            Value::Switch(on) => on.to_string(),
            Value::Number(number) => number.clone(),
            Value::Text(text) => format!("\"{}\"", text.chars().map(escape).collect::<String>()),
            Value::List(_) => format!("[{}]", self.plain().trim_end_matches(',')),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.to_owned())
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(number: $type) -> Value {
                Value::Number(number.to_string())
            }
        }
    )*};
}
whole_numbers!(i64, i128, u64, usize);

/// Nanoseconds as seconds with this many decimals. A float would lose the clock's last digits.
pub struct Seconds(pub u64, pub u32);

impl Display for Seconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (per_second, width) = (10u64.pow(self.1), self.1 as usize);
        let step = SECOND / per_second;
        let steps = (self.0 + step / 2) / step;
        write!(formatter, "{}.{:0width$}", steps / per_second, steps % per_second)
    }
}

/// A flag's value, for the start of a report.
pub struct Echo {
    pub key: String,
    pub value: Value,
    pub json_only: bool,
}

pub struct Output {
    flags: Vec<Echo>,
    /// The members of the JSON object so far, under `--json`.
    members: Option<Vec<String>>,
    silent: bool,
    /// The numbers of the latest report, if it is one of a series.
    run: Option<Run>,
}

impl Output {
    pub fn new(settings: &Settings, flags: Vec<Echo>) -> Output {
        Output {
            flags,
            members: settings.reporting.json.then(Vec::new),
            silent: false,
            run: settings.repeats.filter(|_| settings.client).map(|_| Run::default()),
        }
    }

    /// For the end whose report nobody reads.
    pub fn silent() -> Output {
        Output { flags: Vec::new(), members: None, silent: true, run: None }
    }

    pub fn is_json(&self) -> bool {
        self.members.is_some()
    }

    /// Starts a test's report with the version and the flags.
    pub fn begin(&mut self) {
        self.put("VERSION", INTERFACE_VERSION);
        let flags = std::mem::take(&mut self.flags);
        for flag in &flags {
            if self.is_json() || !flag.json_only {
                self.put(&flag.key, flag.value.clone());
            }
        }
        self.flags = flags;
    }

    pub fn put(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if let (Some(run), Value::Number(number)) = (&mut self.run, &value) {
            run.push(key, number);
        }
        match &mut self.members {
            Some(members) => members.push(format!("\"{key}\":{}", value.json())),
            None if self.silent => {}
            None => print(&format!("{key}={}", value.plain())),
        }
    }

    /// What has been put since the last call.
    pub fn take_run(&mut self) -> Run {
        self.run.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Ends a test's report. JSON includes the error, which otherwise is only on stderr.
    pub fn end(&mut self, error: Option<&str>) {
        if let Some(members) = &mut self.members {
            members.extend(error.map(|error| format!("\"error\":{}", Value::from(error).json())));
            print(&format!("{{{}}}", std::mem::take(members).join(",")));
        }
    }
}
