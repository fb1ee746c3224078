#include "protect/copies.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/path.h"
#include "linux/in_root.h"
#include "linux/mount_tree.h"
#include "oci/confinement.h"

enum {
    SIZE_LIMIT = 64 * 1024 * 1024
};

struct file {
    const struct protected_path *folder;
    int host_folder;
    const char *name;
    uint64_t granted; /* the inode that has a rule */
    struct file_version copied;
};

struct copier {
    int root, signals;
    VECTOR(struct file) files;
    const struct file *holders[SPARE_FILES];
    unsigned next; /* spares are used in turn, as a process may still have the last one open */
};

static void add_files(struct copier *copier, struct arena *arena, const struct map *protected,
                      const struct protected_path *folder, int host_folder, int64_t since)
{
    folder_entries entries = folder_list_or_empty(arena, host_folder, ".");
    VECTOR_FOREACH (entry, &entries) {
        struct statx status;
        if (!S_ISREG(entry->type) ||
            map_get(protected, path_join(arena, folder->path, entry->name)) ||
            statx(host_folder, entry->name, AT_SYMLINK_NOFOLLOW,
                  STATX_INO | STATX_MODE | STATX_BTIME, &status) < 0)
            continue;
        /* The watcher of root's job starts late. What all may read is no copy of root's secrets. */
        bool is_new = since && status.stx_mask & STATX_BTIME &&
                      nanoseconds_of((struct timespec){status.stx_btime.tv_sec,
                                                       status.stx_btime.tv_nsec}) >= since;
        if (!is_new || status.stx_mode & S_IROTH)
            VECTOR_PUSH(arena, &copier->files,
                        (struct file){folder, host_folder, entry->name,
                                      .granted = is_new ? 0 : status.stx_ino});
    }
}

/* By dnotify, since each of root's jobs needs this, and an account has few inotify instances. */
struct copier *copier_new(struct arena *arena, const protected_paths *paths, int root,
                          int host_root, int64_t since)
{
    struct copier *copier = ARENA_NEW(arena, struct copier);
    *copier = (struct copier){.root = root};
    sigset_t changed;
    sigemptyset(&changed);
    sigaddset(&changed, SIGIO);
    sigprocmask(SIG_BLOCK, &changed, NULL);
    struct map protected = {0};
    VECTOR_FOREACH (path, paths)
        map_put(arena, &protected, path->path, path);
    VECTOR_FOREACH (path, paths) {
        AUTO_CLOSE int found = path->kind == PROTECT_SPLIT_FOLDER
                                   ? in_root_open(host_root, path->source, LINKS_REFUSED)
                                   : -1;
        int folder = found < 0 ? -1 : openat(found, ".", O_RDONLY | O_CLOEXEC);
        if (folder >= 0 && fcntl(folder, F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0)
            add_files(copier, arena, &protected, path, folder, since);
    }
    copier->signals = copier->files.count ? signalfd(-1, &changed, SFD_NONBLOCK | SFD_CLOEXEC) : -1;
    if (copier->signals < 0)
        return NULL;
    copier_step(copier);
    return copier;
}

int copier_source(const struct copier *copier)
{
    return copier ? copier->signals : -1;
}

/* Returns the spare, filled. We may have more rights than the job, so the mode must let it read. */
static int fill_spare(const struct copier *copier, unsigned number, const struct file *file)
{
    AUTO_ARENA struct arena arena = {0};
    const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_CLOSE int folder = in_root_open(copier->root, SPARES_FOLDER, LINKS_REFUSED);
    AUTO_CLOSE int spare = openat(folder, text_format(&arena, "%u", number), O_WRONLY | flags);
    AUTO_CLOSE int original = openat(file->host_folder, file->name, O_RDONLY | flags);
    struct stat status, own;
    if (fstat(original, &status) < 0 || fstat(spare, &own) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > SIZE_LIMIT ||
        !(status.st_mode & (status.st_uid == own.st_uid ? S_IRUSR : S_IROTH)))
        return -1;
    /* Cut only afterwards, as the job may be reading this spare. */
    ssize_t length = sendfile(spare, original, NULL, (size_t)status.st_size);
    if (length < 0 || ftruncate(spare, length) < 0 ||
        fchmod(spare, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR) < 0 ||
        futimens(spare, (struct timespec[]){status.st_atim, status.st_mtim}) < 0)
        return -1;
    return take_fd(&spare);
}

/* Returns the number of the spare that is or is to be mounted on it, or -1. */
static int choose_spare(struct copier *copier, const struct file *file, bool is_covered)
{
    for (int number = 0; number < SPARE_FILES; number++) {
        if (copier->holders[number] == file && is_covered)
            return number;
        if (copier->holders[number] == file)
            copier->holders[number] = NULL;
    }
    for (int tries = 0; !is_covered && tries < SPARE_FILES; tries++) {
        int number = (int)(copier->next++ % SPARE_FILES);
        if (!copier->holders[number])
            return number;
    }
    return -1;
}

static void copy(struct copier *copier, const struct file *file)
{
    AUTO_CLOSE int folder = in_root_open(copier->root, file->folder->path, LINKS_REFUSED);
    AUTO_CLOSE int shown = openat(folder, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct file_identity identity;
    int number =
        identify(shown, &identity) < 0 ? -1 : choose_spare(copier, file, identity.is_mount_root);
    AUTO_CLOSE int spare = number < 0 ? -1 : fill_spare(copier, (unsigned)number, file);
    if (spare < 0 || identity.is_mount_root)
        return;
    AUTO_CLOSE int tree = mount_tree_clone(spare, false);
    if (tree >= 0 && mount_tree_change(tree, MOUNT_READ_ONLY, false) == 0 &&
        mount_tree_attach(tree, shown) == 0)
        copier->holders[number] = file;
}

void copier_step(struct copier *copier)
{
    struct signalfd_siginfo info;
    while (read(copier->signals, &info, sizeof(info)) > 0)
        continue;
    VECTOR_FOREACH (file, &copier->files) {
        struct stat status;
        if (fstatat(file->host_folder, file->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            status.st_ino == file->granted)
            continue;
        /* From now on the copy must also follow what is written in place. */
        fcntl(file->host_folder, F_NOTIFY, DN_MODIFY | DN_MULTISHOT);
        if (file_version_update(&file->copied, &status))
            copy(copier, file);
    }
}
