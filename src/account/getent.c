#include "account/getent.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/trusted_path.h"

enum {
    GETENT_NOT_FOUND = 2, /* its exit status for an unknown key */
    EXEC_FAILED = 127,
};

static int open_getent(struct arena *arena, uid_t root, struct error *err)
{
    bool is_pinned = *PINNED_GETENT; /* by configure, as to a file of the sticky /nix/store */
    const struct trust trust = {.root = root, .user = root, .sticky_folders = is_pinned};
    const char *path = is_pinned ? PINNED_GETENT : "/usr/bin/getent";
    int fd = trusted_path_open(arena, path, O_PATH, &trust, err);
    if (fd < 0 && err->code == ENOENT && !is_pinned)
        fd = trusted_path_open(arena, "/bin/getent", O_PATH, &trust, err);
    if (fd >= 0)
        return fd;

    if (err->code == ENOENT)
        return error_set(err,
                         "there is no %s%s; install the C library's tools, or build with "
                         "configure's --with-getent",
                         path, is_pinned ? "" : " or /bin/getent");
    error_advise(err, "only root may be able to change getent and the folders above it");
    return error_context(err, "getent is not trusted");
}

/* Moves `*fd` above 2, so that it cannot be mistaken for a standard stream that was closed. */
static int move_above_streams(int *fd)
{
    if (*fd > STDERR_FILENO)
        return 0;
    AUTO_CLOSE int low = *fd;
    *fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return *fd < 0 ? -1 : 0;
}

/*
 * posix_spawn cannot run a descriptor, and fork would copy page tables for nothing. The empty
 * environment keeps LD_PRELOAD and its like from choosing the answer.
 */
static pid_t spawn(int program, int output, const char *uid)
{
    char *const arguments[] = {"getent", "passwd", (char *)uid, NULL};
    char *const environment[] = {NULL};
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        if (dup2(output, STDOUT_FILENO) >= 0)
            execveat(program, "", arguments, environment, AT_EMPTY_PATH);
        _exit(EXEC_FAILED);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    return child;
}

int getent_start(struct arena *arena, uid_t root, struct account_lookup *lookup, struct error *err)
{
    AUTO_CLOSE int program = open_getent(arena, root, err);
    if (program < 0)
        return -1;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe for getent");
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    if (move_above_streams(&program) < 0 || move_above_streams(&reading) < 0 ||
        move_above_streams(&writing) < 0)
        return error_errno(err, "make a pipe for getent");

    lookup->getent = spawn(program, writing, text_format(arena, "%u", lookup->uid));
    if (lookup->getent < 0)
        return error_errno(err, "start getent");
    lookup->output = take_fd(&reading);
    return 0;
}

/* Where SIGCHLD is ignored the kernel drops the status, and the output alone must tell. */
static int wait_for_status(pid_t child)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int getent_finish(struct arena *arena, struct account_lookup *lookup, struct account *account,
                  struct error *err)
{
    struct buffer answer;
    int got =
        fd_read_all(arena, lookup->output, "getent's answer", PASSWD_SIZE_LIMIT, &answer, err);
    close_fd(&lookup->output);
    int status = wait_for_status(lookup->getent);
    if (got < 0)
        return -1;

    if (status != 0 && status != GETENT_NOT_FOUND)
        return error_set(err, "\"getent passwd %u\" failed with status %d", lookup->uid, status);
    if (status == GETENT_NOT_FOUND || answer.length == 0)
        return error_set(err,
                         "uid %u is not in the account database; add it, as with useradd, or run "
                         "as a user who is",
                         lookup->uid);
    if (passwd_parse(arena, &answer, account, err) < 0)
        return error_context(err, "the answer of \"getent passwd %u\"", lookup->uid);
    if (account->uid != lookup->uid)
        return error_set(err, "\"getent passwd %u\" answered for uid %u", lookup->uid,
                         account->uid);
    return 0;
}
