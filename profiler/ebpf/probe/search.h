// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Finds a chain of frames that leads to the bottom of the stack.
//
// With a rule for the interrupted instruction, the chain is the whole stack. Any other start is a
// guess, and may be wrong. User space then walks the top from a copy, and takes the chain only
// from the frame at which that walk meets it.
#pragma once
#include "step.h"

// Chance does not make a chain this long.
#define CONVINCING 4
#define UNKNOWN_STACK (1 << 30)
// Enough to scan the window, and to walk a full chain several times.
#define MAX_TURNS (WINDOW / 8 + 4 * MAX_CHAIN)

INLINE u64 saved_register(const struct walk *walk, u64 number) {
    return walk->sample.registers[opaque(number) & 31];
}

// Ends the current chain, and keeps what room allows for its cookies.
INLINE void abandon_chain(struct sample *sample) {
    if (sample->frame_count > MAX_LOOSE) sample->frame_count = MAX_LOOSE;
    sample->chain = sample->frame_count;
}

// Notes the cookies of methods that user space may find at the top, but no chain holds.
ONCE int note_suspects(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    const struct offsets *in = &walk->jvm.offsets;
    u64 fp = saved_register(walk, in->fp_register);
    u64 running = fp - walk->sp < WINDOW ? load(fp + in->record_from_fp + in->method_slot, 8) : 0;
    if (find_method(walk->cpu, running)) note(walk, running, NO_BCI, fp, INTERPRETED);
    u64 entered = saved_register(walk, in->method_register);
    if (within(&in->interpreter, walk->sample.pc) && find_method(walk->cpu, entered))
        note(walk, entered, NO_BCI, fp, INTERPRETED);
    return 0;
}

INLINE u64 deoptimization_of(const struct walk *walk) {
    u64 thread = walk->sample.thread;
    return thread ? load(thread + walk->jvm.offsets.deoptimization, 8) : 0;
}

INLINE int start_under_deoptimization(struct walk *walk) {
    const struct offsets *in = &walk->jvm.offsets;
    u64 record = deoptimization_of(walk);
    if (!record) return 0;
    u64 pc = load(record + in->deoptimized_pc, 8), fp = record + in->deoptimized_caller_fp;
    if (find_blob(walk->cpu, pc)) note_blob(walk, pc, ANYWHERE);
    move_to(walk, load(record + in->deoptimized_caller_pc, 8), load(fp + 8, 8), load(fp, 8), CALLED_JAVA);
    return 1;
}

// Such a thread has an anchor if it has Java frames.
INLINE int has_left_java(const struct walk *walk) {
    enum { IN_NATIVE = 4, IN_VM = 6, BLOCKED = 10 };
    u32 state = load(walk->sample.thread + walk->jvm.offsets.state, 4) & ~1;
    return state == IN_NATIVE || state == IN_VM || state == BLOCKED;
}

// Tries the next word of the stack for a return address.
INLINE int start_by_scan(struct walk *walk) {
    const u64 chunk_bytes = sizeof walk->scanned;
    u64 address = walk->scan, chunk = address & ~(chunk_bytes - 1);
    walk->scan = address + 8;
    if (chunk != walk->scanned_at && !read_memory(walk->scanned, chunk_bytes, chunk)) {
        walk->scan = walk->stack_end;
        return 0;
    }
    walk->scanned_at = chunk;
    u64 pc = walk->scanned[opaque(address / 8) & (SCAN_WORDS - 1)] & walk->jvm.offsets.code_mask;
    if (!within(&walk->jvm.offsets.code, pc)) return 0;
    move_to(walk, pc, address + 8, load(address - 8, 8), CALLED_JAVA);
    return 1;
}

// Sets the cursor for an attempt, and says whether that is worth making.
ONCE int start(u32 cpu, u64 attempt) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    if (attempt >= BY_SCAN) return start_by_scan(walk);
    const struct offsets *in = &walk->jvm.offsets;
    u64 pc = walk->sample.pc, sp = walk->sp, fp = saved_register(walk, in->fp_register);
    u64 link = in->link_register ? saved_register(walk, in->link_register) : 0;
    u64 thread = walk->sample.thread;
    move_to(walk, pc, sp, fp, CALLED_RUNTIME);
    switch (attempt) {
    case BY_RULE:
        walk->at.link = link;
        walk->at.called = UNSETTLED;
        return within(&in->code, pc);
    case BY_DEOPTIMIZATION:
        note_suspects(walk->cpu);
        return start_under_deoptimization(walk);
    case BY_ANCHOR:
        if (!thread) return 0;
        if (move_to_anchor(walk->cpu, thread + in->anchor)) return 1;
        if (!within(&in->code, pc) && has_left_java(walk)) walk->scan = walk->stack_end;
        return 0;
    case FRAMELESS:
        if (in->link_register) move_to(walk, link, sp, fp, CALLED_JAVA);
        else move_to(walk, load(sp, 8), sp + 8, fp, CALLED_JAVA);
        return within(&in->code, walk->at.pc);
    default:
        return within(&in->code, pc);
    }
}

// How far above sp the chain's last frame lies. A stale one may name a caller anywhere.
INLINE u64 reach_of_chain(const struct walk *walk) {
    u64 last = opaque(walk->sample.frame_count - 1ull);
    return last < MAX_LOOSE + MAX_CHAIN ? walk->frames[last].place_and_kind & ~7u : 0;
}

// Whether to settle for the chain that has just ended.
INLINE int accept(struct walk *walk, enum ending ending) {
    struct sample *sample = &walk->sample;
    int is_convincing = sample->frame_count - sample->chain >= CONVINCING;
    // Past the window there is no copy, and so no second chance.
    int is_final = is_convincing && reach_of_chain(walk) >= WINDOW;
    if (ending == BOTTOM || ending == TRUNCATED || is_final) {
        sample->ending = ending;
        sample->is_whole = walk->attempt == BY_RULE + 1 && !deoptimization_of(walk);
        return 1;
    }
    if (is_convincing && walk->at.sp > walk->scan) walk->scan = walk->at.sp & ~7ull;
    walk->is_walking = 0;
    return 0;
}

INLINE void begin_walk(struct walk *walk) {
    struct sample *sample = &walk->sample;
    walk->generation++;
    const u64 *counts = walk->jvm.offsets.safepoints;
    u64 count = counts[0] ? load(counts[0], 8) : 0, time = counts[0] ? load(counts[1], 8) : 0;
    // No generation has the top bit.
    walk->epoch = count ? fold(fold(0, walk->jvm.serial), count + time) | 1ull << 63 : walk->generation;
    walk->sp = saved_register(walk, walk->jvm.offsets.sp_register);
    walk->stack_end = sample->thread ? load(sample->thread + walk->jvm.offsets.stack_base, 8)
                                     : walk->sp + UNKNOWN_STACK;
    walk->scan = walk->sp & ~7ull;
    walk->scanned_at = walk->is_walking = 0;
    walk->attempt = BY_RULE;
    sample->frame_count = sample->chain = sample->is_whole = 0;
    sample->ending = NO_FRAME;
}

// Takes one step, or starts the next attempt. Gives 1 when the walk is over.
ONCE int take_turn(u32 cpu) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 1;
    if (walk->is_walking) {
        enum ending ending = step(walk);
        return ending != GOES_ON && accept(walk, ending);
    }
    int is_exhausted = walk->scan >= walk->stack_end || walk->scan >= walk->sp + WINDOW;
    walk->is_walking = is_exhausted ? 0 : start(walk->cpu, walk->attempt++);
    abandon_chain(&walk->sample);
    return is_exhausted;
}
