//! Judges a stack against the bytecode of the program that it was taken from.

use std::collections::{HashMap, HashSet};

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

/// For each method with bytecode, as `Class.name`, the names of the methods that it invokes.
pub struct Calls(HashMap<String, HashSet<String>>);

impl Calls {
    /// Reads the output of `javap -c -p`.
    pub fn parse(listing: &str) -> Calls {
        let mut calls: HashMap<String, HashSet<String>> = HashMap::new();
        let (mut class, mut method) = ("", String::new());
        for line in listing.lines() {
            if !line.starts_with(' ') {
                let mut words = line
                    .split([' ', '<'])
                    .skip_while(|word| !["class", "interface"].contains(word));
                class = words.nth(1).unwrap_or(class);
            } else if !line.starts_with("   ") {
                let name =
                    match line.split_once('(').and_then(|(start, _)| start.rsplit(' ').next()) {
                        Some(name) if name == class => "<init>",
                        Some(name) => name,
                        None => "<clinit>",
                    };
                method = format!("{}.{name}", class.replace('.', "/"));
            } else if line.trim() == "Code:" {
                calls.entry(method.clone()).or_default();
            } else if let Some((_, target)) =
                line.split_once("Method ").filter(|_| line.contains(": invoke"))
            {
                let name = target.split(':').next().and_then(|path| path.rsplit('.').next());
                calls
                    .entry(method.clone())
                    .or_default()
                    .extend(name.map(|name| name.replace('"', "")));
            }
        }
        Calls(calls)
    }

    /// What is wrong with annotated `frames`, the outermost first.
    pub fn fault_in(&self, frames: &[&str]) -> Option<String> {
        let java: Vec<&str> = frames.iter().filter_map(|frame| java_method(frame)).collect();
        if !java.first().is_some_and(|root| ROOTS.contains(root)) {
            return Some(format!("cut short: {}", frames[..frames.len().min(3)].join(";")));
        }
        let impossible = java.windows(2).find(|pair| !self.allows(pair[0], pair[1]))?;
        Some(format!("impossible call: {} -> {}", impossible[0], impossible[1]))
    }

    fn allows(&self, caller: &str, callee: &str) -> bool {
        let name = callee.rsplit('.').next().unwrap_or(callee);
        self.0.get(caller).is_none_or(|invoked| invoked.contains(name))
            || IMPLICIT.iter().any(|start| name.starts_with(start))
            || callee.starts_with("java/lang/invoke/")
    }
}

/// Whether a walk reached the first frame of a thread that is starting or ending, and so has no
/// call to judge.
pub fn is_outside_java(frames: &[&str]) -> bool {
    let is_native = |frame: &&str| java_method(frame).is_none() && !frame.starts_with('[');
    let in_exit =
        frames.iter().find_map(|frame| java_method(frame)) == Some("java/lang/Thread.exit");
    in_exit || (frames.len() > 1 && frames.iter().all(is_native))
}

fn java_method(frame: &str) -> Option<&str> {
    ["_[0]", "_[1]", "_[j]", "_[i]"].iter().find_map(|suffix| frame.strip_suffix(suffix))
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
}";

    fn fault(stack: &str) -> Option<String> {
        Calls::parse(LISTING).fault_in(&stack.split(';').collect::<Vec<_>>())
    }

    #[test]
    fn calls_in_the_bytecode_are_right() {
        assert_eq!(fault("Harness$Work.run_[0];java/util/ArrayList.size_[i];itable stub"), None);
        assert_eq!(fault("Harness$Work.run_[j];Harness$Work.jump_[j];Any.callback_[1]"), None);
    }

    #[test]
    fn skipped_and_missing_frames_are_wrong() {
        let skipped = fault("Harness$Work.run_[0];Any.callback_[1]").unwrap();
        assert_eq!(skipped, "impossible call: Harness$Work.run -> Any.callback");
        assert!(fault("[break_compiled];Harness$Work.jump_[j]").unwrap().starts_with("cut short"));
        assert!(fault("[unknown_Java]").is_some());
    }
}
