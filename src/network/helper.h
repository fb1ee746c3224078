/*
 * The process that sets a container's network up, starts the gateway, and does for it what takes a
 * privilege or a file. It reads nothing that the container has sent.
 */
#pragma once

#include "linux/channel.h"
#include "network/capture.h"
#include "network/ports.h"
#include "network/proxy.h"

/* Starts as zeroes, but for `interceptor` and `pod_lock`. */
struct helper {
    struct arena arena;
    struct settings settings;
    struct proxies proxies;
    struct sandbox sandbox;
    struct capture capture;
    struct ports ports;
    struct child gateway;
    int record_folder, record; /* see network/client.h; -1 for none */
    int interceptor;           /* the channel to it, or -1 */
    int pod_lock;              /* see network/pod.h; -1 for none */
    int arrivals;              /* our end of the channel for the clients of `ports` */
};

/* With the first four filled in. Once it has succeeded, the program may start. */
MUST_USE int helper_set_up(struct helper *helper, struct error *err);

/* In place of that, for a container whose pod has a gateway. */
MUST_USE int helper_show_pods_ca(const struct helper *helper, struct error *err);

/* Returns when the gateway has gone. */
void helper_serve(struct helper *helper);
