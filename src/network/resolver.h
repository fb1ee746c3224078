/*
 * A job's resolver, on the job's own loopback. Where the rules allow DNS it asks the host's
 * resolvers, wherever those are. Otherwise it knows no name, and notes which were asked for.
 */
#pragma once

#include <pthread.h>

#include "base/subnet.h"
#include "network/sandbox.h"

struct resolver_file {
    subnet_list nameservers;
    struct buffer other_lines;
};

/* A file that cannot be read counts as empty, as it does for the C library. */
struct resolver_file resolver_file_read(struct arena *arena, const char *path);

struct resolver {
    bool forwards;
    int datagrams, streams;
    pthread_mutex_t lock; /* guards the members below */
    struct arena arena;
    string_list refused;
};

/* Returns the text of a resolv.conf that names it, or NULL. */
MUST_USE const char *resolver_start(struct arena *arena, struct resolver *resolver,
                                    const struct sandbox *sandbox, const struct resolver_file *host,
                                    struct error *err);
