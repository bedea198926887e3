//! What a profiler in another process needs.
//!
//! Its probe in the kernel steps over complete frames by [`Offsets`], and over others by a
//! [`Rule`]. It notes each frame by address, with a cookie that tells this code from whatever is
//! later put there.

mod cookie;
mod offsets;
mod rule;
mod shared;
mod thread_list;

use std::convert::Infallible;

use tierone_unwind::{Cursor, Memory};

pub use offsets::{Offsets, Span};
pub use rule::Rule;
pub use shared::Shared;
pub use thread_list::ThreadList;

use crate::blob::BlobKind;
use crate::epoch::Epoch;
use crate::{Activation, Failure, FrameKind, Tier, Vm};

/// The types of this module that the probe uses, in C.
pub fn c_definitions() -> [String; 6] {
    [
        offsets::Field::c_definition(),
        Span::c_definition(),
        offsets::Heap::c_definition(),
        Offsets::c_definition(),
        rule::rule_flag::C_DEFINITION.into(),
        Rule::c_definition(),
    ]
}

/// Takes over from a walk of a stack whose thread has run on since.
pub trait Guide {
    /// Whether the guide knows the frames from this one on, so that the walk can end.
    fn takes_over(&mut self, at: &Cursor, called_java: bool) -> bool;

    /// The payload of a `Custom` frame that stands for a Java activation, whose code may be gone.
    fn defer(&mut self, activation: Activation) -> u64;
}

/// No guide. It is a type, so that a signal handler's walk holds no call to one.
impl Guide for Infallible {
    fn takes_over(&mut self, _: &Cursor, _: bool) -> bool {
        match *self {}
    }

    fn defer(&mut self, _: Activation) -> u64 {
        match *self {}
    }
}

/// What a frame's pc is to its compiled method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// The return address of a call to a Java method.
    JavaCall,
    /// The return address of a call to the JVM or a stub.
    RuntimeCall,
    Anywhere,
}

impl Vm {
    /// What the compiled method at `pc` is running. `None` if no frame can be in that position.
    pub fn compiled_at(
        &self,
        memory: &impl Memory,
        pc: u64,
        position: Position,
    ) -> Option<Activation> {
        let blob = self.blob_at(memory, pc).filter(|blob| blob.is_method())?;
        if position == Position::Anywhere {
            return self.activation_at(memory, &blob, pc);
        }
        let desc = self.pc_desc(memory, &blob, pc)?;
        let must_be_exact = position == Position::JavaCall && blob.kind == BlobKind::Compiled;
        let scope = if desc.exact { desc.scope } else { 0 };
        (desc.exact || !must_be_exact)
            .then_some(Activation::Compiled { nmethod: blob.address, scope })
    }

    /// Gives `emit` the frames of an activation, innermost first.
    pub fn frames_of(
        &self,
        memory: &impl Memory,
        activation: Activation,
        mut emit: impl FnMut(FrameKind) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match activation {
            Activation::Interpreted { method, bci } => {
                let method = self.intern(memory, method, Failure::BreakInterpreted)?;
                emit(FrameKind::Java { method, bci, tier: Tier::Interpreted })
            }
            Activation::Compiled { nmethod, scope } => {
                self.expand(memory, Epoch::default(), nmethod, scope, emit)
            }
            Activation::Stub { pc } => emit(FrameKind::Stub { pc }),
            Activation::Entry(_) => Ok(()),
        }
    }
}
