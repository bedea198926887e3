//! Native frames that are found without an unwind table.

use std::cell::Cell;

use tierone_hotspot::{CStack, Failure, Frame, FrameKind, Start, Vm, Walker};
use tierone_unwind::{Cpu, Cursor, Memory, NativeUnwinder, Region, Registers};

use crate::recording::{NativeSteps, Recording};

const FUNCTION: u64 = 0x1_0000;
const CALLER: u64 = 0x2_0000;
const ROOT: u64 = 0x3_0000;
const SP: u64 = 0x7000;

/// The return addresses found, given the link register and the one in the frame record at sp.
fn callers(cpu: Cpu, link: u64, saved: u64, caller_sp: u64) -> Vec<u64> {
    // No-ops, then a load of the target through a pointer, and the jump.
    let [nop, load, jump]: [u32; 3] = match cpu {
        Cpu::Arm64 => [0xd503_201f, 0xf940_0003, 0xd61f_0060],
        _ => [0x13, 0x5_3683, 0x6_8067],
    };
    let code: Vec<u8> = [nop, nop, nop, nop, load, jump].map(u32::to_le_bytes).concat();
    let stack = [0, saved].map(u64::to_le_bytes).concat();
    let regions = [Region { start: FUNCTION, bytes: &code }, Region { start: SP, bytes: &stack }];
    let tables = NativeSteps {
        callers: [
            ((CALLER, caller_sp), Cursor::at_return(ROOT, SP + 64, 0)),
            ((ROOT, SP + 64), Cursor::at_return(0, SP + 64, 0)),
        ]
        .into(),
        restored: [].into(),
    };
    let mut registers = Registers { pc: FUNCTION, general: [0; 32] };
    let fp = if cpu == Cpu::Arm64 { SP } else { SP + 16 };
    for (number, value) in [(cpu.sp(), SP), (cpu.fp(), fp), (cpu.link().unwrap(), link)] {
        registers.general[usize::from(number)] = value;
    }
    let memory = &regions.as_slice();
    let walker = Walker { cpu, vm: None, memory, native: &tables, cstack: CStack::Vm };
    let mut frames = [Frame::default(); 8];
    let walk = walker.walk(Start::Interrupted(&registers), 0, &mut frames);
    let return_address = |frame: &Frame| match frame.kind() {
        FrameKind::Native { pc } => pc + 1,
        other => panic!("{cpu:?}: {other:?}"),
    };
    frames[1..walk.depth].iter().map(return_address).collect()
}

#[test]
fn a_leaf_returns_through_the_link_register() {
    for cpu in [Cpu::Arm64, Cpu::Riscv64] {
        assert_eq!(callers(cpu, CALLER, ROOT, SP), [CALLER, ROOT]);
    }
}

#[test]
fn a_function_with_a_frame_returns_through_its_record() {
    for cpu in [Cpu::Arm64, Cpu::Riscv64] {
        for link in [CALLER, FUNCTION + 4] {
            assert_eq!(callers(cpu, link, CALLER, SP + 16), [CALLER, ROOT]);
        }
    }
}

/// The table of a function that has built no frame.
struct Leaf;

impl NativeUnwinder for Leaf {
    fn step<M: Memory>(&self, _: &M, at: &Cursor) -> Option<Cursor> {
        Some(Cursor::at_return(at.link, at.sp, at.fp))
    }

    fn restore<M: Memory>(&self, _: &M, _: &Cursor, _: u8, _: Option<u64>) -> Option<u64> {
        None
    }
}

#[test]
fn a_sleepers_leaf_is_not_taken_for_the_bottom() {
    for cpu in [Cpu::Arm64, Cpu::Riscv64] {
        let memory = &Region { start: 0, bytes: &[] };
        let walker = Walker { cpu, vm: None, memory, native: &Leaf, cstack: CStack::Vm };
        let walk =
            walker.walk(Start::Asleep { pc: FUNCTION, sp: SP }, 0, &mut [Frame::default(); 8]);
        assert_eq!((walk.depth, walk.failure), (2, Some(Failure::BreakNative)));
    }
}

/// Three frames of libjvm lie under the interrupted one. The tables know only the first and the last.
#[test]
fn calls_within_the_jvm_are_followed_by_fp_where_that_gives_sp_too() {
    for (jvm, needs_no_table) in [("x64-21", true), ("riscv64-21", true), ("arm64-21", false)] {
        let (recording, mut vm) = (Recording::load(jvm), None);
        recording.for_each(|_, fresh, memory| {
            vm.get_or_insert_with(|| Vm::new(fresh.layout().clone(), memory).unwrap());
        });
        let (cpu, mut vm) = (recording.cpu, vm.unwrap());
        vm.note_own_code(FUNCTION..ROOT);
        let fp = |record: u64| record + record - cpu.frame_record(record);
        // The last record is stale: only a table may lead out of libjvm.
        let words = [fp(SP + 16), CALLER + 8, fp(SP + 32), CALLER + 16, 0, ROOT + 8];
        let memory = &Region { start: SP, bytes: &words.map(u64::to_le_bytes).concat() };
        let callers = [
            ((FUNCTION, SP), Cursor::at_return(CALLER, SP, fp(SP))),
            ((CALLER + 16, SP + 32), Cursor::at_return(ROOT, SP + 64, 0)),
            ((ROOT, SP + 64), Cursor::at_return(0, SP + 64, 0)),
        ];
        let native = &NativeSteps { callers: callers.into(), restored: [].into() };
        let mut registers = Registers { pc: FUNCTION, general: [0; 32] };
        registers.general[usize::from(cpu.sp())] = SP;
        let tables_asked = Asked(native, Cell::new(0));
        let walker =
            Walker { cpu, vm: Some(&vm), memory, native: &tables_asked, cstack: CStack::Vm };
        let mut frames = [Frame::default(); 8];
        let walk = walker.walk(Start::Interrupted(&registers), 0, &mut frames);
        let expected = [FUNCTION, CALLER - 1, CALLER + 7, CALLER + 15, ROOT - 1];
        assert_eq!(
            frames[..walk.depth],
            expected.map(|pc| Frame::new(FrameKind::Native { pc })),
            "{jvm}"
        );
        assert_eq!(tables_asked.1.get(), if needs_no_table { 3 } else { 5 }, "{jvm}");
    }
}

struct Asked<'a>(&'a NativeSteps, Cell<usize>);

impl NativeUnwinder for Asked<'_> {
    fn step<M: Memory>(&self, memory: &M, at: &Cursor) -> Option<Cursor> {
        self.1.set(self.1.get() + 1);
        self.0.step(memory, at)
    }

    fn restore<M: Memory>(&self, _: &M, _: &Cursor, _: u8, _: Option<u64>) -> Option<u64> {
        None
    }
}
