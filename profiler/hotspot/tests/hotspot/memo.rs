//! What one walk has learnt makes later ones shorter, and never changes their stacks.

use std::cell::Cell;

use tierone_hotspot::{Frame, Start, Vm};
use tierone_unwind::{Cursor, Flow, Machine, Memory, Registers};

use crate::JVMS;
use crate::recording::{Image, LINE, Recording, describe, walker};

struct Counted<'a>(&'a Image, Cell<u64>);

impl Memory for Counted<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.1.set(self.1.get() + 1);
        self.0.read(address, into)
    }
}

#[test]
fn a_second_walk_reads_far_less() {
    for jvm in JVMS {
        let (recording, mut reads) = (Recording::load(jvm), [0; 2]);
        recording.for_each(|sample, vm, memory| {
            for sum in &mut reads {
                let memory = Counted(memory, Cell::new(0));
                let walker = walker(recording.cpu, vm, &memory, &sample.native);
                assert_eq!(describe(&walker, &sample.registers, sample.thread), sample.stack);
                *sum += memory.1.get();
            }
        });
        assert!(reads[1] * 2 < reads[0], "{jvm}: {reads:?}");
    }
}

#[test]
fn earlier_samples_do_not_change_later_stacks() {
    for jvm in JVMS {
        let (recording, mut lasting) = (Recording::load(jvm), None);
        recording.for_each(|sample, fresh, memory| {
            let vm =
                lasting.get_or_insert_with(|| Vm::new(fresh.layout().clone(), memory).unwrap());
            let walker = walker(recording.cpu, vm, memory, &sample.native);
            assert_eq!(describe(&walker, &sample.registers, sample.thread), sample.stack, "{jvm}");
        });
    }
}

/// A generated class may get all the addresses of an unloaded one, and by chance its name's hash.
#[test]
fn a_class_whose_name_ends_otherwise_is_another() {
    for jvm in JVMS {
        let (recording, mut renamed) = (Recording::load(jvm), 0);
        recording.for_each(|sample, vm, memory| {
            let stack = |memory: &Image| {
                describe(
                    &walker(recording.cpu, vm, memory, &sample.native),
                    &sample.registers,
                    sample.thread,
                )
            };
            let methods = sample.stack.lines().filter_map(|it| it.strip_prefix("Interpreted "));
            let mut classes = methods.filter_map(|it| Some(it.rsplit_once('.')?.0));
            let class = classes.find(|it| it.len() > 10 && !it.contains('.'));
            let Some(class) = class.filter(|_| renamed == 0) else { return };
            stack(memory);
            let (mut changed, mut text) = (memory.clone(), vec![0; class.len()]);
            let bytes = memory.0.iter().flat_map(|(line, bytes)| bytes.iter().zip(line * LINE..));
            for (_, at) in bytes.filter(|(byte, _)| **byte == class.as_bytes()[0]) {
                if memory.read(at, &mut text).is_some() && text == class.as_bytes() {
                    changed.write(at + class.len() as u64 - 1, b"#");
                }
            }
            let new = format!("Interpreted {}#.", &class[..class.len() - 1]);
            assert!(stack(&changed).contains(&new), "{jvm}: {class}");
            renamed += 1;
        });
        assert!(renamed > 0, "{jvm}");
    }
}

/// Moves each sample on by a few instructions, as far as that changes no word of its stack.
#[test]
fn a_sample_does_not_change_the_stacks_of_the_next_instructions() {
    for jvm in JVMS {
        let (recording, mut compared) = (Recording::load(jvm), 0);
        let cpu = recording.cpu;
        recording.for_each(|sample, taught, memory| {
            if !["C1 ", "C2 ", "Inlined "].iter().any(|tier| sample.stack.starts_with(tier)) {
                return;
            }
            let stack = |vm, registers: &Registers| {
                describe(&walker(cpu, vm, memory, &sample.native), registers, sample.thread)
            };
            stack(taught, &sample.registers);
            let mut machine = Machine::new(cpu, memory, &sample.registers.cursor(cpu), u64::MAX);
            machine.know(&sample.registers);
            for _ in 0..24 {
                let goes_on = matches!(machine.step(), Flow::Next | Flow::Branch(_));
                if !goes_on || machine.stores().next().is_some() {
                    break;
                }
                let general = std::array::from_fn(|number| machine.get(number as u8).unwrap_or(0));
                let registers = Registers { pc: machine.pc(), general };
                let fresh = Vm::new(taught.layout().clone(), memory).unwrap();
                let expected = describe(
                    &walker(cpu, &fresh, memory, &sample.native),
                    &registers,
                    sample.thread,
                );
                // The recording may lack what this walk reads.
                if !expected.contains("Failure") {
                    assert_eq!(stack(taught, &registers), expected, "{jvm} at {:#x}", registers.pc);
                    compared += 1;
                }
            }
        });
        assert!(compared >= 10, "{jvm}: {compared}");
    }
}

fn has_compiled_caller(stack: &str) -> bool {
    let physical = stack.lines().filter(|it| it.contains(" line ") && !it.starts_with("Inlined"));
    physical.skip(1).any(|frame| frame.starts_with("C1 ") || frame.starts_with("C2 "))
}

/// Its stack may change under the walk, and so pair one frame's key with another's names.
#[test]
fn a_sleeping_thread_teaches_nothing() {
    for jvm in JVMS {
        let (recording, mut compared) = (Recording::load(jvm), 0);
        recording.for_each(|sample, vm, memory| {
            let (memory, mut frames) = (Counted(memory, Cell::new(0)), [Frame::default(); 64]);
            let Cursor { pc, sp, .. } = sample.registers.cursor(recording.cpu);
            let walker = walker(recording.cpu, vm, &memory, &sample.native);
            let mut reads = |start| {
                let failure = walker.walk(start, sample.thread, &mut frames).failure;
                (memory.1.take(), failure)
            };
            // Only the names of methods stay from the first.
            let [_, (asleep, failure)] = [Start::Asleep { pc, sp }; 2].map(&mut reads);
            if failure.is_none()
                && sample.stack.starts_with("C\n")
                && has_compiled_caller(&sample.stack)
            {
                reads(Start::Interrupted(&sample.registers));
                assert!(reads(Start::Asleep { pc, sp }).0 < asleep, "{jvm}: {}", sample.stack);
                compared += 1;
            }
        });
        assert!(compared > 0, "{jvm}");
    }
}
