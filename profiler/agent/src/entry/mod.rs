//! The ways into the library: the JVM's agent interface and its callbacks, the Java and C
//! interfaces, and `LD_PRELOAD`.

mod agent;
mod c;
mod callbacks;
mod java;
mod preload;
