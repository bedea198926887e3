//! An agent that records stacks for the replay tests: `-agentpath:librecord.so=FILE`.
//!
//! It keeps a few samples of each shape, and prints the registers and code of every walk that
//! fails. It stops the sampled thread while another one walks, so it is no way to profile.

#[path = "../tests/hotspot/recording.rs"]
#[allow(dead_code)]
mod recording;
#[path = "../tests/hotspot/torn.rs"]
mod torn;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{ptr, thread};

use recording::{Codec, Image, LINE, NativeSteps, Recording, Sample, describe, walker};
use tierone_hotspot::{CStack, Layout, ThreadState, Vm, Walker};
use tierone_symbols::Native;
use tierone_unwind::{Cpu, Cursor, Memory, NativeUnwinder, Registers};
use torn::Torn;

const MAX_SAMPLES: usize = 120;
const MAX_DEPTH: usize = 24;
const PER_SHAPE: usize = 2;

const CPU: Cpu = if cfg!(target_arch = "x86_64") {
    Cpu::X64
} else if cfg!(target_arch = "aarch64") {
    Cpu::Arm64
} else {
    Cpu::Riscv64
};

/// A thread that waits in the signal handler.
struct Stopped {
    registers: Registers,
    id: u32,
    /// One of these is its `JavaThread`.
    keys: [u64; 16],
}

static BUSY: AtomicBool = AtomicBool::new(false);
static WALKED: AtomicBool = AtomicBool::new(false);
static STOPPED: Mutex<Option<Stopped>> = Mutex::new(None);

extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if BUSY.swap(true, SeqCst) {
        return;
    }
    // SAFETY: the words lie in the kernel's context, and the calls only read.
    let stopped = unsafe {
        Stopped {
            registers: CPU.context().registers(|word| *context.cast::<u64>().add(word)),
            id: libc::syscall(libc::SYS_gettid) as u32,
            keys: std::array::from_fn(|key| libc::pthread_getspecific(key as _) as u64),
        }
    };
    *STOPPED.lock().unwrap() = Some(stopped);
    while !WALKED.swap(false, SeqCst) {
        thread::sleep(Duration::from_micros(200));
    }
    BUSY.store(false, SeqCst);
}

/// This process's memory, remembering each line that is read.
struct Watched<'a>(&'a File, RefCell<Image>);

impl Memory for Watched<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let mut image = self.1.borrow_mut();
        for line in address / LINE..address.checked_add(into.len() as u64)?.div_ceil(LINE) {
            if let std::collections::btree_map::Entry::Vacant(entry) = image.0.entry(line) {
                let mut bytes = [0; LINE as usize];
                self.0.read_exact_at(&mut bytes, line * LINE).ok()?;
                entry.insert(bytes);
            }
        }
        image.read(address, into)
    }
}

/// The native unwinder, remembering its answers but not what it reads.
struct Asked<'a>(&'a Native, Watched<'a>, RefCell<NativeSteps>);

impl NativeUnwinder for Asked<'_> {
    fn step<M: Memory>(&self, _: &M, cursor: &Cursor) -> Option<Cursor> {
        let caller = self.0.view().step(&self.1, cursor)?;
        self.2.borrow_mut().callers.insert((cursor.pc, cursor.sp), caller);
        Some(caller)
    }

    fn restore<M: Memory>(
        &self,
        _: &M,
        cursor: &Cursor,
        register: u8,
        value: Option<u64>,
    ) -> Option<u64> {
        let value = self.0.view().restore(&self.1, cursor, register, value)?;
        self.2.borrow_mut().restored.insert([cursor.pc, cursor.sp, register.into()], value);
        Some(value)
    }
}

fn take_sample(file: &File, layout: &Layout, native: &Native, stopped: &Stopped) -> Option<Sample> {
    let memory = Watched(file, RefCell::default());
    // A new `Vm` has no names cached, so the sample holds all that it needs.
    let vm = Vm::new(layout.clone(), &memory).ok()?;
    let asked = Asked(native, Watched(file, RefCell::default()), RefCell::default());
    let thread =
        stopped.keys.into_iter().find(|&key| vm.thread_id(&asked.1, key) == Some(stopped.id))?;
    // The collector's threads have ids too, but no state.
    vm.thread_state(&asked.1, thread).filter(|&state| state != ThreadState::New)?;
    let registers = stopped.registers;
    let stack = describe(&walker(CPU, &vm, &memory, &asked), &registers, thread);
    let is_circle = stack.contains("Failure truncated") && stack.lines().count() <= MAX_DEPTH;
    if stack.contains("Failure break") || stack.contains("Failure unknown") || is_circle {
        let mut code = [0; 160];
        asked.1.read(registers.pc - 48, &mut code);
        eprintln!("{stack}{registers:x?}\ncode from pc - 48: {code:02x?}\n");
    }
    // A wrong guess needs the stale words that would mislead it.
    memory.read(registers.cursor(CPU).sp, &mut [0; 128]);
    // Tests also walk it in these ways, which read other memory.
    let without_c = Walker { cstack: CStack::No, ..walker(CPU, &vm, &memory, &asked) };
    describe(&without_c, &registers, thread);
    let steps = asked.2.borrow().clone();
    if let Some(torn) = Torn::new(&memory, &vm, (thread, &stack), &steps) {
        let vm = Vm::new(layout.clone(), &torn).ok()?;
        describe(&walker(CPU, &vm, &torn, &steps), &registers, thread);
    }
    Some(Sample {
        registers,
        thread,
        changes: memory.1.into_inner(),
        native: asked.2.into_inner(),
        stack,
    })
}

