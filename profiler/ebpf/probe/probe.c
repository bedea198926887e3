// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// Runs at each tick of a CPU's clock, and sends user space a sample if a known JVM is running.
// One object serves every CPU type: user space supplies all that differs.
#include "kernel.h"
#include "record.h"

// The kernel lets only GPL-compatible programs read a process's memory.
char licence[] __attribute__((section("license"))) = "Dual MIT/GPL";

enum { LOST, COUNTERS };

MAP(settings, ARRAY, u32, struct settings, 1);
// How far into a task's kernel stack its registers are saved, or 0.
MAP(register_place, ARRAY, u32, u64, 1);
MAP(jvms, HASH, u32, struct jvm, 4096);
MAP(rules, LRU_HASH, struct key, struct rule, 65536);
MAP(threads, LRU_HASH, struct key, u64, 32768);
// Processes that use CPU time, and that user space should look at.
MAP(strangers, HASH, u32, u8, 4096);
MAP(counters, PER_CPU_ARRAY, u32, u64, COUNTERS);
// Each CPU's own number. The helper that gives it fails on riscv64 with Linux 6.12 and no JIT.
MAP(cpus, PER_CPU_ARRAY, u32, u32, 1);
// A per-CPU map cannot hold a value this large. User space sets the sizes of these two.
MAP(walks, ARRAY, u32, struct walk, 1);
struct {
    int (*type)[RING];
    int (*max_entries)[PAGE];
} samples __attribute__((section(".maps")));

#define TURNS_AT_ONCE 128
#define MAX_NAMESPACES 32
#define MAX_SAVED_WORDS 64
#define MAX_KERNEL_STACK (256 << 10)

INLINE struct walk *walk_of(u32 cpu) {
    return map_lookup(&walks, &cpu);
}

INLINE int read_memory(void *into, u32 bytes, u64 address) {
    return read_user(into, bytes, address) == 0;
}

INLINE const struct rule *find_rule(u64 serial, u64 pc) {
    return map_lookup(&rules, &(struct key){serial, pc});
}

// How deep user space's namespace is, or -1 if the current task is outside it.
ONCE int own_level(u64 namespace) {
    struct pid *pid = KERNEL(current_task()->thread_pid);
    u32 deepest = KERNEL(pid->level);
    for (u32 level = 0; level <= MAX_NAMESPACES; level++) {
        // Merged into the bound of the loop, this would hide that from an older verifier.
        if (level > opaque(deepest)) break;
        struct pid_namespace *candidate = KERNEL(entry_at(pid, level)->ns);
        if (KERNEL(candidate->ns.inum) == namespace) return level;
    }
    return -1;
}

INLINE int is_current_thread(const struct walk *walk, u64 thread, u32 inner_tid) {
    const struct offsets *in = &walk->jvm.offsets;
    u64 os_thread = metadata(thread) ? metadata(load(thread + in->os_thread, 8)) : 0;
    return os_thread && load(os_thread + in->os_thread_id, 4) == inner_tid;
}

// Java code keeps its JavaThread in a register. Native code may not, so it is remembered.
ONCE int find_thread(u32 cpu, u32 inner_tid) {
    struct walk *walk = walk_of(cpu);
    if (!walk) return 0;
    struct key key = {walk->jvm.serial, inner_tid};
    const u64 *known = map_lookup(&threads, &key);
    u64 thread = known ? *known : 0;
    if (!is_current_thread(walk, thread, inner_tid)) {
        thread = saved_register(walk, walk->jvm.offsets.thread_register);
        if (is_current_thread(walk, thread, inner_tid)) map_update(&threads, &key, &thread, 0);
        else thread = 0;
    }
    walk->sample.thread = thread;
    return 0;
}

// A tick in user space saves the registers where every entry to the kernel does. The helper that
// would say where is newer than Linux 5.10.
INLINE u64 learn_register_place(void *context, const struct settings *with) {
    u64 *place = map_lookup(&register_place, &(u32){0});
    if (!place) return 0;
    if (*place) return *place;
    // The kernel's own form of the context starts with a pointer to the tick's registers.
    const i64 *saved = 0;
    i64 pc = 0;
    read_kernel(&saved, sizeof saved, context);
    read_kernel(&pc, sizeof pc, saved + with->positions[32]);
    u64 offset = (u64)saved - (u64)KERNEL(current_task()->stack);
    int is_thread = KERNEL(current_task()->mm) != 0;
    return is_thread && pc > 0 && offset < MAX_KERNEL_STACK ? *place = offset : 0;
}

