//! The frames that `features`, `sched` and `record-cpu` add above and below a walk.

use tierone_hotspot::{CompileTasks, Frame, FrameKind, Receivers, Start, Tier};
use tierone_profile::options::Features;

use super::classes::class_id;
use super::label::Label;
use crate::jvm;
use crate::sys::process::{self, Process};
use crate::sys::thread::{self, Tid};

/// Above and below together.
pub(super) const MOST_FRAMES: usize = 6;
const MAX_CLASS_NAME: usize = 256;

pub(super) struct Additions {
    features: Features,
    receivers: Option<Receivers>,
    tasks: Option<CompileTasks>,
}

impl Additions {
    /// `None` if no frame is to be added.
    pub fn prepare(features: Features) -> Result<Option<Self>, String> {
        let (vm, memory) = (jvm::get(), &process::get().memory);
        let lacking = |name| {
            format!("The feature {name} needs a JVM that describes what it reads: remove it")
        };
        let receivers = || vm.and_then(|vm| Receivers::read(&vm.hotspot, memory, vm.exports()));
        let tasks = || vm.and_then(|vm| CompileTasks::read(memory, vm.exports()));
        let additions = Self {
            features,
            receivers: features
                .receiver
                .then(|| receivers().ok_or_else(|| lacking("vtable")))
                .transpose()?,
            tasks: features
                .compile_task
                .then(|| tasks().ok_or_else(|| lacking("comptask")))
                .transpose()?,
        };
        Ok((Features { stats: false, ..features } != Features::default()).then_some(additions))
    }

    /// Leaf first. Says how many it has put into `frames`.
    #[inline(never)]
    pub fn above(&self, process: &Process, start: Start, frames: &mut [Frame]) -> usize {
        let Start::Interrupted(registers) = start else { return 0 };
        let receiver = self.receivers.zip(jvm::get()).and_then(|(receivers, vm)| {
            let mut name = [0; MAX_CLASS_NAME];
            receivers.class(&vm.hotspot, &process.memory, registers, &mut name).map(class_id)
        });
        let address = self.features.address.then_some(Label::Address(registers.pc));
        fill(frames, &[address.map(Label::frame), receiver.map(|it| Label::Receiver(it).frame())])
    }

    /// Likewise.
    #[inline(never)]
    pub fn below(&self, process: &Process, subject: Subject, frames: &mut [Frame]) -> usize {
        let task = self.tasks.zip(jvm::get()).and_then(|(tasks, vm)| {
            tasks.method(&vm.hotspot, &process.memory, subject.java_thread)
        });
        let policy = self.features.policy.then(|| thread::policy(subject.tid)).flatten();
        let cpu = (self.features.cpu && subject.is_on_cpu).then(thread::current_cpu).flatten();
        fill(
            frames,
            &[
                task.map(|method| {
                    Frame::new(FrameKind::Java { method, bci: None, tier: Tier::C2 })
                }),
                task.map(|_| Label::CompileTask.frame()),
                policy.map(|it| Label::Policy(it).frame()),
                cpu.map(|it| Label::Cpu(it).frame()),
            ],
        )
    }
}

/// The thread that a stack belongs to.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub tid: Tid,
    /// Its `JavaThread*`, or 0.
    pub java_thread: u64,
    /// Whether this is a sample of the CPU event.
    pub is_on_cpu: bool,
}

fn fill(frames: &mut [Frame], added: &[Option<Frame>]) -> usize {
    let mut count = 0;
    for (place, frame) in frames.iter_mut().zip(added.iter().flatten()) {
        *place = *frame;
        count += 1;
    }
    count
}
