#include "trace/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/path.h"
#include "policy/machine.h"
#include "trace/interpreter.h"

enum {
    INTERPRETER_DEPTH = 6, /* the kernel follows five, and the last may have a loader */
    HARMLESS = INTENT_READ | INTENT_LIST | INTENT_EXECUTE | INTENT_NO_FOLLOW,
};

struct request {
    struct file_record *record;
    struct arena *per_call;
    pid_t task;
    enum intent intent;
};

/* A cached result, valid for as long as the path leads to the same file. */
struct answer {
    dev_t device;
    ino_t inode;
    const char *path;
};

static const char *keep(const struct file_record *record, const char *text)
{
    return text_duplicate(record->arena, text);
}

static struct file_use *use_of(struct file_record *record, const char *path)
{
    struct file_use *use = map_ensure(record->arena, &record->by_path, path, sizeof(*use));
    if (use->path)
        return use;
    use->path = keep(record, path);
    VECTOR_PUSH(record->arena, &record->uses, use);
    return use;
}

static void note_link(struct file_record *record, const char *path)
{
    if (map_add(record->arena, &record->known_links, path))
        VECTOR_PUSH(record->arena, &record->links, keep(record, path));
}

static void note_waypoints(struct file_record *record, const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints) {
        if (path_is_jobs_own(point->path))
            continue;
        if (point->target)
            note_link(record, point->path);
        else
            use_of(record, point->path); /* left by "..", so it has to exist */
    }
}

/* /dev/stdout leads to the caller's log, which a job reaches that way without a grant. */
static bool reopens_descriptor(const struct resolution *at)
{
    VECTOR_FOREACH (point, &at->waypoints)
        if (point->target && point->last && path_below(point->path, "/proc"))
            return true;
    return false;
}

static struct resolution resolve(const struct request *request, const char *path)
{
    if (!(request->intent & INTENT_NO_FOLLOW) || text_equal(path_name(path), ".."))
        return path_resolve_live(request->per_call, request->task, path);

    struct resolution at =
        path_resolve_live(request->per_call, request->task, path_parent(request->per_call, path));
    VECTOR_FOREACH (point, &at.waypoints)
        point->last = false;
    at.path = path_join(request->per_call, at.path, path_name(path));
    at.file = machine_examine(request->per_call, at.path);
    return at;
}

static bool may(const char *path, int access)
{
    return faccessat(AT_FDCWD, path, access, AT_EACCESS) == 0;
}

static bool may_change_folder_of(const struct request *request, const char *path)
{
    return may(path_parent(request->per_call, path), W_OK | X_OK);
}

