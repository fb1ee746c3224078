/* Moves the bytes of one direction of a connection, without copying them where it can. */
#pragma once

#include "base/text.h"

/* Starts as {0}, but for its allowance. */
struct direction {
    uint64_t allowance; /* how many more bytes may be read; UINT64_MAX is never used up */
    bool readable;      /* perhaps, as the caller was told */
    bool copies;        /* splice stops at urgent data */
    bool done;

    struct pipe *pipe; /* while it holds bytes that could not be sent yet */
    size_t held;
    struct insertion *insertion;
};

enum progress {
    RELAY_WAITS,     /* for an event, or it is done */
    RELAY_HAS_MORE,  /* but others must get their turn */
    RELAY_USED_UP,   /* its allowance, and there may be more to read */
    RELAY_WAS_RESET, /* by the sender */
};

/* Adds the bytes that were read to `count`. */
enum progress relay_move(struct direction *direction, int from, int to, uint64_t *count);

/* Sends these bytes before any more are read. */
MUST_USE bool relay_insert(struct direction *direction, const struct buffer *bytes);

/* Drops what it holds. */
void relay_end(struct direction *direction);
