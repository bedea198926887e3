//! The JDK Flight Recorder's file format: a run of chunks, each complete in itself.

mod header;
mod read;
mod write;

pub use read::{Moment, Query, Selection, Summary, read, read_timed};
pub use write::{Constants, Event, Fact, Jvm, Kind, Mark, Process, Recording};

/// The record types that every chunk has.
const METADATA_RECORD: u64 = 0;
const POOL_RECORD: u64 = 1;

/// By the value of [`crate::FrameKind`].
const FRAME_TYPES: [&str; 7] =
    ["Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"];
/// By the value of [`ThreadState`].
const THREAD_STATES: [&str; 3] = ["STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING"];

/// A function that is not Java is a method with its library as the class, and one of these.
const NATIVE_DESCRIPTOR: &str = "()L;";
const KERNEL_DESCRIPTOR: &str = "(Lk;)L;";

/// Whether a file that starts with `bytes` is a recording.
pub fn is_recording(bytes: &[u8]) -> bool {
    bytes.starts_with(header::MAGIC)
}

/// What a thread was doing when it was sampled. The values are keys in our recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ThreadState {
    /// A CPU sample: the thread was running.
    Default = 0,
    Runnable = 1,
    Sleeping = 2,
}
