//! What the probe and user space both read. `probe/shared.h` is generated from this.

use tierone_hotspot::outside::{Offsets, Shared, Span};
use tierone_hotspot::{shared_numbers, shared_struct};

shared_struct! {
    pub(crate) struct Settings as "settings" {
        /// The inode of the pid namespace by which user space names processes.
        pub pid_namespace: u64,
        pub wants_strangers: u64,
        pub wants_kernel: u64,
        pub saved_words: u64,
        /// Where in the kernel's saved registers each one is, by DWARF number, and then pc.
        pub positions: [u64; 33],
    }
}

shared_struct! {
    pub(crate) struct Description as "jvm" {
        /// User space's number for this JVM, which it never gives to another.
        pub serial: u64,
        /// Random bytes that the kernel gave the process at exec, and where they are.
        pub mark_address: u64,
        pub mark: u64,
        pub offsets: Offsets,
    }
}

shared_struct! {
    /// Of a JVM's rule at a pc, or of its thread by the id that the JVM knows.
    pub(crate) struct Key as "key" {
        pub serial: u64,
        pub value: u64,
    }
}

shared_numbers! {
    pub(crate) mod frame_kind: u32 {
        INTERPRETED = 0,
        JAVA_CALL = 1,
        RUNTIME_CALL = 2,
        ANYWHERE = 3,
        STUB = 4,
        ENTRY = 5,
        FROZEN = 6,
    }
}

shared_struct! {
    pub(crate) struct ProbedFrame as "frame" {
        /// Of the `Method`, or of the code blob.
        pub address: u64,
        pub cookie: u32,
        /// The bytecode index, or the pc from before any deoptimization, counted from `address`.
        pub offset: u32,
        /// The low half of the pc on the stack.
        pub pc: u32,
        /// How far fp (interpreted and entry frames) or sp lies above the thread's sp. The low
        /// three bits hold the kind.
        pub place_and_kind: u32,
    }
}

shared_numbers! {
    pub(crate) mod ending: u64 {
        GOES_ON = 0,
        BOTTOM = 1,
        TRUNCATED = 2,
        BREAK_INTERPRETED = 3,
        BREAK_COMPILED = 4,
        BREAK_STUB = 5,
        BREAK_ENTRY = 6,
        NO_FRAME = 7,
    }
}

shared_numbers! {
    pub(crate) mod span: usize {
        THREAD_SPAN = 0,
        DEOPTIMIZED_SPAN = 1,
        DEOPTIMIZED_CALLER_SPAN = 2,
        STACK_SPAN = 3,
        SPANS = 4,
    }
}

shared_struct! {
    /// A record starts with this. Then come the frames, the kernel's pcs and the bytes of each span.
    pub(crate) struct Head as "sample" {
        pub time: u64,
        pub serial: u64,
        pub tid: u64,
        pub thread_name: [u8; 16],
        pub registers: [u64; 32],
        pub pc: u64,
        /// The `JavaThread`, or 0.
        pub thread: u64,
        pub frame_count: u64,
        /// The frames from this one on call each other, and end as `ending` says. Those before it
        /// only carry cookies.
        pub chain: u64,
        pub ending: u64,
        /// Whether the chain starts at the interrupted frame.
        pub is_whole: u64,
        pub kernel_count: u64,
        pub spans: [Span; span::SPANS],
    }
}

/// A shared type, as a map's key or value.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct InMap<T>(pub T);

// SAFETY: `Shared` promises the same.
unsafe impl<T: Shared> aya::Pod for InMap<T> {}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;

    #[test]
    fn the_probes_header_is_up_to_date() {
        const START: &str = "\
// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Generated from src/shared.rs by `TIERONE_UPDATE_DOCS=1 cargo test -p tierone-ebpf --lib`.
#pragma once
";
        let own = [
            Settings::c_definition(),
            Description::c_definition(),
            Key::c_definition(),
            frame_kind::C_DEFINITION.into(),
            ProbedFrame::c_definition(),
            ending::C_DEFINITION.into(),
            span::C_DEFINITION.into(),
            Head::c_definition(),
        ];
        let header = [&[START.into()][..], &tierone_hotspot::outside::c_definitions(), &own]
            .concat()
            .join("\n");
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/probe/shared.h");
        if env::var_os("TIERONE_UPDATE_DOCS").is_some() {
            fs::write(path, &header).unwrap();
        }
        assert!(fs::read_to_string(path).unwrap() == header, "it is outdated:\n{START}");
    }
}
