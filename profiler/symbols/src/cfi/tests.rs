#![allow(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

use gimli::{CfaRule, RegisterRule, UnwindSection};
use tierone_unwind::Region;

use super::*;
use crate::elf::Source;
use crate::elf::file::{DiskFile, ElfFile};
use crate::testing::{FUNCTION, HEADER, eh_frame, mutations};
use crate::{HOST, Native};

const SP: u64 = 0x7000;
const FP: u64 = 0x7040;
const LINK: u64 = 0x1234;
/// What a preserved register holds in the test frame.
const LIVE: u64 = 0x5678;

/// What the test stack holds at `address`.
const fn at(address: u64) -> u64 {
    address + 0x100
}

/// Gives `visit` the table and the test stack, and a frame at `offset` in the function.
fn in_frame<T>(
    table: &[u8],
    offset: u64,
    interrupted: bool,
    visit: impl FnOnce(&&[Region], &Cursor) -> T,
) -> T {
    let stack: Vec<u8> = (SP..SP + 0x400).step_by(8).flat_map(|it| at(it).to_le_bytes()).collect();
    let regions = [(HEADER, table), (SP, &stack)].map(|(start, bytes)| Region { start, bytes });
    let cursor = Cursor { pc: FUNCTION + offset, sp: SP, fp: FP, link: LINK, interrupted };
    visit(&regions.as_slice(), &cursor)
}

fn step_in(cpu: Cpu, table: &[u8], offset: u64, interrupted: bool) -> Option<Cursor> {
    in_frame(table, offset, interrupted, |memory, cursor| {
        find_rule(memory, cpu, HEADER, cursor.pc)?.0.apply(memory, cpu, cursor)
    })
}

fn restore_in(cpu: Cpu, table: &[u8], offset: u64, register: u8) -> Option<u64> {
    in_frame(table, offset, true, |memory, cursor| {
        restore_register(memory, cpu, HEADER, cursor, (register, Some(LIVE)))
    })
}

/// Each row is an offset in the function, and the caller's pc, sp and fp there.
fn assert_callers(cpu: Cpu, program: &[u8], rows: &[(u64, [u64; 3])]) {
    let table = eh_frame(cpu, program);
    for &(offset, [pc, sp, fp]) in rows {
        let expected = Some(Cursor::at_return(pc, sp, fp));
        assert_eq!(step_in(cpu, &table, offset, true), expected, "at {offset}");
    }
}

/// push rbp; mov rbp, rsp; ...; pop rbp; ret
const X64_FRAME: &[u8] = &[0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6, 0x4a, 0x0c, 7, 8];
/// paciasp; stp x29, x30, [sp, -32]!; ...; ldp; ret; more of the body
const ARM64_FRAME: &[u8] =
    &[0x41, 0x2d, 0x41, 0x0e, 32, 0x9d, 4, 0x9e, 3, 0x44, 0x0a, 0xde, 0xdd, 0x0e, 0, 0x41, 0x0b];
/// addi sp, sp, -48; sd ra, 40(sp); sd s0, 32(sp); addi s0, sp, 48
const RISCV64_FRAME: &[u8] = &[0x42, 0x0e, 48, 0x44, 0x81, 2, 0x88, 4, 0x42, 0x0c, 8, 0];
/// CFA = [rbp - 8], and rbp is saved at [rbp].
const X64_REALIGNED: &[u8] = &[0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0];
/// CFA = rsp + 8 + (rip % 16 >= 11) * 8
const X64_PLT: &[u8] = &[0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22];

#[test]
fn x64_frame() {
    let entry = [at(SP), SP + 8, FP];
    let pushed = [at(SP + 8), SP + 16, at(SP)];
    let body = [at(FP + 8), FP + 16, at(FP)];
    let rows = [(0, entry), (3, pushed), (4, body), (13, body), (14, entry)];
    assert_callers(Cpu::X64, X64_FRAME, &rows);
}

