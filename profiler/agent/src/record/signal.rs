//! Samples of a thread that a signal has interrupted.
//!
//! A very deep stack on a slow machine can take longer to walk than the interval, and its thread
//! would then never run again. So after a slow walk, a thread is left alone for as long as it took.

use tierone_hotspot::{FrameKind, Start};
use tierone_profile::Weight;
use tierone_profile::jfr::Kind as Event;

use super::run::Captured;
use super::slot::{Rest, Slot};

use crate::sys::clock;
use crate::sys::cpu::Context;
use crate::sys::guard;

/// Half of the shortest interval.
const SLOW_WALK_NANOS: u64 = 50_000;
/// A walk that took longer than this was preempted.
const MAX_REST_NANOS: u64 = 20_000_000;

impl Slot {
    /// Stores the interrupted stack, unless the thread is resting.
    pub fn capture_interrupted(&mut self, context: Context) -> Option<Captured> {
        match self.resting_stack() {
            Some(_) => None,
            None => self.walk_interrupted(context, false, std::iter::empty()),
        }
    }

    /// Counts `periods` of a CPU event, each of them `interval` long. A resting thread has hardly
    /// moved, so its last stack gets them.
    pub fn sample_cpu(
        &mut self,
        context: Context,
        kernel: impl Iterator<Item = u64>,
        periods: u64,
        interval: u64,
    ) {
        if let Some(stack) =
            self.resting_stack().or_else(|| self.walk_interrupted(context, true, kernel))
        {
            let weight = Weight { samples: periods, total: periods.saturating_mul(interval) };
            self.commit(&stack, weight, Event::Execution);
        }
    }

    /// Counts a point that the thread has passed. It has moved since the last, so it needs no rest.
    pub fn sample_point(
        &mut self,
        context: Context,
        kernel: impl Iterator<Item = u64>,
        weight: Weight,
    ) {
        if let Some(stack) = self.walk_interrupted(context, true, kernel) {
            self.commit(&stack, weight, Event::Execution);
        }
        *self.rest() = None;
    }

    fn resting_stack(&mut self) -> Option<Captured> {
        let Rest { stack, until } = (*self.rest())?;
        let time = clock::now();
        if time < until && stack.tid == self.tid() && stack.store == self.run().store.serial {
            return Some(Captured { time, ..stack });
        }
        *self.rest() = None;
        None
    }

    fn walk_interrupted(
        &mut self,
        context: Context,
        is_on_cpu: bool,
        kernel: impl Iterator<Item = u64>,
    ) -> Option<Captured> {
        let blocks_faults = context.blocks(libc::SIGSEGV) || context.blocks(libc::SIGBUS);
        let _faults = blocks_faults.then(guard::unblock_faults);
        let start = Start::Interrupted(&context.registers());
        let kernel = kernel.map(|pc| FrameKind::Kernel { pc });
        let stack = self.capture(start, self.current_subject(is_on_cpu), kernel)?;
        let end = clock::now();
        let took = end.wrapping_sub(stack.time);
        if took > SLOW_WALK_NANOS {
            let until = end + took.min(MAX_REST_NANOS);
            *self.rest() = Some(Rest { stack, until });
        }
        Some(stack)
    }
}
