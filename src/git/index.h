/*
 * A git index (gitformat-index(5)). git runs itself in the folder of each gitlink, whether or not
 * .gitmodules names it.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A missing file fails with the code ENOENT. */
typedef int git_file_reader(const void *context, struct arena *arena, const char *path,
                            size_t limit, struct buffer *content, struct error *err);

/* Sorted paths from the top of the checkout, which cannot lead out of it. */
struct git_index {
    string_list gitlinks;
    string_list folders; /* that hold tracked files at any depth, but for the top itself */

    bool in_detail;    /* set by the caller, to have these two filled in: */
    string_list files; /* that git compares with the checkout, in the index's order */
    uint64_t digest; /* of all but the times and sizes that `git status` refreshes; 0 if unknown */
};

/* A repository without an index has no paths. */
MUST_USE int git_index_read(struct arena *arena, const char *folder, size_t id_size,
                            git_file_reader *read, const void *context, struct git_index *paths,
                            struct error *err);
