#include "protect/protect.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "git/settings.h"
#include "linux/in_root.h"
#include "protect/events.h"
#include "protect/placeholders.h"
#include "protect/processes.h"
#include "protect/remount.h"

#define OPENED "it was opened before it could be protected again"
#define CHANGED "it was changed before it could be protected again"
#define REDIRECTED "it no longer leads where it did"
#define UNSEEN "what was done to it before it could be protected again cannot be told"

enum {
    BUSY_INTERVAL_MS = 1,
    LATE_EVENT_MS = 5,
    /* A program that removes a file to write it anew must not find a placeholder there. */
    PLACEHOLDER_DELAY_MS = 100,
    UNWATCHED_INTERVAL_MS = 100,
};

struct entry {
    const struct protected_path *is;
    struct entry *folder; /* NULL where that is a grant itself */
    struct watched_name watched;
    bool unseen;        /* it may have been uncovered at a time for which there are no events */
    bool folder_is_new; /* and was not watched until now */
    bool remounted;
    struct file_identity file; /* found at the path at the last remount */
    busy_threads busy; /* then: inotify reports an open that began before only when it returns */
    int64_t due;       /* of the next look at those, or of a placeholder; or 0 */
    bool has_our_placeholder;
    git_settings settings; /* of a git config */
};

struct protector {
    struct arena *arena;
    int root, host_root;
    struct events events;
    int mount_table; /* without events, it tells that a mount was dropped; else -1 */
    bool needs_events;
    VECTOR(struct entry) entries;
    int64_t due;        /* the earliest of the entries', or 0 */
    int64_t next_check; /* of the entries that cannot be watched; 0 if all can */
    bool ended;
};

/* Whether access while it is uncovered breaks the profile. Reading in a read grant does not. */
static bool must_not_be_reached(const struct protected_path *path)
{
    return path->kind != PROTECT_FOLDER && (path->in_write_grant || path->kind == PROTECT_DENIED);
}

static int fail(const struct protected_path *path, const char *cause, struct error *err)
{
    return error_set(
        err,
        "ended the job: %s was replaced outside it, and %s, so the job may have %s it; "
        "check it, and run the job again",
        path->path, cause, path->kind == PROTECT_DENIED ? "read or changed" : "changed");
}

static bool is_covered(int root, const struct protected_path *path)
{
    AUTO_CLOSE int file = in_root_open(root, path->path, LINKS_LITERAL);
    struct file_identity identity;
    /* EACCES counts as covered: a parent folder that we cannot pass stops the job too. */
    return file < 0 ? errno == EACCES : identify(file, &identity) == 0 && identity.is_mount_root;
}

bool protected_paths_need_events(const protected_paths *paths)
{
    VECTOR_FOREACH (path, paths)
        if (must_not_be_reached(path))
            return true;
    return false;
}

int protected_paths_check(const protected_paths *paths, int root, struct error *err)
{
    VECTOR_FOREACH (path, paths)
        if (must_not_be_reached(path) && !is_covered(root, path))
            return fail(path, UNSEEN, err);
    return 0;
}

static int open_folder(const struct protector *protector, const struct entry *entry)
{
    AUTO_ARENA struct arena arena = {0};
    return in_root_open(protector->root, path_parent(&arena, entry->is->path), LINKS_REFUSED);
}

static bool watches_use(const struct entry *entry)
{
    return must_not_be_reached(entry->is) && !entry->is->is_folder;
}

static void watch_name(struct protector *protector, struct entry *entry)
{
    AUTO_CLOSE int folder = open_folder(protector, entry);
    if (!events_watch_name(&protector->events, &entry->watched, folder, path_name(entry->is->path),
                           watches_use(entry)) &&
        folder >= 0 && protector->needs_events)
        protector->next_check = clock_milliseconds() + UNWATCHED_INTERVAL_MS;
}

static void watch_file(struct protector *protector, struct entry *entry)
{
    if (!watches_use(entry))
        return;
    AUTO_CLOSE int file = in_root_open(protector->host_root, entry->is->source, LINKS_REFUSED);
    /* If it is still covered now, that was the covered file and not its successor. */
    bool known = file >= 0 && is_covered(protector->root, entry->is);
    events_watch_file(&protector->events, &entry->watched, known ? file : -1);
}

