/* The process that sets a container's network up, and stays until the container has ended. */
#pragma once

#include "network/names.h"
#include "network/pasta.h"
#include "network/ports.h"
#include "network/resolver.h"

/* Starts as zeroes. */
struct daemon {
    struct arena arena;
    struct settings settings;
    struct sandbox sandbox;
    struct pasta pasta;
    struct ports ports;
    struct resolver resolver;
    int address_changes; /* see addresses_watch_host */
    int record_folder;

    pthread_mutex_t lock; /* guards the members below */
    struct firewall firewall;
    struct names names;
    struct map host_addresses;
};

/* With `settings` and `sandbox` filled in. Once it has succeeded, the program may start. */
MUST_USE int daemon_set_up(struct daemon *daemon, struct error *err);

/* Returns when the container has ended, and what it sent last has gone out. */
void daemon_serve(struct daemon *daemon);
