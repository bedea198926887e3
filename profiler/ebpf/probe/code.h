// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Looks up code blobs and methods. Results go to `walk->found`.
#pragma once
#include "types.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_STEPS 256
#define NAME_NMETHOD 0x00646f6874656d6eull // "nmethod"
#define NAME_WRAPPER 0x6e2065766974616eull // "native n"

INLINE u64 fold(u64 hash, u64 word) {
    u64 product = (hash ^ word) * 0x9e3779b97f4a7c15ull;
    return product ^ product >> 32;
}

INLINE struct code *slot_for(struct code *cache, u64 key) {
    return &cache[opaque(fold(0, key) >> 32) & (CACHED - 1)];
}

INLINE int holds(const struct walk *walk, const struct code *cached, u64 key) {
    return cached->key == key && (cached->generation == walk->generation || cached->generation == walk->epoch);
}

// How long what was just found stays true. A guess may lead to code or a method that is about to be
// freed, and whose place is used again before the next safepoint.
INLINE u64 lifetime(const struct walk *walk) {
    int is_well_founded =
        walk->is_walking && walk->attempt <= BY_SCAN && walk->sample.frame_count > walk->sample.chain;
    return is_well_founded ? walk->epoch : walk->generation;
}

INLINE i64 read_field(const struct field *field, u64 blob) {
    if (field->bytes == 4) return (i32)load(blob + field->offset, 4);
    u16 value = load(blob + field->offset, 2);
    return field->is_signed ? (short)value : value;
}

INLINE u64 read_place(const struct field *field, u64 blob) {
    if (field->bytes == 8) return load(blob + field->offset, 8);
    return field->bytes ? blob + read_field(field, blob) : 0;
}

// The number of the segment at which the block that covers `segment` starts, or -1.
ONCE int first_segment(u64 map, u64 segment) {
    for (int step = 0; step < MAX_SEGMENT_STEPS; step++) {
        u8 back;
        if (!read_memory(&back, 1, map + segment) || back == FREE_SEGMENT) break;
        if (back == 0) return segment;
        segment -= back;
    }
    return -1;
}

ONCE int find_blob(u32 cpu, u64 pc) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    struct code *cached = slot_for(walk->blobs, pc), *found = &walk->found;
    if (holds(walk, cached, pc)) {
        *found = *cached;
        return 1;
    }
    const struct heap *heap = 0;
    for (int index = 0; index < HEAPS && !heap; index++)
        if (within(&in->heaps[index].reserved, pc)) heap = &in->heaps[index];
    if (!heap) return 0;
    u64 start = heap->reserved.start, shift = heap->log2_segment_size & 31;
    int segment = first_segment(heap->segment_map, (pc - start) >> shift);
    if (segment < 0) return 0;
    u64 block = start + ((u64)segment << shift), blob = block + in->block_size;
    if (!load(block + in->block_used, 1)) return 0;
    i64 size = read_field(&in->blob_size, blob), words = read_field(&in->frame_words, blob);
    if (pc < blob || (i64)(pc - blob) >= size) return 0;

    u64 name = load(load(blob + in->blob_name, 8), 8);
    found->key = pc;
    found->address = blob;
    found->size = words > 0 ? words * 8 : 0;
    found->kind = name == NAME_NMETHOD ? METHOD_CODE : name == NAME_WRAPPER ? WRAPPER_CODE : STUB_CODE;
    found->cookie = found->kind == STUB_CODE ? size : load(blob + in->compile_id, 4);
    found->generation = found->kind == STUB_CODE || in->has_sweeper ? walk->generation : lifetime(walk);
    found->is_deopt_handler = 0;
    for (int index = 0; index < 2 && found->kind == METHOD_CODE; index++)
        if (read_place(&in->deopt_handlers[index], blob) == pc) found->is_deopt_handler = 1;
    *cached = *found;
    return 1;
}

INLINE u64 metadata(u64 value) {
    return value % 8 == 0 && value >= 1 << 16 && value >> 57 == 0 ? value : 0;
}

// Folds a symbol's length and the end of its text into the hash in `walk->found.key`.
ONCE int fold_symbol(u32 cpu, u64 symbol) {
    struct walk *walk = walk_of(cpu);
    if (!walk || !metadata(symbol)) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    u64 length = load(symbol + in->symbol_length, 2), kept = opaque(length);
    if (kept > sizeof walk->name) kept = sizeof walk->name;
    for (int index = 0; index < 8; index++) walk->name[index] = 0;
    if (!read_memory(walk->name, kept, symbol + in->symbol_body + length - kept)) return 0;
    u64 hash = fold(walk->found.key, length);
    for (int index = 0; index < 8; index++) hash = fold(hash, walk->name[index]);
    walk->found.key = hash;
    return 1;
}

ONCE int find_method(u32 cpu, u64 method) {
    struct walk *walk = walk_of(cpu);
    if (!walk || !metadata(method)) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    struct code *cached = slot_for(walk->methods, method), *found = &walk->found;
    if (holds(walk, cached, method)) {
        *found = *cached;
        return 1;
    }
    u64 constant = metadata(load(method + in->const_method, 8));
    u64 pool = constant ? metadata(load(constant + in->pool, 8)) : 0;
    u64 holder = pool ? metadata(load(pool + in->pool_holder, 8)) : 0;
    if (!holder) return 0;
    u64 slots = pool + in->pool_slots;
    // JDK 8 may tag a slot's lowest bit.
    u64 name = load(slots + 8 * load(constant + in->name_index, 2), 8) & ~1ull;
    u64 signature = load(slots + 8 * load(constant + in->signature_index, 2), 8) & ~1ull;
    found->key = constant;
    if (!fold_symbol(walk->cpu, load(holder + in->class_name, 8)) || !fold_symbol(walk->cpu, name) ||
        !fold_symbol(walk->cpu, signature))
        return 0;

    found->cookie = found->key;
    found->key = method;
    found->generation = lifetime(walk);
    found->address = constant + in->bytecode;
    found->size = load(constant + in->code_size, 2);
    *cached = *found;
    return 1;
}
