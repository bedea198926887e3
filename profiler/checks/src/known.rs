//! Judges a profile against the stacks and times that `Known.java` reports of itself.

use std::collections::BTreeMap;

use crate::stack::{Frame, Stack};

/// The CPU time at each stack, which starts at a `run` method.
#[derive(Default)]
pub struct Known(BTreeMap<String, u64>);

impl Known {
    /// Adds what a run has printed.
    pub fn add(&mut self, stdout: &str) {
        let rows = stdout.lines().filter_map(|line| line.strip_prefix("known ")?.rsplit_once(' '));
        for (stack, nanos) in rows {
            *self.0.entry(stack.into()).or_default() += nanos.parse::<u64>().unwrap_or(0);
        }
    }

    pub fn nanos(&self) -> u64 {
        self.0.values().sum()
    }

    /// Whether a stack that has come as far as a scene is that scene's, frame for frame.
    pub fn is_right(&self, frames: &[Frame]) -> bool {
        let Some(at) = frames.iter().position(|it| it.name == "Known.measure") else { return true };
        self.0.keys().any(|known| {
            let known = parse(known);
            let measure = known.iter().position(|it| it.name == "Known.measure").unwrap_or(0);
            at >= measure && starts_with(&frames[at - measure..], &known[..=measure])
        })
    }

    /// For each scene and then for all, the samples at its very stack and those that its time is worth.
    pub fn splits(&self, stacks: &[Stack], nanos_per_sample: f64) -> Vec<(u64, f64)> {
        let split = |(known, &nanos): (&String, &u64)| {
            let known = parse(known);
            let is_there = |stack: &&Stack| {
                let start = stack.frames.iter().position(|it| it.name == known[0].name);
                start.is_some_and(|at| starts_with(&stack.frames[at..], &known))
            };
            (
                stacks.iter().filter(is_there).map(|it| it.count).sum(),
                nanos as f64 / nanos_per_sample,
            )
        };
        let mut splits: Vec<(u64, f64)> = self.0.iter().map(split).collect();
        splits.push((splits.iter().map(|it| it.0).sum(), splits.iter().map(|it| it.1).sum()));
        splits
    }
}

/// A sample falls where it may, so this allows a seventh, and 3.5 standard deviations.
pub fn is_plausible(&(found, expected): &(u64, f64)) -> bool {
    (found as f64 - expected).abs() <= expected / 7.0 + 3.5 * expected.sqrt()
}

fn parse(stack: &str) -> Vec<Frame<'_>> {
    stack.split(';').map(Frame::parse).collect()
}

/// A known frame without a line may be at any.
fn starts_with(frames: &[Frame], known: &[Frame]) -> bool {
    let fits = |(frame, known): (&Frame, &Frame)| {
        frame.name == known.name && known.line.is_none_or(|_| frame.line == known.line)
    };
    frames.len() >= known.len() && frames.iter().zip(known).all(fits)
}
