use std::fs::File;
use std::path::Path;
use std::process::Command;

use tierone_profile::jfr::{Constants, Event, Kind, Recording, ThreadState};
use tierone_profile::options::Options;
use tierone_profile::*;

/// Writes a profile as the agent would with these options.
pub fn render(profile: &Profile, methods: &Methods, options: &str) -> Vec<u8> {
    let options = Options::parse(options).unwrap();
    let mut out = Vec::new();
    write(profile, methods, options.format.unwrap(), &options.output, &mut out).unwrap();
    out
}

pub fn render_text(profile: &Profile, methods: &Methods, options: &str) -> String {
    String::from_utf8(render(profile, methods, options)).unwrap()
}

pub fn parse_collapsed(text: &str, methods: &mut Methods) -> Profile {
    let mut profile = Profile::new(Measure::Unknown);
    read_collapsed(text.as_bytes(), methods, &mut profile).unwrap();
    profile
}

/// What a program prints, or `None` when the test lacks it.
pub fn output_of(command: &mut Command) -> Option<String> {
    let Ok(output) = command.output() else {
        tierone_harness::lacks(&command.get_program().to_string_lossy());
        return None;
    };
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Stack 0 is Java, stack 1 ends in the kernel. Thread 7 is Java's, any other is not.
pub struct Program {
    pub methods: Methods,
    pub stacks: [Vec<Frame>; 2],
}

impl Program {
    pub fn new() -> Self {
        let mut methods = Methods::default();
        let mut frame =
            |method, kind, line| Frame { line, ..Frame::new(methods.intern(method), kind) };
        let main = frame(
            Method::java("demo/Work", "main", "([Ljava/lang/String;)V"),
            FrameKind::Interpreted,
            5,
        );
        let spin = frame(Method::java("demo/Work", "spin", "(I)J"), FrameKind::Compiled, 12);
        let read = frame(Method::native("/lib/libc.so.6", "read"), FrameKind::Native, 0);
        let kernel = frame(Method::native("", "vfs_read"), FrameKind::Kernel, 0);
        let stacks = [vec![spin, main], vec![kernel, read, main]];
        Self { methods, stacks }
    }

    /// 200 samples of stack 0 and one of stack 1, at 10 ms each.
    pub fn profile(&mut self, threads: bool) -> Profile {
        let mut profile = Profile::new(Measure::Cpu);
        for (stack, tid, samples) in [(0, 7, 150), (1, 8, 1), (0, 7, 50)] {
            let thread = self.thread(tid);
            profile.add(Sample {
                frames: &self.stacks[stack],
                thread: threads.then_some(&thread),
                object: None,
                weight: Weight { samples, total: samples * 10_000_000 },
            });
        }
        profile
    }
}

impl Constants for Program {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        frames.extend(&self.stacks[id as usize]);
        false
    }

    fn thread(&mut self, tid: u32) -> Thread {
        let (name, java_id) = if tid == 7 { ("main", 1) } else { ("", 0) };
        Thread { tid: tid.into(), name: name.into(), java_id }
    }

    fn class(&mut self, id: u32) -> String {
        ["[B", "Ljava/lang/Object;"][id as usize].into()
    }

    fn methods(&self) -> &Methods {
        &self.methods
    }
}

pub const SECOND: u64 = 1_000_000_000;
const ORIGIN: u64 = 500 * SECOND;

/// One of each kind. Address 0x10 is freed, by an event that comes first in the file.
fn events(second: u64) -> Vec<Event> {
    let time = ORIGIN + second * SECOND + SECOND / 2;
    let event = |tid, stack, kind| Event { time, tid, stack: Some(stack), kind };
    let (state, address) = (ThreadState::Sleeping, 0xffff_8000_0000_0000);
    vec![
        event(7, 0, Kind::Execution),
        event(8, 1, Kind::Wall { state, samples: 4, span: 1000 }),
        event(7, 0, Kind::Alloc { class: 0, size: 24, tlab_size: 1000 }),
        event(7, 0, Kind::Alloc { class: 0, size: 5000, tlab_size: 0 }),
        event(7, 0, Kind::Live { class: 0, size: 24, allocated: time }),
        event(7, 0, Kind::Monitor { class: 1, duration: 3_000_000, address }),
        event(7, 0, Kind::Park { class: 1, duration: 1_000_000, timeout: 0, address }),
        Event { time: time + 1, tid: 8, stack: None, kind: Kind::Free { address: 0x10 } },
        event(8, 1, Kind::Malloc { address: 0x10, size: 64 }),
        event(8, 1, Kind::Malloc { address: 0x20 + second, size: 100 }),
    ]
}

/// Appends `seconds` of events in chunks of two, and returns the file's size after each second.
pub fn record(path: &Path, seconds: u64) -> Vec<usize> {
    record_program(path, seconds, Program::new())
}

pub fn record_program(path: &Path, seconds: u64, mut program: Program) -> Vec<usize> {
    let file = File::options().write(true).create(true).truncate(false).open(path).unwrap();
    let options = Options::parse("start,all,chunktime=2s,file=x.jfr").unwrap();
    let mut recording = Recording::new(file, &options, ORIGIN).unwrap();
    if path.metadata().unwrap().len() > 0 {
        recording.adopt_clock(File::open(path).unwrap()).unwrap();
    }
    let sizes = (0..seconds).map(|second| {
        events(second).iter().for_each(|event| recording.record(event));
        recording.flush(ORIGIN + (second + 1) * SECOND, &mut program).unwrap();
        path.metadata().unwrap().len() as usize
    });
    sizes.collect()
}
