// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Generated from src/shared.rs by `TIERONE_UPDATE_DOCS=1 cargo test -p tierone-ebpf --lib`.
#pragma once

// A number in a code blob. One of 8 bytes is an address, and one of 0 bytes is absent.
struct field {
    u32 offset;
    u16 bytes;
    u16 is_signed;
};

struct range {
    u64 start;
    u64 end;
};

struct heap {
    struct range reserved;
    u64 segment_map;
    u64 log2_segment_size;
};

struct offsets {
    // Addresses.
    struct heap heaps[4];
    struct range code;
    struct range interpreter;
    u64 call_stub_return;
    // Numbers whose sum changes at each safepoint, or 0.
    u64 safepoints[2];
    // Whether code may be freed between two safepoints.
    u64 has_sweeper;
    // 0 until user space has met a virtual thread.
    u64 enter_special;
    // In a `JavaThread`.
    u64 continuation_entry;
    // In a heap block, and in the blob that follows it.
    u64 block_used;
    u64 block_size;
    u64 blob_name;
    u64 compile_id;
    struct field blob_size;
    struct field frame_words;
    struct field original_pc;
    struct field deopt_handlers[2];
    // From a `Method` to its bytecode and names.
    u64 const_method;
    u64 pool;
    u64 pool_holder;
    u64 pool_slots;
    u64 class_name;
    u64 name_index;
    u64 signature_index;
    u64 code_size;
    u64 bytecode;
    u64 symbol_length;
    u64 symbol_body;
    // In a `JavaThread`, and in what it points to.
    u64 state;
    u64 stack_base;
    u64 os_thread;
    u64 os_thread_id;
    u64 anchor;
    u64 anchor_sp;
    u64 anchor_fp;
    u64 anchor_pc;
    u64 call_wrapper_anchor;
    u64 deoptimization;
    u64 deoptimized_pc;
    u64 deoptimized_caller_pc;
    u64 deoptimized_caller_fp;
    // The CPU's conventions. Slots are bytes from the frame record, and registers DWARF numbers.
    u64 record_from_fp;
    u64 method_slot;
    u64 sender_sp_slot;
    u64 bcp_slot;
    u64 call_wrapper_slot;
    u64 code_mask;
    u64 sp_register;
    u64 fp_register;
    // 0 without a link register.
    u64 link_register;
    u64 thread_register;
    u64 method_register;
};

enum rule_flag {
    FROM_FP = 1,
    PC_IN_LINK = 2,
    FP_IS_KEPT = 4,
    CALLER_IS_COMPLETE = 8,
};

// Offsets count from sp, or from fp with `FROM_FP`.
struct rule {
    // Of the blob for which the rule holds.
    u32 cookie;
    u32 flags;
    i32 sp;
    i32 pc_slot;
    i32 fp_slot;
};

struct settings {
    // The inode of the pid namespace by which user space names processes.
    u64 pid_namespace;
    u64 wants_strangers;
    u64 wants_kernel;
    u64 saved_words;
    // Where in the kernel's saved registers each one is, by DWARF number, and then pc.
    u64 positions[33];
};

struct jvm {
    // User space's number for this JVM, which it never gives to another.
    u64 serial;
    // Random bytes that the kernel gave the process at exec, and where they are.
    u64 mark_address;
    u64 mark;
    struct offsets offsets;
};

// Of a JVM's rule at a pc, or of its thread by the id that the JVM knows.
struct key {
    u64 serial;
    u64 value;
};

enum frame_kind {
    INTERPRETED = 0,
    JAVA_CALL = 1,
    RUNTIME_CALL = 2,
    ANYWHERE = 3,
    STUB = 4,
    ENTRY = 5,
    FROZEN = 6,
};

struct frame {
    // Of the `Method`, or of the code blob.
    u64 address;
    u32 cookie;
    // The bytecode index, or the pc from before any deoptimization, counted from `address`.
    u32 offset;
    // The low half of the pc on the stack.
    u32 pc;
    // How far fp (interpreted and entry frames) or sp lies above the thread's sp. The low
    // three bits hold the kind.
    u32 place_and_kind;
};

enum ending {
    GOES_ON = 0,
    BOTTOM = 1,
    TRUNCATED = 2,
    BREAK_INTERPRETED = 3,
    BREAK_COMPILED = 4,
    BREAK_STUB = 5,
    BREAK_ENTRY = 6,
    NO_FRAME = 7,
};

enum span {
    THREAD_SPAN = 0,
    DEOPTIMIZED_SPAN = 1,
    DEOPTIMIZED_CALLER_SPAN = 2,
    STACK_SPAN = 3,
    SPANS = 4,
};

// A record starts with this. Then come the frames, the kernel's pcs and the bytes of each span.
struct sample {
    u64 time;
    u64 serial;
    u64 tid;
    u8 thread_name[16];
    u64 registers[32];
    u64 pc;
    // The `JavaThread`, or 0.
    u64 thread;
    u64 frame_count;
    // The frames from this one on call each other, and end as `ending` says. Those before it
    // only carry cookies.
    u64 chain;
    u64 ending;
    // Whether the chain starts at the interrupted frame.
    u64 is_whole;
    u64 kernel_count;
    struct range spans[4];
};
