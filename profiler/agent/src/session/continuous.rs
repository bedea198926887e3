//! Ends the periods of a profile that goes to a collector, while sampling goes on.
//!
//! A store only grows. So one that has grown is left for a new one when a period ends.

use std::sync::Arc;

use tierone_profile::options::Options;

use super::running::Running;
use crate::output::{Export, thread_names};
use crate::record;
use crate::record::store::Store;

/// What the shares below are of, unless `memlimit` is less.
const BUDGET: u64 = 64 << 20;

pub(super) fn keep_up(
    export: &mut Export,
    running: &mut Running,
    store: &mut Arc<Store>,
    options: &Options,
) -> Result<(), String> {
    let budget = options.memory_limit.map_or(BUDGET, |limit| limit.min(BUDGET));
    let used = store.used_bytes() as u64;
    // A fifth is the size of the store's smaller table.
    let is_filling_up = used > budget / 5 && export.may_end_early();
    if !export.is_due() && !is_filling_up {
        return Ok(());
    }
    match (used > budget / 8).then(|| renew(running, store, options)) {
        Some(Ok((retired, next))) => {
            export.send(&retired, store);
            thread_names::keep_for(&next);
            *store = next;
            Ok(())
        }
        failed_or_needless => {
            export.send(&running.recorder, store);
            failed_or_needless.transpose().map(drop)
        }
    }
}

/// Gives the recorder of the old store, which is closed, and the new store.
fn renew(
    running: &mut Running,
    store: &Store,
    options: &Options,
) -> Result<(record::Recorder, Arc<Store>), String> {
    let mut next = Store::new(record::overflow_frame(), options.memory_limit)
        .map_err(|error| format!("Could not reserve memory: {error}"))?;
    next.counts = Arc::clone(&store.counts);
    let next = Arc::new(next);
    Ok((running.move_to(Arc::clone(&next), options)?, next))
}
