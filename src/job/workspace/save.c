/*
 * An overlay's layers mean something only on top of the folder as it was, and a commit changes that
 * folder. So the changes are first saved as plain files, which people can review too.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/map.h"
#include "base/path.h"
#include "base/tree.h"
#include "job/workspace/internal.h"
#include "job/workspace/node.h"

#define DRAFT MARK_SAVED ".draft"

struct saving {
    const struct workspace *workspace;
    int files;
    struct map first_names; /* changes, by identity */
};

/* A file of the upper layer can be linked to. One in a renamed folder is still the host's. */
static int open_content(const struct workspace *workspace, const char *path)
{
    int node = node_open(workspace->upper, path);
    return node < 0 && errno == ENOENT ? node_open(workspace->merged, path) : node;
}

static int save_one(struct saving *saving, struct change *change)
{
    const char *name = path_name(change->path);
    AUTO_CLOSE int folder = node_open_parent(saving->files, change->path);
    if (folder < 0)
        return -1;
    if (S_ISDIR(change->after))
        return *name ? mkdirat(folder, name, 0700) : 0;

    const struct change *first =
        change->identity ? map_get(&saving->first_names, change->identity) : NULL;
    if (change->identity && !first)
        map_put(saving->workspace->arena, &saving->first_names, change->identity, change);
    AUTO_CLOSE int node = first ? node_open(saving->files, first->path)
                                : open_content(saving->workspace, change->path);
    return node < 0 ? -1 : node_link_or_copy(node, folder, name);
}

static int finish_folder(const struct saving *saving, const char *path)
{
    AUTO_CLOSE int from = node_open(saving->workspace->merged, path);
    AUTO_CLOSE int to = from < 0 ? -1 : node_open(saving->files, path);
    return to < 0 ? -1 : node_copy_metadata(from, to);
}

static int save_files(const struct workspace *workspace, const change_list *changes,
                      struct error *err)
{
    AUTO_CLOSE int files = mkdirat(workspace->data, SAVED_FILES, 0700) < 0
                               ? -1
                               : node_open(workspace->data, SAVED_FILES);
    if (files < 0)
        return error_errno(err, "make %s/" SAVED_FILES, workspace->data_path);

    struct saving saving = {.workspace = workspace, .files = files};
    VECTOR_FOREACH (change, changes)
        if (change->after && save_one(&saving, change) < 0)
            return error_errno(err, "save .%.200s", change->path);
    VECTOR_FOREACH (change, changes)
        if (S_ISDIR(change->after) && finish_folder(&saving, change->path) < 0)
            return error_errno(err, "save .%.200s", change->path);
    return 0;
}

int save_changes(struct workspace *workspace, const change_list *changes, struct error *err)
{
    int folder = workspace->folder;
    struct buffer list = changes_encode(workspace->arena, changes);
    if (save_files(workspace, changes, err) < 0 ||
        file_replace(folder, DRAFT, 0600, list.data, list.length, err) < 0)
        return -1;
    if (syncfs(workspace->data) < 0 || syncfs(folder) < 0 ||
        renameat(folder, DRAFT, folder, MARK_SAVED) < 0 || fsync(folder) < 0)
        return error_errno(err, "write %s to the disk", workspace->path);

    close_fd(&workspace->merged);
    close_fd(&workspace->upper);
    if (tree_remove(workspace->data, UPPER_LAYER, err) < 0)
        return -1;
    return tree_remove(workspace->data, OVERLAY_SCRATCH, err);
}

int load_changes(const struct workspace *workspace, change_list *changes, struct error *err)
{
    struct buffer list;
    if (file_read(workspace->arena, workspace->folder, MARK_SAVED, SIZE_MAX, &list, err) < 0)
        return -1;
    return changes_decode(workspace->arena, &list, changes, err);
}
