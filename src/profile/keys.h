/* The keys of a profile: one table for the reader, the flags, expansion and the schema's test. */
#pragma once

#include "profile/profile.h"

/* Each with the type of its field in struct profile. */
enum profile_type {
    PROFILE_SWITCH,      /* struct profile_switch */
    PROFILE_NUMBER,      /* struct profile_number */
    PROFILE_SIZE,        /* struct profile_number, in bytes */
    PROFILE_NUMBERS,     /* struct profile_numbers */
    PROFILE_PATH,        /* struct profile_text */
    PROFILE_CHOICE,      /* struct profile_text: one of the words of its flag's argument */
    PROFILE_TIME,        /* struct profile_text */
    PROFILE_TEXTS,       /* profile_texts */
    PROFILE_PATHS,       /* profile_texts */
    PROFILE_PORTS,       /* profile_texts */
    PROFILE_ENVIRONMENT, /* profile_texts */
    PROFILE_SOURCES,     /* profile_texts */
    PROFILE_MOUNTS,      /* profile_mounts */
};

/* A key as the command line spells it. */
struct profile_flag {
    const char *name;     /* "fs-read" */
    char letter;          /* or 0 */
    const char *argument; /* "PATH"; NULL for a boolean */
    const char *help;
};

struct profile_key {
    const char *name; /* "filesystem.read" */
    size_t offset;    /* of its field */
    enum profile_type type;
    bool empty_means_all;
    bool false_counts;        /* the switch is not off by default */
    uint64_t min, max;        /* of numbers */
    const char *old_name;     /* from before there were sections, where that differs */
    const char *needs;        /* a key that must be given with this one */
    struct profile_flag flag; /* without a name if it has none */
};

/* The keys of a section are next to each other. A row without a name ends the table. */
extern const struct profile_key profile_keys[];
extern const size_t profile_key_count;

#define PROFILE_KEY_FOREACH(key) \
    for (const struct profile_key *key = profile_keys; key->name; key++)

/* NULL if there is no such key. */
const struct profile_key *profile_key_find(const char *name);

/* "read" for filesystem.read. */
const char *profile_key_short_name(const struct profile_key *key);
/* "filesystem" for filesystem.read, and "" for a key outside the sections. */
const char *profile_key_section(struct arena *arena, const struct profile_key *key);
/* Whether it stands in each table [credentials.NAME], and not in a section. */
bool profile_key_is_of_credential(const struct profile_key *key);
/* Whether it is written between brackets. */
bool profile_key_is_list(const struct profile_key *key);

static inline void *profile_field(struct profile *profile, const struct profile_key *key)
{
    return (char *)profile + key->offset;
}

/*
 * Where `key` ("network.allow") was given a value that asks for something. NULL if it is absent,
 * false or an empty list; but an empty limits.gpu_devices asks for every GPU, and a false
 * program.clean_env for every variable.
 */
const struct origin *profile_key_origin(const struct profile *profile, const char *key);
const struct origin *profile_row_origin(const struct profile *profile,
                                        const struct profile_key *key);
