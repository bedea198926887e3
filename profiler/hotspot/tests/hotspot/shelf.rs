//! Loads the stored recordings. The tests of the eBPF probe use them too.

use std::fs;
use std::path::Path;

use tierone_hotspot::{Layout, Vm};
use tierone_unwind::Cpu;

use crate::recording::{Codec, Image, Recording, Sample};

pub const JVMS: [&str; 9] = [
    "x64-8",
    "x64-11",
    "x64-17",
    "x64-21",
    "x64-25",
    "arm64-21",
    "arm64-25",
    "riscv64-21",
    "riscv64-25",
];

impl Recording {
    pub fn load(jvm: &str) -> Recording {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("../hotspot/tests/recordings/{jvm}.stacks"));
        let bytes = miniz_oxide::inflate::decompress_to_vec(&fs::read(path).unwrap()).unwrap();
        let mut recording = Recording::new(Cpu::X64);
        bytes.as_slice().recording(&mut recording);
        recording
    }

    /// Only some recordings hold what a walk of the heap needs.
    pub fn layout(&self) -> Layout {
        let mut layout = self.layout_without_objects();
        layout.learn_objects(&self.tables, |name| self.symbols.get(name).copied());
        layout
    }

    pub fn layout_without_objects(&self) -> Layout {
        Layout::read(self.cpu, &self.tables, |name| self.symbols.get(name).copied()).unwrap()
    }

    /// Gives each sample with the JVM and memory of its moment.
    pub fn for_each(&self, mut visit: impl FnMut(&Sample, &Vm, &Image)) {
        let (layout, mut memory) = (self.layout(), self.tables.clone());
        for sample in &self.samples {
            memory.0.extend(&sample.changes.0);
            visit(sample, &Vm::new(layout.clone(), &memory).unwrap(), &memory);
        }
    }
}
