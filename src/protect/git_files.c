#include "protect/git_files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "linux/in_root.h"

struct folder {
    const char *path, *git_folder;
    bool is_tracked;
    bool is_jobs; /* it, or a folder above it, was made or moved here by the job */
};

struct search {
    const struct git_tree *tree;
    int64_t since; /* 0 to search all */
    struct map tracked;
    VECTOR(struct folder) pending;
    git_file_list *files;
    struct error *err; /* the first */
    bool failed;
};

struct git_tree git_tree_open(struct arena *arena, const struct git_access *access, int root)
{
    struct git_tree tree = {.arena = arena, .access = access, .root = root};
    VECTOR_FOREACH (path, &access->folders) {
        int *top = ARENA_NEW(arena, int);
        *top = in_root_open(root, *path, LINKS_REFUSED);
        if (*top >= 0)
            map_put(arena, &tree.tops, *path, top);
    }
    VECTOR_FOREACH (path, &access->protected)
        map_put(arena, &tree.protected, *path, path);
    VECTOR_FOREACH (checkout, &access->checkouts)
        map_put(arena, &tree.checkouts, checkout->folder, checkout);
    return tree;
}

int git_tree_folder(const struct git_tree *tree, const char *path)
{
    const int *top = map_nearest(&tree->tops, path);
    VECTOR_FOREACH (folder, &tree->access->folders)
        if (top && map_get(&tree->tops, *folder) == top)
            return in_root_open(*top, *path_below(path, *folder) ? path_below(path, *folder) : ".",
                                LINKS_REFUSED);
    return in_root_open(tree->root, path, LINKS_REFUSED);
}

static bool is_since(struct statx_timestamp time, int64_t since)
{
    return nanoseconds_of((struct timespec){time.tv_sec, time.tv_nsec}) >= since;
}

/* Uses ctime and birth time, which no job can forge. Without birth times, changed means new. */
static bool has_changed(int folder, const char *name, int64_t since, bool *is_new)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_CTIME | STATX_BTIME,
              &status) < 0)
        return errno == EACCES;
    bool changed = is_since(status.stx_ctime, since);
    *is_new |= changed && (!(status.stx_mask & STATX_BTIME) || is_since(status.stx_btime, since));
    return changed;
}

/* Also a bare one: git takes the current folder for that if it finds no valid .git there. */
static bool is_git_folder(const struct search *search, const char *path,
                          const folder_entries *entries)
{
    bool head = false, redirected = false, objects = false, refs = false;
    VECTOR_FOREACH (entry, entries) {
        head |= text_equal(entry->name, "HEAD");
        redirected |= text_equal(entry->name, "commondir");
        objects |= text_equal(entry->name, "objects");
        refs |= text_equal(entry->name, "refs");
    }
    return (head && (redirected || (objects && refs))) || text_equal(path_name(path), ".git") ||
           map_get(&search->tree->checkouts, path);
}

static enum git_role role_of(const struct folder *folder, const struct folder_entry *entry)
{
    static const struct {
        const char *folder, *name;
        enum git_role role;
    } named[] = {
        {"", "commondir", ROLE_COMMONDIR},
        {"", "config", ROLE_CONFIG},
        {"", "config.worktree", ROLE_CONFIG},
        {"", "index", ROLE_INDEX},
        {"rebase-merge", "git-rebase-todo", ROLE_REBASE_STEPS},
        {"rebase-merge", "strategy", ROLE_STRATEGY},
        {"sequencer", "opts", ROLE_STRATEGY},
    };
    const char *name = entry->name;
    if (text_equal(name, ".git") && !S_ISDIR(entry->type))
        return ROLE_POINTER;
    if (!folder->git_folder || strstr(name, DISARMED_SUFFIX))
        return NO_ROLE;
    const char *within = path_below(folder->path, folder->git_folder);
    if (text_equal(within, "hooks") && fnmatch("*.sample", name, 0) != 0)
        return ROLE_HOOK;
    if (S_ISLNK(entry->type))
        return ROLE_LINK;
    for (size_t i = 0; i < ARRAY_LENGTH(named); i++)
        if (text_equal(within, named[i].folder) && text_equal(name, named[i].name))
            return named[i].role;
    return NO_ROLE;
}

