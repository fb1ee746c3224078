#include "trace/file_calls.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>

#include "base/path.h"

/* Arguments are counted from 1, so that 0 is none. Without a path, the descriptor is the file. */
struct operand {
    unsigned char descriptor, path;
    enum intent intent;
};

enum flag_style {
    FLAGS_NONE,
    FLAGS_AT,
    FLAGS_LINKAT,
    FLAGS_OPEN,
    FLAGS_OPEN_HOW,
};

#define LOOK_AT_LINK (INTENT_LOOK | INTENT_NO_FOLLOW)
#define ALTER_LINK (INTENT_ALTER | INTENT_NO_FOLLOW)
#define MAKE (INTENT_CREATE | INTENT_ONLY_NEW | INTENT_NO_FOLLOW)
#define REMOVE (INTENT_REMOVE | INTENT_NO_FOLLOW)
#define MOVE_AWAY (INTENT_MOVE | INTENT_NO_FOLLOW)
#define MOVE_HERE (INTENT_MOVE | INTENT_CREATE | INTENT_NO_FOLLOW)

static const struct file_call {
    const char *names;
    struct operand first, second;
    enum flag_style style;
    unsigned char flags;
} file_calls[] = {
    {"open", .first = {0, 1, 0}, .style = FLAGS_OPEN, .flags = 2},
    {"openat", .first = {1, 2, 0}, .style = FLAGS_OPEN, .flags = 3},
    {"openat2", .first = {1, 2, 0}, .style = FLAGS_OPEN_HOW, .flags = 3},
    {"creat", .first = {0, 1, INTENT_CREATE | INTENT_WRITE | INTENT_EMPTY}},
    {"getdents getdents64", .first = {1, 0, INTENT_LIST}},
    {"execve", .first = {0, 1, INTENT_EXECUTE}},
    {"execveat", .first = {1, 2, INTENT_EXECUTE}},

    {"stat stat64 statfs statfs64 access chdir getxattr listxattr", .first = {0, 1, INTENT_LOOK}},
    {"lstat lstat64 readlink lgetxattr llistxattr", .first = {0, 1, LOOK_AT_LINK}},
    {"newfstatat fstatat64 faccessat2", .first = {1, 2, INTENT_LOOK}, .style = FLAGS_AT,
     .flags = 4},
    {"statx", .first = {1, 2, INTENT_LOOK}, .style = FLAGS_AT, .flags = 3},
    {"faccessat", .first = {1, 2, INTENT_LOOK}},
    {"readlinkat", .first = {1, 2, LOOK_AT_LINK}},
    {"inotify_add_watch", .first = {0, 2, INTENT_LOOK}},

    {"truncate truncate64", .first = {0, 1, INTENT_WRITE}},
    {"chmod chown chown32 utime utimes setxattr removexattr", .first = {0, 1, INTENT_ALTER}},
    {"lchown lchown32 lsetxattr lremovexattr", .first = {0, 1, ALTER_LINK}},
    {"fchmod fchown fchown32 fsetxattr fremovexattr", .first = {1, 0, INTENT_ALTER}},
    {"fchmodat futimesat", .first = {1, 2, INTENT_ALTER}},
    {"fchmodat2 utimensat utimensat_time64", .first = {1, 2, INTENT_ALTER}, .style = FLAGS_AT,
     .flags = 4},
    {"fchownat", .first = {1, 2, INTENT_ALTER}, .style = FLAGS_AT, .flags = 5},

    {"mkdir mknod", .first = {0, 1, MAKE}},
    {"mkdirat mknodat", .first = {1, 2, MAKE}},
    {"symlink", .first = {0, 2, MAKE}},
    {"symlinkat", .first = {2, 3, MAKE}},
    {"unlink rmdir", .first = {0, 1, REMOVE}},
    {"unlinkat", .first = {1, 2, REMOVE}},
    {"rename", .first = {0, 1, MOVE_AWAY}, .second = {0, 2, MOVE_HERE}},
    {"renameat renameat2", .first = {1, 2, MOVE_AWAY}, .second = {3, 4, MOVE_HERE}},
    {"link", .first = {0, 1, LOOK_AT_LINK}, .second = {0, 2, MAKE}},
    {"linkat", .first = {1, 2, INTENT_LOOK}, .second = {3, 4, MAKE}, .style = FLAGS_LINKAT,
     .flags = 5},
};

void file_calls_list(struct arena *arena, watched_calls *calls)
{
    for (const struct file_call *row = file_calls; row < file_calls + ARRAY_LENGTH(file_calls);
         row++) {
        /* The C library's fstat is such a call with AT_EMPTY_PATH, and needs no stop. */
        bool may_be_fstat = row->style == FLAGS_AT && row->first.intent == INTENT_LOOK;
        string_list names = text_split(arena, row->names, ' ');
        VECTOR_FOREACH (name, &names)
            VECTOR_PUSH(arena, calls,
                        (struct watched_call){*name, row->flags - 1U,
                                              .unless = may_be_fstat ? AT_EMPTY_PATH : 0});
    }
}

