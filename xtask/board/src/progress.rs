//! Progress on standard error: bars on a terminal, and plain lines anywhere else.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use fs_err::File;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::terminal;

/// CI services end a job that stays silent for some minutes.
const HEARTBEAT: Duration = Duration::from_secs(60);

pub struct Progress {
    bars: MultiProgress,
    overall: ProgressBar,
    unchanged: AtomicUsize,
    started: Instant,
}

/// A step that is running.
pub struct Line<'a> {
    progress: &'a Progress,
    name: String,
    spinner: ProgressBar,
    _heartbeat: Option<mpsc::Sender<()>>,
}

#[derive(PartialEq)]
pub enum Ending {
    Done,
    Unchanged,
    Skipped(String),
    Failed,
}

impl Ending {
    pub fn of(worked: bool) -> Ending {
        if worked { Ending::Done } else { Ending::Unchanged }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .expect("the template is well formed")
        .progress_chars("=> ")
}

impl Progress {
    pub fn new(steps: usize) -> Progress {
        let bars = MultiProgress::new();
        let overall = bars.add(
            ProgressBar::new(steps as u64)
                .with_style(style("[{bar:40}] {pos}/{len} steps, {elapsed}")),
        );
        overall.enable_steady_tick(Duration::from_millis(500));
        Progress { bars, overall, unchanged: AtomicUsize::new(0), started: Instant::now() }
    }

    pub fn start(&self, name: String) -> Line<'_> {
        let spinner =
            ProgressBar::new_spinner().with_style(style("{spinner} {wide_msg} {elapsed}"));
        let spinner = self.bars.insert_before(&self.overall, spinner.with_message(name.clone()));
        if !self.bars.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(120));
        }
        let (step, started) = (name.clone(), Instant::now());
        let say = move || {
            terminal::write_line(&format!("running  {step} ({} s)", started.elapsed().as_secs()))
        };
        let _heartbeat = self.bars.is_hidden().then(|| repeat(HEARTBEAT, say));
        Line { progress: self, name, spinner, _heartbeat }
    }

    pub fn summarize(self) {
        let (steps, unchanged) = (self.overall.position(), self.unchanged.load(Ordering::Relaxed));
        self.print(format!(
            "{steps} step{} in {:.1} s, {unchanged} of them unchanged",
            if steps == 1 { "" } else { "s" },
            self.started.elapsed().as_secs_f64()
        ));
    }

    fn print(&self, line: String) {
        self.bars.suspend(|| terminal::write_line(&line));
    }
}

/// Calls `act` after each `period`, until the result is dropped.
fn repeat(period: Duration, act: impl Fn() + Send + 'static) -> mpsc::Sender<()> {
    let (alive, ended) = mpsc::channel();
    std::thread::spawn(move || {
        while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
            act();
        }
    });
    alive
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.overall.finish_and_clear();
    }
}

impl Line<'_> {
    pub fn announce(&self) {
        self.progress.print(format!("start    {}", self.name));
    }

    /// Prints the step's log, if it has one.
    pub fn show_log(&self, log: &Path) {
        let Ok(file) = File::open(log) else { return };
        self.progress.bars.suspend(|| {
            let _together = std::io::stderr().lock();
            terminal::write_line(&format!("log      {}", self.name));
            for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
                terminal::write_line(&format!("  | {}", String::from_utf8_lossy(&line)));
            }
        });
    }

    pub fn finish(self, ending: Ending) {
        let Line { progress, name, spinner, .. } = self;
        let seconds = spinner.elapsed().as_secs_f64();
        spinner.finish_and_clear();
        progress.bars.remove(&spinner);
        progress.overall.inc(1);
        match ending {
            Ending::Unchanged => drop(progress.unchanged.fetch_add(1, Ordering::Relaxed)),
            Ending::Done => progress.print(format!("done     {name} ({seconds:.1} s)")),
            Ending::Skipped(reason) => progress.print(format!("skipped  {name}: {reason}")),
            Ending::Failed => progress.print(format!("FAILED   {name} ({seconds:.1} s)")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heartbeat_goes_on_until_its_step_ends() {
        let (beat, beats) = mpsc::channel();
        let alive = repeat(Duration::from_millis(1), move || beat.send(()).unwrap());
        assert_eq!(beats.iter().take(3).count(), 3);
        drop(alive);
        let ends = || beats.recv_timeout(Duration::from_secs(60)).err();
        assert_eq!((0..10_000).find_map(|_| ends()), Some(RecvTimeoutError::Disconnected));
    }
}
