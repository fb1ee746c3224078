/*
 * Follows what a job sends on a connection that a name opened, to find each name by which it could
 * choose a site: TLS's server name, and the Host of each plain HTTP request. It keeps no bytes. The
 * caller shows it what has come, and passes on as many as it says.
 */
#pragma once

#include "network/http_head.h"

enum {
    INSPECTION_LIMIT = 32 * 1024, /* the most that has to be shown at once */
};
#define PASS_ALL UINT64_MAX

/* Starts as {0}. */
struct inspector {
    enum {
        AT_START,
        AT_REQUEST,
        AT_REQUEST_OR_UPGRADE,
        AT_CHUNK,
        AT_CHUNK_END,
        IN_OTHER_LINE,
        AT_SERVER_HELLO,
        AT_SECOND_HELLO,
        AT_OTHER, /* nothing more is to be seen */
        AT_END,   /* nothing more may be sent */
    } state;
    bool leaves_http; /* after the body */
    struct first_line {
        unsigned words, version_letters;
        bool in_word, is_suspect;
        enum {
            AT_TARGET,
            IN_SCHEME,
            AFTER_SCHEME,
            NO_TARGET
        } target;
        uint32_t first_word; /* its last four letters */
    } line;
};

/* With neither a length nor a problem, more bytes are needed. */
struct inspection {
    uint64_t length;       /* to pass on, which may be more than were shown */
    const char *problem;   /* why the connection must be closed */
    struct http_head head; /* `host` is the name that the caller must check first, or "" */
    size_t head_length;    /* if the bytes start with a request */
};

struct inspection inspect_client(struct inspector *inspector, const uint8_t *bytes, size_t length);

/* While this holds, the server's next bytes must be shown before any more of the job's. */
static inline bool inspector_awaits_server(const struct inspector *inspector)
{
    return inspector->state == AT_SERVER_HELLO;
}
void inspect_server(struct inspector *inspector, const uint8_t *bytes, size_t length);
