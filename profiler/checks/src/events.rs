//! Each event finds its work at the whole stack, on a platform thread and on a virtual one.

use crate::stack::{self, Kind, Stack, spell};
use crate::{Result, jvm};

const USAGE: &str = "usage: events SECONDS [JVM-FLAG...]";
const OPTIONS: &str = "event=ctimer,interval=4ms,wall=4ms,alloc=64k,lock=0,nativemem=64k";
/// As in `Events.java`.
const DEPTH: usize = 50;
const LEAST_SAMPLES: u64 = 10;
const WHOLE_PERCENT: u64 = 99;

/// `jfrconv`'s flag, the method that does the work, and whether its total is the program's bytes.
const EVENTS: [(&str, &str, bool); 5] = [
    ("--cpu", "Events.compute", false),
    ("--wall", "Events.compute", false),
    ("--alloc", "Events.allocate", true),
    ("--lock", "Events.contend", false),
    ("--nativemem", "Events.grab", true),
];

/// Each thread's name, and the first and last frames before the program's.
const THREADS: [(&str, &str, &str); 2] = [
    ("platform", "java/lang/Thread.run;", ""),
    (
        "virtual",
        "java/util/concurrent/ForkJoinWorkerThread.run;",
        "enterSpecial;jdk/internal/vm/Continuation.enter;",
    ),
];

pub fn check(arguments: &[String]) -> Result<()> {
    let (seconds, flags) = arguments.split_first().ok_or(USAGE)?;
    let arguments = Vec::from_iter(flags.iter().map(String::as_str).chain(["Events", seconds]));
    jvm::expect_virtual_threads();
    let recording = jvm::record(OPTIONS, &arguments)?;
    let descent = "Events.first;Events.second;Events.third;".repeat(DEPTH);
    for (flag, method, counts_bytes) in EVENTS {
        let samples = recording.collapsed(&[flag])?;
        let totals =
            if counts_bytes { recording.collapsed(&[flag, "--total"])? } else { String::new() };
        for (thread, root, under) in THREADS {
            let is_whole = |stack: &Stack| {
                let text = spell(&stack.frames);
                let program = format!(";Events.run;{descent}Events.first;Events.work;{method}");
                text.starts_with(root)
                    && text.contains(under)
                    && text.contains(&program)
                    && stack.frames.iter().all(|it| it.kind != Kind::Mark)
            };
            let (whole, broken): (Vec<_>, Vec<_>) =
                at_work(&samples, thread, method).partition(is_whole);
            let [whole, all] = [sum(&whole), sum(&whole) + sum(&broken)];
            println!("{flag}, {thread} thread: {whole} of {all} stacks whole");
            if all < LEAST_SAMPLES || whole * 100 < all * WHOLE_PERCENT {
                let example = broken.first().map_or(String::new(), |it| spell(&it.frames));
                return Err(format!(
                    "{example}\nexpected {WHOLE_PERCENT}% of {LEAST_SAMPLES} or more"
                )
                .into());
            }
            if counts_bytes {
                expect_bytes(
                    &recording.stdout,
                    thread,
                    sum(&Vec::from_iter(at_work(&totals, thread, method))),
                )?;
            }
        }
    }
    Ok(())
}

fn at_work<'a>(collapsed: &'a str, thread: &str, method: &str) -> impl Iterator<Item = Stack<'a>> {
    stack::parse(collapsed).filter(move |stack| {
        stack.thread[1..].split(' ').next() == Some(thread)
            && stack.frames.iter().any(|it| it.name == method)
    })
}

fn sum(stacks: &[Stack]) -> u64 {
    stacks.iter().map(|it| it.count).sum()
}

/// There are a thousand samples or more, so a fifth is over six standard deviations.
fn expect_bytes(stdout: &str, thread: &str, found: u64) -> Result<()> {
    let printed = stdout.lines().find_map(|line| line.strip_prefix(thread)?.trim().parse().ok());
    let bytes: u64 = printed.ok_or("the program did not print its bytes")?;
    if found.abs_diff(bytes) > bytes / 5 {
        return Err(format!("the total is {found} bytes, and the program took {bytes}").into());
    }
    Ok(())
}
