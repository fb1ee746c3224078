/*
 * Where messages for the user go: standard error, and the file that an engine named with --log.
 * Errors are printed by main alone; a warning is for what the OCI spec says must not fail.
 */
#pragma once

#include "base/error.h"

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

MUST_USE int log_open(const char *path, enum log_format format, struct error *err);

/* Undoes log_open, for a process whose messages are for the container's user. */
void log_to_standard_error(void);

void log_error(const struct error *err);
/* Appends `failure`, as JSON, to a further log. */
MUST_USE int log_error_to(const char *path, const struct error *failure, struct error *err);
/* Goes to the log file alone where there is one, as standard error may be the container's. */
PRINTF_LIKE(2, 3) void log_remark(const char *level, const char *format, ...);
#define log_warning(...) log_remark("warning", __VA_ARGS__)
#define log_note(...) log_remark("note", __VA_ARGS__)

extern bool log_debugs;
#define log_debug(...) (log_debugs ? log_remark("debug", __VA_ARGS__) : (void)0)
