//! The slots in which the loader puts the addresses of other modules' functions.

use object::LittleEndian as LE;
use object::elf::{self, RelocationType};
use tierone_unwind::Cpu;

use super::dynamic::Dynamic;
use super::layout::Layout;
use super::{Relocation, Source, string_at};

/// A pointer-sized slot, in the GOT or in data, that holds the address of an imported function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Import {
    /// The function's index among the names that were asked for.
    pub name: usize,
    pub address: u64,
    /// Whether calls jump through the slot. Until the first call it may then point at the loader.
    pub is_jump_slot: bool,
}

pub(crate) fn find(
    image: &(impl Source + ?Sized),
    cpu: Cpu,
    layout: &Layout,
    bias: u64,
    names: &[&str],
) -> Vec<Import> {
    let mut imports = Vec::new();
    let Some(dynamic) = Dynamic::read(image, layout, bias) else {
        return imports;
    };
    let Some(table) = dynamic.symbols(image) else {
        return imports;
    };
    let strings = image.bytes(table.strings.clone()).unwrap_or_default();
    let import = |relocation: &Relocation| {
        let is_jump_slot = is_jump_slot(cpu, relocation.r_type(LE, false))?;
        let slot = relocation.r_offset.get(LE);
        if relocation.r_addend.get(LE) != 0
            || !slot.is_multiple_of(8)
            || !layout.data.contains(&slot)
        {
            return None;
        }
        let name = string_at(&strings, table.name_of(image, relocation.r_sym(LE, false))?);
        Some(Import {
            name: names.iter().position(|it| it.as_bytes() == name)?,
            address: bias.wrapping_add(slot),
            is_jump_slot,
        })
    };
    for relocations in dynamic.relocations() {
        image.each_record(relocations, |relocation| imports.extend(import(relocation)));
    }
    // On riscv64 the first table includes the second.
    imports.sort_by_key(|import| import.address);
    imports.dedup();
    imports
}

/// `None` for a relocation that does not store a symbol's address.
fn is_jump_slot(cpu: Cpu, kind: RelocationType) -> Option<bool> {
    let (absolute, data, jump) = match cpu {
        Cpu::X64 => (elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT),
        Cpu::Arm64 => (elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT),
        Cpu::Riscv64 => (elf::R_RISCV_64, elf::R_RISCV_64, elf::R_RISCV_JUMP_SLOT),
    };
    [absolute, data, jump].contains(&kind).then_some(kind == jump)
}
