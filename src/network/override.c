#include "network/override.h"

#include <fcntl.h>
#include <sched.h>

#include "base/path.h"
#include "linux/in_root.h"
#include "linux/mount_tree.h"

#define CONTENT_FILE "content"

struct override_request {
    struct arena *arena;
    const struct sandbox *sandbox;
    const char *root, *path;
    struct override *override;
};

/* A tmpfs for each file, as two containers may run from one bundle. */
static int make_content(struct override_request *request, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs", .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};
    AUTO_CLOSE int tmpfs = mount_tree_create(request->arena, &recipe, err);
    if (tmpfs < 0)
        return -1;
    request->override->content = openat(tmpfs, CONTENT_FILE, O_CREAT | O_WRONLY | O_CLOEXEC, 0644);
    AUTO_CLOSE int file = openat(tmpfs, CONTENT_FILE, O_PATH | O_CLOEXEC);
    /* Before Linux 6.15, only an attached mount can be cloned. */
    if (file < 0 || move_mount(tmpfs, "", AT_FDCWD, MOUNT_STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "make a file in a tmpfs");
    AUTO_CLOSE int tree = mount_tree_clone(file, false);
    if (tree < 0 || mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "bind a file");
    return take_fd(&tree);
}

static int open_original(struct override_request *request, int point, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "it is no regular file");
    request->override->original =
        open(path_of_descriptor(request->arena, point), O_RDONLY | O_CLOEXEC);
    return request->override->original < 0 ? error_errno(err, "open it") : 0;
}

static int mount_override(void *context, struct error *err)
{
    struct override_request *request = context;
    if (unshare(CLONE_FS) < 0 || setns(request->sandbox->member, CLONE_NEWNS) < 0)
        return error_errno(err, "enter the container's mount namespace");
    AUTO_CLOSE int root = open(request->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int point = root < 0 ? -1 : in_root_open(root, request->path, LINKS_REFUSED);
    if (point < 0)
        return error_errno(err, "find it in %s", request->root);
    if (open_original(request, point, err) < 0)
        return -1;
    AUTO_CLOSE int tree = make_content(request, err);
    if (tree < 0)
        return -1;
    return mount_tree_attach(tree, point) < 0 ? error_errno(err, "mount on it") : 0;
}

int override_mount(struct arena *arena, const struct sandbox *sandbox, const char *root,
                   const char *path, struct override *override, struct error *err)
{
    root = root ? path_absolute(arena, sandbox->bundle, root)
                : text_format(arena, "/proc/%d/cwd", sandbox->pid);
    struct override_request request = {arena, sandbox, root, path, override};
    if (sandbox_run(sandbox, mount_override, &request, err) < 0)
        return error_context(err, "replace the container's %s", path);
    return 0;
}

/* In one write, and never through an empty file, as the container may be reading. */
int override_write(const struct override *override, const char *text, struct error *err)
{
    ssize_t length = (ssize_t)strlen(text);
    if (pwrite(override->content, text, (size_t)length, 0) != length ||
        ftruncate(override->content, length) < 0)
        return error_errno(err, "write a file for the container");
    return 0;
}
