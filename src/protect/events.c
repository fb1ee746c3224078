#include "protect/events.h"

#include <stdio.h>

#include "linux/inotify.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define FILE_EVENTS (IN_OPEN | IN_MODIFY | IN_CLOSE_WRITE)

typedef VECTOR(struct watched_name *) name_list;

struct events events_new(struct arena *arena, int procfs, bool wanted)
{
    int inotify = wanted ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
    return (struct events){.arena = arena, .procfs = procfs, .inotify = inotify};
}

/* inotify takes only a path, and the job's own /proc does not show this process. */
static int add_watch(struct events *events, struct watched_name *watched, int fd, const char *name,
                     uint32_t mask)
{
    char path[32], key[WATCH_KEY_SIZE];
    snprintf(path, sizeof(path), "self/fd/%d", fd);
    if (events->inotify < 0 || fd < 0 || fchdir(events->procfs) < 0)
        return -1;
    int watch = inotify_add_watch(events->inotify, path, mask | IN_MASK_ADD);
    if (watch < 0)
        return -1;

    snprintf(key, sizeof(key), "%d/%s", watch, name);
    name_list *names = map_ensure(events->arena, &events->names, key, sizeof(*names));
    VECTOR_FOREACH (known, names)
        if (*known == watched)
            return watch;
    VECTOR_PUSH(events->arena, names, watched);
    return watch;
}

bool events_watch_name(struct events *events, struct watched_name *watched, int folder,
                       const char *name, bool with_use)
{
    uint32_t use = with_use ? FILE_EVENTS | IN_ATTRIB | IN_CLOSE_NOWRITE : 0;
    watched->folder_watch = add_watch(events, watched, folder, name, NAME_EVENTS | use);
    return watched->folder_watch > 0;
}

void events_watch_file(struct events *events, struct watched_name *watched, int file)
{
    watched->file_watch = add_watch(events, watched, file, "", FILE_EVENTS);
}

static unsigned *counter_of(struct history *history, uint32_t mask)
{
    if (mask & IN_OPEN)
        return &history->opens;
    if (mask & IN_MODIFY)
        return &history->writes;
    if (mask & IN_CLOSE_WRITE)
        return &history->closed_writers;
    if (!history->uncovered)
        return NULL;
    return mask & IN_ATTRIB ? &history->writes : &history->closed_readers;
}

/*
 * A new file can be opened before inotify reports its arrival, so each use that the folder's watch
 * reports counts. The old file's own watch reports its uses again, and those are subtracted.
 */
static void take_use(const struct events *events, struct history *history,
                     const struct inotify_event *event)
{
    if (event->mask & IN_OPEN && !event->len) {
        history->covered_opened_at = events->count;
        if (history->uncovered)
            return; /* its lookup fell into the gap, so it is not subtracted */
    }
    unsigned *counter = counter_of(history, event->mask);
    if (counter && (event->len || *counter))
        *counter += event->len ? 1 : -1;
}

/* `from` is the name that a file was renamed from, with its last write; or empty. */
static void take_name_change(struct history *history, uint32_t mask, const struct written *from)
{
    /*
     * The kernel drops the mount just before the old file loses its name, so a job can open that
     * too. An open is the host's only if the file that replaces it was still written afterwards.
     */
    if (!history->uncovered && mask & (IN_MOVED_TO | IN_DELETE))
        history->opens += history->covered_opened_at > from->at;
    if (mask & IN_MOVED_TO) {
        /* Repeated renames from one name (git's config.lock), or one after a backup, are saves. */
        bool repeats =
            history->moved_in && *from->key && text_equal(from->key, history->moved_from);
        bool follows_backup = history->backed_up && !history->moved_in && !history->created;
        history->disturbed |= history->uncovered && !repeats && !follows_backup;
        history->moved_in = true;
        memcpy(history->moved_from, from->key, WATCH_KEY_SIZE);
    } else if (mask & IN_CREATE) {
        history->disturbed |= history->created || history->moved_in;
        history->created = true;
    } else {
        history->disturbed |= history->uncovered;
    }
    history->uncovered = true;
}

/* Names share the slots. A write that is forgotten makes an open count as the job's. */
static void remember(struct events *events, const struct inotify_event *event, struct written name)
{
    struct written *slot =
        &events->writes[text_hash(name.key, strlen(name.key)) % ARRAY_LENGTH(events->writes)];
    if (event->mask & (IN_MODIFY | IN_CLOSE_WRITE))
        *slot = name;
    if (event->mask & IN_MOVED_FROM) {
        events->rename_cookie = event->cookie;
        events->renamed = name;
        events->renamed.at = text_equal(slot->key, name.key) ? slot->at : 0;
    }
}

static void dispatch(void *context, const struct inotify_event *event)
{
    struct events *events = context;
    struct written name = {.at = ++events->count};
    snprintf(name.key, sizeof(name.key), "%d/%s", event->wd, event->len ? event->name : "");
    bool is_renamed = event->mask & IN_MOVED_TO && event->cookie == events->rename_cookie;
    const struct written *from = is_renamed ? &events->renamed : &(struct written){0};
    events->lost |= (event->mask & IN_Q_OVERFLOW) != 0;

    const name_list *names = map_get(&events->names, name.key) ?: &(name_list){0};
    VECTOR_FOREACH (watched, names) {
        if (event->wd != (event->len ? (*watched)->folder_watch : (*watched)->file_watch) ||
            event->mask & (IN_IGNORED | IN_UNMOUNT))
            continue;
        if (event->mask & NAME_EVENTS)
            take_name_change(&(*watched)->history, event->mask, from);
        else
            take_use(events, &(*watched)->history, event);
        events->noticed = true;
    }

    bool is_backup = is_renamed && text_equal(text_after(name.key, from->key) ?: "", "~");
    const name_list *saved = is_backup ? map_get(&events->names, from->key) : NULL;
    for (size_t i = 0; saved && i < saved->count; i++)
        saved->items[i]->history.backed_up = true;
    remember(events, event, name);
}

void events_read(struct events *events)
{
    inotify_read(events->inotify, dispatch, events);
}
