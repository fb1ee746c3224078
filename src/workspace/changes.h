/* What a job did to its workdir, path by path. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "format/json.h"
#include "workspace/layers.h"

struct change {
    const char *path;     /* absolute, with the workdir as the root */
    mode_t before, after; /* its type on the host and for the job; 0 where it is absent */
    bool passed;       /* a folder that is on the way to changes, or whose entries came and went */
    const char *stamp; /* of what the host must still have there */
    /* These are not saved. */
    bool left; /* out of this commit or patch */
    struct source source;
    const char *identity; /* the same for all names of a file that has several */
};
/* Each folder comes before what is in it, and is there if anything in it is. */
typedef VECTOR(struct change) change_list;

struct buffer changes_encode(struct arena *arena, const change_list *changes);
/* The changes point into `text`. */
MUST_USE int changes_decode(struct arena *arena, const struct buffer *text, change_list *changes,
                            struct error *err);

/* The rest leave out folders that are only passed. */

bool changes_are_empty(const change_list *changes);
/* "modified src/main.c", safe for a terminal. `folds` gives .git and dependencies a line each. */
string_list changes_describe(struct arena *arena, const change_list *changes, bool folds);
struct json *changes_to_json(struct arena *arena, const change_list *changes);
