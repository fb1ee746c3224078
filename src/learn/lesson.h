/* What a run has taught: the entries that a profile lacks, and what to tell the user. */
#pragma once

#include "base/subnet.h"
#include "profile/profile.h"

/* Something that the command did, and that the profile does not yet allow. */
struct finding {
    const char *verb; /* "read" */
    const char *subject;
    const char *obstacle; /* why no entry allows it; NULL if one does */
};

struct lesson {
    struct arena *arena;
    const char *home;
    subnet_list host_addresses;
    const struct profile *given; /* expanded; empty for a new profile */
    bool from_failures;          /* of a job, which stopped at the first that mattered */
    struct profile additions;
    VECTOR(struct finding) findings;
    string_list notes;
};

/* Adds to a list of `additions`, or sets a value. `text` is literal, and valid for the key. */
void lesson_add(struct lesson *lesson, const char *key, const char *text);

void lesson_find(struct lesson *lesson, const char *verb, const char *subject,
                 const char *obstacle);
/* Notes may repeat, and come in no order. */
#define lesson_note(lesson, ...) \
    VECTOR_PUSH((lesson)->arena, &(lesson)->notes, text_format((lesson)->arena, __VA_ARGS__))

/* Adds the group that allows the system call, or finds that there is none. */
void lesson_need_call(struct lesson *lesson, const char *name);
