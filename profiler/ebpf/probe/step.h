// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Notes the frame at `walk->at` and moves to its caller. Each step gives an `enum ending`.
// The steps over complete frames mirror `step.rs` in the hotspot crate.
#pragma once
#include "code.h"

// A word of the stack at or above the cursor, or 0.
INLINE u64 load_stack(const struct walk *walk, u64 address) {
    return address % 8 == 0 && address >= walk->at.sp && address < walk->stack_end ? load(address, 8) : 0;
}

// Adds a frame for what was last found.
INLINE void note(struct walk *walk, u64 address, u32 offset, u64 place, enum frame_kind kind) {
    u64 index = opaque(walk->sample.frame_count);
    if (index >= MAX_LOOSE + MAX_CHAIN) return;
    struct frame *frame = &walk->frames[index];
    frame->address = address;
    frame->cookie = walk->found.cookie;
    frame->offset = offset;
    frame->pc = walk->at.pc;
    frame->place_and_kind = ((place - walk->sp) & ~7ull) | kind;
    walk->sample.frame_count = index + 1;
}

INLINE void note_blob(struct walk *walk, u64 pc, enum frame_kind kind) {
    note(walk, walk->found.address, pc - walk->found.address, walk->at.sp, kind);
}

INLINE void move_to(struct walk *walk, u64 pc, u64 sp, u64 fp, enum called called) {
    walk->at = (struct cursor){pc & walk->jvm.offsets.code_mask, sp, fp, 0, called};
}

// Moves to the caller that the frame record at `record` names.
INLINE int move_above(struct walk *walk, u64 record, enum called called) {
    u64 pair[2];
    if (record % 8 || record < walk->at.sp || record + 16 > walk->stack_end) return 0;
    if (!read_memory(pair, sizeof pair, record)) return 0;
    move_to(walk, pair[1], record + 16, pair[0], called);
    return 1;
}

// Moves to the last Java frame that a JavaFrameAnchor names, if it names one.
ONCE int move_to_anchor(u32 cpu, u64 anchor) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    u64 sp = load(anchor + in->anchor_sp, 8), pc = load(anchor + in->anchor_pc, 8);
    if (!sp) return 0;
    move_to(walk, pc ? pc : load(sp - 8, 8), sp, load(anchor + in->anchor_fp, 8), CALLED_RUNTIME);
    return 1;
}

ONCE int step_interpreted(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return NO_FRAME;
    const struct offsets *in = &walk->jvm.offsets;
    u64 fp = walk->at.fp, record = fp + in->record_from_fp;
    u64 method = load_stack(walk, record + in->method_slot);
    if (!find_method(walk->cpu, method)) return BREAK_INTERPRETED;
    u32 bci = NO_BCI;
    if (walk->found.size) {
        u64 saved = load_stack(walk, record + in->bcp_slot), index = saved - walk->found.address;
        // During a collection, JDK 8 keeps the index itself there.
        if (index >= walk->found.size) index = saved;
        if (index >= walk->found.size) return BREAK_INTERPRETED;
        bci = index;
    }
    note(walk, method, bci, fp, INTERPRETED);
    u64 sender_sp = load_stack(walk, record + in->sender_sp_slot);
    if (!move_above(walk, record, CALLED_JAVA)) return BREAK_INTERPRETED;
    if (sender_sp > walk->at.sp) walk->at.sp = sender_sp;
    return GOES_ON;
}

ONCE int step_entry(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return NO_FRAME;
    const struct offsets *in = &walk->jvm.offsets;
    u64 record = walk->at.fp + in->record_from_fp;
    u64 wrapper = load_stack(walk, record + in->call_wrapper_slot);
    u64 anchor = wrapper + in->call_wrapper_anchor, readable;
    // The wrapper is a local variable of the native caller.
    if (wrapper < record + 16 || anchor >= walk->stack_end || anchor % 8) return BREAK_ENTRY;
    if (!read_memory(&readable, sizeof readable, anchor)) return BREAK_ENTRY;
    note(walk, 0, 0, walk->at.fp, ENTRY);
    if (!move_to_anchor(walk->cpu, anchor)) return BOTTOM;
    return walk->at.sp > wrapper ? GOES_ON : BREAK_ENTRY;
}

// The oldest mounted frame of a virtual thread returns to a stub while older ones are in the heap.
// Those are marked, and its carrier's frames follow.
INLINE int step_to_carrier(struct walk *walk) {
    const struct offsets *in = &walk->jvm.offsets;
    const struct sample *sample = &walk->sample;
    if (!in->enter_special || !sample->thread || sample->frame_count == sample->chain) return NO_FRAME;
    u64 sp = load(sample->thread + in->continuation_entry, 8);
    if (sp < walk->at.sp || sp - walk->at.sp > PAGE) return NO_FRAME;
    note(walk, 0, 0, walk->at.sp, FROZEN);
    move_to(walk, in->enter_special, sp, 0, CALLED_RUNTIME);
    return GOES_ON;
}

ONCE int step_blob(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk || !find_blob(walk->cpu, walk->at.pc)) return NO_FRAME;
    const struct code *blob = &walk->found;
    u64 pc = walk->at.pc, sp = walk->at.sp;
    int called_java = walk->at.called == CALLED_JAVA;
    if (blob->kind == STUB_CODE) {
        if (called_java) return step_to_carrier(walk);
        note_blob(walk, pc, STUB);
        return blob->size && move_above(walk, sp + blob->size - 16, CALLED_RUNTIME) ? GOES_ON : BREAK_STUB;
    }
    if (blob->is_deopt_handler)
        pc = load_stack(walk, sp + read_field(&walk->jvm.offsets.original_pc, blob->address));
    note_blob(walk, pc, called_java ? JAVA_CALL : RUNTIME_CALL);
    return blob->size && move_above(walk, sp + blob->size - 16, CALLED_JAVA) ? GOES_ON : BREAK_COMPILED;
}

// A frame at any instruction of a prologue, entry barrier, body, epilogue or stub.
ONCE int step_by_rule(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk || !find_blob(walk->cpu, walk->at.pc)) return NO_FRAME;
    const struct cursor *at = &walk->at;
    note_blob(walk, at->pc, walk->found.kind == STUB_CODE ? STUB : ANYWHERE);
    const struct rule *rule = find_rule(walk->jvm.serial, at->pc);
    if (!rule || rule->cookie != walk->found.cookie) return NO_FRAME;
    u64 base = rule->flags & FROM_FP ? at->fp : at->sp;
    u64 pc = rule->flags & PC_IN_LINK ? at->link : load_stack(walk, base + rule->pc_slot);
    u64 fp = rule->flags & FP_IS_KEPT ? at->fp : load_stack(walk, base + rule->fp_slot);
    if (base + rule->sp < at->sp) return NO_FRAME;
    move_to(walk, pc, base + rule->sp, fp, rule->flags & CALLER_IS_COMPLETE ? CALLED_JAVA : UNSETTLED);
    return GOES_ON;
}

INLINE int step(struct walk *walk) {
    const struct offsets *in = &walk->jvm.offsets;
    const struct cursor *at = &walk->at;
    if (walk->sample.frame_count - walk->sample.chain >= MAX_CHAIN) return TRUNCATED;
    if (at->sp < walk->sp || at->sp >= walk->stack_end) return NO_FRAME;
    if (at->called == UNSETTLED) return step_by_rule(walk->cpu);
    if (within(&in->interpreter, at->pc)) return step_interpreted(walk->cpu);
    if (at->pc == in->call_stub_return) return step_entry(walk->cpu);
    return step_blob(walk->cpu);
}
