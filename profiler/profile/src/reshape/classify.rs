//! Says what the JVM was doing in each stack. The categories have async-profiler's names.

use crate::model::Node;
use crate::{Frame, FrameKind, Method, Methods, Pattern, Profile};

/// A name, and the kind that gives it its colour and suffix.
type Category = (&'static str, FrameKind);

const GC: Category = ("[gc]", FrameKind::Cpp);
const JIT: Category = ("[jit]", FrameKind::Cpp);
const VM: Category = ("[vm]", FrameKind::Cpp);
const CLASS_LOAD: Category = ("[class_load]", FrameKind::Cpp);
const CLASS_VERIFY: Category = ("[class_verify]", FrameKind::Cpp);
const CLASS_RESOLVE: Category = ("[class_resolve]", FrameKind::Cpp);
const CLASS_INIT: Category = ("[class_init]", FrameKind::Cpp);
const LAMBDA_INIT: Category = ("[lambda_init]", FrameKind::Cpp);
const DISPATCH: Category = ("[vtable_stubs]", FrameKind::Native);
const ADAPTER: Category = ("[c2i_adapter]", FrameKind::Inlined);
const NATIVE: Category = ("[native]", FrameKind::Native);
const INTERPRETER: Category = ("[Interpreter]", FrameKind::Native);
const C1: Category = ("[c1_comp]", FrameKind::C1);
const C2: Category = ("[c2_comp]", FrameKind::Inlined);

/// What one frame says about its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Clue {
    /// Before any Java frame, it tells what the thread is for.
    Thread(Category),
    /// All that it calls is part of it, unless that is another task.
    Task(Category),
    /// Called from the last Java frame, it tells whose code is running.
    Entry(Category),
    /// Works for its caller, and is no native code of the application's.
    Helper,
}

#[rustfmt::skip]
const CLUES: [(Clue, &[&str]); 14] = [
    (Clue::Thread(VM), &["thread_native_entry", "java_start"]),
    (Clue::Thread(JIT), &["CompileBroker::compiler_thread_loop"]),
    (Clue::Thread(GC), &["WorkerThread::run", "GangWorker::loop", "GCTaskThread::run", "ConcurrentGCThread::run"]),
    (Clue::Task(CLASS_LOAD), &["*ClassLoader.loadClass"]),
    (Clue::Task(CLASS_VERIFY), &["Verifier::verify"]),
    (Clue::Task(CLASS_RESOLVE), &["LinkResolver::*", "SystemDictionary::resolve*", "InterpreterRuntime::resolve*"]),
    (Clue::Task(CLASS_INIT), &["InstanceKlass::initialize*"]),
    (Clue::Task(LAMBDA_INIT), &["*LambdaMetafactory.metafactory", "*LambdaMetafactory.altMetafactory"]),
    (Clue::Task(DISPATCH), &["vtable stub", "itable stub"]),
    (Clue::Task(ADAPTER), &["I2C/C2I*"]),
    (Clue::Task(INTERPRETER), &["Interpreter"]),
    (Clue::Entry(C1), &["Runtime1::*"]),
    (Clue::Entry(VM), &["JVM_*", "jni_*", "Unsafe_*", "MHN_*", "call_stub", "InlineCacheBuffer", "deoptimization", "unknown_Java", "not_walkable_Java"]),
    (Clue::Helper, &["*_arraycopy", "*pthread_cond*"]),
];

#[derive(Clone, Copy)]
struct Level {
    kind: FrameKind,
    clue: Option<Clue>,
}

/// Puts a frame that names its category at the root of each stack, after the thread. The stacks
/// keep their places.
pub fn classify(profile: &mut Profile, methods: &mut Methods) {
    let patterns: Vec<_> = (CLUES.iter())
        .flat_map(|&(clue, names)| names.iter().map(move |name| (clue, Pattern::wildcard(name))))
        .collect();
    let level = |node: &Node| {
        let Node::Code(frame) = node else { return None };
        let name = match &methods[frame.method] {
            Method::Java { class, name, .. } => &format!("{class}.{name}"),
            // Our markers of failure are in brackets.
            Method::Native { name, .. } => name.trim_matches(['[', ']']),
        };
        let clue = patterns.iter().find(|row| row.1.matches(name)).map(|row| row.0);
        Some(Level { kind: frame.kind, clue })
    };
    let levels: Vec<_> = profile.nodes.iter().map(level).collect();

    let (mut frames, mut longer) = (Vec::new(), Vec::new());
    for (stack, weight) in std::mem::take(&mut profile.stacks) {
        frames.clear();
        frames.extend(stack.iter().filter_map(|&node| levels[node as usize]));
        let (name, kind) = category(&frames);
        let frame = Frame::new(methods.intern(Method::native("", name)), kind);
        let is_thread = |node: &&u32| matches!(profile.nodes[**node as usize], Node::Thread(_));
        let (thread, rest) = stack.split_at(stack.first().filter(is_thread).map_or(0, |_| 1));
        longer.clear();
        longer.extend(thread.iter().chain(&[profile.node(Node::Code(frame))]).chain(rest));
        profile.add_nodes(&longer, weight);
    }
}

/// `stack` is root first.
fn category(stack: &[Level]) -> Category {
    let is_java = |level: &Level| {
        !matches!(level.kind, FrameKind::Native | FrameKind::Cpp | FrameKind::Kernel)
    };
    let before_java = &stack[..stack.iter().position(is_java).unwrap_or(stack.len())];
    let thread = before_java.iter().rev().find_map(|level| match level.clue? {
        Clue::Thread(category) => Some(category),
        _ => None,
    });
    // A thread that runs Java code began in the JVM too.
    let thread = thread.filter(|_| before_java.len() == stack.len());
    let task = stack.iter().rev().find_map(|level| match level.clue? {
        Clue::Task(category) => Some(category),
        _ => None,
    });
    let (callers, callees) = stack.split_at(stack.iter().rposition(is_java).map_or(0, |at| at + 1));
    match thread.or(task) {
        Some(ADAPTER) if tier(callers) == INTERPRETER => INTERPRETER,
        Some(category) => category,
        None => running(callers, callees),
    }
}

/// Whose code runs at the leaf. `callees` are the frames after the last Java one.
fn running(callers: &[Level], callees: &[Level]) -> Category {
    let entry = callees.iter().rev().find_map(|level| match level.clue? {
        Clue::Entry(category) => Some(category),
        _ => None,
    });
    // A native method is never inlined, so what inlined code calls is the JVM's support for it.
    let is_inlined = callers.last().is_some_and(|level| level.kind == FrameKind::Inlined);
    let is_c = |level: &Level| level.kind == FrameKind::Native && level.clue != Some(Clue::Helper);
    match entry {
        Some(category) => category,
        None if !is_inlined && callees.iter().any(is_c) => NATIVE,
        None => tier(callers),
    }
}

fn tier(callers: &[Level]) -> Category {
    match callers.iter().rev().map(|level| level.kind).find(|&kind| kind != FrameKind::Inlined) {
        Some(FrameKind::Interpreted) => INTERPRETER,
        Some(FrameKind::C1) => C1,
        Some(FrameKind::Compiled) => C2,
        _ => NATIVE,
    }
}
