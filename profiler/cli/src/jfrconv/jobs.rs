//! Decides which inputs make which output, in which format, before anything is read.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tierone_profile::Format;

use crate::args::Args;
use crate::output::is_stdout;

pub struct Job {
    pub inputs: Vec<PathBuf>,
    pub output: PathBuf,
    pub format: Format,
    pub gzip: bool,
    /// If so, `format` is the view that it opens on.
    pub heat_map: bool,
}

pub fn plan(args: &Args) -> Result<Vec<Job>> {
    let fewest = if args.diff { 2 } else { 1 };
    let (inputs, output) = match args.files.split_last() {
        Some((last, inputs)) if inputs.len() >= fewest => (inputs, last.as_path()),
        _ => (args.files.as_slice(), Path::new(".")),
    };
    ensure!(
        !args.diff || inputs.len() == 2,
        "--diff takes two inputs: the baseline, then the new profile"
    );
    let name = args.format.clone().unwrap_or_else(|| format_name(output));
    let (format, gzip) = format(&name, args.tree)?;
    let heat_map = name.eq_ignore_ascii_case("heatmap");
    ensure!(
        !heat_map || !args.diff,
        "--diff writes html or collapsed. A heat map compares ranges of one recording by itself"
    );
    ensure!(!heat_map || args.grain.is_none(), "A heat map keeps every sample. Leave out --grain");
    ensure!(
        !args.diff || !matches!(format, Format::Pprof | Format::Otlp),
        "--diff writes html or collapsed"
    );

    let job =
        |inputs: &[PathBuf], output| Job { inputs: inputs.into(), output, format, gzip, heat_map };
    let in_folder = |inputs: &[PathBuf]| {
        let stem = inputs[inputs.len() - 1].file_stem().unwrap_or_default().to_string_lossy();
        let middle = if args.diff { ".diff" } else { "" };
        let extension =
            if matches!(format, Format::FlameGraph | Format::Tree) { "html" } else { &name };
        job(inputs, output.join(format!("{stem}{middle}.{extension}")))
    };
    let jobs: Vec<_> = match output.is_dir() {
        true => inputs.chunks(fewest).map(in_folder).collect(),
        false => vec![job(inputs, output.into())],
    };
    check_nothing_is_lost(&jobs, inputs)?;
    Ok(jobs)
}

fn format_name(output: &Path) -> String {
    match output.extension().filter(|_| !output.is_dir()) {
        Some(extension) => extension.to_string_lossy().into_owned(),
        None if is_stdout(output) => "collapsed".into(),
        None => "html".into(),
    }
}

/// The format, and whether it is compressed.
fn format(name: &str, tree: bool) -> Result<(Format, bool)> {
    let name = name.to_ascii_lowercase();
    let format = match name.as_str() {
        "html" | "htm" | "flamegraph" | "heatmap" if !tree => Format::FlameGraph,
        "html" | "htm" | "flamegraph" | "heatmap" | "tree" => Format::Tree,
        "collapsed" | "folded" | "txt" | "csv" => Format::Collapsed,
        "pprof" | "pb" | "pb.gz" | "pprof.gz" | "gz" => Format::Pprof,
        "otlp" => Format::Otlp,
        _ => bail!(
            "Unknown output format '{name}'. The last name is the output: end it in .html, \
             .collapsed, .pprof, .pb.gz or .otlp, name a folder, or use -o"
        ),
    };
    Ok((format, name.ends_with("gz")))
}

fn check_nothing_is_lost(jobs: &[Job], inputs: &[PathBuf]) -> Result<()> {
    let identity = |path: &PathBuf| {
        let file = fs::metadata(path).ok().filter(|found| found.is_file())?;
        Some((file.dev(), file.ino()))
    };
    let inputs: Vec<_> = inputs.iter().filter_map(identity).collect();
    for (index, job) in jobs.iter().enumerate() {
        let name = job.output.display();
        // `jfrconv -o html *.jfr` makes the last recording the output.
        let is_recording = Format::from_extension(&name.to_string()) == Some(Format::Jfr);
        ensure!(
            !is_recording && identity(&job.output).is_none_or(|file| !inputs.contains(&file)),
            "The output {name} is an input or a recording. Put another file or a folder last"
        );
        ensure!(
            jobs[..index].iter().all(|earlier| earlier.output != job.output),
            "Two inputs would both be written to {name}. Convert them separately"
        );
    }
    Ok(())
}
