//! What an instruction does, by its text alone. `None` leaves a question open.

use tierone_unwind::Cpu;

use crate::llvm::Instruction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Next,
    Branch,
    /// A jump, a call or a return.
    Away,
    Stop,
}

/// `names` are separated by spaces. One that ends in `*` stands for all that start so.
fn is(instruction: &Instruction, names: &str) -> bool {
    let mnemonic = &instruction.mnemonic;
    names
        .split(' ')
        .any(|name| name.strip_suffix('*').map_or(mnemonic == name, |it| mnemonic.starts_with(it)))
}

pub fn control(cpu: Cpu, instruction: &Instruction) -> Option<Control> {
    // The last are privileged, or trap, or are prefixes: compilers of methods do not emit them.
    let [away, branches, open] = match cpu {
        Cpu::X64 => ["jmp call ret", "j* loop*", X64_OPEN],
        Cpu::Arm64 => [
            "b bl br blr ret retaa retab braa* brab* blra*",
            "b.* cbz cbnz tbz tbnz",
            "udf brk hlt hvc smc dcps* eret* drps svc",
        ],
        Cpu::Riscv64 => [
            "jal jalr c.j c.jr c.jalr",
            "beq bne blt* bge* c.beqz c.bnez",
            "c.unimp c.ebreak csrrw sfence.vma",
        ],
    };
    match instruction {
        it if is(it, open) || (cpu == Cpu::X64 && uses_a_system_register(it)) => None,
        it if is(it, away) => Some(Control::Away),
        it if is(it, branches) => Some(Control::Branch),
        _ => Some(Control::Next),
    }
}

/// Also ports, and AMD's 3DNow! and SSE4a.
const X64_OPEN: &str = "int* ud* hlt iret* retf* sysret* sysexit* lcall ljmp lock rep* data16 addr32 \
    rex64 xacquire xrelease cs ds es fs gs ss cli sti enter xlatb in out insb insw insd outs* femms \
    pf* pi2f* pmulhrw pswapd pavgusb extrq insertq";

fn uses_a_system_register(instruction: &Instruction) -> bool {
    let is_far = is(instruction, "call jmp") && instruction.operands[0].starts_with('[');
    let is_special = |name: &str| {
        ["cs", "ds", "es", "fs", "gs", "ss", "cr", "dr"].iter().any(|it| name.starts_with(it))
    };
    is_far || instruction.operands.iter().any(|it| is_special(it))
}

fn register(cpu: Cpu, operand: &str) -> Option<usize> {
    const X64: [&str; 8] = ["ax", "dx", "cx", "bx", "si", "di", "bp", "sp"];
    let name = operand.trim_matches(['[', ']', '!']);
    match cpu {
        Cpu::X64 if operand.contains('[') => None,
        Cpu::X64 => {
            let name = name.strip_prefix(['r', 'e'])?;
            X64.iter().position(|it| *it == name).or(name.trim_end_matches('d').parse().ok())
        }
        Cpu::Arm64 if name == "sp" || name == "wsp" => Some(31),
        Cpu::Arm64 | Cpu::Riscv64 => name.strip_prefix(['x', 'w'])?.parse().ok(),
    }
}

pub fn written(cpu: Cpu, instruction: &Instruction) -> Option<Vec<usize>> {
    let (it, operands) = (instruction, &instruction.operands);
    let mut places = match cpu {
        // Much else has operands that its text does not show.
        Cpu::X64
            if !is(
                it,
                "mov lea add sub and or xor movzx movsx* cmov* shl shr sar inc dec neg not cmp test",
            ) =>
        {
            return None;
        }
        Cpu::X64 if register(cpu, &operands[0]).is_none() && !operands[0].contains('[') => {
            return None;
        }
        Cpu::X64 if is(it, "cmp test") => vec![],
        Cpu::Riscv64 if is(it, "sb sh sw sd c.sw* c.sd* beq bne blt* bge* c.b*") => vec![],
        Cpu::Arm64 if is(it, "stxr* stlxr* stxp stlxp") => vec![0],
        Cpu::Arm64 if is(it, "st* cb* tbz tbnz ccm* rmif setf* cterm*") => vec![],
        Cpu::Arm64 if is(it, "ldp* ldnp ldxp ldaxp casp*") => vec![0, 1],
        Cpu::Arm64 if is(it, "swp* ldadd* ldclr* ldeor* ldset* ldsm* ldum*") => vec![1],
        _ => vec![0],
    };
    places.retain(|&place| !operands[place].starts_with('['));
    // A base register is written back before the access, or after it.
    let base = operands.iter().position(|it| it.starts_with('[')).filter(|_| cpu == Cpu::Arm64);
    let last = &operands[operands.len() - 1];
    places.extend(base.filter(|_| last.ends_with('!') || !last.ends_with(']')));
    Some(places.iter().filter_map(|&place| register(cpu, &operands[place])).collect())
}

/// Whether a register that is written may well come out as it was: it is an operand too.
pub fn may_keep(cpu: Cpu, instruction: &Instruction, number: usize) -> bool {
    let mentions = instruction.operands.iter().filter(|it| register(cpu, it) == Some(number));
    let has_zero = instruction.operands.iter().any(|it| it.trim_matches(['#', ']', '!']) == "0");
    let is_plain = is(instruction, "add* sub* and* or* mov c.mv c.add* c.slli* slli");
    is(instruction, "pac* aut* xpac* movk c.andi c.slli64 and lea")
        || has_zero
        || (is_plain && mentions.count() > 1)
}

/// The result of an instruction that moves stack pointers around, which must so be known.
pub fn result(cpu: Cpu, instruction: &Instruction, before: &[u64; 32]) -> Option<u64> {
    let value = |place: usize| {
        let operand = instruction.operands.get(place)?;
        let number = || operand.parse::<i64>().ok().map(|it| it as u64);
        register(cpu, operand).map(|it| before[it]).or_else(number)
    };
    let mnemonic = instruction.mnemonic.as_str();
    if cpu == Cpu::Arm64 && is(instruction, "paci* pacd* aut* xpac*") {
        return value(0);
    } else if cpu != Cpu::Riscv64 {
        return None;
    }
    let first = if mnemonic.starts_with("c.") && mnemonic != "c.addi4spn" { 0 } else { 1 };
    let (left, right) = (value(first)?, value(first + 1)?);
    let left = if mnemonic.ends_with(".uw") { left & 0xffff_ffff } else { left };
    Some(match mnemonic.trim_start_matches("c.").trim_end_matches(".uw") {
        "add" | "addi" | "addi16sp" | "addi4spn" => left.wrapping_add(right),
        "sub" => left.wrapping_sub(right),
        "andi" => left & right,
        "slli" => left << right,
        "sh1add" => (left << 1).wrapping_add(right),
        "sh2add" => (left << 2).wrapping_add(right),
        "sh3add" => (left << 3).wrapping_add(right),
        "mv" => right,
        _ => return None,
    })
}
