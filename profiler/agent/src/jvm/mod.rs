//! The JVM that the agent lives in.

pub(crate) mod boot;
mod java;
mod java_thread;
pub(crate) mod jvmti;
mod loaded;
mod properties;
pub(crate) mod raw;
mod stubs;
pub(crate) mod threads;
mod vm;

pub(crate) use java::Java;
pub(crate) use loaded::LoadedClass;
pub(crate) use stubs::Stubs;
pub(crate) use vm::{Vm, adopt, attached, get, is_ending, note_end, read_layout, refusal};