#[test]
fn arm64_frame() {
    let (none, body) = ([LINK, SP, FP], [at(SP + 8), SP + 32, at(SP)]);
    let rows = [(4, none), (8, body), (20, body), (24, none), (28, body)];
    assert_callers(Cpu::Arm64, ARM64_FRAME, &rows);
}

#[test]
fn riscv64_frame() {
    let rows = [
        (0, [LINK, SP, FP]),
        (2, [LINK, SP + 48, FP]),
        (6, [at(SP + 40), SP + 48, at(SP + 32)]),
        (8, [at(FP - 8), FP, at(FP - 16)]),
    ];
    assert_callers(Cpu::Riscv64, RISCV64_FRAME, &rows);
}

#[test]
fn expressions() {
    let cfa = at(FP - 8);
    assert_callers(Cpu::X64, X64_REALIGNED, &[(0, [at(cfa - 8), cfa, at(FP)])]);
    let returning = [X64_REALIGNED, &[0x0c, 7, 8]].concat();
    assert_callers(Cpu::X64, &returning, &[(0, [at(SP), SP + 8, FP])]);
    let rows = [(26, [at(SP), SP + 8, FP]), (27, [at(SP + 8), SP + 16, FP])];
    assert_callers(Cpu::X64, X64_PLT, &rows);
}

#[test]
fn an_undefined_return_address_ends_the_stack() {
    for (cpu, column) in [(Cpu::X64, 16), (Cpu::Arm64, 30), (Cpu::Riscv64, 1)] {
        assert_callers(cpu, &[0x07, column], &[(0, [0, SP, 0])]);
    }
}

#[test]
fn what_is_not_known_is_not_guessed() {
    let leaf = eh_frame(Cpu::Riscv64, &[0x0e, 16]);
    assert_eq!(step_in(Cpu::Riscv64, &leaf, 0, false), None, "stale ra");
    assert_eq!(step_in(Cpu::Riscv64, &leaf, 256, true), None, "no entry");
    let from_t0 = eh_frame(Cpu::Riscv64, &[0x0c, 5, 0]);
    assert_eq!(step_in(Cpu::Riscv64, &from_t0, 0, true), None);
}

#[test]
fn damaged_tables_never_lead_down_the_stack() {
    let programs = [X64_FRAME, ARM64_FRAME, RISCV64_FRAME, X64_REALIGNED, X64_PLT];
    let mut found = 0;
    for (cpu, program) in Cpu::ALL.into_iter().flat_map(|cpu| programs.map(|it| (cpu, it))) {
        for table in mutations(&eh_frame(cpu, program), 1500) {
            if let Some(caller) = step_in(cpu, &table, 20, false) {
                assert!(caller.pc == 0 || caller.sp > SP);
                found += 1;
            }
        }
    }
    assert!(found > 100);
}

/// The CPU, a register, and a program that saves it at sp from offset 4 until offset 8.
const SAVING: [(Cpu, u8, &[u8]); 3] = [
    (Cpu::X64, 3, &[0x44, 0x0e, 16, 0x83, 2, 0x44, 0x0e, 8]),
    (Cpu::Arm64, 19, &[0x41, 0x0e, 16, 0x93, 2, 0x41, 0xd3, 0x0e, 0]),
    (Cpu::Riscv64, 9, &[0x44, 0x0e, 16, 0x89, 4, 0x44, 0xc9, 0x0e, 0]),
];

#[test]
fn a_preserved_register_is_read_from_its_slot_only_while_it_is_saved() {
    for (cpu, register, program) in SAVING {
        let table = eh_frame(cpu, program);
        let found = [0, 4, 8, 256].map(|offset| restore_in(cpu, &table, offset, register));
        assert_eq!(found, [Some(LIVE), Some(at(SP)), Some(LIVE), None], "{cpu:?}");
        assert_eq!(restore_in(cpu, &table, 4, register + 1), Some(LIVE), "{cpu:?}");
        let lost = eh_frame(cpu, &[0x07, register]);
        assert_eq!(restore_in(cpu, &lost, 0, register), None, "{cpu:?}");
    }
}

