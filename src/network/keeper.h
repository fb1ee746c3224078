/* The process that sets a container's network up, and stays until the container has ended. */
#pragma once

#include "network/dns.h"
#include "network/names.h"
#include "network/pasta.h"
#include "network/ports.h"

/* Starts as zeroes. */
struct keeper {
    struct arena arena;
    struct settings settings;
    struct sandbox sandbox;
    struct pasta pasta;
    struct ports ports;
    struct dns dns;
    int address_changes;
    int record_folder;

    pthread_mutex_t lock; /* over the rest */
    struct filter filter;
    struct names names;
    struct map host_addresses;
};

/* With `settings` and `sandbox` filled in. Once it has succeeded, the program may start. */
MUST_USE int keeper_set_up(struct keeper *keeper, struct error *err);

/* Returns when the container has ended, and what it sent last has gone out. */
void keeper_serve(struct keeper *keeper);
