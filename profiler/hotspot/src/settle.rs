//! Makes sense of a frame that may be half built, half gone, or have extra words pushed.
//!
//! The thread's next instructions are run on paper until they reach a point at which the frame's
//! shape is known: a return, a jump to other code, or a call that the JVM itself could walk.

use tierone_unwind::{Cursor, Flow, Machine, Memory, Verdict};

use crate::abi::{LAST_SP_SLOT, SENDER_SP_SLOT};
use crate::blob::{Blob, BlobKind};
use crate::epoch::Epoch;
use crate::{Activation, Caller, Failure, Offset, Step, Vm};

/// A method that runs this many instructions without using sp is in its body: no prologue,
/// epilogue or spill around a leaf call is as quiet.
const QUIET: u32 = 10;
/// Nor is any as long as this, though it saves and restores every register.
const LONGEST_DETOUR: u32 = 200;
const METHOD_BUDGET: u32 = 2000;
const INTERPRETER_BUDGET: u32 = 400;
/// The unrolled rounds of a digest take a few thousand instructions.
const STUB_BUDGET: u32 = 8000;

/// 65,535 locals and as many operands.
const MAX_INTERPRETED_FRAME: u64 = 1 << 20;
const NEAR_FRAME: u64 = 1024;

/// Where a frame leads. The machine is left at that point.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    /// The frame is complete here, or has returned to a Java method.
    Frame(Cursor),
    /// It returns to code that may itself be in the middle of something.
    Return,
    /// It jumps away, so its caller is one of [`Vm::callers_after_jump`].
    Jump { target: Option<u64>, through_adapter: bool },
    /// It replaces sp with a value that a call computes.
    StackSwitch,
}

/// A frame's caller when `machine` has just returned to it.
fn returned<M: Memory>(machine: &Machine<M>) -> Option<Cursor> {
    Some(Cursor::at_return(machine.pc(), machine.sp()?, machine.fp().unwrap_or(0)))
}

fn found_if<T>(answer: Option<T>) -> Verdict<T> {
    answer.map_or(Verdict::DeadEnd, Verdict::Found)
}

impl Vm {
    /// Finds the way out of a compiled method. With `thorough`, a quiet stretch proves nothing.
    pub(crate) fn settle_method<M: Memory>(
        &self,
        memory: &M,
        machine: &mut Machine<M>,
        blob: &Blob,
        thorough: bool,
    ) -> Option<Exit> {
        let built = self.frame_built_at(memory, blob)?;
        let stubs = blob.part(memory, self.layout.nmethods.stubs)?;
        let complete = |machine: &Machine<M>| {
            self.above(machine.sp()?, blob.frame_size, |at| machine.load(at)).map(Exit::Frame)
        };
        let (mut next, mut executed) = (machine.pc(), 0);
        let exit = machine.explore(METHOD_BUDGET, |machine, flow| {
            let pc = std::mem::replace(&mut next, machine.pc());
            let has_frame = blob.frame_size != 0 && pc >= built;
            executed += 1;
            let in_body = machine.since_stack_use() >= QUIET || executed > LONGEST_DETOUR;
            match flow {
                Flow::Return(Some(_)) => found_if(returned(machine).map(Exit::Frame)),
                Flow::Jump(Some(target)) if blob.contains(target) => Verdict::Continue,
                Flow::Jump(_) if machine.sp().is_none() => Verdict::DeadEnd,
                // C1 calls some stubs by setting the link register and jumping.
                Flow::Jump(_) if has_frame && self.links_back(memory, machine, blob) => {
                    found_if(complete(machine))
                }
                // The stubs after the code run with the frame in place. Those that pass a call on
                // have its return address on top.
                Flow::Jump(_) if has_frame && pc >= stubs => {
                    let caller = machine.caller_at_entry().filter(|at| blob.contains(at.pc));
                    let sp = caller.map(|caller| caller.sp).or(machine.sp());
                    let caller =
                        sp.and_then(|sp| self.above(sp, blob.frame_size, |at| machine.load(at)));
                    found_if(caller.map(Exit::Frame))
                }
                // A jump through a switch's table.
                Flow::Jump(None) if has_frame => found_if(complete(machine)),
                Flow::Jump(target) => Verdict::Found(Exit::Jump { target, through_adapter: false }),
                Flow::Call if self.pc_desc(memory, blob, next).is_some_and(|desc| desc.exact) => {
                    found_if(complete(machine))
                }
                Flow::Next | Flow::Branch(_) if has_frame && in_body && !thorough => {
                    complete(machine).map_or(Verdict::Continue, Verdict::Found)
                }
                _ => Verdict::Continue,
            }
        });
        exit.or_else(|| match machine.pc() < built {
            // The entry of a method that may no longer be called is patched to trap.
            true => Some(Exit::Jump { target: None, through_adapter: false }),
            false => complete(machine),
        })
    }

