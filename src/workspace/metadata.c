/* The owner, mode, times and extended attributes of a node. */
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/path.h"
#include "linux/namespaces.h"
#include "workspace/node.h"
#include "workspace/unmapped.h"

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

int node_copy_attribute(int from, int to, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    char value[XATTR_SIZE_MAX];
    ssize_t size = getxattr(path_of_descriptor(&arena, from), name, value, sizeof(value));
    return size < 0 ? -1 : setxattr(path_of_descriptor(&arena, to), name, value, (size_t)size, 0);
}

static int copy_attribute(int from, int to, const char *name)
{
    if (node_copy_attribute(from, to, name) == 0 ||
        (errno == EINVAL && text_after(name, "system.posix_acl_") &&
         unmapped_copy_access_lists(from, to) == 0))
        return 0;
    /* Without the overlay, the job could not have set it there either. */
    return errno == EOPNOTSUPP || errno == EINVAL ? 0 : -1;
}

static int copy_attributes(struct arena *arena, int from, int to)
{
    const char *path = path_of_descriptor(arena, to);
    string_list wanted;
    string_list present; /* such as an access list that it took from its folder */
    if (list_attributes(arena, path_of_descriptor(arena, from), &wanted) < 0 ||
        list_attributes(arena, path, &present) < 0)
        return -1;
    VECTOR_FOREACH (name, &present)
        if (travels(*name) && !string_list_has(&wanted, *name) && removexattr(path, *name) < 0)
            return -1;
    VECTOR_FOREACH (name, &wanted)
        if (travels(*name) && copy_attribute(from, to, *name) < 0)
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

uint64_t node_hash_attributes(int node, const struct stat *status)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer dump = {0};
    if (node < 0 || dump_attributes(&arena, node, &dump) < 0)
        dump = (struct buffer){0};
    buffer_add_text(&arena, &dump, text_format(&arena, "%u:%u", status->st_uid, status->st_gid));
    return text_hash(dump.data, dump.length);
}

ssize_t node_read_overlay_mark(int node, const char *mark, char *value, size_t size)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = text_format(&arena, "%s%s", overlay_prefix(), mark);
    return getxattr(path_of_descriptor(&arena, node), name, value, size);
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

int node_copy_times(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) < 0)
        return -1;
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    return utimensat(to, "", times, AT_EMPTY_PATH);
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
        bool has_group = unmapped_copy_group(from, to) == 0;
        if (!has_group && errno != EINVAL && errno != EPERM && errno != EOVERFLOW)
            return -1;
        if (!S_ISDIR(status.st_mode))
            status.st_mode &= ~(mode_t)(S_ISUID | (has_group ? 0 : S_ISGID));
    }
    if (!S_ISLNK(status.st_mode) &&
        (copy_attributes(&arena, from, to) < 0 || chmod(path, status.st_mode & ALLPERMS) < 0))
        return -1;
    return node_copy_times(from, to);
}
