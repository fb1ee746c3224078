/* Opens files again in a child, in whose mount namespace every mount is read-only. */
#include "job/streams/reopen.h"

#include <fcntl.h>
#include <sched.h>

#include "base/file.h"
#include "linux/channel.h"
#include "linux/mount_tree.h"
#include "linux/namespaces.h"

/* Without O_NONBLOCK, a named pipe waits for its other end, and a serial line for a carrier. */
static int open_at_once(const char *path, int flags)
{
    return open(path, flags | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
}

/*
 * A writer cannot open a named pipe whose reader has gone, and poll tells a reader that the writers
 * have gone only if it has seen one. So the other end is opened for a moment.
 */
static int open_named_pipe(const char *path, int flags)
{
    bool writes = (flags & O_ACCMODE) == O_WRONLY;
    int other_end = writes ? open_at_once(path, O_RDONLY) : -1;
    int opened = open_at_once(path, flags);
    if (opened >= 0 && !writes)
        other_end = open_at_once(path, O_WRONLY);
    close_fd(&other_end);
    return opened;
}

static int open_by_path(const struct stream *stream)
{
    int flags = stream->flags & (O_ACCMODE | O_PATH);
    if (S_ISREG(stream->file.st_mode))
        flags &= O_PATH;
    /* First without opening it, as the path may lead to another device by now. */
    struct stat found;
    if (lstat(stream->path, &found) < 0)
        return -1;
    if (!file_is_same(&found, &stream->file)) {
        errno = ENOENT;
        return -1;
    }
    return S_ISFIFO(found.st_mode) && !(flags & O_PATH) ? open_named_pipe(stream->path, flags)
                                                        : open_at_once(stream->path, flags);
}

static int reopen(const struct stream *stream)
{
    AUTO_CLOSE int opened = open_by_path(stream);
    /* After chroot or nsenter, the controlling terminal has this name alone. */
    if (opened < 0 && S_ISCHR(stream->file.st_mode) && tcgetpgrp(stream->original) >= 0)
        opened = open_at_once("/dev/tty", stream->flags & O_ACCMODE);
    if (opened < 0 || (!(stream->flags & O_PATH) && fcntl(opened, F_SETFL, stream->flags) < 0) ||
        (stream->offset > 0 && lseek(opened, stream->offset, SEEK_SET) < 0))
        return -1;
    return take_fd(&opened);
}

static int make_mounts_read_only(void)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return root < 0 ? -1 : mount_tree_change(root, MOUNT_READ_ONLY, true);
}

_Noreturn static void serve(const stream_list *streams, int launcher)
{
    int read_only = make_mounts_read_only();
    VECTOR_FOREACH (stream, streams) {
        if (stream->twin)
            continue;
        AUTO_CLOSE int opened = read_only < 0 ? -1 : reopen(stream);
        if (opened < 0) {
            struct error err;
            error_errno(&err,
                        "descriptor %d: open %s again, so that the job cannot change its mode",
                        stream->number, stream->path);
            channel_exit(launcher, &err);
        }
        message_send(launcher, 0, NO_PAYLOAD, opened);
    }
    _exit(0);
}

int streams_reopen(const stream_list *streams, pid_t *child, struct error *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    if (channel_open(&ours, &theirs, err) < 0)
        return -1;
    pid_t pid = namespaces_fork(CLONE_NEWNS | (geteuid() == 0 ? 0 : CLONE_NEWUSER), -1, err);
    if (pid == 0)
        serve(streams, theirs);
    close_fd(&theirs);
    if (pid < 0)
        return -1;
    *child = pid;
    VECTOR_FOREACH (stream, streams)
        if (!stream->twin && message_receive(ours, NO_PAYLOAD, &stream->substitute,
                                             "a descriptor could not be opened again", err) < 0)
            return error_advise(err, "pass a pipe in its place");
    return 0;
}
