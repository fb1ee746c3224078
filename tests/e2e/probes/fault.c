/*
 * fault fail|kill PROCESS CALL COMMAND...: runs the command, and at one system call of one of its
 * processes either fails that call with EIO or kills the first process. Both count from 1, and
 * processes in the order of their birth. One that executes another program is let go.
 *
 * Ends with the command's status. Its last line on standard error is "fault: CALLS...", with how
 * many calls each process made, after "fault at NUMBER" if the chosen one was reached.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_PROCESSES = 16
};

static struct process {
    long calls;
    pid_t pid;
    bool failing;
} processes[MOST_PROCESSES];
static int process_count;

static bool kills;
static long chosen_process, chosen_call;

static struct process *process_of(pid_t pid)
{
    for (int i = 0; i < process_count; i++)
        if (processes[i].pid == pid)
            return &processes[i];
    if (process_count == MOST_PROCESSES)
        abort();
    processes[process_count].pid = pid;
    return &processes[process_count++];
}

/* The kernel never fails these, with the arguments that a sound program gives them. */
static bool is_infallible(long call)
{
    static const long calls[] = {
        SYS_brk,          SYS_close,          SYS_exit_group,      SYS_getegid, SYS_geteuid,
        SYS_getgid,       SYS_getpgid,        SYS_getpid,          SYS_gettid,  SYS_getuid,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_set_tid_address, SYS_umask,   SYS_wait4,
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++)
        if (calls[i] == call)
            return true;
    return false;
}

/* At the call's entry this skips it, and at its exit gives the result. */
static void spoil_call(pid_t pid)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof(registers)};
    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all);
#ifdef __aarch64__
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
    registers.regs[0] = (unsigned long long)-EIO;
#else
    registers.orig_rax = (unsigned long long)-1;
    registers.rax = (unsigned long long)-EIO;
#endif
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all);
}

static void at_call(struct process *process)
{
    if (process->failing) {
        process->failing = false;
        spoil_call(process->pid);
        return;
    }
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof(info), &info);
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY || is_infallible((long)info.entry.nr))
        return;
    if (++process->calls != chosen_call || process - processes + 1 != chosen_process)
        return;
    fprintf(stderr, "fault at %ld\n", (long)info.entry.nr);
    process->failing = !kills;
    if (kills)
        kill(processes[0].pid, SIGKILL);
    else
        spoil_call(process->pid);
}

static void resume(pid_t pid, int status)
{
    struct process *process = process_of(pid);
    int event = status >> 16;
    int signal = WSTOPSIG(status);
    if (signal == (SIGTRAP | 0x80))
        at_call(process);
    bool ours = event || signal == (SIGTRAP | 0x80) || signal == SIGSTOP;
    bool leaves = event == PTRACE_EVENT_EXEC && process != processes;
    ptrace(leaves ? PTRACE_DETACH : PTRACE_SYSCALL, pid, 0, ours ? 0 : signal);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    kills = strcmp(argv[1], "kill") == 0;
    chosen_process = strtol(argv[2], NULL, 10);
    chosen_call = strtol(argv[3], NULL, 10);

    pid_t first = fork();
    if (first == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[4], &argv[4]);
        _exit(127);
    }
    waitpid(first, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, process_of(first)->pid, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
               PTRACE_O_TRACEEXEC);
    ptrace(PTRACE_SYSCALL, first, 0, 0);

    int result = 0;
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status))
            resume(pid, status);
        else if (pid == first)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    fputs("\nfault:", stderr);
    for (int i = 0; i < process_count; i++)
        fprintf(stderr, " %ld", processes[i].calls);
    fputs("\n", stderr);
    return result;
}
