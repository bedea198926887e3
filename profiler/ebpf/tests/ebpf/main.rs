//! Gives the probe and the agent's walker the same recorded stacks, of every CPU and JDK.

mod host_probe;
#[allow(dead_code)]
#[path = "../../../hotspot/tests/hotspot/recording.rs"]
mod recording;
#[path = "../../../hotspot/tests/hotspot/shelf.rs"]
mod shelf;

use std::cell::RefCell;

use host_probe::Rules;
use recording::{Image, LINE, Recording, describe_frames};
use shelf::JVMS;
use tierone_ebpf::{Code, Gap, Sample, Stitcher, Target};
use tierone_hotspot::{CStack, Frame, FrameKind, Vm};
use tierone_unwind::{Cpu, Memory};

/// A recording holds only what the agent's walker read. The probe also copies whole pages of the
/// stack, and a cookie needs a field that the walker does not.
struct Filled<'a> {
    image: &'a Image,
    vm: &'a Vm,
    sample: &'a recording::Sample,
}

impl Memory for Filled<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let stack = self.vm.thread_stack(self.image, self.sample.thread).unwrap_or(0..0);
        let mut done = 0;
        while done < into.len() {
            let at = address.checked_add(done as u64)?;
            let length = (into.len() - done).min((LINE - at % LINE) as usize);
            let part = &mut into[done..done + length];
            if self.image.read(at, part).is_none() {
                let is_copied = stack.contains(&at) || at.wrapping_sub(self.sample.thread) < 4096;
                part.fill(if self.vm.is_generated(at) { 1 } else { is_copied.then_some(0)? });
            }
            done += length;
        }
        Some(())
    }
}

/// One recorded moment, and user space's side of it.
struct Moment<'a, M> {
    cpu: Cpu,
    vm: &'a Vm,
    sample: &'a recording::Sample,
    memory: M,
    stitcher: Stitcher,
    rules: Rules,
}

impl<M: Memory> Moment<'_, M> {
    fn record(&self) -> Vec<u8> {
        let recording::Sample { registers, thread, .. } = self.sample;
        host_probe::record(self.vm, &self.memory, &self.rules, registers, *thread)
    }

    fn stitch(&mut self, sample: &Sample, fresh: &dyn Fn(Code) -> Option<u32>) -> Vec<Frame> {
        let target = Target {
            cpu: self.cpu,
            vm: self.vm,
            memory: &self.memory,
            fresh,
            native: &self.sample.native,
            is_in_library: &|_| false,
        };
        let mut stack = Vec::new();
        self.rules.extend(self.stitcher.stitch(&target, sample, &mut stack));
        stack
    }
}

fn for_each_moment(jvm: &str, mut visit: impl FnMut(Moment<&Filled>)) {
    let recording = Recording::load(jvm);
    recording.for_each(|sample, vm, image| {
        let (stitcher, rules) = (Stitcher::new(CStack::Vm), Rules::new());
        let memory = &Filled { image, vm, sample };
        visit(Moment { cpu: recording.cpu, vm, sample, memory, stitcher, rules });
    });
}

impl Memory for &Filled<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        (**self).read(address, into)
    }
}

#[test]
fn both_walkers_agree() {
    for jvm in JVMS {
        let (mut samples, mut whole, mut unverified) = (0, 0, 0);
        for_each_moment(jvm, |mut moment| {
            let (vm, memory) = (moment.vm, moment.memory);
            // Later rounds have what the first has learnt. Only in the last is the sample so late
            // that user space can vouch for frames that the probe did not find.
            for (round, time) in [0, 0, u64::MAX].into_iter().enumerate() {
                let mut record = moment.record();
                record[..8].copy_from_slice(&time.to_le_bytes());
                let sample = Sample::parse(&record).unwrap();
                let stack = moment.stitch(&sample, &|code| code.cookie(vm, memory));
                let gap = Frame::new(FrameKind::Custom(Gap::Unverified as u64));
                if time == 0 && stack.contains(&gap) {
                    unverified += round;
                    continue;
                }
                let described = describe_frames(vm, memory, &stack);
                assert_eq!(described, moment.sample.stack, "{jvm}, round {round}");
                whole += usize::from(round == 2 && sample.is_whole());
            }
            samples += 1;
        });
        println!("{jvm}: of {samples} samples, {whole} by rule and {unverified} needed user space");
        assert!(whole * 10 > samples && unverified * 5 < samples, "{jvm}");
    }
}

#[test]
fn code_with_another_cookie_gets_no_name() {
    for jvm in JVMS {
        for_each_moment(jvm, |mut moment| {
            let (vm, memory, record) = (moment.vm, moment.memory, moment.record());
            let replaced = |code: Code| code.cookie(vm, memory).map(|cookie| cookie + 1);
            let stack = moment.stitch(&Sample::parse(&record).unwrap(), &replaced);
            let kinds: Vec<_> = stack.iter().map(|frame| frame.kind()).collect();
            assert!(!kinds.iter().any(|kind| matches!(kind, FrameKind::Java { .. })), "{jvm}");
            let has_java = moment.sample.stack.contains(" line ");
            assert_eq!(kinds.iter().any(|kind| matches!(kind, FrameKind::Custom(_))), has_java);
        });
    }
}

/// Garbles one read in `odds`.
struct Damaged<M> {
    memory: M,
    odds: u32,
    random: RefCell<fastrand::Rng>,
}

impl<M: Memory> Memory for Damaged<M> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.memory.read(address, into)?;
        let mut random = self.random.borrow_mut();
        if !into.is_empty() && random.u32(..self.odds) == 0 {
            into[random.usize(..into.len())] = random.u8(..);
        }
        Some(())
    }
}

#[test]
fn damaged_memory_and_records_give_bounded_stacks() {
    let mut random = fastrand::Rng::with_seed(8);
    for jvm in ["x64-8", "arm64-25", "riscv64-21"] {
        for_each_moment(jvm, |Moment { cpu, vm, sample, memory, stitcher, rules }| {
            let damaged = Damaged { memory, odds: random.u32(2..40), random: random.fork().into() };
            let mut moment = Moment { cpu, vm, sample, memory: damaged, stitcher, rules };
            let mut record = moment.record();
            assert!(Sample::parse(&record).is_some());
            assert!(Sample::parse(&record[..random.usize(..record.len())]).is_none());
            for _ in 0..4 {
                if let Some(sample) = Sample::parse(&record) {
                    let stack = moment.stitch(&sample, &|code| code.cookie(vm, memory));
                    assert!(stack.len() < 1 << 16);
                }
                let place = random.usize(..record.len().min(1024));
                record[place] = random.u8(..);
            }
        });
    }
}
