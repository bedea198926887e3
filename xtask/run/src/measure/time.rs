//! Times a benchmark on hardware.

use anyhow::Result;

use model::bench::{Better, Interval, Record, metric};
use model::{Check, Runner};
use sys::files;

use super::trial::{Measured, Reading, Trial};
use crate::bench::Bench;
use crate::subject::Subject;

/// The first of the target's runners that is real hardware and can run `check`.
pub fn hardware_for(bench: Bench, check: &Check, subject: &Subject) -> Result<Measured<Runner>> {
    let (target, mut reasons) = (subject.target(), Vec::new());
    for runner in bench.runners.of(target).into_iter().filter(|it| !it.is_emulator()) {
        match bench.fleet.lacks(&runner, bench.tools, target, subject.cpu, &check.needs)? {
            Some(reason) => reasons.push(reason),
            None if bench.fleet.machine(&runner, bench.tools, subject.cpu)?.emulated => {
                reasons
                    .push("that machine is emulated, so its times would mean nothing".to_owned());
            }
            None => return Ok(Ok(runner)),
        }
    }
    Ok(Err(reasons.pop().unwrap_or_else(|| format!("no runner is {} hardware", target.arch))))
}

/// Gives a record for each metric.
pub fn time(bench: Bench, runner: &Runner, trial: &Trial) -> Result<Measured<Vec<Record>>> {
    let (method, words) = (trial.method, trial.words());
    let (job, mut readings) = (trial.job(&words)?, Vec::new());
    for _ in 0..method.warmup + method.repeats {
        match trial.run(&job, || bench.attempt(runner, &job))? {
            Ok(reading) => readings.push(reading),
            Err(reason) => return Ok(Err(reason)),
        }
        // A missing figure should not wait for the last repeat.
        for name in method.figures.keys().filter(|_| readings.len() == 1) {
            trial.figure(name, &readings[0].output)?;
        }
    }
    let readings = &readings[method.warmup as usize..];
    let machine = bench.fleet.machine(runner, bench.tools, trial.subject.cpu)?.hardware();
    let record = |metric: &str, unit: String, better, samples: Vec<f64>| {
        let Interval { low, median, high } = Interval::of(&samples);
        let record = trial.record(runner, metric, unit, median);
        Record {
            better,
            interval: Some([low, high]),
            samples,
            machine: Some(machine.clone()),
            ..record
        }
    };
    // A time is that of the whole program, which `only` says is not the work.
    let is_divided = method.only.is_empty();
    let seconds = || if is_divided { trial.unit_of_work("s") } else { "s".to_owned() };
    let work = |reading: &Reading| if is_divided { reading.work } else { 1.0 };
    let own = |metric, unit, of: &dyn Fn(&Reading) -> f64| {
        record(metric, unit, Better::Lower, readings.iter().map(of).collect())
    };
    let mut records = vec![
        own(metric::TIME, seconds(), &|it| it.seconds / work(it)),
        own(metric::CPU_TIME, seconds(), &|it| it.cpu_seconds / work(it)),
        own(metric::PEAK_MEMORY, "B".to_owned(), &|it| it.peak_bytes),
    ];
    for (name, figure) in &method.figures {
        let samples =
            readings.iter().map(|it| trial.figure(name, &it.output)).collect::<Result<_>>()?;
        records.push(record(name, figure.unit.clone(), figure.better, samples));
    }
    files::remove(&trial.slot.scratch())?;
    Ok(Ok(records))
}
