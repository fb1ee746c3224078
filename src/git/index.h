/*
 * The gitlinks in a git index (gitformat-index(5)). git runs itself in the folder of each, whether
 * or not .gitmodules names it.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Reads a file that lies beside the index. A missing one fails with the code ENOENT. */
typedef int git_file_reader(void *context, const char *name, size_t limit, struct buffer *content,
                            struct error *err);

/*
 * The paths are relative to the top of the checkout, and cannot lead out of it. A repository
 * without an index has none.
 */
MUST_USE int git_index_gitlinks(struct arena *arena, size_t id_size, git_file_reader *read,
                                void *context, string_list *paths, struct error *err);
