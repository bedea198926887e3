//! The memory that lock-free structures are made of. The model checker has its own in its place.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use std::{io, slice};

use super::mapping::Mapping;

/// A slice that takes no memory until it is written.
pub(crate) struct Zeroed<T>(Mapping, usize, PhantomData<T>);

impl<T: Default> Zeroed<T> {
    /// # Safety
    /// The default of `T` is all zeroes, and needs no drop.
    pub unsafe fn new(length: usize) -> io::Result<Self> {
        Ok(Self(Mapping::zeroed(length * size_of::<T>())?, length, PhantomData))
    }
}

impl<T> Deref for Zeroed<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the pages hold that many, and whoever made this vouched for zeroes.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.1) }
    }
}

/// Room for a value that threads hand to each other.
pub(crate) struct Handover<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: the callers of its methods keep other threads out.
unsafe impl<T: Send> Sync for Handover<T> {}

impl<T> Default for Handover<T> {
    fn default() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }
}

impl<T: Copy> Handover<T> {
    /// # Safety
    /// No other thread uses it.
    pub unsafe fn put(&self, value: T) {
        // SAFETY: the caller vouches for that.
        unsafe { self.0.get().write(MaybeUninit::new(value)) }
    }

    /// # Safety
    /// A value has been put, and no other thread puts one now.
    pub unsafe fn get(&self) -> T {
        // SAFETY: the caller vouches for that.
        unsafe { (*self.0.get()).assume_init() }
    }
}
