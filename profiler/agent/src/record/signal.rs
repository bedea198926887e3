//! Samples of a thread that a signal has interrupted.
//!
//! A very deep stack on a slow machine can take longer to walk than the interval, and its thread
//! would then never run again. So after a slow walk, a thread is left alone for as long as it took.

use std::sync::atomic::Ordering::Relaxed;

use tierone_hotspot::{FrameKind, Start};
use tierone_profile::Weight;
use tierone_profile::jfr::Kind as Event;

use super::count::is_paused;
use super::last_sample::last_sample;
use super::run::{Captured, Walked};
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
            None => {
                let walked = self.walk_interrupted(context, false, std::iter::empty())?;
                self.store_and_rest(&walked)
            }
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
        let weight = Weight { samples: periods, total: periods.saturating_mul(interval) };
        let stack = self.resting_stack().or_else(|| {
            let before = last_sample(self.tid()).load(Relaxed);
            let walked = self.walk_interrupted(context, true, kernel)?;
            // A rest needs the stack's id, which only storing gives.
            let may_starve = walked.nanos > SLOW_WALK_NANOS
                && walked.time.wrapping_sub(before) / 4 < walked.nanos;
            let is_done = !may_starve && (is_paused() || self.post(&walked, weight));
            (!is_done).then(|| self.store_and_rest(&walked))?
        });
        if let Some(stack) = stack {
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
        if let Some(walked) = self.walk_interrupted(context, true, kernel)
            && let Some(stack) = self.store(&walked)
        {
            self.commit(&stack, weight, Event::Execution);
        }
        self.habits().rest = None;
    }

    fn resting_stack(&mut self) -> Option<Captured> {
        let Rest { stack, until } = self.habits().rest?;
        let time = clock::now();
        if time < until && stack.tid == self.tid() && stack.store == self.run().store.serial {
            return Some(Captured { time, ..stack });
        }
        self.habits().rest = None;
        None
    }

    #[inline]
    fn walk_interrupted(
        &mut self,
        context: Context,
        is_on_cpu: bool,
        kernel: impl Iterator<Item = u64>,
    ) -> Option<Walked> {
        let blocks_faults = context.blocks(libc::SIGSEGV) || context.blocks(libc::SIGBUS);
        let _faults = blocks_faults.then(guard::unblock_faults);
        let start = Start::Interrupted(&context.registers());
        let kernel = kernel.map(|pc| FrameKind::Kernel { pc });
        self.walk(start, self.current_subject(is_on_cpu), kernel)
    }

    #[inline(never)]
    fn store_and_rest(&mut self, walked: &Walked) -> Option<Captured> {
        let stack = self.store(walked)?;
        let end = clock::now();
        let took = end.wrapping_sub(stack.time);
        if took > SLOW_WALK_NANOS {
            self.habits().rest = Some(Rest { stack, until: end + took.min(MAX_REST_NANOS) });
        }
        Some(stack)
    }
}
