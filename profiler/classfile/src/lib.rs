//! Adds probes to the methods of a Java class file, and makes the class that the probes call.
//!
//! It only turns bytes into bytes: it loads no class and knows no JVM. A class that verified before
//! verifies afterwards, and keeps its fields, methods and modifiers, so it can be retransformed.

#![forbid(unsafe_code)]

mod bytes;
mod class;
mod code;
mod error;
mod frames;
mod guarded;
pub mod helper;
mod instruction;
mod method;
mod pattern;
mod pool;
mod probe;
mod relocation;

pub use class::{Class, Rewritten};
pub use error::Error;
pub use method::Method;
pub use pattern::Pattern;
pub use probe::{Probes, Receiver};