#[test]
fn restoring_a_register_survives_damaged_tables() {
    for (cpu, register, program) in SAVING {
        let found: Vec<_> = mutations(&eh_frame(cpu, program), 1500)
            .map(|table| restore_in(cpu, &table, 4, register))
            .collect();
        assert!(found.contains(&Some(at(SP))) && found.contains(&None), "{cpu:?}");
    }
}

fn same_place(ours: Saved, theirs: Option<RegisterRule<usize>>) -> bool {
    match (ours, theirs) {
        (Saved::Unchanged | Saved::Register(_), None | Some(RegisterRule::SameValue))
        | (Saved::Undefined, Some(RegisterRule::Undefined))
        | (Saved::AtExpression(_), Some(RegisterRule::Expression(_)))
        | (Saved::Expression(_), Some(RegisterRule::ValExpression(_))) => true,
        (Saved::At(ours), Some(RegisterRule::Offset(theirs)))
        | (Saved::Value(ours), Some(RegisterRule::ValOffset(theirs))) => ours == theirs,
        (Saved::Register(ours), Some(RegisterRule::Register(theirs))) => theirs.0 == ours.into(),
        _ => false,
    }
}

/// Compares the first and last byte of each row, and returns the number of rows.
fn compare_with_gimli(elf: &ElfFile<DiskFile>) -> Option<usize> {
    let section = |name| {
        let section = elf.section(name)?;
        Some((section.address, elf.source.bytes(section.in_file.clone())?))
    };
    let (header, frames) = (section(".eh_frame_hdr")?, section(".eh_frame")?);
    let regions = [&header, &frames].map(|(start, bytes)| Region { start: *start, bytes });
    let bases = gimli::BaseAddresses::default().set_eh_frame(frames.0);
    let mut eh_frame = gimli::EhFrame::new(&frames.1, gimli::LittleEndian);
    eh_frame.set_vendor(gimli::Vendor::AArch64);
    let mut context = gimli::UnwindContext::new();
    let mut entries = eh_frame.entries(&bases);
    let mut count = 0;
    while let Some(entry) = entries.next().unwrap() {
        let gimli::CieOrFde::Fde(entry) = entry else {
            continue;
        };
        let entry = entry.parse(gimli::EhFrame::cie_from_offset).unwrap();
        let mut rows = entry.rows(&eh_frame, &bases, &mut context).unwrap();
        while let Ok(Some(row)) = rows.next_row() {
            let whole = row.start_address()..row.end_address().min(entry.end_address());
            let mut range = whole.clone();
            for pc in [range.next(), range.next_back()].into_iter().flatten() {
                let (rule, code) = find_rule(&regions.as_slice(), HOST, header.0, pc).unwrap();
                assert_eq!(code, whole);
                let same_cfa = match (rule.cfa, row.cfa()) {
                    (Cfa::Offset { register, offset }, theirs) => {
                        let register = gimli::Register(register.into());
                        *theirs == CfaRule::RegisterAndOffset { register, offset }
                    }
                    (_, theirs) => matches!(theirs, CfaRule::Expression(_)),
                };
                let fp = row.register(gimli::Register(HOST.fp().into()));
                let ra = row.register(entry.cie().return_address_register());
                let same = same_cfa && same_place(rule.fp, fp) && same_place(rule.ra, ra);
                assert!(same, "at {pc:#x}: {rule:?} but {row:?}");
            }
            count += 1;
        }
    }
    Some(count)
}

#[test]
fn the_rules_of_this_process_agree_with_gimli() {
    let libraries = Native::current().libraries();
    let files = libraries.iter().filter_map(|it| DiskFile::open(it.path()));
    let rows = files.filter_map(|file| compare_with_gimli(&ElfFile::parse(&file)?));
    assert!(rows.sum::<usize>() > 5000);
}
