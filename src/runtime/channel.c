#include "runtime/channel.h"

#include <stddef.h>

#include "linux/descriptors.h"

/* Only a failure carries its error. */
#define HEADER_SIZE offsetof(struct message, error)

static int take_failure(const struct message *message, ssize_t size, struct error *err)
{
    if (size != sizeof(*message) || message->type != MESSAGE_FAILED ||
        (unsigned)message->error.kind > ERROR_NO_NAMESPACES)
        return error_set(err, "the container's process died before its program could start; "
                              "its memory limit or its seccomp rules may be too tight");
    *err = message->error;
    err->message[sizeof(err->message) - 1] = '\0';
    return -1;
}

int channel_tell(int channel, enum message_type type, struct error *err)
{
    const struct message message = {.type = type};
    if (descriptor_send(channel, &message, HEADER_SIZE, -1) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return error_errno(err, "write to the container's process");
    return 0;
}

int channel_receive(int channel, pid_t *pid, int *fd, struct error *err)
{
    struct message message;
    ssize_t size = 0;
    /* A peer that left our message unread is reported once, ahead of what it wrote. */
    do
        size = descriptor_receive(channel, &message, sizeof(message), fd);
    while (size < 0 && errno == ECONNRESET);
    if (size < 0)
        return error_errno(err, "read from the container's process");
    if (size != HEADER_SIZE)
        return take_failure(&message, size, err);
    *pid = message.pid;
    return (int)message.type;
}

int channel_await_execution(int channel, struct error *err)
{
    struct message message;
    ssize_t size = TEMP_FAILURE_RETRY(read(channel, &message, sizeof(message)));
    return size == 0 ? 0 : take_failure(&message, size, err);
}

int channel_await(int channel, enum message_type type, struct error *err)
{
    struct message message;
    ssize_t size = TEMP_FAILURE_RETRY(read(channel, &message, HEADER_SIZE));
    if (size < 0)
        return error_errno(err, "read from the launcher");
    return size == HEADER_SIZE && message.type == type ? 0
                                                       : error_set(err, "the launcher has gone");
}

int channel_report(int channel, enum message_type type, pid_t pid, struct error *err)
{
    const struct message message = {.type = type, .pid = pid};
    if (TEMP_FAILURE_RETRY(write(channel, &message, HEADER_SIZE)) < 0)
        return error_errno(err, "write to the other process");
    return 0;
}

int channel_hand_over(int channel, enum message_type type, int fd, struct error *err)
{
    const struct message message = {.type = type};
    if (descriptor_send(channel, &message, HEADER_SIZE, fd) < 0)
        return error_errno(err, "hand a descriptor to the launcher");
    return 0;
}

void channel_fail(int channel, const struct error *err)
{
    const struct message message = {.type = MESSAGE_FAILED, .error = *err};
    TEMP_FAILURE_RETRY(write(channel, &message, sizeof(message)));
    _exit(error_exit_status(err, false));
}