static void add_file(struct search *search, const struct folder *folder, int fd, const char *path,
                     enum git_role role)
{
    struct git_file file = {role, path, folder->git_folder, .is_jobs = false};
    if (fstatat(fd, path_name(path), &file.status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    /* A repository in a tracked folder counts as the job's, even if it moved old files there. */
    const char *git_folder = folder->git_folder ?: "/";
    bool shadows = map_get(&search->tracked, git_folder) ||
                   (text_equal(path_name(git_folder), ".git") &&
                    map_get(&search->tracked, path_parent(search->tree->arena, git_folder)));
    bool changed = nanoseconds_of(file.status.st_ctim) >= search->since;
    file.is_jobs = (changed && (folder->is_jobs || shadows || role == ROLE_POINTER)) ||
                   (shadows && !map_get(&search->tracked, folder->path) && folder->is_jobs);
    VECTOR_PUSH(search->tree->arena, search->files, file);
}

static void add_folder(struct search *search, const struct folder *outer, int fd, const char *path)
{
    struct folder folder = {path, outer->git_folder, .is_jobs = outer->is_jobs};
    bool is_dot_git = text_equal(path_name(path), ".git");
    if (search->since && map_get(&search->tracked, path))
        return;
    bool changed =
        !search->since || has_changed(fd, path_name(path), search->since, &folder.is_jobs);
    folder.is_jobs |= changed && is_dot_git && outer->is_tracked;
    if (changed || folder.is_jobs || folder.git_folder)
        VECTOR_PUSH(search->tree->arena, &search->pending, folder);
}

static void search_folder(struct search *search, struct folder folder)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = git_tree_folder(search->tree, folder.path);
    folder_entries entries;
    struct error unlisted;
    if (fd >= 0 && folder.is_tracked && !has_changed(fd, "", search->since, &folder.is_jobs))
        return;
    if (fd < 0 || folder_list(&arena, fd, ".", &entries, &unlisted) < 0) {
        /* What is gone or cannot be entered hides nothing from git. */
        bool hides = fd < 0 ? errno == ENAMETOOLONG : faccessat(fd, ".", X_OK, AT_EACCESS) == 0;
        if (hides && !search->failed)
            error_set(search->err, "%s cannot be listed", folder.path);
        search->failed |= hides;
        return;
    }

    /* A git folder may also be the hooks folder of the one around it. */
    const struct folder outer = folder;
    if (is_git_folder(search, folder.path, &entries))
        folder.git_folder = folder.path;
    VECTOR_FOREACH (entry, &entries) {
        const struct folder *deciding = role_of(&outer, entry) ? &outer : &folder;
        enum git_role role = role_of(deciding, entry);
        if (!role && !S_ISDIR(entry->type))
            continue;
        const char *path = path_join(search->tree->arena, folder.path, entry->name);
        if (map_get(&search->tree->protected, path))
            continue;
        if (role)
            add_file(search, deciding, fd, path, role);
        if (S_ISDIR(entry->type))
            add_folder(search, &folder, fd, path);
    }
}

static int search_pending(struct search *search)
{
    while (search->pending.count)
        search_folder(search, search->pending.items[--search->pending.count]);
    return search->failed ? -1 : 0;
}

int git_tree_search(const struct git_tree *tree, git_file_list *files, struct error *err)
{
    struct search search = {.tree = tree, .files = files, .err = err};
    VECTOR_FOREACH (path, &tree->access->folders) {
        const struct git_checkout *around = map_nearest(&tree->checkouts, *path);
        VECTOR_PUSH(tree->arena, &search.pending,
                    (struct folder){*path, .git_folder = around ? around->folder : NULL});
    }
    return search_pending(&search);
}

/* Those that the job can write. A grant of a folder that is not tracked counts as well. */
static string_list tracked_folders(struct arena *arena, const struct git_access *access)
{
    struct map writable = {0};
    string_list folders = {0};
    VECTOR_FOREACH (path, &access->folders) {
        map_put(arena, &writable, *path, path);
        VECTOR_PUSH(arena, &folders, *path);
    }
    VECTOR_FOREACH (path, &access->protected)
        map_put(arena, &writable, *path, &writable);
    VECTOR_FOREACH (checkout, &access->checkouts) {
        for (size_t i = 0; checkout->top && i <= checkout->index.folders.count; i++) {
            const char *path =
                path_join(arena, checkout->top, i ? checkout->index.folders.items[i - 1] : "");
            const void *nearest = map_nearest(&writable, path);
            if (nearest && nearest != &writable && !map_get(&writable, path))
                VECTOR_PUSH(arena, &folders, path);
        }
    }
    return folders;
}

int git_tree_search_changed(const struct git_tree *tree, int64_t since, git_file_list *files,
                            struct error *err)
{
    struct search search = {.tree = tree, .since = since, .files = files, .err = err};
    string_list folders = tracked_folders(tree->arena, tree->access);
    VECTOR_FOREACH (path, &folders) {
        map_put(tree->arena, &search.tracked, *path, path);
        VECTOR_PUSH(tree->arena, &search.pending, (struct folder){*path, .is_tracked = true});
    }
    return search_pending(&search);
}

bool git_folders_have_changed(const struct git_access *access, int64_t since)
{
    AUTO_ARENA struct arena arena = {0};
    string_list folders = tracked_folders(&arena, access);
    bool unused = false;
    VECTOR_FOREACH (path, &folders)
        if (has_changed(AT_FDCWD, *path, since, &unused))
            return true;
    return false;
}
