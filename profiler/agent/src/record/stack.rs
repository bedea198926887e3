//! Walks one stack, and stores its frames in a form that outlives the code they ran.

use tierone_hotspot::{Failure, Frame, FrameKind, Start, Walker};
use tierone_profile::options::StackDepth;
use tierone_symbols::CodeId;

use super::run::{Captured, KERNEL_FRAMES, Run};
use super::slot::Slot;
use crate::jvm;
use crate::sys::clock;
use crate::sys::cpu;
use crate::sys::guard;
use crate::sys::process::Process;
use crate::sys::thread::Tid;

/// The payload of the `Custom` frame that stands for a stack that did not fit. Any other payload
/// is native code.
const OVERFLOW: u64 = (1 << 56) - 1;

pub(crate) fn overflow_frame() -> u64 {
    Frame::new(FrameKind::Custom(OVERFLOW)).to_bits()
}

/// The native code of a `Custom` frame, or `None` for the overflow frame.
pub(crate) fn code_of(payload: u64) -> Option<CodeId> {
    (payload != OVERFLOW).then(|| CodeId::from_bits(payload))
}

pub(super) fn current_java_thread() -> u64 {
    jvm::get().map_or(0, jvm::Vm::current_thread)
}

impl Slot {
    /// `top` is what lies above the walk: kernel frames, or a hooked function.
    pub(super) fn capture(
        &mut self,
        start: Start,
        tid: Tid,
        java_thread: u64,
        top: impl Iterator<Item = FrameKind>,
    ) -> Option<Captured> {
        let time = clock::now();
        let is_current = tid == self.tid();
        let (run, buffer) = self.run_and_buffer();
        let mut top_depth = 0;
        for (frame, kind) in as_frames(buffer).iter_mut().take(KERNEL_FRAMES).zip(top) {
            *frame = Frame::new(kind);
            run.make_lasting(frame);
            top_depth += 1;
        }
        let user_depth = run.walk(start, java_thread, as_frames(buffer.get_mut(top_depth..)?))?;
        let walked = clock::now();

        let store = &run.store;
        let trace = store.intern(buffer.get(..top_depth + user_depth)?);
        let mut thread = tid;
        if run.by_thread || run.events.is_some() {
            store.note_thread(tid, is_current);
            thread = run.virtual_thread(tid, java_thread).unwrap_or(tid);
        }
        store.counts.walks.add(1);
        store.counts.walk_nanos.add(walked.wrapping_sub(time));
        store.counts.store_nanos.add(clock::now().wrapping_sub(walked));
        Some(Captured { trace, tid, thread, time, store: store.serial })
    }
}

impl Run {
    /// Fills the start of `frames`, and says how many there are.
    fn walk(&self, start: Start, java_thread: u64, frames: &mut [Frame]) -> Option<usize> {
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
    fn virtual_thread(&self, carrier: Tid, java_thread: u64) -> Option<Tid> {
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
        Frame::new(FrameKind::Custom(native.locate(memory, pc).to_bits()))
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
