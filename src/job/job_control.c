#include "job/job_control.h"

#include "linux/signals.h"

static bool asks_for_terminal(int signal)
{
    return signal == SIGTTIN || signal == SIGTTOU;
}

/* What a terminal sends to its foreground group, stops aside. */
static bool is_for_foreground(int signal)
{
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH || signal == SIGHUP;
}

void job_control_signal_group(struct job_control *control, int signal)
{
    if (sigqueue(control->isolation->init, INIT_SIGNAL_THE_GROUP,
                 (union sigval){.sival_int = signal}) == 0)
        control->continues += signal == SIGCONT;
}

static void resume(struct job_control *control)
{
    control->stopping = 0;
    terminal_resume(&control->terminal);
    job_control_signal_group(control, SIGCONT);
}

void job_control_start(struct job_control *control, struct isolation *isolation)
{
    pid_t init = isolation->init;
    *control = (struct job_control){.isolation = isolation};
    /* The init does this too, and checks it, but only a group that exists can get the terminal. */
    setpgid(init, init);
    terminal_open(&control->terminal, init);
}

void job_control_pass_on(struct job_control *control, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    bool from_terminal = info->ssi_code == SI_KERNEL;
    if ((pid_t)info->ssi_pid == getpid())
        return;

    if (signal == SIGCONT) {
        resume(control);
    } else if (asks_for_terminal(signal) && terminal_take_back(&control->terminal)) {
        kill(0, SIGCONT); /* for the pager, or the other job, that asked */
    } else if (signal_is_terminal_stop(signal)) {
        control->stopping = signal;
        job_control_signal_group(control, signal);
    } else if (from_terminal && is_for_foreground(signal)) {
        control->interrupted |= signal == SIGINT;
        job_control_signal_group(control, signal);
    } else {
        kill(control->isolation->init, signal);
    }
}

/* Returns false if the kernel discarded the stop, as it does where no shell could end it. */
static bool stop_launcher(struct job_control *control, int signal)
{
    /* A script that waits for us must stop too, or its shell never takes the terminal. */
    bool with_group = !control->stopping &&
                      (asks_for_terminal(signal) || terminal_is_with_job(&control->terminal));
    terminal_suspend(&control->terminal);
    kill(with_group ? 0 : getpid(), signal);
    signal_let_through(signal);

    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

static bool leave_session(const struct job_control *control)
{
    if (setsid() < 0)
        return false;
    if (control->isolation->leave_session)
        control->isolation->leave_session(control->isolation);
    return true;
}

static void follow_stop(struct job_control *control, int signal)
{
    /* Without a terminal no shell would continue us, so only the program stops. */
    if (control->terminal.fd < 0 && !control->stopping)
        return;
    /* The rest of our group has stopped, whatever the program was about to ask for. */
    if (control->stopping)
        signal = control->stopping;
    if (asks_for_terminal(signal) && terminal_lend(&control->terminal)) {
        resume(control);
        return;
    }
    if (stop_launcher(control, signal_is_terminal_stop(signal) ? signal : SIGTSTP))
        return;
    /* Once we leave the session the job's group is orphaned as ours is, and gets EIO instead. */
    if (!asks_for_terminal(signal) || leave_session(control))
        resume(control);
}

void job_control_follow(struct job_control *control, enum init_message kind,
                        const struct init_event *event)
{
    int signal = event->signal;
    if (kind == INIT_PROGRAM_STOPPED || asks_for_terminal(signal)) {
        /* Ignore a stop that a later SIGCONT of ours has ended already. */
        if (event->continues == control->continues)
            follow_stop(control, signal);
    } else if (is_for_foreground(signal) && control->terminal.fd >= 0) {
        control->interrupted |= signal == SIGINT;
        kill(0, signal);
    }
}
