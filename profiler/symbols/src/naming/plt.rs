//! Names a PLT stub `NAME@plt`, after the relocation of the slot that it jumps through.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{SHT_DYNSYM, SHT_RELA};
use tierone_unwind::Cpu;

use super::table::Builder;
use crate::elf::file::ElfFile;
use crate::elf::{Relocation, Source, string_at};

pub(super) fn add_stubs<S: Source + ?Sized>(table: &mut Builder, elf: &ElfFile<S>) -> Option<()> {
    let cpu = elf.cpu()?;
    let symbols = elf.symbols(SHT_DYNSYM)?;
    let strings = elf.source.bytes(symbols.strings.clone())?;
    let mut symbol_of_slot = HashMap::new();
    for section in elf.sections.iter().filter(|it| it.kind == SHT_RELA) {
        elf.source.each_record(section.in_file.clone(), |relocation: &Relocation| {
            if let symbol @ 1.. = relocation.r_sym(LE, false) {
                symbol_of_slot.insert(relocation.r_offset.get(LE), symbol);
            }
        });
    }
    let name_of = |slot| {
        let name = symbols.name_of(elf.source, *symbol_of_slot.get(&slot)?)?;
        Some([string_at(&strings, name), b"@plt"].concat())
    };
    let sections = [".plt", ".plt.sec", ".plt.got"].map(|name| elf.section(name));
    for section in sections.into_iter().flatten() {
        let code = elf.source.bytes(section.in_file.clone())?;
        // The header, and stubs that name no symbol, fall into the space between the others.
        let mut stubs = vec![(0, None)];
        for offset in (0..code.len()).step_by(8) {
            let address = section.address.wrapping_add(offset as u64);
            stubs.extend(slot_of(cpu, address, &code[offset..]).map(|it| (offset, name_of(it))));
        }
        stubs.push((code.len(), None));
        for [(start, name), (end, _)] in stubs.array_windows().filter(|[a, b]| a.0 < b.0) {
            let name = name.as_deref().unwrap_or(b"@plt");
            let address = section.address.wrapping_add(*start as u64);
            table.add(address, (end - start) as u32, name);
        }
    }
    Some(())
}

/// The slot through which the stub that starts at `address` jumps.
fn slot_of(cpu: Cpu, address: u64, code: &[u8]) -> Option<u64> {
    let word = |at: usize| code.array(at as u64).map(u32::from_le_bytes);
    match cpu {
        Cpu::X64 => {
            // [endbr64] [bnd] jmp [rip + offset]
            let jump = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code);
            let jump = jump.strip_prefix(b"\xf2").unwrap_or(jump);
            let at = code.len() - jump.strip_prefix(b"\xff\x25")?.len();
            let next = address.wrapping_add(at as u64 + 4);
            Some(next.wrapping_add_signed((word(at)? as i32).into()))
        }
        Cpu::Arm64 => {
            // [bti c] adrp x16, page; ldr x17, [x16, offset]
            let at = if word(0)? == 0xd503_245f { 4 } else { 0 };
            let (adrp, ldr) = (word(at)?, word(at + 4)?);
            if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
                return None;
            }
            let pages = ((adrp << 8) as i32 >> 13) << 2 | (adrp >> 29 & 3) as i32;
            let offset = (i64::from(pages) << 12) + i64::from(ldr >> 10 & 0xfff) * 8;
            Some((address & !0xfff).wrapping_add_signed(offset))
        }
        Cpu::Riscv64 => {
            // auipc t3, high; ld t3, low(t3)
            let (auipc, ld) = (word(0)?, word(4)?);
            let offset = i64::from((auipc & !0xfff) as i32) + i64::from(ld as i32 >> 20);
            (auipc & 0xfff == 0xe17 && ld & 0xf_ffff == 0xe_3e03)
                .then(|| address.wrapping_add_signed(offset))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::words;

    #[test]
    fn stubs_of_each_cpu_give_their_slot() {
        let ibt = b"\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x01\x00\x00";
        assert_eq!(slot_of(Cpu::X64, 0x1000, ibt), Some(0x110b));
        assert_eq!(slot_of(Cpu::X64, 0x1000, b"\xff\x25\x10\0\0\0"), Some(0x1016));
        // adrp x16, +0x11000; ldr x17, [x16, 24]
        let arm64 = words(&[0xb000_0090, 0xf940_0e11]);
        assert_eq!(slot_of(Cpu::Arm64, 0x1230, &arm64), Some(0x12018));
        // auipc t3, 2; ld t3, -8(t3)
        let riscv64 = words(&[0x0000_2e17, 0xff8e_3e03]);
        assert_eq!(slot_of(Cpu::Riscv64, 0x1000, &riscv64), Some(0x2ff8));
    }
}
