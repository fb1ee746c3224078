#include "linux/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/file.h"

union room_for_one {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

int descriptor_send(int socket, const void *data, size_t length, int fd)
{
    union room_for_one control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct msghdr message = {
        .msg_iov = &(struct iovec){(void *)data, length},
        .msg_iovlen = 1,
        .msg_control = fd < 0 ? NULL : &control,
        .msg_controllen = fd < 0 ? 0 : sizeof(control),
    };
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)length ? 0 : -1;
}

ssize_t descriptor_receive(int socket, void *data, size_t length, int *fd)
{
    union room_for_one control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, length},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(*fd)),
    };
    *fd = -1;
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got >= 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return got;
}

static int connect_as(int type, const struct sockaddr_un *address)
{
    AUTO_CLOSE int peer = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (peer < 0 || connect(peer, (const struct sockaddr *)address, sizeof(*address)) < 0)
        return -1;
    return take_fd(&peer);
}

int descriptor_deliver(const char *path, const char *text, int fd, struct error *err)
{
    /* sun_path holds only 107 bytes, which engines' paths can exceed, so go through /proc. */
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return error_errno(err, "connect to %s", path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);

    AUTO_CLOSE int peer = connect_as(SOCK_STREAM, &address);
    if (peer < 0 && errno == EPROTOTYPE)
        peer = connect_as(SOCK_SEQPACKET, &address);
    if (peer < 0)
        return error_errno(err, "connect to %s", path);
    if (descriptor_send(peer, text, strlen(text), fd) < 0)
        return error_errno(err, "send to %s", path);
    return 0;
}

/* The lowest of `keep` that is at least `from`, or UINT_MAX. */
static unsigned next_kept(unsigned from, const int *keep, size_t keep_count)
{
    unsigned lowest = UINT_MAX;
    for (size_t i = 0; i < keep_count; i++)
        if (keep[i] >= (int)from && (unsigned)keep[i] < lowest)
            lowest = (unsigned)keep[i];
    return lowest;
}

int descriptors_close_from(unsigned from, const int *keep, size_t keep_count, struct error *err)
{
    for (unsigned kept = 0; kept != UINT_MAX; from = kept + 1) {
        kept = next_kept(from, keep, keep_count);
        if (from < kept && close_range(from, kept - 1, 0) < 0)
            return error_errno(err, "close descriptors from %u up", from);
    }
    return 0;
}

int descriptors_sweep(unsigned preserved, const int *keep, size_t keep_count, struct error *err)
{
    unsigned from = STDERR_FILENO + 1;
    for (; from <= STDERR_FILENO + preserved; from++)
        if (next_kept(from, keep, keep_count) != from && fcntl((int)from, F_GETFD) == FD_CLOEXEC)
            close((int)from);
    return descriptors_close_from(from, keep, keep_count, err);
}

bool is_null_device(const struct stat *file)
{
    return S_ISCHR(file->st_mode) && file->st_rdev == makedev(1, 3);
}

int descriptors_reopen_devices(struct error *err)
{
    uid_t user = geteuid();
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat file, own;
        if (fstat(stream, &file) < 0 || !S_ISCHR(file.st_mode) || file.st_uid != user ||
            fcntl(stream, F_GETFD) != 0)
            continue;
        const char *path = is_null_device(&file) ? "/dev/null" : "/dev/console";
        if (!is_null_device(&file) && (stat(path, &own) < 0 || !file_is_same(&file, &own)))
            continue;
        /* Without O_NONBLOCK, a serial line waits for a carrier. */
        int flags = fcntl(stream, F_GETFL);
        AUTO_CLOSE int again = open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (again < 0 && errno == EACCES && (file.st_mode & 0600) == 0600)
            continue; /* its owner has no id here, and only looks like us */
        if (again < 0 || fcntl(again, F_SETFL, flags) < 0 || dup2(again, stream) < 0)
            return error_errno(err, "open the container's %s as descriptor %d", path, stream);
    }
    return 0;
}
