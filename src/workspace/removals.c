#include "workspace/removals.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/map.h"
#include "base/path.h"
#include "linux/channel.h"
#include "linux/inotify.h"
#include "workspace/node.h"

enum {
    NAME_LIMIT = 100000, /* a host that is busy for days must not fill the memory */
    SEARCH_DEPTH = 8,
};

/* The helper and the launcher each have one. At the end the helper sends its records over. */
struct removals {
    const struct workspace *workspace;
    struct arena *arena;
    int inotify;
    struct child helper;
    struct buffer records;
    struct map folders; /* the host's, by path */
    struct map names;   /* by name_key; the empty name says that the folder's watch has ended */
    bool incomplete;

    struct map upper_paths; /* by the name_key of each folder's watch */
    string_list pending;    /* folders of the upper layer to follow the job into */
};

/* A path or a name follows each, with its NUL. */
struct record {
    enum {
        RECORD_FOLDER,
        RECORD_NAME,
        RECORD_END,
    } type;
    struct watched_folder folder;
    uint32_t events; /* all that the name has had */
};

static const char *name_key(struct arena *arena, int id, const char *name)
{
    return text_format(arena, "%d/%s", id, name);
}

static uint32_t events_of(const struct removals *removals, int id, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    const struct record *record = map_get(&removals->names, name_key(&arena, id, name));
    return record ? record->events : 0;
}

static void note(struct removals *removals, struct record record, const char *text)
{
    struct arena *arena = removals->arena;
    struct record *kept = ARENA_NEW(arena, struct record);
    *kept = record;
    if (record.type == RECORD_FOLDER)
        map_put(arena, &removals->folders, text, &kept->folder);
    else if (record.type == RECORD_NAME)
        map_put(arena, &removals->names, name_key(arena, record.folder.id, text), kept);
    buffer_add(arena, &removals->records, &record, sizeof(record));
    buffer_add(arena, &removals->records, text, strlen(text) + 1);
}

static void take_event(void *context, const struct inotify_event *event)
{
    struct removals *removals = context;
    AUTO_ARENA struct arena arena = {0};
    const char *name = event->len ? event->name : "";
    const char *upper = map_get(&removals->upper_paths, name_key(&arena, event->wd, ""));
    uint32_t before = events_of(removals, event->wd, name);
    uint32_t events = before | (event->mask & ~(uint32_t)IN_ISDIR);
    if (event->mask & IN_Q_OVERFLOW || removals->names.count >= NAME_LIMIT)
        removals->incomplete = true;
    else if (upper && event->mask & IN_ISDIR)
        VECTOR_PUSH(removals->arena, &removals->pending, path_join(removals->arena, upper, name));
    else if (!upper && events != before)
        note(removals, (struct record){RECORD_NAME, {.id = event->wd}, events}, name);
}

static int add_watch(const struct removals *removals, int folder, uint32_t events)
{
    AUTO_ARENA struct arena arena = {0};
    return inotify_add_watch(removals->inotify, path_of_descriptor(&arena, folder),
                             events | IN_ONLYDIR);
}

/* Whether the overlay shows a file that has been in this folder alone since the start. */
static bool shows_old_file(const struct workspace *workspace, const char *path, int host,
                           unsigned depth)
{
    AUTO_ARENA struct arena arena = {0};
    folder_entries entries = folder_list_or_empty(&arena, host, ".");
    VECTOR_FOREACH (entry, &entries) {
        const char *inner = path_join(&arena, path, entry->name);
        struct stat file;
        struct stat other;
        if (node_examine(host, entry->name, &file) < 0 ||
            workspace_is_after_start(workspace, file.st_ctim))
            continue;
        if (S_ISDIR(file.st_mode)) {
            AUTO_CLOSE int folder = depth < SEARCH_DEPTH ? node_open(host, entry->name) : -1;
            if (folder >= 0 && shows_old_file(workspace, inner, folder, depth + 1))
                return true;
        } else if (file.st_nlink == 1 && node_examine(workspace->upper, inner, &other) == 0 &&
                   !other.st_mode) {
            return node_examine(workspace->merged, inner, &other) == 0 &&
                   other.st_ino == file.st_ino;
        }
    }
    return false;
}

/*
 * The overlay holds on to the folder that it first found at a path, even if the host swaps it.
 * Where both layers are on one file system, it gives that folder's inode number.
 */
static bool is_shown(const struct workspace *workspace, const char *path, int host,
                     const struct stat *folder)
{
    struct stat upper;
    struct stat shown;
    if (fstat(workspace->upper, &upper) < 0 || upper.st_dev != folder->st_dev)
        return shows_old_file(workspace, path, host, 0);
    return node_examine(workspace->merged, path, &shown) == 0 && shown.st_ino == folder->st_ino;
}

/* `upper` is -1 for the workdir itself. */
static void watch_host(struct removals *removals, const char *path, int host, int upper)
{
    struct watched_folder folder = {
        .id = add_watch(removals, host, IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)};
    struct stat status;
    if (folder.id < 0 || fstat(host, &status) < 0)
        return;
    folder.inode = status.st_ino;
    folder.from_start = upper < 0 || !workspace_is_after_start(removals->workspace, status.st_ctim);
    folder.seen = upper >= 0 && is_shown(removals->workspace, path, host, &status);
    note(removals, (struct record){.type = RECORD_FOLDER, .folder = folder}, path);
}

