/* Where the root and the bind mounts come from: the host, the bundle's files, or the launcher. */
#include "rootfs/internal.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/path.h"
#include "linux/channel.h"
#include "rootfs/rootfs.h"

enum {
    MESSAGE_SOURCE /* asks with a mount's index, and answers with a descriptor */
};

static const struct oci_mount *mount_at(const struct rootfs *rootfs, long index)
{
    return &rootfs->request.filesystem->mounts.items[index];
}

static const char *source_as_written(const struct rootfs *rootfs, long index)
{
    return index == ROOT_SOURCE ? rootfs->request.filesystem->root
                                : mount_at(rootfs, index)->source;
}

static bool is_bundle_file(const struct rootfs *rootfs, long index)
{
    return rootfs->request.bundle->files.count && *source_as_written(rootfs, index) != '/';
}

static const char *source_path(const struct rootfs *rootfs, long index)
{
    const char *path = source_as_written(rootfs, index);
    if (*path == '/' || is_bundle_file(rootfs, index))
        return path;
    return path_join(rootfs->arena, rootfs->folder, path);
}

static enum link_rule source_links(const struct rootfs *rootfs, long index)
{
    if (index == ROOT_SOURCE)
        return LINKS_FOLLOWED;
    if (rootfs->request.exact_mounts)
        return LINKS_LITERAL;
    return mount_at(rootfs, index)->keep_link ? LINKS_BUT_LAST : LINKS_FOLLOWED;
}

static int open_below(const struct rootfs *rootfs, int top, long index, struct error *err)
{
    const char *path = source_path(rootfs, index);
    int fd = in_root_open(top, path, source_links(rootfs, index));
    if (fd < 0 && errno == ELOOP && source_links(rootfs, index) == LINKS_LITERAL)
        return error_set(err,
                         "a symbolic link has appeared on the way to %s since it was checked; "
                         "remove the link",
                         path);
    return fd < 0 ? error_errno(err, "open %s", path) : fd;
}

static int clone_opened(int source, const struct oci_mount *mount, struct error *err)
{
    int tree = mount_tree_clone(source, mount->recursive);
    if (tree >= 0)
        return tree;
    error_errno(err, "clone the source");
    if (errno == EINVAL && !mount->recursive)
        error_advise(err, "a user namespace cannot uncover what is mounted below it; use rbind");
    return -1;
}

/* As with runc, only a shared root lets a volume stay in the host's peer group. */
static bool propagates_to_host(const struct rootfs *rootfs, long index)
{
    const struct oci_mount *mount = mount_at(rootfs, index);
    return rootfs->request.filesystem->propagation & MS_SHARED && mount->bind && !mount->remount &&
           !is_bundle_file(rootfs, index) &&
           (mount->propagation.count == 0 || mount->propagation.items[0] & MS_SHARED);
}

/* The launcher's side. */

/* The source may be one of the container's earlier mounts, which only its namespace can clone. */
static int clone_and_map(struct rootfs *rootfs, long index, pid_t pid, struct error *err)
{
    const struct oci_mount *mount = mount_at(rootfs, index);
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0 || setns(process, CLONE_NEWNS) < 0) {
        error_errno(err, "enter the container's mounts");
        return error_advise(err, "only the host's root can make an idmapped mount");
    }
    AUTO_CLOSE int top = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int source = open_below(rootfs, top, index, err);
    AUTO_CLOSE int tree = source < 0 ? -1 : clone_opened(source, mount, err);
    if (tree < 0 || idmap_apply(tree, mount, pid, err) < 0)
        return -1;
    bool peer = propagates_to_host(rootfs, index) && !rootfs->request.new_user_namespace;
    if (!peer && mount_tree_propagate(tree, MS_SLAVE | MS_REC) < 0)
        return error_errno(err, "stop it from propagating to the host");
    return take_fd(&tree);
}

static int clone_idmapped(struct rootfs *rootfs, long index, pid_t pid, struct error *err)
{
    struct child child;
    pid_t forked = child_fork(&child, "the process that maps a mount's ids", NULL, err);
    if (forked == 0) {
        int mapped = clone_and_map(rootfs, index, pid, err);
        if (mapped < 0)
            channel_exit(child.channel, err);
        _exit(message_send(child.channel, MESSAGE_SOURCE, NO_PAYLOAD, mapped) < 0);
    }
    int tree = -1;
    if (forked > 0)
        (void)!message_receive(child.channel, NO_PAYLOAD, &tree, "its ids could not be mapped",
                               err);
    child_finish(&child);
    return tree;
}

