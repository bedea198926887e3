// Usage: meter PROGRAM ARGUMENT...
//
// Runs the program, prints the end of its output and then what it took, and ends as it did. The
// output goes to a file first, so that no terminal or network slows the program down.

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { KEPT_BYTES = 256 << 10, CANNOT_RUN = 126 };

// An emulator counts from the first of these to the second. They differ, so no linker merges them.
static volatile int is_measuring;
static void begin(void) __asm__("tierone_begin");
static void end(void) __asm__("tierone_end");
static void begin(void) { is_measuring = 1; }
static void end(void) { is_measuring = 0; }
static void (*volatile marks[])(void) = {begin, end};

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long nanoseconds(struct timeval time) {
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

static void print_end_of(int file) {
    static char kept[KEPT_BYTES];
    off_t size = lseek(file, 0, SEEK_END);
    ssize_t length = pread(file, kept, KEPT_BYTES, size > KEPT_BYTES ? size - KEPT_BYTES : 0);
    if (length > 0) fwrite(kept, 1, length, stdout);
}

static _Noreturn void fail(const char *what) {
    perror(what);
    _exit(CANNOT_RUN);
}

int main(int count, char **words) {
    if (count < 2) return CANNOT_RUN;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/output-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    int output = mkstemp(name);
    if (output < 0 || unlink(name) < 0) fail(name);

    marks[0]();
    long long started = now();
    pid_t child = fork();
    if (child < 0) fail("fork");
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        close(output);
        execv(words[1], words + 1);
        fail(words[1]);
    }
    int status;
    struct rusage usage;
    while (wait4(child, &status, 0, &usage) < 0) {
        if (errno != EINTR) fail("wait4");
    }
    long long took = now() - started;
    marks[1]();

    print_end_of(output);
    if (status == 0) {
        long long cpu = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
        printf("\ntierone-meter %lld %lld %ld\n", took, cpu, usage.ru_maxrss);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
