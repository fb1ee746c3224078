/* What each use of a file asks for. */
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "learn/grants.h"

/* Caches in /tmp that runtimes fill and read back, and make again where they are missing. */
static const char *const scratch_caches[] = {"hsperfdata_", "node-compile-cache", "pytest-of-",
                                             "v8-compile-cache"};

/* Their servers run commands, or use the caller's keys, for whoever connects. */
static const char *const powerful_sockets[] = {
    "*/docker.sock",     "*/podman.sock",       "*/containerd.sock", "*/crio.sock",
    "*/buildkitd.sock",  "*/libvirt-sock",      "*/lxd/unix.socket", "*/incus/unix.socket",
    "*/systemd/private", "*/system_bus_socket", "/run/user/*/bus",   "*/S.gpg-agent*",
    "*/keyring/*",       "*/gcr/ssh",           "*/ssh-agent*",      "*/openssh_agent",
    "*/tmux-*/*",
};

static struct resolution look_now(const struct planner *planner, const char *path)
{
    return terrain_resolve(planner->arena, getpid(), path);
}

static bool is_scratch_cache(const char *entry)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scratch_caches); i++)
        if (text_after(path_name(entry), scratch_caches[i]))
            return true;
    return false;
}

/* What an earlier run left in /tmp is still temporary, unless it is input to this one. */
static void find_temporary(struct planner *planner)
{
    struct arena *arena = planner->arena;
    const char *directory = planner->terrain->directory;
    struct map with_input = {0};
    VECTOR_FOREACH (use, &planner->record->uses) {
        const char *entry = terrain_scratch_entry(arena, (*use)->path);
        if (entry && ((*use)->is_input || (directory && path_below(directory, entry))))
            map_put(arena, &with_input, entry, *use);
    }
    VECTOR_FOREACH (use, &planner->record->uses) {
        const char *entry = terrain_scratch_entry(arena, (*use)->path);
        if (!entry || map_get(&planner->temporary, entry))
            continue;
        const struct file_use *top = map_get(&planner->record->by_path, entry);
        bool is_redone = top && (top->made_if_missing || top->removed);
        if (is_scratch_cache(entry) || (top && top->made) ||
            (is_redone && !map_get(&with_input, entry)))
            map_put(arena, &planner->temporary, entry, *use);
    }
}

static void note_if_left_behind(struct planner *planner, const struct file_use *use)
{
    if (map_get(&planner->temporary, use->path) && !is_scratch_cache(use->path) &&
        !planner_covers(planner, use->path, true) && look_now(planner, use->path).file.type)
        lesson_note(planner->lesson,
                    "the command left %s behind; a job's %s is its own and vanishes, unless the "
                    "host's is granted",
                    use->path, path_parent(planner->arena, use->path));
}

static struct wish *ask(struct planner *planner, const char *verb, const char *path, bool writable)
{
    if (planner_covers(planner, path, writable))
        return NULL;
    const char *objection = terrain_objection(planner->arena, planner->terrain, path);
    struct wish *wish = objection ? NULL : planner_wish(planner, path, writable);
    if (objection || wish)
        lesson_find(planner->lesson, verb, path, objection);
    return wish;
}

/* A grant of the entry alone serves a command that takes the entry as it finds it. */
static void ask_for_entry(struct planner *planner, const struct file_use *use,
                          const char *objection)
{
    mode_t type = look_now(planner, use->path).file.type;
    if (planner_covers(planner, use->path, true) && !use->removed)
        return;
    if (use->removed || !(S_ISDIR(type) || (S_ISREG(type) && !use->only_new)))
        lesson_find(
            planner->lesson, use->made ? "create" : "remove or replace", use->path,
            text_format(planner->arena, "it takes a grant of its folder, and %s", objection));
    else if (ask(planner, "create", use->path, true))
        lesson_note(planner->lesson,
                    "a job cannot create %s, so that is granted by name: it must exist wherever "
                    "the profile is run",
                    use->path);
}

