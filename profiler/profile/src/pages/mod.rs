//! Reads a flame graph's page back into a profile: ours, or async-profiler's.

mod ours;
mod theirs;

use crate::folded::parse_frame;
use crate::model::Node;
use crate::{Frame, FrameKind, Measure, Methods, Profile, ReadError, Weight};

/// Deeper than any stack that a profiler records. It bounds what a small page can ask for.
const MAX_DEPTH: usize = 1 << 16;

/// What a page says besides its stacks.
#[derive(Clone, Debug)]
pub struct Page {
    pub title: String,
    /// One whose totals have the page's unit, unless the page counts samples.
    pub measure: Option<Measure>,
}

/// A frame of the graph. The first is the root, and each comes before those that it calls.
struct Bar {
    depth: usize,
    name: usize,
    kind: FrameKind,
    own: u64,
}

struct Graph<'a> {
    names: Vec<String>,
    bars: Vec<Bar>,
    unit: &'a str,
}

pub fn is_page(bytes: &[u8]) -> bool {
    bytes.get(..9).is_some_and(|start| start.eq_ignore_ascii_case(b"<!DOCTYPE"))
}

/// Adds the stacks of the page `html` to `profile`. Each frame gets the kind that it mostly had.
pub fn read_page(
    html: &str,
    methods: &mut Methods,
    profile: &mut Profile,
) -> Result<Page, ReadError> {
    let invalid = |problem: &str| ReadError::Invalid(format!("{problem}. Give the recording"));
    let graph = match (html.contains(ours::SIGN), html.contains(theirs::SIGN)) {
        _ if html.contains(ours::HEAT_MAP) => return Err(invalid("it is a heat map")),
        (true, _) => ours::graph(html),
        (_, true) => theirs::graph(html),
        _ => return Err(invalid("it is HTML, but no flame graph of ours or async-profiler's")),
    };
    (graph.as_ref().and_then(|graph| add(graph, methods, profile)))
        .ok_or_else(|| invalid("its flame graph is damaged"))?;
    let title = between(html, "<h1", "</h1>").and_then(|tag| tag.split_once('>'));
    Ok(Page {
        title: title.map_or("", |parts| parts.1).replace("&lt;", "<").replace("&amp;", "&"),
        measure: match graph.map(|graph| graph.unit) {
            Some("ns") => Some(Measure::Lock),
            Some("bytes") => Some(Measure::Alloc),
            _ => None,
        },
    })
}

fn add(graph: &Graph, methods: &mut Methods, profile: &mut Profile) -> Option<()> {
    let named: Vec<_> = graph.names.iter().map(|name| parse_frame(name, methods)).collect();
    let mut stack = Vec::new();
    for bar in graph.bars.get(1..)? {
        if !(1..=MAX_DEPTH.min(stack.len() + 1)).contains(&bar.depth) {
            return None;
        }
        stack.truncate(bar.depth - 1);
        stack.push(profile.node(match named.get(bar.name)? {
            Node::Code(frame) => Node::Code(Frame { kind: bar.kind, ..*frame }),
            thread => thread.clone(),
        }));
        if bar.own > 0 {
            profile.add_nodes(&stack, Weight { samples: bar.own, total: bar.own });
        }
    }
    Some(())
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The kind with the largest weight.
fn main_kind(weights: impl IntoIterator<Item = (FrameKind, u64)>) -> Option<FrameKind> {
    weights.into_iter().max_by_key(|pair| pair.1).map(|pair| pair.0)
}
