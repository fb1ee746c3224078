#include "base/subprocess.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/file.h"

/* A memfd holding `text`. A pipe could block us if the child never reads it or leaves a daemon. */
static int stream_holding(const char *text)
{
    AUTO_CLOSE int file = memfd_create("stream", MFD_CLOEXEC);
    if (file < 0 || fd_write_all(file, text, strlen(text)) < 0 || lseek(file, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&file);
}

/* Returns an errno. */
static int spawn(const struct subprocess *subprocess, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    int code = 0;
    for (int stream = STDIN_FILENO; !code && stream <= STDERR_FILENO; stream++)
        code = posix_spawn_file_actions_adddup2(&actions, stream ? output : input, stream);
    if (!code && !subprocess->is_own_helper)
        code = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!code && subprocess->folder)
        code = posix_spawn_file_actions_addchdir_np(&actions, subprocess->folder);
    if (!code)
        code = posix_spawnp(pid, subprocess->program, &actions, &attributes,
                            (char *const *)subprocess->args,
                            subprocess->env ? (char *const *)subprocess->env : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int await_in_time(const struct subprocess *subprocess, pid_t pid, struct error *err)
{
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    struct pollfd watch = {.fd = process, .events = POLLIN};
    struct timespec limit = {.tv_sec = subprocess->timeout};
    long ended = process < 0 ? -1 : TEMP_FAILURE_RETRY(ppoll(&watch, 1, &limit, NULL));
    if (ended < 0)
        return error_errno(err, "keep the time of %s", subprocess->program);
    if (ended == 0)
        return error_set(err, "%s was killed at its timeout of %d s", subprocess->program,
                         subprocess->timeout);
    return 0;
}

static int fail_with_output(int output, bool is_whole_error, struct error *err)
{
    char tail[512];
    off_t excess = lseek(output, 0, SEEK_END) - (off_t)sizeof(tail);
    ssize_t length = pread(output, tail, sizeof(tail), excess > 0 ? excess : 0);
    while (length > 0 && tail[length - 1] == '\n')
        length--;
    if (length > 0 && is_whole_error)
        return error_set(err, "%.*s", (int)length, tail);
    return length > 0 ? error_advise(err, "it said: %.*s", (int)length, tail) : -1;
}

int subprocess_run(const struct subprocess *subprocess, struct error *err)
{
    const char *program = subprocess->program;
    AUTO_CLOSE int input = stream_holding(subprocess->input ? subprocess->input : "");
    AUTO_CLOSE int output = stream_holding("");
    if (input < 0 || output < 0)
        return error_errno(err, "make the input and output of %s", program);

    pid_t pid = 0;
    errno = spawn(subprocess, input, output, &pid);
    if (errno)
        return error_errno(err, "run %s", program);
    bool killed = subprocess->timeout && await_in_time(subprocess, pid, err) < 0;
    if (killed) {
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL); /* It may have left its group. */
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(err, "wait for %s", program);

    if (killed)
        return fail_with_output(output, false, err);
    if (status == 0 || (subprocess->may_exit_1 && status == W_EXITCODE(1, 0))) {
        lseek(output, 0, SEEK_SET);
        return subprocess->output ? fd_read_all(subprocess->arena, output, program, SIZE_MAX,
                                                subprocess->output, err)
                                  : 0;
    }
    if (WIFSIGNALED(status))
        error_set(err, "%s was killed by signal %d", program, WTERMSIG(status));
    else
        error_set(err, "%s failed with status %d", program, WEXITSTATUS(status));
    return fail_with_output(output, subprocess->is_own_helper, err);
}
