//! Stacks of a real JVM, with the memory that walking them read. `examples/record.rs` makes them.
//!
//! A file is a deflated run of words. Each sample holds only the memory that differs from what
//! came before it.

use std::collections::BTreeMap;

use tierone_hotspot::{CStack, Frame, FrameKind, Start, Vm, Walker};
use tierone_unwind::{Cpu, Cursor, Memory, NativeUnwinder, Registers};

/// Memory is kept in lines, so that a walker that reads a neighbouring field still replays.
pub const LINE: u64 = 32;

#[derive(Clone, Default)]
pub struct Image(pub BTreeMap<u64, [u8; LINE as usize]>);

impl Image {
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        for (&byte, at) in bytes.iter().zip(address..) {
            self.0.entry(at / LINE).or_default()[(at % LINE) as usize] = byte;
        }
    }
}

impl Memory for Image {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        for (byte, offset) in into.iter_mut().zip(0..) {
            let at = address.checked_add(offset)?;
            *byte = self.0.get(&(at / LINE))?[(at % LINE) as usize];
        }
        Some(())
    }
}

/// What the native unwinder answered.
#[derive(Clone, Default)]
pub struct NativeSteps {
    /// By the callee's pc and sp.
    pub callers: BTreeMap<(u64, u64), Cursor>,
    /// The caller's preserved registers, by the callee's pc and sp and the register's number.
    pub restored: BTreeMap<[u64; 3], u64>,
}

impl NativeUnwinder for NativeSteps {
    fn step<M: Memory>(&self, _: &M, cursor: &Cursor) -> Option<Cursor> {
        self.callers.get(&(cursor.pc, cursor.sp)).copied()
    }

    fn restore<M: Memory>(&self, _: &M, at: &Cursor, register: u8, _: Option<u64>) -> Option<u64> {
        self.restored.get(&[at.pc, at.sp, register.into()]).copied()
    }
}

#[derive(Default)]
pub struct Sample {
    pub registers: Registers,
    pub thread: u64,
    pub changes: Image,
    pub native: NativeSteps,
    /// As [`describe`] gives it.
    pub stack: String,
}

pub struct Recording {
    pub cpu: Cpu,
    pub symbols: BTreeMap<String, u64>,
    pub tables: Image,
    pub samples: Vec<Sample>,
}

/// Walks a sample, and gives a line for each frame, the innermost first.
pub fn describe(
    walker: &Walker<impl Memory, impl NativeUnwinder>,
    registers: &Registers,
    thread: u64,
) -> String {
    let vm: &Vm = walker.vm.expect("a JVM");
    let mut frames = [Frame::default(); 256];
    let depth = walker.walk(Start::Interrupted(registers), thread, &mut frames).depth;
    describe_frames(vm, walker.memory, &frames[..depth])
}

pub fn describe_frames(vm: &Vm, memory: &impl Memory, frames: &[Frame]) -> String {
    let line = |frame: &Frame| match frame.kind() {
        FrameKind::Java { method, bci, tier } => {
            let method = vm.method(method).expect("a recorded method");
            let line = bci
                .and_then(|bci| method.lines.at(bci))
                .map_or("?".into(), |line| line.to_string());
            format!("{tier:?} {}.{} line {line}\n", method.class, method.name)
        }
        FrameKind::Stub { pc } => {
            format!("Stub {}\n", vm.stub_name(memory, pc).unwrap_or_default())
        }
        FrameKind::Failure(failure) => format!("Failure {}\n", failure.name()),
        FrameKind::Custom(payload) => format!("Custom {payload}\n"),
        _ => "C\n".into(),
    };
    frames.iter().map(line).collect()
}

pub fn walker<'a, M, N>(cpu: Cpu, vm: &'a Vm, memory: &'a M, native: &'a N) -> Walker<'a, M, N> {
    Walker { cpu, vm: Some(vm), memory, native, cstack: CStack::Vm }
}

/// Reads or writes, so that one function describes the format in both directions.
pub trait Codec {
    fn bytes(&mut self, bytes: &mut [u8]);

    fn word(&mut self, word: &mut u64) {
        let mut bytes = word.to_le_bytes();
        self.bytes(&mut bytes);
        *word = u64::from_le_bytes(bytes);
    }

    fn list<T: Default>(&mut self, list: &mut Vec<T>, mut each: impl FnMut(&mut Self, &mut T)) {
        let mut length = list.len() as u64;
        self.word(&mut length);
        list.resize_with(length as usize, T::default);
        list.iter_mut().for_each(|item| each(self, item));
    }

    fn map<K: Default + Ord, V: Default>(
        &mut self,
        map: &mut BTreeMap<K, V>,
        each: impl FnMut(&mut Self, &mut (K, V)),
    ) {
        let mut entries = std::mem::take(map).into_iter().collect();
        self.list(&mut entries, each);
        map.extend(entries);
    }

    fn text(&mut self, text: &mut String) {
        let mut bytes = std::mem::take(text).into_bytes();
        self.list(&mut bytes, |codec, byte| codec.bytes(std::slice::from_mut(byte)));
        *text = String::from_utf8(bytes).expect("UTF-8");
    }

    fn image(&mut self, image: &mut Image) {
        self.map(&mut image.0, |codec, (line, bytes)| {
            codec.word(line);
            codec.bytes(bytes);
        });
    }

    fn recording(&mut self, recording: &mut Recording) {
        let mut cpu = recording.cpu as u64;
        self.word(&mut cpu);
        recording.cpu = Cpu::ALL[cpu as usize];
        self.map(&mut recording.symbols, |codec, (name, address)| {
            codec.text(name);
            codec.word(address);
        });
        self.image(&mut recording.tables);
        self.list(&mut recording.samples, Self::sample);
    }

    fn sample(&mut self, sample: &mut Sample) {
        let Sample { registers, thread, changes, native, stack } = sample;
        for word in registers.general.iter_mut().chain([&mut registers.pc, thread]) {
            self.word(word);
        }
        self.image(changes);
        self.map(&mut native.callers, |codec, ((pc, sp), to)| {
            let mut interrupted = to.interrupted.into();
            for word in [pc, sp, &mut to.pc, &mut to.sp, &mut to.fp, &mut to.link, &mut interrupted]
            {
                codec.word(word);
            }
            to.interrupted = interrupted != 0;
        });
        self.map(&mut native.restored, |codec, (key, value)| {
            key.iter_mut().chain([value]).for_each(|word| codec.word(word));
        });
        self.text(stack);
    }
}

impl Codec for Vec<u8> {
    fn bytes(&mut self, bytes: &mut [u8]) {
        self.extend_from_slice(bytes);
    }
}

impl Codec for &[u8] {
    fn bytes(&mut self, bytes: &mut [u8]) {
        bytes.copy_from_slice(self.split_off(..bytes.len()).expect("a whole recording"));
    }
}

impl Recording {
    pub fn new(cpu: Cpu) -> Recording {
        Recording { cpu, symbols: BTreeMap::new(), tables: Image::default(), samples: Vec::new() }
    }
}
