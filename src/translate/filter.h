/* A linux.seccomp object that allows all but what is added. `calls` are names between spaces. */
#pragma once

#include <sched.h>

#include "translate/translation.h"

enum {
    SOCKET_TYPE_MASK = 0xf,
    NAMESPACE_FLAGS = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                      CLONE_NEWPID | CLONE_NEWNET,
};

struct filter {
    struct translation *t;
    struct json *json;
    struct map denied; /* outright */
};

struct filter filter_new(struct translation *t);

void filter_deny(struct filter *filter, const char *calls, int error);

/* A denial that conditions will narrow. NULL if each of the calls is denied outright already. */
struct json *filter_rule(struct filter *filter, const char *calls, int error);

/* These add a condition on the argument `index` to `rule`, unless that is NULL. */
struct json *filter_where(struct filter *filter, struct json *rule, unsigned index,
                          const char *comparison, uint64_t value);
void filter_where_masked(struct filter *filter, struct json *rule, unsigned index, uint64_t mask,
                         uint64_t value);

/* What namespaces would keep from a job, as far as Landlock at this ABI does not. */
MUST_USE int filter_deny_what_landlock_leaves(struct filter *filter);

/* Writes our denials into the engine's linux.seccomp, the only filter that a stock `exec` gets. */
void filter_narrow_engines(struct filter *ours, struct json *theirs);
