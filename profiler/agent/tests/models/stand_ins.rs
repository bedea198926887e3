//! What the structures use of their crates, made of loom's types.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodId(pub u32);

pub mod words {
    use loom::sync::atomic::AtomicU64;

    pub fn zeroed(words: usize) -> Box<[AtomicU64]> {
        (0..words).map(|_| AtomicU64::new(0)).collect()
    }

    pub fn make_resident(_: &[AtomicU64]) {}
}

pub mod sources {
    pub mod sampler {
        pub const SPREAD: u64 = 1;
    }
}

pub mod sys {
    pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub mod shared {
        use loom::cell::UnsafeCell;
        pub use loom::sync::atomic::*;

        pub struct Zeroed<T>(Vec<T>);

        impl<T: Default> Zeroed<T> {
            pub unsafe fn new(length: usize) -> std::io::Result<Self> {
                Ok(Self((0..length).map(|_| T::default()).collect()))
            }
        }

        impl<T> std::ops::Deref for Zeroed<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                &self.0
            }
        }

        pub struct Handover<T>(UnsafeCell<Option<T>>);

        // SAFETY: the models fail if two threads use it at once.
        unsafe impl<T: Send> Sync for Handover<T> {}

        impl<T> Default for Handover<T> {
            fn default() -> Self {
                Self(UnsafeCell::new(None))
            }
        }

        impl<T: Copy> Handover<T> {
            pub unsafe fn put(&self, value: T) {
                // SAFETY: loom has just checked that nothing else uses it.
                self.0.with_mut(|held| unsafe { *held = Some(value) });
            }

            pub unsafe fn get(&self) -> T {
                // SAFETY: loom has just checked that nothing writes it.
                self.0.with(|held| unsafe { *held }).expect("a value")
            }
        }
    }
}