/* The overlay copies a folder up by renaming it into place. */
static void follow(struct removals *removals, const char *path)
{
    AUTO_CLOSE int host = node_open(removals->workspace->lower, path);
    AUTO_CLOSE int upper = host < 0 ? -1 : node_open(removals->workspace->upper, path);
    if (upper < 0)
        return;
    if (!map_get(&removals->folders, path))
        watch_host(removals, path, host, upper);

    AUTO_ARENA struct arena arena = {0};
    int id = add_watch(removals, upper, IN_MOVED_TO);
    if (id < 0)
        return;
    map_put(removals->arena, &removals->upper_paths, name_key(removals->arena, id, ""),
            (void *)path);
    folder_entries entries = folder_list_or_empty(&arena, upper, ".");
    VECTOR_FOREACH (entry, &entries)
        if (S_ISDIR(entry->type))
            VECTOR_PUSH(removals->arena, &removals->pending,
                        path_join(removals->arena, path, entry->name));
}

static void catch_up(struct removals *removals)
{
    inotify_read(removals->inotify, take_event, removals);
    while (removals->pending.count)
        follow(removals, removals->pending.items[--removals->pending.count]);
}

/* The launcher sends a message when the job has ended, and closes the channel after its scan. */
_Noreturn static void follow_job(struct removals *removals, int channel)
{
    struct pollfd waited[] = {{.fd = channel, .events = POLLIN},
                              {.fd = removals->inotify, .events = POLLIN}};
    VECTOR_PUSH(removals->arena, &removals->pending, "/");
    do
        catch_up(removals);
    while (!removals->incomplete && !waited[0].revents &&
           poll(waited, ARRAY_LENGTH(waited), -1) > 0);

    if (!removals->incomplete && waited[0].revents)
        note(removals, (struct record){.type = RECORD_END}, "");
    /* This process stays to do the slow close of inotify, and must not keep the layers busy. */
    const struct workspace *workspace = removals->workspace;
    close(workspace->lower);
    close(workspace->upper);
    close(workspace->merged);
    if (chdir("/") < 0)
        _exit(0);
    int file = memfd_create("records", MFD_CLOEXEC);
    struct error closed;
    if (fd_write_all(file, removals->records.data, removals->records.length) == 0 &&
        lseek(file, 0, SEEK_SET) == 0 && message_send(channel, 0, NO_PAYLOAD, file) == 0)
        while (message_receive(channel, NO_PAYLOAD, NULL, "", &closed) >= 0)
            continue;
    _exit(0);
}

void removals_open(struct workspace *workspace)
{
    int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        return;
    workspace->removals = ARENA_NEW(workspace->arena, struct removals);
    *workspace->removals =
        (struct removals){.workspace = workspace, .arena = workspace->arena, .inotify = inotify};
    watch_host(workspace->removals, "/", workspace->lower, -1);
}

int removals_start(struct workspace *workspace, struct error *err)
{
    struct removals *removals = workspace->removals;
    if (!removals)
        return 0;
    const int keep[] = {removals->inotify, workspace->lower, workspace->upper, workspace->merged};
    const struct detachment detachment = {NULL, keep, ARRAY_LENGTH(keep), .same_session = true};
    pid_t pid =
        child_fork(&removals->helper, "the process that watches the workdir", &detachment, err);
    if (pid == 0)
        follow_job(removals, removals->helper.channel);
    return pid < 0 ? -1 : 0;
}

void removals_collect(struct removals *removals)
{
    if (!removals)
        return;
    removals->incomplete = true;
    struct buffer records;
    struct error unread;
    AUTO_CLOSE int file = -1;
    if (message_send(removals->helper.channel, 0, NO_PAYLOAD, -1) < 0 ||
        message_receive(removals->helper.channel, NO_PAYLOAD, &file, "", &unread) < 0 ||
        fd_read_all(removals->arena, file, "the records", SIZE_MAX, &records, &unread) < 0)
        return;
    for (size_t at = 0; at + sizeof(struct record) < records.length;) {
        struct record record;
        memcpy(&record, records.data + at, sizeof(record));
        const char *text = records.data + at + sizeof(record);
        at += sizeof(record) + strlen(text) + 1;
        note(removals, record, text);
        removals->incomplete = record.type != RECORD_END;
    }
}

void removals_dismiss(struct removals *removals)
{
    if (!removals)
        return;
    removals->incomplete = true;
    close_fd(&removals->inotify);
    if (removals->helper.pid)
        shutdown(removals->helper.channel, SHUT_RDWR);
}

const struct watched_folder *removals_find_folder(struct removals *removals, const char *path,
                                                  ino_t inode)
{
    if (!removals)
        return NULL;
    inotify_read(removals->inotify, take_event, removals);
    const struct watched_folder *folder = map_get(&removals->folders, path);
    bool known = !removals->incomplete && folder && folder->inode == inode &&
                 !events_of(removals, folder->id, "");
    return known ? folder : NULL;
}

uint32_t removals_events(const struct removals *removals, const struct watched_folder *folder,
                         const char *name)
{
    return events_of(removals, folder->id, name);
}