static bool is_ours(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Whether it is a folder with entries, which rmdir fails on, as `rmdir -p` expects at its end. */
static bool is_full_folder(const struct request *request, const struct resolution *at)
{
    return S_ISDIR(at->file.type) &&
           folder_list_or_empty(request->per_call, AT_FDCWD, at->path).count;
}

static bool would_succeed(const struct request *request, const struct resolution *at)
{
    enum intent intent = request->intent;
    if (!at->file.type)
        return intent & INTENT_CREATE && at->file.problem == ENOENT &&
               may_change_folder_of(request, at->path);
    if (intent & INTENT_ONLY_NEW)
        return true; /* the call fails, but tells the command that the file exists */
    if (intent & (INTENT_REMOVE | INTENT_MOVE))
        return may_change_folder_of(request, at->path);
    if (intent & INTENT_ALTER)
        return is_ours(at->path) || may(at->path, W_OK);
    if (intent & INTENT_EXECUTE)
        return S_ISREG(at->file.type) && may(at->path, X_OK);
    if (intent & (INTENT_WRITE | INTENT_CONNECT))
        return may(at->path, W_OK);
    return !(intent & INTENT_READ) || may(at->path, R_OK);
}

static void note_new(const struct request *request, struct file_use *use)
{
    struct file_record *record = request->record;
    if (!use->made && path_scratch_entry(request->per_call, use->path))
        VECTOR_PUSH(record->arena, &record->scratch, use->path);
    use->made = true;
    use->only_new |= request->intent & (INTENT_ONLY_NEW | INTENT_MOVE);
}

static void note_existing(const struct request *request, const struct resolution *at,
                          struct file_use *use)
{
    enum intent intent = request->intent;
    if (S_ISLNK(at->file.type))
        note_link(request->record, at->path);
    use->made_if_missing |= intent & INTENT_CREATE;
    if (intent & INTENT_ONLY_NEW)
        return;

    bool reads_content = intent & (INTENT_READ | INTENT_EXECUTE) && !S_ISDIR(at->file.type);
    use->emptied |= intent & INTENT_EMPTY;
    use->is_input |= reads_content && !use->made && !use->emptied;
    use->read |= reads_content || intent & INTENT_LIST;
    use->changed |= intent & (INTENT_WRITE | INTENT_ALTER);
    use->connected |= intent & INTENT_CONNECT;
    use->removed |=
        intent & INTENT_MOVE || (intent & INTENT_REMOVE && !is_full_folder(request, at));
}

static const char *note(const struct request *request, const char *path)
{
    struct resolution at = resolve(request, path);
    if (reopens_descriptor(&at)) {
        /* Images link their logs to /dev/stdout. What lies beyond that is the caller's. */
        size_t before = 0;
        while (!path_is_jobs_own(at.waypoints.items[before].path))
            before++;
        at.waypoints.count = before;
        note_waypoints(request->record, &at);
        return NULL;
    }
    if (!would_succeed(request, &at))
        return NULL;
    note_waypoints(request->record, &at);
    if (path_below(at.path, "/proc"))
        return NULL;

    struct file_use *use = use_of(request->record, at.path);
    if (at.file.type)
        note_existing(request, &at, use);
    else
        note_new(request, use);
    return use->path;
}

static void note_interpreters(const struct request *request, const char *program)
{
    const char *directory = text_format(request->per_call, "/proc/%d/cwd", request->task);
    for (int depth = 0; program && depth < INTERPRETER_DEPTH; depth++) {
        const char *next = interpreter_of(request->per_call, program);
        program = next ? note(request, path_absolute(request->per_call, directory, next)) : NULL;
    }
}

const char *files_note(struct file_record *record, struct arena *per_call, pid_t task,
                       const char *path, enum intent intent)
{
    const struct request request = {record, per_call, task, intent};
    bool same_for_all = !path_below(path, "/proc") && !path_below(path, "/dev");
    const char *key = same_for_all && !(intent & ~HARMLESS)
                          ? text_format(per_call, "%x%s", (unsigned)intent, path)
                          : NULL;
    /* Most calls of a build search for what is not there, or repeat an earlier call. */
    struct stat status;
    int flags = intent & INTENT_NO_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0;
    if (key && fstatat(AT_FDCWD, path, &status, flags) < 0)
        return NULL;
    struct answer *answer = key ? map_get(&record->answers, key) : NULL;
    if (answer && answer->device == status.st_dev && answer->inode == status.st_ino)
        return answer->path;

    const char *found = note(&request, path);
    if (found && intent & INTENT_EXECUTE)
        note_interpreters(&request, found);
    if (found && key) {
        answer = map_ensure(record->arena, &record->answers, key, sizeof(*answer));
        *answer = (struct answer){status.st_dev, status.st_ino, found};
    }
    return found;
}

void files_note_move(struct file_record *record, struct arena *per_call, const char *from,
                     const char *to)
{
    struct file_move move = {path_parent(per_call, from), path_parent(per_call, to)};
    const char *key = text_format(per_call, "%s//%s", move.from, move.to);
    struct stat here, there;
    if (text_equal(move.from, move.to) || map_get(&record->known_moves, key) ||
        stat(move.from, &here) < 0 || stat(move.to, &there) < 0 || here.st_dev != there.st_dev)
        return;
    map_add(record->arena, &record->known_moves, key);
    VECTOR_PUSH(record->arena, &record->moves,
                (struct file_move){keep(record, move.from), keep(record, move.to)});
}
