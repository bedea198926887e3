//! The system properties that the JVM was started with.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;

use jni_sys::jint;

use super::jvmti::{Env, call};

impl Env {
    /// Empty unless this thread is attached.
    pub fn system_properties(self) -> BTreeMap<String, String> {
        let (mut count, mut keys): (jint, *mut *mut c_char) = (0, ptr::null_mut());
        // SAFETY: on success the JVM has allocated `count` strings and their array, and then each
        // value. All are copied and freed once.
        unsafe {
            if call!(self, GetSystemProperties, &raw mut count, &raw mut keys).is_err() {
                return BTreeMap::new();
            }
            let property = |key| {
                let mut value: *mut c_char = ptr::null_mut();
                let _ = call!(self, GetSystemProperty, key, &raw mut value);
                (self.take_string(key), self.take_string(value))
            };
            self.take_array(keys, count).into_iter().map(property).collect()
        }
    }
}
