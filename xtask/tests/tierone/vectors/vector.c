/* One right way to sum numbers, and one for each thing that vector code wrongly relies on. */
#include <riscv_vector.h>

#define ALL __riscv_vsetvlmax_e32m1()
#define ZEROS __riscv_vmv_v_x_i32m1(0, ALL)

static int total(vint32m1_t lanes, size_t count) {
    return __riscv_vmv_x(__riscv_vredsum(lanes, ZEROS, count));
}

size_t bits(void) { return ALL * 32; }

int right(const int *numbers, size_t count) {
    int sum = 0;
    for (size_t step; count; numbers += step, count -= step) {
        step = __riscv_vsetvl_e32m1(count);
        sum += total(__riscv_vle32_v_i32m1(numbers, step), step);
    }
    return sum;
}

int length(const int *numbers, size_t count) {
    return total(__riscv_vle32_v_i32m1(numbers, ALL), ALL) + right(numbers + 4, count - 4);
}

int tail(const int *numbers, size_t count) {
    vint32m1_t lanes = ZEROS;
    __asm__("vsetivli zero, 1, e32, m1, ta, mu\n vle32.v %0, (%1)" : "+vr"(lanes) : "r"(numbers) : "vl", "vtype", "memory");
    return total(lanes, ALL) + right(numbers + 1, count - 1);
}

int mask(const int *numbers, size_t count) {
    vint32m1_t lanes = ZEROS;
    __asm__("vsetivli zero, 2, e32, m1, tu, ma\n vmclr.m v0\n vadd.vi %0, %0, 1, v0.t" : "+vr"(lanes) : : "v0", "vl", "vtype");
    return total(lanes, ALL) + right(numbers, count);
}

int zvbb(const int *numbers, size_t count) {
    /* vbrev.v v1, v1 */
    __asm__ volatile("vsetivli zero, 1, e32, m1, ta, ma\n .word 0x4a1520d7" : : : "v1", "vl", "vtype");
    return right(numbers, count);
}
