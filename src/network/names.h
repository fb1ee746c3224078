/* The host names that the rules allow, and their addresses. */
#pragma once

#include "network/firewall.h"
#include "network/override.h"

struct names {
    struct arena arena;
    VECTOR(struct pinned_name *) all;
    struct map by_name;
    struct map by_address; /* the name of each address that the firewall has been given */
    struct map opened;     /* the lines of /etc/hosts whose addresses it has been given */
    struct override hosts;
    uint64_t written; /* a hash of what `hosts` holds */
};

void names_collect(struct names *names, const struct settings *settings);

/*
 * Asks the host's resolver. Fails if a name has no address that may be opened; such a name keeps
 * its earlier addresses. It touches neither the firewall nor the maps, so it needs no lock.
 */
MUST_USE int names_resolve(struct names *names, struct error *err);

/* Adds the addresses to the firewall, beside earlier ones. Returns their lines for /etc/hosts. */
struct buffer names_allow(struct arena *arena, struct names *names, struct firewall *firewall);

/* Appends the container's original /etc/hosts to `text`, and shows the result in its place. */
MUST_USE int names_write_hosts(struct arena *arena, struct names *names, struct buffer *text,
                               struct error *err);
