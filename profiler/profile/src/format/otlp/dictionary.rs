//! `ProfilesDictionary`: the tables that all profiles of a message share.

use crate::format::protobuf::{Message, Tables};
use crate::format::view::View;
use crate::{Set, Thread, TraceIds};

// Its fields. Each table starts with a zero entry.
const MAPPINGS: u64 = 1;
const LOCATIONS: u64 = 2;
const FUNCTIONS: u64 = 3;
const LINKS: u64 = 4;
const STRINGS: u64 = 5;
const ATTRIBUTES: u64 = 6;
const STACKS: u64 = 7;

pub(super) struct Dictionary<'a> {
    pub tables: Tables<'a>,
    stacks: Set<Vec<u8>>,
    attributes: Set<Vec<u8>>,
    links: Set<TraceIds>,
}

/// An `AnyValue`.
pub(super) fn text(value: &str) -> Message {
    Message::default().bytes(1, value.as_bytes())
}

/// An `AnyValue`.
pub(super) fn number(value: u64) -> Message {
    Message::default().present_int(3, value)
}

/// The start of a `ScopeProfiles`.
pub(super) fn scope() -> Message {
    Message::default().message(1, Message::default().bytes(1, b"tierone-profiler"))
}

impl<'a> Dictionary<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self {
            tables: Tables::new(view),
            stacks: Set::from_iter([Vec::new()]),
            attributes: Set::from_iter([Vec::new()]),
            links: Set::from_iter([TraceIds::NONE]),
        }
    }

    /// The stack's thread, and the index of the rest.
    pub fn stack(&mut self, nodes: &[u32]) -> (Option<&'a Thread>, u64) {
        let (thread, locations) = self.tables.stack(nodes);
        if locations.is_empty() {
            return (thread, 0);
        }
        (thread, self.stacks.insert_full(Message::default().packed(1, locations).0).0 as u64)
    }

    pub fn attribute(&mut self, key: &'a str, value: Message) -> u64 {
        let attribute = Message::default().int(1, self.tables.string(key)).message(2, value);
        self.attributes.insert_full(attribute.0).0 as u64
    }

    pub fn link(&mut self, ids: TraceIds) -> u64 {
        self.links.insert_full(ids).0 as u64
    }

    pub fn finish(self) -> Message {
        let new = Message::default;
        let mut all = new();
        for ids in &self.links {
            let link = new().bytes(1, &ids.trace_id().to_be_bytes());
            all = all.message(LINKS, link.bytes(2, &ids.span.to_be_bytes()));
        }
        for table in [MAPPINGS, LOCATIONS, FUNCTIONS] {
            all = all.message(table, new());
        }
        for &(function, line) in &self.tables.locations {
            all = all.message(LOCATIONS, new().message(3, new().int(1, function).int(2, line)));
        }
        for &name in &self.tables.functions {
            all = all.message(FUNCTIONS, new().int(1, name));
        }
        all = self.attributes.iter().fold(all, |all, it| all.bytes(ATTRIBUTES, it));
        all = self.tables.strings.iter().fold(all, |all, it| all.bytes(STRINGS, it.as_bytes()));
        self.stacks.iter().fold(all, |all, it| all.bytes(STACKS, it))
    }
}
