/*
 * Which name of /etc/hosts a command used for an address. No system call says so, but the first
 * bytes that it sends may, and otherwise its command line.
 */
#pragma once

#include "base/map.h"
#include "base/subnet.h"
#include "linux/tracer.h"

/* Starts as {0}, but for its arena. */
struct listed_names {
    struct arena *arena;
    bool is_read;
    struct map hosts;
    VECTOR(struct listed_address *) reached;
};

struct listed_address {
    const char *address;
    const string_list *all;
    string_list sent, mentioned;
    bool sent_no_name; /* so any of its names will do */
};

/* Returns the address's entry if it has several names, so that the first write is of interest. */
struct listed_address *listed_names_connect(struct listed_names *names, const struct task *task,
                                            const struct subnet *address);
void listed_names_write(struct listed_names *names, struct listed_address *listed,
                        const uint8_t *bytes, size_t length);
string_list listed_names_used(const struct listed_address *listed);
