/*
 * The restrictions that OCI has no field for. They travel as JSON text in one annotation, or in a
 * file that sandlock-init reads. An image can forge an annotation, so none of this opens anything.
 */
#pragma once

#include "format/json_reader.h"
#include "profile/network_rule.h"

#define CONFINEMENT_ANNOTATION "io.sandlock.confinement"

/* The versions of Landlock from which it holds each of these. */
enum {
    LANDLOCK_ABI_FILES = 2,
    LANDLOCK_ABI_TRUNCATE = 3,
    LANDLOCK_ABI_TCP = 4,
    LANDLOCK_ABI_IOCTL = 5,
    LANDLOCK_ABI_SIGNALS = 6, /* and abstract sockets */
    LANDLOCK_ABI_SOCKETS = 9, /* from here on, `sockets` are the only ones within reach */
};

/* Empty files, named by their numbers, that may be read whatever is later written to them. */
#define SPARES_FOLDER "/dev/.spares"
enum {
    SPARE_FILES = 8
};

/* One Landlock layer. Paths are the container's; one that is missing grants nothing. */
struct file_rules {
    string_list read;  /* read and execute */
    string_list write; /* and change */
    /*
     * Paths in `read` trees that stay closed whatever the host puts there later. Landlock can only
     * allow, so the folders above each are granted entry by entry.
     */
    string_list except;
    bool has_spares; /* which are made when the rules are applied */
    /* Sockets from outside that may be reached: each of these, or each directly in it. */
    string_list sockets;
    /*
     * No namespace is behind these rules. Only what they grant can be listed, no link on the way to
     * a path is followed, and TCP, abstract sockets and signals are closed as far as Landlock can.
     */
    bool alone;
    port_ranges ports; /* of TCP, which are left open all the same */
    /* Nothing else holds some of these rules, so an older Landlock, or none, is an error. */
    int least_abi;
};

/* What no update of linux.resources may exceed. 0 is no ceiling. */
struct ceilings {
    uint64_t memory; /* in bytes, swap included */
    uint64_t cpu_percent;
    uint64_t tasks;
};

/* `value` may be 0 too. */
void ceiling_lower(uint64_t *ceiling, uint64_t value);

/* What is made to repeat. The init traces the program for it. */
struct determinism {
    bool sets_clock, seeds_randomness, sorts_folders;
    int64_t time_start; /* in nanoseconds since 1970 */
    uint64_t random_seed;
};

static inline bool determinism_is_wanted(const struct determinism *determinism)
{
    return determinism->sets_clock || determinism->seeds_randomness || determinism->sorts_folders;
}

struct confinement {
    VECTOR(struct file_rules) file_rules; /* a path must pass each */
    /* linux.seccomp objects, stacked on the config's own filter. */
    VECTOR(const struct json *) filters;
    /*
     * Each bind mount's source and destination was checked as written. A link on the way to either
     * was put there since and is an error; a link at the end is itself what is meant.
     */
    bool exact_mounts;
    bool no_huge_pages, no_randomize_memory;
    string_list cpus;   /* core numbers to pin to, in decimal; empty for no change */
    bool init;          /* the program runs below a reaping pid 1, which watches these: */
    uint64_t processes; /* at one time, threads and the init aside; 0 for no limit */
    uint64_t memory;    /* in bytes; 0 where there is no limit or a cgroup holds it */
    /* The tmpfs mounts that are the container's alone, whose files count as `memory`. */
    string_list memory_folders;
    bool memory_sockets; /* so is its network namespace, all of whose sockets count */
    struct determinism determinism;
    struct ceilings ceilings;
    /* Names of variables that `exec` has as the first process does, or lacks as it does. */
    string_list fixed_variables;
    /* Of a converted bundle: the only account that may run it, and its uid as uid_map shows it. */
    const char *account;
    uint64_t account_uid;
};

void confinement_read(struct json_reader *reader, const struct json *document,
                      struct confinement *confinement);
/* Reads it from `annotations`, which may be NULL. Returns whether there is one, or -1. */
MUST_USE int confinement_from_annotations(struct arena *arena, const struct json *annotations,
                                          struct confinement *confinement, struct error *err);
struct json *confinement_to_json(struct arena *arena, const struct confinement *confinement);
/* Makes `confinement` hold all that `more` does as well. False if no core is left. */
MUST_USE bool confinement_add(struct arena *arena, struct confinement *confinement,
                              const struct confinement *more);