    /// Whether the link register points into `blob`, though no call can have put it there.
    fn links_back<M: Memory>(&self, memory: &M, machine: &Machine<M>, blob: &Blob) -> bool {
        let cpu = self.layout.cpu;
        let follows_call = |pc: u64| {
            let call = Cursor::at_return(pc.wrapping_sub(4), 0, 0);
            Machine::new(cpu, memory, &call, 0).step() == Flow::Call
        };
        cpu.link().and_then(|link| machine.get(link)).is_some_and(|pc| {
            blob.contains(pc) && !follows_call(pc) && !self.is_deopt_handler(memory, blob, pc)
        })
    }

    /// The address from which a method's frame is built and its entry barrier passed.
    #[inline]
    pub(crate) fn frame_built_at(&self, memory: &impl Memory, blob: &Blob) -> Option<u64> {
        let offset = self.layout.blobs.frame_complete.read(memory, blob.address)?;
        Some(blob.part(memory, self.layout.blobs.code)?.wrapping_add_signed(offset.max(0)))
    }

    /// Finds the way out of a stub, which with `is_in_call` is waiting for a call to return.
    pub(crate) fn settle_stub<M: Memory>(
        &self,
        memory: &M,
        machine: &mut Machine<M>,
        blob: &Blob,
        is_in_call: bool,
    ) -> Option<Exit> {
        if is_in_call && let Some(exit) = self.leave_by_size(memory, machine, blob) {
            return Some(exit);
        }
        // After a call, a stub first checks for an exception, and hands that to another stub in
        // a state that can only be guessed. An adapter's jumps to other stubs come before it has
        // noted the caller's sp.
        let is_adapter = blob.kind == BlobKind::Adapter;
        let side_exits: &[bool] =
            if is_adapter || blob.frame_size != 0 { &[false, true] } else { &[true] };
        side_exits.iter().find_map(|&allowed| self.explore_stub(memory, machine, blob, allowed))
    }

    /// The caller of a stub whose frame is complete, if that is a call in a compiled method.
    fn leave_by_size<M: Memory>(
        &self,
        memory: &M,
        machine: &Machine<M>,
        blob: &Blob,
    ) -> Option<Exit> {
        let sp = machine.sp().filter(|_| blob.frame_size != 0)?;
        let caller = self.above(sp, blob.frame_size, |at| machine.load(at))?;
        self.is_compiled_call(memory, &caller).then_some(Exit::Frame(caller))
    }

    fn explore_stub<M: Memory>(
        &self,
        memory: &M,
        machine: &mut Machine<M>,
        blob: &Blob,
        allows_side_exit: bool,
    ) -> Option<Exit> {
        let through_adapter = blob.kind == BlobKind::Adapter && !allows_side_exit;
        let by_size = |machine: &Machine<M>| self.leave_by_size(memory, machine, blob);
        let mut switched_stack = false;
        let exit = machine.explore(STUB_BUDGET, |machine, flow| {
            switched_stack |= machine.sp().is_none();
            match flow {
                Flow::Return(Some(_)) => found_if(machine.sp().map(|_| Exit::Return)),
                Flow::Jump(Some(target)) if blob.contains(target) => Verdict::Continue,
                Flow::Jump(target) => {
                    let is_side_exit = |target| {
                        !self.interpreter.contains(&target)
                            && self.blob_at(memory, target).is_some_and(|to| !to.is_method())
                    };
                    if !allows_side_exit && target.is_some_and(is_side_exit) {
                        return Verdict::DeadEnd;
                    }
                    let exit = Exit::Jump { target, through_adapter };
                    found_if(
                        match self
                            .callers_after_jump(memory, machine, target, through_adapter)
                            .next()
                        {
                            Some(Caller::Java(_)) => Some(exit),
                            // A stub may hand its frame over to another, to forward an exception.
                            guess => by_size(machine).or(guess.map(|_| exit)),
                        },
                    )
                }
                // Stubs that go on to unwind or replace frames are walkable when they call the JVM.
                Flow::Call => by_size(machine).map_or(Verdict::Continue, Verdict::Found),
                _ => Verdict::Continue,
            }
        });
        exit.or(switched_stack.then_some(Exit::StackSwitch))
    }

