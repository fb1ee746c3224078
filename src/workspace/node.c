#include "workspace/node.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/in_root.h"

enum {
    /* Linking doubles a file's names for a while, and ext4 allows 65,000. */
    MANY_NAMES = 10000,
    COMPARED_AT_ONCE = 64 * 1024,
};

int node_open(int root, const char *path)
{
    return in_root_open(root, path, LINKS_LITERAL);
}

int node_open_parent(int root, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    return in_root_open(root, path_parent(&arena, path), LINKS_REFUSED);
}

void reused_parent_close(struct reused_parent *last)
{
    if (last->path)
        close_fd(&last->fd);
    arena_free(&last->arena);
    *last = (struct reused_parent){0};
}

int node_reuse_parent(struct reused_parent *last, int root, const char *path)
{
    const char *name = last->path ? path_below(path, last->path) : NULL;
    if (!name || strchr(name, '/')) {
        reused_parent_close(last);
        last->path = path_parent(&last->arena, path);
        last->fd = node_open_parent(root, path);
    }
    return last->fd;
}

int node_find(int root, const char *path, int *node, struct stat *status)
{
    *status = (struct stat){0};
    *node = root < 0 ? -1 : node_open(root, path);
    if (*node >= 0)
        return fstat(*node, status);
    return root < 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
}

int node_examine(int root, const char *path, struct stat *status)
{
    AUTO_CLOSE int node = -1;
    return node_find(root, path, &node, status);
}

/* For a regular file. Does not wait for another process to give up a lease. */
static int open_to_read(int node)
{
    AUTO_ARENA struct arena arena = {0};
    return open(path_of_descriptor(&arena, node), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* The kernel refuses a read lease on a file that is open for writing, or mapped so. */
static bool has_writer(int file)
{
    /* A writer that comes just now raises a signal, and SIGIO would end this process. */
    if (fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_RDLCK) == 0 ||
        errno != EAGAIN)
        return false;
    /* These also refuse one whenever their server has not lent them the file. */
    struct statfs disk;
    return fstatfs(file, &disk) < 0 ||
           (disk.f_type != NFS_SUPER_MAGIC && disk.f_type != SMB2_SUPER_MAGIC &&
            disk.f_type != CIFS_SUPER_MAGIC);
}

bool node_is_in_use(int node)
{
    struct stat status;
    if (fstat(node, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int file = open_to_read(node);
    if (file < 0)
        return errno != EACCES;
    struct flock lock = {.l_type = F_WRLCK};
    return has_writer(file) || (fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ||
           (flock(file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK);
}

static off_t next_data(int file, off_t at, off_t size)
{
    off_t next = lseek(file, at, SEEK_DATA);
    return next >= 0 ? next : errno == ENXIO ? size : at;
}

static bool files_equal(int a, int b, off_t size)
{
    AUTO_CLOSE int one = open_to_read(a);
    AUTO_CLOSE int other = open_to_read(b);
    if (one < 0 || other < 0)
        return false;
    for (off_t at = 0;;) {
        off_t in_one = next_data(one, at, size);
        off_t in_other = next_data(other, at, size);
        at = MIN(in_one, in_other);
        if (at >= size)
            return true;
        char first[COMPARED_AT_ONCE];
        char second[COMPARED_AT_ONCE];
        ssize_t length = pread(one, first, sizeof(first), at);
        if (length <= 0 || pread(other, second, sizeof(second), at) != length ||
            memcmp(first, second, (size_t)length) != 0)
            return false;
        at += length;
    }
}

bool node_content_equal(int a, int b)
{
    struct stat one;
    struct stat other;
    if (fstat(a, &one) < 0 || fstat(b, &other) < 0 || (one.st_mode ^ other.st_mode) & S_IFMT ||
        one.st_size != other.st_size)
        return false;
    if (S_ISREG(one.st_mode))
        return files_equal(a, b, one.st_size);
    if (!S_ISLNK(one.st_mode))
        return one.st_rdev == other.st_rdev;
    AUTO_ARENA struct arena arena = {0};
    const char *first = link_read(&arena, a, "");
    const char *second = link_read(&arena, b, "");
    return first && second && text_equal(first, second);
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

int node_copy_content(int node, int folder, const char *name)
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

int node_copy(int node, int folder, const char *name)
{
    AUTO_CLOSE int copy = node_copy_content(node, folder, name);
    return copy < 0 ? -1 : node_copy_metadata(node, copy);
}

int node_link(int node, int folder, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    /* This follows the link in /proc, and no other. */
    return linkat(AT_FDCWD, path_of_descriptor(&arena, node), folder, name, AT_SYMLINK_FOLLOW);
}

int node_link_or_copy(int node, const struct stat *status, int folder, const char *name)
{
    if (status->st_nlink > MANY_NAMES)
        return node_copy(node, folder, name);
    if (node_link(node, folder, name) == 0)
        return 0;
    return errno == EXDEV || errno == EPERM ? node_copy(node, folder, name) : -1;
}

/* NFS and some others answer EINVAL to every flag of a rename, and so need more steps. */
int node_rename(int from_folder, const char *from, int to_folder, const char *to)
{
    if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    struct stat status;
    if (errno != EINVAL || node_examine(to_folder, to, &status) < 0)
        return -1;
    errno = EEXIST;
    return status.st_mode ? -1 : renameat(from_folder, from, to_folder, to);
}

int node_exchange(int ours, const char *our_name, int folder, const char *name)
{
    const char *aside = "aside";
    if (renameat2(ours, our_name, folder, name, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL || node_rename(folder, name, ours, aside) < 0)
        return -1;
    if (node_rename(ours, our_name, folder, name) == 0)
        return renameat(ours, aside, ours, our_name);
    int code = errno;
    if (node_rename(ours, aside, folder, name) == 0)
        errno = code;
    return -1;
}
