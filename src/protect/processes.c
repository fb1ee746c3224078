#include "protect/processes.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "linux/in_root.h"

enum {
    STAT_LIMIT = 4096
};

typedef bool process_test(struct arena *arena, int proc, const char *pid, const void *context);

static bool any_process(int root, process_test *test, const void *context)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int proc = in_root_open(root, "/proc", LINKS_REFUSED);
    folder_entries entries;
    struct error unlisted;
    if (folder_list(&arena, proc, ".", &entries, &unlisted) < 0)
        return true;
    VECTOR_FOREACH (entry, &entries)
        if (isdigit((unsigned char)*entry->name) && test(&arena, proc, entry->name, context))
            return true;
    return false;
}

static bool is_busy(struct arena *arena, int proc, const char *pid, const void *context)
{
    (void)context;
    folder_entries threads = folder_list_or_empty(arena, proc, path_join(arena, pid, "task"));
    VECTOR_FOREACH (thread, &threads) {
        const char *path = text_format(arena, "%s/task/%s/stat", pid, thread->name);
        const char *state = strrchr(file_read_or_empty(arena, proc, path, STAT_LIMIT).data, ')');
        if (state && (text_after(state, ") R") || text_after(state, ") D")))
            return true;
    }
    return false;
}

bool processes_are_busy(int root)
{
    return any_process(root, is_busy, NULL);
}

static bool leads_to(int proc, const char *link, const struct file_identity *file)
{
    AUTO_CLOSE int fd = openat(proc, link, O_PATH | O_CLOEXEC);
    struct file_identity held;
    return fd >= 0 && identify(fd, &held) == 0 && held.mount_id == file->mount_id &&
           held.inode == file->inode;
}

static bool holds(struct arena *arena, int proc, const char *pid, const void *file)
{
    const char *folder = path_join(arena, pid, "fd");
    folder_entries descriptors = folder_list_or_empty(arena, proc, folder);
    VECTOR_FOREACH (descriptor, &descriptors)
        if (leads_to(proc, path_join(arena, folder, descriptor->name), file))
            return true;
    return leads_to(proc, path_join(arena, pid, "cwd"), file);
}

bool processes_hold(int root, const struct file_identity *file)
{
    return any_process(root, holds, file);
}
