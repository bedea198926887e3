#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void* open_library(JNIEnv* env, jstring path) {
    const char* name = (*env)->GetStringUTFChars(env, path, NULL);
    void* library = dlopen(name, RTLD_NOW);
    (*env)->ReleaseStringUTFChars(env, path, name);
    if (!library) (*env)->FatalError(env, dlerror());
    return library;
}

JNIEXPORT jint Java_Natives_attach(JNIEnv* env, jclass class, jstring path, jstring options) {
    JavaVM* vm;
    (*env)->GetJavaVM(env, &vm);
    void* library = open_library(env, path);
    jint (*on_attach)(JavaVM*, const char*, void*) = dlsym(library, "Agent_OnAttach");
    const char* text = (*env)->GetStringUTFChars(env, options, NULL);
    jint result = on_attach(vm, text, NULL);
    (*env)->ReleaseStringUTFChars(env, options, text);
    // The JVM does this too.
    if (result != 0) dlclose(library);
    return result;
}

JNIEXPORT void Java_Natives_spinInPlugin(JNIEnv* env, jclass class, jstring path, jint micros) {
    void* library = open_library(env, path);
    ((void (*)(int))dlsym(library, "plugin_spin"))(micros);
    dlclose(library);
}

// Counts down with `fp` in the frame pointer, and in the link register. It has no unwind table.
void spin_with_frame_pointer(long rounds, uintptr_t fp);
__asm__(".text\n.globl spin_with_frame_pointer\n.type spin_with_frame_pointer, %function\n"
        ".p2align 2\nspin_with_frame_pointer:\n"
#if defined(__x86_64__)
        "xchg %rbp, %rsi\nxchg %rbp, (%rsp)\nmov %rbp, %rdx\nmov (%rsp), %rbp\n"
        "1: dec %rdi\njnz 1b\nmov %rdx, (%rsp)\nmov %rsi, %rbp\nret\n"
#elif defined(__aarch64__)
        "mov x2, x29\nmov x3, x30\nmov x29, x1\nmov x30, x1\n"
        "1: subs x0, x0, 1\nb.ne 1b\nmov x29, x2\nmov x30, x3\nret\n"
#else
        "mv a2, s0\nmv a3, ra\nmv s0, a1\nmv ra, a1\n"
        "1: addi a0, a0, -1\nbnez a0, 1b\nmv s0, a2\nmv ra, a3\nret\n"
#endif
        ".size spin_with_frame_pointer, . - spin_with_frame_pointer\n");

struct hostile {
    long micros;
    uint64_t random;
};

static long cpu_micros(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void* run_hostile(void* argument) {
    struct hostile* job = argument;
    prctl(PR_SET_NAME, "hostile");
    if (job->random & 1) {
        // A fault in a guarded read would now end the process.
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGSEGV);
        sigaddset(&faults, SIGBUS);
        pthread_sigmask(SIG_BLOCK, &faults, NULL);
    }
    volatile uintptr_t cycle[8];
    for (int i = 0; i < 8; i++) cycle[i] = i & 1 ? (uintptr_t)run_hostile + 8 : (uintptr_t)&cycle[2];
    while (cpu_micros() < job->micros) {
        uint64_t r = job->random = job->random * 6364136223846793005u + 1442695040888963407u;
        uintptr_t here = (uintptr_t)&cycle[2];
        uintptr_t choices[] = {0, 16, -8, r, r >> 17, here, here + (r >> 44), (uintptr_t)run_hostile};
        spin_with_frame_pointer(100000, choices[r >> 61]);
    }
    return NULL;
}

JNIEXPORT void Java_Natives_spinOnHostileThread(JNIEnv* env, jclass class, jint micros, jlong seed) {
    struct hostile job = {micros, seed};
    pthread_t thread;
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 128 << 10);
    if (pthread_create(&thread, &small_stack, run_hostile, &job) == 0) pthread_join(thread, NULL);
    pthread_attr_destroy(&small_stack);
}

JNIEXPORT jboolean Java_Natives_isInterrupted(JNIEnv* env, jclass class, jint call, jint millis) {
    struct epoll_event event;
    struct timespec time = {millis / 1000, millis % 1000 * 1000000};
    int epoll = epoll_create1(0);
    int result = call == 0   ? epoll_wait(epoll, &event, 1, millis)
                 : call == 1 ? poll(NULL, 0, millis)
                             : nanosleep(&time, NULL);
    close(epoll);
    return result != 0;
}

JNIEXPORT void Java_Natives_readZeroes(JNIEnv* env, jclass class, jint megabytes) {
    static char buffer[1 << 20];
    int zeroes = open("/dev/zero", O_RDONLY);
    while (megabytes-- > 0 && read(zeroes, buffer, sizeof buffer) > 0) {}
    close(zeroes);
}

JNIEXPORT void Java_Natives_denyPerfEvents(JNIEnv* env, jclass class) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

JNIEXPORT void Java_Natives_kill(JNIEnv* env, jclass class) {
    raise(SIGKILL);
}

JNIEXPORT void Java_Natives_crash(JNIEnv* env, jclass class) {
    *(volatile int*)16 = 0;
}

// As an agent, this library makes the JVM an unknown one: it empties the table of its fields.
JNIEXPORT jint Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
    char** structs = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    uint64_t* name_offset = dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryTypeNameOffset");
    *(char**)(*structs + *name_offset) = NULL;
    return 0;
}