/*
 * The path is opened in the container's copy of the mounts, and cloned there. A clone made here
 * would lack the locks that keep a user namespace from lifting the host's "ro".
 */
static int serve(struct rootfs *rootfs, long index, pid_t pid, struct error *err)
{
    if (index < ROOT_SOURCE || index >= (long)rootfs->request.filesystem->mounts.count)
        return error_set(err, "the config has no mount %ld", index);
    if (index != ROOT_SOURCE && mount_at(rootfs, index)->idmap)
        return clone_idmapped(rootfs, index, pid, err);

    AUTO_CLOSE int top = open(text_format(rootfs->arena, "/proc/%d/root", pid), O_PATH | O_CLOEXEC);
    if (top < 0)
        return error_errno(err, "open the mounts of process %d", pid);
    return open_below(rootfs, top, index, err);
}

int rootfs_assist(struct rootfs *rootfs, pid_t pid, struct error *err)
{
    close_fd(&rootfs->container_end);
    AUTO_CLOSE int socket = take_fd(&rootfs->launcher_end);
    long index = 0;
    struct error failure;
    while (socket >= 0 && message_receive(socket, PAYLOAD(&index), NULL, "", &failure) >= 0) {
        AUTO_CLOSE int fd = serve(rootfs, index, pid, &failure);
        if (fd < 0 ? message_send_failure(socket, &failure) < 0
                   : message_send(socket, MESSAGE_SOURCE, NO_PAYLOAD, fd) < 0)
            return error_errno(err, "hand %s to the container", source_path(rootfs, index));
    }
    return 0;
}

static int check_idmaps(const struct rootfs *rootfs, bool *any, struct error *err)
{
    for (long i = 0; i < (long)rootfs->request.filesystem->mounts.count; i++) {
        const struct oci_mount *mount = mount_at(rootfs, i);
        *any |= mount->idmap != MOUNT_IDMAP_NONE;
        if (mount->idmap && !mount->uids.count && !rootfs->request.new_user_namespace)
            return error_set(err,
                             "mounts[%ld]: idmap needs uidMappings and gidMappings, or a "
                             "user namespace to take them from",
                             i);
        if (mount->idmap && is_bundle_file(rootfs, i))
            return error_set(err, "mounts[%ld]: a generated file cannot be idmapped", i);
    }
    return 0;
}

int rootfs_plan_sources(struct rootfs *rootfs, struct error *err)
{
    const struct rootfs_request *request = &rootfs->request;
    /* The bundle's own folder may lie behind a link; its caller named it. */
    char real[PATH_MAX];
    if (request->exact_mounts && !request->bundle->files.count) {
        if (!realpath(rootfs->folder, real))
            return error_errno(err, "find the bundle %s", rootfs->folder);
        rootfs->folder = text_duplicate(rootfs->arena, real);
    }

    bool needed = request->new_user_namespace && geteuid() == 0;
    if (check_idmaps(rootfs, &needed, err) < 0)
        return -1;
    return needed ? channel_open(&rootfs->launcher_end, &rootfs->container_end, err) : 0;
}

/* The container's side. */

static int ask_launcher(struct rootfs *rootfs, long index, struct error *err)
{
    int fd = -1;
    int channel = rootfs->container_end;
    if (message_send(channel, MESSAGE_SOURCE, PAYLOAD(&index), -1) < 0)
        return error_errno(err, "ask the launcher for %s", source_path(rootfs, index));
    if (message_receive(channel, NO_PAYLOAD, &fd, "the launcher has gone", err) < 0)
        return -1;
    return fd < 0 ? error_set(err, "the launcher did not hand over %s", source_path(rootfs, index))
                  : fd;
}

/* Toggles MS_UNBINDABLE, which keeps the files out of an rbind of "/", but forbids binding them. */
static int set_files_hidden(struct rootfs *rootfs, bool hidden, struct error *err)
{
    if (rootfs->files < 0 || rootfs->files_hidden == hidden)
        return 0;
    if (mount_tree_propagate(rootfs->files, hidden ? MS_UNBINDABLE : MS_PRIVATE) < 0)
        return error_errno(err, "set the propagation of the bundle's files");
    rootfs->files_hidden = hidden;
    return 0;
}

