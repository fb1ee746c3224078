#include "network/cover.h"

#include <fcntl.h>
#include <sched.h>

#include "base/path.h"
#include "linux/in_root.h"
#include "linux/mount_tree.h"

#define COVER_FILE "content"

struct cover_order {
    struct arena *arena;
    const struct sandbox *sandbox;
    const char *root, *path;
    struct cover *cover;
};

/* A tmpfs for each file, as two containers may run from one bundle. */
static int make_content(struct cover_order *order, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs", .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};
    AUTO_CLOSE int tmpfs = mount_tree_create(order->arena, &recipe, err);
    if (tmpfs < 0)
        return -1;
    order->cover->content = openat(tmpfs, COVER_FILE, O_CREAT | O_WRONLY | O_CLOEXEC, 0644);
    AUTO_CLOSE int file = openat(tmpfs, COVER_FILE, O_PATH | O_CLOEXEC);
    /* Before Linux 6.15, only an attached mount can be cloned. */
    if (file < 0 || move_mount(tmpfs, "", AT_FDCWD, MOUNT_STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "make a file in a tmpfs");
    AUTO_CLOSE int tree = mount_tree_clone(file, false);
    if (tree < 0 || mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "bind a file");
    return take_fd(&tree);
}

static int open_covered(struct cover_order *order, int point, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "it is no regular file");
    order->cover->covered = open(path_of_descriptor(order->arena, point), O_RDONLY | O_CLOEXEC);
    return order->cover->covered < 0 ? error_errno(err, "open it") : 0;
}

static int mount_cover(void *context, struct error *err)
{
    struct cover_order *order = context;
    if (unshare(CLONE_FS) < 0 || setns(order->sandbox->member, CLONE_NEWNS) < 0)
        return error_errno(err, "enter the container's mount namespace");
    AUTO_CLOSE int root = open(order->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int point = root < 0 ? -1 : in_root_open(root, order->path, LINKS_REFUSED);
    if (point < 0)
        return error_errno(err, "find it in %s", order->root);
    if (open_covered(order, point, err) < 0)
        return -1;
    AUTO_CLOSE int tree = make_content(order, err);
    if (tree < 0)
        return -1;
    return mount_tree_attach(tree, point) < 0 ? error_errno(err, "mount on it") : 0;
}

int cover_mount(struct arena *arena, const struct sandbox *sandbox, const char *root,
                const char *path, struct cover *cover, struct error *err)
{
    root = root ? path_absolute(arena, sandbox->bundle, root)
                : text_format(arena, "/proc/%d/cwd", sandbox->pid);
    struct cover_order order = {arena, sandbox, root, path, cover};
    if (sandbox_visit(sandbox, mount_cover, &order, err) < 0)
        return error_context(err, "replace the container's %s", path);
    return 0;
}

/* In one write, and never through an empty file, as the container may be reading. */
int cover_write(const struct cover *cover, const char *text, struct error *err)
{
    ssize_t length = (ssize_t)strlen(text);
    if (pwrite(cover->content, text, (size_t)length, 0) != length ||
        ftruncate(cover->content, length) < 0)
        return error_errno(err, "write a file for the container");
    return 0;
}
