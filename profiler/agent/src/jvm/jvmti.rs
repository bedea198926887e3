//! The part of JVMTI that the agent uses. A test compares every number with the JDK's `jvmti.h`.

use std::ffi::{CStr, c_char, c_void};
use std::{fmt, mem, ptr};

use jni_sys::{JNI_OK, JavaVM, jint, jobject};

/// Declares an enum whose variants are named as in `jvmti.h`, but for case and underscores.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $number:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($variant = $number,)* }

        #[cfg(test)]
        impl $name {
            const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

numbered! {
    /// Positions in the function table, counted from 1.
    Function {
        SetEventNotificationMode = 2,
        GetAllThreads = 4,
        GetThreadInfo = 9,
        GetCurrentThread = 18,
        IsModifiableClass = 45,
        Allocate = 46,
        Deallocate = 47,
        GetClassSignature = 48,
        GetClassStatus = 49,
        GetClassMethods = 52,
        GetObjectHashCode = 58,
        GetMethodName = 64,
        GetMethodDeclaringClass = 65,
        GetLoadedClasses = 78,
        GetVersionNumber = 88,
        GetThreadLocalStorage = 102,
        SetThreadLocalStorage = 103,
        GetStackTrace = 104,
        SetJNIFunctionTable = 120,
        GetJNIFunctionTable = 121,
        SetEventCallbacks = 122,
        GenerateEvents = 123,
        GetSystemProperties = 130,
        GetSystemProperty = 131,
        AddCapabilities = 142,
        RelinquishCapabilities = 143,
        RetransformClasses = 152,
        SetHeapSamplingInterval = 156,
    }
}

numbered! {
    Event {
        VmInit = 50,
        VmDeath = 51,
        ThreadStart = 52,
        ThreadEnd = 53,
        ClassFileLoadHook = 54,
        NativeMethodBind = 67,
        DynamicCodeGenerated = 70,
        MonitorContendedEnter = 75,
        MonitorContendedEntered = 76,
        SampledObjectAlloc = 86,
    }
}

numbered! {
    /// Bit positions, named without `can_`.
    Capability {
        GenerateMonitorEvents = 28,
        GenerateNativeMethodBindEvents = 30,
        RetransformClasses = 37,
        GenerateSampledObjectAllocEvents = 43,
    }
}

const VERSION_1_0: jint = 0x3001_0000;
const FIRST_EVENT: usize = Event::VmInit as usize;
/// Room for every event of JDK 25. An older JVM reads only as many as it has.
const CALLBACKS: usize = 39;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Error {
    pub function: Function,
    pub code: jint,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "JVMTI {:?} failed with error {}", self.function, self.code)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

/// Calls a JVMTI function. The arguments must have the types that `jvmti.h` gives it.
macro_rules! call {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let (env, function): ($crate::jvm::jvmti::Env, _) = ($env, $crate::jvm::jvmti::Function::$function);
        #[allow(clippy::missing_transmute_annotations)]
        let pointer: unsafe extern "C" fn(_ $(, $crate::jvm::jvmti::inferred!($argument))*) -> i32 =
            std::mem::transmute(env.function(function));
        match pointer(env $(, $argument)*) {
            0 => Ok(()),
            code => Err($crate::jvm::jvmti::Error { function, code }),
        }
    }};
}
macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}
pub(crate) use {call, inferred};

/// A `jvmtiEnv*`. Each has its own capabilities and callbacks.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Env(*const *const *const c_void);

// SAFETY: JVMTI environments work across threads.
unsafe impl Send for Env {}
// SAFETY: as for Send.
unsafe impl Sync for Env {}

#[repr(C)]
struct ThreadInfo {
    name: *mut c_char,
    priority: jint,
    is_daemon: u8,
    group: jobject,
    loader: jobject,
}

impl Env {
    /// # Safety
    /// `vm` is this process's JVM. The thread is attached to it, or is running `Agent_OnLoad`.
    pub unsafe fn new(vm: *mut JavaVM) -> Result<Self, String> {
        let mut env = ptr::null_mut();
        // SAFETY: the caller vouches for `vm`.
        match unsafe { ((**vm).v1_2.GetEnv)(vm, &mut env, VERSION_1_0) } {
            JNI_OK => Ok(Self(env.cast())),
            _ => Err("This JVM does not offer JVMTI".into()),
        }
    }

    /// The address of a function, for [`call`].
    pub fn function(self, function: Function) -> *const c_void {
        // SAFETY: an environment points at a table that has a place for every function.
        unsafe { *(*self.0).add(function as usize - 1) }
    }

