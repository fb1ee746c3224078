/*
 * The document that tells sandlock-network what to do, as translate/network.c writes it. Its first
 * argument is a JSON object with the members below. The others, joined, are the array "layers": the
 * kernel limits the length of each argument.
 */
#pragma once

#include "profile/network_rule.h"

typedef VECTOR(struct network_rule) rule_list;

/* The rules of one profile. A container can have several, and a connection must pass each. */
struct layer {
    rule_list allow, deny;
};

/* What this hook does at network/control_socket.h's socket. */
enum control_role {
    CONTROL_NONE,
    CONTROL_LISTEN,
    CONTROL_CONNECT,
};

struct settings {
    bool engine; /* an engine has connected the container; a job has only its loopback */
    enum control_role control;
    bool check;    /* only see whether the rules can be enforced */
    bool audit;    /* let through what "*" would, and record the rules that are lacking */
    bool optional; /* there is no rule, so the job may run even if nothing can be recorded */
    bool port_remap;

    /* Each may be NULL. */
    const char *record;     /* the folder for network/client.h's files */
    const char *hosts_file; /* on the host: the ones by which the container's names are known */
    const char *resolver_file;
    const char *bind_place; /* in the profile, for messages */

    VECTOR(struct layer) layers;
    struct port_set bindable; /* allow_bind, less deny_bind */
    struct port_set listed;   /* those of them that a job's host holds from the start */
};

/* `args` are the hook's, after its name. */
MUST_USE int settings_parse(struct arena *arena, char *const *args, struct settings *settings,
                            struct error *err);
