/*
 * The one way to fail: fill in the caller's error and return -1 (or NULL). An error holds no
 * pointer, so a child can send it to its parent in one write. Only main prints it.
 */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

/* What main needs to know to choose the exit status. */
enum error_kind {
    ERROR_FAILED,
    ERROR_USAGE,
    ERROR_ACCOUNT,
    ERROR_NOT_EXECUTABLE,
    ERROR_NOT_FOUND,
    ERROR_NO_NAMESPACES, /* this machine refuses them; a caller may know a way without */
    ERROR_KIND_COUNT,
};

/*
 * Failures that the user mends by changing a limit or an option. The error says only what happened:
 * how those are set is the main program's to know, so it adds the way out.
 */
enum error_reason {
    REASON_CORES_UNAVAILABLE,
    REASON_KILLED_FOR_MEMORY, /* by the kernel */
    /* For these, the init has ended the program. */
    REASON_OVER_PROCESSES,
    REASON_OVER_MEMORY,
    REASON_OVER_TIME,
    REASON_CANNOT_COUNT_PROCESSES,
    REASON_CANNOT_MEASURE_MEMORY,
    REASON_CANNOT_REPEAT,
    /* These are about the options of a container. */
    REASON_CONSOLE_SOCKET_MISSING,
    REASON_CONSOLE_SOCKET_UNUSED,
    REASON_CANNOT_SIGNAL_ALL,
    REASON_STILL_ALIVE,
    REASON_STATE_FOLDER_OPEN,
    REASON_CANNOT_PIVOT,
    REASON_CGROUPS_DISABLED,
    REASON_NO_CGROUP,
    REASON_NOT_FOR_SYSTEMD,
};

enum {
    EXIT_ACCOUNT = 77
};

struct error {
    enum error_kind kind;
    int code; /* the errno behind it, or 0 */
    char message[2048];
};

/* These are macros so that compilers and analysers see the -1. All leave errno as it was. */

/* "MESSAGE" */
#define error_set(err, ...) (error_format(err, ERROR_FAILED, 0, __VA_ARGS__), error_result())
/* "MESSAGE", of another kind than ERROR_FAILED */
#define error_of_kind(err, kind, ...) (error_format(err, kind, 0, __VA_ARGS__), error_result())
/* "MESSAGE: strerror(errno)" */
#define error_errno(err, ...) (error_format(err, ERROR_FAILED, errno, __VA_ARGS__), error_result())
/* "CONTEXT: OLD MESSAGE": adds what was being done. */
#define error_context(err, ...) (error_prepend(err, __VA_ARGS__), error_result())
/* "OLD MESSAGE; ADVICE": adds how to fix it. */
#define error_advise(err, ...) (error_append(err, __VA_ARGS__), error_result())
/* "MESSAGE; THE WAY OUT" */
#define error_for_reason(reason, err, ...) \
    (error_set(err, __VA_ARGS__), error_word(reason, err), error_result())
/* error_context and error_advise without the -1. */
#define error_prepend(err, ...) error_extend(err, true, __VA_ARGS__)
#define error_append(err, ...) error_extend(err, false, __VA_ARGS__)

static inline int error_result(void)
{
    return -1;
}

PRINTF_LIKE(4, 5)
void error_format(struct error *err, enum error_kind kind, int code, const char *format, ...);
PRINTF_LIKE(3, 4) void error_extend(struct error *err, bool in_front, const char *format, ...);

/* Completes the message for a reason. The main program sets it. */
extern void (*error_wording)(enum error_reason reason, struct error *err);
#define error_word(reason, err) (error_wording ? error_wording(reason, err) : (void)0)

/* The exit status for the error. `for_program`: the status is otherwise another program's. */
int error_exit_status(const struct error *err, bool for_program);