static void ask_for_folder(struct planner *planner, const struct file_use *use)
{
    const char *folder = path_parent(planner->arena, use->path);
    if (planner_covers(planner, folder, true))
        return;
    const char *objection = terrain_is_jobs_own(folder)
                                ? "a job has its own"
                                : terrain_objection(planner->arena, planner->terrain, folder);
    if (objection)
        ask_for_entry(planner, use, objection);
    else if (planner_wish(planner, folder, true))
        lesson_find(planner->lesson, use->removed && !use->made ? "remove or replace" : "create",
                    use->path, NULL);
}

static bool is_powerful_socket(const char *path)
{
    for (size_t i = 0; i < ARRAY_LENGTH(powerful_sockets); i++)
        if (fnmatch(powerful_sockets[i], path, 0) == 0)
            return true;
    return false;
}

static void ask_for_socket(struct planner *planner, const char *path)
{
    if (planner_covers(planner, path, true))
        return;
    if (is_powerful_socket(path))
        lesson_find(planner->lesson, "connect to", path,
                    "its server would run commands or use keys for the job");
    else if (terrain_scratch_entry(planner->arena, path))
        lesson_find(planner->lesson, "connect to", path, "the name of a socket there seldom lasts");
    else if (ask(planner, "connect to", path, true))
        lesson_note(planner->lesson, "the socket %s is granted, and so is all that its server does",
                    path);
}

static bool is_only_looked_at(const struct file_use *use)
{
    return !use->read && !use->changed && !use->connected && !use->made && !use->removed;
}

/* The .git of a checkout that the caller is in, if `path` lies in it and the command found it
 * there. */
static const char *git_folder_around(const struct planner *planner, const char *path)
{
    const char *end = strstr(path, "/.git/");
    if (!end || !planner->terrain->directory)
        return NULL;
    const char *folder = text_copy(planner->arena, path, (size_t)(end - path) + strlen("/.git"));
    const struct file_use *use = map_get(&planner->record->by_path, folder);
    return path_below(planner->terrain->directory, path_parent(planner->arena, folder)) &&
                   !(use && use->made)
               ? folder
               : NULL;
}

static bool is_written_by_name(const struct planner *planner, const char *path)
{
    const struct wish *grant = map_get(&planner->granted, path);
    return grant && grant->writable;
}

/* No grant of a checkout lets a job write there: see translate/git/git.h. */
static void ask_for_git(struct planner *planner, const char *folder, const char *path)
{
    const char *within = path_below(path, folder);
    const char *setting = path_below(path, path_join(planner->arena, folder, "hooks")) ? "hooks"
                          : text_after(within, "config")                               ? "config"
                                                                                       : NULL;
    if (setting) {
        const char *named = path_join(planner->arena, folder, setting);
        if (!is_written_by_name(planner, named))
            lesson_find(planner->lesson, "write", named,
                        "that would let the job have git run any command");
    } else if (!planner->lesson->from_failures && text_after(within, "index")) {
        ask(planner, "read", folder, false); /* `git status` refreshes it, and can do without */
    } else if (!is_written_by_name(planner, folder)) {
        struct wish *wish = planner_wish(planner, folder, true);
        if (wish)
            wish->by_name = true;
        lesson_find(planner->lesson, "write", path, NULL);
        lesson_note(planner->lesson, "%s is granted for writing, so the job may commit", folder);
    }
}

static void read_use(struct planner *planner, const struct file_use *use)
{
    const char *denial = map_nearest(&planner->denied, use->path);
    if (denial) {
        lesson_find(planner->lesson, "use", use->path, denial);
        return;
    }
    const char *git_folder = git_folder_around(planner, use->path);
    if (git_folder && (use->made || use->removed || use->changed)) {
        ask_for_git(planner, git_folder, use->path);
        return;
    }
    if (use->made || use->removed ||
        (use->made_if_missing && terrain_is_in_checkout(planner->terrain, use->path)))
        ask_for_folder(planner, use);
    if (use->made)
        return;
    if (use->connected)
        ask_for_socket(planner, use->path);
    else if (use->changed)
        ask(planner, "write", use->path, true);
    else if (use->read)
        ask(planner, "read", use->path, false);
}

