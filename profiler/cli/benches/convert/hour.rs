//! An hour's recording, made from the samples of a short real one.
//!
//! 64 threads give about 400 samples a second. A real program keeps showing new stacks, so every
//! fifth sample is one stack's callers joined to another's callees at a frame that both have.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tierone_profile::jfr::{Constants, Event, Kind, Recording};
use tierone_profile::options::Options;
use tierone_profile::{Frame, FrameKind, Method, Methods, Thread};

const SECOND: u64 = 1_000_000_000;

/// A real stack's index, and a depth in it.
type Joint = (usize, usize);

#[derive(Default)]
struct Program {
    methods: Methods,
    /// Root first.
    real: Vec<Vec<Frame>>,
    /// Their ids follow those of the real stacks.
    joined: Vec<(Joint, Joint)>,
}

impl Constants for Program {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        let (callers, callees) = match (id as usize).checked_sub(self.real.len()) {
            Some(index) => self.joined[index],
            None => ((0, 0), (id as usize, 0)),
        };
        let stack =
            self.real[callers.0][..callers.1].iter().chain(&self.real[callees.0][callees.1..]);
        frames.extend(stack.rev());
        false
    }

    fn thread(&mut self, tid: u32) -> Thread {
        Thread { tid: tid.into(), name: format!("worker-{tid}"), java_id: tid.into() }
    }

    fn class(&mut self, _id: u32) -> String {
        String::new()
    }

    fn methods(&self) -> &Methods {
        &self.methods
    }
}

impl Program {
    /// Returns the stack of each sample.
    fn read(&mut self, collapsed: &str) -> Result<Vec<usize>> {
        let mut samples = Vec::new();
        for line in collapsed.lines() {
            let (names, count) = line.rsplit_once(' ').context("no count")?;
            samples.extend(std::iter::repeat_n(self.real.len(), count.parse()?));
            let stack = names.split(';').map(|name| self.frame(name)).collect();
            self.real.push(stack);
        }
        ensure!(!samples.is_empty(), "the recording has no CPU samples");
        Ok(samples)
    }

    fn frame(&mut self, text: &str) -> Frame {
        let suffixed = (FrameKind::ALL.into_iter().filter(|kind| !kind.suffix().is_empty()))
            .find_map(|kind| Some((text.strip_suffix(kind.suffix())?, kind)));
        let plain = if text.contains("::") { FrameKind::Cpp } else { FrameKind::Native };
        let (name, kind) = suffixed.unwrap_or((text, plain));
        let method = match name.rsplit_once('.').filter(|_| suffixed.is_some()) {
            Some((class, name)) => Method::java(class, name, "()V"),
            None => Method::native("", name),
        };
        Frame::new(self.methods.intern(method), kind)
    }
}

pub fn record(jfrconv: &str, real: &Path, path: &Path) -> Result<()> {
    let converted = Command::new(jfrconv).arg("--cpu").arg(real).arg("-").output()?;
    ensure!(converted.status.success(), "{}", String::from_utf8_lossy(&converted.stderr));
    let mut program = Program::default();
    let samples = program.read(&String::from_utf8(converted.stdout)?)?;
    let mut joints: HashMap<Frame, Vec<Joint>> = HashMap::new();
    for (index, stack) in program.real.iter().enumerate() {
        (0..)
            .zip(stack)
            .for_each(|(depth, &it)| joints.entry(it).or_default().push((index, depth)));
    }

    let (start, options) = (1 << 45, Options::parse("event=cpu")?);
    let mut recording = Recording::new(File::create(path)?, &options, start)?;
    let (mut random, mut count) = (fastrand::Rng::with_seed(1), 0);
    for second in 0..3600 {
        // Slow waves of load, and in every 45th second a burst in a tenth of the program.
        let (load, among) = match second % 45 {
            0 => (1200.0, &samples[..samples.len().div_ceil(10)]),
            _ => (380.0 + 200.0 * (second as f64 / 190.0).sin(), &samples[..]),
        };
        for _ in 0..load as u32 {
            let mut stack = among[random.usize(..among.len())];
            count += 1;
            if count % 5 == 0 {
                let depth = random.usize(..program.real[stack].len());
                let others = &joints[&program.real[stack][depth]];
                program.joined.push(((stack, depth), others[random.usize(..others.len())]));
                stack = program.real.len() + program.joined.len() - 1;
            }
            let (time, tid) =
                (start + second * SECOND + random.u64(..SECOND), random.u32(1000..1064));
            recording.record(&Event {
                time,
                tid,
                stack: Some(stack as u32),
                kind: Kind::Execution,
            });
        }
        recording.flush(start + (second + 1) * SECOND, &mut program)?;
    }
    println!(
        "{count} samples, from {} real stacks and {} joined ones",
        program.real.len(),
        program.joined.len()
    );
    Ok(())
}
