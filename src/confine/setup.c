#include "confine/setup.h"

int setup_tell(int channel, enum setup_message kind, struct error *err)
{
    if (message_send(channel, kind, NO_PAYLOAD, -1) < 0 && errno != EPIPE && errno != ECONNRESET)
        return error_errno(err, "write to the container's process");
    return 0;
}

int setup_start(int channel, struct error *err)
{
    if (setup_tell(channel, SETUP_START, err) < 0)
        return -1;
    return channel_await_close(channel, SETUP_DIED, err);
}

int setup_await(int channel, enum setup_message kind, struct error *err)
{
    return message_expect(channel, kind, "the launcher has gone", err) < 0 ? -1 : 0;
}

int setup_hand_over(int channel, enum setup_message kind, int fd, struct error *err)
{
    if (message_send(channel, kind, NO_PAYLOAD, fd) < 0)
        return error_errno(err, "hand a descriptor to the launcher");
    return 0;
}
