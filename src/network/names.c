#include "network/names.h"

#include <netdb.h>

#include "base/file.h"
#include "network/special_addresses.h"

enum {
    HOSTS_SIZE_LIMIT = 16 * 1024 * 1024,
};

struct pinned_name {
    const char *name, *place;
    VECTOR(const struct network_rule *) rules;
    struct addrinfo *answer;
    struct gaicb query;
};

void names_collect(struct names *names, const struct settings *settings)
{
    struct arena *arena = &names->arena;
    VECTOR_FOREACH (each, &settings->allow) {
        if (!each->rule.name)
            continue;
        struct pinned_name *pinned =
            map_ensure(arena, &names->by_name, each->rule.name, sizeof(*pinned));
        if (!pinned->name) {
            *pinned = (struct pinned_name){.name = each->rule.name, .place = each->place};
            VECTOR_PUSH(arena, &names->all, pinned);
        }
        VECTOR_PUSH(arena, &pinned->rules, &each->rule);
    }
}

static const struct addrinfo *next_usable(const struct addrinfo *entry, struct subnet *address)
{
    for (; entry; entry = entry->ai_next) {
        *address = subnet_of_socket(entry->ai_addr);
        if (!address_is_special(address))
            break;
    }
    return entry;
}

static int take_answer(struct arena *arena, struct pinned_name *pinned, struct error *err)
{
    int code = gai_error(&pinned->query);
    if (code != 0)
        return error_set(err, "%s: %s does not resolve on this host: %s; correct it, or remove it",
                         pinned->place, pinned->name, gai_strerror(code));
    struct addrinfo *answer = pinned->query.ar_result;
    struct subnet address = {0};
    bool usable = next_usable(answer, &address);
    freeaddrinfo(usable ? pinned->answer : answer);
    if (!usable)
        return error_set(err,
                         "%s: %s resolves to %s, which is the host's own or its link's, and no "
                         "name opens that; write localhost, or the address",
                         pinned->place, pinned->name, subnet_address(arena, &address));
    pinned->answer = answer;
    return 0;
}

int names_resolve(struct names *names, struct error *err)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    AUTO_ARENA struct arena arena = {0};
    VECTOR(struct gaicb *) queries = {0};
    VECTOR_FOREACH (pinned, &names->all) {
        (*pinned)->query = (struct gaicb){.ar_name = (*pinned)->name, .ar_request = &hints};
        VECTOR_PUSH(&arena, &queries, &(*pinned)->query);
    }
    int code = queries.count ? getaddrinfo_a(GAI_WAIT, queries.items, (int)queries.count, NULL) : 0;
    if (code != 0)
        return error_set(err, "resolve the allowed names: %s", gai_strerror(code));

    int result = 0;
    struct error later;
    VECTOR_FOREACH (pinned, &names->all)
        if (take_answer(&arena, *pinned, result < 0 ? &later : err) < 0)
            result = -1;
    return result;
}

static void open_address(struct names *names, struct firewall *firewall,
                         const struct pinned_name *pinned, const struct subnet *address,
                         const char *line)
{
    struct arena *arena = &names->arena;
    if (!map_add(arena, &names->opened, line))
        return;
    map_put(arena, &names->by_address, subnet_address(arena, address), (void *)pinned->name);
    VECTOR_FOREACH (rule, &pinned->rules)
        firewall_add(firewall, TIER_NAMED, address, *rule);
}

/* The original file is read each time, since an engine may fill it in after this hook has run. */
int names_write_hosts(struct arena *arena, struct names *names, struct buffer *text,
                      struct error *err)
{
    struct buffer original = {0};
    if (lseek(names->hosts.original, 0, SEEK_SET) < 0)
        return error_errno(err, "read /etc/hosts");
    if (fd_read_all(arena, names->hosts.original, "/etc/hosts", HOSTS_SIZE_LIMIT, &original, err) <
        0)
        return -1;
    buffer_add_text(arena, text,
                    original.length ? original.data : "127.0.0.1 localhost\n::1 localhost\n");

    uint64_t hash = text_hash(text->data, text->length);
    if (hash != names->written && override_write(&names->hosts, text->data, err) < 0)
        return -1;
    names->written = hash;
    return 0;
}

static void allow_family(struct arena *arena, struct names *names, struct firewall *firewall,
                         int family, struct buffer *text)
{
    VECTOR_FOREACH (pinned, &names->all) {
        struct subnet address;
        for (const struct addrinfo *entry = (*pinned)->answer;
             (entry = next_usable(entry, &address)); entry = entry->ai_next) {
            if (address.family != family)
                continue;
            const char *line =
                text_format(arena, "%s %s\n", subnet_address(arena, &address), (*pinned)->name);
            open_address(names, firewall, *pinned, &address, line);
            buffer_add_text(arena, text, line);
        }
    }
}

struct buffer names_allow(struct arena *arena, struct names *names, struct firewall *firewall)
{
    /* Some resolvers take only a name's first line, and many containers have no IPv6. */
    struct buffer lines = {0};
    allow_family(arena, names, firewall, AF_INET, &lines);
    allow_family(arena, names, firewall, AF_INET6, &lines);
    return lines;
}
