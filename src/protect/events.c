#include "protect/events.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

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
    char path[32], key[sizeof(events->renamed.key)];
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

/* Repeated renames from one name (git's config.lock), or one after a backup, are normal saves. */
static void take_arrival(struct history *history, uint64_t from)
{
    bool repeats = history->moved_in && from && from == history->moved_from;
    bool follows_backup = history->backed_up && !history->moved_in && !history->created;
    history->disturbed |= history->uncovered && !repeats && !follows_backup;
    history->moved_in = true;
    history->moved_from = from;
}

/*
 * A new file can be opened before inotify reports its arrival, so each use that the folder's watch
 * reports counts. The old file's own watch reports its uses again, and those are subtracted.
 */
static void take(const struct events *events, struct history *history,
                 const struct inotify_event *event, uint64_t from)
{
    if (event->mask & IN_OPEN && !event->len) {
        history->covered_opened_at = events->count;
        if (history->uncovered)
            return; /* its lookup fell into the gap, so it is not subtracted */
    }
    if (!(event->mask & NAME_EVENTS)) {
        unsigned *counter = counter_of(history, event->mask);
        if (counter && (event->len || *counter))
            *counter += event->len ? 1 : -1;
        return;
    }
    /*
     * The kernel drops the mount just before the old file loses its name, so a job can open that
     * too. An open is the host's only if the file that replaces it was still written afterwards.
     */
    uint64_t written_at = from ? events->written_at[from % ARRAY_LENGTH(events->written_at)] : 0;
    if (!history->uncovered && event->mask & (IN_MOVED_TO | IN_DELETE))
        history->opens += history->covered_opened_at > written_at;
    if (event->mask & IN_MOVED_TO) {
        take_arrival(history, from);
    } else if (event->mask & IN_CREATE) {
        history->disturbed |= history->created || history->moved_in;
        history->created = true;
    } else {
        history->disturbed |= history->uncovered;
    }
    history->uncovered = true;
}

static void dispatch(struct events *events, const struct inotify_event *event)
{
    char key[sizeof(events->renamed.key)];
    snprintf(key, sizeof(key), "%d/%s", event->wd, event->len ? event->name : "");
    const char *from = event->mask & IN_MOVED_TO && event->cookie == events->renamed.cookie
                           ? events->renamed.key
                           : NULL;
    events->lost |= (event->mask & IN_Q_OVERFLOW) != 0;
    events->count++;
    if (event->mask & (IN_MODIFY | IN_CLOSE_WRITE))
        events->written_at[text_hash(key, strlen(key)) % ARRAY_LENGTH(events->written_at)] =
            events->count;

    const name_list *names = map_get(&events->names, key) ?: &(name_list){0};
    VECTOR_FOREACH (watched, names) {
        if (event->wd != (event->len ? (*watched)->folder_watch : (*watched)->file_watch) ||
            event->mask & (IN_IGNORED | IN_UNMOUNT))
            continue;
        take(events, &(*watched)->history, event, from ? text_hash(from, strlen(from)) : 0);
        events->noticed = true;
    }

    const name_list *saved =
        from && text_equal(text_after(key, from) ?: "", "~") ? map_get(&events->names, from) : NULL;
    for (size_t i = 0; saved && i < saved->count; i++)
        saved->items[i]->history.backed_up = true;
    if (event->mask & IN_MOVED_FROM) {
        events->renamed.cookie = event->cookie;
        memcpy(events->renamed.key, key, sizeof(key));
    }
}

/* Only what is queued now, as a job could keep the queue from ever running empty. */
void events_read(struct events *events)
{
    int queued = 0;
    if (events->inotify < 0 || ioctl(events->inotify, FIONREAD, &queued) < 0)
        return;
    char buffer[16 * 1024] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (ssize_t size; queued > 0 && (size = read(events->inotify, buffer, sizeof(buffer))) > 0;
         queued -= (int)size) {
        for (const char *next = buffer; next < buffer + size;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            dispatch(events, event);
            next += sizeof(*event) + event->len;
        }
    }
}
