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

/* The exit status for the error. `for_program`: the status is otherwise another program's. */
int error_exit_status(const struct error *err, bool for_program);
