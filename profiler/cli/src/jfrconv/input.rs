//! Reads inputs, each by what it holds rather than by its name.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tierone_profile::jfr::{self, Query, Selection, Summary};
use tierone_profile::{
    Counter, Format, Measure, Methods, Output, Profile, Timeline, classify, coarsen, is_page,
    read_collapsed, read_page,
};

use crate::args::{Args, SELECTIONS};
use crate::jobs::Job;

pub struct Loader {
    query: Query,
    output: Output,
    methods: Methods,
    format: Format,
    classify: bool,
    grain: Option<f64>,
    /// Only for a heat map.
    timeline: Option<Timeline>,
}

impl Loader {
    pub fn new(args: &Args, job: &Job) -> Self {
        let format = job.format;
        let (mut query, output) = (args.query.clone(), args.output.clone());
        let has_fields = matches!(format, Format::Pprof | Format::Otlp);
        query.lines = output.style.lines || has_fields;
        query.bci = output.style.bci;
        query.threads |= format == Format::Otlp;
        let methods = Methods::default();
        let timeline = job.heat_map.then(|| Timeline::new(output.counter));
        Self {
            query,
            output,
            methods,
            format,
            classify: args.classify,
            grain: args.grain,
            timeline,
        }
    }

    /// The sum of `inputs`.
    pub fn load(&mut self, inputs: &[PathBuf]) -> Result<Profile> {
        let mut profile = Profile::new(Measure::Unknown);
        for path in inputs {
            (self.add(path, &mut profile))
                .with_context(|| format!("Cannot read {}", path.display()))?;
        }
        if self.classify {
            classify(&mut profile, &mut self.methods);
        }
        if let Some(grain) = self.grain {
            coarsen(&mut profile, grain);
        }
        Ok(profile)
    }

    /// The methods of all that was loaded, the settings as those inputs need them, and the times.
    pub fn finish(self) -> (Methods, Output, Option<Timeline>) {
        (self.methods, self.output, self.timeline)
    }

    fn add(&mut self, path: &Path, profile: &mut Profile) -> Result<()> {
        let file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
        let mut reader = BufReader::with_capacity(1 << 16, file);
        let start = reader.fill_buf()?;
        let named_jfr = Format::from_extension(&path.to_string_lossy()) == Some(Format::Jfr);
        match start {
            [0x1f, 0x8b, ..] => bail!("it is compressed. Unpack it with gunzip first"),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16. Save it as UTF-8"),
            _ if is_page(start) => {
                self.check_needs_no_events(path)?;
                self.add_page(reader, profile)?;
            }
            [] if named_jfr => bail!("it is empty"),
            _ if named_jfr || jfr::is_recording(start) => {
                let summary = self.add_recording(reader, profile)?;
                warn(path, &summary, profile, &self.query);
            }
            _ => {
                self.check_needs_no_events(path)?;
                let annotated = read_collapsed(reader, &mut self.methods, profile)?;
                ensure!(
                    annotated || !self.classify,
                    "--classify needs to know how frames ran. Give a recording, or profile with `ann`"
                );
                self.output.style.annotate |= annotated;
                self.output.counter = Counter::Samples;
            }
        }
        Ok(())
    }

    /// For an input that holds only sums.
    fn check_needs_no_events(&self, path: &Path) -> Result<()> {
        let query = &self.query;
        ensure!(
            query.latency.is_none()
                && query.tag.is_none()
                && query.trace_id.is_none()
                && self.timeline.is_none(),
            "it has no events, which --latency, --tag, --trace-id and a heat map need. Give a JFR recording"
        );
        if query.from.or(query.to).is_some()
            || !query.states.is_empty()
            || query.selection != Selection::Samples
        {
            let path = path.display();
            eprintln!(
                "[WARN] {path} is no recording, so events, states and times are not filtered"
            );
        }
        Ok(())
    }

    fn add_page(&mut self, mut reader: impl Read, profile: &mut Profile) -> Result<()> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        let page = read_page(&String::from_utf8_lossy(&bytes), &mut self.methods, profile)?;
        self.output.flame_graph.title.get_or_insert(page.title);
        self.output.style.annotate = true;
        self.output.counter = Counter::Samples;
        // Only the unit is known, and the other formats would name the measure too.
        if let (Some(measure), Format::FlameGraph | Format::Tree) = (page.measure, self.format) {
            (profile.measure, self.output.counter) = (measure, Counter::Total);
        }
        Ok(())
    }

    fn add_recording(
        &mut self,
        mut reader: BufReader<File>,
        profile: &mut Profile,
    ) -> Result<Summary> {
        let Self { query, methods, timeline, .. } = self;
        let summary = if reader.stream_position().is_ok() {
            jfr::read_timed(reader.into_inner(), query, methods, profile, timeline.as_mut())?
        } else {
            // A chunk's constants follow its events, and a pipe cannot go back.
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes)?;
            jfr::read_timed(Cursor::new(bytes), query, methods, profile, timeline.as_mut())?
        };
        self.output.style.annotate = true;
        if matches!(profile.measure, Measure::Cpu | Measure::Wall | Measure::Unknown) {
            self.output.counter = Counter::Samples;
        }
        Ok(summary)
    }
}

fn warn(path: &Path, summary: &Summary, profile: &Profile, query: &Query) {
    let (path, chunks) = (path.display(), summary.chunks);
    if summary.truncated_bytes > 0 {
        let (plural, bytes) = (if chunks == 1 { "" } else { "s" }, summary.truncated_bytes);
        eprintln!(
            "[WARN] {path} is truncated: read {chunks} whole chunk{plural}, and left out the last {bytes} bytes"
        );
    }
    if summary.spans == Some(0) {
        eprintln!("[WARN] No traced call or span of {path} passes --latency and --tag");
    } else if profile.weight().samples == 0 {
        let held = SELECTIONS.iter().filter(|row| summary.available.contains(&row.0));
        let held: Vec<_> = held.map(|row| format!("--{}", row.1)).collect();
        let held = if held.is_empty() { "none".into() } else { held.join(", ") };
        let trace = query.trace_id.map_or(String::new(), |id| format!(" in the trace {id:032x}"));
        eprintln!("[WARN] No event of {path} was selected{trace}. The kinds that it holds: {held}");
    }
}
