#include "profile/network_rule.h"

#include <ctype.h>

enum {
    RULE_LENGTH_LIMIT = 4096,
    NAME_LENGTH_LIMIT = 253,
    LABEL_LENGTH_LIMIT = 63,
};

static const struct {
    const char *prefix;
    unsigned protocols;
} schemes[] = {
    {"tcp://", PROTOCOL_TCP},
    {"udp://", PROTOCOL_UDP},
    {"icmp://", PROTOCOL_ICMP},
};

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static char *working_copy(struct arena *arena, const char *text, struct error *err)
{
    size_t length = strlen(text);
    if (length > RULE_LENGTH_LIMIT) {
        error_set(err, "it is longer than the limit of %d bytes; split it", RULE_LENGTH_LIMIT);
        return NULL;
    }
    char *copy = text_copy(arena, text, length);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return trimmed(copy);
}

bool is_host_name(const char *text)
{
    for (const char *label = text;; label++) {
        size_t length = 0;
        while (isalnum((unsigned char)label[length]) || label[length] == '-' ||
               label[length] == '_')
            length++;
        if (length == 0 || length > LABEL_LENGTH_LIMIT || *label == '-')
            return false;
        label += length;
        if (*label != '.')
            return !*label && label - text <= NAME_LENGTH_LIMIT;
    }
}

bool host_name_normalize(const char *text, size_t length, char name[HOST_NAME_SIZE])
{
    length -= length && text[length - 1] == '.';
    size_t copied = length < HOST_NAME_SIZE ? length : 0;
    for (size_t i = 0; i < copied; i++)
        name[i] = (char)tolower((unsigned char)text[i]);
    name[copied] = '\0';
    if (strlen(name) != copied || !is_host_name(name))
        *name = '\0';
    return *name;
}

bool host_name_is_below(const char *name, const char *domain)
{
    size_t length = strlen(name), end = strlen(domain);
    return length > end && name[length - end - 1] == '.' && text_equal(name + length - end, domain);
}

/* A resolver takes "2130706433", "0x7f.1" and "010.0.0.1" for addresses. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    const char *hex = text_after(label, "0x");
    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static int parse_target(char *target, struct network_rule *rule, struct error *err)
{
    if (!*target || text_equal(target, "*") || subnet_parse(target, &rule->subnet))
        return 0;
    if (target[strlen(target) - 1] == '.')
        target[strlen(target) - 1] = '\0';
    if (text_equal(target, "localhost")) {
        rule->subnet = subnet_of_text("127.0.0.1");
        return 0;
    }

    const char *name = text_after(target, "*.") ?: target;
    if (strchr(name, '*'))
        return error_set(err, "a wildcard stands only for the first labels, as in *.example.com");
    if (strchr(target, '/') && !ends_in_number(strsep(&(char *){target}, "/")))
        return error_set(err, "a rule has no path; write HOST:PORT, or ADDRESS/LENGTH");
    if (!is_host_name(name) || ends_in_number(name))
        return error_set(err, "the target is no host name, IP address or CIDR range; write one "
                              "such as example.com, 192.0.2.1, 10.0.0.0/8 or [2001:db8::1]");
    rule->name = target;
    return 0;
}

static int parse_ports(struct arena *arena, char *list, struct network_rule *rule,
                       struct error *err)
{
    if (rule->protocols == PROTOCOL_ICMP)
        return error_set(err, "icmp has no ports; remove them");
    if (text_equal(list, "*"))
        return 0;
    for (char *item; (item = strsep(&list, ","));) {
        uint64_t port = 0;
        if (!text_to_uint(trimmed(item), UINT16_MAX, &port) || port == 0)
            return error_set(err,
                             "\"%.20s\" is no port; write numbers from 1 to 65535 between "
                             "commas, or *",
                             item);
        VECTOR_PUSH(arena, &rule->ports, (uint16_t)port);
    }
    return 0;
}

/* Cuts `*target` down to the target. `*ports` stays NULL if none follow. */
static int split_ports(char **target, char **ports, struct error *err)
{
    struct subnet address;
    if (subnet_parse(*target, &address))
        return 0;
    if (**target != '[') {
        if (strchr(*target, ':') != strrchr(*target, ':'))
            return error_set(err, "the target is no IPv6 address; before ports, put one in "
                                  "brackets, as in [2001:db8::1]:443");
        *ports = *target;
        strsep(ports, ":");
        return 0;
    }

    char *rest = ++*target;
    strsep(&rest, "]");
    if (!rest || (*rest && *rest != ':') || !subnet_parse(*target, &address))
        return error_set(err, "brackets hold an IPv6 address or range, as in [2001:db8::/32]:443");
    *ports = *rest ? rest + 1 : NULL;
    return 0;
}

