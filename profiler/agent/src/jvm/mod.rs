//! The JVM that the agent lives in.

mod java;
mod java_thread;
pub(crate) mod jvmti;
mod properties;
pub(crate) mod raw;
mod stubs;
pub(crate) mod threads;
mod vm;

pub(crate) use java::Java;
pub(crate) use stubs::Stubs;
pub(crate) use vm::{Vm, adopt, attached, get, read_layout, refusal};
