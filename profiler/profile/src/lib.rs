//! The profiler's data model, its options and its file formats.
//!
//! Fill a [`Profile`] with samples, then [`write`] it as an [`Output`] says. This crate knows
//! nothing of JVMs, signals or CPUs, and none of it may run in a signal handler.

mod error;
mod folded;
mod format;
pub mod jfr;
mod model;
mod naming;
pub mod options;
mod pages;
mod reshape;
mod timeline;
mod trace_ids;

pub use error::ReadError;
pub use folded::read_collapsed;
pub use format::otlp;
pub use format::{
    Counter, Filter, FlameGraph, Format, Output, Pattern, write, write_diff, write_heat_map,
};
pub use model::{
    Frame, FrameKind, Measure, Method, MethodId, Methods, Object, Profile, Sample, Thread, Weight,
};
pub use naming::Style;
pub use pages::{Page, is_page, read_page};
pub use reshape::{classify, coarsen};
pub use timeline::Timeline;
pub use trace_ids::TraceIds;

type Hasher = foldhash::fast::RandomState;
type Map<K, V> = indexmap::IndexMap<K, V, Hasher>;
type Set<T> = indexmap::IndexSet<T, Hasher>;
