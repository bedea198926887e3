/* Passes known points a known number of times: as a program, or as Mallocs.java's native method. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))

/* Not exported, so only the symbol table knows it. */
static volatile long cells[2];
static void *volatile block;

KEPT static long target(long amount) {
    cells[1] = amount;
    return getppid();
}

KEPT static void three(void) {
    for (int i = 0; i < 3; i++) target(10);
    free(block = malloc(3000));
}

KEPT static void one(void) {
    target(cells[0] + 500);
    free(block = malloc(1000));
}

void Java_Mallocs_round(void) {
    three();
    one();
    block = NULL;
}

static int ends[2];

static void *write_later(void *unused) {
    usleep(200000);
    return (void *)write(ends[1], "", 1);
}

/* One call that a signal restarts. */
KEPT static void await_byte(void) {
    char byte;
    pthread_t writer;
    if (pipe(ends) || pthread_create(&writer, NULL, write_later, NULL)) abort();
    if (read(ends[0], &byte, 1) != 1) abort();
}

/* One call that a signal ends, and that is then made again. The kernel allocates twice for it. */
KEPT static void await_time(void) {
    static struct pollfd none[1000];
    for (int i = 0; i < 1000; i++) none[i].fd = -1;
    while (poll(none, 1000, 100) != 0) {}
}

KEPT static void touch(int pages) {
    for (int i = 0; i < pages; i++)
        *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

int main(int count, char **arguments) {
    for (int round = 0; round < 25; round++) Java_Mallocs_round();
    if (count > 1) await_byte(), await_time(), touch(40);
    return 0;
}
