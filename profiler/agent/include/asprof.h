/*
 * The C interface of Tierone's profiler, libasyncProfiler.so.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Link with -lasyncProfiler, or use dlopen and the function pointer types.
 * No function here may be called from a signal handler.
 */
#ifndef TIERONE_ASPROF_H
#define TIERONE_ASPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NULL for success. Any other value stays valid as long as the process runs. */
typedef const char *asprof_error_t;

/* Receives a piece of the output. The bytes do not end in a NUL, and last only for the call. */
typedef void (*asprof_writer_t)(const char *bytes, size_t size);

/* Prepares the profiler. It may be called more than once. */
void asprof_init(void);

/*
 * Runs a command in the agent's syntax, such as "start,event=cpu" or "stop,collapsed".
 * Output goes to the command's file if it names one, else to the writer, which may be NULL.
 */
asprof_error_t asprof_execute(const char *command, asprof_writer_t writer);

/* The error's message, or NULL for success. */
const char *asprof_error_str(asprof_error_t error);

typedef void (*asprof_init_t)(void);
typedef asprof_error_t (*asprof_execute_t)(const char *command, asprof_writer_t writer);
typedef const char *(*asprof_error_str_t)(asprof_error_t error);

typedef struct {
    /* The time of this thread's last sample, in nanoseconds of CLOCK_MONOTONIC. */
    volatile uint64_t sample_counter;
} asprof_thread_local_data;

/* Never NULL. Read it before and after some work, to learn whether the work was sampled. */
asprof_thread_local_data *asprof_get_thread_local_data(void);

typedef int asprof_jfr_event_key;

#define ASPROF_MAX_JFR_EVENT_LENGTH 2048

/*
 * The key of a kind of event, which is the same for the same name and lasts as long as the process.
 * -1 for a name that is not UTF-8 or is longer than an event, and after 4096 names.
 */
asprof_jfr_event_key asprof_register_jfr_event(const char *name);

/* Adds a profiler.UserEvent to the JFR file. While none is being written, it does nothing. */
asprof_error_t asprof_emit_jfr_event(asprof_jfr_event_key key, const uint8_t *data, size_t size);

typedef asprof_thread_local_data *(*asprof_get_thread_local_data_t)(void);
typedef asprof_jfr_event_key (*asprof_register_jfr_event_t)(const char *name);
typedef asprof_error_t (*asprof_emit_jfr_event_t)(asprof_jfr_event_key key, const uint8_t *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
