//! Walks the stacks of HotSpot threads.
//!
//! [`Layout`] and [`Vm`] are prepared once. After that, [`Walker::walk`] and [`Vm::step`] neither
//! allocate, lock nor panic, whatever the memory holds. The crate sees the JVM only through
//! [`Memory`](tierone_unwind::Memory), so it does not know whether that is this process, another
//! one, or a recording, nor which CPU the host has.

mod abi;
mod blob;
mod compressed;
mod continuation;
mod counters;
mod epoch;
mod frame;
mod jump;
mod layout;
mod memo;
mod method;
mod method_table;
mod objects;
pub mod outside;
mod scope;
mod seqlock;
mod settle;
mod step;
mod subject;
mod thread;
mod vm;
mod walk;
mod words;

// The model checker puts its own in place of these.
use std::sync::atomic;

pub use counters::Counters;
pub use frame::{Failure, Frame, FrameKind, MethodId, Tier};
pub use layout::{Layout, LayoutError};
pub use method::{Lines, Method};
pub use objects::VirtualThread;
pub use step::{Activation, Caller, Step};
pub use subject::{CompileTasks, Receivers};
pub use thread::ThreadState;
pub use vm::Vm;
pub use walk::{CStack, Start, Walk, Walker};

/// Address arithmetic on values read from the JVM, which may be anything.
trait Offset {
    fn plus(self, bytes: u64) -> u64;
    fn words(self, count: i64) -> u64;
}

impl Offset for u64 {
    #[inline]
    fn plus(self, bytes: u64) -> u64 {
        self.wrapping_add(bytes)
    }

    #[inline]
    fn words(self, count: i64) -> u64 {
        self.wrapping_add_signed(count.wrapping_mul(8))
    }
}
