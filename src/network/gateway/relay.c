#include "network/gateway/relay.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    /* The pipes of one account share a limit, past which all its new ones are tiny. */
    PIPE_LIMIT = 8,
    PIPE_SIZE = 1024 * 1024,
    COPY_SIZE = 64 * 1024,
    MOVES_AT_A_TIME = 16,
};

struct pipe {
    int ends[2];
    bool is_open, in_use;
};

struct insertion {
    size_t length, sent;
    char bytes[];
};

static struct pipe pipes[PIPE_LIMIT];

static struct pipe *take_pipe(void)
{
    for (struct pipe *pipe = pipes; pipe < pipes + PIPE_LIMIT; pipe++) {
        if (pipe->in_use)
            continue;
        if (!pipe->is_open && (pipe->is_open = pipe2(pipe->ends, O_NONBLOCK) == 0))
            fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE);
        pipe->in_use = pipe->is_open;
        return pipe->is_open ? pipe : NULL;
    }
    return NULL;
}

static void give_pipe_back(struct direction *direction)
{
    struct pipe *pipe = direction->pipe;
    if (pipe && direction->held) {
        close_fd(&pipe->ends[0]);
        close_fd(&pipe->ends[1]);
        pipe->is_open = false;
    }
    if (pipe)
        pipe->in_use = false;
    direction->pipe = NULL;
    direction->held = 0;
}

void relay_end(struct direction *direction)
{
    give_pipe_back(direction);
    free(direction->insertion);
    direction->insertion = NULL;
    direction->done = true;
}

bool relay_insert(struct direction *direction, const struct buffer *bytes)
{
    direction->insertion = malloc(sizeof(struct insertion) + bytes->length);
    if (!direction->insertion)
        return false;
    *direction->insertion = (struct insertion){.length = bytes->length};
    memcpy(direction->insertion->bytes, bytes->data, bytes->length);
    return true;
}

/* If the reader has gone, what it sent before still goes the other way. */
static bool was_sent(struct direction *direction, ssize_t result)
{
    if (result < 0 && errno != EAGAIN)
        relay_end(direction);
    return result > 0;
}

/* Returns whether nothing is left. */
static bool send_held(struct direction *direction, int to)
{
    struct insertion *insertion = direction->insertion;
    if (insertion) {
        ssize_t sent =
            send(to, insertion->bytes + insertion->sent, insertion->length - insertion->sent, 0);
        if (!was_sent(direction, sent) || (insertion->sent += (size_t)sent) < insertion->length)
            return false;
        free(insertion);
        direction->insertion = NULL;
    }
    while (direction->held) {
        ssize_t sent =
            splice(direction->pipe->ends[0], NULL, to, NULL, direction->held, SPLICE_F_NONBLOCK);
        if (!was_sent(direction, sent))
            return false;
        direction->held -= (size_t)sent;
    }
    give_pipe_back(direction);
    return true;
}

/* Returns as read does. Without a pipe it takes only what it could send, and so holds nothing. */
static ssize_t take_bytes(struct direction *direction, int from, int to, bool *is_full)
{
    direction->pipe = direction->copies ? NULL : take_pipe();
    if (direction->pipe) {
        ssize_t length = splice(from, NULL, direction->pipe->ends[1], NULL,
                                MIN(direction->allowance, PIPE_SIZE), SPLICE_F_NONBLOCK);
        direction->held = length > 0 ? (size_t)length : 0;
        if (!direction->held)
            give_pipe_back(direction);
        return length;
    }
    static char bytes[COPY_SIZE];
    ssize_t length = recv(from, bytes, MIN(direction->allowance, COPY_SIZE), MSG_PEEK);
    if (length <= 0)
        return length;
    length = send(to, bytes, (size_t)length, 0);
    *is_full = !was_sent(direction, length);
    return *is_full ? 0 : recv(from, NULL, (size_t)length, MSG_TRUNC);
}

enum progress relay_move(struct direction *direction, int from, int to, uint64_t *count)
{
    for (int i = 0; i < MOVES_AT_A_TIME; i++) {
        if (direction->done || !send_held(direction, to) || !direction->readable)
            return RELAY_WAITS;
        if (!direction->allowance)
            return RELAY_USED_UP;
        bool is_full = false;
        ssize_t length = take_bytes(direction, from, to, &is_full);
        if (is_full)
            return RELAY_WAITS;
        if (length < 0) {
            direction->readable = false;
            return errno == EAGAIN ? RELAY_WAITS : RELAY_WAS_RESET;
        }
        if (!length) {
            shutdown(to, SHUT_WR);
            relay_end(direction);
        }
        *count += (uint64_t)length;
        direction->allowance -= direction->allowance == UINT64_MAX ? 0 : (uint64_t)length;
    }
    return RELAY_HAS_MORE;
}
