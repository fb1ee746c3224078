/*
 * The gateway: the one process that decides what a container may reach, carries it, and records it.
 * It has one thread, and waits in one place.
 */
#pragma once

#include "linux/channel.h"
#include "network/capture.h"
#include "network/proxy.h"

struct gateway_setup {
    const struct settings *settings;
    const struct proxies *proxies;
    struct capture capture;
    int container;   /* a pidfd */
    int arrivals;    /* see network/requests.h */
    int record;      /* the file for it, or -1 */
    int interceptor; /* the channel to it, or -1 */
};

/* Forks it. It confines itself, and exits with 0 once the container has ended. */
MUST_USE int gateway_start(const struct gateway_setup *setup, struct child *child,
                           struct error *err);
