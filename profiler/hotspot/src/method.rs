//! Copies a method's names and lines out of the JVM while its frame keeps it alive.
//!
//! A record is a word of modifiers; then the class, name and signature, each as a length and
//! padded bytes; then a word for every two line table entries, and a word of ones.

use tierone_unwind::Memory;

use crate::compressed::Stream;
use crate::epoch::Epoch;
use crate::method_table::{MethodTable, Record};
use crate::{Failure, Frame, MethodId, Offset, Vm};

const HAS_LINE_TABLE: u8 = 1;
/// The access flags that a class file can give a method. The JVM keeps its own beside them.
const MODIFIERS: u16 = 0x1dff;
/// Introduces a line table entry whose steps do not fit in one byte.
const LONG_ENTRY: u8 = 0xff;
const END_OF_LINES: u64 = u64::MAX;

/// A Java method as it was when a walk first met it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    /// Such as `java/util/HashMap`. A hidden class ends in `.0x` and an address, as in JVMTI.
    pub class: String,
    pub name: String,
    /// Such as `(I)V`.
    pub signature: String,
    pub modifiers: u16,
    pub lines: Lines,
}

/// Where each line starts, as a bytecode index and a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lines(Vec<(u16, u16)>);

impl Lines {
    /// The source line of the instruction at `bci`, if the class has a line table.
    pub fn at(&self, bci: u16) -> Option<u32> {
        let before = self.0.iter().filter(|(start, _)| *start <= bci);
        before.max_by_key(|(start, _)| *start).map(|&(_, line)| line.into())
    }
}

impl Method {
    pub(crate) fn from_record(table: &MethodTable, id: MethodId) -> Option<Method> {
        let mut words = table.words(id);
        let modifiers = words.next()? as u16;
        let mut text = || {
            let length = usize::from(words.next()? as u16);
            let mut bytes = Vec::with_capacity(length + 7);
            words.by_ref().take(length.div_ceil(8)).for_each(|it| bytes.extend(it.to_le_bytes()));
            bytes.truncate(length);
            Some(String::from_utf8(bytes).unwrap_or_else(|it| from_modified_utf8(it.as_bytes())))
        };
        let (mut class, name, signature) = (text()?, text()?, text()?);
        if let Some(plus) = class.rfind("+0x") {
            class.replace_range(plus..=plus, ".");
        }
        let entries = words.take_while(|&word| word != END_OF_LINES);
        let halves = entries.flat_map(|word| [(word >> 32) as u32, word as u32]);
        let halves = halves.filter(|&half| half != u32::MAX);
        let lines = Lines(halves.map(|half| ((half >> 16) as u16, half as u16)).collect());
        Some(Method { class, name, signature, modifiers, lines })
    }
}

/// The JVM encodes each UTF-16 unit by itself, so a character past U+FFFF takes six bytes.
fn from_modified_utf8(bytes: &[u8]) -> String {
    let sequences = bytes.chunk_by(|_, next| next & 0xc0 == 0x80);
    let units = sequences.map(|sequence| {
        let first = sequence[0] & (0x7f >> sequence[0].leading_ones().min(7));
        sequence[1..].iter().fold(u16::from(first), |unit, byte| unit << 6 | u16::from(byte & 0x3f))
    });
    String::from_utf16_lossy(&units.collect::<Vec<u16>>())
}

/// The JVM's objects that name a method.
pub(crate) struct Names {
    pub const_method: u64,
    pub pool: u64,
    pub class: u64,
    pub name: u64,
}

/// Refuses what cannot point to metadata, as a read that faults is slow.
#[inline]
fn pointer(memory: &impl Memory, address: u64) -> Option<u64> {
    memory.u64(address).filter(|&pointer| is_pointer(pointer))
}

#[inline]
fn is_pointer(value: u64) -> bool {
    value.is_multiple_of(8) && (1 << 16..1 << 57).contains(&value)
}

impl Vm {
    /// The address and length of a method's bytecode.
    #[inline]
    pub(crate) fn bytecode(&self, memory: &impl Memory, method: u64) -> Option<(u64, u16)> {
        let fields = &self.layout.methods;
        let method = Some(method).filter(|&method| is_pointer(method))?;
        let const_method = pointer(memory, method.plus(fields.const_method))?;
        Some((const_method.plus(fields.bytecode), memory.u16(const_method.plus(fields.code_size))?))
    }

    /// The id of the method at `method`, which a frame keeps alive.
    #[inline]
    pub(crate) fn identify(
        &self,
        memory: &impl Memory,
        epoch: Epoch,
        method: u64,
        unreadable: Failure,
    ) -> Result<MethodId, Failure> {
        match self.known_method(memory, epoch, method) {
            Some((id, _)) => Ok(id),
            None => self.identify_anew(memory, method, unreadable),
        }
    }

    /// Its id and its [`bytecode`](Self::bytecode), if the memo has them.
    #[inline(always)]
    pub(crate) fn known_method(
        &self,
        memory: &impl Memory,
        epoch: Epoch,
        method: u64,
    ) -> Option<(MethodId, (u64, u16))> {
        let mut code = [Frame::default()];
        let (answer, _) = self.memo.recall_in(epoch.of_methods, memory, method, &mut code)?;
        Some((MethodId(answer as u32), (code[0].to_bits(), (answer >> 32) as u16)))
    }

    #[inline(never)]
    fn identify_anew(
        &self,
        memory: &impl Memory,
        method: u64,
        unreadable: Failure,
    ) -> Result<MethodId, Failure> {
        let id = self.intern(memory, method, unreadable)?;
        if let Some(witnesses) = self.witnesses(memory, method)
            && let Some((code, length)) = self.bytecode(memory, method)
        {
            let answer = u64::from(length) << 32 | u64::from(id.0);
            self.memo.remember(memory, method, &witnesses, answer, &[Frame::from_bits(code)]);
        }
        Ok(id)
    }

