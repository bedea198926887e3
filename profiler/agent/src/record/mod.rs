//! Takes samples. Everything here but [`Recorder`], the class names and what a program hands in
//! may run in a signal handler or a `malloc` hook: it does not allocate, lock, wait, panic or use
//! thread-local variables.

mod carry;
mod classes;
mod count;
mod features;
mod gate;
mod label;
mod last_sample;
mod marking;
mod marks;
mod posted;
mod rate;
mod recorder;
mod run;
mod signal;
mod slot;
mod stack;
pub(crate) mod store;
mod trace_ids;

pub(crate) use carry::keep_valid;
pub(crate) use classes::{class_id, class_name};
pub(crate) use count::{BACKLOG, is_paused, pause};
pub(crate) use label::{Label, overflow_frame};
pub(crate) use last_sample::last_sample;
pub(crate) use marking::mark;
pub(crate) use recorder::{
    Origin, Recorder, capture, capture_sleeper, capture_time, commit, record,
};
pub(crate) use run::{Captured, Queued};
pub(crate) use slot::{SKIPPED, Slot, abandon};
pub(crate) use trace_ids::{Owner, set_trace_ids};

pub(crate) use tierone_profile::jfr::Kind as Event;
