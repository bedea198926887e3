//! `jfrconv`: converts JFR recordings and collapsed stacks into what viewers read.

mod args;
mod input;
mod jobs;
mod output;
mod time;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use args::{Args, Command};
use input::Loader;
use jobs::Job;
use tierone_profile::{write, write_diff, write_heat_map};

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        _ => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let version = option_env!("TIERONE_VERSION").unwrap_or(env!("CARGO_PKG_VERSION"));
    match args::parse()? {
        Command::Help => Ok(io::stdout().write_all(args::HELP.as_bytes())?),
        Command::Version => Ok(writeln!(io::stdout(), "Tierone jfrconv {version}")?),
        Command::Convert(args) => jobs::plan(&args)?.iter().try_for_each(|job| convert(job, &args)),
    }
}

fn convert(job: &Job, args: &Args) -> Result<()> {
    let started = Instant::now();
    let target = output::Target::create(&job.output)?;
    let mut loader = Loader::new(args, job);
    let (base, inputs) = job.inputs.split_at(usize::from(args.diff));
    let (base, profile) = (loader.load(base)?, loader.load(inputs)?);
    let (methods, output, timeline) = loader.finish();
    target.write(job.gzip, |out| match timeline {
        Some(timeline) => write_heat_map(&profile, timeline, &methods, &output, args.tree, out),
        None if args.diff => write_diff(&base, &profile, &methods, job.format, &output, out),
        None => write(&profile, &methods, job.format, &output, out),
    })?;
    if !output::is_stdout(&job.output) {
        let inputs: Vec<_> = job.inputs.iter().map(|path| path.to_string_lossy()).collect();
        let inputs = inputs.join(if args.diff { " vs " } else { " + " });
        let (output, seconds) = (job.output.display(), started.elapsed().as_secs_f64());
        // The file is what was asked for, so a closed stdout must not end the remaining jobs.
        let _ = writeln!(io::stdout(), "Converting {inputs} -> {output} # {seconds:.3} s");
    }
    Ok(())
}
