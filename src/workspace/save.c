/*
 * An overlay's layers mean something only on top of the folder as it was, and a commit changes that
 * folder. So the changes are first saved as plain files, which people can review too.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/map.h"
#include "base/path.h"
#include "base/tree.h"
#include "linux/channel.h"
#include "workspace/internal.h"
#include "workspace/node.h"
#include "workspace/stamp.h"

#define DRAFT MARK_SAVED ".draft"

enum {
    MANY_CHANGES = 100
};

struct saving {
    const struct workspace *workspace;
    int files;
    struct reused_parent parent;
    struct map first_names; /* changes, by identity */
};

/* What is in a folder that the job renamed is still the host's, which may just have changed it. */
static int open_source(const struct saving *saving, struct change *change, int *node,
                       struct stat *status)
{
    if (layers_find(saving->workspace, change->source, node, status) < 0)
        return -1;
    if ((status->st_mode & S_IFMT) != change->after) {
        close_fd(node);
        change->stamp = STAMP_CONFLICT;
    }
    return 0;
}

static void close_saving(struct saving *saving)
{
    reused_parent_close(&saving->parent);
}

static int save_one(struct saving *saving, struct change *change)
{
    const char *name = path_name(change->path);
    int folder = node_reuse_parent(&saving->parent, saving->files, change->path);
    if (folder < 0)
        return -1;
    if (S_ISDIR(change->after))
        return *name ? mkdirat(folder, name, 0700) : 0;

    const struct change *first =
        change->identity ? map_get(&saving->first_names, change->identity) : NULL;
    AUTO_CLOSE int node = first ? node_open(saving->files, first->path) : -1;
    if (first)
        return node < 0 ? -1 : node_link(node, folder, name);
    struct stat status;
    if (open_source(saving, change, &node, &status) < 0)
        return -1;
    if (node < 0) {
        change->after = 0;
        return 0;
    }
    if (change->identity)
        map_put(saving->workspace->arena, &saving->first_names, change->identity, change);
    return change->source.layer == LAYER_LOWER ? node_copy(node, folder, name)
                                               : node_link_or_copy(node, &status, folder, name);
}

static int finish_folder(const struct saving *saving, struct change *change)
{
    AUTO_CLOSE int from = -1;
    AUTO_CLOSE int to = node_open(saving->files, change->path);
    struct stat status;
    if (to < 0 || open_source(saving, change, &from, &status) < 0)
        return -1;
    return from < 0 ? 0 : node_copy_metadata(from, to);
}

static int save_files(const struct workspace *workspace, const change_list *changes,
                      struct error *err)
{
    AUTO_CLOSE int files = mkdirat(workspace->data, SAVED_FILES, 0700) < 0
                               ? -1
                               : node_open(workspace->data, SAVED_FILES);
    if (files < 0)
        return error_errno(err, "make %s/" SAVED_FILES, workspace->data_path);

    __attribute__((cleanup(close_saving))) struct saving saving = {.workspace = workspace,
                                                                   .files = files};
    VECTOR_FOREACH (change, changes)
        if (change->after && save_one(&saving, change) < 0)
            return error_errno(err, "save .%.200s", change->path);
    VECTOR_FOREACH (change, changes)
        if (S_ISDIR(change->after) && finish_folder(&saving, change) < 0)
            return error_errno(err, "save .%.200s", change->path);
    return 0;
}

int save_list(const struct workspace *workspace, const change_list *changes, struct error *err)
{
    int folder = workspace->folder;
    struct buffer list = changes_encode(workspace->arena, changes);
    if (file_replace(folder, DRAFT, 0600, list.data, list.length, err) < 0)
        return -1;
    if (syncfs(workspace->data) < 0 || syncfs(folder) < 0 ||
        renameat(folder, DRAFT, folder, MARK_SAVED) < 0 || fsync(folder) < 0)
        return error_errno(err, "write %s to the disk", workspace->path);
    return 0;
}

/* Has the disk write what the job wrote while we link it. The later sync reports any failure. */
static struct child start_writing(const struct workspace *workspace, const change_list *changes)
{
    struct child child = {0};
    struct error unstarted;
    if (changes->count >= MANY_CHANGES && child_fork(&child, "a sync", NULL, &unstarted) == 0) {
        /* Each open file hears of a failure once, so this has one of its own. */
        syncfs(openat(workspace->data, ".", O_RDONLY | O_CLOEXEC));
        _exit(0);
    }
    return child;
}

int save_changes(struct workspace *workspace, const change_list *changes, struct error *err)
{
    struct child writer = start_writing(workspace, changes);
    int saved = save_files(workspace, changes, err);
    child_finish(&writer);
    if (saved < 0 || save_list(workspace, changes, err) < 0)
        return -1;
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
