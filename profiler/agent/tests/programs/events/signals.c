/* Spins, and prints the signals that have a handler. Then it spins with every signal blocked, and
   prints how many were queued meanwhile. */
#include <signal.h>
#include <stdio.h>
#include <time.h>

__attribute__((noinline)) static void spin(long millis) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < millis);
}

int main(void) {
    spin(150);
    printf("handled");
    for (int number = 1; number <= 64; number++) {
        struct sigaction action;
        if (number == SIGSEGV || number == SIGBUS || sigaction(number, NULL, &action)) continue;
        if (action.sa_flags & SA_SIGINFO) printf(" %d", number);
    }

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    spin(100);
    int queued = 0;
    for (struct timespec at_once = {0}; sigtimedwait(&all, NULL, &at_once) > 0;) queued++;
    printf("\nqueued %d\n", queued);
    return 0;
}