static git_settings read_settings(const struct protector *protector, const struct entry *entry)
{
    AUTO_CLOSE int folder = open_folder(protector, entry);
    git_settings settings = {0};
    struct buffer text;
    struct error git_stops_too;
    if (file_read_regular(protector->arena, folder, path_name(entry->is->path), GIT_CONFIG_LIMIT,
                          &text, &git_stops_too) < 0 ||
        git_config_parse(protector->arena, &text, &settings, &git_stops_too) < 0)
        return (git_settings){0};
    return settings;
}

/* git writes a new config beside the old one, where a job that may commit can add to it. */
static int check_settings(struct protector *protector, struct entry *entry, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct map before = {0};
    git_settings lists[] = {entry->settings, read_settings(protector, entry)};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        VECTOR_FOREACH (setting, &lists[i]) {
            const char *key = git_setting_key(&arena, setting);
            bool is_new = map_add(&arena, &before, git_setting_line(&arena, setting));
            if (is_new && i > 0 && git_setting_is_dangerous(setting))
                return fail(
                    entry->is,
                    text_format(&arena, "it now sets %.100s, which makes git run a command", key),
                    err);
        }
    }
    entry->settings = lists[1];
    return 0;
}

/* Returns why the events leave room for the job to have had a hand in it, or NULL. */
static const char *doubt_of(const struct entry *entry)
{
    const struct history *history = &entry->watched.history;
    if (!must_not_be_reached(entry->is))
        return NULL;
    if (history->disturbed)
        return CHANGED;
    if (history->created && history->backed_up) { /* then one open is the editor's */
        if (entry->is->kind == PROTECT_DENIED && (history->opens > 1 || history->closed_readers))
            return OPENED;
        return history->closed_writers > 1 ? CHANGED : NULL;
    }
    if (entry->is->kind == PROTECT_DENIED && history->opens)
        return OPENED;
    return history->writes || (history->opens && history->closed_writers) ? CHANGED : NULL;
}

/* Like doubt_of, but judges the new file itself, once it has been mounted over. */
static const char *doubt_of_file(const struct entry *entry, int file, const struct stat *status)
{
    const struct history *history = &entry->watched.history;
    if (!must_not_be_reached(entry->is))
        return NULL;
    if (S_ISLNK(status->st_mode))
        return REDIRECTED;
    if (!history->moved_in &&
        (S_ISDIR(status->st_mode) ? folder_is_empty(file) : is_placeholder(status)))
        return NULL;
    if (entry->unseen || entry->folder_is_new || !watches_use(entry) || !S_ISREG(status->st_mode))
        return UNSEEN;
    if (history->created && !history->backed_up)
        return "it was made anew before it could be protected again";
    return status->st_nlink > 1 ? "it has a second name" : NULL;
}

static bool make_placeholder(struct protector *protector, struct entry *entry, int folder)
{
    if (!entry->is->in_write_grant || !watches_use(entry) || entry->is->kind == PROTECT_NAME ||
        folder < 0 || protector->ended)
        return false;
    entry->due = entry->due ?: clock_milliseconds() + PLACEHOLDER_DELAY_MS;
    if (clock_milliseconds() < entry->due)
        return false;
    entry->due = 0;
    bool made = mknodat(folder, path_name(entry->is->path), EMPTY_PLACEHOLDER_MODE, 0) == 0;
    entry->has_our_placeholder |= made;
    return made;
}

/* Watches anew the entries of a replaced folder. They follow it in the list, and come next. */
static void renew_entries_of(struct protector *protector, struct entry *folder)
{
    const struct entry *end = protector->entries.items + protector->entries.count;
    bool came_filled = folder->watched.history.moved_in || folder->unseen;
    for (struct entry *entry = folder + 1;
         entry < end && path_below(entry->is->path, folder->is->path); entry++) {
        if (entry->folder != folder)
            continue;
        watch_name(protector, entry);
        entry->watched.history = (struct history){.uncovered = true};
        entry->remounted = false;
        entry->folder_is_new = true;
        entry->unseen |= came_filled;
    }
}

