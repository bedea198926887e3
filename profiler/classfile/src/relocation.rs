//! Lays a method's instructions out anew, with code at its start and before each return.

use crate::bytes::Reader;
use crate::error::{Error, Result, narrow};
use crate::instruction::{self, Instruction, op};

/// The new offset of each old one. That of a return leads to the code before it.
pub(crate) struct Relocation(Vec<Option<u16>>);

impl Relocation {
    pub fn of(&self, old: impl Into<usize>) -> Result<u16> {
        self.0.get(old.into()).copied().flatten().ok_or(Error::Malformed)
    }

    /// Debug tables may point into the middle of an instruction, and here get the next one. What
    /// began with the method still does.
    pub fn of_debug(&self, old: usize) -> Result<u16> {
        match old {
            0 => Ok(0),
            _ => self.0.iter().skip(old).find_map(|it| *it).ok_or(Error::Malformed),
        }
    }

    /// The new distance of a jump that went `distance` from `old`, and now stands at `new`.
    fn jump(&self, old: usize, distance: i32, new: usize) -> Result<i32> {
        let target = old.checked_add_signed(distance as isize).ok_or(Error::Malformed)?;
        Ok(i32::from(self.of(target)?) - new as i32)
    }
}

pub(crate) fn insert(
    instructions: &[Instruction],
    entry: Vec<u8>,
    exit: &[u8],
) -> Result<(Vec<u8>, Relocation)> {
    let (mut offsets, mut next) = (Vec::new(), entry.len());
    for instruction in instructions {
        offsets.push(Some(narrow(next)?));
        offsets.resize(instruction.offset + instruction.length_at(instruction.offset), None);
        next += instruction.length_at(next) + if instruction.is_return() { exit.len() } else { 0 };
    }
    offsets.push(Some(narrow(next)?));

    let (relocation, mut code) = (Relocation(offsets), entry);
    for instruction in instructions {
        if instruction.is_return() {
            code.extend(exit);
        }
        write(instruction, &relocation, &mut code)?;
    }
    Ok((code, relocation))
}

fn write(instruction: &Instruction, relocation: &Relocation, code: &mut Vec<u8>) -> Result<()> {
    let (Instruction { offset, opcode, operands }, at) = (*instruction, code.len());
    code.push(opcode);
    code.resize(code.len() + instruction::padding(opcode, at), 0);
    let mut input = Reader(operands);
    match opcode {
        op::IFEQ..=op::JSR | op::IFNULL | op::IFNONNULL => {
            let distance = relocation.jump(offset, (input.u16()? as i16).into(), at)?;
            code.extend(i16::try_from(distance).map_err(|_| Error::TooLarge)?.to_be_bytes());
        }
        op::GOTO_W | op::JSR_W | op::TABLESWITCH | op::LOOKUPSWITCH => {
            for index in 0..operands.len() / 4 {
                // The others are a table's bounds, or a count and the keys of pairs.
                let is_jump =
                    index == 0 || index >= 3 && (opcode == op::TABLESWITCH || index % 2 == 1);
                let word = input.i32()?;
                let word = if is_jump { relocation.jump(offset, word, at)? } else { word };
                code.extend(word.to_be_bytes());
            }
        }
        _ => code.extend(operands),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each instruction jumps to, read without the code under test.
    fn targets(instruction: &Instruction) -> Vec<usize> {
        let words = instruction.operands.as_chunks().0.iter().map(|it| i32::from_be_bytes(*it));
        let distances: Vec<i32> = match (instruction.opcode, instruction.operands) {
            (op::IFEQ, &[high, low]) => vec![i16::from_be_bytes([high, low]).into()],
            (op::TABLESWITCH, _) => words.clone().take(1).chain(words.skip(3)).collect(),
            (op::LOOKUPSWITCH, _) => {
                words.clone().take(1).chain(words.skip(3).step_by(2)).collect()
            }
            _ => words.collect(),
        };
        distances.into_iter().map(|it| (instruction.offset as i32 + it) as usize).collect()
    }

    /// Each instruction jumps to itself or to an earlier one.
    fn random_code(random: &mut fastrand::Rng) -> Vec<u8> {
        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(1..30) {
            let at = code.len();
            starts.push(at as i32);
            let opcodes = [0, op::RETURN, op::IFEQ, op::GOTO_W, op::TABLESWITCH, op::LOOKUPSWITCH];
            let opcode = opcodes[random.usize(..opcodes.len())];
            let [a, b, c] = [(); 3].map(|()| starts[random.usize(..starts.len())] - at as i32);
            code.push(opcode);
            code.resize(code.len() + instruction::padding(opcode, at), 0);
            let bytes = |words: &[i32]| words.iter().flat_map(|it| it.to_be_bytes()).collect();
            code.extend(match opcode {
                op::IFEQ => (a as i16).to_be_bytes().to_vec(),
                op::GOTO_W => bytes(&[a]),
                op::TABLESWITCH => bytes(&[a, -1, 0, b, c]),
                op::LOOKUPSWITCH => bytes(&[a, 2, -7, b, 9000, c]),
                _ => Vec::new(),
            });
        }
        code
    }

    #[test]
    fn every_jump_still_leads_to_its_instruction() {
        const ADDED: u8 = 1;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (code, exit) = (random_code(&mut random), random.usize(..9));
            let old = instruction::split(&code).unwrap();
            let entry = vec![ADDED; random.usize(..9)];
            let (new_code, _) = insert(&old, entry, &vec![ADDED; exit]).unwrap();
            let mut new = instruction::split(&new_code).unwrap();
            new.retain(|it| it.opcode != ADDED);
            let moved = |target| {
                let now = new[old.iter().position(|it| it.offset == target).unwrap()];
                now.offset - if now.is_return() { exit } else { 0 }
            };
            assert_eq!(old.len(), new.len());
            for (before, after) in old.iter().zip(&new) {
                assert_eq!(
                    targets(after),
                    targets(before).into_iter().map(moved).collect::<Vec<_>>()
                );
            }
        }
    }
}
