//! Walks one stack, and stores its frames in a form that outlives the code they ran.

use std::sync::atomic::Ordering::Relaxed;

use tierone_hotspot::{Failure, Frame, FrameKind, Start, Walker};
use tierone_profile::TraceIds;
use tierone_profile::options::StackDepth;
use tierone_symbols::View;

use super::features::{self, Subject};
use super::label::Label;
use super::last_sample::last_sample;
use super::run::{Captured, KERNEL_FRAMES, Run, Walked};
use super::slot::Slot;
use super::trace_ids;
use crate::jvm;
use crate::sys::clock;
use crate::sys::cpu;
use crate::sys::guard;

use crate::sys::thread::Tid;

fn current_java_thread() -> u64 {
    jvm::get().map_or(0, jvm::Vm::current_thread)
}

impl Slot {
    pub(super) fn current_subject(&self, is_on_cpu: bool) -> Subject {
        Subject { tid: self.tid(), java_thread: current_java_thread(), is_on_cpu }
    }

    /// Walks a stack, and stores it.
    pub(super) fn capture(
        &mut self,
        start: Start,
        subject: Subject,
        top: impl Iterator<Item = FrameKind>,
    ) -> Option<Captured> {
        let walked = self.walk(start, subject, top)?;
        self.store(&walked)
    }

    /// Leaves the frames in the slot's buffer. `top` is what lies above the walk: kernel frames, or
    /// a hooked function.
    #[inline]
    pub(super) fn walk(
        &mut self,
        start: Start,
        subject: Subject,
        top: impl Iterator<Item = FrameKind>,
    ) -> Option<Walked> {
        let Subject { tid, java_thread, .. } = subject;
        let time = clock::now();
        let hidden = self.hidden_frames.into();
        let (run, buffer) = self.run_and_buffer();
        let (frames, additions) = (as_frames(buffer), run.additions.as_ref());
        let native = run.process.native.view();
        let mut depth = 0;
        for (frame, kind) in frames.iter_mut().take(KERNEL_FRAMES).zip(top) {
            *frame = Frame::new(kind);
            run.make_lasting(&native, frame);
            depth += 1;
        }
        if let Some(additions) = additions {
            depth += additions.above(run.process, start, frames.get_mut(depth..)?);
        }
        let end = frames.len().checked_sub(features::MOST_FRAMES)?;
        depth += run.walk(&native, start, java_thread, hidden, frames.get_mut(depth..end)?)?;
        if let Some(additions) = additions {
            depth += additions.below(run.process, subject, frames.get_mut(depth..)?);
        }
        drop(native);
        let (mut thread, mut ids) = (tid, TraceIds::NONE);
        if run.by_thread || run.events.is_some() {
            let has_java =
                frames.iter().take(depth).any(|it| matches!(it.kind(), FrameKind::Java { .. }));
            thread =
                has_java.then(|| run.virtual_thread(tid, java_thread)).flatten().unwrap_or(tid);
            ids = trace_ids::of(run.process, java_thread).unwrap_or(ids);
            self.note_thread(tid);
        }
        last_sample(tid).store(time, Relaxed);
        Some(Walked { depth, tid, thread, time, nanos: clock::now().wrapping_sub(time), ids })
    }

    /// Stores the frames that the last walk has left in the buffer.
    pub(super) fn store(&mut self, walked: &Walked) -> Option<Captured> {
        let (run, buffer) = self.run_and_buffer();
        let captured = run.store(walked, buffer.get(..walked.depth)?);
        let stored = clock::now().wrapping_sub(walked.time);
        run.store.counts.store_nanos.add(stored.saturating_sub(walked.nanos));
        Some(captured)
    }

    #[inline]
    fn note_thread(&mut self, tid: Tid) {
        let (is_current, serial) = (tid == self.tid(), self.run().serial);
        if self.habits().noted != Some((tid, serial)) {
            self.run().store.note_thread(tid, is_current);
            self.habits().noted = is_current.then_some((tid, serial));
        }
    }
}

