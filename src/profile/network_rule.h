/* The grammar of the lists in [network]. */
#pragma once

#include "base/error.h"
#include "base/subnet.h"

enum protocol {
    PROTOCOL_TCP = 1 << 0,
    PROTOCOL_UDP = 1 << 1,
    PROTOCOL_ICMP = 1 << 2,
};
#define PROTOCOLS (PROTOCOL_TCP | PROTOCOL_UDP | PROTOCOL_ICMP)

enum rule_sense {
    RULE_ALLOWS,
    RULE_DENIES,
};

struct network_rule {
    unsigned protocols;
    const char *name;     /* in lower case, perhaps after "*."; NULL where `subnet` is the target */
    struct subnet subnet; /* "localhost" is 127.0.0.1 */
    VECTOR(uint16_t) ports; /* none for all */
};

/* [tcp://|udp://|icmp://]TARGET[:PORTS] */
MUST_USE int network_rule_parse(struct arena *arena, const char *text, enum rule_sense sense,
                                struct network_rule *rule, struct error *err);

/* Whether it is about this protocol and port, whatever the address. */
bool network_rule_covers(const struct network_rule *rule, enum protocol protocol, unsigned port);
/* Whether its target is this name, or a wildcard above it. `name` may be NULL. */
bool network_rule_matches_name(const struct network_rule *rule, const char *name);
/* Whether its subnet holds 127.0.0.1 or ::1. A rule on either applies to both. */
bool rule_holds_localhost(const struct network_rule *rule);
/* Whether its target is every address, or every one of a family. */
bool network_rule_is_wide(const struct network_rule *rule);

/* Letters, digits, "-" and "_" between dots, as long as DNS allows. */
bool is_host_name(const char *text);

enum {
    HOST_NAME_SIZE = 256
};
/* Copies a host name in lower case and without a final dot. Otherwise `name` becomes "". */
bool host_name_normalize(const char *text, size_t length, char name[HOST_NAME_SIZE]);
/* "a.b.test" is below "b.test" and "test". */
bool host_name_is_below(const char *name, const char *domain);

struct port_range {
    unsigned first, last;
};
typedef VECTOR(struct port_range) port_ranges;

/* An entry of allow_bind or deny_bind: "*", or ports and "lo-hi" between commas. */
MUST_USE int port_ranges_parse(struct arena *arena, const char *text, port_ranges *ranges,
                               struct error *err);

bool port_ranges_hold_all(const port_ranges *ranges);

/* The rule for one destination. `port` is 0 for none. */
const char *network_rule_format(struct arena *arena, unsigned protocols, const char *target,
                                unsigned port);
