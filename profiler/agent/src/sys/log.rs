//! Messages for the user: in the file that `log=` names, or else on the JVM's standard error.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use tierone_profile::options::{FilePattern, LogLevel};

use crate::sys::lock;

#[derive(Clone)]
pub(crate) struct Log {
    sink: Sink,
    level: LogLevel,
}

#[derive(Clone)]
enum Sink {
    Default,
    Stdout,
    Stderr,
    File(PathBuf),
}

static SELECTED: Mutex<Log> = Mutex::new(Log { sink: Sink::Default, level: LogLevel::Info });

impl Log {
    pub fn create(file: Option<&FilePattern>, level: LogLevel) -> Self {
        let sink = match file {
            None => Sink::Default,
            Some(file) if file.as_str() == "stdout" => Sink::Stdout,
            Some(file) if file.as_str() == "stderr" => Sink::Stderr,
            Some(file) => Sink::File(file.expand(0)),
        };
        if let Sink::File(path) = &sink
            && let Err(error) = File::options().append(true).create(true).open(path)
        {
            let path = path.display();
            let _ = writeln!(io::stderr(), "[WARN] Could not open log file {path}: {error}");
        }
        Self { sink, level }
    }

    /// Sends later messages here.
    pub fn select(&self) {
        *lock(&SELECTED) = self.clone();
    }

    pub fn selected() -> Self {
        lock(&SELECTED).clone()
    }
}

impl Sink {
    /// The file is opened anew each time: `asprof` deletes its log when its command ends, and
    /// what a running profile has to say after that should still be seen.
    fn write(&self, text: &[u8]) {
        // There is nowhere left to report a failure.
        let _ = match self {
            Self::Stdout => io::stdout().write_all(text).and_then(|()| io::stdout().flush()),
            Self::Default | Self::Stderr => io::stderr().write_all(text),
            Self::File(path) => (OpenOptions::new().append(true).open(path))
                .and_then(|mut file| file.write_all(text))
                .or_else(|_| io::stderr().write_all(text)),
        };
    }
}

/// Shows a command's result that has no file to go to.
pub(crate) fn reply(text: &[u8]) {
    match Log::selected().sink {
        Sink::Default => Sink::Stdout.write(text),
        sink => sink.write(text),
    }
}

pub(crate) fn info(message: &str) {
    write(LogLevel::Info, "INFO", message);
}

/// For what is not worth a line in the application's own output.
pub(crate) fn aside(message: &str) {
    if !matches!(Log::selected().sink, Sink::Default) {
        info(message);
    }
}

pub(crate) fn warn(message: &str) {
    write(LogLevel::Warn, "WARN", message);
}

pub(crate) fn error(message: &str) {
    write(LogLevel::Error, "ERROR", message);
}

fn write(level: LogLevel, label: &str, message: &str) {
    let log = Log::selected();
    if level >= log.level {
        log.sink.write(format!("[{label}] {message}\n").as_bytes());
    }
}
