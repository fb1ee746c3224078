#include "policy/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/id_map.h"
#include "linux/landlock.h"
#include "protect/placeholders.h"

enum {
    SOCKET_TABLE_LIMIT = 256 * 1024 * 1024,
    FIELDS_BEFORE_SOCKET_PATH = 7
};

static struct machine *machine_of(struct host *host)
{
    return (struct machine *)((char *)host - offsetof(struct machine, host));
}

struct host_file machine_examine(struct arena *arena, const char *path)
{
    struct stat status;
    const char *target = NULL;
    if (file_examine_cached(AT_FDCWD, path, &status) < 0 ||
        (S_ISLNK(status.st_mode) && !(target = link_read(arena, AT_FDCWD, path))))
        return (struct host_file){.problem = errno};
    if (is_placeholder(&status)) /* another job's, and gone when that ends */
        return (struct host_file){.problem = ENOENT};
    return (struct host_file){status.st_mode & S_IFMT,
                              0,
                              target,
                              status.st_rdev,
                              S_ISREG(status.st_mode) && status.st_nlink > 1,
                              status.st_mode & 0111};
}

static const struct host_file *examine(struct host *host, const char *path)
{
    struct machine *machine = machine_of(host);
    struct host_file *file = map_get(&machine->examined, path);
    if (file)
        return file;
    file = ARENA_NEW(machine->arena, struct host_file);
    map_put(machine->arena, &machine->examined, path, file);

    *file = machine_examine(machine->arena, path);
    return file;
}

static int list(struct host *host, struct arena *arena, const char *path, folder_entries *entries,
                struct error *err)
{
    (void)host;
    return folder_list(arena, AT_FDCWD, path, entries, err);
}

static int read_file(struct host *host, const char *path, size_t limit, struct buffer *content,
                     struct error *err)
{
    return file_read_regular(machine_of(host)->arena, AT_FDCWD, path, limit, content, err);
}

static bool may_change(struct host *host, const char *path)
{
    (void)host;
    struct stat status;
    return access(path, W_OK | X_OK) == 0 ||
           (errno != EROFS && (lstat(path, &status) < 0 || status.st_uid == geteuid()));
}

static const mount_table *mounts(struct host *host, struct error *err)
{
    struct machine *machine = machine_of(host);
    if (!machine->mounts.count && mountinfo_read(machine->arena, &machine->mounts, err) < 0)
        return NULL;
    return &machine->mounts;
}

static int sockets(struct host *host, string_list *paths, struct error *err)
{
    struct arena *arena = machine_of(host)->arena;
    struct buffer table;
    if (file_read(arena, AT_FDCWD, "/proc/self/net/unix", SOCKET_TABLE_LIMIT, &table, err) < 0)
        return -1;

    *paths = (string_list){0};
    for (char *line; (line = strsep(&table.data, "\n"));) {
        for (int i = 0; i < FIELDS_BEFORE_SOCKET_PATH; i++) {
            line += strspn(line, " ");
            line += strcspn(line, " ");
        }
        if (text_after(line, " /"))
            VECTOR_PUSH(arena, paths, line + 1);
    }
    string_list_sort(paths);
    return 0;
}

static bool can_limit(struct host *host, const char *controller)
{
    enum cgroup_manager *manager = &machine_of(host)->cgroup_manager;
    return *manager != CGROUP_MANAGER_DISABLED && cgroup_can_limit(controller, manager);
}

static uid_t outer_uid(struct host *host)
{
    id_extents map;
    struct error unread;
    return id_map_read(machine_of(host)->arena, "/proc/self/uid_map", &map, &unread) < 0
               ? (uid_t)-1
               : id_map_outside(&map, host->uid);
}

static string_list cpus(struct host *host)
{
    struct arena *arena = machine_of(host)->arena;
    string_list usable = {0};
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof(set), &set) == 0)
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &set))
                VECTOR_PUSH(arena, &usable, text_format(arena, "%d", cpu));
    return usable;
}

struct machine *machine_new(struct arena *arena, enum cgroup_manager cgroup_manager)
{
    struct machine *machine = ARENA_NEW(arena, struct machine);
    machine->arena = arena;
    machine->cgroup_manager = cgroup_manager;

    struct host *host = &machine->host;
    *host = (struct host){
        .gid = getegid(), /* the only one that an ordinary user may map */
        .directory = getcwd(arena_alloc(arena, PATH_MAX, 1), PATH_MAX),
        .landlock_abi = landlock_abi(),
        .examine = examine,
        .list = list,
        .read = read_file,
        .may_change = may_change,
        .mounts = mounts,
        .sockets = sockets,
        .can_limit = can_limit,
        .outer_uid = outer_uid,
        .cpus = cpus,
    };
    struct utsname *names = ARENA_NEW(arena, struct utsname);
    uname(names);
    host->name = names->nodename;
    getrlimit(RLIMIT_NOFILE, &host->open_files);
    getrlimit(RLIMIT_NPROC, &host->tasks);
    for (char **entry = environ; *entry; entry++)
        VECTOR_PUSH(arena, &host->environment, *entry);
    return machine;
}

void machine_set_account(struct machine *machine, const struct account *account)
{
    machine->host.user = account->name;
    machine->host.home = account->home;
    machine->host.shell = account->shell;
    machine->host.uid = account->uid;
}
