#include "base/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    DEPTH_LIMIT = 64 /* each level holds a descriptor */
};

/* The top of the tree being removed. Folders at DEPTH_LIMIT are moved here, for another round. */
struct top {
    int folder;
    unsigned depth; /* that we are below it */
};

static int hoist(const struct top *top, int dir, const char *name, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        renameat(dir, name, top->folder,
                 text_format(&arena, ".removed-%ju", (uintmax_t)status.st_ino)) < 0)
        return error_errno(err, "remove %s", name);
    return 0;
}

/* Tries rmdir before listing: an unreadable folder may be empty, and a mount point gives EBUSY. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static int remove_entry(struct top top, int dir, const char *name, struct error *err)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return error_errno(err, "remove %s", name);
    while (unlinkat(dir, name, AT_REMOVEDIR) < 0) {
        if (errno != ENOTEMPTY)
            return error_errno(err, "remove %s", name);
        /* Its owner may have taken away the right to list it. */
        if (faccessat(dir, name, R_OK | W_OK | X_OK, AT_EACCESS) < 0 &&
            fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
            return error_errno(err, "remove %s", name);
        if (top.depth == DEPTH_LIMIT)
            return hoist(&top, dir, name, err);

        AUTO_ARENA struct arena arena = {0};
        AUTO_CLOSE int folder = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0)
            return error_errno(err, "remove %s", name);
        folder_entries entries;
        if (folder_list(&arena, folder, ".", &entries, err) < 0)
            return error_context(err, "remove %s", name);
        if (!entries.count)
            return error_set(err, "remove %s: it holds files that cannot be listed", name);
        const struct top below = {top.depth ? top.folder : folder, top.depth + 1};
        VECTOR_FOREACH (entry, &entries)
            if (remove_entry(below, folder, entry->name, err) < 0)
                return -1;
    }
    return 0;
}

int tree_remove(int dir, const char *name, struct error *err)
{
    return remove_entry((struct top){.folder = -1}, dir, name, err);
}