static int open_on_host(struct rootfs *rootfs, long index, struct error *err)
{
    if (source_links(rootfs, index) != LINKS_FOLLOWED)
        return open_below(rootfs, rootfs->host, index, err);
    /* Unlike open, this sets off an automount. A source may be a link of /proc/PID. */
    int fd = open_tree(AT_FDCWD, source_path(rootfs, index), OPEN_TREE_CLOEXEC);
    return fd < 0 ? error_errno(err, "open %s", source_path(rootfs, index)) : fd;
}

int rootfs_open_source(struct rootfs *rootfs, long index, struct error *err)
{
    bool ours = is_bundle_file(rootfs, index);
    if (set_files_hidden(rootfs, !ours, err) < 0)
        return -1;
    if (ours)
        return open_below(rootfs, rootfs->files, index, err);

    int fd = open_on_host(rootfs, index, err);
    if (fd < 0 && err->code == EACCES && rootfs->container_end >= 0)
        return ask_launcher(rootfs, index, err);
    return fd;
}

int rootfs_clone_source(struct rootfs *rootfs, long index, struct error *err)
{
    if (rootfs->peer_trees && rootfs->peer_trees[index] >= 0)
        return take_fd(&rootfs->peer_trees[index]);
    if (mount_at(rootfs, index)->idmap)
        return ask_launcher(rootfs, index, err);
    AUTO_CLOSE int source = rootfs_open_source(rootfs, index, err);
    AUTO_CLOSE int tree = source < 0 ? -1 : clone_opened(source, mount_at(rootfs, index), err);
    if (tree >= 0 && rootfs->request.in_launchers_mounts && !propagates_to_host(rootfs, index) &&
        mount_tree_propagate(tree, MS_SLAVE | MS_REC) < 0)
        return error_errno(err, "stop it from propagating to the host");
    return take_fd(&tree);
}

/* Clones the volumes that propagate to the host. Call it before MS_SLAVE ends their peer groups. */
static int clone_peers(struct rootfs *rootfs, struct error *err)
{
    const struct oci_filesystem *filesystem = rootfs->request.filesystem;
    if (!(filesystem->propagation & MS_SHARED))
        return 0;
    int *trees = arena_alloc(rootfs->arena, filesystem->mounts.count, sizeof(*trees));
    for (long i = 0; i < (long)filesystem->mounts.count; i++) {
        trees[i] = -1;
        if (propagates_to_host(rootfs, i) && (trees[i] = rootfs_clone_source(rootfs, i, err)) < 0)
            return error_context(err, "bind %s to %s", mount_at(rootfs, i)->source,
                                 mount_at(rootfs, i)->destination);
    }
    rootfs->peer_trees = trees;
    return 0;
}

static int lay_out_files(struct rootfs *rootfs, struct error *err)
{
    const struct mount_recipe recipe = {
        .label = rootfs->request.filesystem->mount_label,
        .attributes = MOUNT_ATTR_NOSUID,
    };
    rootfs->files = rootfs_create_tmpfs(rootfs, recipe, err);
    if (rootfs->files < 0)
        return -1;
    /* Before Linux 6.15, only an attached mount can be cloned. */
    if (move_mount(rootfs->files, "", AT_FDCWD, MOUNT_STAGE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "attach a tmpfs to " MOUNT_STAGE);
    return bundle_files_create(rootfs->files, &rootfs->request.bundle->files, err);
}

int rootfs_open_sources(struct rootfs *rootfs, struct error *err)
{
    close_fd(&rootfs->launcher_end);
    rootfs->host = open("/", O_PATH | O_CLOEXEC);
    if (rootfs->host < 0)
        return error_errno(err, "open the host's root");
    if (clone_peers(rootfs, err) < 0)
        return -1;
    /*
     * From here on, nothing that is mounted or unmounted in this namespace reaches the host. Not by
     * mount_setattr, which before Linux 6.8 refuses a root that is the initial ramdisk.
     */
    if (!rootfs->request.in_launchers_mounts && mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0)
        return error_errno(err, "stop the container's mounts from propagating to the host");
    if (rootfs->request.bundle->files.count && lay_out_files(rootfs, err) < 0)
        return error_context(err, "lay out the bundle's files");
    return 0;
}

void rootfs_close_sources(struct rootfs *rootfs)
{
    close_fd(&rootfs->host);
    /* Other processes may have inherited this end. */
    if (rootfs->container_end >= 0)
        shutdown(rootfs->container_end, SHUT_WR);
    close_fd(&rootfs->container_end);
}
