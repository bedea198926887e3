// The probe's walk, built for the host, over memory and rules that a test supplies.
#include "../../probe/record.h"

static __thread struct walk walk;
static __thread struct world {
    void *context;
    int (*read)(void *context, void *into, u32 bytes, u64 address);
    const struct rule *(*rule)(void *context, u64 pc);
} world;

INLINE struct walk *walk_of(u32 cpu) {
    return &walk;
}

INLINE int read_memory(void *into, u32 bytes, u64 address) {
    return world.read(world.context, into, bytes, address);
}

INLINE const struct rule *find_rule(u64 serial, u64 pc) {
    return world.rule(world.context, pc);
}

// `registers` are 32 by number, and pc. Gives the record, which lasts until the next call.
const void *replay(const struct world *with, const struct offsets *offsets, const u64 *registers,
                   u64 thread, u64 *bytes) {
    world = *with;
    walk.jvm.offsets = *offsets;
    for (int number = 0; number < 32; number++) walk.sample.registers[number] = registers[number];
    walk.sample.pc = registers[32];
    walk.sample.thread = thread;
    begin_walk(&walk);
    for (int turn = 0; turn < MAX_TURNS && !take_turn(0); turn++) {}
    walk.used = walk.sample.frame_count * sizeof(struct frame);
    copy_spans(0);
    *bytes = sizeof walk.sample + walk.used;
    return &walk.sample;
}
