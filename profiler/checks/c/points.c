/* The native half of Points.java. */
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <unistd.h>

JNIEXPORT jstring JNICALL Java_Points_execute(JNIEnv *env, jclass owner, jstring path, jstring text) {
    void *library = dlopen((*env)->GetStringUTFChars(env, path, NULL), RTLD_NOW);
    const char *(*execute)(const char *, void *) = dlsym(library, "asprof_execute");
    const char *error = execute((*env)->GetStringUTFChars(env, text, NULL), NULL);
    return error ? (*env)->NewStringUTF(env, error) : NULL;
}

JNIEXPORT volatile pid_t points_parent;

JNIEXPORT void JNICALL Java_Points_visit(JNIEnv *env, jclass owner, jint times) {
    for (jint i = 0; i < times; i++) points_parent = getppid();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static void *hold(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&held);
    usleep(50000);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* On a busy machine, the holder may be gone in some of the rounds. */
JNIEXPORT void JNICALL Java_Points_contend(JNIEnv *env, jclass owner) {
    pthread_barrier_init(&held, NULL, 2);
    for (int round = 0; round < 20; round++) {
        pthread_t holder;
        pthread_create(&holder, NULL, hold, NULL);
        pthread_barrier_wait(&held);
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        pthread_join(holder, NULL);
    }
}