    pub fn add_capabilities(self, capabilities: &[Capability]) -> Result<(), Error> {
        let bits = capabilities.iter().fold(0u128, |bits, it| bits | 1 << *it as u32);
        // SAFETY: jvmtiCapabilities is 128 bits, lowest first.
        unsafe { call!(self, AddCapabilities, &raw const bits) }
    }

    pub fn relinquish(self, capability: Capability) -> Result<(), Error> {
        let bits = 1u128 << capability as u32;
        // SAFETY: as in `add_capabilities`.
        unsafe { call!(self, RelinquishCapabilities, &raw const bits) }
    }

    /// Replaces all callbacks.
    ///
    /// # Safety
    /// Each function has the signature that `jvmti.h` gives its event, or the start of it.
    pub unsafe fn set_callbacks(self, callbacks: &[(Event, *const ())]) -> Result<(), Error> {
        let mut table = [ptr::null::<()>(); CALLBACKS];
        for &(event, callback) in callbacks {
            table[event as usize - FIRST_EVENT] = callback;
        }
        // SAFETY: the JVM copies at most the given size.
        unsafe { call!(self, SetEventCallbacks, table.as_ptr(), size_of_val(&table) as jint) }
    }

    pub fn set_enabled(self, event: Event, enabled: bool) -> Result<(), Error> {
        type SetMode = unsafe extern "C" fn(Env, jint, jint, jobject, ...) -> jint;
        let function = Function::SetEventNotificationMode;
        // SAFETY: that is the function's type; it is the only variadic one. Null means all threads.
        let code = unsafe {
            let set_mode = mem::transmute::<*const c_void, SetMode>(self.function(function));
            set_mode(self, enabled.into(), event as jint, ptr::null_mut())
        };
        (code == 0).then_some(()).ok_or(Error { function, code })
    }

    /// Replays an enabled event for everything that it has missed.
    pub fn generate_events(self, event: Event) -> Result<(), Error> {
        // SAFETY: takes only the event's number.
        unsafe { call!(self, GenerateEvents, event as jint) }
    }

    /// Local references to the live platform threads.
    pub fn all_threads(self) -> Result<Vec<jobject>, Error> {
        let (mut count, mut threads): (jint, *mut jobject) = (0, ptr::null_mut());
        // SAFETY: on success the JVM has allocated `count` references, which we copy and free.
        unsafe {
            call!(self, GetAllThreads, &raw mut count, &raw mut threads)?;
            Ok(self.take_array(threads, count))
        }
    }

    /// Makes two local references.
    ///
    /// # Safety
    /// `thread` is a valid reference.
    pub unsafe fn thread_name(self, thread: jobject) -> Result<String, Error> {
        // SAFETY: zeroes are a valid ThreadInfo. On success its name is a string of the JVM's.
        unsafe {
            let mut info: ThreadInfo = mem::zeroed();
            call!(self, GetThreadInfo, thread, &raw mut info)?;
            Ok(self.take_string(info.name))
        }
    }

    /// # Safety
    /// `string` is null or was allocated by this environment, and is not used again.
    pub unsafe fn take_string(self, string: *mut c_char) -> String {
        if string.is_null() {
            return String::new();
        }
        // SAFETY: the caller vouches for `string`.
        unsafe {
            let copy = decode(CStr::from_ptr(string).to_bytes());
            self.deallocate(string.cast());
            copy
        }
    }

    /// # Safety
    /// This environment allocated at least `count` items at `items`, which are not used again.
    pub unsafe fn take_array<T: Copy>(self, items: *mut T, count: jint) -> Vec<T> {
        // SAFETY: the caller vouches for `items`.
        unsafe {
            let copy = (0..count as usize).map(|index| *items.add(index)).collect();
            self.deallocate(items.cast());
            copy
        }
    }

    unsafe fn deallocate(self, memory: *mut u8) {
        // SAFETY: callers pass what this environment allocated. It cannot fail then.
        let _ = unsafe { call!(self, Deallocate, memory) };
    }
}

/// Decodes the JVM's modified UTF-8, which spells characters above U+FFFF as two surrogates.
pub(crate) fn decode(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut units: Vec<u16> = Vec::new();
    for &byte in bytes {
        match (byte, units.last_mut()) {
            (0x80..0xc0, Some(unit)) => *unit = *unit << 6 | u16::from(byte & 0x3f),
            (0xc0..0xe0, _) => units.push(u16::from(byte & 0x1f)),
            (0xe0.., _) => units.push(u16::from(byte & 0x0f)),
            _ => units.push(byte.into()),
        }
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests;
