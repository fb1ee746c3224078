/*
 * Removing a mount point uncovers it in every job that has a mask there, whoever runs that job. So
 * jobs agree through locks on the folder itself, which also end with a killed launcher. A folder
 * takes only read locks, so each name has two bytes: one says "in use" and one "being removed".
 * Each side sets its own and then looks at the other's. The kernel keeps a folder's locks in a
 * list, so a job with many names there says "in use" of all names, by one byte.
 */
#include "protect/placeholders.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/pidfd.h>

#include "base/map.h"
#include "base/path.h"
#include "linux/channel.h"
#include "linux/in_root.h"
#include "linux/pid.h"

#define RECORDS ".placeholders"

enum claim {
    IN_USE,
    BEING_REMOVED
};
enum {
    PATIENCE_MS = 5000,
    MANY_NAMES = 100,
};
#define ALL_NAMES NULL

struct held_folder {
    int fd;
    size_t names;
};

static struct flock claim_range(const char *name, enum claim claim, short type)
{
    off_t pair = name == ALL_NAMES ? INT64_C(1) << 61 : (off_t)(text_hash(name, strlen(name)) >> 3);
    return (struct flock){.l_type = type, .l_start = 2 * pair + claim, .l_len = 1};
}

static int set_claim(int folder, const char *name, enum claim claim)
{
    struct flock range = claim_range(name, claim, F_RDLCK);
    return fcntl(folder, F_OFD_SETLK, &range);
}

