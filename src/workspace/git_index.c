/* `git status` rewrites the index with fresh times, which is no change that a commit could undo. */
#include <inttypes.h>

#include "base/path.h"
#include "git/index.h"
#include "workspace/internal.h"
#include "workspace/node.h"

static int read_from_host(const void *workspace, struct arena *arena, const char *path,
                          size_t limit, struct buffer *content, struct error *err)
{
    AUTO_CLOSE int folder = node_open_parent(((const struct workspace *)workspace)->lower, path);
    return file_read_regular(arena, folder, path_name(path), limit, content, err);
}

/* "DIGEST PATH", or NULL. */
static const char *describe(const struct workspace *workspace, const char *path)
{
    static const size_t id_sizes[] = {20, 32};
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(id_sizes); i++) {
        struct git_index index = {.in_detail = true};
        struct error unread;
        if (git_index_read(&arena, path_parent(&arena, path), id_sizes[i], read_from_host,
                           workspace, &index, &unread) == 0 &&
            index.digest)
            return text_format(workspace->arena, "%" PRIx64 " %s", index.digest, path);
    }
    return NULL;
}

void git_indexes_note(struct workspace *workspace, const string_list *host_paths)
{
    VECTOR_FOREACH (path, host_paths) {
        const char *entry = describe(
            workspace, path_join(workspace->arena, "/", path_below(*path, workspace->workdir)));
        if (entry)
            VECTOR_PUSH(workspace->arena, &workspace->git_indexes, entry);
    }
}

bool git_index_is_only_refreshed(const struct workspace *workspace, const char *path)
{
    const char *entry = workspace->git_indexes.count && text_equal(path_name(path), "index")
                            ? describe(workspace, path)
                            : NULL;
    return entry && string_list_has(&workspace->git_indexes, entry);
}
