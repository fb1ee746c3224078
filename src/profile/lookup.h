/* Finding a profile's file. */
#pragma once

#include "profile/owner.h"
#include "profile/profile.h"

enum profile_trust {
    PROFILE_CHOSEN,       /* by the user: "-" for standard input, a path, or a name */
    PROFILE_BY_NAME,      /* nothing but a name, so it may come from an image */
    PROFILE_TRUSTED_PATH, /* an absolute path, which is checked as a name's file is */
};

struct profile_file {
    const char *name; /* for messages */
    const char *path; /* absolute; NULL for standard input */
    bool is_trusted;  /* nobody but the account and root could change it */
    bool is_ready;
    struct buffer text; /* if it has been read already */
};

/* Whether it holds a slash or ends in .toml. */
bool profile_argument_is_path(const char *argument);

/* Returns the open file. With `at_once` it does not wait, as it would for a pipe. */
MUST_USE int profile_open(struct arena *arena, const char *argument, enum profile_trust trust,
                          bool at_once, const struct profile_owner *owner,
                          struct profile_file *file, struct error *err);

/* Where names are looked up, in order, whether or not the folders exist. */
string_list profile_folders(struct arena *arena, const struct profile_owner *owner);

/* The file that a name stands for, or NULL. */
MUST_USE const char *profile_find(struct arena *arena, const char *name,
                                  const struct profile_owner *owner, struct error *err);

/* The names in all the folders, sorted. */
MUST_USE int profile_list_names(struct arena *arena, const struct profile_owner *owner,
                                string_list *names, struct error *err);
