// A plugin for qemu-system that counts the instructions of a guest with one CPU.
//
// Its arguments are addresses in hexadecimal: `begin` and `end`, the meter's marks, and `low` and
// `high`, around privileged code in the lower half. At `end` it writes the file `counts`: what the
// kernel executed, and then a line for each block of user code that ran. A block is known by the
// digest of its page and its place there, which the host finds again in the files.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// The part of QEMU's plugin interface that is used here.
typedef struct {
    void *board;
    size_t offset;
} Counter;
enum { NO_REGISTERS = 0, INLINE_ADD = 0 };
void *qemu_plugin_scoreboard_new(size_t bytes);
void *qemu_plugin_scoreboard_find(void *board, unsigned cpu);
size_t qemu_plugin_tb_n_insns(const void *block);
uint64_t qemu_plugin_tb_vaddr(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
void *qemu_plugin_insn_haddr(const void *instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*callback)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(void *block, int operation, Counter counter, uint64_t amount);
int qemu_plugin_version = 3;

enum { PAGE = 4096, BLOCKS_IN_CHUNK = 4096, MOST_CHUNKS = 4096 };
// The first two counters serve the kernel, and user code that has no place of its own.
enum { KERNEL, UNPLACED, FIRST_BLOCK };

typedef struct {
    void *board;
    uint64_t pages[BLOCKS_IN_CHUNK];
    uint16_t places[BLOCKS_IN_CHUNK];
} Chunk;

static Chunk *chunks[MOST_CHUNKS];
static size_t blocks = FIRST_BLOCK;
static uint64_t begin, end, low, high;

// `page_digest` on the host's side computes the same.
static uint64_t digest(const uint64_t *page) {
    uint64_t sum = 0;
    for (size_t index = 0; index < PAGE / sizeof *page; index++) {
        sum = (sum ^ page[index]) * 0x9e3779b97f4a7c15;
        sum ^= sum >> 32;
    }
    return sum;
}

static Chunk *chunk_of(size_t block) {
    Chunk **chunk = &chunks[block / BLOCKS_IN_CHUNK];
    if (!*chunk) {
        *chunk = calloc(1, sizeof **chunk);
        if (!*chunk) abort();
        (*chunk)->board = qemu_plugin_scoreboard_new(BLOCKS_IN_CHUNK * sizeof(uint64_t));
    }
    return *chunk;
}

static uint64_t *count_of(size_t block) {
    return (uint64_t *)qemu_plugin_scoreboard_find(chunk_of(block)->board, 0) + block % BLOCKS_IN_CHUNK;
}

static void on_begin(unsigned cpu, void *data) {
    for (size_t block = 0; block < blocks; block++) *count_of(block) = 0;
}

static void on_end(unsigned cpu, void *data) {
    FILE *file = fopen("counts", "w");
    if (!file) return;
    fprintf(file, "%" PRIx64 "\n", *count_of(KERNEL));
    for (size_t block = UNPLACED; block < blocks; block++) {
        size_t index = block % BLOCKS_IN_CHUNK;
        const Chunk *chunk = chunk_of(block);
        uint64_t count = *count_of(block);
        if (count) fprintf(file, "%" PRIx64 " %x %" PRIx64 "\n", chunk->pages[index], chunk->places[index], count);
    }
    fputs("end\n", file);
    fclose(file);
}

static size_t counter_for(void *block, uint64_t address) {
    if (address >> 63 || (low <= address && address < high)) return KERNEL;
    uintptr_t code = (uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0));
    if (!code || blocks == MOST_CHUNKS * BLOCKS_IN_CHUNK) return UNPLACED;
    Chunk *chunk = chunk_of(blocks);
    chunk->pages[blocks % BLOCKS_IN_CHUNK] = digest((const uint64_t *)(code - code % PAGE));
    chunk->places[blocks % BLOCKS_IN_CHUNK] = code % PAGE;
    return blocks++;
}

static void on_translation(uint64_t id, void *block) {
    uint64_t address = qemu_plugin_tb_vaddr(block);
    if (address == begin || address == end) {
        qemu_plugin_register_vcpu_tb_exec_cb(block, address == begin ? on_begin : on_end, NO_REGISTERS, NULL);
    }
    size_t index = counter_for(block, address);
    Counter counter = {chunk_of(index)->board, index % BLOCKS_IN_CHUNK * sizeof(uint64_t)};
    qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, INLINE_ADD, counter, qemu_plugin_tb_n_insns(block));
}

int qemu_plugin_install(uint64_t id, const void *information, int count, char **arguments) {
    int found = 0;
    for (int index = 0; index < count; index++) {
        found += sscanf(arguments[index], "begin=%" SCNx64, &begin) + sscanf(arguments[index], "end=%" SCNx64, &end);
        found += sscanf(arguments[index], "low=%" SCNx64, &low) + sscanf(arguments[index], "high=%" SCNx64, &high);
    }
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return found != 4;
}
