/* What the gateway asks the helper for, and how long it keeps the answers. */
#include <arpa/nameser.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "network/dns.h"
#include "network/gateway/gateway.h"

enum {
    FILE_LIMIT = 16 * 1024 * 1024,
    PROXY_LIFE_MS = 60 * 1000,
};

/* Where slirp4netns can show a container the host's loopback. */
static const struct subnet engine_aliases[] = {{AF_INET, 32, {10, 0, 2, 2}},
                                               {AF_INET6, 128, {0xfd, [15] = 2}}};

/* The kernel drops a descriptor for which there is no room, so room is made first. */
static int ask(struct gateway *gateway, enum request_kind kind, int family)
{
    int fd = -1;
    while ((fd = fcntl(gateway->helper, F_DUPFD, 0)) < 0)
        if (!gateway_freed_descriptor(gateway))
            return -1;
    close_fd(&fd);
    const struct request request = {.family = family};
    struct error gone;
    if (message_send(gateway->helper, (int)kind, PAYLOAD(&request), -1) == 0)
        (void)!message_receive(gateway->helper, NO_PAYLOAD, &fd, "", &gone);
    return fd;
}

int gateway_socket(struct gateway *gateway, bool inside, int family, int type, int protocol)
{
    if (inside)
        return ask(gateway, ASK_SOCKET, family);
    int fd = -1;
    while ((fd = socket(family, type | SOCK_NONBLOCK, protocol)) < 0 &&
           gateway_freed_descriptor(gateway))
        continue;
    return fd;
}

/* The kernel has told of a new address before anyone can connect to it. */
static const subnet_list *host_addresses(struct gateway *gateway)
{
    while (recv(gateway->address_changes, NULL, 0, 0) >= 0 || errno == ENOBUFS)
        gateway->host_addresses = (subnet_list){0};
    if (gateway->host_addresses.items)
        return &gateway->host_addresses;
    arena_free(&gateway->host_arena);
    AUTO_CLOSE int file = ask(gateway, ASK_HOST_ADDRESSES, 0);
    struct buffer list;
    struct error unread;
    if (fd_read_all(&gateway->host_arena, file, "", FILE_LIMIT, &list, &unread) < 0)
        return NULL;
    gateway->host_addresses =
        (subnet_list){(struct subnet *)list.data, .count = list.length / sizeof(struct subnet)};
    return &gateway->host_addresses;
}

bool gateway_guards(struct gateway *gateway, const struct subnet *address)
{
    const subnet_list *own = address_is_special(address) ? NULL : host_addresses(gateway);
    struct subnet plain = address_without_nat64(address);
    if (!own)
        return true;
    VECTOR_FOREACH (each, own)
        if (subnet_contains(each, &plain))
            return true;
    return gateway->is.settings->engine &&
           subnet_contains(&engine_aliases[family_index(&plain)], &plain);
}

/* Returns the file's text if it has changed, and then frees what was parsed from the old one. */
static char *read_if_changed(struct gateway *gateway, enum request_kind kind,
                             struct parsed_file *parsed)
{
    AUTO_CLOSE int file = ask(gateway, kind, 0);
    struct stat now;
    if (fstat(file, &now) < 0 || !file_version_update(&parsed->version, &now))
        return NULL;
    arena_free(&parsed->arena);
    struct buffer text;
    struct error unread;
    return fd_read_all(&parsed->arena, file, "", FILE_LIMIT, &text, &unread) < 0
               ? text_duplicate(&parsed->arena, "")
               : text.data;
}

const string_list *gateway_hosts_names(struct gateway *gateway, const struct subnet *address)
{
    static const string_list none;
    char *text = read_if_changed(gateway, ASK_HOSTS_FILE, &gateway->hosts_file);
    if (text)
        gateway->hosts = hosts_parse(&gateway->hosts_file.arena, text);
    AUTO_ARENA struct arena scratch = {0};
    return (const string_list *)map_get(&gateway->hosts, subnet_address(&scratch, address))
               ?: &none;
}

const struct resolver_file *gateway_resolvers(struct gateway *gateway)
{
    char *text = read_if_changed(gateway, ASK_RESOLVER_FILE, &gateway->resolver_file);
    if (text)
        gateway->resolvers = resolver_file_parse(&gateway->resolver_file.arena, text);
    return &gateway->resolvers;
}

int gateway_ask(struct gateway *gateway, const struct question *question)
{
    int ends[2];
    while (pipe2(ends, O_CLOEXEC) < 0) /* without a flag, musl would call pipe */
        if (!gateway_freed_descriptor(gateway))
            return -1;
    const struct request request = {.question = *question};
    if (message_send(gateway->helper, ASK_LOOKUP, PAYLOAD(&request), ends[1]) < 0)
        close_fd(&ends[0]);
    close_fd(&ends[1]);
    return ends[0];
}

/* It waits for the answer, as nothing can leave without it. */
const subnet_list *gateway_proxy_addresses(struct gateway *gateway, const struct proxy *proxy)
{
    struct proxy_addresses *known =
        proxy == &gateway->is.proxies->plain ? &gateway->plain_proxy : &gateway->tunnel_proxy;
    if (known->list.count && gateway->now < known->expiry)
        return &known->list;
    arena_free(&known->arena);
    *known = (struct proxy_addresses){.expiry = gateway->now + PROXY_LIFE_MS};
    struct subnet address;
    if (subnet_parse(proxy->name, &address)) {
        VECTOR_PUSH(&known->arena, &known->list, address);
        return &known->list;
    }
    struct question question = {.type = ns_t_a, .on_host = true};
    snprintf(question.name, sizeof(question.name), "%s", proxy->name);
    AUTO_CLOSE int pipe = gateway_ask(gateway, &question);
    struct buffer answer;
    struct error unread;
    if (fd_read_all(&known->arena, pipe, "", NS_MAXMSG, &answer, &unread) == 0)
        known->list =
            dns_read_answer(&known->arena, (uint8_t *)answer.data, answer.length).addresses;
    return &known->list;
}
