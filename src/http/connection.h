/*
 * A connection that the gateway has handed over: one socket to the job and one to the server. Both
 * speak the same version of HTTP, and each request is for the same host.
 */
#pragma once

#include <sys/queue.h>

#include "http/masking.h"
#include "network/interceptor.h"
#include "network/proxy.h"
#include "network/record.h"

enum {
    BACKLOG_LIMIT = 128 * 1024, /* with so much unsent, nothing more is passed on */
};

/* What all connections share. */
struct interceptor {
    struct arena arena;
    struct settings settings;
    struct proxies proxies;
    struct secrets secrets;
    struct record record;
};

/* One of the two sockets. peer.c fills `in` and empties `out`, which hold plain text. */
struct peer {
    struct queue in, out;
    bool ended;   /* nothing more will come */
    bool broke;   /* and it did not end as the protocol asks */
    bool closing; /* nothing more will be added to `out` */

    int fd;
    struct ssl_st *tls;
    struct queue encrypted; /* to be sent */
    bool readable, hung_up, is_shut;
    uint64_t sent, received;
};

static inline bool peer_is_full(const struct peer *peer)
{
    return queue_length(&peer->out) + queue_length(&peer->encrypted) >= BACKLOG_LIMIT;
}

struct http_connection {
    LIST_ENTRY(http_connection) link;
    struct interceptor *shared;
    struct handover is;
    struct peer job, server;

    const struct http_version *version; /* NULL until it is known */
    void *state;                        /* the version's own */
    const struct secrets *masked;       /* NULL unless a secret may go to this host */
    char failure[160];                  /* of the server's TLS, or "" */
    bool is_tls, server_is_verified;
    bool holds_back;   /* a masker does */
    bool is_done;      /* only what is in `out` is still to be sent */
    bool is_cut_short; /* the job must not take the end for the end of a response */
    bool lacked_rule;  /* only the audit allowed a request */
    int64_t heard;     /* from the server, in milliseconds */
    int64_t deadline;  /* 0 for none */
};

/* Its functions take from the peers' `in`, and add to their `out`. */
struct http_version {
    void (*start)(struct http_connection *connection);
    void (*advance)(struct http_connection *connection);
    /* The server has paused, so what a masker holds back may be the end of a message. */
    void (*release)(struct http_connection *connection);
    void (*end)(struct http_connection *connection);
};
extern const struct http_version http1, http2;
