/* Sums numbers with the routine that its argument names, if the CPU has vectors. */
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

typedef int Sum(const int *, size_t);
Sum right, length, tail, mask, zvbb;
size_t bits(void);

static int crash(int *nowhere) { return *(volatile int *)nowhere; }

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "right";
    int numbers[37], expected = 0;
    for (int at = 0; at < 37; at++) expected += numbers[at] = at + 1;
    if (!strcmp(name, "crash")) return crash(NULL);
    if (!(getauxval(AT_HWCAP) & 1 << ('V' - 'A')) && strcmp(name, "unguarded")) return puts("scalar") < 0;
    Sum *sum = !strcmp(name, "length") ? length
               : !strcmp(name, "tail") ? tail
               : !strcmp(name, "mask") ? mask
               : !strcmp(name, "zvbb") ? zvbb
                                       : right;
    int found = sum(numbers, 37);
    printf("%zu bits: %d\n", bits(), found);
    return found != expected;
}
