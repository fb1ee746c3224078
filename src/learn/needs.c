/* The grant that each use of a file needs. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/path.h"
#include "learn/grant_set.h"

static struct resolution resolve_now(const struct grant_set *set, const char *path)
{
    return path_resolve_live(set->arena, getpid(), path);
}

/* Caches in /tmp that runtimes fill and read back, and make again where they are missing. */
static bool is_scratch_cache(const char *entry)
{
    return text_matches_any(path_name(entry),
                            "hsperfdata_* node-compile-cache* pytest-of-* v8-compile-cache*");
}

/* What an earlier run left in /tmp is still temporary, unless it is input to this one. */
static void find_temporary(struct grant_set *set)
{
    struct arena *arena = set->arena;
    const char *directory = set->tree->directory;
    struct map with_input = {0};
    VECTOR_FOREACH (use, &set->record->uses) {
        const char *entry = path_scratch_entry(arena, (*use)->path);
        if (entry && ((*use)->is_input || (directory && path_below(directory, entry))))
            map_put(arena, &with_input, entry, *use);
    }
    VECTOR_FOREACH (use, &set->record->uses) {
        const char *entry = path_scratch_entry(arena, (*use)->path);
        if (!entry || map_get(&set->temporary, entry))
            continue;
        const struct file_use *top = map_get(&set->record->by_path, entry);
        bool is_redone = top && (top->made_if_missing || top->removed);
        if (is_scratch_cache(entry) || (top && top->made) ||
            (is_redone && !map_get(&with_input, entry)))
            map_put(arena, &set->temporary, entry, *use);
    }
}

static void note_if_left_behind(struct grant_set *set, const struct file_use *use)
{
    if (map_get(&set->temporary, use->path) && !is_scratch_cache(use->path) &&
        !grant_set_covers(set, use->path, true) && resolve_now(set, use->path).file.type)
        learned_note(set->learned,
                     "the command left %s behind; a job's %s is its own and vanishes, unless the "
                     "host's is granted",
                     use->path, path_parent(set->arena, use->path));
}

static struct needed_grant *ask(struct grant_set *set, const char *verb, const char *path,
                                bool writable)
{
    if (grant_set_covers(set, path, writable))
        return NULL;
    const char *objection = host_tree_objection(set->arena, set->tree, path);
    struct needed_grant *grant = objection ? NULL : grant_set_add_path(set, path, writable);
    if (objection || grant)
        learned_report(set->learned, verb, path, objection);
    return grant;
}

static void ask_for_home(struct grant_set *set, const struct file_use *use)
{
    learned_report(set->learned, "create", use->path, NULL);
    if (set->learned->additions.filesystem.home.value)
        return;
    learned_add(set->learned, "filesystem.home", "private");
    learned_note(set->learned,
                 "the job gets a private home for files such as %s, which vanish with it; to keep "
                 "them, name a folder in filesystem.home",
                 use->path);
}

/* For a folder that may not be granted. The entry alone will do, if it may exist beforehand. */
static void ask_for_entry(struct grant_set *set, const struct file_use *use, const char *objection)
{
    mode_t type = resolve_now(set, use->path).file.type;
    bool in_home = path_below(use->path, set->tree->real_home);
    if (grant_set_covers(set, use->path, true) && !use->removed)
        return;
    if (use->removed || !(S_ISDIR(type) || (S_ISREG(type) && !use->only_new))) {
        if (use->made && in_home && !host_tree_secret_around(set->tree, use->path))
            ask_for_home(set, use);
        else
            learned_report(
                set->learned, use->made ? "create" : "remove or replace", use->path,
                text_format(set->arena, "it takes a grant of its folder, and %s", objection));
    } else if (ask(set, "create", use->path, true) && !(in_home && S_ISDIR(type))) {
        learned_note(set->learned,
                     "a job cannot create %s, so that is granted by name: it must exist wherever "
                     "the profile is run",
                     use->path);
    }
}

