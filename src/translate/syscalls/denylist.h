/* A linux.seccomp object that allows all but what is added. `calls` are names between spaces. */
#pragma once

#include <sched.h>

#include "translate/translation.h"

#define SYSV_IPC_CALLS                                                                        \
    "ipc msgctl msgget msgrcv msgsnd semctl semget semop semtimedop semtimedop_time64 shmat " \
    "shmctl shmdt shmget"

enum {
    SOCKET_TYPE_MASK = 0xf,
    NAMESPACE_FLAGS = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                      CLONE_NEWPID | CLONE_NEWNET,
};

struct denylist {
    struct translation *t;
    struct json *json;
    struct map denied; /* outright */
};

struct denylist denylist_new(struct translation *t);

void denylist_add(struct denylist *list, const char *calls, int error);

/* A denial that conditions will narrow. NULL if each of the calls is denied outright already. */
struct json *denylist_rule(struct denylist *list, const char *calls, int error);

/* These add a condition on the argument `index` to `rule`, unless that is NULL. */
struct json *denylist_where(struct denylist *list, struct json *rule, unsigned index,
                            const char *comparison, uint64_t value);
void denylist_where_masked(struct denylist *list, struct json *rule, unsigned index, uint64_t mask,
                           uint64_t value);

/* What namespaces would keep from a job, as far as Landlock at this ABI does not. */
MUST_USE int denylist_add_landlock_gaps(struct denylist *list);

/* Writes our denials into the engine's linux.seccomp, the only filter that a stock `exec` gets. */
void denylist_merge_into_engines(struct denylist *ours, struct json *theirs);
