use tierone_unwind::Cpu;

use super::demangle::demangle;
use super::*;
use crate::HOST;
use crate::elf::layout::Layout;
use crate::elf::{Header, Source, imports};
use crate::testing::{mutations, words};

const NAMES: &[(&str, &str, SymbolKind)] = &[
    ("malloc", "malloc", SymbolKind::C),
    ("read@@GLIBC_2.2.5", "read", SymbolKind::C),
    ("_Znwm@plt", "operator new@plt", SymbolKind::Cpp),
    ("_ZN2os6mallocEm8MEMFLAGS.cold", "os::malloc", SymbolKind::Cpp),
    ("_ZNK4Heap4sizeEv", "Heap::size", SymbolKind::Cpp),
    ("_Z3maxIiET_S0_S0_", "max<int>", SymbolKind::Cpp),
    ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write", SymbolKind::Rust),
    ("_RNvCs1234_7mycrate3foo", "mycrate::foo", SymbolKind::Rust),
    ("_Z", "_Z", SymbolKind::C),
];

#[test]
fn names_lose_mangling_arguments_and_versions() {
    for &(symbol, name, kind) in NAMES {
        assert_eq!(demangle(symbol), (name.into(), kind));
    }
}

#[test]
fn damaged_names_stay_short() {
    for (symbol, ..) in NAMES {
        for symbol in mutations(symbol.as_bytes(), 300) {
            assert!(demangle(&String::from_utf8_lossy(&symbol)).0.len() < 1000);
        }
    }
    let nested = format!("_Z1f{}i", "P".repeat(4000));
    assert_eq!(demangle(&nested), (nested.clone(), SymbolKind::C));
}

#[test]
fn a_table_prefers_public_names_and_leaves_gaps_unnamed() {
    let mut table = table::Builder::default();
    table.add(0x100, 0x20, b"__libc_malloc");
    table.add(0x100, 0x20, b"malloc");
    table.add(0x110, 0, b"label");
    table.add(0x180, 0x10, b"cfree@GLIBC_2.2.5");
    table.add(0x180, 0x10, b"free");
    table.add(0x200, 0, b"assembly");
    let table = table.finish();
    let name = |address| table.name_at(address).map(|it| str::from_utf8(it).unwrap());
    let names = [0xff, 0x100, 0x11f, 0x180, 0x190, 0x280].map(name);
    let (malloc, free) = (Some("malloc"), Some("free"));
    assert_eq!(names, [None, malloc, malloc, free, None, Some("assembly")]);
    assert!((0..0x300).all(|address| name(table.start_of_run(address)) == name(address)));
    assert_eq!(table.start_of_run(0x18f), 0x180);
}

const KALLSYMS: &[u8] = b"0000000000000000 A fixed_percpu_data\n\
    ffffffff81000000 T _stext\nffffffff81000100 t do_syscall_64\nffffffff81000180 d data\n\
    ffffffffc0000000 t ext4_read\t[ext4]\n";

#[test]
fn kernel_symbols() {
    let native = Native::current();
    let mut symbolizer = Symbolizer::new(&native);
    symbolizer.kernel = Some(kernel::parse(KALLSYMS));
    let mut name = |pc| {
        let symbol = symbolizer.kernel(pc);
        format!("{} {}", symbol.library, symbol.name)
    };
    assert_eq!(name(0xffff_ffff_8100_0190), "[kernel] do_syscall_64");
    assert_eq!(name(0xffff_ffff_c000_0004), "[ext4] ext4_read");
    assert_eq!(name(0xffff_0000_0000_0000), "[kernel] [unknown]");

    let hidden = kernel::parse(&b"0000000000000000 T _stext\n"[..]);
    assert_eq!(hidden.name_at(u64::MAX), None);
    for text in mutations(KALLSYMS, 1000) {
        assert_eq!(kernel::parse(&text[..]).name_at(0), None);
    }
}

/// A library whose file offsets are its addresses. It exports `work` and imports `free`.
fn tiny_library() -> Vec<u8> {
    let longs = |longs: &[u64]| longs.iter().flat_map(|it| it.to_le_bytes()).collect();
    let segment = |kind: u64, at, size| longs(&[7 << 32 | kind, at, at, at, size, size, 4]);
    let section =
        |name: u64, kind: u64, at, size| longs(&[kind << 32 | name, 0, at, at, size, 0, 0, 0]);
    let header = [0x01_0102_464c_457f, 0, 62 << 16, 0, 64, 0x300, 0, 4 << 32 | 3];
    let dynamic = [4, 0x1b0, 5, 0x100, 10, 32, 6, 0x120, 23, 0x170, 2, 24, 0, 0];
    let jump_slot = [(Cpu::X64, 7), (Cpu::Arm64, 1026), (Cpu::Riscv64, 5)];
    let jump_slot = jump_slot.iter().find(|it| it.0 == HOST).unwrap().1;
    let parts: [(usize, Vec<u8>); 15] = [
        (0, longs(&header)),
        (64, segment(1, 0, 0x400)),
        (120, segment(2, 0x200, 112)),
        (176, segment(4, 0x190, 24)),
        (0x100, b"\0work\0free\0.plt\0".to_vec()),
        (0x138, longs(&[1 << 48 | 0x12 << 32 | 1, 0x2a0, 16, 6, 0, 0])),
        (0x170, longs(&[0x2c0, 2 << 32 | jump_slot, 0])),
        (0x190, words(&[4, 8, 3, 0x55_4e47, 1, 2])),
        (0x1b0, words(&[1, 3])),
        (0x200, longs(&dynamic)),
        (0x280, b"\xff\x25\x3a\0\0\0".to_vec()),
        (0x300, section(0, 3, 0x100, 32)),
        (0x340, section(0, 11, 0x120, 72)),
        (0x380, section(0, 4, 0x170, 24)),
        (0x3c0, section(11, 1, 0x280, 16)),
    ];
    let mut file = vec![0; 0x400];
    for (at, bytes) in parts {
        file[at..at + bytes.len()].copy_from_slice(&bytes);
    }
    file
}

/// Runs every ELF parser. Returns the names of a function and a stub, and the imported slots.
fn read_all(file: &[u8]) -> Option<([Vec<u8>; 2], Vec<u64>)> {
    let segments = Source::bytes(file, Header::read(file, 0)?.segments)?;
    let layout = Layout::read(file, &segments)?;
    let imports = imports::find(file, HOST, &layout, 0, &["free"]);
    assert!(imports.iter().all(|it| layout.data.contains(&it.address)));
    let elf = ElfFile::parse(file)?;
    elf.debug_link();
    elf.build_id()?;
    let mut table = table::Builder::default();
    table.add_symbols(file, &elf.symbols(SHT_DYNSYM)?, &layout.code);
    plt::add_stubs(&mut table, &elf);
    let table = table.finish();
    let names = [0x2a4, 0x284].map(|it| table.name_at(it).unwrap_or_default().to_vec());
    Some((names, imports.iter().map(|it| it.address).collect()))
}

#[test]
fn damaged_libraries_are_read_in_bounds() {
    let library = tiny_library();
    let expected = ([b"work".to_vec(), b"free@plt".to_vec()], vec![0x2c0]);
    assert_eq!(read_all(&library).as_ref(), Some(&expected));
    let results = mutations(&library, 10_000).filter_map(|file| read_all(&file));
    assert!(results.filter(|result| *result != expected).count() > 100);
}
