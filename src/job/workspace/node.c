#include "job/workspace/node.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/cgroup/host.h"
#include "linux/in_root.h"

int node_open(int root, const char *path)
{
    return in_root_open(root, path, LINKS_LITERAL);
}

int node_open_parent(int root, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    return in_root_open(root, path_parent(&arena, path), LINKS_REFUSED);
}

int node_examine(int root, const char *path, struct stat *status)
{
    *status = (struct stat){0};
    AUTO_CLOSE int node = root < 0 ? -1 : node_open(root, path);
    if (node >= 0)
        return fstat(node, status);
    return root < 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
}

static const char *overlay_prefix(void)
{
    return host_is_privileged() ? "trusted.overlay." : "user.overlay.";
}

static int list_attributes(struct arena *arena, const char *path, string_list *names)
{
    *names = (string_list){0};
    ssize_t size = listxattr(path, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == EOPNOTSUPP ? 0 : -1;
    char *list = arena_alloc(arena, (size_t)size, 1);
    size = listxattr(path, list, (size_t)size);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(list + at) + 1)
        VECTOR_PUSH(arena, names, list + at);
    return size < 0 ? -1 : 0;
}

/* A security module labels each new file itself. */
static bool travels(const char *name)
{
    return !text_after(name, overlay_prefix()) &&
           (!text_after(name, "security.") || text_equal(name, "security.capability"));
}

static int copy_attribute(struct arena *arena, const char *from, const char *to, const char *name)
{
    ssize_t size = getxattr(from, name, NULL, 0);
    char *value = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1, 1);
    if (!value || (size = getxattr(from, name, value, (size_t)size + 1)) < 0)
        return -1;
    /* Without the overlay, the job could not have set it there either. */
    return setxattr(to, name, value, (size_t)size, 0) < 0 && errno != EOPNOTSUPP && errno != EINVAL
               ? -1
               : 0;
}

static int copy_attributes(struct arena *arena, const char *from, const char *to)
{
    string_list wanted;
    string_list present; /* such as an access list that it took from its folder */
    if (list_attributes(arena, from, &wanted) < 0 || list_attributes(arena, to, &present) < 0)
        return -1;
    VECTOR_FOREACH (name, &present)
        if (travels(*name) && !string_list_has(&wanted, *name) && removexattr(to, *name) < 0)
            return -1;
    VECTOR_FOREACH (name, &wanted)
        if (travels(*name) && copy_attribute(arena, from, to, *name) < 0)
            return -1;
    return 0;
}

static int dump_attributes(struct arena *arena, int node, struct buffer *dump)
{
    const char *path = path_of_descriptor(arena, node);
    string_list names;
    if (list_attributes(arena, path, &names) < 0)
        return -1;
    string_list_sort(&names);
    buffer_add_text(arena, dump, "");
    VECTOR_FOREACH (name, &names) {
        if (!travels(*name))
            continue;
        char value[XATTR_SIZE_MAX];
        ssize_t size = getxattr(path, *name, value, sizeof(value));
        if (size < 0)
            return -1;
        buffer_add_text(arena, dump, text_format(arena, "%s=%zd:", *name, size));
        buffer_add(arena, dump, value, (size_t)size);
    }
    return 0;
}

int node_metadata_equal(int a, int b)
{
    struct stat one;
    struct stat other;
    if (fstat(a, &one) < 0 || fstat(b, &other) < 0)
        return -1;
    if (one.st_mode != other.st_mode || one.st_uid != other.st_uid || one.st_gid != other.st_gid)
        return 0;

    AUTO_ARENA struct arena arena = {0};
    struct buffer first = {0};
    struct buffer second = {0};
    if (dump_attributes(&arena, a, &first) < 0 || dump_attributes(&arena, b, &second) < 0)
        return -1;
    return first.length == second.length && memcmp(first.data, second.data, first.length) == 0;
}

bool node_has_overlay_mark(int node, const char *mark)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = text_format(&arena, "%s%s", overlay_prefix(), mark);
    return getxattr(path_of_descriptor(&arena, node), name, NULL, 0) >= 0;
}

int node_drop_overlay_marks(int node)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of_descriptor(&arena, node);
    string_list names;
    if (list_attributes(&arena, path, &names) < 0)
        return -1;
    VECTOR_FOREACH (name, &names)
        if (text_after(*name, overlay_prefix()) && removexattr(path, *name) < 0)
            return -1;
    return 0;
}

int node_copy_metadata(int from, int to)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of_descriptor(&arena, to);
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    /* First, as it clears the setuid bit and capabilities. A user namespace may lack the ids. */
    if (fchownat(to, "", status.st_uid, status.st_gid, AT_EMPTY_PATH) < 0) {
        if (errno != EINVAL)
            return -1;
        status.st_mode &= ~(mode_t)(S_ISDIR(status.st_mode) ? 0 : S_ISUID | S_ISGID);
    }
    if (!S_ISLNK(status.st_mode) &&
        (copy_attributes(&arena, path_of_descriptor(&arena, from), path) < 0 ||
         chmod(path, status.st_mode & ALLPERMS) < 0))
        return -1;
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    return utimensat(to, "", times, AT_EMPTY_PATH);
}

/* Holes stay holes: a sparse file can be far larger than the disk, or than limits.disk. */
static int copy_content(int from, int to, off_t size)
{
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        off_t end = lseek(from, at, SEEK_HOLE);
        if (end < 0 || lseek(to, at, SEEK_SET) < 0 ||
            sendfile(to, from, &at, (size_t)(end - at)) < 0)
            return -1;
    }
    return errno == ENXIO ? ftruncate(to, size) : -1;
}

static int copy_file(struct arena *arena, int node, off_t size, int folder, const char *name)
{
    AUTO_CLOSE int from = open(path_of_descriptor(arena, node), O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int to =
        from < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 || copy_content(from, to, size) < 0 ? -1 : take_fd(&to);
}

/* Returns the copy. */
static int copy_node(int node, int folder, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (fstat(node, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode))
        return copy_file(&arena, node, status.st_size, folder, name);

    if (S_ISLNK(status.st_mode)) {
        const char *target = link_read(&arena, node, "");
        if (!target || symlinkat(target, folder, name) < 0)
            return -1;
    } else if (mknodat(folder, name, status.st_mode & S_IFMT, status.st_rdev) < 0) {
        return -1;
    }
    return node_open(folder, name);
}

static int node_link(int node, int folder, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    /* This follows the link in /proc, and no other. */
    return linkat(AT_FDCWD, path_of_descriptor(&arena, node), folder, name, AT_SYMLINK_FOLLOW);
}

int node_link_or_copy(int node, int folder, const char *name)
{
    if (node_link(node, folder, name) == 0)
        return 0;
    if (errno != EXDEV && errno != EPERM)
        return -1;
    AUTO_CLOSE int copy = copy_node(node, folder, name);
    return copy < 0 ? -1 : node_copy_metadata(node, copy);
}
