// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// The state of one walk.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#include "shared.h"

#define INLINE static inline __attribute__((always_inline))
// The verifier checks a global function once, whoever calls it. Before Linux 5.12 such a function
// takes only numbers, so each finds the walk by its CPU's.
#define ONCE __attribute__((noinline))

#define HEAPS (int)(sizeof(((struct offsets *)0)->heaps) / sizeof(struct heap))
#define NO_BCI 0xffffffffu
#define MAX_CHAIN 2048
#define MAX_LOOSE 256
#define MAX_KERNEL 127
#define THREAD_BYTES 3072
#define WINDOW (48 << 10)
#define PAGE 4096
#define TAIL_BYTES (128 << 10)

enum code_kind { METHOD_CODE, WRAPPER_CODE, STUB_CODE };

// What is known of the blob at a pc, or of a Method.
struct code {
    u64 key, generation;
    // The blob, or the bytecode.
    u64 address;
    // Of a frame, or of the bytecode.
    u32 size;
    u32 cookie, kind, is_deopt_handler;
};

enum called { CALLED_JAVA, CALLED_RUNTIME, UNSETTLED };

enum attempt { BY_RULE, BY_DEOPTIMIZATION, BY_ANCHOR, FRAMELESS, COMPLETE, BY_SCAN };

struct cursor {
    u64 pc, sp, fp, link, called;
};

#define CACHED 1024
#define SCAN_WORDS 64

// One for each CPU. All state is here, where the verifier does not track it.
struct walk {
    u64 cpu;
    struct jvm jvm;
    u64 sp, stack_end;
    struct cursor at;
    u64 is_walking, attempt, scan, scanned_at, scanned[SCAN_WORDS];
    // The last look-up's result.
    struct code found;
    // An entry of the caches holds for the sample that made it, or until the JVM's next safepoint.
    u64 generation, epoch;
    struct code blobs[CACHED], methods[CACHED];
    u64 name[8];
    u64 used;
    struct sample sample;
    union {
        struct frame frames[MAX_LOOSE + MAX_CHAIN];
        // With room for a last page, which the verifier cannot tell is never needed.
        u8 tail[TAIL_BYTES + PAGE];
    };
};

// The walk sees the JVM through these. The probe and its test each supply them.
INLINE struct walk *walk_of(u32 cpu);
INLINE int read_memory(void *into, u32 bytes, u64 address);
INLINE const struct rule *find_rule(u64 serial, u64 pc);

// 0 if it cannot be read.
INLINE u64 load(u64 address, u32 bytes) {
    u64 value = 0;
    return read_memory(&value, bytes, address) ? value : 0;
}

INLINE int within(const struct range *range, u64 address) {
    return address >= range->start && address < range->end;
}

// Keeps the compiler from checking one copy of an index and using another.
INLINE u64 opaque(u64 value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}