    /// Finds the interpreted frame that is running or being built. If that frame is already gone,
    /// gives the way out instead.
    pub(crate) fn settle_interpreter<M: Memory>(
        &self,
        memory: &M,
        machine: &mut Machine<M>,
    ) -> Result<Step, Option<Exit>> {
        let cpu = self.layout.cpu;
        let bcp = machine.get(self.layout.abi.bcp_register);
        let sp = machine.sp().unwrap_or(0);
        let frame = |machine: &Machine<M>, fp| {
            self.top_interpreted(memory, sp, fp, bcp, |at| machine.load(at))
        };
        // A frame that is in a call belongs to a caller, whose fp is still, or again, in place.
        let idle_fp = |machine: &Machine<M>| {
            let is_idle =
                |fp: &u64| machine.load(cpu.frame_record(*fp).words(LAST_SP_SLOT)) == Some(0);
            machine.fp().filter(is_idle)
        };
        // The instructions ahead may be those that start a call.
        let at_first = idle_fp(machine);
        let running = |machine: &Machine<M>| {
            frame(
                machine,
                at_first.filter(|_| at_first == machine.fp()).or_else(|| idle_fp(machine))?,
            )
        };
        let mut last_fp = machine.fp();
        let found = machine.explore(INTERPRETER_BUDGET, |machine, flow| {
            let fp = std::mem::replace(&mut last_fp, machine.fp());
            let popped = fp.filter(|&old| {
                last_fp != fp
                    && machine.load(cpu.frame_record(old)).is_some_and(|up| Some(up) == last_fp)
            });
            if let Some(step) = popped.and_then(|fp| frame(machine, fp)) {
                return Verdict::Found(Ok(step));
            }
            match flow {
                Flow::Call => {
                    running(machine).map_or(Verdict::Continue, |at| Verdict::Found(Ok(at)))
                }
                Flow::Jump(Some(target)) if self.interpreter.contains(&target) => Verdict::Continue,
                Flow::Jump(target) | Flow::Return(target) => {
                    match running(machine) {
                        Some(step) => Verdict::Found(Ok(step)),
                        None if matches!(flow, Flow::Return(Some(_))) => {
                            found_if(returned(machine).map(|caller| Err(Some(Exit::Frame(caller)))))
                        }
                        None => {
                            let leads_on = self
                                .callers_after_jump(memory, machine, target, false)
                                .next()
                                .is_some();
                            found_if(leads_on.then_some(Err(Some(Exit::Jump {
                                target,
                                through_adapter: false,
                            }))))
                        }
                    }
                }
                _ => Verdict::Continue,
            }
        });
        // An intrinsic with no frame may keep its return address in a register that C code has
        // saved somewhere. Its caller's frame is then directly above.
        found.unwrap_or_else(|| {
            let is_near =
                |fp: &u64| machine.sp().is_some_and(|sp| fp.wrapping_sub(sp) < NEAR_FRAME);
            machine.fp().filter(is_near).and_then(|fp| frame(machine, fp)).ok_or(None)
        })
    }

    /// The interpreted frame at `fp`, unless that is one of the plain frames that the interpreter
    /// builds to save registers around a collector's barrier.
    #[inline]
    pub(crate) fn top_interpreted(
        &self,
        memory: &impl Memory,
        sp: u64,
        fp: u64,
        live_bcp: Option<u64>,
        load: impl Fn(u64) -> Option<u64>,
    ) -> Option<Step> {
        let record = self.layout.cpu.frame_record(fp);
        load(record.words(SENDER_SP_SLOT))
            .filter(|sender| sender.abs_diff(sp) < MAX_INTERPRETED_FRAME)?;
        load(record.words(1)).filter(|&pc| self.is_generated(self.layout.cpu.code_address(pc)))?;
        let step = self.interpreted(memory, fp, live_bcp, load)?;
        let Activation::Interpreted { method, .. } = step.activation else {
            return None;
        };
        const BROKEN: Failure = Failure::BreakInterpreted;
        (self.identify(memory, Epoch::default(), method, BROKEN) != Err(BROKEN)).then_some(step)
    }

    /// What the method of `blob` is running at `pc`, which need not be a call.
    #[inline]
    pub(crate) fn activation_at(
        &self,
        memory: &impl Memory,
        blob: &Blob,
        pc: u64,
    ) -> Option<Activation> {
        let in_body = pc >= self.frame_built_at(memory, blob)?;
        let scope = if in_body { self.pc_desc(memory, blob, pc)?.scope } else { 0 };
        Some(Activation::Compiled { nmethod: blob.address, scope })
    }
}
