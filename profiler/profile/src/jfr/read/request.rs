//! The samples of one trace. Each comes just after a `profiler.TraceContext` with its time and thread.

use super::input::{Input, Result};
use super::pools::Pools;
use super::schema::Schema;
use super::{Chunk, Query};
use crate::{Map, Set};

/// Follows one chunk's events in the order of the file.
pub(super) struct Request {
    /// The keys that the trace's id has in the chunk's pool of strings.
    keys: Set<u64>,
    /// The time and thread of the last event, if that was a context of this trace.
    context: Option<(u64, u64)>,
}

impl Request {
    /// `None` if the query names no trace.
    pub fn find(
        input: &mut Input,
        chunk: &Chunk,
        schema: &Schema,
        query: &Query,
    ) -> Result<Option<Self>> {
        let Some(id) = query.trace_id else { return Ok(None) };
        let mut none: Map<u64, Option<()>> = schema.types.keys().map(|&id| (id, None)).collect();
        let records = chunk.events(input, &mut none, |_, ()| Ok(()))?;
        let mut pools = Pools::default();
        pools.read_all(input, chunk, &records, schema, query)?;
        let id = format!("{id:032x}");
        let keys = pools.strings.iter().filter(|entry| *entry.1 == id).map(|entry| *entry.0);
        Ok(Some(Self { keys: keys.collect(), context: None }))
    }

    pub fn enter(&mut self, key: u64, time: u64, thread: u64) {
        self.context = self.keys.contains(&key).then_some((time, thread));
    }

    /// Call it once for each event.
    pub fn holds(&mut self, time: u64, thread: u64) -> bool {
        self.context.take() == Some((time, thread))
    }
}
