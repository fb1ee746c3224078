/* Reads the global flags, runs one command, prints its error and chooses the exit status. */
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "cli/commands.h"
#include "confine/init.h"
#include "format/log.h"
#include "job/wording.h"
#include "linux/labels.h"

/*
 * A file opened later must not land on 0, 1 or 2, where messages would be written into it. The
 * stand-ins are close-on-exec, so the container's program finds the streams closed, as we did.
 */
static int fill_closed_streams(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return error_errno(err, "open /dev/null in place of closed descriptor %d", fd);
    return 0;
}

/* Engines do not remember a runtime's flags, but they do keep its name: sandlock-oci@PROFILE. */
static const char *profile_in_name(const char *program)
{
    const char *slash = strrchr(program, '/');
    const char *at = strchr(slash ? slash : program, '@');
    return at ? at + 1 : NULL;
}

static int dispatch(struct invocation *invocation, struct error *err)
{
    if (fill_closed_streams(err) < 0 || read_global_flags(invocation, err) < 0)
        return -1;
    if (invocation->argc == 0)
        return command_reject(invocation, err, "expected a command");

    log_debug("version " PACKAGE_VERSION ", command %s", invocation->argv[0]);
    invocation->command = command_require(invocation->arena, invocation->argv[0], err);
    int status = invocation->command ? invocation->command->run(invocation, err) : -1;
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return error_errno(err, "write to standard output");
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    /* If SIGCHLD was inherited as ignored, the kernel would discard our children's statuses. */
    signal(SIGCHLD, SIG_DFL);
    /* Memory that was given back would only be faulted in again. */
    mallopt(M_TRIM_THRESHOLD, INT_MAX);

    labels_leave_own_profile();
    error_wording = job_word_reason;

    static struct arena arena; /* freed by exiting */
    init_move_arguments(&arena, argv);
    struct invocation invocation = {
        .arena = &arena,
        .runtime = {.arena = &arena},
        .command = &program_command,
        .profile = profile_in_name(argv[0]),
        .argc = argc,
        .argv = argv,
        .whole_argv = argv,
    };
    struct error err = {0};
    int status = dispatch(&invocation, &err);
    if (status >= 0)
        return status;
    log_error(&err);
    status = error_exit_status(&err, invocation.is_job);
    return status == 1 ? invocation.failure_status ?: 1 : status;
}
