//! What samples share.

use std::sync::Arc;

use tierone_hotspot::CStack;
use tierone_profile::options::StackDepth;
use tierone_profile::{TraceIds, jfr};

use super::features::{self, Additions};
use super::marks::Marks;
use super::rate::Rates;
use super::store::{Id, Inbox, Queue, Store};
use crate::sys::Mapping;
use crate::sys::process::Process;
use crate::sys::thread::Tid;

pub(super) const KERNEL_FRAMES: usize = 128;
/// `jstackdepth` counts only Java frames, so a walk needs room beyond it.
const OTHER_FRAMES: usize = 256;

/// A stack that is yet to be stored.
#[derive(Clone, Copy)]
pub(super) struct Walked {
    pub depth: usize,
    pub tid: Tid,
    /// As in [`Captured`].
    pub thread: Tid,
    pub time: u64,
    /// How long the walk took.
    pub nanos: u64,
    pub ids: TraceIds,
}

/// A stored stack, which can be counted later, and more than once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Captured {
    pub trace: Id,
    pub tid: Tid,
    /// The virtual thread that `tid` carried, as the store knows it, or else `tid`.
    pub(super) thread: Tid,
    pub time: u64,
    pub(super) ids: TraceIds,
    pub(super) store: u32,
}

/// An event, its weight, and the ids that its thread had set.
pub(crate) type Queued = (jfr::Event, u64, TraceIds);

/// What samples need from a start until its stop.
pub(super) struct Run {
    pub(super) process: &'static Process,
    pub(super) store: Arc<Store>,
    /// The store's own, where a sample has it at hand.
    pub(super) serial: u32,
    /// The store that a continuous profile has just left.
    pub(super) earlier: Option<Arc<Store>>,
    pub(super) cstack: CStack,
    pub(super) depth: StackDepth,
    pub(super) by_thread: bool,
    pub(super) additions: Option<Additions>,
    pub(super) rates: Rates,
    pub(super) workspace_mask: usize,
    /// One buffer of frames for each workspace.
    pub(super) frames: Mapping,
    /// Samples of the CPU event that are yet to be stored.
    pub(super) inbox: Arc<Inbox>,
    pub(super) events: Option<Queue<Queued>>,
    pub(super) marks: Option<Marks>,
}

/// The words that a slot's buffer needs.
pub(super) fn capacity(depth: StackDepth) -> usize {
    KERNEL_FRAMES + OTHER_FRAMES + features::MOST_FRAMES + depth.limit
}
