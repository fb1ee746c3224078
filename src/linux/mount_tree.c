#include "linux/mount_tree.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "linux/namespaces.h"

enum {
    FSCONFIG_TEXT_LIMIT = 255,
    MOUNT_DATA_LIMIT = 4095, /* mount(2) silently cuts off the rest */
};

/* Adds what the file system logged: "e tmpfs: Bad value for 'size'". */
static int explain(int context, struct error *err)
{
    char line[512];
    for (ssize_t length; (length = read(context, line, sizeof(line) - 1)) > 0;) {
        line[length] = '\0';
        line[strcspn(line, "\n")] = '\0';
        const char *complaint = text_after(line, "e ");
        if (complaint)
            error_advise(err, "the kernel says \"%s\"", complaint);
    }
    return -1;
}

static int set_text(int context, const char *key, const char *value, struct error *err)
{
    if (fsconfig(context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0) == 0)
        return 0;
    error_errno(err, "set %s%s%s", key, value ? "=" : "", value ? value : "");
    return explain(context, err);
}

static int set_parameters(struct arena *arena, int context, const string_list *parameters,
                          struct error *err)
{
    VECTOR_FOREACH (parameter, parameters) {
        char *value = text_duplicate(arena, *parameter);
        const char *key = strsep(&value, "=");
        if (set_text(context, key, value, err) < 0)
            return -1;
    }
    return 0;
}

/* Whether fsconfig will not do: a text is too long, or has commas or quotes for mount(2). */
static bool needs_mount_call(const struct mount_recipe *recipe)
{
    VECTOR_FOREACH (parameter, &recipe->parameters)
        if (strlen(*parameter) > FSCONFIG_TEXT_LIMIT || strpbrk(*parameter, ",\""))
            return true;
    return recipe->source && strlen(recipe->source) > FSCONFIG_TEXT_LIMIT;
}

/* The result is attached at MOUNT_STAGE, from where it can be moved like a detached tree. */
static int create_by_mount_call(struct arena *arena, const struct mount_recipe *recipe,
                                struct error *err)
{
    const char *data = text_join(arena, &recipe->parameters, ",");
    if (recipe->label)
        data = text_format(arena, "%s,context=\"%s\"", data, recipe->label);
    if (strlen(data) > MOUNT_DATA_LIMIT)
        return error_set(err, "its options take %zu bytes, and the kernel's limit is %d",
                         strlen(data), MOUNT_DATA_LIMIT);
    if (mount(recipe->source, MOUNT_STAGE, recipe->type, 0, data) < 0)
        return error_errno(err, "create it with %s", data);

    AUTO_CLOSE int tree = open(MOUNT_STAGE, O_PATH | O_CLOEXEC);
    struct mount_attributes attributes = {recipe->attributes, MOUNT_ATTR__ATIME};
    if (tree < 0 || mount_tree_change(tree, attributes, false) < 0)
        return error_errno(err, "set its flags");
    return take_fd(&tree);
}

int mount_tree_create(struct arena *arena, const struct mount_recipe *recipe, struct error *err)
{
    if (needs_mount_call(recipe))
        return create_by_mount_call(arena, recipe, err);

    AUTO_CLOSE int context = fsopen(recipe->type, FSOPEN_CLOEXEC);
    if (context < 0 && errno == ENODEV)
        return error_set(err, "this kernel has no such type of file system; see /proc/filesystems");
    if (context < 0)
        return error_errno(err, "start a file system");
    if ((recipe->source && set_text(context, "source", recipe->source, err) < 0) ||
        (recipe->label && set_text(context, "context", recipe->label, err) < 0) ||
        set_parameters(arena, context, &recipe->parameters, err) < 0)
        return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0) {
        error_errno(err, "create it");
        return explain(context, err);
    }

    int tree = fsmount(context, FSMOUNT_CLOEXEC, (unsigned)recipe->attributes);
    if (tree >= 0)
        return tree;
    error_errno(err, "mount it");
    if (errno == EPERM && text_equal(recipe->type, "proc"))
        return namespaces_advise(err,
                                 "the kernel allows no new /proc while parts of the present one "
                                 "are masked, as they are inside a container; start that container "
                                 "with --security-opt systempaths=unconfined (Docker), "
                                 "--security-opt unmask=ALL (podman) or procMount: Unmasked "
                                 "(Kubernetes)");
    return explain(context, err);
}

int mount_tree_reconfigure(struct arena *arena, int tree, const string_list *parameters,
                           struct error *err)
{
    AUTO_CLOSE int context = fspick(tree, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
    if (context < 0)
        return error_errno(err, "open its file system");
    if (set_parameters(arena, context, parameters, err) < 0)
        return -1;
    if (fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0)
        return 0;
    error_errno(err, "change its file system");
    return explain(context, err);
}

static unsigned reach(bool recursive)
{
    return AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0);
}

int mount_tree_clone(int source, bool recursive)
{
    return open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | reach(recursive));
}

int mount_tree_change(int tree, struct mount_attributes attributes, bool recursive)
{
    if (!attributes.set && !attributes.clear)
        return 0;
    struct mount_attr change = {.attr_set = attributes.set, .attr_clr = attributes.clear};
    return mount_setattr(tree, "", reach(recursive), &change, sizeof(change));
}

int mount_tree_propagate(int tree, unsigned long flags)
{
    struct mount_attr change = {.propagation = flags & ~(unsigned long)MS_REC};
    return mount_setattr(tree, "", reach(flags & MS_REC), &change, sizeof(change));
}

int mount_tree_attach(int tree, int target)
{
    return move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int identify(int fd, struct file_identity *identity)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MODE | STATX_UID | STATX_INO | STATX_MNT_ID, &status) < 0)
        return -1;
    *identity = (struct file_identity){
        .mode = status.stx_mode,
        .owner = status.stx_uid,
        .mount_id = status.stx_mnt_id,
        .inode = status.stx_ino,
        .device = makedev(status.stx_dev_major, status.stx_dev_minor),
        .node_number = makedev(status.stx_rdev_major, status.stx_rdev_minor),
        .is_mount_root = status.stx_attributes & STATX_ATTR_MOUNT_ROOT,
    };
    return 0;
}
