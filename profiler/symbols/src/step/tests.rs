#![allow(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic)]

use std::sync::Arc;
use std::thread;

use tierone_unwind::Region;

use super::*;
use crate::CodeId;
use crate::cfi::{Cfa, Saved};
use crate::elf::layout::Layout;
use crate::modules::Module;
use crate::testing::{FUNCTION, words};

const SP: u64 = 0x7000;
const LINK: u64 = 0x1234;

/// Steps in a library without CFI, on a stack whose words hold their own offsets.
fn step(cpu: Cpu, code: &[u8], offset: u64) -> Option<Cursor> {
    let module = Module { path: "lib.so".into(), layout: Layout::default(), version: None };
    let library = Library::new(0, Arc::new(module), 0);
    let stack: Vec<u8> = (0..1024).step_by(8).flat_map(u64::to_le_bytes).collect();
    let regions = [(FUNCTION, code), (SP, &stack)].map(|(start, bytes)| Region { start, bytes });
    let cursor = Cursor { pc: FUNCTION + offset, sp: SP, fp: 1, link: LINK, interrupted: true };
    Stepper::new(cpu).step(&regions.as_slice(), Some(&library), &cursor)
}

#[test]
fn a_signal_frame_gives_the_interrupted_registers() {
    let cases = [
        (Cpu::X64, [168, 160, 120, 0]),
        (Cpu::Arm64, [568, 560, 544, 552]),
        (Cpu::Riscv64, [304, 320, 368, 312]),
    ];
    for (cpu, expected) in cases {
        let (code, second) = signal::trampoline(cpu);
        for offset in [0, second, code.len() as u64] {
            let frame = step(cpu, code, offset).unwrap();
            assert_eq!([frame.pc, frame.sp, frame.fp, frame.link], expected);
            assert!(frame.interrupted);
        }
    }
}

#[test]
fn x64_plt() {
    let header = b"\xff\x35\0\0\0\0\xff\x25\0\0\0\0\x0f\x1f\x40\0";
    let entry = b"\xff\x25\0\0\0\0\x68\0\0\0\0\xe9\0\0\0\0";
    let code = [&header[..], entry].concat();
    for (offset, pushed) in [(16, 0), (22, 0), (27, 8), (0, 8), (6, 16)] {
        let expected = Cursor::at_return(pushed, SP + pushed + 8, 1);
        assert_eq!(step(Cpu::X64, &code, offset), Some(expected));
    }
}

#[test]
fn arm64_plt() {
    let entry = [0x9000_0110, 0xf940_0211, 0x9100_0210, 0xd61f_0220];
    let code = words(&[&[0xa9bf_7bf0][..], &entry, &entry].concat());
    for (index, pushed) in (0..).zip([0, 16, 16, 16, 16, 0, 0, 0, 0]) {
        let expected = Cursor::at_return(LINK, SP + pushed, 1);
        assert_eq!(step(Cpu::Arm64, &code, 4 * index), Some(expected));
    }
}

#[test]
fn riscv64_plt() {
    let header = [0x2397, 0x41c3_0333, 0x3_be03, 0xfd43_0313];
    let more = [0x3_8293, 0x13_5313, 0x82_b283, 0xe_0067];
    let entry = [0x2e17, 0xe_3e03, 0xe_0367, 0x13];
    let code = words(&[header, more, entry].concat());
    for offset in (0..44).step_by(4) {
        let expected = Cursor::at_return(LINK, SP, 1);
        assert_eq!(step(Cpu::Riscv64, &code, offset), Some(expected));
    }
}

#[test]
fn other_code_without_cfi_has_no_caller() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut code = [0; 64];
    for cpu in Cpu::ALL {
        for _ in 0..20 {
            random.fill(&mut code);
            assert_eq!(step(cpu, &code, 4 * random.u64(..16)), None);
        }
    }
}

fn rule_for(key: u64) -> Rule {
    let mut random = fastrand::Rng::with_seed(key);
    let mut saved = || match random.u8(..4) {
        0 => Saved::Unchanged,
        1 => Saved::Undefined,
        _ => Saved::At(-8 * random.i64(0..4096)),
    };
    Rule {
        fp: saved(),
        ra: saved(),
        cfa: Cfa::Offset {
            register: if random.bool() { 2 } else { 8 },
            offset: 8 * random.i64(0..1 << 15),
        },
    }
}

#[test]
fn a_cached_rule_serves_interrupted_instructions_of_its_row_only() {
    let cache = Cache::new();
    let key = |offset| Key { id: CodeId::in_module(1, offset), is_interrupted: true };
    cache.put(Cpu::Riscv64, key(300), (10, 1000), &rule_for(1));
    let served = (0..1000).filter(|&offset| cache.get(Cpu::Riscv64, key(offset)).is_some());
    assert!(served.eq(290..512));
}

#[test]
fn racing_threads_get_their_own_rule_from_the_cache_or_none() {
    const ROW: u64 = 100;
    let cache = Cache::new();
    let race = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut hits = 0;
        for _ in 0..100_000 {
            let offset = random.u64(..20_000);
            let (row, before) = (offset / ROW, offset % ROW);
            let key = Key { id: CodeId::in_module(1, offset), is_interrupted: random.bool() };
            match cache.get(Cpu::Riscv64, key) {
                Some(rule) => {
                    assert_eq!(rule, rule_for(row));
                    hits += 1;
                }
                None => cache.put(Cpu::Riscv64, key, (before, ROW - 1 - before), &rule_for(row)),
            }
        }
        assert!(hits > 10_000);
    };
    thread::scope(|scope| {
        scope.spawn(|| race(1));
        race(2);
    });
}
