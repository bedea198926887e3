//! Programs with known answers, under each event, and the interfaces for embedding.

mod embedding;
mod harm;
mod heap;
mod jmh;
mod methods;
mod native_locks;
mod native_memory;
mod points;
mod readers;
mod signals;
mod support;
mod virtual_threads;
mod waiting;
mod windows;