/* Programs save by a rename from a name beside the file, which may already fail to be made. */
static void note_single_file(struct grant_set *set, const struct file_use *use)
{
    const char *folder = path_parent(set->arena, use->path);
    VECTOR_FOREACH (each, &set->grants) {
        const struct needed_grant *grant = *each;
        if (grant->given && grant->writable && !grant->is_folder &&
            text_equal(path_parent(set->arena, grant->path), folder) &&
            (use->made || text_equal(grant->path, use->path)))
            learned_note(set->learned,
                         "%s is granted alone, so it is a mount point, which cannot be saved by a "
                         "rename; grant its folder, or move it to a folder of its own",
                         grant->path);
    }
}

static bool is_in_own_home(const struct grant_set *set, const char *path)
{
    return set->learned->given->filesystem.home.value && path_below(path, set->tree->real_home) &&
           !grant_set_covers(set, path, false) && !host_tree_is_in_checkout(set->tree, path);
}

static void ask_for_folder(struct grant_set *set, const struct file_use *use)
{
    const char *folder = path_parent(set->arena, use->path);
    if (grant_set_covers(set, folder, true) || (use->made && is_in_own_home(set, use->path)))
        return;
    if (set->learned->from_failures)
        note_single_file(set, use);
    const char *objection = path_is_jobs_own(folder)
                                ? "a job has its own"
                                : host_tree_objection(set->arena, set->tree, folder);
    if (objection)
        ask_for_entry(set, use, objection);
    else if (grant_set_add_path(set, folder, true))
        learned_report(set->learned, use->removed && !use->made ? "remove or replace" : "create",
                       use->path, NULL);
}

/* Whether the socket's server runs commands, or uses the caller's keys, for whoever connects. */
static bool is_powerful_socket(const char *path)
{
    return text_matches_any(
        path, "*/docker.sock */podman.sock */containerd.sock */crio.sock */buildkitd.sock "
              "*/libvirt-sock */lxd/unix.socket */incus/unix.socket */systemd/private "
              "*/system_bus_socket /run/user/*/bus */S.gpg-agent* */keyring/* */gcr/ssh "
              "*/ssh-agent* */openssh_agent */tmux-*/*");
}

static void ask_for_socket(struct grant_set *set, const char *path)
{
    if (grant_set_covers(set, path, true))
        return;
    if (is_powerful_socket(path))
        learned_report(set->learned, "connect to", path,
                       "its server would run commands or use keys for the job");
    else if (path_scratch_entry(set->arena, path))
        learned_report(set->learned, "connect to", path, "the name of a socket there seldom lasts");
    else if (ask(set, "connect to", path, true))
        learned_note(set->learned, "the socket %s is granted, and so is all that its server does",
                     path);
}

static bool is_only_looked_at(const struct file_use *use)
{
    return !use->read && !use->changed && !use->connected && !use->made && !use->removed;
}

/* The .git that holds `path`, if the caller is in its checkout and the command did not make it. */
static const char *git_folder_around(const struct grant_set *set, const char *path)
{
    const char *end = strstr(path, "/.git/");
    if (!end || !set->tree->directory)
        return NULL;
    const char *folder = text_copy(set->arena, path, (size_t)(end - path) + strlen("/.git"));
    const struct file_use *use = map_get(&set->record->by_path, folder);
    return path_below(set->tree->directory, path_parent(set->arena, folder)) && !(use && use->made)
               ? folder
               : NULL;
}

static bool is_written_by_name(const struct grant_set *set, const char *path)
{
    const struct needed_grant *grant = map_get(&set->granted, path);
    return grant && grant->writable;
}

/* No grant of a checkout lets a job write there: it takes a grant that names .git. */
static void ask_for_git(struct grant_set *set, const char *folder, const char *path)
{
    const char *within = path_below(path, folder);
    const char *setting = path_below(path, path_join(set->arena, folder, "hooks")) ? "hooks"
                          : text_after(within, "config")                           ? "config"
                                                                                   : NULL;
    if (setting) {
        const char *named = path_join(set->arena, folder, setting);
        if (!is_written_by_name(set, named))
            learned_report(set->learned, "write", named,
                           "that would let the job have git run any command");
    } else if (!set->learned->from_failures && text_after(within, "index")) {
        ask(set, "read", folder, false); /* `git status` refreshes it, and can do without */
    } else if (!is_written_by_name(set, folder)) {
        struct needed_grant *grant = grant_set_add_path(set, folder, true);
        if (grant)
            grant->by_name = true;
        learned_report(set->learned, "write", path, NULL);
        learned_note(set->learned, "%s is granted for writing, so the job may commit", folder);
    }
}