fn read_layout(file: &File, recording: &mut Recording) -> Layout {
    let symbols = RefCell::new(&mut recording.symbols);
    let symbol = |name: &str| {
        let text = CString::new(name).ok()?;
        // SAFETY: the name is a C string, and the launcher made libjvm's symbols global.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, text.as_ptr()) } as u64;
        symbols.borrow_mut().insert(name.into(), address);
        Some(address)
    };
    loop {
        let memory = Watched(file, RefCell::default());
        let mut layout = Layout::read(CPU, &memory, symbol).unwrap();
        if layout.java_version() < 21 || layout.learn_objects(&memory, symbol) {
            recording.tables = memory.1.into_inner();
            return layout;
        }
        // The JVM has not loaded its first classes yet.
        thread::sleep(Duration::from_millis(100));
    }
}

fn record(path: &str) {
    let file = File::open("/proc/self/mem").unwrap();
    let mut recording = Recording::new(CPU);
    let layout = read_layout(&file, &mut recording);
    let native = Native::current();
    let mut known = recording.tables.clone();
    let mut shapes: HashMap<String, usize> = HashMap::new();
    start_timer();
    loop {
        thread::sleep(Duration::from_micros(500));
        let Some(stopped) = STOPPED.lock().unwrap().take() else {
            continue;
        };
        let sample = take_sample(&file, &layout, &native, &stopped);
        WALKED.store(true, SeqCst);
        native.refresh();
        let Some(mut sample) = sample.filter(|sample| is_wanted(&sample.stack)) else {
            continue;
        };
        let seen = shapes.entry(shape(&sample)).or_default();
        *seen += 1;
        if *seen <= PER_SHAPE && recording.samples.len() < MAX_SAMPLES {
            sample.changes.0.retain(|&line, bytes| known.0.insert(line, *bytes) != Some(*bytes));
            recording.samples.push(sample);
            let mut bytes = Vec::new();
            bytes.recording(&mut recording);
            // The JVM may exit at any moment.
            let draft = format!("{path}.draft");
            std::fs::write(&draft, miniz_oxide::deflate::compress_to_vec(&bytes, 6)).unwrap();
            std::fs::rename(draft, path).unwrap();
        }
    }
}

fn is_wanted(stack: &str) -> bool {
    let root = stack.lines().last().unwrap_or_default();
    // A virtual thread's frames lie under the carrier's frames and the scheduler's.
    let max_depth = if stack.contains("enterSpecial") { 2 * MAX_DEPTH } else { MAX_DEPTH };
    stack.lines().count() <= max_depth
        && (root.contains("Work.run") || root.contains("WorkerThread.run"))
}

/// The kinds of the innermost frames, down to the first Java one. A prologue has no line.
fn shape(Sample { stack, registers, .. }: &Sample) -> String {
    // These change stacks or anchors midway, so each instruction counts.
    if stack.starts_with("Native jdk/internal/vm/Continuation.doYield")
        || stack.contains("Interpreted java/lang/Object.wait0")
    {
        return registers.pc.to_string();
    }
    let mut shape = String::from(if stack.contains("enterSpecial") { "virtual " } else { "" });
    for frame in stack.lines().filter(|&frame| frame != "C" && !frame.starts_with("Inlined")) {
        if frame.starts_with("Stub") {
            shape += frame;
        } else {
            // The JVM's own wrappers each work in their own way.
            let is_special = frame.starts_with("Native jdk/internal/vm/Continuation");
            shape += if is_special { frame } else { frame.split(' ').next().unwrap_or_default() };
            return format!("{shape} {} {}", frame.ends_with('?'), stack.starts_with("C\n"));
        }
    }
    shape
}

fn start_timer() {
    let period = libc::timeval { tv_sec: 0, tv_usec: 4000 };
    // SAFETY: the action is zeroed and then filled in, and its handler has the SA_SIGINFO form.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
        libc::sigaddset(&mut action.sa_mask, libc::SIGPROF);
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, ptr::null_mut());
        let timer = libc::itimerval { it_interval: period, it_value: period };
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &timer, 0);
    }
}

/// # Safety
/// `options` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(
    _: *mut c_void,
    options: *const c_char,
    _: *mut c_void,
) -> c_int {
    if options.is_null() {
        eprintln!("usage: -agentpath:librecord.so=FILE");
        return 1;
    }
    // SAFETY: as the caller promises.
    let path = unsafe { CStr::from_ptr(options) }.to_string_lossy().into_owned();
    thread::spawn(move || record(&path));
    0
}
