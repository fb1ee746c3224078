#include "workspace/helper.h"

#include <sys/wait.h>

#include "base/arena.h"
#include "linux/descriptors.h"
#include "linux/signals.h"

/* An inherited descriptor would keep the workspace locked, or the caller's pipe open. */
static int keep_only(int socket, const int *keep, size_t keep_count)
{
    AUTO_ARENA struct arena arena = {0};
    VECTOR(int) kept = {0};
    VECTOR_PUSH(&arena, &kept, socket);
    for (size_t i = 0; i < keep_count; i++)
        VECTOR_PUSH(&arena, &kept, keep[i]);
    struct error err;
    if (chdir("/") < 0 || descriptors_sweep(0, kept.items, kept.count, &err) < 0)
        return -1;
    return close_range(STDIN_FILENO, STDERR_FILENO, 0);
}

int helper_start(struct helper *helper, helper_main *run, void *context, const int *keep,
                 size_t keep_count, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "make a socket for a helper process");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "start a helper process");
    if (pid == 0) {
        signals_hold();
        if (keep_only(theirs, keep, keep_count) == 0)
            run(theirs, context);
        _exit(0);
    }
    *helper = (struct helper){.pid = pid, .socket = take_fd(&ours)};
    return 0;
}

void helper_dismiss(const struct helper *helper)
{
    if (helper->pid)
        shutdown(helper->socket, SHUT_RDWR);
}

void helper_stop(struct helper *helper)
{
    if (!helper->pid)
        return;
    helper_dismiss(helper);
    close_fd(&helper->socket);
    TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    helper->pid = 0;
}
