#include "network/pod_parent.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/install.h"
#include "base/path.h"
#include "base/tree.h"
#include "linux/channel.h"
#include "linux/descriptors.h"
#include "linux/signals.h"
#include "translate/translate.h"

#define STARTED_BY_PARENT "SANDLOCK_POD_PARENT"

enum {
    /* The hook shows the pod's folder, and is admitted. */
    HOOK_FOLDER = 1,
    HOOK_ADMITTED,
    /* It sends its descriptors, then two files of words, and is told the exit status. */
    HOOK_DESCRIPTOR,
    HOOK_ARGUMENTS,
    HOOK_ENVIRONMENT,
    HOOK_ENDED,

    MOST_DESCRIPTORS = 256,
};

/* Through a descriptor of the folder, whose own path may be too long for a socket. */
static struct sockaddr_un address_in(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/parent", folder);
    return address;
}

static int send_words(int channel, int kind, char *const *words)
{
    AUTO_CLOSE int file = memfd_create("words", MFD_CLOEXEC);
    for (; *words; words++)
        if (fd_write_all(file, *words, strlen(*words) + 1) < 0)
            return -1;
    return file < 0 ? -1 : message_send(channel, kind, NO_PAYLOAD, file);
}

static int read_words(struct arena *arena, int file, string_list *words, struct error *err)
{
    struct buffer text;
    if (file_read(arena, AT_FDCWD, path_of_descriptor(arena, file), SIZE_MAX, &text, err) < 0)
        return -1;
    for (const char *word = text.data; word < text.data + text.length; word += strlen(word) + 1)
        VECTOR_PUSH(arena, words, word);
    return 0;
}

/* `channel` is above the numbers that the hook's descriptors get. Returns only if it fails. */
static void become_hook(struct arena *arena, const char *program, int channel, struct error *err)
{
    string_list args = {0}, environment = {0};
    VECTOR_PUSH(arena, &args, path_name(program));
    VECTOR_PUSH(arena, &environment, STARTED_BY_PARENT "=1");
    for (int kind = 0; kind != HOOK_ENVIRONMENT;) {
        int number = -1;
        AUTO_CLOSE int fd = -1;
        kind = message_receive(channel, PAYLOAD(&number), &fd, "the hook ended", err);
        if (kind < 0)
            return;
        if (kind != HOOK_DESCRIPTOR) {
            if (read_words(arena, fd, kind == HOOK_ARGUMENTS ? &args : &environment, err) < 0)
                return;
        } else if ((fd == number ? fcntl(take_fd(&fd), F_SETFD, 0) : dup2(fd, number)) < 0) {
            error_errno(err, "take the hook's descriptor %d", number);
            return;
        }
    }
    signals_reset();
    execve(program, (char *const *)args.items, (char *const *)environment.items);
    error_errno(err, "run %s", program);
}

/*
 * A read-only mount does not stop a connect, and whoever chooses the hook's environment runs code
 * on the host. So a container that only sees the state store, through a volume, is turned away.
 */
static int admit(const char *folder, int channel, struct error *err)
{
    AUTO_CLOSE int shown = -1;
    int kind = message_receive(channel, NO_PAYLOAD, &shown, "the hook ended", err);
    if (kind < 0)
        return -1;
    struct stat ours, theirs;
    struct statvfs mount;
    if (kind != HOOK_FOLDER || stat(folder, &ours) < 0 || fstat(shown, &theirs) < 0 ||
        !file_is_same(&ours, &theirs) || fstatvfs(shown, &mount) < 0 || mount.f_flag & ST_RDONLY)
        return error_set(err, "only a process that may write the pod's folder can run its hook");
    if (message_send(channel, HOOK_ADMITTED, NO_PAYLOAD, -1) < 0)
        return error_errno(err, "answer the hook");
    return 0;
}