static void forget(struct entry *entry)
{
    entry->watched.history = (struct history){0};
    entry->unseen = entry->folder_is_new = entry->remounted = false;
    entry->due = 0;
}

static int restore(struct protector *protector, struct entry *entry, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct protected_path *path = entry->is;
    AUTO_CLOSE int folder = open_folder(protector, entry);
    AUTO_CLOSE int file = openat(folder, path_name(path->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 && entry->unseen && must_not_be_reached(path))
        return fail(path, UNSEEN, err);
    if (file < 0 && make_placeholder(protector, entry, folder))
        file = openat(folder, path_name(path->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || identify(file, &entry->file) < 0)
        return 0;

    bool is_folder = S_ISDIR(status.st_mode);
    if (path->kind == PROTECT_FOLDER && !is_folder)
        return path->in_write_grant ? fail(path, "it is no folder any more", err) : 0;
    if (path->kind == PROTECT_NAME && !entry->file.is_mount_root)
        return fail(path, REDIRECTED, err);
    bool needs_mount =
        !entry->file.is_mount_root && (path->kind != PROTECT_FOLDER || path->in_write_grant);
    if (needs_mount && remount(&arena, protector->root, path, file, is_folder, err) < 0) {
        if (err->code == ENOENT) /* it has been replaced again */
            return 0;
        return error_context(err, "ended the job: %s was replaced outside it; protect it again",
                             path->path);
    }
    if (path->kind == PROTECT_FOLDER) {
        renew_entries_of(protector, entry);
        forget(entry);
        return 0;
    }

    events_read(&protector->events);
    const char *doubt = needs_mount ? doubt_of_file(entry, file, &status) : NULL;
    if (doubt)
        return fail(path, doubt, err);
    entry->remounted = true;
    if (must_not_be_reached(path) && !protector->ended)
        processes_find_busy(protector->arena, protector->root, &entry->busy);
    return 0;
}

static int settle(struct protector *protector, struct entry *entry, struct error *err)
{
    struct history *history = &entry->watched.history;
    bool waited = protector->ended || !processes_still_busy(protector->root, &entry->busy);
    events_read(&protector->events);
    const char *doubt = doubt_of(entry);
    if (doubt)
        return fail(entry->is, doubt, err);

    if (!is_covered(protector->root, entry->is)) {
        entry->remounted = false;
        entry->due = 0;
        protector->events.noticed = true;
    } else if (waited) {
        forget(entry);
        watch_file(protector, entry);
    } else {
        /* It is a mount point again, so the next to take it away is the host. */
        history->uncovered = history->moved_in = false;
        entry->due = clock_milliseconds() + BUSY_INTERVAL_MS;
    }

    /* inotify reports no O_PATH open, nor one under another name, so check the descriptors. */
    if (must_not_be_reached(entry->is) && !entry->file.is_mount_root &&
        processes_hold(protector->root, &entry->file))
        return fail(entry->is, OPENED, err);
    return entry->is->kind == PROTECT_GIT_CONFIG ? check_settings(protector, entry, err) : 0;
}

static int attend(struct protector *protector, struct entry *entry, bool unseen, struct error *err)
{
    struct history *history = &entry->watched.history;
    bool in_use =
        history->opens || history->writes || history->closed_writers || history->covered_opened_at;
    if (entry->is->kind != PROTECT_FOLDER && !entry->remounted && !history->uncovered &&
        (unseen || in_use)) {
        if (is_covered(protector->root, entry->is))
            forget(entry);
        else /* with inotify, the event that reports the replacement is about to arrive */
            history->uncovered = unseen;
    }
    entry->unseen |= unseen && history->uncovered;

    if (history->uncovered && !entry->remounted && restore(protector, entry, err) < 0)
        return -1;
    if (entry->remounted)
        return settle(protector, entry, err);
    const char *doubt = history->uncovered ? doubt_of(entry) : NULL;
    return doubt ? fail(entry->is, doubt, err) : 0;
}

static int attend_all(struct protector *protector, bool checks_unwatched, struct error *err)
{
    bool lost = protector->events.lost;
    protector->events.noticed = protector->events.lost = false;
    protector->due = 0;
    VECTOR_FOREACH (entry, &protector->entries) {
        bool unwatched = checks_unwatched && entry->watched.folder_watch <= 0;
        if (attend(protector, entry, lost || unwatched, err) < 0)
            return -1;
        if (entry->due && (!protector->due || entry->due < protector->due))
            protector->due = entry->due;
    }
    return 0;
}

struct protector *protector_new(struct arena *arena, const protected_paths *paths, int root,
                                int host_root, int procfs)
{
    struct protector *protector = ARENA_NEW(arena, struct protector);
    *protector = (struct protector){.arena = arena, .root = root, .host_root = host_root};
    protector->needs_events = protected_paths_need_events(paths);
    protector->events = events_new(arena, procfs, protector->needs_events);
    protector->mount_table =
        protector->events.inotify < 0 ? openat(procfs, "self/mountinfo", O_RDONLY | O_CLOEXEC) : -1;
    VECTOR_FOREACH (path, paths)
        if (path->kind < PROTECT_BY_LANDLOCK)
            VECTOR_PUSH(arena, &protector->entries, (struct entry){.is = path});

    struct map by_path = {0};
    VECTOR_FOREACH (entry, &protector->entries) {
        map_put(arena, &by_path, entry->is->path, entry);
        entry->folder = map_get(&by_path, path_parent(arena, entry->is->path));
        watch_name(protector, entry);
        watch_file(protector, entry);
        if (entry->is->kind == PROTECT_GIT_CONFIG)
            entry->settings = read_settings(protector, entry);
    }
    protector->events.lost = true; /* nothing was watched until now, so check each path */
    return protector;
}

struct pollfd protector_source(const struct protector *protector)
{
    if (protector->events.inotify < 0)
        return (struct pollfd){protector->mount_table, POLLPRI, 0};
    return (struct pollfd){protector->events.inotify, POLLIN, 0};
}

int protector_step(struct protector *protector, int *patience, struct error *err)
{
    struct events *events = &protector->events;
    events_read(events);
    int64_t now = clock_milliseconds();
    bool checks = events->inotify < 0 || (protector->next_check && now >= protector->next_check);
    if (checks && protector->next_check)
        protector->next_check = now + UNWATCHED_INTERVAL_MS;
    if ((events->noticed || events->lost || checks || (protector->due && now >= protector->due)) &&
        attend_all(protector, checks, err) < 0)
        return -1;

    int64_t due = MIN(protector->due ?: INT64_MAX, protector->next_check ?: INT64_MAX);
    if (events->noticed || events->lost)
        due = now;
    *patience = due == INT64_MAX ? -1 : (int)MAX(due - now, 0);
    return 0;
}

static void remove_placeholder(const struct protector *protector, const struct entry *entry)
{
    AUTO_CLOSE int folder = open_folder(protector, entry);
    const char *name = path_name(entry->is->path);
    struct stat status;
    if (fchdir(folder) < 0)
        return;
    umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW);
    if (lstat(name, &status) == 0 && S_ISREG(status.st_mode))
        placeholder_remove(folder, name);
}

/* Finds a replacement that inotify missed, as by another client of a file server. */
static int check_untold(struct protector *protector, const struct entry *entry, struct error *err)
{
    if (!must_not_be_reached(entry->is) || is_covered(protector->root, entry->is))
        return 0;
    bool told = false;
    for (int tries = 0; tries < 2 && !told; tries++) {
        usleep(tries * LATE_EVENT_MS * 1000);
        events_read(&protector->events);
        for (const struct entry *each = entry; each; each = each->folder)
            told |= each->watched.history.uncovered;
    }
    const char *doubt = told ? doubt_of(entry) : UNSEEN;
    return doubt ? fail(entry->is, doubt, err) : 0;
}

int protector_finish(struct protector *protector, struct error *err)
{
    protector->ended = true;
    events_read(&protector->events);
    int result = attend_all(protector, true, err);
    VECTOR_FOREACH (entry, &protector->entries)
        if (result == 0)
            result = check_untold(protector, entry, err);
    VECTOR_FOREACH (entry, &protector->entries)
        if (entry->has_our_placeholder)
            remove_placeholder(protector, entry);
    close_fd(&protector->mount_table);
    return result;
}
