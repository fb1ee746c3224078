/* The namespaces in which a workspace is worked on, and its overlay. */
#include <inttypes.h>
#include <linux/xattr.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "linux/mount_tree.h"
#include "linux/namespaces.h"
#include "workspace/internal.h"
#include "workspace/node.h"

enum {
    BYTES_PER_INODE = 1024, /* empty files take memory too */
    SPARE_INODES = 1024,
};

int overlay_gain_rights(struct error *err)
{
    return geteuid() == 0 ? 0 : namespaces_enter_own_user(err);
}

int overlay_enter_namespaces(struct error *err)
{
    if (overlay_gain_rights(err) < 0 || namespaces_unshare(CLONE_NEWNS, err) < 0)
        return -1;
    if (mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0)
        return error_errno(err, "part our mounts from the host's");
    return 0;
}

/* By descriptor, so that no character of a path means anything to the kernel's parser. */
static const char *layer(struct arena *arena, const char *key, int folder)
{
    return text_format(arena, "%s=%s", key, path_of_descriptor(arena, folder));
}

static string_list parameters(const struct workspace *workspace, int scratch)
{
    /* `volatile` spares each job a sync of the whole disk. Saving the changes does one. */
    static const char common[] = "volatile xino=off metacopy=off nfs_export=off ";
    /* The kernel lets only the host's root rename existing folders and keep hard links whole. */
    const char *own = host_is_privileged() ? "redirect_dir=on index=on" : "userxattr index=off";

    struct arena *arena = workspace->arena;
    string_list list = text_split(arena, text_format(arena, "%s%s", common, own), ' ');
    VECTOR_PUSH(arena, &list, layer(arena, "lowerdir", workspace->lower));
    VECTOR_PUSH(arena, &list, layer(arena, "upperdir", workspace->upper));
    VECTOR_PUSH(arena, &list, layer(arena, "workdir", scratch));
    return list;
}

static int mount_layers(struct workspace *workspace, int layers, struct error *err)
{
    AUTO_CLOSE int scratch = node_open(layers, OVERLAY_SCRATCH);
    struct statvfs host;
    if (scratch < 0 || fstatvfs(workspace->lower, &host) < 0)
        return error_errno(err, "open the layers in %s", workspace->data_path);
    const struct mount_recipe recipe = {
        .type = "overlay",
        .source = "overlay",
        .parameters = parameters(workspace, scratch),
        .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                      (host.f_flag & ST_NOEXEC ? MOUNT_ATTR_NOEXEC : 0),
    };
    workspace->merged = mount_tree_create(workspace->arena, &recipe, err);
    return workspace->merged < 0 ? error_context(err, "mount an overlay") : 0;
}

/*
 * Without them the kernel mounts the overlay all the same. It then fails to remove folders, or
 * drops the attributes of each file that it copies up, which a commit would make final.
 */
static int check_attributes(const struct workspace *workspace, struct error *err)
{
    const char *path = path_of_descriptor(workspace->arena, workspace->upper);
    const char *name = "user.sandlock";
    if (setxattr(path, name, "", 0, 0) == 0 && removexattr(path, name) == 0)
        return 0;
    if (workspace->in_memory)
        return error_set(err,
                         "limits.disk needs Linux 6.6 or later, for extended attributes in memory; "
                         "remove it, and put config.fs_storage on a disk of that size");
    return error_errno(err, "set an extended attribute in %s", workspace->data_path);
}

static bool has_default_list(struct arena *arena, int folder)
{
    return getxattr(path_of_descriptor(arena, folder), XATTR_NAME_POSIX_ACL_DEFAULT, NULL, 0) > 0;
}

/* New files must get from the overlay's root what they would get from the workdir. */
static int check_inheritance(const struct workspace *workspace, struct error *err)
{
    struct stat host;
    struct stat upper;
    if (fstat(workspace->lower, &host) < 0 || fstat(workspace->upper, &upper) < 0)
        return error_errno(err, "examine %s", workspace->workdir);
    const char *lost = NULL;
    if (host.st_mode & S_ISGID && host.st_gid != upper.st_gid)
        lost = "group";
    else if (has_default_list(workspace->arena, workspace->lower) &&
             !has_default_list(workspace->arena, workspace->upper))
        lost = "default access list";
    if (!lost)
        return 0;
    return error_set(err, "new files would not inherit its %s, which %s; %s", lost,
                     workspace->in_memory ? "limits.disk cannot hold in memory"
                                          : "you cannot give to a folder in the storage",
                     workspace->in_memory ? "remove that key" : "use a write grant instead");
}

