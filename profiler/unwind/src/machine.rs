//! Runs a thread's next instructions on paper, to see what they do to its stack.
//!
//! A value is either known or not. The machine models what moves stack pointers and return
//! addresses around: sums, constants, and whole-word loads and stores. Any other instruction makes
//! its result unknown. Stores go to an overlay, so the thread's memory never changes.

use core::ops::Range;

use crate::{Cpu, Cursor, Memory, Registers, arm64, riscv64, x64};

/// Enough for a stub that saves every register twice. Later stores are dropped.
const MAX_STORES: usize = 80;

/// When sp becomes unknown, it moves to an address that no process has, and the code that follows
/// builds its frame there, in the overlay.
const IMAGINARY_STACK: Range<u64> = 0x5100_0000_0000_0000..0x5200_0000_0000_0000;

/// Marks a store of an unknown value in its address, which is aligned.
const UNKNOWN: u64 = 1;

/// Where an instruction sent control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To the next instruction, though it might have gone to this address.
    Branch(u64),
    /// To a function, which has returned.
    Call,
    /// To this address, if it is known.
    Jump(Option<u64>),
    /// Back to this address, if it is known.
    Return(Option<u64>),
    /// Nowhere: the instruction traps, or cannot be read.
    Stop,
}

/// All that must be saved to take another path later, as the overlay only grows.
#[derive(Clone, Copy, Default)]
pub(crate) struct State {
    pub pc: u64,
    values: [u64; 32],
    known: u32,
    stores: u32,
    since_stack_use: u32,
}

/// A thread's registers and stack, some instructions into the future.
pub struct Machine<'m, M> {
    cpu: Cpu,
    pub(crate) memory: &'m M,
    pub(crate) state: State,
    stack: Range<u64>,
    extra: Range<u64>,
    overlay: [(u64, u64); MAX_STORES],
}

impl<'m, M: Memory> Machine<'m, M> {
    /// Starts at `cursor`. The stack is live from there up to `stack_end`.
    pub fn new(cpu: Cpu, memory: &'m M, cursor: &Cursor, stack_end: u64) -> Self {
        let mut machine = Machine {
            cpu,
            memory,
            state: State { pc: cursor.pc, ..State::default() },
            stack: cursor.sp..stack_end,
            extra: 0..0,
            overlay: [(0, 0); MAX_STORES],
        };
        machine.set(cpu.sp(), Some(cursor.sp));
        machine.set(cpu.fp(), Some(cursor.fp));
        if let Some(link) = cpu.link().filter(|_| cursor.interrupted) {
            machine.set(link, Some(cursor.link));
        }
        machine.state.since_stack_use = 0;
        machine
    }

    /// Makes every register known.
    pub fn know(&mut self, registers: &Registers) {
        self.state.values = registers.general;
        self.state.known = u32::MAX;
    }

    /// Lets loads and stores reach `range` as well as the stack. All other memory is unknown, so
    /// that a pointer made up on an impossible path is never followed.
    pub fn expose(&mut self, range: Range<u64>) {
        self.extra = range;
    }

    /// Lets loads reach the words under sp that x64 keeps safe from signals. Most are stale.
    pub fn trust_red_zone(&mut self) {
        const RED_ZONE: u64 = 128;
        if self.cpu == Cpu::X64 {
            self.stack.start = self.stack.start.saturating_sub(RED_ZONE);
        }
    }

    pub fn pc(&self) -> u64 {
        self.state.pc
    }

    /// The stack pointer, unless it depends on an unknown value.
    pub fn sp(&self) -> Option<u64> {
        self.get(self.cpu.sp()).filter(|sp| !IMAGINARY_STACK.contains(sp))
    }

    /// The frame pointer. It may point into a frame that only [`load`](Self::load) can read.
    pub fn fp(&self) -> Option<u64> {
        self.get(self.cpu.fp())
    }

    /// How many instructions have run since one last changed sp or addressed memory through it.
    pub fn since_stack_use(&self) -> u32 {
        self.state.since_stack_use
    }

    #[inline]
    pub fn get(&self, register: u8) -> Option<u64> {
        let index = usize::from(register & 31);
        (self.state.known >> index & 1 == 1).then_some(self.state.values[index])
    }

