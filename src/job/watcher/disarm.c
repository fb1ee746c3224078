#include "job/watcher/disarm.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "git/index.h"
#include "git/settings.h"
#include "linux/in_root.h"

#define SUFFIX ".disarmed"

enum {
    TEXT_LIMIT = 16 * 1024 * 1024
};

enum role {
    NO_ROLE,
    ROLE_HOOK,
    ROLE_REDIRECTION, /* commondir, or a link in a git folder */
    ROLE_CONFIG,
    ROLE_INDEX,
    ROLE_REBASE_STEPS,
    ROLE_POINTER, /* a .git that is no folder */
};

/* A file that matters to git. */
struct finding {
    enum role role;
    const char *path;
    const char *git_folder; /* the nearest that it lies in, or NULL */
    const char *version;
};

struct folder {
    const char *path, *git_folder;
};

struct search {
    struct disarmer *disarmer;
    struct arena *arena;
    struct map protected, checkouts; /* the latter by their git folders */
    VECTOR(struct folder) pending;
    VECTOR(struct finding) findings;
    struct map git_folders; /* their paths, by their inodes */
    string_list *done;
    struct error *err; /* the first */
    bool failed;
};

static void note_failure(struct search *search, const char *verb, const char *path)
{
    if (!search->failed)
        error_errno(search->err, "%s %s", verb, path);
    search->failed = true;
}

static int open_folder(const struct search *search, const char *path)
{
    return in_root_open(search->disarmer->root, path, LINKS_REFUSED);
}

static const char *inode_of(struct arena *arena, int folder, const char *name, bool with_version)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return "";
    return text_format(arena, "%jx %jx %" PRId64, (uintmax_t)status.st_dev,
                       (uintmax_t)status.st_ino,
                       with_version ? nanoseconds_of(status.st_ctim) + status.st_size : 0);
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
           map_get(&search->checkouts, path);
}

static enum role role_of(const struct folder *folder, const struct folder_entry *entry)
{
    const char *name = entry->name;
    if (text_equal(name, ".git") && !S_ISDIR(entry->type))
        return ROLE_POINTER;
    if (!folder->git_folder || fnmatch("*" SUFFIX "*", name, 0) == 0)
        return NO_ROLE;
    const char *within = path_below(folder->path, folder->git_folder);
    if (text_equal(within, "hooks") && fnmatch("*.sample", name, 0) != 0)
        return ROLE_HOOK;
    if (S_ISLNK(entry->type) || (!*within && text_equal(name, "commondir")))
        return ROLE_REDIRECTION;
    if (!*within && (text_equal(name, "config") || text_equal(name, "config.worktree")))
        return ROLE_CONFIG;
    if (!*within && text_equal(name, "index"))
        return ROLE_INDEX;
    return text_equal(within, "rebase-merge") && text_equal(name, "git-rebase-todo")
               ? ROLE_REBASE_STEPS
               : NO_ROLE;
}

static void add_finding(struct search *search, const struct folder *folder, int fd,
                        const struct folder_entry *entry, const char *path)
{
    VECTOR_PUSH(search->arena, &search->findings,
                (struct finding){role_of(folder, entry), path, folder->git_folder,
                                 inode_of(search->arena, fd, entry->name, true)});
}

static void search_folder(struct search *search, struct folder folder)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd = open_folder(search, folder.path);
    folder_entries entries;
    struct error unlisted;
    if (fd < 0 || folder_list(&arena, fd, ".", &entries, &unlisted) < 0) {
        /* What is gone or cannot be entered hides nothing from git. */
        if (fd < 0 ? errno == ENAMETOOLONG : faccessat(fd, ".", X_OK, AT_EACCESS) == 0)
            note_failure(search, "list", folder.path);
        return;
    }

    /* A git folder may also be the hooks folder of the one around it. */
    const struct folder outer = folder;
    if (is_git_folder(search, folder.path, &entries)) {
        folder.git_folder = folder.path;
        map_put(search->arena, &search->git_folders, inode_of(search->arena, fd, "", false),
                (void *)folder.path);
    }
    VECTOR_FOREACH (entry, &entries) {
        const struct folder *deciding = role_of(&outer, entry) ? &outer : &folder;
        enum role role = role_of(deciding, entry);
        if (!role && !S_ISDIR(entry->type))
            continue;
        const char *path = path_join(search->arena, folder.path, entry->name);
        if (map_get(&search->protected, path))
            continue;
        if (role)
            add_finding(search, deciding, fd, entry, path);
        if (S_ISDIR(entry->type))
            VECTOR_PUSH(search->arena, &search->pending, (struct folder){path, folder.git_folder});
    }
}

