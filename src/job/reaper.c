#include "job/reaper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/path.h"
#include "base/tree.h"
#include "confine/setup.h"
#include "format/log.h"
#include "linux/credentials.h"
#include "linux/descendants.h"
#include "linux/descriptors.h"

enum {
    LEAVE_SESSION, /* the launcher's one request, and the answer to it */
};

/* The job, as the reaper process knows it. */
struct reaped_job {
    int launcher;              /* a channel, which closes when the launcher lets go or dies */
    const char *scratch;       /* or NULL */
    const bundle_files *files; /* to make in it */
    int scratch_parent;        /* held open, since the job may be able to move it */
    pid_t init;
    int init_pidfd;
};

static int make_scratch(struct arena *arena, struct reaped_job *job, struct error *err)
{
    const char *parent = path_parent(arena, job->scratch);
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || mkdirat(folder, path_name(job->scratch), 0700) < 0) {
        error_errno(err, "make the job's temporary folder in %s", parent);
        return error_advise(err, "set TMPDIR to a folder that you can write");
    }
    job->scratch_parent = take_fd(&folder);
    AUTO_CLOSE int made =
        openat(job->scratch_parent, path_name(job->scratch), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return bundle_files_create(made, job->files, err);
}

static int fork_init(struct reaped_job *job, struct confine_plan *plan, struct error *err)
{
    /* CI runners end a step with a SIGKILL to its whole process group. */
    if (setpgid(0, 0) < 0 || prctl(PR_SET_NAME, "sandlock-reaper", 0, 0, 0) < 0)
        return error_errno(err, "set up the job's reaper");
    if (credentials_hide_process(err) < 0 || descendants_adopt(err) < 0 ||
        (job->scratch && make_scratch(plan->arena, job, err) < 0))
        return -1;

    job->init = fork();
    if (job->init == 0)
        confine_and_execute(plan);
    job->init_pidfd = job->init < 0 ? -1 : pidfd_open(job->init, 0);
    if (job->init_pidfd < 0)
        return error_errno(err, "start the job's init");

    const int keep[] = {job->launcher, job->scratch_parent, job->init_pidfd};
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    return descriptors_sweep(0, keep, ARRAY_LENGTH(keep), err);
}

/* Answers one request. Returns false once the launcher has let go. */
static bool serve_launcher(const struct reaped_job *job)
{
    struct error gone;
    if (message_expect(job->launcher, LEAVE_SESSION, "", &gone) < 0)
        return false;
    /* The leader of a group cannot start a session. */
    if (setpgid(0, job->init) == 0 && setsid() < 0)
        setpgid(0, 0);
    message_send(job->launcher, LEAVE_SESSION, NO_PAYLOAD, -1);
    return true;
}

static void await_end(const struct reaped_job *job)
{
    struct pollfd sources[] = {{job->init_pidfd, POLLIN, 0}, {job->launcher, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(sources, ARRAY_LENGTH(sources), -1)) > 0)
        if (sources[0].revents || !serve_launcher(job))
            return;
}

static void clear_up(const struct reaped_job *job)
{
    struct error err;
    if (job->init > 0) {
        kill(-job->init, SIGKILL); /* the job's group, which no fork can outrun */
        if (descendants_end(job->init, &err) < 0)
            log_error(&err);
    }
    if (job->scratch_parent >= 0 &&
        tree_remove(job->scratch_parent, path_name(job->scratch), &err) < 0)
        log_warning("%s is left behind: %s", job->scratch, err.message);
}

_Noreturn static void reaper_main(struct reaped_job *job, struct confine_plan *plan)
{
    struct error err = {0};
    if (fork_init(job, plan, &err) < 0) {
        clear_up(job);
        channel_exit(plan->channel, &err);
    }
    await_end(job);
    clear_up(job);

    /* Until then the launcher may signal the init by its number. */
    while (serve_launcher(job))
        continue;
    int status = 0;
    if (waitpid(job->init, &status, 0) < 0 || WIFSIGNALED(status))
        kill(getpid(), SIGKILL);
    _exit(WEXITSTATUS(status));
}

static int start(struct isolation *isolation, struct error *err)
{
    return setup_start(((struct reaper *)isolation)->setup_channel, err);
}

/* As the init's parent, the reaper is what ties the job's group to the session. */
static void leave_session(struct isolation *isolation)
{
    int channel = ((struct reaper *)isolation)->process.channel;
    struct error gone;
    if (message_send(channel, LEAVE_SESSION, NO_PAYLOAD, -1) == 0)
        (void)!message_expect(channel, LEAVE_SESSION, "", &gone);
}

/* The reaper ends the job if it still runs, and exits as the init did. */
static pid_t reap(struct isolation *isolation, int *status, struct rusage *usage)
{
    struct reaper *reaper = (struct reaper *)isolation;
    close_fd(&reaper->setup_channel);
    close_fd(&reaper->process.channel);
    pid_t pid = reaper->process.pid;
    reaper->process.pid = 0;
    return pid ? wait4(pid, status, 0, usage) : -1;
}

static int fork_reaper(struct reaper *reaper, struct confine_plan *plan,
                       const struct translated *job_plan, struct error *err)
{
    AUTO_CLOSE int far_end = -1;
    if (channel_open(&reaper->setup_channel, &far_end, err) < 0)
        return -1;
    pid_t pid = child_fork(&reaper->process, "the job's reaper", NULL, err);
    if (pid != 0)
        return pid < 0 ? -1 : 0;
    plan->channel = far_end;
    struct reaped_job job = {.launcher = reaper->process.channel,
                             .scratch = job_plan->scratch,
                             .files = &job_plan->files,
                             .scratch_parent = -1};
    reaper_main(&job, plan);
}

int reaper_create(struct reaper *reaper, struct confine_plan *plan,
                  const struct translated *job_plan, struct error *err)
{
    *reaper = (struct reaper){
        .isolation = {.start = start, .reap = reap, .leave_session = leave_session},
        .process.channel = -1,
        .setup_channel = -1,
    };
    pid_t *init = &reaper->isolation.init;
    if (fork_reaper(reaper, plan, job_plan, err) == 0 &&
        message_receive(reaper->setup_channel, PAYLOAD(init), NULL, SETUP_DIED, err) >= 0)
        return 0;
    reap(&reaper->isolation, NULL, NULL);
    return -1;
}
