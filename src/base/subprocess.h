/* Running another program to its end. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct subprocess {
    const char *program; /* a path, or a name to look for in PATH */
    const char *const *args;
    const char *const *env; /* NULL for this process's */
    const char *input;      /* NULL for none */
    const char *folder;     /* where it starts; NULL for here */
    int timeout;            /* in seconds, after which its process group is killed; 0 for none */
    bool is_own_helper;     /* if it fails, what it printed is the whole error */
    bool may_exit_1;        /* as diff does where it finds a difference */
    struct buffer *output;  /* unless NULL, gets what it printed, in `arena` */
    struct arena *arena;
};

/*
 * It gets none of our descriptors, but that a helper of ours inherits the caller's, one of which
 * may hold a secret for it. If it fails, the error holds the end of its output.
 */
MUST_USE int subprocess_run(const struct subprocess *subprocess, struct error *err);
