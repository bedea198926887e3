/* The native half of the programs in ../java. */
#include <jvmti.h>
#include <stdlib.h>
#include <time.h>

JNIEXPORT jlong JNICALL Java_Callbacks_descend(JNIEnv *env, jclass owner, jint depth) {
    static jmethodID ascend;
    if (!ascend) ascend = (*env)->GetStaticMethodID(env, owner, "ascend", "(I)J");
    return (*env)->CallStaticLongMethod(env, owner, ascend, depth) + 1;
}

JNIEXPORT jlong JNICALL Java_Callbacks_sum(JNIEnv *env, jclass owner, jlong a, jlong b, jlong c,
                                           jlong d, jlong e, jlong f, jlong g, jlong h, jdouble i) {
    return a + b + c + d + e + f + g + h + (jlong)i;
}

JNIEXPORT void JNICALL Java_Raising_raise(JNIEnv *env, jclass owner, jthrowable exception) {
    (*env)->Throw(env, exception);
}

JNIEXPORT jboolean JNICALL Java_Redefine_redefine(JNIEnv *env, jclass owner, jclass target,
                                                  jbyteArray code) {
    static jvmtiEnv *jvmti;
    if (!jvmti) {
        JavaVM *vm;
        jvmtiCapabilities wanted = {.can_redefine_classes = 1};
        (*env)->GetJavaVM(env, &vm);
        if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) return JNI_FALSE;
        (*jvmti)->AddCapabilities(jvmti, &wanted);
    }
    jbyte *bytes = (*env)->GetByteArrayElements(env, code, NULL);
    jvmtiClassDefinition class = {target, (*env)->GetArrayLength(env, code), (unsigned char *)bytes};
    jvmtiError error = (*jvmti)->RedefineClasses(jvmti, 1, &class);
    (*env)->ReleaseByteArrayElements(env, code, bytes, JNI_ABORT);
    return error == JVMTI_ERROR_NONE;
}

JNIEXPORT jlong JNICALL Java_Known_cpuNanos(JNIEnv *env, jclass owner) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Exported, so that they keep their names and their frames. */
JNIEXPORT __attribute__((noinline)) jlong known_inner(jlong rounds) {
    unsigned long x = rounds;
    for (jlong i = 0; i < rounds; i++) x = x * 31 + (x >> 7) + i;
    return x >> 2;
}

JNIEXPORT __attribute__((noinline)) jlong known_outer(jlong rounds) {
    return known_inner(rounds) + 1;
}

JNIEXPORT jlong JNICALL Java_Known_burnInC(JNIEnv *env, jclass owner, jlong rounds) {
    return known_outer(rounds) + 1;
}

JNIEXPORT void JNICALL Java_Events_grab(JNIEnv *env, jclass owner, jint blocks, jint bytes) {
    static void *volatile block;
    for (jint i = 0; i < blocks; i++) {
        block = malloc(bytes);
        free(block);
    }
}
