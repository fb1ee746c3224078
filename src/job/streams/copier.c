/*
 * The process that copies a job's output from pipes to files. It is not the launcher, so that what
 * the job has written arrives even if the launcher is stopped or killed.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "job/streams/substitutes.h"
#include "linux/descriptors.h"
#include "linux/signals.h"

enum {
    /* All that a pipe holds, so that another writer of the file cannot come between two halves of
     * a line. */
    BUFFER_SIZE = 64 * 1024
};

struct copier {
    VECTOR(struct pollfd) sources;         /* the pipes, and last the launcher's socket */
    VECTOR(const struct stream *) streams; /* one for each pipe */
    struct error failure;
};

/* Returns how much it copied. After a failure the pipe is closed, so the job's next write fails. */
static ssize_t copy_some(struct copier *copier, size_t index)
{
    char buffer[BUFFER_SIZE];
    int *source = &copier->sources.items[index].fd;
    const struct stream *stream = copier->streams.items[index];
    ssize_t size = read(*source, buffer, sizeof(buffer));
    if (size < 0 && errno == EAGAIN)
        return 0;
    if (size > 0 && fd_write_all(stream->original, buffer, (size_t)size) == 0)
        return size;
    if (size != 0)
        error_errno(&copier->failure, "write the job's output to %s", stream->path);
    close_fd(source);
    return 0;
}

/* Not to the end of the pipe, which the job may have handed to a server that outlives it. */
static void copy_rest(struct copier *copier, size_t index)
{
    int left = 0;
    ioctl(copier->sources.items[index].fd, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = copy_some(copier, index)) > 0;)
        left -= (int)size;
}

/* A pipe's other end is closed only once nobody has it, so none is kept that is not needed. */
static int detach(struct copier *copier, struct arena *arena)
{
    signals_hold();
    setsid(); /* CI runners end a step with a SIGKILL to its whole process group */
    prctl(PR_SET_NAME, "sandlock-copier", 0, 0, 0);
    VECTOR(int) keep = {0};
    VECTOR_FOREACH (source, &copier->sources)
        VECTOR_PUSH(arena, &keep, source->fd);
    VECTOR_FOREACH (stream, &copier->streams)
        VECTOR_PUSH(arena, &keep, (*stream)->original);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    return descriptors_sweep(0, keep.items, keep.count, &copier->failure);
}

_Noreturn static void copy(struct copier *copier, struct arena *arena, int launcher)
{
    size_t pipes = copier->streams.count;
    VECTOR_PUSH(arena, &copier->sources, (struct pollfd){launcher, POLLIN, 0});
    struct pollfd *sources = copier->sources.items;
    for (int result = detach(copier, arena); result >= 0 && !sources[pipes].revents;) {
        result = (int)TEMP_FAILURE_RETRY(poll(sources, pipes + 1, -1));
        if (result < 0)
            error_errno(&copier->failure, "wait for the job's output");
        for (size_t i = 0; i < pipes; i++)
            if (sources[i].revents)
                copy_some(copier, i);
    }
    for (size_t i = 0; i < pipes; i++)
        copy_rest(copier, i);
    send(launcher, &copier->failure, sizeof(copier->failure), MSG_NOSIGNAL);
    _exit(0);
}

static int make_pipes(struct copier *copier, struct streams *streams, struct arena *arena)
{
    VECTOR_FOREACH (stream, &streams->list) {
        int ends[2];
        if (!stream_needs(stream, SUBSTITUTE_PIPE))
            continue;
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        stream->substitute = ends[1];
        VECTOR_PUSH(arena, &copier->sources, (struct pollfd){ends[0], POLLIN, 0});
        VECTOR_PUSH(arena, &copier->streams, stream);
        /* A program that opens /dev/stdout to read it fails, and does not wait for ever. One that
         * changes the mode first can empty the pipe after our poll. */
        if (fchmod(ends[0], S_IWUSR) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
            return -1;
    }
    return 0;
}

static int fork_copier(struct copier *copier, struct streams *streams, struct arena *arena)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0)
        copy(copier, arena, theirs);
    if (pid < 0)
        return -1;
    streams->copier = pid;
    streams->copier_socket = take_fd(&ours);
    return 0;
}

int copier_start(struct streams *streams, struct arena *arena, struct error *err)
{
    struct copier copier = {0};
    bool failed =
        make_pipes(&copier, streams, arena) < 0 || fork_copier(&copier, streams, arena) < 0;
    VECTOR_FOREACH (source, &copier.sources)
        close_fd(&source->fd);
    return failed ? error_errno(err, "start copying the job's output") : 0;
}

int copier_finish(struct streams *streams, struct error *err)
{
    AUTO_CLOSE int copier = take_fd(&streams->copier_socket);
    struct error failure;
    if (shutdown(copier, SHUT_WR) < 0 ||
        TEMP_FAILURE_RETRY(recv(copier, &failure, sizeof(failure), 0)) != sizeof(failure))
        error_set(&failure, "the process that copied the job's output ended before the job");
    TEMP_FAILURE_RETRY(waitpid(streams->copier, NULL, 0));
    streams->copier = 0;
    if (!*failure.message)
        return 0;
    *err = failure;
    return -1;
}