static int create_layers(struct workspace *workspace, int layers, struct error *err)
{
    if (mkdirat(layers, UPPER_LAYER, 0700) < 0 || mkdirat(layers, OVERLAY_SCRATCH, 0700) < 0 ||
        (workspace->upper = node_open(layers, UPPER_LAYER)) < 0)
        return error_errno(err, "make the layers in %s", workspace->data_path);
    if (check_attributes(workspace, err) < 0)
        return -1;
    /* The overlay's root looks as that of its upper layer does. */
    if (node_copy_metadata(workspace->lower, workspace->upper) < 0)
        return error_errno(err, "copy the owner and mode of %s", workspace->workdir);
    /* A user cannot copy another's owner, or unmapped ids. Then check what new files inherit. */
    if (node_metadata_equal(workspace->lower, workspace->upper) > 0
            ? workspace_mark(workspace, MARK_ROOT_COPIED, err) < 0
            : check_inheritance(workspace, err) < 0)
        return -1;
    return mount_layers(workspace, layers, err);
}

static int detach(struct arena *arena, int tree)
{
    return umount2(path_of_descriptor(arena, tree), MNT_DETACH);
}

static int create_in_memory(struct workspace *workspace, uint64_t size, struct error *err)
{
    struct arena *arena = workspace->arena;
    const char *options = text_format(arena, "mode=700 size=%" PRIu64 " nr_inodes=%" PRIu64, size,
                                      size / BYTES_PER_INODE + SPARE_INODES);
    const struct mount_recipe recipe = {
        .type = "tmpfs", .source = "tmpfs", .parameters = text_split(arena, options, ' ')};
    AUTO_CLOSE int layers = mount_tree_create(arena, &recipe, err);
    if (layers < 0)
        return error_context(err, "mount a tmpfs of the size of limits.disk");

    /* Before Linux 6.15, a layer must be attached while its overlay is made. */
    if (mount_tree_attach(layers, workspace->data) < 0)
        return error_errno(err, "attach a tmpfs to %s", workspace->data_path);
    int created = create_layers(workspace, layers, err);
    if (detach(arena, layers) < 0 && created == 0)
        return error_errno(err, "detach the tmpfs from %s", workspace->data_path);
    return created;
}

int overlay_create(struct workspace *workspace, uint64_t size, struct error *err)
{
    if (size)
        return create_in_memory(workspace, size, err);
    if (create_layers(workspace, workspace->data, err) == 0)
        return 0;
    if (!err->code)
        return -1;
    return error_advise(err, "the changes need a local file system such as ext4, XFS or Btrfs, "
                             "not NFS or another overlay; name a folder on one with "
                             "config.fs_storage (--fs-storage)");
}

int overlay_reopen(struct workspace *workspace, struct error *err)
{
    if (workspace->in_memory)
        return error_set(err, "under limits.disk its changes were in memory, and were lost when "
                              "the job was interrupted; drop it");
    workspace->upper = node_open(workspace->data, UPPER_LAYER);
    if (workspace->upper < 0)
        return error_errno(err, "open the layers in %s", workspace->data_path);
    return 0;
}

static int write_through(const struct workspace *workspace, const char *path)
{
    AUTO_CLOSE int folder = node_open(workspace->lower, path);
    AUTO_CLOSE int tree = folder < 0 ? -1 : mount_tree_clone(folder, false);
    AUTO_CLOSE int point = tree < 0 ? -1 : node_open(workspace->merged, path);
    return point < 0 ? -1 : mount_tree_attach(tree, point);
}

int overlay_cover(const struct workspace *workspace, const string_list *uncovered,
                  struct error *err)
{
    if (mount_tree_attach(workspace->merged, workspace->lower) < 0)
        return error_errno(err, "attach the overlay");
    VECTOR_FOREACH (path, uncovered)
        if (write_through(workspace, path_below(*path, workspace->workdir)) < 0)
            return error_errno(err, "bind %s over the overlay", *path);
    return 0;
}

int overlay_uncover(const struct workspace *workspace, struct error *err)
{
    /* The kernel has done it already if the host removed the folder. */
    if (detach(workspace->arena, workspace->merged) < 0 && errno != EINVAL)
        return error_errno(err, "detach the overlay");
    return 0;
}
