//! Splits an instruction into its fields, which also gives its length.

use super::dwarf;
use crate::Memory;

const MAX_LENGTH: u8 = 15;

/// The opcode's table.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Map {
    #[default]
    Primary,
    Escape0F,
    Escape0F38,
    Escape0F3A,
}

/// The operand that the ModRM byte's `r/m` field describes.
#[derive(Clone, Copy, Default)]
pub(super) enum Operand {
    #[default]
    None,
    /// By its number in the encoding.
    Register(u8),
    /// Registers by their DWARF numbers; the index comes with its shift.
    Memory { base: Option<u8>, index: Option<(u8, u8)>, offset: i64 },
    /// Relative to the next instruction.
    Relative(i64),
}

#[derive(Default)]
pub(super) struct Instruction {
    pub length: u8,
    pub map: Map,
    pub opcode: u8,
    /// The REX prefix, or the same bits from VEX or EVEX; 0 if there is none.
    pub rex: u8,
    pub is_vex: bool,
    /// Has the operand-size prefix.
    pub is_short: bool,
    has_short_address: bool,
    /// The ModRM byte's `reg` field: a register's number in the encoding, or more of the opcode.
    pub reg: u8,
    pub operand: Operand,
    pub immediate: i64,
}

/// The bytes that are left of an instruction, the next one lowest.
struct Bytes {
    rest: u128,
    taken: u8,
}

impl Bytes {
    #[inline]
    fn at(memory: &impl Memory, pc: u64) -> Option<Bytes> {
        let rest = match (memory.u64(pc), memory.u64(pc.wrapping_add(8))) {
            (Some(low), Some(high)) => u128::from(low) | u128::from(high) << 64,
            _ => Self::before_unreadable(memory, pc)?,
        };
        Some(Bytes { rest, taken: 0 })
    }

    #[cold]
    fn before_unreadable(memory: &impl Memory, pc: u64) -> Option<u128> {
        (0..16)
            .map_while(|at| Some(u128::from(memory.u8(pc.wrapping_add(at))?) << (8 * at)))
            .reduce(|all, byte| all | byte)
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        self.signed(1) as u8
    }

    /// Takes a number of 0 to 8 bytes.
    #[inline]
    fn signed(&mut self, size: u8) -> i64 {
        if size == 0 {
            return 0;
        }
        let unused = 64 - 8 * u32::from(size);
        let value = (self.rest as i64) << unused >> unused;
        self.rest >>= 8 * size;
        self.taken += size;
        value
    }
}

impl Instruction {
    #[inline]
    pub fn decode(memory: &impl Memory, pc: u64) -> Option<Instruction> {
        let mut bytes = Bytes::at(memory, pc)?;
        let mut this = Instruction::default();
        this.read_opcode(&mut bytes)?;
        if this.has_modrm() {
            this.read_modrm(&mut bytes);
        }
        this.immediate = bytes.signed(this.immediate_size());
        this.length = bytes.taken;
        (this.length <= MAX_LENGTH).then_some(this)
    }

    pub fn is_wide(&self) -> bool {
        self.rex & 8 != 0
    }

    /// The register in the opcode's low bits.
    pub fn embedded_register(&self) -> u8 {
        self.opcode & 7 | (self.rex & 1) << 3
    }

    #[inline]
    fn read_opcode(&mut self, bytes: &mut Bytes) -> Option<()> {
        let first = loop {
            match bytes.byte() {
                _ if bytes.taken > MAX_LENGTH => return None,
                0x66 => self.is_short = true,
                0x67 => self.has_short_address = true,
                0x26 | 0x2e | 0x36 | 0x3e | 0x64 | 0x65 | 0xf0 | 0xf2 | 0xf3 => {}
                rex @ 0x40..=0x4f => self.rex = rex,
                other => break other,
            }
        };
        (self.map, self.opcode) = match first {
            0x0f => match bytes.byte() {
                0x38 => (Map::Escape0F38, bytes.byte()),
                0x3a => (Map::Escape0F3A, bytes.byte()),
                opcode => (Map::Escape0F, opcode),
            },
            0xc5 => {
                self.is_vex = true;
                self.rex = 0x40 | !bytes.byte() >> 5 & 4;
                (Map::Escape0F, bytes.byte())
            }
            0xc4 | 0x62 => {
                let (selector, width) = (bytes.byte(), bytes.byte());
                self.is_vex = true;
                self.rex = 0x40 | !selector >> 5 | width >> 7 << 3;
                if first == 0x62 {
                    bytes.byte();
                }
                let map = match selector & 7 {
                    1 => Map::Escape0F,
                    2 | 5 | 6 => Map::Escape0F38,
                    3 => Map::Escape0F3A,
                    _ => return None,
                };
                (map, bytes.byte())
            }
            opcode => (Map::Primary, opcode),
        };
        Some(())
    }

