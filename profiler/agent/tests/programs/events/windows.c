/* Opens windows in functions that begin in many ways, and checks that each still does its work. */
#include <asprof.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

static void *volatile block;
static volatile long answer, is_done;

APART void yes(void) { answer = 1; }
APART void no(void) { answer = 0; }
APART void closes(void) { __asm__ volatile(""); }

#define CONDITIONS(X) \
    X(equal, a == b) X(differs, a != b) X(less, a < b) X(at_most, a <= b) X(more, a > b) X(at_least, a >= b) \
    X(below, (unsigned long)a < (unsigned long)b) X(above, (unsigned long)a > (unsigned long)b) \
    X(zero, a == 0) X(low_half, (int)a != 0) X(negative, a < 0) X(bit, a & 4) X(always, 1)
#define DEFINE(name, condition) APART void opens_##name(long a, long b) { if (condition) yes(); else no(); }
CONDITIONS(DEFINE)

APART void opens_with_frame(long a, long b) {
    volatile long local[40] = {a, b};
    yes();
    answer = local[0] ^ local[1];
}

APART void opens_with_global(long a, long b) { answer = a ^ b; }

APART void inside(void) { block = malloc(1); }
APART void outside(void) { block = malloc(1); }

static void check(const char *name, long expected) {
    if (answer != expected) printf("wrong: %s\n", name);
    inside();
    closes();
    outside();
}

static void try_each(void) {
    static volatile long values[] = {0, 1, 4, -1, 1L << 32, LONG_MIN, LONG_MAX};
    outside();
    for (int i = 0; i < 49; i++) {
        long a = values[i / 7], b = values[i % 7];
#define TRY(name, condition) opens_##name(a, b); check(#name, !!(condition));
        CONDITIONS(TRY)
        opens_with_frame(a, b);
        check("frame", a ^ b);
        opens_with_global(a, b);
        check("global", a ^ b);
    }
}

APART long hammered(long value) { return value < 0 ? labs(answer) : value + 1; }

static void *hammer(void *unused) {
    for (long value = 0; !is_done; value++) {
        if (hammered(value) != value + 1) puts("wrong: hammered");
    }
    return unused;
}

APART void nap(void) { nanosleep(&(struct timespec){0, 300000000}, NULL); }
APART void nap_inside(void) { nap(); answer = 1; }
APART void nap_outside(void) { nap(); answer = 2; }

static void print(const char *bytes, size_t size) { fwrite(bytes, 1, size, stdout); }

/* Each argument is a step or a command. */
int main(int count, char **arguments) {
    pthread_t thread;
    asprof_init();
    for (int i = 1; i < count; i++) {
        if (strcmp(arguments[i], "each") == 0) {
            try_each();
        } else if (strcmp(arguments[i], "hammer") == 0) {
            pthread_create(&thread, NULL, hammer, NULL);
        } else if (strcmp(arguments[i], "naps") == 0) {
            nap_outside();
            opens_always(0, 0);
            nap_inside();
            closes();
            nap_outside();
        } else {
            asprof_error_t error = asprof_execute(arguments[i], print);
            if (error != NULL) printf("error: %s\n", asprof_error_str(error));
        }
    }
    is_done = 1;
    return 0;
}
