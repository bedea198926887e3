//! Judges a stack against the bytecode of the program that it was taken from.

use std::collections::HashMap;

use crate::bytecode::{self, Method};
use crate::stack::{Frame, Kind, spell};

/// The first Java frame of the threads that do the work.
const ROOTS: [&str; 3] = [
    "Harness$Work.run",
    "java/util/concurrent/ForkJoinWorkerThread.run",
    "java/util/concurrent/DelayScheduler.run",
];

/// Methods that the JVM calls on a method's behalf, by the start of their names.
const IMPLICIT: [&str; 8] = [
    "<clinit>",
    "<init>",
    "loadClass",
    "link",
    "findMethodHandleType",
    "resolve",
    "checkPackageAccess",
    "register",
];

/// What may call a static method without naming it.
const INDIRECT: [&str; 3] = ["$$Lambda", "java/lang/invoke/", "/reflect/"];

/// The mark of a profiler that cannot read a virtual thread's frames in the heap.
pub const FROZEN: &str = "[frozen_frames]";

pub struct Calls {
    methods: HashMap<String, Method>,
    allows_frozen: bool,
}

impl Calls {
    pub fn new(listing: &str, allows_frozen: bool) -> Calls {
        Calls { methods: bytecode::parse(listing), allows_frozen }
    }

    /// What is wrong with `frames`, the outermost first.
    pub fn fault_in(&self, frames: &[Frame]) -> Option<String> {
        let is_allowed = |mark: &Frame| self.allows_frozen && mark.name == FROZEN;
        if let Some(at) = frames.iter().position(|it| it.kind == Kind::Mark && !is_allowed(it)) {
            return Some(format!("marked: {}", spell(&frames[at..frames.len().min(at + 3)])));
        }
        if !frames.first().is_some_and(|root| ROOTS.contains(&root.name)) {
            return Some(format!("cut short: {}", spell(&frames[..frames.len().min(3)])));
        }
        let is_on_its_lines = |frame: &Frame| {
            let placed = self.methods.get(frame.name).zip(frame.line);
            placed.is_none_or(|(method, line)| method.lines.contains(&line))
        };
        if let Some(&frame) = frames.iter().find(|it| !is_on_its_lines(it)) {
            return Some(format!("no such line: {}", spell(&[frame])));
        }
        let java = Vec::from_iter(frames.iter().copied().filter(|it| it.kind != Kind::Native));
        let impossible =
            (java.array_windows().find(|[caller, callee]| !self.allows(caller, callee))).or_else(
                || frames.array_windows().find(|[caller, callee]| !self.allows_c(caller, callee)),
            )?;
        Some(format!("impossible call: {}", spell(impossible)))
    }

    fn allows(&self, caller: &Frame, callee: &Frame) -> bool {
        let name = callee.name.rsplit('.').next().unwrap_or(callee.name);
        let is_named = match self.methods.get(caller.name) {
            _ if [caller.kind, callee.kind].contains(&Kind::Mark) => true,
            Some(method) if method.is_native => true,
            Some(method) => method.calls.contains(&(caller.line.unwrap_or(0), name.into())),
            None => {
                !self.methods.get(callee.name).is_some_and(|it| it.is_static)
                    || INDIRECT.iter().any(|part| caller.name.contains(part))
            }
        };
        is_named
            || IMPLICIT.iter().any(|start| name.starts_with(start))
            || callee.name.starts_with("java/lang/invoke/")
    }

    /// The C function of one of the programs' native methods lies right under that method.
    fn allows_c(&self, caller: &Frame, callee: &Frame) -> bool {
        let method = callee.name.strip_prefix("Java_").map(|it| it.replace('_', "."));
        method.filter(|it| self.methods.contains_key(it)).is_none_or(|it| it == caller.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "\
final class Harness$Work extends java.lang.Thread {
  static native void jump();
  public void run();
    Code:
       0: invokestatic  #7                  // Method jump:()V
       3: invokeinterface #9,  1            // InterfaceMethod java/util/List.size:()I
    LineNumberTable:
      line 5: 0
      line 6: 3
}";

    fn fault(stack: &str) -> Option<String> {
        let stack =
            stack.replace("run", "Harness$Work.run").replace("jump_[", "Harness$Work.jump_[");
        Calls::new(LISTING, false).fault_in(&Vec::from_iter(stack.split(';').map(Frame::parse)))
    }

    #[test]
    fn calls_in_the_bytecode_are_right() {
        assert_eq!(fault("run:6_[0];java/util/ArrayList.size:9_[i];itable stub"), None);
        assert_eq!(fault("run:5_[j];jump_[j];Any.callback_[1]"), None);
        assert_eq!(fault("run:5_[j];jump_[j];Java_Harness$Work_jump;a::b"), None);
    }

    #[test]
    fn each_kind_of_fault_is_named() {
        for (stack, expected) in [
            ("run:5_[0];Any.callback_[1]", "impossible call: Harness$Work.run:5;Any.callback"),
            ("run:6_[0];jump_[j]", "impossible call"),
            ("run:6_[0];List.size_[j];jump_[j]", "impossible call: List.size;"),
            ("run:5_[0];Java_Harness$Work_jump", "impossible call"),
            ("run:7_[0]", "no such line"),
            ("[break_compiled];jump_[j]", "marked"),
            ("run:5_[0];[frozen_frames];jump_[j]", "marked"),
            ("jump_[j]", "cut short"),
            ("start_thread;memcpy", "cut short"),
        ] {
            assert!(fault(stack).is_some_and(|it| it.starts_with(expected)), "{stack}");
        }
    }
}
