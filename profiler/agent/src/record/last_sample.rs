//! When each thread was last sampled, where the thread can read it without a call.

use std::sync::atomic::AtomicU64;

use crate::sys::thread::Tid;

const CELLS: usize = 1 << 16;

static TIMES: [AtomicU64; CELLS] = [const { AtomicU64::new(0) }; CELLS];

/// Threads seldom share a cell. One that does sees the other's samples too, and misses none of its own.
pub(crate) fn last_sample(tid: Tid) -> &'static AtomicU64 {
    &TIMES[tid as usize % CELLS]
}
