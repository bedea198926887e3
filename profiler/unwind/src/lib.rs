//! What every stack walker needs: registers, a view of memory, and instruction decoding.
//!
//! This crate runs in signal handlers, so it has no heap and never panics. It does not know which
//! CPU it runs on: the code for every CPU compiles and is tested on every host.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

mod arm64;
mod context;
mod cpu;
mod effect;
mod explore;
mod machine;
mod memory;
mod registers;
mod riscv64;
mod search;
mod stand_in;
mod x64;

pub use context::ContextLayout;
pub use cpu::{Cpu, set_arm64_address_mask};
pub use explore::Verdict;
pub use machine::{Flow, Machine};
pub use memory::{Memory, Region};
pub use registers::{Cursor, Registers};
pub use search::partition_point;
pub use stand_in::{Outcome, StandIn};

/// Steps over frames of native code.
pub trait NativeUnwinder {
    /// The caller of the frame at `cursor`, or `None` if no table describes that frame.
    ///
    /// The outermost frame's caller has pc 0. The result has `interrupted` set only when `cursor` was a signal frame.
    fn step<M: Memory>(&self, memory: &M, cursor: &Cursor) -> Option<Cursor>;

    /// What `register`, which calls preserve, held in the caller of the frame at `cursor`. `value`
    /// is what it holds in that frame itself.
    fn restore<M: Memory>(
        &self,
        memory: &M,
        cursor: &Cursor,
        register: u8,
        value: Option<u64>,
    ) -> Option<u64>;

    /// The first instruction of the function of the frame at `cursor`, if a table tells it.
    fn function_start<M: Memory>(&self, _memory: &M, _cursor: &Cursor) -> Option<u64> {
        None
    }
}
