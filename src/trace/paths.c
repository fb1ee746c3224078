#include "trace/paths.h"

#include "base/path.h"
#include "policy/machine.h"
#include "translate/translate.h"

static const char *const scratch_folders[] = {"/tmp", "/var/tmp", "/dev/shm"};

/* Unlike the translator's host, it keeps no answer: the command is changing the files. */
struct live_host {
    struct host host;
    struct arena *arena;
    pid_t task;
};

static const struct host_file *examine(struct host *host, const char *path)
{
    const struct live_host *live = (const struct live_host *)host;
    struct host_file *file = ARENA_NEW(live->arena, struct host_file);
    if (text_equal(path, "/proc/self") || text_equal(path, "/proc/thread-self"))
        *file = (struct host_file){S_IFLNK, .target = text_format(live->arena, "%d", live->task)};
    else
        *file = machine_examine(live->arena, path);
    return file;
}

struct resolution path_resolve_live(struct arena *arena, pid_t task, const char *path)
{
    struct live_host live = {.host.examine = examine, .arena = arena, .task = task};
    return view_resolve(view_of_host(arena, &live.host), path);
}

bool path_is_scratch(const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scratch_folders); i++)
        if (text_equal(path, scratch_folders[i]))
            return true;
    return false;
}

bool path_is_jobs_own(const char *path)
{
    /* The name of the caller's cgroup differs from login to login, and is not the job's. */
    return path_below(path, "/proc") || path_below(path, "/sys/fs/cgroup") ||
           text_equal(path, "/dev") || device_is_standard(path) || path_is_scratch(path) ||
           text_equal(path, "/etc/passwd") || text_equal(path, "/etc/group");
}

const char *path_scratch_entry(struct arena *arena, const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scratch_folders); i++) {
        const char *rest = path_below(path, scratch_folders[i]);
        if (rest && *rest)
            return text_copy(arena, path, (size_t)(strchrnul(rest, '/') - path));
    }
    return NULL;
}
