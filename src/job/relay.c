#include "job/relay.h"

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

void relay_to_group(struct relay *relay, int signal)
{
    if (sigqueue(relay->init, INIT_SIGNAL_THE_GROUP, (union sigval){.sival_int = signal}) == 0)
        relay->continues += signal == SIGCONT;
}

static void resume(struct relay *relay)
{
    relay->stopping = 0;
    terminal_resume(&relay->terminal);
    relay_to_group(relay, SIGCONT);
}

void relay_start(struct relay *relay, pid_t init, const struct keeper *keeper)
{
    *relay = (struct relay){.init = init, .keeper = keeper};
    /* The init does this too, and checks it, but only a group that exists can get the terminal. */
    setpgid(init, init);
    terminal_open(&relay->terminal, init);
}

void relay_signal(struct relay *relay, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    bool from_terminal = info->ssi_code == SI_KERNEL;
    if (signal == SIGCHLD || (pid_t)info->ssi_pid == getpid())
        return;

    if (signal == SIGCONT) {
        resume(relay);
    } else if (asks_for_terminal(signal) && terminal_take_back(&relay->terminal)) {
        kill(0, SIGCONT); /* for the pager, or the other job, that asked */
    } else if (signal_is_terminal_stop(signal)) {
        relay->stopping = signal;
        relay_to_group(relay, signal);
    } else if (from_terminal && is_for_foreground(signal)) {
        relay->interrupted |= signal == SIGINT;
        relay_to_group(relay, signal);
    } else {
        kill(relay->init, signal);
    }
}

/* Returns false if the kernel discarded the stop, as it does where no shell could end it. */
static bool stop_launcher(struct relay *relay, int signal)
{
    /* A script that waits for us must stop too, or its shell never takes the terminal. */
    bool with_group =
        !relay->stopping && (asks_for_terminal(signal) || terminal_is_with_job(&relay->terminal));
    terminal_suspend(&relay->terminal);
    kill(with_group ? 0 : getpid(), signal);
    signal_let_through(signal);

    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

static bool leave_session(const struct relay *relay)
{
    if (setsid() < 0)
        return false;
    if (relay->keeper)
        keeper_leave_session(relay->keeper);
    return true;
}

static void follow_stop(struct relay *relay, int signal)
{
    /* Without a terminal, a program that stops itself has its own plan for going on. */
    if (relay->terminal.fd < 0 && !relay->stopping)
        return;
    /* The rest of our group has stopped, whatever the program was about to ask for. */
    if (relay->stopping)
        signal = relay->stopping;
    if (asks_for_terminal(signal) && terminal_lend(&relay->terminal)) {
        resume(relay);
        return;
    }
    if (stop_launcher(relay, signal_is_terminal_stop(signal) ? signal : SIGTSTP))
        return;
    /* Once we leave the session the job's group is orphaned as ours is, and gets EIO instead. */
    if (!asks_for_terminal(signal) || leave_session(relay))
        resume(relay);
}

void relay_event(struct relay *relay, const struct init_event *event)
{
    int signal = event->signal;
    if (event->kind == INIT_PROGRAM_STOPPED || asks_for_terminal(signal)) {
        /* Otherwise we have ended that stop already. */
        if (event->continues == relay->continues)
            follow_stop(relay, signal);
    } else if (is_for_foreground(signal) && relay->terminal.fd >= 0) {
        relay->interrupted |= signal == SIGINT;
        kill(0, signal);
    }
}
