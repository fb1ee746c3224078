#include "workspace/layers.h"

#include <fcntl.h>
#include <limits.h>

#include "base/path.h"
#include "workspace/node.h"

#define INDEX "../" OVERLAY_SCRATCH "/index" /* from the upper layer, which may be a tmpfs's */

enum {
    /* A name in the index is the host's file handle in hex, after a header and a UUID. */
    HANDLE_OFFSET = 2 * (5 + 16),
};

int layers_find(const struct workspace *workspace, struct source source, int *node,
                struct stat *status)
{
    if (source.layer != LAYER_INDEX)
        return node_find(source.layer == LAYER_UPPER ? workspace->upper : workspace->lower,
                         source.path, node, status);
    AUTO_CLOSE int index = openat(workspace->upper, INDEX, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return index < 0 ? -1 : node_find(index, source.path, node, status);
}

bool layers_is_whiteout(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

bool layers_is_copy(int node)
{
    return node_read_overlay_mark(node, "origin", NULL, 0) >= 0;
}

/* An empty value for a mark that is not there. */
static int read_mark(int folder, const char *mark, char value[PATH_MAX])
{
    ssize_t length = node_read_overlay_mark(folder, mark, value, PATH_MAX - 1);
    value[length < 0 ? 0 : length] = '\0';
    return length < 0 && errno != ENODATA ? -1 : 0;
}

int layers_shown_through(struct arena *arena, int folder, const char *name, const char *above,
                         const char **shown)
{
    *shown = NULL;
    char value[PATH_MAX];
    if (read_mark(folder, "opaque", value) < 0)
        return -1;
    if (text_equal(value, "y"))
        return 0;
    /* A renamed folder has its old path here, or only its old name if it kept its parent. */
    if (read_mark(folder, "redirect", value) < 0)
        return -1;
    if (*value == '/' || above)
        *shown = path_join(arena, *value == '/' ? "/" : above, *value ? value : name);
    return 0;
}

int layers_read_index(const struct workspace *workspace, struct map *index, struct error *err)
{
    folder_entries entries;
    if (folder_list(workspace->arena, workspace->upper, INDEX, &entries, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    VECTOR_FOREACH (entry, &entries)
        if (strlen(entry->name) > HANDLE_OFFSET && !S_ISDIR(entry->type))
            map_put(workspace->arena, index, entry->name + HANDLE_OFFSET, (void *)entry->name);
    return 0;
}

const char *layers_find_in_index(const struct map *index, int node)
{
    if (!index->count)
        return NULL;
    AUTO_ARENA struct arena arena = {0};
    struct file_handle *handle = arena_alloc(&arena, 1, sizeof(*handle) + MAX_HANDLE_SZ);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount;
    if (name_to_handle_at(node, "", handle, &mount, AT_EMPTY_PATH) < 0)
        return NULL;
    struct buffer hex = {0};
    for (unsigned i = 0; i < handle->handle_bytes; i++)
        buffer_add_text(&arena, &hex, text_format(&arena, "%02x", handle->f_handle[i]));
    return hex.data ? map_get(index, hex.data) : NULL;
}
