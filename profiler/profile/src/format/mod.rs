//! The formats that hold one finished profile. JFR, which is written as events happen, is apart.

mod collapsed;
mod diff;
mod filter;
mod heat;
mod html;
pub mod otlp;
mod pprof;
mod protobuf;
mod text;
mod view;

use std::io::{self, BufWriter, Write};

pub use diff::write_diff;
pub use filter::{Filter, Pattern};
pub use heat::write_heat_map;
use view::View;

use crate::{Methods, Profile, Style, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Collapsed,
    FlameGraph,
    /// The flame graph's page, opened on its tree view.
    Tree,
    /// The heaviest `traces` stacks, then the heaviest `flat` leaves.
    Text {
        traces: usize,
        flat: usize,
    },
    Jfr,
    Pprof,
    Otlp,
}

impl Format {
    /// What a file with an unknown extension gets.
    pub const SUMMARY: Self = Self::Text { traces: 100, flat: 200 };

    /// The format that a file's extension names, in any letter case.
    pub fn from_extension(file: &str) -> Option<Self> {
        Some(match file.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "html" | "htm" => Self::FlameGraph,
            "collapsed" | "folded" => Self::Collapsed,
            "jfr" => Self::Jfr,
            "pprof" => Self::Pprof,
            "otlp" => Self::Otlp,
            _ => return None,
        })
    }
}

/// Which of a stack's two weights is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Counter {
    #[default]
    Samples,
    Total,
}

impl Counter {
    pub(crate) fn of(self, weight: Weight) -> u64 {
        match self {
            Self::Samples => weight.samples,
            Self::Total => weight.total,
        }
    }
}

/// The settings of the HTML page.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FlameGraph {
    pub title: Option<String>,
    /// Frames narrower than this percentage of the whole are left out.
    pub min_width: f64,
    /// Merge stacks from their leaves. This hangs the graph from the top.
    pub reverse: bool,
    /// Toggle between a flame and an icicle.
    pub inverted: bool,
    /// A search that is active when the page opens.
    pub highlight: Option<String>,
}

/// Everything but the format that shapes a written profile.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub counter: Counter,
    pub style: Style,
    pub filter: Filter,
    pub flame_graph: FlameGraph,
}

/// Writes `profile`, whose frames refer to `methods`. Buffers and flushes `out` itself.
pub fn write(
    profile: &Profile,
    methods: &Methods,
    format: Format,
    output: &Output,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut style = output.style;
    match format {
        Format::Text { .. } => style.dotted = true,
        // Colours tell kinds apart, so a method is one frame however it was compiled.
        Format::FlameGraph | Format::Tree => style.annotate = false,
        // These have a field for the line.
        Format::Pprof | Format::Otlp => style.lines = false,
        Format::Collapsed | Format::Jfr => {}
    }
    let view = View::new(profile, methods, style, &output.filter);
    match format {
        Format::Collapsed => collapsed::write(&view, &[output.counter], &mut out)?,
        Format::Text { traces, flat } => text::write(&view, traces, flat, &mut out)?,
        Format::FlameGraph | Format::Tree => html::write(&view, format, output, false, &mut out)?,
        Format::Pprof => pprof::write(&view, output.counter, &mut out)?,
        Format::Otlp => otlp::write(&view, output.counter, &mut out)?,
        Format::Jfr => {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "JFR is written while profiling: choose it at start, with a .jfr file",
            ));
        }
    }
    out.flush()
}
