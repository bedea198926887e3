//! A value that signal handlers read while a thread replaces it.

use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};

use crate::atomic::{AtomicPtr, AtomicUsize};

pub(crate) struct Published<T: Send + Sync> {
    current: AtomicPtr<T>,
    readers: AtomicUsize,
    /// Earlier values, which wait for a moment without readers.
    retired: Mutex<Vec<Owned<T>>>,
}

/// Keeps the value that was current when it was made.
pub(crate) struct Reading<'a, T> {
    value: *const T,
    readers: &'a AtomicUsize,
}

impl<T> Deref for Reading<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: a value is freed only after it was replaced and the count was then seen at zero.
        // This reader was counted before it loaded the pointer, so that cannot have happened.
        unsafe { &*self.value }
    }
}

impl<T> Drop for Reading<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.readers.fetch_sub(1, SeqCst);
    }
}

/// A `Box` that does not claim to be the only way to its value.
struct Owned<T>(*mut T);

// SAFETY: it owns the value, as a `Box` would.
unsafe impl<T: Send> Send for Owned<T> {}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `Box::into_raw`, and is dropped only without readers.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

impl<T: Send + Sync> Published<T> {
    pub fn new(value: T) -> Self {
        Published {
            current: AtomicPtr::new(Box::into_raw(Box::new(value))),
            readers: AtomicUsize::new(0),
            retired: Mutex::default(),
        }
    }

    #[inline]
    pub fn read(&self) -> Reading<'_, T> {
        self.readers.fetch_add(1, SeqCst);
        Reading { value: self.current.load(SeqCst), readers: &self.readers }
    }

    pub fn replace(&self, value: T) {
        let mut retired = self.retired.lock().unwrap_or_else(PoisonError::into_inner);
        let old = self.current.swap(Box::into_raw(Box::new(value)), SeqCst);
        retired.push(Owned(old));
        // A write, so that a reader who is counted after it sees the new value.
        if self.readers.fetch_add(0, SeqCst) == 0 {
            retired.clear();
        }
    }
}

impl<T: Send + Sync> Drop for Published<T> {
    fn drop(&mut self) {
        drop(Owned(self.current.load(SeqCst)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_value_lives_while_it_is_read_and_no_longer() {
        let first = Arc::new(1);
        let published = Published::new(first.clone());
        let value = published.read();
        published.replace(Arc::new(2));
        assert_eq!((**value, Arc::strong_count(&first)), (1, 2));
        assert_eq!(**published.read(), 2);
        drop(value);
        published.replace(Arc::new(3));
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