static struct search search_new(struct disarmer *disarmer, struct error *err)
{
    struct search search = {.disarmer = disarmer, .arena = disarmer->arena, .err = err};
    VECTOR_FOREACH (path, &disarmer->access->protected)
        map_put(search.arena, &search.protected, *path, disarmer);
    VECTOR_FOREACH (checkout, &disarmer->access->checkouts)
        map_put(search.arena, &search.checkouts, checkout->folder, checkout);
    return search;
}

static void search_all(struct search *search)
{
    VECTOR_FOREACH (path, &search->disarmer->access->folders) {
        const struct git_checkout *around = map_nearest(&search->checkouts, *path);
        VECTOR_PUSH(search->arena, &search->pending,
                    (struct folder){*path, around ? around->folder : NULL});
    }
    while (search->pending.count)
        search_folder(search, search->pending.items[--search->pending.count]);
}

void disarmer_begin(struct disarmer *disarmer)
{
    struct error told_afterwards;
    struct search search = search_new(disarmer, &told_afterwards);
    search_all(&search);
    VECTOR_FOREACH (finding, &search.findings)
        map_put(disarmer->arena, &disarmer->before, finding->path, (void *)finding->version);
}

static int read_text(struct search *search, struct arena *arena, const char *path, size_t limit,
                     struct buffer *text, struct error *err)
{
    AUTO_CLOSE int folder = open_folder(search, path_parent(arena, path));
    if (folder < 0)
        return error_errno(err, "open the folder of %s", path);
    return file_read_regular(arena, folder, path_name(path), limit, text, err);
}

