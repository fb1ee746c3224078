/* The helper's arguments, which translate/network.c writes: a mode, and then KEY=VALUE words. */
#pragma once

#include "profile/network_rule.h"

#define ALL_PROTOCOLS (PROTOCOL_TCP | PROTOCOL_UDP | PROTOCOL_ICMP)

struct placed_rule {
    struct network_rule rule;
    const char *place; /* in the profile, for messages */
};
typedef VECTOR(struct placed_rule) rule_list;

/* Ports that are passed between the two loopbacks. */
struct port_policy {
    struct port_set allowed;
    struct port_set listed; /* those forwarded from the start; the rest, once a server listens */
};

/* What this hook does at network/control_socket.h's socket. */
enum control_role {
    CONTROL_NONE,
    CONTROL_LISTEN,  /* door=awaits */
    CONTROL_CONNECT, /* door=knocks */
};

struct settings {
    bool connects; /* the mode is "connect", for a job; in "filter", an engine connects */
    enum control_role control;

    /* Each is NULL if it was not given. */
    const char *check;       /* only see whether the rules can be enforced */
    const char *layer;       /* tells a container's second profile from its first */
    const char *root;        /* the container's; if NULL, its process's current folder */
    const char *hosts;       /* in the container: where names are pinned */
    const char *resolver;    /* in the container: where its resolv.conf goes */
    const char *nameservers; /* on the host: the resolv.conf that an engine gave it */
    const char *record;      /* the folder for network/client.h's files */
    const char *port_remap;

    rule_list allow, deny;
    const char *bind_place;
    struct port_policy published;          /* from the job to the host */
    struct port_policy host_tcp, host_udp; /* from the host to the job */
};

MUST_USE int settings_parse(struct arena *arena, char *const *args, struct settings *settings,
                            struct error *err);

bool rules_cover(const rule_list *rules, enum protocol protocol, const struct subnet *address,
                 unsigned port);

/* Whether any name may be looked up: the rules allow any address, or one of these resolvers. */
bool settings_allow_dns(const struct settings *settings, const subnet_list *nameservers);

/* Whether a job's packets leave its namespace, for which it takes pasta. */
bool settings_need_pasta(const struct settings *settings);
