//! Walks a whole stack of native, stub and Java frames.

mod anchor;

mod body;
mod frozen;
mod java;
mod known;
mod learn;
mod native;
mod preserved;
mod top;

use std::convert::Infallible;
use std::ops::Range;

use tierone_unwind::{Cpu, Cursor, Memory, NativeUnwinder, Registers};

use crate::epoch::Epoch;
use crate::outside::Guide;
use crate::{Caller, Failure, Frame, FrameKind, Offset, ThreadState, Vm};

/// How far a stack of unknown size may reach above its first frame.
const MAX_STACK: u64 = 1 << 30;

/// How many frames a walk may pass without recording them.
const MAX_UNRECORDED: usize = 1024;

/// Stands for a link register that is not known. No code lies there, and 0 would end the stack.
const LOST_LINK: u64 = 1;

/// Which native frames a stack shows, and how they are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CStack {
    /// Those above the Java frames, by their unwind tables.
    #[default]
    Vm,
    /// Also those between and under the Java frames.
    Vmx,
    /// Those above the Java frames, by frame pointers.
    Fp,
    /// The same as `Vm`.
    Dwarf,
    /// None, unless the thread has no Java frames: then the innermost.
    No,
}

/// Where a walk starts.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    Interrupted(&'a Registers),
    /// At a native frame of the current thread.
    Call(Cursor),
    /// At the last Java frame of a thread that is in native code or in the JVM.
    Anchor,
    /// At a system call of another thread, whose other registers are not known. The thread may wake
    /// during the walk, so nothing is learnt from it.
    Asleep {
        pc: u64,
        sp: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    /// How many frames were written, the innermost first.
    pub depth: usize,
    /// If this is set, the last frame says so too.
    pub failure: Option<Failure>,
}

pub struct Walker<'a, M, N> {
    pub cpu: Cpu,
    /// Without it, only native frames are found.
    pub vm: Option<&'a Vm>,
    pub memory: &'a M,
    pub native: &'a N,
    pub cstack: CStack,
}

/// The kind of frame that comes next.
enum Next {
    Native(Cursor),
    /// Generated code whose frame may have any shape.
    Unsettled(Cursor),
    Complete(Caller),
    /// The frame that the JVM noted, and the one to which unwind tables led.
    Anchored(Cursor, Cursor),
}

type Outcome = Result<Next, Failure>;

/// Whether another guess could do better.
fn is_broken(outcome: &Outcome) -> bool {
    matches!(outcome, Err(failure) if !matches!(failure, Failure::Truncated | Failure::MethodTableFull))
}

const DONE: Next = Next::Complete(Caller::None);

/// One walk in progress.
struct Progress<'a, M, N, G> {
    walker: &'a Walker<'a, M, N>,
    memory: &'a M,
    thread: u64,
    stack: Range<u64>,
    /// The registers of the innermost frame, if it was interrupted.
    interrupted: Option<&'a Registers>,
    /// The Java frame under the native frames being walked, if the JVM noted it.
    anchor: Option<Cursor>,
    /// Whether the thread was in a call of the JVM or of a native method.
    was_anchored: bool,
    /// Whether the stack is sure to stay as it is.
    is_still: bool,
    epoch: Epoch,
    frames: &'a mut [Frame],
    depth: usize,
    has_java: bool,
    /// Ends the walk even if memory leads it in a circle.
    fuel: usize,
    guide: Option<&'a mut G>,
}