static bool is_claimed(int folder, const char *name, enum claim claim)
{
    struct flock range = claim_range(name, claim, F_WRLCK);
    return fcntl(folder, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

/* A running job may have swapped a folder on the way for a link. */
static int open_folder(const char *path)
{
    AUTO_CLOSE int found = in_host_open(path, LINKS_REFUSED);
    return found < 0 ? -1 : openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static const char *record_path(struct arena *arena, const char *state_root, const char *path)
{
    return text_format(arena, "%s/" RECORDS "/%016" PRIx64, state_root,
                       text_hash(path, strlen(path)));
}

static int record(struct arena *arena, const char *state_root, const char *path)
{
    if (mkdir(path_join(arena, state_root, RECORDS), 0700) < 0 && errno != EEXIST)
        return -1;
    return symlink(path, record_path(arena, state_root, path)) < 0 && errno != EEXIST ? -1 : 0;
}

static int make(int folder, const struct placeholder *placeholder)
{
    const char *name = path_name(placeholder->path);
    if (placeholder->target)
        return symlinkat(placeholder->target, folder, name) < 0 && errno != EEXIST ? -1 : 0;
    mode_t marked = placeholder->readable ? EMPTY_PLACEHOLDER_MODE : PLACEHOLDER_MODE;
    int made = S_ISDIR(placeholder->mode)
                   ? mkdirat(folder, name, placeholder->mode & ALLPERMS)
                   : mknodat(folder, name, placeholder->lasting ? placeholder->mode : marked, 0);
    return made < 0 && errno != EEXIST ? -1 : 0;
}

static int hold(struct arena *arena, const char *state_root, struct held_folder *held,
                const struct placeholder *placeholder)
{
    int folder = held->fd;
    const char *name = path_name(placeholder->path);
    if (++held->names <= MANY_NAMES &&
        set_claim(folder, held->names < MANY_NAMES ? name : ALL_NAMES, IN_USE) < 0)
        return -1;
    for (int waited = 0; is_claimed(folder, name, BEING_REMOVED); waited++) {
        errno = EBUSY;
        if (waited == PATIENCE_MS)
            return -1;
        usleep(1000);
    }

    struct stat status;
    bool exists = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !is_placeholder(&status))
        return 0;
    return record(arena, state_root, placeholder->path) < 0 ? -1 : make(folder, placeholder);
}

int placeholders_hold(struct arena *arena, const char *state_root,
                      const placeholder_list *placeholders, placeholder_locks *locks,
                      struct error *err)
{
    struct map opened = {0};
    VECTOR_FOREACH (placeholder, placeholders) {
        const char *parent = path_parent(arena, placeholder->path);
        if (placeholder->lasting) {
            AUTO_CLOSE int unlocked = open_folder(parent);
            if (unlocked < 0 || make(unlocked, placeholder) < 0)
                return error_errno(err, "make the mount point %s", placeholder->path);
            continue;
        }
        struct held_folder *folder = map_get(&opened, parent);
        if (!folder) {
            folder = ARENA_NEW(arena, struct held_folder);
            folder->fd = open_folder(parent);
            if (folder->fd < 0) {
                error_errno(err, "open %s, to keep %s in place", parent, placeholder->path);
                return errno == EMFILE
                           ? error_advise(err, "each folder above a denial takes a descriptor, so "
                                               "raise `ulimit -n` or deny fewer paths")
                           : -1;
            }
            map_put(arena, &opened, parent, folder);
            VECTOR_PUSH(arena, locks, folder->fd);
        }
        if (hold(arena, state_root, folder, placeholder) < 0) {
            error_errno(err, "make a placeholder for %s", placeholder->path);
            return error_advise(err, "make that path yourself first");
        }
    }
    return 0;
}

int placeholder_remove(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (S_ISDIR(status.st_mode) || is_placeholder(&status))
        return unlinkat(folder, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    AUTO_CLOSE int file = status.st_mode == EMPTY_PLACEHOLDER_MODE
                              ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                              : -1;
    return file < 0 ? 0 : fchmod(file, EMPTY_PLACEHOLDER_MODE & ACCESSPERMS);
}

static void remove_unless_held(struct arena *arena, const char *state_root, const char *path)
{
    const char *name = path_name(path);
    AUTO_CLOSE int folder = open_folder(path_parent(arena, path));
    if (folder < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return; /* the folder is still there, so the record stays for a later run */
    if (folder >= 0 && (set_claim(folder, name, BEING_REMOVED) < 0 ||
                        is_claimed(folder, name, IN_USE) || is_claimed(folder, ALL_NAMES, IN_USE)))
        return;

    /* Whatever else is there now, and a folder that is no longer empty, is the user's. */
    if (placeholder_remove(folder, name) < 0 && errno == EACCES)
        return;
    unlink(record_path(arena, state_root, path));
}

void placeholders_release(const char *state_root, placeholder_locks *locks)
{
    VECTOR_FOREACH (folder, locks)
        close_fd(folder);

    AUTO_ARENA struct arena arena = {0};
    const char *records = path_join(&arena, state_root, RECORDS);
    folder_entries entries = folder_list_or_empty(&arena, AT_FDCWD, records);
    string_list paths = {0};
    VECTOR_FOREACH (entry, &entries) {
        const char *path = link_read(&arena, AT_FDCWD, path_join(&arena, records, entry->name));
        if (path)
            VECTOR_PUSH(&arena, &paths, path);
    }
    string_list_sort(&paths);
    while (paths.count) /* backwards, so that a folder follows what is in it */
        remove_unless_held(&arena, state_root, paths.items[--paths.count]);
}

int placeholders_hand_over(const char *state_root, placeholder_locks *locks, pid_t pid,
                           struct error *err)
{
    if (!locks->count)
        return 0;
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    if (process < 0)
        return error_errno(err, "open process %d", pid);
    AUTO_ARENA struct arena arena = {0};
    VECTOR(int) keep = {0};
    VECTOR_PUSH(&arena, &keep, process);
    VECTOR_EXTEND(&arena, &keep, locks);

    struct child child = {.channel = -1};
    pid_t forked =
        child_fork(&child, "the process that removes the container's placeholders",
                   &(struct detachment){.keep = keep.items, .keep_count = keep.count}, err);
    close_fd(&child.channel);
    if (forked != 0)
        return forked < 0 ? -1 : 0;
    if (chdir("/") == 0 && pidfd_has_ended(process, -1))
        placeholders_release(state_root, locks);
    _exit(0);
}
