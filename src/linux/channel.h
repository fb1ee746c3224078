/*
 * How our processes talk to each other: messages on a packet socket. A message has a kind, from an
 * enum of the caller's, and may have a payload and a descriptor. A failure is a `struct error`.
 * A channel that is O_NONBLOCK never waits, and fails with EAGAIN instead.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum {
    MESSAGE_PAYLOAD_LIMIT = 2048,
    CHANNEL_CLOSED = -2,
};

/* Stand for the two arguments `payload, size`. A payload holds no pointer. */
#define PAYLOAD(pointer) (pointer), sizeof(*(pointer))
#define NO_PAYLOAD NULL, 0

/* Makes two ends, both close-on-exec. */
MUST_USE int channel_open(int *ours, int *theirs, struct error *err);

/* `fd` is -1 for none. These return -1 with errno set, and raise no SIGPIPE. */
int message_send(int channel, int kind, const void *payload, size_t size, int fd);
int message_send_failure(int channel, const struct error *failure);

/* By write(2), which works on a FIFO and under a strict seccomp filter, but may raise SIGPIPE. */
int message_write(int channel, int kind, const void *payload, size_t size);
/* Writes the failure likewise, and exits with the status that a shell would give it. */
_Noreturn void channel_exit(int channel, const struct error *failure);

/*
 * Returns the next message's kind, and zeroes what its payload does not fill. A failure that the
 * peer sent gives -1. End of file gives CHANNEL_CLOSED, with `if_closed` as the error's message.
 * The caller owns `*fd`, which is -1 if none came. Where `fd` is NULL, only read(2) is called.
 */
MUST_USE int message_receive(int channel, void *payload, size_t size, int *fd,
                             const char *if_closed, struct error *err);
/* Receives a message that has to be of this kind and bare. Returns 0, -1 or CHANNEL_CLOSED. */
MUST_USE int message_expect(int channel, int kind, const char *if_closed, struct error *err);
/*
 * For a peer whose execve closes its end, so that end of file is success. `if_died` is the error's
 * message if the peer went without reading what it had been sent.
 */
MUST_USE int channel_await_close(int channel, const char *if_died, struct error *err);

/* A child process and our end of the channel to it. Starts as {0}, which is "none". */
struct child {
    pid_t pid;
    int channel;
};

/*
 * A detached child blocks all signals, and leads a session, since terminals and CI runners signal
 * whole process groups. It closes all descriptors but its channel and `keep`, the standard streams
 * too, since whoever reads a pipe waits until nobody has its other end.
 */
struct detachment {
    const char *name; /* for ps, or NULL */
    const int *keep;  /* -1 is skipped */
    size_t keep_count;
    bool same_session; /* stays in the caller's session and process group */
};

/*
 * Returns as fork(2) does. In both processes, `child->channel` is that process's end. `detachment`
 * is NULL for a plain fork. `what` names the child in the error: "start WHAT: ...".
 */
MUST_USE pid_t child_fork(struct child *child, const char *what,
                          const struct detachment *detachment, struct error *err);
/* Closes the channel, even if later children have a copy of it, and waits for the child to exit. */
void child_finish(struct child *child);
