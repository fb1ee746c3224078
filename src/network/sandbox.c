#include "network/sandbox.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json_reader.h"
#include "base/json_text.h"
#include "base/path.h"
#include "linux/in_root.h"
#include "linux/mount_tree.h"

#define OVERLAY_FILE "content"

int sandbox_read_state(struct arena *arena, struct sandbox *sandbox, struct error *err)
{
    struct buffer text;
    if (fd_read_all(arena, STDIN_FILENO, "the container's state", JSON_SIZE_LIMIT, &text, err) < 0)
        return -1;
    const struct json *state = json_parse(arena, "state", text.data, text.length, err);
    struct json_reader reader = {.arena = arena, .err = err, .failed = !state};
    sandbox->id = json_need_string(&reader, json_read_object(&reader, state, NULL), "id");
    sandbox->bundle = json_need_string(&reader, state, "bundle");
    sandbox->pid = (pid_t)json_read_int(&reader, state, "pid", 0, INT32_MAX, 0);
    return reader.failed ? -1 : 0;
}

int sandbox_open(struct arena *arena, struct sandbox *sandbox, pid_t member, struct error *err)
{
    struct stat theirs;
    struct stat ours;
    sandbox->member_pid = member;
    sandbox->member = pidfd_open(member, 0);
    if (sandbox->member < 0)
        return error_errno(err, "open the container's process %d", member);
    sandbox->network = open(text_format(arena, "/proc/%d/ns/net", member), O_RDONLY | O_CLOEXEC);
    if (sandbox->network < 0 || fstat(sandbox->network, &theirs) < 0 ||
        stat("/proc/self/ns/net", &ours) < 0)
        return error_errno(err, "open the container's network");
    if (theirs.st_ino == ours.st_ino)
        return error_set(err, "the container shares the host's network, which the rules would "
                              "bind too; give it a network of its own");
    return 0;
}

int sandbox_join_owner(const struct sandbox *sandbox, struct error *err)
{
    if (geteuid() != 0 && setns(sandbox->member, CLONE_NEWUSER) < 0)
        return error_errno(err, "join the container's user namespace");
    return 0;
}

struct visit {
    const struct sandbox *sandbox;
    sandbox_task *task;
    void *context;
    struct error *err;
    int result;
};

static void *run_visit(void *context)
{
    struct visit *visit = context;
    visit->result = setns(visit->sandbox->network, CLONE_NEWNET) < 0
                        ? error_errno(visit->err, "enter the container's network")
                        : visit->task(visit->context, visit->err);
    return NULL;
}

/* In a thread of its own, since an ordinary user cannot return to the host's network. */
int sandbox_visit(const struct sandbox *sandbox, sandbox_task *task, void *context,
                  struct error *err)
{
    struct visit visit = {sandbox, task, context, err, -1};
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run_visit, &visit);
    if (errno)
        return error_errno(err, "start a thread");
    pthread_join(thread, NULL);
    return visit.result;
}

struct socket_order {
    int family, type, made;
};

static int make_socket(void *context, struct error *err)
{
    struct socket_order *order = context;
    order->made = socket(order->family, order->type | SOCK_CLOEXEC, 0);
    return order->made < 0 ? error_errno(err, "open a socket") : 0;
}

int sandbox_socket(const struct sandbox *sandbox, int family, int type)
{
    struct socket_order order = {family, type, -1};
    struct error err;
    if (sandbox_visit(sandbox, make_socket, &order, &err) < 0)
        errno = err.code;
    return order.made;
}

struct overlay_order {
    struct arena *arena;
    const struct sandbox *sandbox;
    const char *root, *path;
    struct overlay *overlay;
};

/* A tmpfs for each file, as two containers may run from one bundle. */
static int make_content(struct overlay_order *order, struct error *err)
{
    const struct mount_recipe recipe = {
        .type = "tmpfs", .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};
    AUTO_CLOSE int tmpfs = mount_tree_create(order->arena, &recipe, err);
    if (tmpfs < 0)
        return -1;
    order->overlay->content = openat(tmpfs, OVERLAY_FILE, O_CREAT | O_WRONLY | O_CLOEXEC, 0644);
    AUTO_CLOSE int file = openat(tmpfs, OVERLAY_FILE, O_PATH | O_CLOEXEC);
    /* Before Linux 6.15, only an attached mount can be cloned. */
    if (file < 0 || move_mount(tmpfs, "", AT_FDCWD, MOUNT_STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "make a file in a tmpfs");
    AUTO_CLOSE int tree = mount_tree_clone(file, false);
    if (tree < 0 || mount_tree_change(tree, MOUNT_READ_ONLY, false) < 0)
        return error_errno(err, "bind a file");
    return take_fd(&tree);
}

static int open_covered(struct overlay_order *order, int point, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "it is no regular file");
    order->overlay->covered = open(path_of_descriptor(order->arena, point), O_RDONLY | O_CLOEXEC);
    return order->overlay->covered < 0 ? error_errno(err, "open it") : 0;
}

static int mount_overlay(void *context, struct error *err)
{
    struct overlay_order *order = context;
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

int sandbox_overlay(struct arena *arena, const struct sandbox *sandbox, const char *root,
                    const char *path, struct overlay *overlay, struct error *err)
{
    root = root ? path_absolute(arena, sandbox->bundle, root)
                : text_format(arena, "/proc/%d/cwd", sandbox->pid);
    struct overlay_order order = {arena, sandbox, root, path, overlay};
    if (sandbox_visit(sandbox, mount_overlay, &order, err) < 0)
        return error_context(err, "replace the container's %s", path);
    return 0;
}

/* In one write, and never through an empty file, as the container may be reading. */
int overlay_write(const struct overlay *overlay, const char *text, struct error *err)
{
    ssize_t length = (ssize_t)strlen(text);
    if (pwrite(overlay->content, text, (size_t)length, 0) != length ||
        ftruncate(overlay->content, length) < 0)
        return error_errno(err, "write a file for the container");
    return 0;
}

int thread_start(void *(*work)(void *context), void *context)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, work, context);
    if (errno)
        return -1;
    pthread_detach(thread);
    return 0;
}
