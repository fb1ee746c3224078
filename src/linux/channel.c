#include "linux/channel.h"

#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "linux/descriptors.h"
#include "linux/signals.h"

/*
 * This layout is a stored format: a container that an earlier version created reads and writes it
 * on its start FIFO. A failure is known by its length, so its kind is free for callers too.
 */
struct packet {
    int kind;
    int unused;
    union {
        char payload[MESSAGE_PAYLOAD_LIMIT];
        struct error failure;
    };
};
_Static_assert(sizeof(struct error) > MESSAGE_PAYLOAD_LIMIT, "a failure is the longest packet");

enum {
    HEADER_SIZE = offsetof(struct packet, payload),
    FAILURE_KIND = 9,
};

int channel_open(int *ours, int *theirs, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "make a socket pair");
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

static int pack(struct packet *packet, int kind, const void *payload, size_t size)
{
    if (size > sizeof(packet->payload)) {
        errno = EMSGSIZE;
        return -1;
    }
    *packet = (struct packet){.kind = kind};
    if (size)
        memcpy(packet->payload, payload, size);
    return 0;
}

int message_send(int channel, int kind, const void *payload, size_t size, int fd)
{
    struct packet packet;
    if (pack(&packet, kind, payload, size) < 0)
        return -1;
    return descriptor_send(channel, &packet, HEADER_SIZE + size, fd);
}

int message_send_failure(int channel, const struct error *failure)
{
    const struct packet packet = {.kind = FAILURE_KIND, .failure = *failure};
    return descriptor_send(channel, &packet, sizeof(packet), -1);
}

int message_write(int channel, int kind, const void *payload, size_t size)
{
    struct packet packet;
    if (pack(&packet, kind, payload, size) < 0)
        return -1;
    return TEMP_FAILURE_RETRY(write(channel, &packet, HEADER_SIZE + size)) < 0 ? -1 : 0;
}

void channel_exit(int channel, const struct error *failure)
{
    const struct packet packet = {.kind = FAILURE_KIND, .failure = *failure};
    TEMP_FAILURE_RETRY(write(channel, &packet, sizeof(packet)));
    _exit(error_exit_status(failure, false));
}

/* Sets `*reset` if the peer left a message of ours unread, which the kernel reports first. */
static ssize_t read_packet(int channel, struct packet *packet, int *fd, bool *reset)
{
    for (*packet = (struct packet){0};; *reset = true) {
        ssize_t length = fd ? descriptor_receive(channel, packet, sizeof(*packet), fd)
                            : TEMP_FAILURE_RETRY(read(channel, packet, sizeof(*packet)));
        if (length >= 0 || errno != ECONNRESET)
            return length;
    }
}

/* The peer may be less trusted than we are. */
static int take_failure(const struct packet *packet, ssize_t length, struct error *err)
{
    if (length < 0)
        return error_errno(err, "read from another process");
    if (length != sizeof(*packet) || (unsigned)packet->failure.kind >= ERROR_KIND_COUNT)
        return error_set(err, "another process sent an unexpected message");
    *err = packet->failure;
    err->message[sizeof(err->message) - 1] = '\0';
    return -1;
}

int message_receive(int channel, void *payload, size_t size, int *fd, const char *if_closed,
                    struct error *err)
{
    struct packet packet;
    bool reset = false;
    ssize_t length = read_packet(channel, &packet, fd, &reset);
    size = size < sizeof(packet.payload) ? size : sizeof(packet.payload);
    if (length >= HEADER_SIZE && (size_t)length <= HEADER_SIZE + size && packet.kind >= 0) {
        if (size)
            memcpy(payload, packet.payload, size);
        return packet.kind;
    }
    if (fd)
        close_fd(fd);
    if (length != 0)
        return take_failure(&packet, length, err);
    error_set(err, "%s", if_closed);
    return CHANNEL_CLOSED;
}

int message_expect(int channel, int kind, const char *if_closed, struct error *err)
{
    int got = message_receive(channel, NO_PAYLOAD, NULL, if_closed, err);
    if (got < 0)
        return got;
    return got == kind ? 0 : error_set(err, "another process sent an unexpected message");
}

int channel_await_close(int channel, const char *if_died, struct error *err)
{
    struct packet packet;
    bool reset = false;
    ssize_t length = read_packet(channel, &packet, NULL, &reset);
    if (length != 0)
        return take_failure(&packet, length, err);
    return reset ? error_set(err, "%s", if_died) : 0;
}

static int detach(int channel, const struct detachment *detachment, struct error *err)
{
    signals_hold();
    if (!detachment->same_session)
        setsid();
    if (detachment->name)
        prctl(PR_SET_NAME, detachment->name, 0, 0, 0);

    AUTO_ARENA struct arena arena = {0};
    VECTOR(int) keep = {0};
    VECTOR_PUSH(&arena, &keep, channel);
    for (size_t i = 0; i < detachment->keep_count; i++)
        VECTOR_PUSH(&arena, &keep, detachment->keep[i]);
    return descriptors_close_from(STDIN_FILENO, keep.items, keep.count, err);
}

pid_t child_fork(struct child *child, const char *what, const struct detachment *detachment,
                 struct error *err)
{
    AUTO_CLOSE int parent_end = -1;
    AUTO_CLOSE int child_end = -1;
    pid_t pid = channel_open(&parent_end, &child_end, err) < 0 ? -1 : fork();
    if (pid < 0)
        return error_errno(err, "start %s", what);
    *child = (struct child){pid, take_fd(pid ? &parent_end : &child_end)};
    close_fd(&parent_end);
    if (pid == 0 && detachment && detach(child->channel, detachment, err) < 0)
        channel_exit(child->channel, err);
    return pid;
}

void child_finish(struct child *child)
{
    if (!child->pid)
        return;
    shutdown(child->channel, SHUT_RDWR);
    close_fd(&child->channel);
    TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    child->pid = 0;
}
