/*
 * What the gateway and the helper say to each other. The gateway reads a hostile job's bytes, so it
 * has no capability and can open no file. The helper does that for it, and trusts none of it.
 */
#pragma once

#include "profile/network_rule.h"

enum request_kind {
    /* These are answered by a message of the same kind, with a descriptor or none. */
    ASK_SOCKET = 1, /* of the container's network, for TCP, that is not caught */
    ASK_HOSTS_FILE,
    ASK_RESOLVER_FILE,
    ASK_HOST_ADDRESSES, /* a file of struct subnet */

    ASK_LOOKUP, /* comes with a pipe, into which a DNS answer is written */
    TELL_OUT_OF_DESCRIPTORS,
    TELL_INTERCEPTOR_DIED,

    /* From the helper, on a channel of its own: a client of the host's, and the job's port. */
    TELL_ARRIVAL,
};

struct request {
    int family; /* of a socket */
    struct question {
        char name[HOST_NAME_SIZE];
        unsigned type; /* on the host, ns_t_a stands for the addresses of both families */
        bool on_host;  /* rather than of the engine's resolvers */
        bool over_tcp;
    } question;
};

#define OUT_OF_DESCRIPTORS                                                                       \
    "the network gateway ran out of descriptors, and refused connections; raise the hard limit " \
    "(ulimit -Hn) to twice as many as the job has open at one time"
#define GATEWAY_DIED "the network gateway died, which left the job without a network"
