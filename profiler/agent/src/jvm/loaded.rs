//! The classes that are loaded, and asking the JVM to load their code anew.

use std::ffi::{CStr, c_char};
use std::ptr;

use jni_sys::{jboolean, jclass, jint, jmethodID};

use super::jvmti::{Env, Error, call};

/// A bit of a class's status: its initializer has failed, and it will never run.
const IS_BROKEN: jint = 8;
const NO_GENERIC: *mut *mut c_char = ptr::null_mut();

impl Env {
    /// Local references of this thread, also to array classes.
    pub fn loaded_classes(self) -> Result<Vec<jclass>, Error> {
        let (mut count, mut classes): (jint, *mut jclass) = (0, ptr::null_mut());
        // SAFETY: on success the JVM has allocated `count` references, which we copy and free.
        unsafe {
            call!(self, GetLoadedClasses, &raw mut count, &raw mut classes)?;
            Ok(self.take_array(classes, count))
        }
    }
}

/// A class whose code can be replaced. It holds a local reference.
pub(crate) struct LoadedClass {
    env: Env,
    class: jclass,
    /// Such as `java/util/HashMap`, in modified UTF-8.
    pub name: Vec<u8>,
}

impl LoadedClass {
    /// # Safety
    /// The result is used only on this thread, within its current frame of local references.
    pub unsafe fn all(env: Env) -> Result<Vec<Self>, Error> {
        let classes = env.loaded_classes()?;
        // SAFETY: the references are live.
        Ok(classes.into_iter().filter_map(|class| unsafe { Self::new(env, class) }).collect())
    }

    unsafe fn new(env: Env, class: jclass) -> Option<Self> {
        let (mut is_modifiable, mut status): (jboolean, jint) = (false, 0);
        let mut signature: *mut c_char = ptr::null_mut();
        // SAFETY: callers pass a live reference. On success the string is ours to free.
        let signature = unsafe {
            call!(env, IsModifiableClass, class, &raw mut is_modifiable).ok()?;
            call!(env, GetClassStatus, class, &raw mut status).ok()?;
            call!(env, GetClassSignature, class, &raw mut signature, NO_GENERIC).ok()?;
            take_bytes(env, signature)
        };
        let name = signature.strip_prefix(b"L")?.strip_suffix(b";")?.to_vec();
        (is_modifiable && status & IS_BROKEN == 0).then_some(Self { env, class, name })
    }

    /// Whether `accepts` the name and descriptor of any method. Until a class is linked the JVM
    /// does not tell, and then it may have one.
    pub fn may_declare(&self, accepts: impl Fn(&[u8], &[u8]) -> bool) -> bool {
        let (mut count, mut methods): (jint, *mut jmethodID) = (0, ptr::null_mut());
        let env = self.env;
        // SAFETY: the class is live, and so are its methods. What the JVM allocates is ours to free.
        unsafe {
            call!(env, GetClassMethods, self.class, &raw mut count, &raw mut methods).is_err()
                || env.take_array(methods, count).into_iter().any(|method| {
                    let [mut name, mut descriptor] = [ptr::null_mut::<c_char>(); 2];
                    let (to_name, to_descriptor) = (&raw mut name, &raw mut descriptor);
                    call!(env, GetMethodName, method, to_name, to_descriptor, NO_GENERIC).is_ok()
                        && accepts(&take_bytes(env, name), &take_bytes(env, descriptor))
                })
        }
    }

    /// Passes the classes' original bytes through every agent's hook again, and gives those that
    /// the JVM refused. It takes all or none, so a refused set is halved until the culprit is alone.
    pub fn retransform(classes: &[Self]) -> Vec<(&Self, Error)> {
        let Some(first) = classes.first() else { return Vec::new() };
        let references: Vec<jclass> = classes.iter().map(|it| it.class).collect();
        // SAFETY: the JVM reads that many live references.
        let outcome = unsafe {
            call!(first.env, RetransformClasses, references.len() as jint, references.as_ptr())
        };
        match (outcome, classes.split_at(classes.len() / 2)) {
            (Ok(()), _) => Vec::new(),
            (Err(error), ([], _)) => vec![(first, error)],
            (Err(_), (front, back)) => {
                [front, back].into_iter().flat_map(Self::retransform).collect()
            }
        }
    }
}

unsafe fn take_bytes(env: Env, string: *mut c_char) -> Vec<u8> {
    // SAFETY: callers pass a string that `env` allocated, and do not use it again.
    unsafe { env.take_array(string.cast(), CStr::from_ptr(string).count_bytes() as jint) }
}
