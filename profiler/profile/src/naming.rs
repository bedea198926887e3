//! Turns the model's frames into the names that people read.

use crate::model::Node;
use crate::{Frame, FrameKind, Method, Methods, Thread};

/// The naming options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Leave out packages.
    pub simple: bool,
    /// Append method descriptors.
    pub signatures: bool,
    /// Append [`FrameKind::suffix`].
    pub annotate: bool,
    /// Prefix native functions with their library.
    pub libraries: bool,
    /// Drop the part of a hidden class's name that changes from run to run.
    pub normalize: bool,
    /// Separate packages with dots.
    pub dotted: bool,
    /// Append `:LINE`.
    pub lines: bool,
    /// Append `@BCI`.
    pub bci: bool,
}

/// A frame's name without its suffix, which only some formats show.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Label {
    pub name: String,
    pub suffix: &'static str,
    pub kind: FrameKind,
}

impl Style {
    pub(crate) fn label(self, node: &Node, methods: &Methods) -> Label {
        match node {
            // A class with no method is the receiver of a call.
            Node::Code(frame)
                if let Method::Java { class, name, .. } = &methods[frame.method]
                    && name.is_empty() =>
            {
                self.label(
                    &Node::Object { class: class.as_str().into(), outside_tlab: false },
                    methods,
                )
            }
            Node::Code(frame) => Label {
                name: self.frame_name(frame, &methods[frame.method]),
                suffix: suffix_if(self.annotate || frame.kind == FrameKind::Kernel, frame.kind),
                kind: frame.kind,
            },
            Node::Thread(thread) => {
                Label { name: thread_name(thread), suffix: "", kind: FrameKind::Native }
            }
            Node::Object { class, outside_tlab } => {
                let kind = match outside_tlab {
                    true => FrameKind::Kernel,
                    false => FrameKind::Inlined,
                };
                let dotted = Self { dotted: true, ..self };
                Label {
                    name: dotted.class_name(class),
                    suffix: suffix_if(!self.dotted || self.annotate, kind),
                    kind,
                }
            }
        }
    }

    fn frame_name(self, frame: &Frame, method: &Method) -> String {
        let mut text = match method {
            Method::Java { class, name, descriptor, .. } => {
                let class = self.class_name(class);
                let dot = if class.is_empty() { "" } else { "." };
                let descriptor = if self.signatures { descriptor } else { "" };
                [&class, dot, name, descriptor].concat()
            }
            Method::Native { library, name } => {
                let library = library.rsplit('/').next().unwrap_or_default();
                match self.libraries && !library.is_empty() {
                    true => [library, "`", name].concat(),
                    false => name.clone(),
                }
            }
        };
        if self.lines && frame.line != 0 {
            text = format!("{text}:{}", frame.line);
        }
        if self.bci && frame.bci != 0 {
            text = format!("{text}@{}", frame.bci);
        }
        text
    }

    fn class_name(self, internal: &str) -> String {
        let element = internal.trim_start_matches('[');
        let dimensions = internal.len() - element.len();
        let element = match primitive(element) {
            Some(name) if dimensions > 0 => name,
            _ => without_descriptor(element),
        };
        let (mut class, mut hidden) = split_hidden(element);
        if self.normalize {
            hidden = "";
        }
        if self.simple {
            class = class.rsplit(['/', '.']).next().unwrap_or(class);
        }
        let class = match self.dotted {
            true => class.replace('/', "."),
            false => class.to_owned(),
        };
        class + hidden + &"[]".repeat(dimensions)
    }
}

fn suffix_if(shown: bool, kind: FrameKind) -> &'static str {
    if shown { kind.suffix() } else { "" }
}

fn thread_name(thread: &Thread) -> String {
    match thread.name.as_str() {
        "" => format!("[tid={}]", thread.tid),
        name if thread.tid == 0 => format!("[{name}]"),
        name => format!("[{name} tid={}]", thread.tid),
    }
}

fn primitive(descriptor: &str) -> Option<&'static str> {
    Some(match descriptor {
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => return None,
    })
}

/// `Ljava/lang/String;` becomes `java/lang/String`.
pub(crate) fn without_descriptor(class: &str) -> &str {
    let inner = class.strip_prefix('L').and_then(|c| c.strip_suffix(';'));
    inner.unwrap_or(class)
}

/// Splits off the address that ends a hidden class's name: `/0x…` or `.0x…` from JVMTI, `+0x…`
/// from the JVM's own symbols, `+0x….HASH` from the JDK's recorder.
pub(crate) fn split_hidden(class: &str) -> (&str, &str) {
    let numbered = |at: &usize| class[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let at = class.find("+0x").or_else(|| class.rfind(['/', '.']).filter(numbered));
    class.split_at(at.unwrap_or(class.len()))
}
