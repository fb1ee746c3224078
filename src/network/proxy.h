/* The caller's HTTP proxies, from the variables that curl reads. */
#pragma once

#include "network/http_head.h"

struct proxy {
    const char *name; /* or its address; NULL if there is no proxy */
    unsigned port;
    const char *login; /* a whole line for a request's head, or "" */
};

struct proxies {
    struct proxy plain;  /* for port 80 */
    struct proxy tunnel; /* for every other */
    string_list exempt;
};

/* `environment` ends in NULL. Nothing of it is kept. */
MUST_USE int proxies_read(struct arena *arena, char *const *environment, struct proxies *proxies,
                          struct error *err);

/* The proxy for a name or an address as text, or NULL. Port 0 stands for any. */
const struct proxy *proxies_choose(const struct proxies *proxies, const char *host, unsigned port);

const char *proxy_write_connect(struct arena *arena, const struct proxy *proxy, const char *host,
                                unsigned port);
/* Returns the length of the answer's head and fills in `status`; 0 if more is needed; or -1. */
ssize_t proxy_read_answer(const char *bytes, size_t length, unsigned *status);

/* The job's request as a proxy takes it: with the host in its target, and more fields. */
struct buffer proxy_rewrite_head(struct arena *arena, const char *added_fields, const char *host,
                                 const char *bytes, size_t length, const struct http_head *head);
