/* System call filters: libseccomp compiles them in the launcher, and the process loads them. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"
#include "format/json.h"

struct seccomp_filter {
    struct sock_fprog program;
    unsigned flags;            /* for seccomp(2) */
    const char *listener_path; /* NULL unless a rule notifies */
    const char *listener_metadata;
    bool fakes_success; /* some call returns 0 without being made */
    const struct json *unknown_denial;
};

/*
 * Validates and compiles a linux.seccomp object; an error names the JSON path. `cache` is a private
 * folder's descriptor in which compiled filters are kept, or -1.
 */
MUST_USE int seccomp_filter_compile(struct arena *arena, const struct json *rules, int cache,
                                    struct seccomp_filter *filter, struct error *err);

/* Fails if the filter allows a call that it was to deny, as nobody knows that name. */
MUST_USE int seccomp_filter_check_names(struct arena *arena, const struct seccomp_filter *filter,
                                        struct error *err);

/* Sets `*listener` to the notification descriptor, which the caller owns, or to -1. */
MUST_USE int seccomp_filter_load(const struct seccomp_filter *filter, int *listener,
                                 struct error *err);