impl Run {
    pub(super) fn store(&self, walked: &Walked, frames: &[u64]) -> Captured {
        let (Walked { tid, thread, time, ids, .. }, store) = (*walked, &self.store);
        store.counts.walks.add(1);
        store.counts.walk_nanos.add(walked.nanos);
        Captured { trace: store.intern(frames), tid, thread, time, ids, store: store.serial }
    }

    /// Fills the start of `frames`, and says how many there are.
    fn walk(
        &self,
        native: &View,
        start: Start,
        java_thread: u64,
        hidden: usize,
        frames: &mut [Frame],
    ) -> Option<usize> {
        let from_hook = matches!(start, Start::Call(_));
        let from_anchor = matches!(start, Start::Anchor);
        let walker = Walker {
            cpu: cpu::CPU,
            vm: jvm::get().map(|vm| &vm.hotspot),
            memory: &self.process.memory,
            native,
            cstack: self.cstack,
        };
        let walk = walker.walk(start, java_thread, frames);
        let mut frames = frames.get_mut(..walk.depth)?;
        let mut failure = walk.failure;
        let is_own = |frame: &Frame| matches!(frame.kind(), FrameKind::Native { pc } if guard::is_own_code(pc));
        if from_hook && frames.iter().any(is_own) {
            // The profiler itself has led to the hooked call.
            return None;
        } else if from_anchor {
            // The compilers' ways into the JVM would split one allocation site in three.
            let is_stub = |frame: &&Frame| matches!(frame.kind(), FrameKind::Stub { .. });
            frames = without_top(frames, frames.iter().take_while(is_stub).count())?;
            let is_java = |frame: &&Frame| matches!(frame.kind(), FrameKind::Java { .. });
            frames = without_top(frames, frames.iter().take(hidden).take_while(is_java).count())?;
        }
        if let Some(kept) = frames_to_keep(frames, self.depth) {
            failure = Some(Failure::Truncated);
            frames = frames.get_mut(..=kept)?;
            *frames.last_mut()? = Frame::new(FrameKind::Failure(Failure::Truncated));
        }
        if let Some(count) = failure.and_then(|it| self.store.counts.failures.get(it as usize)) {
            count.add(1);
        }
        for frame in frames.iter_mut() {
            self.make_lasting(native, frame);
        }
        Some(frames.len())
    }

    #[inline(never)]
    pub(super) fn virtual_thread(&self, carrier: Tid, java_thread: u64) -> Option<Tid> {
        let (vm, memory) = (&jvm::get()?.hotspot, &self.process.memory);
        let thread = vm.virtual_thread(memory, java_thread)?;
        self.store.virtual_threads.note(thread.id, carrier, || vm.name_of(memory, thread))
    }

    #[inline(always)]
    fn make_lasting(&self, native: &View, frame: &mut Frame) {
        *frame = match frame.kind() {
            FrameKind::Native { pc } => {
                Label::Code(native.locate(&self.process.memory, pc)).frame()
            }
            FrameKind::Failure(Failure::FrozenFrames) => {
                return self.store.counts.failures[Failure::FrozenFrames as usize].add(1);
            }
            // Only JFR shows lines. Without them, far fewer stacks are distinct.
            _ if self.events.is_none() => frame.without_bci(),
            _ => return,
        };
    }
}

fn without_top(frames: &mut [Frame], dropped: usize) -> Option<&mut [Frame]> {
    let kept = frames.len().checked_sub(dropped)?;
    for index in 0..kept {
        *frames.get_mut(index)? = *frames.get(index + dropped)?;
    }
    frames.get_mut(..kept)
}

/// Where to cut a stack that has too many Java frames.
fn frames_to_keep(frames: &[Frame], depth: StackDepth) -> Option<usize> {
    if frames.len() < depth.limit {
        return None;
    }
    let is_java = |(_, frame): &(usize, &Frame)| matches!(frame.kind(), FrameKind::Java { .. });
    let java = || frames.iter().enumerate().filter(is_java);
    java().nth(depth.limit.checked_sub(1)?)?;
    java().nth(depth.keep).map(|(index, _)| index)
}

fn as_frames(words: &mut [u64]) -> &mut [Frame] {
    // SAFETY: a Frame is a transparent u64, and any bits are a valid one.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len()) }
}
