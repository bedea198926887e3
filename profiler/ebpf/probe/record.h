// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Adds to a sample the memory that user space needs to walk its top.
#pragma once
#include "search.h"

// An x64 leaf function keeps data below sp.
#define RED_ZONE 128
// Covers a frame's record and the arguments above it.
#define MARGIN 512

// Copies a page at a time, and keeps what comes before the first that cannot be read.
ONCE int copy_span(u32 cpu, u64 index, u64 start, u64 end) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    struct range *span = &walk->sample.spans[opaque(index) & (SPANS - 1)];
    span->start = span->end = start;
    for (int page = 0; page < WINDOW / PAGE + 2; page++) {
        u64 from = span->end, used = opaque(walk->used);
        if (from >= end || used > TAIL_BYTES) break;
        u64 page_end = (from | (PAGE - 1)) + 1;
        u64 bytes = opaque((page_end < end ? page_end : end) - from);
        if (bytes > PAGE || !read_memory(walk->tail + used, bytes, from)) break;
        walk->used += bytes;
        span->end += bytes;
    }
    return 0;
}

// A stub that thaws a virtual thread has moved sp past what an earlier one left on the stack. Those
// frames make a chain too, so only the carrier's is sure to be met.
INLINE u64 distance_to_carrier(const struct walk *walk) {
    const struct offsets *in = &walk->jvm.offsets;
    u64 thread = walk->sample.thread;
    if (!in->enter_special || !thread || (walk->frames[0].place_and_kind & 7) != STUB) return 0;
    u64 entry = load(thread + in->continuation_entry, 8);
    return entry > walk->sp ? entry - walk->sp : 0;
}

// The walk of the copy has a few frames of the chain at which to meet it.
INLINE u64 bytes_to_copy(const struct walk *walk) {
    u64 index = opaque(walk->sample.chain + CONVINCING);
    if (index >= MAX_LOOSE + MAX_CHAIN || index >= walk->sample.frame_count) return WINDOW;
    u64 place = walk->frames[index].place_and_kind & ~7u, carrier = distance_to_carrier(walk);
    u64 bytes = (place > carrier ? place : carrier) + MARGIN;
    return bytes < WINDOW ? bytes : WINDOW;
}

// `walk->used` says where in the tail the spans go.
ONCE int copy_spans(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    for (int index = 0; index < SPANS; index++) walk->sample.spans[index] = (struct range){0, 0};
    if (walk->sample.is_whole) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    u64 thread = walk->sample.thread, record = deoptimization_of(walk);
    if (thread) copy_span(walk->cpu, THREAD_SPAN, thread, thread + THREAD_BYTES);
    if (record) {
        u64 pc = record + in->deoptimized_pc;
        copy_span(walk->cpu, DEOPTIMIZED_SPAN, pc, pc + 8);
        copy_span(walk->cpu, DEOPTIMIZED_CALLER_SPAN, record + in->deoptimized_caller_pc,
                  record + in->deoptimized_caller_fp + 16);
    }
    u64 start = walk->sp - RED_ZONE, end = walk->sp + bytes_to_copy(walk), readable;
    // A page that the thread has not touched yet is absent.
    if (!read_memory(&readable, sizeof readable, start)) start = walk->sp & ~(PAGE - 1ull);
    if (!read_memory(&readable, sizeof readable, start)) start += PAGE;
    return copy_span(walk->cpu, STACK_SPAN, start, end < walk->stack_end ? end : walk->stack_end);
}
