// SPDX-License-Identifier: Apache-2.0 OR MIT OR GPL-2.0-only
// The parts of the kernel's interface that the probe uses.
#pragma once
#include "types.h"

#define HELPER(number, result, name, ...) static result (*const name)(__VA_ARGS__) = (void *)number
HELPER(1, void *, map_lookup, void *map, const void *key);
HELPER(2, long, map_update, void *map, const void *key, const void *value, u64 flags);
HELPER(5, u64, monotonic_nanos, void);
HELPER(16, long, current_name, void *into, u32 bytes);
HELPER(35, struct task_struct *, current_task, void);
HELPER(67, long, kernel_stack, void *context, void *into, u32 bytes, u64 flags);
HELPER(112, long, read_user, void *into, u32 bytes, u64 address);
HELPER(113, long, read_kernel, void *into, u32 bytes, const void *address);
HELPER(130, long, ring_output, void *ring, void *data, u64 bytes, u64 flags);

enum { HASH = 1, ARRAY = 2, PER_CPU_ARRAY = 6, LRU_HASH = 9, RING = 27 };
enum { NO_WAKEUP = 1 };

// A map is described by the types of these members.
#define MAP(name, kind, key_type, value_type, entries) \
    struct {                                           \
        int (*type)[kind];                             \
        key_type *key;                                 \
        value_type *value;                             \
        int (*max_entries)[entries];                   \
    } name __attribute__((section(".maps")))

// The loader finds these fields by name in the running kernel's BTF.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[];
};
struct task_struct {
    void *stack;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
};
#pragma clang attribute pop

#define KERNEL(field)                                            \
    ({                                                           \
        __typeof__(field) value_;                                \
        read_kernel((void *)&value_, sizeof value_, &(field));   \
        value_;                                                  \
    })

// A pid has one entry for each namespace that sees it, the outermost first.
INLINE struct upid *entry_at(struct pid *pid, u32 level) {
    enum { TYPE_SIZE = 1 };
    u64 stride = __builtin_preserve_type_info(*(struct upid *)0, TYPE_SIZE);
    return (void *)&pid->numbers + level * stride;
}
