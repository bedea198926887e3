//! Events that the program itself causes, and the texts that they refer to.
//!
//! Trace ids are an event of their own, just before their sample: async-profiler's reader takes
//! whatever follows the last field that it knows for the next event.

use std::sync::Arc;

use super::buffer::Buffer;
use super::clock::Clock;
use super::schema::{Type, TypeIds};
use crate::{Map, TraceIds};

const LATIN_1: u64 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Span {
        duration: u64,
        tag: Option<String>,
    },
    /// From the C interface.
    User {
        kind: Arc<str>,
        data: Vec<u8>,
    },
    /// Of the sample that is recorded next, which has the same time and thread.
    Trace(TraceIds),
}

/// The pooled texts of the events that wait. They may all differ, so none is kept past a flush, and
/// no key is used twice.
#[derive(Debug, Default)]
pub(super) struct Texts {
    waiting: Map<String, u64>,
    last_key: u64,
    pub bytes: usize,
}

impl Texts {
    fn key(&mut self, text: &str) -> u64 {
        self.waiting.get(text).copied().unwrap_or_else(|| {
            (self.last_key, self.bytes) = (self.last_key + 1, self.bytes + text.len());
            self.waiting.insert(text.into(), self.last_key);
            self.last_key
        })
    }

    pub fn pending(&self) -> Vec<(&String, &u64)> {
        self.waiting.iter().collect()
    }

    pub fn write(out: &mut Buffer, (text, key): (&String, &u64)) {
        out.int(*key);
        out.string(Some(text));
    }

    pub fn commit(&mut self) {
        (self.waiting, self.bytes) = (Map::default(), 0);
    }
}

impl Mark {
    pub(super) fn write(
        &self,
        (time, tid): (u64, u32),
        (clock, ids): (&Clock, &TypeIds),
        (strings, kinds): (&mut Texts, &mut Texts),
        out: &mut Buffer,
    ) {
        let (time, tid) = (clock.ticks(time), u64::from(tid));
        match self {
            Self::Span { duration, tag } => out.record(ids.of(Type::Span), |out| {
                let tag = tag.as_ref().map_or(0, |tag| strings.key(tag));
                out.ints(&[time, clock.span(*duration), tid, tag]);
            }),
            Self::User { kind, data } => out.record(ids.of(Type::UserEvent), |out| {
                out.ints(&[time, tid, kinds.key(kind), LATIN_1, data.len() as u64]);
                out.0.extend(data);
            }),
            Self::Trace(trace) => out.record(ids.of(Type::TraceContext), |out| {
                let texts = [format!("{:032x}", trace.trace_id()), format!("{:016x}", trace.span)];
                out.ints(&[time, tid]);
                out.ints(&texts.map(|text| strings.key(&text)));
            }),
        }
    }
}
