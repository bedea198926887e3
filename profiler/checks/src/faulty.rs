//! Walkers with a fault each. A score counts only if the same samples, so spoilt, would fail.

use crate::stack::{Frame, Kind};

/// Says whether it has changed the stack.
type Spoil = fn(&mut Vec<Frame>) -> bool;

pub const WALKERS: [(&str, Spoil); 6] = [
    ("gives only the root", |frames| frames.drain(frames.len().min(1)..).count() > 0),
    ("drops the top frame", |frames| {
        // The kernel's frames are not the walker's.
        frames.retain(|it| !it.name.ends_with("_[k]"));
        frames.len() > 1 && frames.pop().is_some()
    }),
    ("drops a middle frame", |frames| {
        remove(frames, Some(frames.len() / 2).filter(|_| frames.len() > 2))
    }),
    ("drops an inlined frame", |frames| {
        remove(frames, frames.iter().position(|it| it.kind == Kind::Inlined))
    }),
    ("drops a native frame", |frames| {
        remove(frames, frames.iter().position(|it| it.kind == Kind::Native))
    }),
    ("is a line off", |frames| {
        let caller = frames.iter_mut().filter(|it| it.is_java()).rev().nth(1);
        caller.and_then(|it| it.line.as_mut()).map(|line| *line += 1).is_some()
    }),
];

fn remove(frames: &mut Vec<Frame>, index: Option<usize>) -> bool {
    index.map(|index| frames.remove(index)).is_some()
}
