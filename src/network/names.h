/* The host names that the rules allow, and their addresses. */
#pragma once

#include "network/cover.h"
#include "network/filter.h"

struct names {
    struct arena arena;
    VECTOR(struct pinned_name *) all;
    struct map by_name;
    struct map by_address; /* the name of each address that the filter has been given */
    struct map opened;
    struct cover hosts;
    uint64_t written; /* a hash of the file's content */
};

void names_collect(struct names *names, const struct settings *settings);

/*
 * Asks the host's resolver. A name with no address that it may open keeps those that it had, and
 * is an error. It changes nothing that names_pin has published, so it needs no lock.
 */
MUST_USE int names_resolve(struct names *names, struct error *err);

/* Opens the addresses in the filter, and then lists them in `hosts`. Earlier ones stay open. */
MUST_USE int names_pin(struct names *names, struct filter *filter, struct error *err);
