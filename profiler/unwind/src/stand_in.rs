//! Lets a breakpoint stay in place: its handler does the work of the instruction that it replaces.
//!
//! Only simple instructions can be stood in for, so the breakpoint goes on the first such one of a
//! function. Every call passes it, as no branch comes before it.

use crate::effect::Effect;
use crate::{Cpu, Cursor, Flow, Machine, Memory, Registers, arm64, riscv64, x64};

const MAX_INSTRUCTIONS: usize = 64;

/// An instruction whose effect is known in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StandIn {
    pub address: u64,
    /// Whether the function's first four arguments are still in their registers there.
    pub has_arguments: bool,
    cpu: Cpu,
    next: u64,
    effect: Effect,
}

/// What to change in the thread's registers and stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub pc: u64,
    pub register: Option<(u8, u64)>,
    /// An address and its word.
    pub store: Option<(u64, u64)>,
}

impl Cpu {
    /// The registers of a C function's first arguments.
    pub const fn arguments(self) -> [u8; 4] {
        match self {
            Cpu::X64 => [5, 4, 1, 2],
            Cpu::Arm64 => [0, 1, 2, 3],
            Cpu::Riscv64 => [10, 11, 12, 13],
        }
    }
}

impl StandIn {
    pub fn find(cpu: Cpu, memory: &impl Memory, function: u64) -> Option<Self> {
        let mut machine = Machine::new(cpu, memory, &Cursor::at_return(function, 0, 0), 0);
        let marks = cpu.arguments().map(|it| (it, Some(0x1234_5678_9abc_def0 + u64::from(it))));
        marks.into_iter().for_each(|(register, mark)| machine.set(register, mark));
        for _ in 0..MAX_INSTRUCTIONS {
            let has_arguments = marks.iter().all(|&(it, mark)| machine.get(it) == mark);
            let (address, flow) = (machine.pc(), machine.step());
            let effect = match cpu {
                Cpu::X64 => x64::effect(memory, address, flow),
                Cpu::Arm64 => arm64::effect(memory.u32(address)?, address, flow),
                Cpu::Riscv64 => riscv64::effect(memory, address, flow),
            };
            if let Some(effect) = effect {
                return Some(Self { address, has_arguments, cpu, next: machine.pc(), effect });
            }
            (flow == Flow::Next).then_some(())?;
        }
        None
    }

    /// `flags` is x64's `rflags` or arm64's `pstate`.
    #[inline]
    pub fn run(&self, memory: &impl Memory, registers: &Registers, flags: u64) -> Option<Outcome> {
        let (sp, mut outcome) = (self.cpu.sp(), Outcome { pc: self.next, ..Outcome::default() });
        match self.effect {
            Effect::Set { register, base, offset } => {
                let base = base.map_or(Some(0), |it| registers.get(it))?;
                outcome.register = Some((register, base.wrapping_add_signed(offset)));
            }
            Effect::Push(register) => {
                let top = registers.get(sp)?.wrapping_sub(8);
                outcome.register = Some((sp, top));
                outcome.store = Some((top, registers.get(register)?));
            }
            Effect::Branch(test, _) if !test.holds(registers, flags)? => {}
            Effect::Branch(_, target) | Effect::Jump(target) => outcome.pc = target,
            Effect::Return => match self.cpu.link() {
                Some(link) => outcome.pc = self.cpu.code_address(registers.get(link)?),
                None => {
                    outcome.pc = memory.u64(registers.get(sp)?)?;
                    outcome.register = Some((sp, registers.get(sp)?.wrapping_add(8)));
                }
            },
        }
        Some(outcome)
    }
}
