//! Walks one stack, and stores its frames in a form that outlives the code they ran.

use std::sync::atomic::Ordering::Relaxed;

use tierone_hotspot::{Failure, Frame, FrameKind, Start, Walker};
use tierone_profile::TraceIds;
use tierone_profile::options::StackDepth;

use super::features::{self, Subject};
use super::label::Label;
use super::last_sample::last_sample;
use super::run::{Captured, KERNEL_FRAMES, Run};
use super::slot::Slot;
use super::trace_ids;
use crate::jvm;
use crate::sys::clock;
use crate::sys::cpu;
use crate::sys::guard;
use crate::sys::process::Process;
use crate::sys::thread::Tid;

fn current_java_thread() -> u64 {
    jvm::get().map_or(0, jvm::Vm::current_thread)
}

impl Slot {
    pub(super) fn current_subject(&self, is_on_cpu: bool) -> Subject {
        Subject { tid: self.tid(), java_thread: current_java_thread(), is_on_cpu }
    }

    /// `top` is what lies above the walk: kernel frames, or a hooked function.
    pub(super) fn capture(
        &mut self,
        start: Start,
        subject: Subject,
        top: impl Iterator<Item = FrameKind>,
    ) -> Option<Captured> {
        let Subject { tid, java_thread, .. } = subject;
        let time = clock::now();
        let is_current = tid == self.tid();
        let hidden = self.hidden_frames.into();
        let (run, buffer) = self.run_and_buffer();
        let (frames, additions) = (as_frames(buffer), run.additions.as_ref());
        let mut depth = 0;
        for (frame, kind) in frames.iter_mut().take(KERNEL_FRAMES).zip(top) {
            *frame = Frame::new(kind);
            run.make_lasting(frame);
            depth += 1;
        }
        if let Some(additions) = additions {
            depth += additions.above(run.process, start, frames.get_mut(depth..)?);
        }
        let end = frames.len().checked_sub(features::MOST_FRAMES)?;
        depth += run.walk(start, java_thread, hidden, frames.get_mut(depth..end)?)?;
        if let Some(additions) = additions {
            depth += additions.below(run.process, subject, frames.get_mut(depth..)?);
        }
        let walked = clock::now();

        let store = &run.store;
        let trace = store.intern(buffer.get(..depth)?);
        let (mut thread, mut ids) = (tid, TraceIds::NONE);
        if run.by_thread || run.events.is_some() {
            store.note_thread(tid, is_current);
            thread = run.virtual_thread(tid, java_thread).unwrap_or(tid);
            ids = trace_ids::of(run.process, java_thread).unwrap_or(ids);
        }
        last_sample(tid).store(time, Relaxed);
        store.counts.walks.add(1);
        store.counts.walk_nanos.add(walked.wrapping_sub(time));
        store.counts.store_nanos.add(clock::now().wrapping_sub(walked));
        Some(Captured { trace, tid, thread, time, ids, store: store.serial })
    }
}

impl Run {
    /// Fills the start of `frames`, and says how many there are.
    fn walk(
        &self,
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
            native: &self.process.native,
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
            self.make_lasting(frame);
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
    fn make_lasting(&self, frame: &mut Frame) {
        *frame = match frame.kind() {
            FrameKind::Native { pc } => self.locate(pc),
            FrameKind::Failure(Failure::FrozenFrames) => {
                return self.store.counts.failures[Failure::FrozenFrames as usize].add(1);
            }
            // Only JFR shows lines. Without them, far fewer stacks are distinct.
            _ if self.events.is_none() => frame.without_bci(),
            _ => return,
        };
    }

    #[inline(never)]
    fn locate(&self, pc: u64) -> Frame {
        let Process { memory, native } = self.process;
        Label::Code(native.locate(memory, pc)).frame()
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
