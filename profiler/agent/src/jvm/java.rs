//! Calls Java methods that take only objects, and turns their exceptions into errors.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use jni_sys::{JNIEnv, JNINativeInterface__1_2, jobject, jvalue};

use super::vm::Vm;

/// This thread's JNI environment. Objects passed to it must be live references that fit the
/// signature beside them.
pub(crate) struct Java(*mut JNIEnv);

static CALLERS: AtomicUsize = AtomicUsize::new(0);

impl Vm {
    /// Whether some thread is inside [`Vm::java`].
    pub fn is_calling_java(&self) -> bool {
        CALLERS.load(Relaxed) > 0
    }

    /// References made by `work` end with it, unless it keeps them.
    pub fn java<T>(&self, work: impl FnOnce(&Java) -> Result<T, String>) -> Result<T, String> {
        CALLERS.fetch_add(1, Relaxed);
        let outcome = self.attached(|jni| work(&Java(jni)));
        CALLERS.fetch_sub(1, Relaxed);
        outcome.unwrap_or_else(|| Err("The JVM did not accept the profiler's thread".into()))
    }
}

impl Java {
    pub fn string(&self, text: &str) -> Result<jobject, String> {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: the JVM copies that many units.
        self.checked(unsafe {
            (self.functions().NewString)(self.0, units.as_ptr(), units.len() as i32)
        })
    }

    pub fn construct(
        &self,
        class: &CStr,
        signature: &CStr,
        arguments: &[jobject],
    ) -> Result<jobject, String> {
        let (jni, class) = (self.functions(), self.class(class)?);
        // SAFETY: the constructor is this class's, and the arguments fit it.
        unsafe {
            let method = self.checked((jni.GetMethodID)(
                self.0,
                class,
                c"<init>".as_ptr(),
                signature.as_ptr(),
            ))?;
            self.checked((jni.NewObjectA)(self.0, class, method, values(arguments).as_ptr()))
        }
    }

    /// The method returns an object.
    pub fn call_static(
        &self,
        class: &CStr,
        name: &CStr,
        signature: &CStr,
        arguments: &[jobject],
    ) -> Result<jobject, String> {
        let (jni, class) = (self.functions(), self.class(class)?);
        // SAFETY: the method is this class's, and the arguments fit it.
        unsafe {
            let method = self.checked((jni.GetStaticMethodID)(
                self.0,
                class,
                name.as_ptr(),
                signature.as_ptr(),
            ))?;
            self.checked((jni.CallStaticObjectMethodA)(
                self.0,
                class,
                method,
                values(arguments).as_ptr(),
            ))
        }
    }

    /// Gives null for a method that returns nothing or a boolean.
    pub fn call(
        &self,
        object: jobject,
        name: &CStr,
        signature: &CStr,
        arguments: &[jobject],
    ) -> Result<jobject, String> {
        let (jni, values) = (self.functions(), values(arguments));
        // SAFETY: the method is this object's, it is called by its result, and the arguments fit.
        unsafe {
            let class = (jni.GetObjectClass)(self.0, object);
            let method =
                self.checked((jni.GetMethodID)(self.0, class, name.as_ptr(), signature.as_ptr()))?;
            let mut result = ptr::null_mut();
            match signature.to_bytes().last() {
                Some(b'V') => (jni.CallVoidMethodA)(self.0, object, method, values.as_ptr()),
                Some(b'Z') => _ = (jni.CallBooleanMethodA)(self.0, object, method, values.as_ptr()),
                _ => result = (jni.CallObjectMethodA)(self.0, object, method, values.as_ptr()),
            }
            self.checked(result)
        }
    }

    /// A reference that lasts until [`Java::release`].
    pub fn keep(&self, object: jobject) -> jobject {
        // SAFETY: `object` is a live reference.
        unsafe { (self.functions().NewGlobalRef)(self.0, object) }
    }

    pub fn release(&self, kept: jobject) {
        // SAFETY: it came from `keep`.
        unsafe { (self.functions().DeleteGlobalRef)(self.0, kept) }
    }

    fn class(&self, name: &CStr) -> Result<jobject, String> {
        // SAFETY: `name` is a C string.
        self.checked(unsafe { (self.functions().FindClass)(self.0, name.as_ptr()) })
    }

    fn checked<T>(&self, result: T) -> Result<T, String> {
        let jni = self.functions();
        // SAFETY: these may be called with an exception pending, and the rest once it is cleared.
        unsafe {
            let exception = (jni.ExceptionOccurred)(self.0);
            if exception.is_null() {
                return Ok(result);
            }
            (jni.ExceptionClear)(self.0);
            let class = (jni.GetObjectClass)(self.0, exception);
            let to_string = (jni.GetMethodID)(
                self.0,
                class,
                c"toString".as_ptr(),
                c"()Ljava/lang/String;".as_ptr(),
            );
            let text = (jni.CallObjectMethodA)(self.0, exception, to_string, ptr::null());
            if (jni.ExceptionCheck)(self.0) || text.is_null() {
                (jni.ExceptionClear)(self.0);
                return Err("an exception was thrown".into());
            }
            let mut units = vec![0; (jni.GetStringLength)(self.0, text) as usize];
            (jni.GetStringRegion)(self.0, text, 0, units.len() as i32, units.as_mut_ptr());
            Err(String::from_utf16_lossy(&units))
        }
    }

    fn functions(&self) -> &JNINativeInterface__1_2 {
        // SAFETY: an environment points at the JVM's function table, which is never freed.
        unsafe { &(**self.0).v1_2 }
    }
}

fn values(objects: &[jobject]) -> Vec<jvalue> {
    objects.iter().map(|&l| jvalue { l }).collect()
}