static int parse_rule(struct arena *arena, char *target, enum rule_sense sense,
                      struct network_rule *rule, struct error *err)
{
    if (!*target)
        return error_set(err, "the rule is empty; write * for every address, or remove it");
    for (size_t i = 0; i < ARRAY_LENGTH(schemes) && !rule->protocols; i++) {
        if (text_after(target, schemes[i].prefix)) {
            target += strlen(schemes[i].prefix);
            rule->protocols = schemes[i].protocols;
        }
    }
    if (strstr(target, "://"))
        return error_set(err, "the scheme is not tcp, udp or icmp; for a URL, write its host and "
                              "port, as in example.com:443");

    char *ports = NULL;
    if (split_ports(&target, &ports, err) < 0 || parse_target(target, rule, err) < 0 ||
        (ports && parse_ports(arena, ports, rule, err) < 0))
        return -1;

    /* Ping must not reach an address that is denied as a whole. */
    bool closes_address = sense == RULE_DENIES && !rule->ports.count;
    if (!rule->protocols)
        rule->protocols = PROTOCOL_TCP | PROTOCOL_UDP | (closes_address ? PROTOCOL_ICMP : 0);
    return 0;
}

int network_rule_parse(struct arena *arena, const char *text, enum rule_sense sense,
                       struct network_rule *rule, struct error *err)
{
    *rule = (struct network_rule){0};
    char *copy = working_copy(arena, text, err);
    if (!copy || parse_rule(arena, copy, sense, rule, err) < 0)
        return error_context(err, "\"%.100s\"", text);
    return 0;
}

bool network_rule_covers(const struct network_rule *rule, enum protocol protocol, unsigned port)
{
    bool listed = !rule->ports.count;
    VECTOR_FOREACH (each, &rule->ports)
        listed |= *each == port;
    return listed && rule->protocols & protocol;
}

bool network_rule_matches_name(const struct network_rule *rule, const char *name)
{
    if (!rule->name || !name)
        return false;
    return *rule->name == '*' ? host_name_is_below(name, rule->name + strlen("*."))
                              : text_equal(name, rule->name);
}

bool rule_holds_localhost(const struct network_rule *rule)
{
    return !rule->name && (subnet_contains(&rule->subnet, &localhost[0]) ||
                           subnet_contains(&rule->subnet, &localhost[1]));
}

bool network_rule_is_wide(const struct network_rule *rule)
{
    return !rule->name && rule->subnet.length == 0;
}

static bool parse_range(char *text, struct port_range *range)
{
    uint64_t first = 0;
    uint64_t last = UINT16_MAX;
    if (!text_equal(text, "*")) {
        char *low = strsep(&text, "-");
        if (!text_to_uint(trimmed(low), UINT16_MAX, &first) ||
            !text_to_uint(trimmed(text ?: low), UINT16_MAX, &last))
            return false;
    }
    *range = (struct port_range){(unsigned)first, (unsigned)last};
    return first <= last;
}

int port_ranges_parse(struct arena *arena, const char *text, port_ranges *ranges, struct error *err)
{
    char *list = working_copy(arena, text, err);
    if (!list)
        return error_context(err, "\"%.100s\"", text);
    for (char *item; (item = strsep(&list, ","));) {
        struct port_range range;
        if (!parse_range(trimmed(item), &range))
            return error_set(err,
                             "expected ports from 0 to 65535, rising ranges such as 8000-8010, or "
                             "*, found \"%.60s\"",
                             text);
        VECTOR_PUSH(arena, ranges, range);
    }
    return 0;
}

const char *network_rule_format(struct arena *arena, unsigned protocols, const char *target,
                                unsigned port)
{
    const char *scheme = "";
    for (size_t i = 0; i < ARRAY_LENGTH(schemes); i++)
        if (schemes[i].protocols == protocols)
            scheme = schemes[i].prefix;
    if (!port)
        return text_format(arena, "%s%s", scheme, target);
    return text_format(arena, strchr(target, ':') ? "%s[%s]:%u" : "%s%s:%u", scheme, target, port);
}

bool port_ranges_hold_all(const port_ranges *ranges)
{
    VECTOR_FOREACH (range, ranges)
        if (range->first <= 1 && range->last == PORT_COUNT - 1)
            return true;
    return false;
}
