/* Which names lead to an address, and the files that say so. */
#pragma once

#include "base/map.h"
#include "base/subnet.h"

/* Starts as {0}. Its memory is bounded: once it is full, the older half is forgotten. */
struct names {
    struct generation {
        struct arena arena;
        struct map by_address, stand_ins;
        size_t entries;
    } newer, older;
    uint32_t stand_ins_given;
};

void names_add(struct names *names, const struct subnet *address, const char *name);
/* Appends the names of the address, the latest first. They last until the next is added. */
void names_find(struct arena *arena, const struct names *names, const struct subnet *address,
                string_list *found);

/* An address of 198.18.0.0/15 that stands for a name which a proxy will look up. */
struct subnet names_stand_in(struct names *names, const char *name);
bool names_is_stand_in(const struct names *names, const struct subnet *address);

/* From the text of a hosts file, a string_list of names for each address as inet_ntop writes it. */
struct map hosts_parse(struct arena *arena, char *text);

struct resolver_file {
    subnet_list nameservers;
    string_list search;
};
struct resolver_file resolver_file_parse(struct arena *arena, char *text);