/* Puts `replacement` in its place, unless that is NULL. */
static void set_aside(struct search *search, const char *path, const char *what,
                      const char *replacement)
{
    struct arena *arena = search->arena;
    AUTO_CLOSE int folder = open_folder(search, path_parent(arena, path));
    const char *name = path_name(path), *new_name = text_format(arena, "%.200s" SUFFIX, name);
    for (unsigned n = 2; faccessat(folder, new_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0; n++)
        new_name = text_format(arena, "%.200s" SUFFIX "-%u", name, n);
    if (folder < 0 || renameat(folder, name, folder, new_name) < 0) {
        if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
            note_failure(search, "rename", path);
        return;
    }
    struct error unwritten;
    if (replacement &&
        file_replace(folder, name, 0644, replacement, strlen(replacement), &unwritten) < 0)
        note_failure(search, "write", path);
    VECTOR_PUSH(arena, search->done,
                text_format(arena, "disarmed %s, %s; it is kept as %s", path, what, new_name));
}

static int read_config(struct search *search, struct arena *arena, const char *path,
                       git_settings *settings)
{
    struct buffer text;
    struct error err;
    *settings = (git_settings){0};
    if (read_text(search, arena, path, GIT_CONFIG_LIMIT, &text, &err) < 0)
        return -1;
    return git_config_parse(arena, &text, settings, &err);
}

static void check_config(struct search *search, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    git_settings settings, harmless = {0};
    const char *what =
        read_config(search, &arena, path, &settings) < 0 ? "which is no valid config" : NULL;
    VECTOR_FOREACH (setting, &settings) {
        if (git_setting_is_harmless(setting))
            VECTOR_PUSH(&arena, &harmless, *setting);
        else if (!what)
            what = text_format(&arena, "which set %.100s", git_setting_key(&arena, setting));
    }
    if (what)
        set_aside(search, path, what, git_config_format(&arena, &harmless));
}

struct index_source {
    struct search *search;
    struct arena *arena;
    const char *folder;
};

static int read_beside_index(void *context, const char *name, size_t limit, struct buffer *content,
                             struct error *err)
{
    const struct index_source *source = context;
    return read_text(source->search, source->arena, path_join(source->arena, source->folder, name),
                     limit, content, err);
}

static string_list check_index(struct search *search, struct arena *arena, const char *folder,
                               size_t id_size)
{
    string_list gitlinks;
    struct error err = {0};
    if (git_index_gitlinks(arena, id_size, read_beside_index,
                           &(struct index_source){search, arena, folder}, &gitlinks, &err) == 0)
        return gitlinks;
    if (err.code != EACCES)
        set_aside(search, path_join(arena, folder, "index"), "which is no valid index", NULL);
    return (string_list){0};
}

static void check_other_index(struct search *search, const char *folder)
{
    AUTO_ARENA struct arena arena = {0};
    git_settings settings;
    read_config(search, &arena, path_join(&arena, folder, "config"), &settings);
    if (!map_get(&search->checkouts, folder))
        check_index(search, &arena, folder, git_id_size(&settings));
}

/* Whoever made the repository that a new gitlink leads to, `git status` would now run in it. */
static void check_gitlinks(struct search *search, const struct git_checkout *checkout)
{
    AUTO_ARENA struct arena arena = {0};
    struct map known = {0}, writable = {0};
    VECTOR_FOREACH (path, &checkout->gitlinks)
        map_put(&arena, &known, *path, search);
    VECTOR_FOREACH (path, &search->disarmer->access->folders)
        map_put(&arena, &writable, *path, search);

    string_list gitlinks = check_index(search, &arena, checkout->folder, checkout->id_size);
    VECTOR_FOREACH (gitlink, &gitlinks) {
        const char *path =
            text_format(&arena, "%s/.git", path_join(&arena, checkout->top, *gitlink));
        if (!map_get(&known, *gitlink) && map_nearest(&writable, path) &&
            !map_nearest(&search->protected, path))
            set_aside(search, path, "a repository that the job added to the index", NULL);
    }
}

static void check_rebase_steps(struct search *search, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text;
    struct error err;
    bool runs = read_text(search, &arena, path, TEXT_LIMIT, &text, &err) < 0 ||
                strlen(text.data) != text.length;
    for (char *line; !runs && (line = strsep(&text.data, "\n"));) {
        line += strspn(line, " \t\r");
        runs = *line == 'x' || text_after(line, "exec");
    }
    if (runs)
        set_aside(search, path, "a rebase that would run commands", NULL);
}

/* As for the submodule of a clone, it may lead to a repository that is all the job's, and checked.
 */
static void check_pointer(struct search *search, const char *path, const struct map *older)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer text = {0};
    struct error err;
    const char *target = read_text(search, &arena, path, PATH_MAX, &text, &err) < 0
                             ? NULL
                             : git_pointer_target(&text, "gitdir: ");
    AUTO_CLOSE int folder =
        target ? open_folder(search, path_absolute(&arena, path_parent(&arena, path), target)) : -1;
    const char *found =
        folder < 0 ? NULL : map_get(&search->git_folders, inode_of(&arena, folder, "", false));
    if (!found || map_get(older, found) || map_get(&search->checkouts, found))
        set_aside(search, path, "which leads git to another repository", NULL);
}

static bool is_new(const struct search *search, const struct finding *finding)
{
    const char *version = map_get(&search->disarmer->before, finding->path);
    return !version || !text_equal(version, finding->version);
}

int disarmer_finish(struct disarmer *disarmer, string_list *done, struct error *err)
{
    struct search search = search_new(disarmer, err);
    search.done = done;
    VECTOR_FOREACH (checkout, &disarmer->access->checkouts)
        if (checkout->top)
            check_gitlinks(&search, checkout);
    search_all(&search);

    struct map older = {0}; /* the git folders that hold something which is not checked here */
    VECTOR_FOREACH (finding, &search.findings)
        if (finding->git_folder && !is_new(&search, finding))
            map_put(search.arena, &older, finding->git_folder, finding);
    VECTOR_FOREACH (finding, &search.findings) {
        switch (is_new(&search, finding) ? finding->role : NO_ROLE) {
        case ROLE_HOOK:
            set_aside(&search, finding->path, "a hook", NULL);
            break;
        case ROLE_REDIRECTION:
            set_aside(&search, finding->path, "which leads git elsewhere", NULL);
            break;
        case ROLE_CONFIG:
            check_config(&search, finding->path);
            break;
        case ROLE_INDEX:
            check_other_index(&search, finding->git_folder);
            break;
        case ROLE_REBASE_STEPS:
            check_rebase_steps(&search, finding->path);
            break;
        case ROLE_POINTER:
            check_pointer(&search, finding->path, &older);
            break;
        case NO_ROLE:
            break;
        }
    }
    if (!search.failed)
        return 0;
    error_context(err, "disarm what the job left for git");
    return error_advise(err, "look there before you run git in this checkout");
}
