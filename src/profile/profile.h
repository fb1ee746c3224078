/* What a profile says, key by key, with the place where each value was written. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* All zero for a value that was not given. */
struct origin {
    const char *file; /* NULL on the command line */
    unsigned line, column;
    const char *key;   /* "filesystem.read", or "--fs-read" */
    const char *chain; /* "a.toml > b.toml", if the file was reached through `extends` */
    bool is_ready;     /* the file is one of those that are installed with us */
};

/* "FILE:LINE:COLUMN: KEY", or "FLAG". */
const char *origin_text(struct arena *arena, const struct origin *origin);
/* Puts that in front of the error, unless `origin` is NULL. Returns -1. */
int origin_blame(const struct origin *origin, struct error *err);

struct profile_text {
    const char *value; /* NULL if not given */
    bool uses_home;    /* set by expansion */
    struct origin origin;
};
typedef VECTOR(struct profile_text) profile_texts;
bool profile_texts_have(const profile_texts *list, const char *value);

/* Given if `origin.key` is set. */
struct profile_number {
    uint64_t value;
    struct origin origin;
};

struct profile_switch {
    bool value;
    struct origin origin;
};

/* Given, even if empty, if `origin.key` is set. */
struct profile_numbers {
    VECTOR(uint64_t) values;
    struct origin origin;
};

struct profile_mount {
    struct profile_text inside, host;
    bool writable;
};
typedef VECTOR(struct profile_mount) profile_mounts;

struct profile {
    const char *file;  /* the last that the user named, absolute; NULL for standard input or none */
    string_list files; /* all that it was composed of, absolute */
    string_list order; /* the same, as origins name them, in the order in which they were added */
    profile_texts extends; /* empty once it is composed */
    struct {
        struct profile_text workdir, fs_storage, http_ca, http_key, http_ca_out;
        profile_texts http_inject_ca;
    } config;
    struct {
        struct profile_number random_seed;
        struct profile_text time_start;
        struct profile_switch deterministic_dirs, no_randomize_memory;
    } determinism;
    struct {
        struct profile_text exec, cwd;
        profile_texts args;
        profile_texts env;      /* NAME=VALUE; of two with one name, the later holds */
        profile_texts pass_env; /* names, or prefixes with a star after them */
        struct profile_number uid, gid;
        struct profile_switch clean_env, no_coredump, no_huge_pages, no_supervisor;
    } program;
    struct {
        profile_texts read, read_if_present, write, cache, overlay, write_through, deny;
        profile_mounts mount;
        struct profile_text home, repository, chroot, on_exit, on_error;
    } filesystem;
    struct {
        profile_texts allow, deny, allow_bind, deny_bind;
        struct origin allow_list;   /* `allow = []` says that nothing may be reached */
        bool allows_all_but_denied; /* a file has `deny` and no `allow`; flags do not count */
        struct profile_switch port_remap;
    } network;
    struct {
        struct profile_numbers ports;
        profile_texts allow, deny;
    } http;
    struct {
        profile_texts from, auth; /* of all the tables, in profile/credential.h's form */
    } credentials;
    struct {
        profile_texts extra_allow, extra_deny;
    } syscalls;
    struct {
        struct profile_number memory, processes, open_files, cpu, num_cpus, disk;
        struct profile_numbers gpu_devices, cpu_cores;
    } limits;
};

/* Whether filesystem.home is "private", and so not a path. */
bool profile_home_is_private(const struct profile *profile);

/* Whether one value comes from a later file than the other. A flag comes after every file. */
bool profile_comes_later(const struct profile *profile, const struct origin *one,
                         const struct origin *other);
