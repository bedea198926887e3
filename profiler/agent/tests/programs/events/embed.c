/* Drives the profiler through asprof.h, in a process without a JVM. */
#include <asprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *volatile block;

static void print(const char *bytes, size_t size) { fwrite(bytes, 1, size, stdout); }

__attribute__((noinline)) static void spin(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;) {}
}

__attribute__((noinline)) static void leak(void) { block = malloc(12345); }

/* Emits one event, which says whether this thread has been sampled since the last. */
static void emit(void) {
    static const uint8_t too_long[ASPROF_MAX_JFR_EVENT_LENGTH + 1];
    static uint64_t before;
    asprof_jfr_event_key key = asprof_register_jfr_event("own kind");
    uint64_t sampled = asprof_get_thread_local_data()->sample_counter;
    const char *data = sampled > before ? "sampled\xe9" : "idle";
    before = sampled;
    if (key != asprof_register_jfr_event("own kind") || asprof_emit_jfr_event(key + 1, NULL, 0) == NULL) exit(3);
    if (asprof_emit_jfr_event(key, NULL, 1) == NULL || asprof_emit_jfr_event(key, too_long, sizeof too_long) == NULL) exit(4);
    if (asprof_emit_jfr_event(key, (const uint8_t *)data, strlen(data)) != NULL) exit(5);
}

/* Each argument is "spin", "leak", "emit" or a command. */
int main(int count, char **arguments) {
    asprof_execute_t execute = asprof_execute;
    asprof_init();
    if (asprof_error_str(NULL) != NULL || execute(NULL, NULL) == NULL) return 1;
    if (execute("version", NULL) != NULL || asprof_register_jfr_event("\xff") != -1) return 2;
    for (int i = 1; i < count; i++) {
        if (strcmp(arguments[i], "spin") == 0) {
            spin();
        } else if (strcmp(arguments[i], "leak") == 0) {
            leak();
        } else if (strcmp(arguments[i], "emit") == 0) {
            emit();
        } else {
            asprof_error_t error = execute(arguments[i], print);
            if (error != NULL) printf("error: %s\n", asprof_error_str(error));
        }
    }
    return 0;
}
