//! The names of the JVM's generated stubs. They are asked for only when a profile is written.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use jni_sys::jint;

use super::vm::Vm;
use crate::jvm::jvmti::{Env, Event};
use crate::sys::lock;

/// A snapshot of the stubs that exist.
#[derive(Default)]
pub(crate) struct Stubs(Vec<(Range<u64>, String)>);

static REPORTED: Mutex<Stubs> = Mutex::new(Stubs(Vec::new()));

impl Stubs {
    pub fn of(vm: &Vm) -> Self {
        static ENV: OnceLock<Option<Env>> = OnceLock::new();
        vm.attached(|_| {
            // SAFETY: this thread is attached, and `on_stub` takes the event's arguments.
            let env = (*ENV.get_or_init(|| unsafe {
                let env = Env::new(vm.java_vm()).ok()?;
                let callbacks = [(Event::DynamicCodeGenerated, on_stub as *const ())];
                env.set_callbacks(&callbacks).ok().map(|()| env)
            }))?;
            env.set_enabled(Event::DynamicCodeGenerated, true).ok()?;
            let generated = env.generate_events(Event::DynamicCodeGenerated);
            env.set_enabled(Event::DynamicCodeGenerated, false).and(generated).ok()
        });
        std::mem::take(&mut lock(&REPORTED))
    }

    /// A stub may lie within a larger blob, so the smallest match is the most exact.
    pub fn name(&self, pc: u64) -> Option<&str> {
        let matches = self.0.iter().filter(|(code, _)| code.contains(&pc));
        let (_, name) = matches.min_by_key(|(code, _)| code.end - code.start)?;
        Some(name)
    }
}

extern "C" fn on_stub(_: Env, name: *const c_char, start: *const u8, length: jint) {
    // SAFETY: the JVM passes a C string that lives during the call.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    let start = start as u64;
    lock(&REPORTED).0.push((start..start + length as u64, name));
}
