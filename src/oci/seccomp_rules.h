/* A linux.seccomp object, as the rules that a filter is compiled from. */
#pragma once

#include <seccomp.h>

#include "format/json_reader.h"

enum {
    SYSCALL_ARGUMENTS = 6,
    SECCOMP_RULE_LIMIT = 4096,     /* the kernel takes no more instructions than that */
    SECCOMP_CONDITION_LIMIT = 512, /* libseccomp takes more than linear time for them */
};

/* What to do with one call, if all the conditions hold. */
struct seccomp_rule {
    const struct json *name;
    int call;
    uint32_t action;
    const struct scmp_arg_cmp *conditions;
    unsigned condition_count;
};
typedef VECTOR(struct seccomp_rule) seccomp_rule_list;

struct seccomp_rules {
    uint32_t default_action;
    VECTOR(uint32_t) architectures; /* the native one, then the others that can run here */
    seccomp_rule_list known;        /* `call` is libseccomp's number */
    seccomp_rule_list recent;       /* libseccomp lacks these; `call` is the kernel's number */
    int newest_call;                /* the highest number that is named */
    size_t conditions;              /* in all rules together */
    unsigned flags;                 /* for seccomp(2) */
    const char *listener_path;      /* NULL unless a rule notifies */
    const char *listener_metadata;
    bool fakes_success;                /* an action is SCMP_ACT_ERRNO with 0 */
    const struct json *unknown_denial; /* the first name that is allowed for being left out */
};

/* A name that nobody knows is left out. */
void seccomp_rules_read(struct json_reader *reader, const struct json *object,
                        struct seccomp_rules *rules);

/*
 * libseccomp drops a denial by argument beside a plain allow of its call. Returns a second
 * linux.seccomp object with those denials, or NULL if there are none. `object` has been read.
 */
const struct json *seccomp_dropped_denials(struct arena *arena, const struct json *object);

/* Whether the action of this name lets a call run. */
bool seccomp_action_allows(const struct json *action);

/* A copy of an item of `syscalls`, for this one call. */
struct json *seccomp_rule_for(struct arena *arena, const struct json *rule, const char *call);

/* Whether an item of a rule's `args` is true of the argument. */
bool seccomp_condition_holds(const struct json *condition, uint64_t argument);
