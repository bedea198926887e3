//! Takes samples. Everything here but [`Recorder`] and the class names may run in a signal handler
//! or a `malloc` hook: it does not allocate, lock, wait, panic or use thread-local variables.

mod classes;
mod count;
mod features;
mod gate;
mod label;
mod rate;
mod recorder;
mod run;
mod signal;
mod slot;
mod stack;
pub(crate) mod store;

pub(crate) use classes::{class_id, class_name};
pub(crate) use count::BACKLOG;
#[expect(unused_imports)]
pub(crate) use count::pause;
pub(crate) use label::{Label, overflow_frame};
pub(crate) use recorder::{
    Origin, Recorder, capture, capture_sleeper, capture_time, commit, record,
};
pub(crate) use run::Captured;
pub(crate) use slot::{SKIPPED, Slot, abandon};

pub(crate) use tierone_profile::jfr::Kind as Event;
