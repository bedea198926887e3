//! The flame graph and the tree: one page that needs no other file.

mod calls;

use std::fmt::Write as _;
use std::io::{self, Write};

use calls::Tree;

use super::{Counter, Format, Output, View};
use crate::Profile;
use crate::model::Node;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const BASE: &str = include_str!("base.js");
const VIEWS: &str =
    concat!(include_str!("model.js"), include_str!("flame.js"), include_str!("tree.js"));
const CONTROLS: &str = include_str!("page.js");

/// What one kind of page adds to those.
pub(super) struct Template {
    pub style: &'static str,
    /// It goes above the graph.
    pub section: &'static str,
    /// A script that defines `calls`.
    pub decoder: &'static str,
    /// A script that defines `timeline`.
    pub controls: &'static str,
}

const FLAME_GRAPH: Template = Template {
    style: "",
    section: "",
    decoder: include_str!("calls.js"),
    controls: "const timeline = null;\n",
};

/// With `diff`, each weight's `samples` is the baseline and its `total` the new value.
pub(super) fn write(
    view: &View,
    format: Format,
    output: &Output,
    diff: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let more = format!(r#""tree":{},"diff":{diff},"before":"Before""#, format == Format::Tree);
    let settings = settings(view.profile, view.stacks.iter().map(|stack| stack.0), output, &more);
    let nodes = |out: &mut _| Tree::new(view, output, diff).write(out);
    FLAME_GRAPH.fill(view.profile, output, &settings, out, nodes)
}

impl Template {
    /// `nodes` writes what the decoder reads, and returns the names that it refers to.
    pub fn fill<'a, W: Write>(
        &self,
        profile: &Profile,
        output: &Output,
        settings: &str,
        out: &mut W,
        nodes: impl FnOnce(&mut W) -> io::Result<Vec<&'a str>>,
    ) -> io::Result<()> {
        let title = output.flame_graph.title.as_deref().unwrap_or(profile.measure.title());
        let title = title.replace('&', "&amp;").replace('<', "&lt;");
        let (mut nodes, mut names) = (Some(nodes), Vec::new());
        let put = |out: &mut W, texts: &[&str]| {
            texts.iter().try_for_each(|text| out.write_all(text.as_bytes()))
        };
        // Text and slots alternate, and what fills a slot is never searched for more slots.
        for (index, part) in PAGE.split('@').enumerate() {
            match part {
                _ if index % 2 == 0 => put(out, &[part])?,
                "title" => put(out, &[&title])?,
                "style" => put(out, &[STYLE, self.style])?,
                "section" => put(out, &[self.section])?,
                "nodes" => names = nodes.take().map_or(Ok(names), |nodes| nodes(out))?,
                "names" => {
                    for (index, name) in names.iter().enumerate() {
                        let comma = if index > 0 { "," } else { "" };
                        writeln!(out, "{comma}{}", json(name))?;
                    }
                }
                "settings" => put(out, &[settings])?,
                _ => put(out, &[BASE, self.decoder, VIEWS, self.controls, CONTROLS])?,
            }
        }
        Ok(())
    }
}

/// `more` has the JSON members that only one kind of page needs.
pub(super) fn settings<'a>(
    profile: &Profile,
    mut stacks: impl Iterator<Item = &'a [u32]>,
    output: &Output,
    more: &str,
) -> String {
    let graph = &output.flame_graph;
    let unit = match output.counter {
        Counter::Samples => "samples",
        Counter::Total => profile.measure.unit(),
    };
    let threads = stacks.all(|stack| matches!(profile.nodes[stack[0] as usize], Node::Thread(_)));
    format!(
        r#"{{"unit":"{unit}","reverse":{},"inverted":{},"minWidth":{},"threads":{threads},{more},"search":{}}}"#,
        graph.reverse,
        graph.inverted,
        graph.min_width,
        json(graph.highlight.as_deref().unwrap_or_default()),
    )
}

/// A JSON string without `<`, so that it cannot end its script element.
fn json(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '<' | ..' ' => drop(write!(quoted, "\\u{:04x}", letter as u32)),
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}
