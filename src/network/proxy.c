#include "network/proxy.h"

#include <ctype.h>
#include <stdlib.h>

static const char *variable(char *const *environment, const char *name)
{
    for (; *environment; environment++) {
        const char *rest = text_after(*environment, name);
        if (rest && rest[0] == '=' && rest[1])
            return rest + 1;
    }
    return NULL;
}

static const char *login_line(struct arena *arena, const char *written)
{
    struct buffer login = {0};
    buffer_add_text(arena, &login, text_percent_decode(arena, written) ?: written);
    buffer_add_text(arena, &login, strchr(written, ':') ? "" : ":");
    return text_format(arena, "Proxy-Authorization: Basic %s\r\n", text_base64(arena, &login));
}

/* The value may hold a password, so no message quotes it. */
static int read_proxy(struct arena *arena, char *const *environment, const char *lower,
                      const char *upper, struct proxy *proxy, struct error *err)
{
    const char *name = variable(environment, lower) ? lower : upper;
    const char *url = variable(environment, name);
    if (!url)
        return 0;
    url = text_after(url, "http://") ?: url;
    const char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
    struct network_rule place;
    struct error quoting;
    if (strstr(url, "://") ||
        network_rule_parse(arena, text_copy(arena, host, strcspn(host, "/")), RULE_ALLOWS, &place,
                           &quoting) < 0 ||
        (place.name ? *place.name == '*' : !subnet_is_single(&place.subnet)) ||
        place.ports.count > 1)
        return error_set(err,
                         "%s is not of the form http://[USER:PASSWORD@]HOST[:PORT], and the job "
                         "can leave through no other proxy; correct it, or unset it",
                         name);
    *proxy = (struct proxy){
        .name = place.name ?: subnet_address(arena, &place.subnet),
        .port = place.ports.count ? place.ports.items[0] : HTTP_PORT,
        .login = at ? login_line(arena, text_copy(arena, url, (size_t)(at - url))) : "",
    };
    return 0;
}

int proxies_read(struct arena *arena, char *const *environment, struct proxies *proxies,
                 struct error *err)
{
    const char *list = variable(environment, "no_proxy") ?: variable(environment, "NO_PROXY");
    char *rest = text_duplicate(arena, list ?: "");
    for (char *entry; (entry = strsep(&rest, ", "));)
        if (*entry)
            VECTOR_PUSH(arena, &proxies->exempt, entry);
    if (read_proxy(arena, environment, "http_proxy", "HTTP_PROXY", &proxies->plain, err) < 0)
        return -1;
    return read_proxy(arena, environment, "https_proxy", "HTTPS_PROXY", &proxies->tunnel, err);
}

/* An entry is a range, or a name with all below it, perhaps after "." or "*.", and with a port. */
static bool is_exempt(const char *entry, const char *host, unsigned port)
{
    AUTO_ARENA struct arena arena = {0};
    struct network_rule rule;
    struct error unfit;
    struct subnet address;
    entry = text_after(entry, "*.") ?: text_after(entry, ".") ?: entry;
    if (network_rule_parse(&arena, entry, RULE_ALLOWS, &rule, &unfit) < 0 ||
        (port && !network_rule_covers(&rule, PROTOCOL_TCP, port)))
        return false;
    if (!rule.name)
        return !rule.subnet.family ||
               (subnet_parse(host, &address) && subnet_contains(&rule.subnet, &address));
    return text_equal(rule.name, host) || host_name_is_below(host, rule.name);
}

static bool is_proxy(const struct proxy *proxy, const char *host)
{
    return proxy->name && text_equal(proxy->name, host);
}

const struct proxy *proxies_choose(const struct proxies *proxies, const char *host, unsigned port)
{
    bool is_plain = port == HTTP_PORT || (!port && !proxies->tunnel.name);
    const struct proxy *proxy = is_plain ? &proxies->plain : &proxies->tunnel;
    if (!proxy->name || is_proxy(&proxies->plain, host) || is_proxy(&proxies->tunnel, host))
        return NULL;
    VECTOR_FOREACH (entry, &proxies->exempt)
        if (is_exempt(*entry, host, port))
            return NULL;
    return proxy;
}

const char *proxy_write_connect(struct arena *arena, const struct proxy *proxy, const char *host,
                                unsigned port)
{
    const char *place = network_rule_format(arena, 0, host, port);
    return text_format(arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", place, place,
                       proxy->login);
}

ssize_t proxy_read_answer(const char *bytes, size_t length, unsigned *status)
{
    static const char start[] = "HTTP/1.x ";
    const char *end = memmem(bytes, length, "\r\n\r\n", 4), *code = bytes + strlen(start);
    if (!end)
        return 0;
    uint64_t number = 0;
    if (end < code + 3 || memcmp(bytes, start, strlen("HTTP/1.")) != 0 ||
        !text_to_uint((char[]){code[0], code[1], code[2], 0}, UINT16_MAX, &number))
        return -1;
    *status = (unsigned)number;
    return end + 4 - bytes;
}

struct buffer proxy_rewrite_head(struct arena *arena, const char *added_fields, const char *host,
                                 const char *bytes, size_t length, const struct http_head *head)
{
    struct buffer out = {0};
    buffer_add(arena, &out, bytes, head->target);
    buffer_add_text(arena, &out,
                    text_format(arena, strchr(host, ':') ? "http://[%s]" : "http://%s", host));
    buffer_add(arena, &out, bytes + head->target, head->fields - head->target);
    buffer_add_text(arena, &out, added_fields);
    buffer_add(arena, &out, bytes + head->fields, length - head->fields);
    return out;
}
