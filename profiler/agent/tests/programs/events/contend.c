/* Waits for each kind of pthread lock: as a program, or as the native method of Mallocs.java. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define EXPECT(call, result) ((call) == (result) ? 0 : (puts("wrong: " #call), exit(1), 0))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held;
static long waiter;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Whether the waiter sleeps on a word of `lock`, with no time limit. */
static int is_awaited(void *lock, size_t size) {
    char text[256] = "";
    unsigned long number = 0, word = 0, limit = 1;
    sprintf(text, "/proc/self/task/%ld/syscall", waiter);
    int file = open(text, O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) abort();
    close(file);
    sscanf(text, "%lu %lx %*x %*x %lx", &number, &word, &limit);
    return number == SYS_futex && word - (uintptr_t)lock < size && limit == 0;
}

/* Lets go 20 ms after the other thread has begun to wait. */
static void *hold(void *lock) {
    lock == &mutex ? pthread_mutex_lock(lock) : pthread_rwlock_wrlock(lock);
    sem_post(&held);
    while (!is_awaited(lock, lock == &mutex ? sizeof mutex : sizeof rwlock)) usleep(1000);
    for (long end = now() + 20000000; now() < end;) usleep(1000);
    lock == &mutex ? pthread_mutex_unlock(lock) : pthread_rwlock_unlock(lock);
    return NULL;
}

KEPT static void one(void) { EXPECT(pthread_mutex_lock(&mutex), 0); }
KEPT static void reader(void) { EXPECT(pthread_rwlock_rdlock(&rwlock), 0); }
KEPT static void writer(void) { EXPECT(pthread_rwlock_wrlock(&rwlock), 0); }

/* Gives the nanoseconds that `take` took. */
static long contend(void *lock, void (*take)(void)) {
    pthread_t holder;
    pthread_create(&holder, NULL, hold, lock);
    while (sem_wait(&held)) {}
    long start = now();
    errno = EDOM;
    take();
    EXPECT(errno, EDOM);
    long took = now() - start;
    lock == &mutex ? pthread_mutex_unlock(lock) : pthread_rwlock_unlock(lock);
    pthread_join(holder, NULL);
    return took;
}

static void *die_holding(void *lock) { return (void *)(long)pthread_mutex_lock(lock); }

/* None of these waits, and each must answer as it does without a profiler. */
KEPT static void never_waits(void) {
    pthread_mutex_t own;
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&own, &kind);
    for (int i = 0; i < 2; i++) EXPECT(pthread_mutex_lock(&own), 0);
    for (int i = 0; i < 3; i++) EXPECT(pthread_mutex_unlock(&own), i < 2 ? 0 : EPERM);

    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&own, &kind);
    for (int i = 0; i < 2; i++) EXPECT(pthread_mutex_lock(&own), i ? EDEADLK : 0);
    pthread_mutex_unlock(&own);

    pthread_t owner;
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&own, &kind);
    pthread_create(&owner, NULL, die_holding, &own);
    pthread_join(owner, NULL);
    EXPECT(pthread_mutex_lock(&own), EOWNERDEAD);
    pthread_mutex_unlock(&own);
    for (int i = 0; i < 2; i++) EXPECT(pthread_mutex_lock(&own), ENOTRECOVERABLE);

    for (int i = 0; i < 2; i++) EXPECT(pthread_rwlock_rdlock(&rwlock), 0);
    for (int i = 0; i < 2; i++) pthread_rwlock_unlock(&rwlock);
}

void Java_Mallocs_round(void) {
    sem_init(&held, 0, 0);
    waiter = syscall(SYS_gettid);
    printf("one %ld\n", contend(&mutex, one));
    printf("reader %ld\n", contend(&rwlock, reader));
    printf("writer %ld\n", contend(&rwlock, writer));
    never_waits();
    fflush(stdout);
}

int main(void) {
    for (int round = 0; round < 2; round++) Java_Mallocs_round();
    return 0;
}