    /// Each link from a method to its names. After an unloading, a class of the same shape often
    /// gets the same addresses, and so may its symbols. A symbol's first word, which has a random
    /// hash, tells them apart. That has only 16 bits, so the end of the class's name counts too.
    pub(crate) fn witnesses(&self, memory: &impl Memory, method: u64) -> Option<[u64; 9]> {
        let fields = &self.layout.methods;
        let Names { const_method, pool, class, name } = self.names(memory, method)?;
        let (index, holder) = (const_method.plus(fields.name_index), pool.plus(fields.pool_holder));
        Some([
            method.plus(fields.const_method),
            const_method.plus(fields.pool),
            index,
            pool.plus(fields.pool_slots).words(memory.u16(index)?.into()),
            name,
            holder,
            memory.u64(holder)?.plus(fields.class_name),
            class,
            class
                .plus(fields.symbol_body)
                .plus(memory.u16(class.plus(fields.symbol_length))?.saturating_sub(1).into()),
        ])
    }

    #[inline(never)]
    pub(crate) fn intern(
        &self,
        memory: &impl Memory,
        method: u64,
        unreadable: Failure,
    ) -> Result<MethodId, Failure> {
        self.methods.intern(|record| self.record(memory, method, record), unreadable)
    }

    /// Whether the method at `method` has this class and name.
    pub(crate) fn is_named(
        &self,
        memory: &impl Memory,
        method: u64,
        class: &str,
        name: &str,
    ) -> bool {
        self.names(memory, method).is_some_and(|of| {
            self.layout.spells(memory, of.name, name) && self.layout.spells(memory, of.class, class)
        })
    }

    #[inline]
    pub(crate) fn names(&self, memory: &impl Memory, method: u64) -> Option<Names> {
        let fields = &self.layout.methods;
        let const_method = pointer(memory, method.plus(fields.const_method))?;
        let pool = pointer(memory, const_method.plus(fields.pool))?;
        let holder = pointer(memory, pool.plus(fields.pool_holder))?;
        Some(Names {
            const_method,
            pool,
            class: pointer(memory, holder.plus(fields.class_name))?,
            name: self.symbol(memory, pool, const_method.plus(fields.name_index))?,
        })
    }

    /// The symbol in the slot of `pool` whose index is at `index`.
    #[inline]
    pub(crate) fn symbol(&self, memory: &impl Memory, pool: u64, index: u64) -> Option<u64> {
        let slot = pool.plus(self.layout.methods.pool_slots).words(memory.u16(index)?.into());
        // JDK 8 may tag the pointer's lowest bit.
        Some(memory.u64(slot)? & !1).filter(|&symbol| is_pointer(symbol))
    }

    fn record(&self, memory: &impl Memory, method: u64, record: &mut Record) -> Option<()> {
        let fields = &self.layout.methods;
        let Names { const_method, pool, class, name } = self.names(memory, method)?;
        let signature = self.symbol(memory, pool, const_method.plus(fields.signature_index))?;
        let (code, length) = self.bytecode(memory, method)?;
        let lines = code.plus(length.into());
        [class, name, lines].into_iter().for_each(|address| memory.prefetch(address));
        if memory.u8(signature.plus(fields.symbol_body))? != b'(' {
            return None;
        }
        record.push((memory.u16(method.plus(fields.access_flags))? & MODIFIERS).into());
        for symbol in [class, name, signature] {
            let length = u64::from(memory.u16(symbol.plus(fields.symbol_length))?);
            record.push(length);
            let body = symbol.plus(fields.symbol_body);
            for word in 0..length / 8 {
                record.push(memory.u64(body.plus(8 * word))?);
            }
            if let tail @ 1.. = length % 8 {
                record.push(last_bytes(memory, body, length, tail)?);
            }
        }
        if memory.u8(const_method.plus(fields.flags))? & HAS_LINE_TABLE != 0 {
            let bias = self.layout.compression_bias();
            record_lines(Stream { memory, position: lines, bias }, record)?;
        }
        record.push(END_OF_LINES);
        Some(())
    }
}

/// The last `count` of `length` bytes at `start`, as the low end of a word.
#[inline]
fn last_bytes(memory: &impl Memory, start: u64, length: u64, count: u64) -> Option<u64> {
    if length >= 8 {
        return Some(memory.u64(start.plus(length - 8))? >> (64 - 8 * count));
    }
    let mut word = [0; 8];
    memory.read(start, word.get_mut(..count as usize)?)?;
    Some(u64::from_le_bytes(word))
}

/// Two entries share a word. A half of ones is no entry.
fn record_lines(mut table: Stream<impl Memory>, record: &mut Record) -> Option<()> {
    let (mut bci, mut line, mut word) = (0u16, 0u16, END_OF_LINES);
    for index in 0..=u16::MAX {
        let (bci_step, line_step) = match table.byte()? {
            0 => {
                record.push(word);
                return Some(());
            }
            LONG_ENTRY => (table.signed()? as u16, table.signed()? as u16),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (bci, line) = (bci.wrapping_add(bci_step), line.wrapping_add(line_step));
        word = word << 32 | u64::from(bci) << 16 | u64::from(line);
        if index % 2 == 1 {
            record.push(std::mem::replace(&mut word, END_OF_LINES));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_outside_ascii_decode() {
        assert_eq!(from_modified_utf8("größe_名".as_bytes()), "größe_名");
        assert_eq!(from_modified_utf8(b"a\xed\xa0\xb5\xed\xb1\xa5\xc0\x80"), "a\u{1d465}\0");
    }
}