    #[inline]
    fn has_modrm(&self) -> bool {
        match self.map {
            Map::Primary => match self.opcode {
                0x00..=0x3f => self.opcode & 4 == 0,
                0x63 | 0x69 | 0x6b | 0x80..=0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7 => true,
                0xd0..=0xd3 | 0xd8..=0xdf | 0xf6 | 0xf7 | 0xfe | 0xff => true,
                _ => false,
            },
            Map::Escape0F if self.is_vex => self.opcode != 0x77,
            Map::Escape0F => !matches!(
                self.opcode,
                0x05..=0x0b | 0x30..=0x37 | 0x77 | 0x80..=0x8f | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf
            ),
            Map::Escape0F38 | Map::Escape0F3A => true,
        }
    }

    #[inline]
    fn read_modrm(&mut self, bytes: &mut Bytes) {
        let modrm = bytes.byte();
        let (mode, rm) = (modrm >> 6, modrm & 7);
        let extend_base = (self.rex & 1) << 3;
        self.reg = modrm >> 3 & 7 | (self.rex & 4) << 1;
        self.operand = match (mode, rm) {
            (3, _) => Operand::Register(rm | extend_base),
            (0, 5) => Operand::Relative(bytes.signed(4)),
            _ => {
                let (mut base, mut index) = (rm, None);
                if rm == 4 {
                    let sib = bytes.byte();
                    let register = sib >> 3 & 7 | (self.rex & 2) << 2;
                    index = (register != 4).then(|| (dwarf(register), sib >> 6));
                    base = sib & 7;
                }
                let has_base = (mode, base) != (0, 5);
                let offset = bytes.signed(if mode == 2 || !has_base { 4 } else { mode });
                Operand::Memory { base: has_base.then(|| dwarf(base | extend_base)), index, offset }
            }
        };
    }

    #[inline]
    fn immediate_size(&self) -> u8 {
        let full = if self.is_short && !self.is_wide() { 2 } else { 4 };
        match (self.map, self.opcode) {
            (Map::Primary, 0x00..=0x3f) => match self.opcode & 7 {
                4 => 1,
                5 => full,
                _ => 0,
            },
            (Map::Primary, 0x6a | 0x6b | 0x70..=0x80 | 0x83 | 0xa8 | 0xb0..=0xb7) => 1,
            (Map::Primary, 0xc0 | 0xc1 | 0xc6 | 0xcd | 0xe0..=0xe7 | 0xeb) => 1,
            (Map::Primary, 0xc2 | 0xca) => 2,
            (Map::Primary, 0xc8) => 3,
            (Map::Primary, 0xe8 | 0xe9) => 4,
            (Map::Primary, 0xa0..=0xa3) if self.has_short_address => 4,
            (Map::Primary, 0xa0..=0xa3) => 8,
            (Map::Primary, 0xb8..=0xbf) if self.is_wide() => 8,
            (Map::Primary, 0x68 | 0x69 | 0x81 | 0xa9 | 0xb8..=0xbf | 0xc7) => full,
            // Only `test` has an immediate in these groups.
            (Map::Primary, 0xf6) if self.reg & 7 < 2 => 1,
            (Map::Primary, 0xf7) if self.reg & 7 < 2 => full,
            (Map::Escape0F, 0x80..=0x8f) => 4,
            (Map::Escape0F, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) => 1,
            (Map::Escape0F3A, _) => 1,
            _ => 0,
        }
    }
}
