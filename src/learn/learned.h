/* The entries that a profile lacks for a run, and what to tell the user. */
#pragma once

#include "base/subnet.h"
#include "profile/profile.h"

/* Something that the command did, and that the profile does not yet allow. */
struct finding {
    const char *verb; /* "read" */
    const char *subject;
    const char *obstacle; /* why no entry allows it; NULL if one does */
};

struct learned {
    struct arena *arena;
    const char *home;
    subnet_list host_addresses;
    const struct profile *given; /* expanded; empty for a new profile */
    bool from_failures;          /* learned from the failed calls of a job, by --explain */
    struct profile additions;
    VECTOR(struct finding) findings;
    string_list notes;
};

/* Adds to a list of `additions`, or sets a value. `text` is literal, and valid for the key. */
void learned_add(struct learned *learned, const char *key, const char *text);

void learned_report(struct learned *learned, const char *verb, const char *subject,
                    const char *obstacle);
/* Notes may repeat, and come in no order. */
#define learned_note(learned, ...) \
    VECTOR_PUSH((learned)->arena, &(learned)->notes, text_format((learned)->arena, __VA_ARGS__))

/* Adds the group that allows the system call, or a finding that there is none. */
void learned_need_call(struct learned *learned, const char *name);
