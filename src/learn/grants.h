/* From what was done to files to the `read` and `write` lists that allow it. */
#pragma once

#include "learn/grant_set.h"

/* What the caller's directory will be to a job. */
enum start {
    START_ABSENT,
    START_ON_THE_WAY, /* there, but a job starts in it only if program.cwd says so */
    START_GRANTED,
};

enum start grants_learn(struct learned *learned, const struct host_tree *tree,
                        const struct file_record *record, const struct folding *folding);

/* `path`, which is absolute, as the profile is to have it. */
const char *grants_spell(const struct learned *learned, const struct host_tree *tree,
                         const char *path);