impl<M: Memory, N: NativeUnwinder> Walker<'_, M, N> {
    /// Fills `frames` with the stack of a thread that stands still. `java_thread` is the address of
    /// its `JavaThread`, or 0 if it has none.
    #[inline]
    pub fn walk(&self, start: Start, java_thread: u64, frames: &mut [Frame]) -> Walk {
        self.walk_with(None::<&mut Infallible>, start, java_thread, frames)
    }

    /// Like [`walk`](Self::walk), but a guide stands in for Java frames, and may end it early.
    #[inline(never)]
    pub fn walk_with<'a>(
        &'a self,
        guide: Option<&'a mut impl Guide>,
        start: Start<'a>,
        java_thread: u64,
        frames: &'a mut [Frame],
    ) -> Walk {
        let memory = self.memory;
        let (cursor, registers) = match start {
            Start::Interrupted(registers) => (Some(registers.cursor(self.cpu)), Some(registers)),
            Start::Call(cursor) => (Some(cursor), None),
            Start::Anchor => (None, None),
            Start::Asleep { pc, sp } => {
                let link = self.cpu.link().map_or(0, |_| LOST_LINK);
                (Some(Cursor { pc, sp, fp: 0, link, interrupted: true }), None)
            }
        };
        let thread_vm = self.vm.filter(|_| java_thread != 0);
        let sp = cursor.map_or(0, |cursor| cursor.sp);
        let stack = thread_vm.and_then(|vm| vm.thread_stack(memory, java_thread));
        let anchor = thread_vm
            .and_then(|vm| vm.anchored(memory, java_thread.plus(vm.layout.threads.anchor)));
        let is_still = !matches!(start, Start::Asleep { .. });
        // The compilers' threads have no Java frames, and are spared the read.
        let may_have_java = thread_vm.filter(|vm| {
            is_still
                && guide.is_none()
                && (anchor.is_some()
                    || vm.thread_state(memory, java_thread) == Some(ThreadState::Java))
        });
        let mut progress = Progress {
            walker: self,
            memory,
            thread: java_thread,
            stack: stack
                .filter(|stack| !stack.is_empty())
                .unwrap_or(sp..sp.saturating_add(MAX_STACK)),
            interrupted: registers,
            anchor,
            was_anchored: anchor.is_some(),
            is_still,
            epoch: may_have_java.map(|vm| vm.epoch(memory)).unwrap_or_default(),
            fuel: frames.len().saturating_add(MAX_UNRECORDED),
            frames,
            depth: 0,
            has_java: false,
            guide,
        };
        let mut failure = progress.run(cursor).err();
        if !progress.has_java
            && matches!(failure, None | Some(Failure::BreakNative))
            && thread_vm.and_then(|vm| vm.thread_state(memory, java_thread))
                == Some(ThreadState::Java)
        {
            failure = Some(Failure::UnknownJava);
        }
        if let Some(failure) = failure {
            progress.depth = progress.depth.min(progress.frames.len().saturating_sub(1));
            let _ = progress.push(FrameKind::Failure(failure));
        }
        Walk { depth: progress.depth, failure }
    }
}

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    fn run(&mut self, start: Option<Cursor>) -> Result<(), Failure> {
        let Some(vm) = self.walker.vm else {
            return start.map_or(Ok(()), |cursor| self.native(cursor).map(drop));
        };
        let mut deoptimization = Some(self.thread)
            .filter(|&at| at != 0)
            .and_then(|at| vm.deoptimization(self.memory, at));
        let mut next = match start {
            Some(cursor) if vm.is_generated(cursor.pc) => Next::Unsettled(cursor),
            Some(cursor) => Next::Native(cursor),
            None => self.take_anchor().unwrap_or(DONE),
        };
        let mut registers = self.interrupted;
        loop {
            self.spend()?;
            let registers = registers.take();
            next = match next {
                Next::Native(cursor) => self.native(cursor)?,
                _ if let Some(deoptimization) = deoptimization.take() => {
                    self.deoptimizing(vm, &deoptimization)?
                }
                Next::Unsettled(cursor) => self.unsettled(vm, cursor, registers)?,
                Next::Anchored(anchor, unwound) => self.anchored(vm, anchor, unwound)?,
                Next::Complete(Caller::None) => return Ok(()),
                Next::Complete(caller) => self.complete(vm, caller)?,
            };
        }
    }

    fn take_anchor(&mut self) -> Option<Next> {
        self.anchor.take().map(|cursor| Next::Complete(Caller::Runtime(cursor)))
    }

    #[inline]
    fn spend(&mut self) -> Result<(), Failure> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Failure::Truncated)?;
        Ok(())
    }

    #[inline]
    fn push(&mut self, kind: FrameKind) -> Result<(), Failure> {
        *self.frames.get_mut(self.depth).ok_or(Failure::Truncated)? = Frame::new(kind);
        self.depth += 1;
        Ok(())
    }
}
