/* Where a command connected, sent and listened, and the names that it knew those places by. */
#pragma once

#include "profile/network_rule.h"
#include "trace/file_calls.h"
#include "trace/listed_names.h"

struct destination {
    unsigned protocols; /* one, unless the socket could not be examined */
    struct subnet address;
    unsigned port;
    bool only_connected; /* as opposed to named in a send */
};

struct socket_observer {
    struct arena *arena;
    struct file_observer *files; /* which takes Unix sockets */
    VECTOR(struct destination) destinations;
    struct map known;
    struct map names; /* a string_list for each address that a name server gave */
    struct listed_names listed;
    struct port_set bound;
    struct port_set chosen;    /* of those, by the command and not by the kernel */
    struct port_set listening; /* of those, for connections */
};

void socket_calls_list(struct arena *arena, watched_calls *calls);

/* For a task's TRACE_CALL and TRACE_RESULT. The first returns false if the call is not for it. */
bool socket_observe_call(struct socket_observer *observer, struct task *task);
void socket_observe_result(struct socket_observer *observer, struct task *task);

void socket_add_name(struct socket_observer *observer, const char *address, const char *name);