_Noreturn static void answer(struct arena *arena, const char *program, const char *folder,
                             int accepted)
{
    struct error err = {0};
    int status = 0;
    int channel = fcntl(accepted, F_DUPFD_CLOEXEC, MOST_DESCRIPTORS);
    if (channel < 0 || descriptors_close_from(0, &channel, 1, &err) < 0)
        _exit(1);
    if (admit(folder, channel, &err) < 0)
        channel_exit(channel, &err);
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        become_hook(arena, program, channel, &err);
        channel_exit(channel, &err);
    }
    if (pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status))
        message_send(channel, HOOK_ENDED, PAYLOAD(&(int){WEXITSTATUS(status)}), -1);
    _exit(0);
}

static void serve(struct arena *arena, const char *program, const char *folder, int listener,
                  int pause)
{
    struct pollfd sources[] = {{listener, POLLIN, 0}, {pause, POLLIN, 0}};
    signal(SIGCHLD, SIG_IGN);
    (void)!chdir("/");
    while (!sources[1].revents) {
        if (poll(sources, ARRAY_LENGTH(sources), -1) <= 0 || !sources[0].revents)
            continue;
        AUTO_CLOSE int accepted = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (accepted >= 0 && fork() == 0)
            answer(arena, program, folder, accepted);
    }
}

static int listen_in(const char *path, struct error *err)
{
    AUTO_CLOSE int folder =
        mkdir(path, 0700) < 0 ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct sockaddr_un address = address_in(folder);
    AUTO_CLOSE int listener = folder < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_errno(err, "make a socket in %s", path);
    return take_fd(&listener);
}

int pod_parent_start(struct arena *arena, const char *folder, pid_t pause, struct error *err)
{
    struct error ignored;
    const char *program = install_helper(arena, NETWORK_HELPER, &ignored);
    if (!program)
        return 0; /* A profile that needs it says so. */
    AUTO_CLOSE int process = pidfd_open(pause, 0);
    if (process < 0)
        return error_errno(err, "watch the pause container's process %d", pause);
    AUTO_CLOSE int listener = listen_in(folder, err);
    const struct detachment detachment = {"sandlock-pod", (const int[]){listener, process}, 2,
                                          false};
    struct child child;
    pid_t pid = listener < 0 ? -1 : child_fork(&child, "the pod's process", &detachment, err);
    if (pid > 0) {
        close_fd(&child.channel);
        return 0;
    }
    if (pid == 0)
        serve(arena, program, folder, listener, process);
    (void)!tree_remove(AT_FDCWD, folder, &ignored);
    if (pid == 0)
        _exit(0);
    return -1;
}

int pod_parent_connect(const char *folder)
{
    if (getenv(STARTED_BY_PARENT))
        return -1;
    AUTO_CLOSE int opened = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct sockaddr_un address = address_in(opened);
    AUTO_CLOSE int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return connect(channel, (const struct sockaddr *)&address, sizeof(address)) < 0
               ? -1
               : take_fd(&channel);
}

int pod_parent_run_hook(int channel, const char *folder, char *const *args, struct error *err)
{
    AUTO_CLOSE int opened = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0 || message_send(channel, HOOK_FOLDER, NO_PAYLOAD, opened) < 0)
        return error_errno(err, "show %s to the pod's process", folder);
    if (message_expect(channel, HOOK_ADMITTED, "the pod's process died", err) < 0)
        return -1;
    /* Those that we opened ourselves are close-on-exec. */
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (fcntl(fd, F_GETFD) == 0 && message_send(channel, HOOK_DESCRIPTOR, PAYLOAD(&fd), fd) < 0)
            return error_errno(err, "pass descriptor %d to the pod's process", fd);
    if (send_words(channel, HOOK_ARGUMENTS, args) < 0 ||
        send_words(channel, HOOK_ENVIRONMENT, environ) < 0)
        return error_errno(err, "write to the pod's process");
    int status = 0;
    return message_receive(channel, PAYLOAD(&status), NULL, "the network helper died", err) < 0
               ? -1
               : status;
}
