#include "made_up_host.h"

#include <sys/stat.h>

#include "base/path.h"

static struct arena *arena;

static const struct {
    const char *path;
    struct host_file file;
} files[] = {
    {"/", {.type = S_IFDIR}},
    {"/dev", {.type = S_IFDIR}},
    {"/dev/sda", {.type = S_IFBLK}},
    {"/dev/nvidia0", {.type = S_IFCHR}},
    {"/etc", {.type = S_IFDIR}},
    {"/etc/shadow", {.type = S_IFREG}},
    {"/image", {.type = S_IFDIR}},
    {"/image/bin", {.type = S_IFDIR}},
    {"/image/etc", {.type = S_IFDIR}},
    {"/image/etc/passwd", {.type = S_IFREG}},
    {"/intermediate-mountpoint-1", {.type = S_IFDIR}},
    {"/init", {.type = S_IFREG}},
    {"/loop", {.type = S_IFLNK, .target = "loop"}},
    {"/repo", {.type = S_IFDIR}},
    {"/repo/.git", {.type = S_IFDIR}},
    {"/repo/.git/config", {.type = S_IFREG}},
    {"/repo/.git/hooks", {.type = S_IFDIR}},
    {"/repo/tools", {.type = S_IFDIR}},
    {"/ro", {.type = S_IFDIR}},
    {"/ro/agent", {.type = S_IFSOCK}},
    {"/ro/disk", {.type = S_IFDIR}},
    {"/ro/secret", {.type = S_IFREG}},
    {"/ws", {.type = S_IFDIR}},
    {"/ws/a", {.type = S_IFDIR}},
    {"/ws/a/deep", {.type = S_IFSOCK}},
    {"/ws/link", {.type = S_IFLNK, .target = "a"}},
    {"/ws/near", {.type = S_IFSOCK}},
};

bool has_cgroups;

static const struct host_file *examine(struct host *host, const char *path)
{
    (void)host;
    static const struct host_file missing = {.problem = ENOENT};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (text_equal(files[i].path, path))
            return &files[i].file;
    return &missing;
}

static int list(struct host *host, struct arena *memory, const char *path, folder_entries *entries,
                struct error *error)
{
    (void)host, (void)error;
    *entries = (folder_entries){0};
    for (size_t i = 1; i < ARRAY_LENGTH(files); i++)
        if (text_equal(path_parent(arena, files[i].path), path))
            VECTOR_PUSH(memory, entries,
                        (struct folder_entry){path_name(files[i].path), files[i].file.type});
    return 0;
}

static int read_file(struct host *host, const char *path, size_t limit, struct buffer *content,
                     struct error *error)
{
    (void)limit;
    *content = (struct buffer){0};
    if (text_equal(path, "/repo/.git/config"))
        buffer_add_text(arena, content, "[core]\nhooksPath = tools\n[include]\npath = ../more\n");
    errno = examine(host, path)->problem;
    return errno ? error_errno(error, "open %s", path) : 0;
}

static bool may_change(struct host *host, const char *path)
{
    (void)host;
    return path_below(path, "/ws") || path_below(path, "/repo");
}

static const mount_table *mounts(struct host *host, struct error *error)
{
    (void)host;
    const char *text = "1 0 8:1 / / rw - ext4 a rw\n2 1 8:2 / /ro/disk rw - ext4 b rw\n";
    mount_table *table = ARENA_NEW(arena, mount_table);
    char *copy = text_copy(arena, text, strlen(text));
    return mountinfo_parse(arena, copy, table, error) < 0 ? NULL : table;
}

static int sockets(struct host *host, string_list *paths, struct error *error)
{
    (void)host, (void)error;
    *paths = text_split(arena, "/ro/agent /ws/a/deep /ws/near /gone", ' ');
    return 0;
}

static bool can_limit(struct host *host, const char *controller)
{
    (void)host, (void)controller;
    return has_cgroups;
}

static uid_t outer_uid(struct host *host)
{
    return host->uid;
}

static string_list cpus(struct host *host)
{
    (void)host;
    return text_split(arena, "0 1 4", ' ');
}

struct host made_up_host(struct arena *memory, int landlock_abi)
{
    arena = memory;
    return (struct host){
        .user = "ada",
        .home = "/ws",
        .shell = "/bin/sh",
        .uid = 1000,
        .gid = 1000,
        .name = "box",
        .directory = "/",
        .open_files = {1024, 4096},
        .tasks = {10000, 10000},
        .landlock_abi = landlock_abi,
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
}