static void read_use(struct grant_set *set, const struct file_use *use)
{
    const char *denial = map_nearest(&set->denied, use->path);
    if (denial) {
        learned_report(set->learned, "use", use->path, denial);
        return;
    }
    const char *git_folder = git_folder_around(set, use->path);
    if (git_folder && (use->made || use->removed || use->changed)) {
        ask_for_git(set, git_folder, use->path);
        return;
    }
    if (use->made || use->removed ||
        (use->made_if_missing && host_tree_is_in_checkout(set->tree, use->path)))
        ask_for_folder(set, use);
    if (use->made)
        return;
    if (use->connected)
        ask_for_socket(set, use->path);
    else if (use->changed)
        ask(set, "write", use->path, true);
    else if (use->read)
        ask(set, "read", use->path, false);
}

static bool is_idle_look(const struct grant_set *set, const struct file_use *use)
{
    /* `ls -l ~` looks at each entry, but in a job it finds none to look at. */
    const struct file_use *folder =
        map_get(&set->record->by_path, path_parent(set->arena, use->path));
    /* Every bash looks at the folder that the user came from. */
    return (folder && folder->read) || text_equal(use->path, set->tree->former_directory ?: "");
}

/* Whether it is in the home, and part of neither the checkout, a cache nor a given grant. */
static bool is_private(const struct grant_set *set, const char *path)
{
    const struct host_tree *tree = set->tree;
    return path_below(path, tree->real_home) && !host_tree_is_in_checkout(tree, path) &&
           host_tree_cache_around(set->arena, tree, path) == path &&
           !grant_set_covers(set, path, false);
}

/* A job cannot even stat a path without a grant, but a stat does not justify a wide one. */
static void read_look(struct grant_set *set, const struct file_use *use)
{
    bool is_start = text_equal(use->path, set->tree->directory ?: "");
    if (!is_start && is_idle_look(set, use))
        return;
    struct resolution at = resolve_now(set, use->path);
    bool is_top_folder = S_ISDIR(at.file.type) && path_name(at.path) == at.path + 1;
    if (is_top_folder && !is_start)
        return;
    if (!(S_ISDIR(at.file.type) || S_ISREG(at.file.type)) || path_is_jobs_own(at.path) ||
        map_get(&set->on_the_way, at.path) || map_nearest(&set->denied, at.path) ||
        host_tree_objection(set->arena, set->tree, at.path))
        return;
    if (S_ISDIR(at.file.type) && !is_start && is_private(set, at.path))
        learned_report(set->learned, "find", at.path,
                       "it only saw that the folder exists, and a grant would open all of it");
    else
        ask(set, "find", at.path, false);
}

/* Cargo's record of what it used is a database, whose journal would take a grant of ~/.cargo. */
static bool is_dispensable(const struct grant_set *set, const char *path)
{
    const char *in_home = path_below(path, set->tree->real_home);
    return in_home && text_after(in_home, ".cargo/.global-cache");
}

static int compare_uses(const void *a, const void *b)
{
    return path_compare((*(struct file_use *const *)a)->path, (*(struct file_use *const *)b)->path);
}

void grant_set_add_uses(struct grant_set *set)
{
    find_temporary(set);
    VECTOR(const struct file_use *) uses = {0};
    VECTOR_FOREACH (use, &set->record->uses) {
        note_if_left_behind(set, *use);
        if (!path_is_jobs_own((*use)->path) && !is_dispensable(set, (*use)->path) &&
            !map_nearest(&set->temporary, (*use)->path))
            VECTOR_PUSH(set->arena, &uses, *use);
    }
    if (uses.count)
        qsort(uses.items, uses.count, sizeof(struct file_use *), compare_uses);

    VECTOR_FOREACH (use, &uses)
        read_use(set, *use);
    VECTOR_FOREACH (link, &set->record->links)
        grant_set_mark_way_to(set, *link);
    grant_set_prune(set);
    /* From the inside out, since a folder needs no grant once something in it has one. */
    for (size_t i = uses.count; i > 0; i--)
        if (is_only_looked_at(uses.items[i - 1]))
            read_look(set, uses.items[i - 1]);
}
