//! Walks from real signals, which land on any instruction.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;
use std::{mem, ptr, thread};

use tierone_symbols::{CodeId, Native, Symbolizer};
use tierone_unwind::{Cursor, NativeUnwinder};

use crate::{Loaded, OwnMemory, Workshop};

const SAMPLES: usize = 400;
const DEPTH: usize = 64;
const OUTERMOST: u64 = u64::MAX;
const CHAIN: [&str; 6] = ["leaf", "compare", "huge", "aligned", "sized", "outer"];

static NATIVE: LazyLock<Native> = LazyLock::new(Native::current);
static MEMORY: LazyLock<OwnMemory> = LazyLock::new(OwnMemory::open);
static STACKS: [[AtomicU64; DEPTH]; SAMPLES] =
    [const { [const { AtomicU64::new(0) }; DEPTH] }; SAMPLES];
static TAKEN: AtomicUsize = AtomicUsize::new(0);
static ALLOCATED_IN_HANDLER: AtomicBool = AtomicBool::new(false);

thread_local!(static IN_HANDLER: Cell<bool> = const { Cell::new(false) });

struct Watchful;

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED_IN_HANDLER.fetch_or(IN_HANDLER.get(), SeqCst);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(address, layout) }
    }
}

fn top_frame(context: &libc::mcontext_t) -> Cursor {
    #[cfg(target_arch = "x86_64")]
    let [pc, sp, fp, link] = {
        let get = |index: c_int| context.gregs[index as usize] as u64;
        [get(libc::REG_RIP), get(libc::REG_RSP), get(libc::REG_RBP), 0]
    };
    #[cfg(target_arch = "aarch64")]
    let [pc, sp, fp, link] = [context.pc, context.sp, context.regs[29], context.regs[30]];
    #[cfg(target_arch = "riscv64")]
    let [pc, sp, fp, link] = [0, 2, 8, 1].map(|index| context.__gregs[index]);
    Cursor { link, interrupted: true, ..Cursor::at_return(pc, sp, fp) }
}

extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(stack) = STACKS.get(TAKEN.load(SeqCst)) else {
        return;
    };
    IN_HANDLER.set(true);
    // SAFETY: the kernel passes a ucontext.
    let context = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let mut frame = Some(top_frame(context));
    for slot in stack {
        let word = match frame {
            Some(Cursor { pc: 0, .. }) => OUTERMOST,
            Some(frame) => NATIVE.locate(&*MEMORY, frame.lookup_pc()).to_bits(),
            None => 0,
        };
        slot.store(word, SeqCst);
        frame = frame.and_then(|frame| NATIVE.view().step(&*MEMORY, &frame));
    }
    IN_HANDLER.set(false);
    TAKEN.fetch_add(1, SeqCst);
}

/// Readies the handler, and returns a call of `outer` that ends in the function `inner`.
fn prepare(library: &Loaded, inner: &CStr) -> impl Fn() + use<> {
    LazyLock::force(&MEMORY);
    NATIVE.refresh();
    TAKEN.store(0, SeqCst);
    // SAFETY: a zeroed `sigaction` is valid, and the handler has the type for SA_SIGINFO.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = take_sample as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
    }
    // SAFETY: that is its type in `chain.c`.
    let outer: extern "C" fn(u64) = unsafe { mem::transmute(library.address(c"outer")) };
    let inner = library.address(inner);
    move || outer(inner)
}

/// The names of each sample's frames, leaf first, and whether it reached the outermost frame.
fn samples() -> Vec<(Vec<String>, bool)> {
    assert!(!ALLOCATED_IN_HANDLER.load(SeqCst));
    let mut symbolizer = Symbolizer::new(&*NATIVE);
    let sample = |stack: &[AtomicU64; DEPTH]| {
        let words = stack.each_ref().map(|word| word.load(SeqCst));
        let ids = words.iter().take_while(|word| ![0, OUTERMOST].contains(word));
        let names = ids.map(|&word| symbolizer.resolve(CodeId::from_bits(word)).name);
        // Compilers add suffixes such as `.constprop.0`.
        let names = names.map(|name| name.split('.').next().unwrap().to_owned());
        (names.collect(), words.contains(&OUTERMOST))
    };
    STACKS[..TAKEN.load(SeqCst)].iter().map(sample).collect()
}

fn only<'a>(names: &'a [String], wanted: &[&str]) -> Vec<&'a str> {
    let names = names.iter().map(String::as_str);
    names.filter(|name| wanted.contains(name)).collect()
}

#[test]
fn samples_at_any_instruction_reach_the_outermost_frame() {
    let builds: [&[&str]; 3] =
        [&["-O0"], &["-O2", "-fomit-frame-pointer"], &["-O2", "-fno-omit-frame-pointer"]];
    for flags in builds {
        let workshop = Workshop::new();
        let library = Loaded::open(&workshop.library(flags));
        let work = prepare(&library, c"read_clock");
        work();
        // SAFETY: it has no preconditions.
        let worker = unsafe { libc::pthread_self() } as usize;
        let done = || TAKEN.load(SeqCst) == SAMPLES;
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done() {
                    // SAFETY: the worker outlives this scope.
                    unsafe { libc::pthread_kill(worker as libc::pthread_t, libc::SIGPROF) };
                    thread::sleep(Duration::from_micros(500));
                }
            });
            while !done() {
                work();
            }
        });

        let (whole, short): (Vec<_>, Vec<_>) = samples().into_iter().partition(|it| it.1);
        // A compiler may count the CFA from a scratch register for an instruction or two.
        assert!(short.len() <= SAMPLES / 10, "{flags:?}: {short:#?}");
        for (names, _) in &whole {
            assert!(CHAIN.ends_with(&only(names, &CHAIN)), "{names:?}");
        }
        assert!(whole.iter().any(|it| only(&it.0, &CHAIN).len() >= 5));
    }
}

#[test]
fn a_walk_passes_through_a_signal_frame() {
    let workshop = Workshop::new();
    let library = Loaded::open(&workshop.library(&["-O2"]));
    prepare(&library, c"raise_nested")();
    let [(names, is_whole)] = &samples()[..] else {
        panic!("one signal should give one sample");
    };
    let expected = [&["in_handler", "raise_nested"], &CHAIN[1..]].concat();
    assert_eq!(only(names, &expected), expected);
    assert!(is_whole, "{names:?}");
}