static bool is_same(const char *path, const char *other)
{
    return other && text_equal(path, other);
}

static bool is_idle_look(const struct planner *planner, const struct file_use *use)
{
    /* `ls -l ~` looks at each entry, but in a job it finds none to look at. */
    const struct file_use *folder =
        map_get(&planner->record->by_path, path_parent(planner->arena, use->path));
    /* Every bash looks at the folder that the user came from. */
    return (folder && folder->read) || is_same(use->path, planner->terrain->former_directory);
}

/* Whether it is in the home, and part of neither the checkout, a cache nor a given grant. */
static bool is_private(const struct planner *planner, const char *path)
{
    const struct terrain *terrain = planner->terrain;
    return path_below(path, terrain->real_home) && !terrain_is_in_checkout(terrain, path) &&
           terrain_cache_around(planner->arena, terrain, path) == path &&
           !planner_covers(planner, path, false);
}

/* Only a grant makes a path exist, but a mere look does not justify every grant. */
static void read_look(struct planner *planner, const struct file_use *use)
{
    bool is_start = is_same(use->path, planner->terrain->directory);
    if (!is_start && is_idle_look(planner, use))
        return;
    struct resolution at = look_now(planner, use->path);
    bool is_top_folder = S_ISDIR(at.file.type) && path_name(at.path) == at.path + 1;
    if (is_top_folder && !is_start)
        return;
    if (!(S_ISDIR(at.file.type) || S_ISREG(at.file.type)) || terrain_is_jobs_own(at.path) ||
        map_get(&planner->on_the_way, at.path) || map_nearest(&planner->denied, at.path) ||
        terrain_objection(planner->arena, planner->terrain, at.path))
        return;
    if (S_ISDIR(at.file.type) && !is_start && is_private(planner, at.path))
        lesson_find(planner->lesson, "find", at.path,
                    "it only saw that the folder exists, and a grant would open all of it");
    else
        ask(planner, "find", at.path, false);
}

/* Cargo's record of what it used is a database, whose journal would take a grant of ~/.cargo. */
static bool is_dispensable(const struct planner *planner, const char *path)
{
    const char *in_home = path_below(path, planner->terrain->real_home);
    return in_home && text_after(in_home, ".cargo/.global-cache");
}

static int compare_uses(const void *a, const void *b)
{
    return path_compare((*(struct file_use *const *)a)->path, (*(struct file_use *const *)b)->path);
}

void planner_read_uses(struct planner *planner)
{
    find_temporary(planner);
    VECTOR(const struct file_use *) uses = {0};
    VECTOR_FOREACH (use, &planner->record->uses) {
        note_if_left_behind(planner, *use);
        if (!terrain_is_jobs_own((*use)->path) && !is_dispensable(planner, (*use)->path) &&
            !map_nearest(&planner->temporary, (*use)->path))
            VECTOR_PUSH(planner->arena, &uses, *use);
    }
    if (uses.count)
        qsort(uses.items, uses.count, sizeof(struct file_use *), compare_uses);

    VECTOR_FOREACH (use, &uses)
        read_use(planner, *use);
    VECTOR_FOREACH (link, &planner->record->links)
        planner_mark_way_to(planner, *link);
    planner_settle(planner);
    /* From the inside out, since a folder needs no grant once something in it has one. */
    for (size_t i = uses.count; i > 0; i--)
        if (is_only_looked_at(uses.items[i - 1]))
            read_look(planner, uses.items[i - 1]);
}