// These are the thread's own, even if the tick came during a system call.
ONCE int save_registers(u32 cpu, u64 place) {
    struct walk *walk = walk_of(cpu);
    const struct settings *with = map_lookup(&settings, &(u32){0});
    if (!walk || !with) return 0;
    u64 *saved = walk->scanned, words = opaque(with->saved_words);
    if (words > MAX_SAVED_WORDS || read_kernel(saved, words * 8, KERNEL(current_task()->stack) + place)) return 0;
    for (int number = 0; number < 32; number++)
        walk->sample.registers[number] = saved[opaque(with->positions[number]) & (MAX_SAVED_WORDS - 1)];
    walk->sample.pc = saved[opaque(with->positions[32]) & (MAX_SAVED_WORDS - 1)];
    return 1;
}

// Two short loops are quick to verify. The kernel's own loop helper needs the JIT compiler, which
// riscv64 kernels often leave off.
ONCE int take_turns(u32 cpu) {
    for (int turn = 0; turn < TURNS_AT_ONCE; turn++)
        if (take_turn(cpu)) return 1;
    return 0;
}

INLINE int lose(void) {
    u64 *lost = map_lookup(&counters, &(u32){LOST});
    if (lost) ++*lost;
    return 0;
}

INLINE void send(void *context, struct walk *walk, const struct settings *with) {
    u64 used = opaque(walk->sample.frame_count * sizeof(struct frame));
    if (used > sizeof walk->frames) return;
    long bytes = with->wants_kernel ? kernel_stack(context, walk->tail + used, 8 * MAX_KERNEL, 0) : 0;
    walk->sample.kernel_count = bytes > 0 ? (u64)bytes / 8 : 0;
    walk->used = used + 8 * walk->sample.kernel_count;
    copy_spans(walk->cpu);
    used = opaque(walk->used);
    if (used > sizeof walk->tail) return;
    if (ring_output(&samples, &walk->sample, sizeof walk->sample + used, NO_WAKEUP)) lose();
}

__attribute__((section("perf_event"))) int tierone_sample(void *context) {
    const struct settings *with = map_lookup(&settings, &(u32){0});
    if (!with) return 0;
    u64 place = learn_register_place(context, with);
    int level = own_level(with->pid_namespace);
    if (level < 0) return 0;
    struct task_struct *task = current_task(), *leader = KERNEL(task->group_leader);
    u32 process = KERNEL(entry_at(KERNEL(leader->thread_pid), level)->nr);
    const struct jvm *jvm = map_lookup(&jvms, &process);
    // The pid may by now be another process's, or the JVM may have run another program.
    if (!jvm || load(jvm->mark_address, 8) != jvm->mark) {
        if (with->wants_strangers && process) map_update(&strangers, &process, &(u8){0}, 0);
        return 0;
    }
    const u32 *cpu = map_lookup(&cpus, &(u32){0});
    struct walk *walk = cpu ? walk_of(*cpu) : 0;
    if (!walk) return 0;
    walk->cpu = *cpu;
    if (!place || !save_registers(walk->cpu, place)) return lose();
    read_kernel(&walk->jvm, sizeof *jvm, jvm);

    struct sample *sample = &walk->sample;
    struct pid *pid = KERNEL(task->thread_pid);
    sample->time = monotonic_nanos();
    sample->serial = walk->jvm.serial;
    sample->tid = KERNEL(entry_at(pid, level)->nr);
    current_name(sample->thread_name, sizeof sample->thread_name);
    find_thread(walk->cpu, KERNEL(entry_at(pid, KERNEL(pid->level))->nr));
    begin_walk(walk);
    for (int turn = 0; turn < MAX_TURNS && !take_turns(walk->cpu); turn += TURNS_AT_ONCE) {}
    send(context, walk, with);
    return 0;
}
