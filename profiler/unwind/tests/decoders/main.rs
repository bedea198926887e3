//! Runs random instructions, and compares what each does with what LLVM says that it is: its
//! length, where it sends control, and which registers it writes.

#[macro_use]
extern crate tierone_harness;

mod llvm;
mod meaning;
mod stand_ins;

use std::collections::BTreeMap;

use llvm::Instruction;
use meaning::Control;
use tierone_unwind::{Cpu, Cursor, Flow, Machine, Region, Registers};

const CODE: u64 = 0x1000_0000;
const CANDIDATES: usize = 60_000;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}

struct Effect {
    flow: Flow,
    pc: u64,
    registers: [Option<u64>; 32],
}

fn run(cpu: Cpu, bytes: &[u8], general: [u64; 32]) -> Effect {
    let padded = [bytes, &[0; 16]].concat();
    let memory = Region { start: CODE, bytes: &padded };
    let mut machine = Machine::new(cpu, &memory, &Cursor::at_return(CODE, 0, 0), 0);
    machine.know(&Registers { pc: CODE, general });
    let flow = machine.step();
    let get = |number| if number == cpu.sp() { machine.sp() } else { machine.get(number) };
    Effect { flow, pc: machine.pc(), registers: std::array::from_fn(|number| get(number as u8)) }
}

fn disagreement(cpu: Cpu, instruction: &Instruction, random: &mut fastrand::Rng) -> Option<String> {
    let mut before: [u64; 32] = std::array::from_fn(|_| random.u64(1 << 40..1 << 47));
    if cpu == Cpu::Riscv64 {
        before[0] = 0;
    }
    let after = run(cpu, &instruction.bytes, before);
    let control = match after.flow {
        Flow::Next => Control::Next,
        Flow::Branch(_) => Control::Branch,
        Flow::Call | Flow::Jump(_) | Flow::Return(_) => Control::Away,
        Flow::Stop => Control::Stop,
    };
    if meaning::control(cpu, instruction)? != control {
        return Some(format!("{control:?}"));
    }
    if !matches!(control, Control::Next | Control::Branch) {
        return None;
    }
    if after.pc != CODE + instruction.bytes.len() as u64 {
        return Some(format!("{} bytes", after.pc - CODE));
    }
    let written = meaning::written(cpu, instruction)?;
    let is_wrong = |&number: &usize| match (written.contains(&number), after.registers[number]) {
        _ if (cpu, number) == (Cpu::Riscv64, 0) => false,
        (false, value) => value != Some(before[number]),
        (true, None) => meaning::result(cpu, instruction, &before).is_some(),
        (true, Some(value)) => match meaning::result(cpu, instruction, &before) {
            Some(expected) => value != expected,
            None => value == before[number] && !meaning::may_keep(cpu, instruction, number),
        },
    };
    (0..32).find(is_wrong).map(|number| format!("register {number}"))
}

fn compare(cpu: Cpu, least_mnemonics: usize, candidate: fn(&mut fastrand::Rng) -> Vec<u8>) {
    let mut random = fastrand::Rng::with_seed(17);
    let candidates = (0..CANDIDATES).map(|_| candidate(&mut random));
    let Some(instructions) = llvm::disassemble(cpu, candidates) else { return };
    let mut mnemonics = BTreeMap::new();
    for instruction in &instructions {
        let first: &mut Option<String> = mnemonics.entry(&instruction.mnemonic).or_default();
        let found = disagreement(cpu, instruction, &mut random);
        *first = first.take().or(found.map(|it| format!("{instruction:02x?}: {it}")));
    }
    assert!(mnemonics.len() >= least_mnemonics, "only {} mnemonics", mnemonics.len());
    let wrong = Vec::from_iter(mnemonics.into_values().flatten());
    assert!(wrong.is_empty(), "{} mnemonics:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn riscv64_agrees_with_llvm() {
    compare(Cpu::Riscv64, 400, |random| {
        let word = random.u32(..);
        match random.u8(..4) {
            0 => (word as u16 & !(1 << random.u8(..2))).to_le_bytes().into(),
            // The arithmetic of Zba and its kin leaves most of the top bits at zero.
            1 => (word & 0x69ff_ff88 | 0x33).to_le_bytes().into(),
            _ => (word | 3).to_le_bytes().into(),
        }
    });
}

#[test]
fn arm64_agrees_with_llvm() {
    // Pointer authentication and the vector instructions with integer results are rare by chance.
    const DENSE: [(u32, u32); 5] = [
        (0xdac1_0000, 0x7fff),
        (0x0420_4000, 0xdf_bfff),
        (0x2520_8000, 0xcf_3fff),
        (0x0520_a000, 0xd1_1fff),
        (0x1e20_0000, 0x80df_03ff),
    ];
    compare(Cpu::Arm64, 600, |random| {
        let (fixed, free) = DENSE.get(random.usize(..40)).unwrap_or(&(0, u32::MAX));
        (fixed | random.u32(..) & free).to_le_bytes().into()
    });
}

#[test]
fn x64_agrees_with_llvm() {
    const STARTS: [&[u8]; 10] = [
        &[],
        &[0x48],
        &[0x0f],
        &[0x66, 0x0f],
        &[0xf3, 0x48, 0x0f],
        &[0x66, 0x0f, 0x38],
        &[0x66, 0x0f, 0x3a],
        &[0xc5],
        &[0xc4],
        &[0x62],
    ];
    compare(Cpu::X64, 600, |random| {
        let start = STARTS[random.usize(..STARTS.len())].iter().copied();
        start.chain(std::iter::repeat_with(|| random.u8(..))).take(11).collect()
    });
}
