// Times the signal handlers of several profilers with one clock. It takes the process's CPU timer,
// and hands each tick to the next profiler's handler, so all of them see the same work.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <time.h>

enum { MOST_AGENTS = 8 };

static struct {
    struct sigaction action;
    int signal;
    atomic_long samples, nanos;
} agents[MOST_AGENTS];
static int agent_count;
static atomic_uint ticks;

// It counts page faults, and not the time for which the thread was preempted.
static long thread_nanos(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void on_tick(int signal, siginfo_t* info, void* context) {
    // In a fixed order, one agent could get all of one core's ticks.
    unsigned long lot = (atomic_fetch_add(&ticks, 1) * 0x9e3779b9u) * (unsigned long)agent_count >> 32;
    siginfo_t from_timer = {.si_signo = agents[lot].signal, .si_code = SI_TIMER};
    // The first reading warms the clock's code, and the next two show what a reading costs.
    thread_nanos();
    long earlier = thread_nanos(), before = thread_nanos();
    agents[lot].action.sa_sigaction(from_timer.si_signo, &from_timer, context);
    agents[lot].nanos += thread_nanos() - before - (before - earlier);
    agents[lot].samples++;
}

JNIEXPORT void Java_Meter_add(JNIEnv* env, jclass class, jint signal) {
    if (agent_count == MOST_AGENTS) (*env)->FatalError(env, "too many agents");
    agents[agent_count].signal = signal;
    sigaction(signal, NULL, &agents[agent_count].action);
    if (!(agents[agent_count++].action.sa_flags & SA_SIGINFO)) (*env)->FatalError(env, "no agent handles its signal");
}

JNIEXPORT void Java_Meter_tickEvery(JNIEnv* env, jclass class, jint micros) {
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, micros}, {0, micros}}, NULL);
}

JNIEXPORT jlong Java_Meter_samples(JNIEnv* env, jclass class, jint agent) {
    return agents[agent].samples;
}

JNIEXPORT jlong Java_Meter_handlerNanos(JNIEnv* env, jclass class, jint agent) {
    return agents[agent].nanos;
}

// Runs a command as an attach would, and gives the CPU time that it took on this thread.
JNIEXPORT jlong Java_Meter_command(JNIEnv* env, jclass class, jstring library, jstring options) {
    JavaVM* vm;
    (*env)->GetJavaVM(env, &vm);
    void* agent = dlopen((*env)->GetStringUTFChars(env, library, NULL), RTLD_NOW);
    if (!agent) (*env)->FatalError(env, dlerror());
    jint (*on_attach)(JavaVM*, const char*, void*) = dlsym(agent, "Agent_OnAttach");
    const char* text = (*env)->GetStringUTFChars(env, options, NULL);
    long before = thread_nanos();
    if (on_attach(vm, text, NULL)) (*env)->FatalError(env, text);
    return thread_nanos() - before;
}