    #[inline]
    pub fn set(&mut self, register: u8, mut value: Option<u64>) {
        if register == self.cpu.sp() {
            self.state.since_stack_use = 0;
            let fresh = IMAGINARY_STACK.start + ((u64::from(self.state.stores) + 1) << 32);
            value = value.or(Some(fresh));
        }
        let index = usize::from(register & 31);
        self.state.values[index] = value.unwrap_or(0);
        self.state.known = self.state.known & !(1 << index) | u32::from(value.is_some()) << index;
    }

    /// The word at `address`, as the instructions so far have left it.
    #[inline]
    pub fn load(&self, address: u64) -> Option<u64> {
        if !address.is_multiple_of(8) {
            return None;
        }
        match self.stores().rfind(|&(stored, _)| stored == address) {
            Some((_, value)) => value,
            None if self.is_live(address) => self.memory.u64(address),
            None => None,
        }
    }

    /// The addresses and values stored so far, oldest first.
    pub fn stores(&self) -> impl DoubleEndedIterator<Item = (u64, Option<u64>)> {
        let stores = self.overlay.get(..self.state.stores as usize).unwrap_or_default();
        stores.iter().map(|&(at, value)| (at & !UNKNOWN, (at & UNKNOWN == 0).then_some(value)))
    }

    /// Where a function entered right now would return to.
    pub fn caller_at_entry(&self) -> Option<Cursor> {
        let sp = self.get(self.cpu.sp())?;
        let (pc, sp) = match self.cpu.link() {
            Some(link) => (self.get(link)?, sp),
            None => (self.load(sp)?, sp.wrapping_add(8)),
        };
        Some(Cursor::at_return(self.cpu.code_address(pc), sp, self.fp().unwrap_or(0)))
    }

    /// Runs one instruction. It steps over a call, and does not take a conditional branch.
    #[inline]
    pub fn step(&mut self) -> Flow {
        self.state.since_stack_use = self.state.since_stack_use.saturating_add(1);
        let flow = match self.cpu {
            Cpu::X64 => x64::execute(self),
            Cpu::Arm64 => arm64::execute(self),
            Cpu::Riscv64 => riscv64::execute(self),
        };
        match flow.unwrap_or(Flow::Stop) {
            Flow::Call => {
                self.state.known &= self.cpu.preserved();
                Flow::Call
            }
            flow @ (Flow::Jump(Some(target)) | Flow::Return(Some(target))) => {
                self.state.pc = target;
                flow
            }
            flow => flow,
        }
    }

    /// Moves past an instruction of `length` bytes, and gives its address.
    #[inline]
    pub(crate) fn advance(&mut self, length: u64) -> u64 {
        let pc = self.state.pc;
        self.state.pc = pc.wrapping_add(length);
        pc
    }

    /// The address `offset` bytes from where `base` points.
    #[inline]
    pub(crate) fn address(&mut self, base: u8, offset: i64) -> Option<u64> {
        if base == self.cpu.sp() {
            self.state.since_stack_use = 0;
        }
        Some(self.get(base)?.wrapping_add_signed(offset))
    }

    #[inline]
    pub(crate) fn load_from(&self, address: Option<u64>) -> Option<u64> {
        self.load(address?)
    }

    #[inline]
    pub(crate) fn store(&mut self, address: Option<u64>, value: Option<u64>) {
        let Some(address) = address.filter(|address| address.is_multiple_of(8)) else {
            return;
        };
        let pushed = self.get(self.cpu.sp()).is_some_and(|sp| address.wrapping_sub(sp) < 1 << 20);
        if (pushed || self.is_live(address))
            && let Some(slot) = self.overlay.get_mut(self.state.stores as usize)
        {
            *slot = value.map_or((address | UNKNOWN, 0), |value| (address, value));
            self.state.stores += 1;
        }
    }

    /// The signal that stopped the thread has overwritten what lay below its sp.
    #[inline]
    fn is_live(&self, address: u64) -> bool {
        self.stack.contains(&address) || self.extra.contains(&address)
    }
}

/// `operation` of two values, if both are known.
#[inline]
pub(crate) fn both(
    left: Option<u64>,
    right: Option<u64>,
    operation: impl FnOnce(u64, u64) -> u64,
) -> Option<u64> {
    Some(operation(left?, right?))
}

/// `count` bits of `word`, from bit `low` up.
#[inline]
pub(crate) const fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

/// The low `count` bits of `value` as a two's complement number.
#[inline]
pub(crate) const fn signed(value: u32, count: u32) -> i64 {
    (value as i64) << (64 - count) >> (64 - count)
}
