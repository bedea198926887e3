//! What pprof and OTLP share: the wire format, a string table, and locations for nodes.

use super::{Counter, View};
use crate::model::Node;
use crate::{Measure, Set, Thread};

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;

/// An encoded message. Each method appends the field with the given number.
#[derive(Default)]
pub(super) struct Message(pub Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn int(self, field: u64, value: u64) -> Self {
        if value == 0 { self } else { self.present_int(field, value) }
    }

    /// For a field whose absence does not mean 0.
    pub fn present_int(mut self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | VARINT);
        self.varint(value);
        self
    }

    pub fn fixed(mut self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | FIXED64);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(mut self, field: u64, bytes: &[u8]) -> Self {
        self.varint(field << 3 | DELIMITED);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
        self
    }

    pub fn message(self, field: u64, message: Self) -> Self {
        self.bytes(field, &message.0)
    }

    pub fn packed(self, field: u64, values: impl IntoIterator<Item = u64>) -> Self {
        let mut packed = Self::default();
        values.into_iter().for_each(|value| packed.varint(value));
        self.message(field, packed)
    }
}

/// Everything is numbered from 1, as both formats reserve 0.
pub(super) struct Tables<'a> {
    view: &'a View<'a>,
    /// Starts with the empty string.
    pub strings: Set<&'a str>,
    /// Each function's name.
    pub functions: Set<u64>,
    /// Each location's function and line.
    pub locations: Set<(u64, u64)>,
    /// By node, or 0 until it is first used.
    location_of: Vec<u64>,
}

impl<'a> Tables<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            strings: [""].into_iter().collect(),
            functions: Set::default(),
            locations: Set::default(),
            location_of: vec![0; view.labels.len()],
        }
    }

    pub fn string(&mut self, text: &'a str) -> u64 {
        self.strings.insert_full(text).0 as u64
    }

    pub fn sample_type(&mut self, counter: Counter) -> Message {
        self.value_type(&self.view.profile.measure, counter)
    }

    /// A `ValueType`, which is the same in both formats.
    pub fn value_type(&mut self, measure: &'a Measure, counter: Counter) -> Message {
        let name = match measure {
            Measure::Cpu => "cpu",
            Measure::Wall => "wall",
            Measure::Alloc => "allocations",
            Measure::Live => "live",
            Measure::Lock => "locks",
            Measure::NativeMemory => "malloc",
            Measure::NativeLock => "nativelock",
            Measure::Trace => "trace",
            Measure::Count(event) | Measure::Calls(event) => event,
            Measure::Unknown => "samples",
        };
        let unit = match (counter, measure.unit()) {
            (Counter::Total, "ns") => "nanoseconds",
            (Counter::Total, "bytes") => "bytes",
            _ => "count",
        };
        let (name, unit) = (self.string(name), self.string(unit));
        Message::default().int(1, name).int(2, unit)
    }

    /// The stack's thread, and its locations from the leaf.
    pub fn stack(&mut self, stack: &[u32]) -> (Option<&'a Thread>, Vec<u64>) {
        let (thread, frames) = match &self.view.profile.nodes[stack[0] as usize] {
            Node::Thread(thread) => (Some(thread), &stack[1..]),
            _ => (None, stack),
        };
        (thread, frames.iter().rev().map(|&node| self.location(node)).collect())
    }

    fn location(&mut self, node: u32) -> u64 {
        if self.location_of[node as usize] == 0 {
            let name = self.string(&self.view.label(node).name);
            let function = self.functions.insert_full(name).0 as u64 + 1;
            let line = match &self.view.profile.nodes[node as usize] {
                Node::Code(frame) => frame.line.into(),
                _ => 0,
            };
            self.location_of[node as usize] =
                self.locations.insert_full((function, line)).0 as u64 + 1;
        }
        self.location_of[node as usize]
    }

    /// When the profile began and how long it ran, in nanoseconds.
    pub fn times(&self) -> (u64, u64) {
        let profile = self.view.profile;
        let start =
            profile.start.and_then(|start| start.duration_since(std::time::UNIX_EPOCH).ok());
        let start = start.unwrap_or_default().as_nanos() as u64;
        (start, profile.duration.as_nanos() as u64)
    }
}
