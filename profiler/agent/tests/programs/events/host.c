/* Runs its arguments in order, in a process that has the profiler preloaded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile block;
static volatile long sink;

static long cpu_millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void spin(long millis) {
    for (long end = cpu_millis() + millis; cpu_millis() < end;)
        for (int i = 0; i < 20000; i++) sink++;
}

__attribute__((noinline)) static void churn(void) {
    for (int i = 0; i < 1000000; i++) free(block = malloc(16));
}

static void in_child(void) {
    const char *(*execute)(const char *, void *) = dlsym(RTLD_DEFAULT, "asprof_execute");
    churn();
    puts(execute("status", NULL));
    exit(0);
}

static char *stack_end, *in_handler;

static void note_depth(int number) { in_handler = __builtin_frame_address(0); }

/* Spins with room for the kernel's signal frame, and for little else. */
static void *cramped(void *unused) {
    spin(1);
    signal(SIGUSR1, note_depth);
    raise(SIGUSR1);
    char *here = __builtin_frame_address(0);
    volatile char *taken = __builtin_alloca((here - stack_end) - (here - in_handler) - 2048);
    taken[0] = 0;
    spin(400);
    return (void *)taken;
}

static void run_cramped(void) {
    const size_t guard = 64 << 10, bytes = 256 << 10;
    stack_end = (char *)mmap(NULL, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + guard;
    mprotect(stack_end, bytes, PROT_READ | PROT_WRITE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack_end, bytes);
    if (pthread_create(&thread, &attributes, cramped, NULL) || pthread_join(thread, NULL)) abort();
}

/* Its caller is found through the frame pointer, which nothing above it saves. */
__attribute__((noinline, optimize("no-omit-frame-pointer"))) static void doze(void) {
    struct timespec time = {0, 400000000};
    if (nanosleep(&time, NULL)) abort();
}

static void *rest(void *unused) {
    pause();
    return NULL;
}

static void ignore(int number) {}

int main(int count, char **steps) {
    pthread_t thread;
    while (*++steps) {
        if (!strcmp(*steps, "spin")) spin(400);
        else if (!strcmp(*steps, "doze")) doze();
        else if (!strcmp(*steps, "cramped")) run_cramped();
        else if (!strcmp(*steps, "takeSignals")) signal(SIGPROF, ignore), signal(SIGVTALRM, ignore);
        else if (!strcmp(*steps, "fork")) fork() ? wait(NULL) : (in_child(), 0);
        else if (!strcmp(*steps, "next")) puts(dlsym(RTLD_NEXT, "asprof_init") ? "found" : "missed");
        else if (atoi(*steps)) for (int i = atoi(*steps); i > 0; i--) pthread_create(&thread, NULL, rest, NULL);
        else ((void (*)(void))dlsym(dlopen(*steps, RTLD_NOW), "Java_Mallocs_round"))();
    }
    return 0;
}
