use std::collections::BTreeSet;

use tierone_hotspot::{CStack, Failure, Frame, FrameKind, Start, Walker};

use crate::JVMS;
use crate::recording::{Recording, describe, walker};

#[test]
fn recorded_stacks_replay() {
    for jvm in JVMS {
        let recording = Recording::load(jvm);
        recording.for_each(|sample, vm, memory| {
            let walker = walker(recording.cpu, vm, memory, &sample.native);
            // The second walk takes the shortcuts that the first has learnt.
            for walk in ["first", "second"] {
                assert_eq!(
                    describe(&walker, &sample.registers, sample.thread),
                    sample.stack,
                    "{jvm}, {walk} walk"
                );
            }
        });
    }
}

#[test]
fn recordings_cover_each_kind_of_frame() {
    for jvm in JVMS {
        let samples = Recording::load(jvm).samples;
        for kind in ["Interpreted ", "C1 ", "Inlined ", "Stub ", "C\n"] {
            assert!(samples.iter().any(|sample| sample.stack.contains(kind)), "{jvm}: {kind}");
        }
    }
}

#[test]
fn lines_match_the_source() {
    // Where Harness.java had `program.run()` when these were recorded. Today's file may differ.
    let line = "26";
    for jvm in JVMS {
        let samples = Recording::load(jvm).samples;
        let in_program = samples.iter().filter_map(|sample| {
            let mut outermost = sample.stack.lines().rev();
            outermost
                .next()
                .filter(|root| root.contains("Harness$Work.run"))
                .filter(|_| outermost.next().is_some_and(|callee| callee.contains(".run line")))
        });
        let lines: BTreeSet<&str> = in_program.filter_map(|root| root.rsplit(' ').next()).collect();
        assert_eq!(lines, BTreeSet::from([line]), "{jvm}");
    }
}

#[test]
fn a_short_buffer_ends_in_a_truncated_frame() {
    let recording = Recording::load("riscv64-21");
    recording.for_each(|sample, vm, memory| {
        let walker = walker(recording.cpu, vm, memory, &sample.native);
        let start = Start::Interrupted(&sample.registers);
        let mut whole = vec![Frame::default(); sample.stack.lines().count()];
        assert_eq!(walker.walk(start, sample.thread, &mut whole).failure, None);

        let mut short = vec![Frame::default(); whole.len() - 1];
        assert_eq!(walker.walk(start, sample.thread, &mut short).failure, Some(Failure::Truncated));
        if let Some((last, kept)) = short.split_last() {
            assert_eq!(last.kind(), FrameKind::Failure(Failure::Truncated));
            assert_eq!(kept, &whole[..kept.len()]);
        }
    });
}

#[test]
fn java_frames_do_not_depend_on_cstack() {
    let recording = Recording::load("x64-21");
    recording.for_each(|sample, vm, memory| {
        let without_c = sample.stack.replace("C\n", "");
        let describe = |cstack| {
            let walker = Walker { cstack, ..walker(recording.cpu, vm, memory, &sample.native) };
            describe(&walker, &sample.registers, sample.thread)
        };
        assert_eq!(describe(CStack::No), without_c);
        assert_eq!(describe(CStack::Fp).replace("C\n", ""), without_c);
        assert_eq!(describe(CStack::Dwarf), sample.stack);
    });
}
