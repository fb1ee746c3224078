#include "job/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/path.h"
#include "base/tree.h"
#include "format/log.h"
#include "job/landlocked.h"
#include "linux/credentials.h"
#include "linux/descendants.h"
#include "linux/descriptors.h"
#include "runtime/channel.h"

/* What the keeper looks after. */
struct charge {
    int lifeline;
    const char *scratch; /* or NULL */
    int scratch_parent;  /* held open, since the job may be able to move it */
    pid_t init;
    int held_init;
};

static int make_scratch(struct arena *arena, struct charge *charge, struct error *err)
{
    const char *parent = path_parent(arena, charge->scratch);
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || mkdirat(folder, path_name(charge->scratch), 0700) < 0) {
        error_errno(err, "make the job's temporary folder in %s", parent);
        return error_advise(err, "set TMPDIR to a folder that you can write");
    }
    charge->scratch_parent = take_fd(&folder);
    return 0;
}

static void remove_scratch(const struct charge *charge)
{
    struct error err;
    if (charge->scratch_parent >= 0 &&
        tree_remove(charge->scratch_parent, path_name(charge->scratch), &err) < 0)
        log_warning("%s is left behind: %s", charge->scratch, err.message);
}

static int begin(struct charge *charge, struct landlocked *job, struct error *err)
{
    /* CI runners end a step with a SIGKILL to its whole process group. */
    if (setpgid(0, 0) < 0 || prctl(PR_SET_NAME, "sandlock-keeper", 0, 0, 0) < 0)
        return error_errno(err, "set up the job's keeper");
    if (credentials_hide_process(err) < 0 || descendants_adopt(err) < 0 ||
        (charge->scratch && make_scratch(job->arena, charge, err) < 0))
        return -1;

    charge->init = fork();
    if (charge->init == 0)
        landlocked_main(job);
    charge->held_init = charge->init < 0 ? -1 : pidfd_open(charge->init, 0);
    if (charge->held_init < 0)
        return error_errno(err, "start the job's init");

    const int keep[] = {charge->lifeline, charge->scratch_parent, charge->held_init};
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    return descriptors_sweep(0, keep, ARRAY_LENGTH(keep), err);
}

/* Answers keeper_leave_session. Returns false once the launcher has let go. */
static bool serve_launcher(const struct charge *charge)
{
    char request = 0;
    if (recv(charge->lifeline, &request, 1, 0) != 1)
        return false;
    /* The leader of a group cannot start a session. */
    if (setpgid(0, charge->init) == 0 && setsid() < 0)
        setpgid(0, 0);
    send(charge->lifeline, &request, 1, MSG_NOSIGNAL);
    return true;
}

static void await_end(const struct charge *charge)
{
    struct pollfd sources[] = {{charge->held_init, POLLIN, 0}, {charge->lifeline, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), -1)) > 0)
        if (sources[0].revents || !serve_launcher(charge))
            return;
}

static void clear_up(const struct charge *charge)
{
    struct error err;
    if (charge->init > 0) {
        kill(-charge->init, SIGKILL); /* the job's group, which no fork can outrun */
        if (descendants_end(charge->init, &err) < 0)
            log_error(&err);
    }
    remove_scratch(charge);
}

_Noreturn static void keep(struct charge *charge, struct landlocked *job)
{
    struct error err = {0};
    if (begin(charge, job, &err) < 0) {
        clear_up(charge);
        channel_fail(job->channel, &err);
    }
    await_end(charge);
    clear_up(charge);

    /* Until then the launcher may signal the init by its number. */
    while (serve_launcher(charge))
        continue;
    int status = 0;
    if (waitpid(charge->init, &status, 0) < 0 || WIFSIGNALED(status))
        kill(getpid(), SIGKILL);
    _exit(WEXITSTATUS(status));
}

/* Returns the far end. */
static int make_link(int *near)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    *near = ends[0];
    return ends[1];
}

static int fork_keeper(struct keeper *keeper, struct landlocked *job, const char *scratch,
                       struct error *err)
{
    AUTO_CLOSE int lifeline = make_link(&keeper->lifeline);
    AUTO_CLOSE int channel = make_link(&keeper->channel);
    if (lifeline < 0 || channel < 0 || (keeper->pid = fork()) < 0)
        return error_errno(err, "start the job's keeper");
    if (keeper->pid > 0)
        return 0;
    job->channel = channel;
    keep(&(struct charge){.lifeline = lifeline, .scratch = scratch, .scratch_parent = -1}, job);
}

int keeper_create(struct keeper *keeper, struct runtime *runtime, const struct translated *plan,
                  const struct create_options *options, struct error *err)
{
    *keeper = (struct keeper){.pid = -1, .lifeline = -1, .channel = -1};
    struct landlocked job = {.preserve_fds = options->preserve_fds,
                             .supervisor = options->supervisor};
    AUTO_CLOSE int unused = -1;
    if (landlocked_plan(&job, runtime, plan->config, err) == 0 &&
        fork_keeper(keeper, &job, plan->scratch, err) == 0 &&
        channel_receive(keeper->channel, &keeper->init, &unused, err) >= 0)
        return 0;
    keeper_finish(keeper, NULL, NULL);
    return -1;
}

int keeper_start(const struct keeper *keeper, struct error *err)
{
    if (channel_tell(keeper->channel, MESSAGE_START, err) < 0)
        return -1;
    return channel_await_execution(keeper->channel, err);
}

void keeper_leave_session(const struct keeper *keeper)
{
    char request = 0;
    if (send(keeper->lifeline, &request, 1, MSG_NOSIGNAL) == 1)
        recv(keeper->lifeline, &request, 1, 0);
}

pid_t keeper_finish(struct keeper *keeper, int *status, struct rusage *usage)
{
    close_fd(&keeper->channel);
    close_fd(&keeper->lifeline);
    pid_t pid = keeper->pid;
    keeper->pid = -1;
    return pid < 0 ? -1 : wait4(pid, status, 0, usage);
}