struct file_observer *file_observer_new(struct arena *arena)
{
    struct file_observer *observer = ARENA_NEW(arena, struct file_observer);
    observer->record.arena = arena;
    for (size_t i = 0; i < ARRAY_LENGTH(file_calls); i++) {
        string_list names = text_split(arena, file_calls[i].names, ' ');
        VECTOR_FOREACH (name, &names)
            map_put(arena, &observer->rows, *name, (void *)&file_calls[i]);
    }
    return observer;
}

static enum intent intent_of_open(uint64_t flags)
{
    enum intent intent = flags & O_NOFOLLOW ? INTENT_NO_FOLLOW : INTENT_LOOK;
    if (flags & O_PATH)
        return intent;
    if (flags & O_CREAT)
        intent |= flags & O_EXCL ? MAKE : INTENT_CREATE;
    if (flags & O_TRUNC)
        intent |= INTENT_WRITE | INTENT_EMPTY;
    if ((flags & O_ACCMODE) != O_RDONLY)
        intent |= INTENT_WRITE;
    return (flags & O_ACCMODE) == O_WRONLY ? intent : intent | INTENT_READ;
}

static enum intent intent_of_flags(const struct file_call *row, const struct task *task)
{
    uint64_t flags = row->flags ? task->call.args[row->flags - 1] : 0;
    struct open_how how;
    switch (row->style) {
    case FLAGS_AT:
        return flags & AT_SYMLINK_NOFOLLOW ? INTENT_NO_FOLLOW : 0;
    case FLAGS_LINKAT:
        return flags & AT_SYMLINK_FOLLOW ? 0 : INTENT_NO_FOLLOW;
    case FLAGS_OPEN:
        return intent_of_open(flags);
    case FLAGS_OPEN_HOW:
        return task_read(task, flags, &how, sizeof(how)) ? intent_of_open(how.flags) : 0;
    case FLAGS_NONE:
        break;
    }
    return 0;
}

/* NULL where it starts at something that has no path, such as a pipe. */
static const char *absolute(struct arena *arena, const struct task *task, int descriptor,
                            const char *path)
{
    const char *start = "/";
    if (*path != '/')
        start = link_read(arena, AT_FDCWD,
                          descriptor == AT_FDCWD
                              ? text_format(arena, "/proc/%d/cwd", task->id)
                              : text_format(arena, "/proc/%d/fd/%d", task->id, descriptor));
    return start && *start == '/' ? path_join(arena, start, path) : NULL;
}

static const char *observe_operand(struct file_observer *observer, struct arena *per_call,
                                   const struct task *task, struct operand operand)
{
    const uint64_t *args = task->call.args;
    int descriptor = operand.descriptor ? (int)args[operand.descriptor - 1] : AT_FDCWD;
    uint64_t address = operand.path ? args[operand.path - 1] : 0;
    const char *path = address ? task_read_text(per_call, task, address) : "";
    if (!path) {
        observer->memory_denied |= errno == EPERM;
        return NULL;
    }
    bool only_looks = !(operand.intent & ~INTENT_NO_FOLLOW);
    /* The standard streams are the caller's, and the rest was looked at when it was opened. */
    if (!*path && (descriptor <= STDERR_FILENO || only_looks))
        return NULL;
    bool names_a_folder = *path && path[strlen(path) - 1] == '/';
    if (names_a_folder && operand.intent == LOOK_AT_LINK)
        operand.intent = INTENT_LOOK;
    const char *whole = absolute(per_call, task, descriptor, path);
    const char *found =
        whole ? files_note(&observer->record, per_call, task->id, whole, operand.intent) : NULL;
    observer->used_directory |= found && *path != '/' && descriptor == AT_FDCWD && !only_looks;
    return found;
}

bool file_observe(struct file_observer *observer, const struct task *task)
{
    const struct file_call *row = map_get(&observer->rows, task->call.name);
    if (!row)
        return false;
    AUTO_ARENA struct arena per_call = {0};
    struct operand first = row->first;
    first.intent |= intent_of_flags(row, task);
    const char *from = observe_operand(observer, &per_call, task, first);
    /* linkat may name a file that has no path, and a mount point refuses whatever comes. */
    if (!row->second.path || (!from && row->style != FLAGS_LINKAT && task->call.result != -EBUSY))
        return true;
    const char *to = observe_operand(observer, &per_call, task, row->second);
    if (from && to)
        files_note_move(&observer->record, &per_call, from, to);
    return true;
}

void file_observe_path(struct file_observer *observer, const struct task *task, const char *path,
                       enum intent intent)
{
    AUTO_ARENA struct arena per_call = {0};
    path = absolute(&per_call, task, AT_FDCWD, path);
    if (path)
        files_note(&observer->record, &per_call, task->id, path, intent);
}

void file_observe_execution(struct file_observer *observer, const struct task *task)
{
    AUTO_ARENA struct arena arena = {0};
    struct program_start start;
    const char *path =
        task_read_start(&arena, task, &start) ? task_read_text(&arena, task, start.path) : NULL;
    if (path)
        file_observe_path(observer, task, path, INTENT_EXECUTE);
}
