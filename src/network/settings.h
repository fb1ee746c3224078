/*
 * The document that tells sandlock-network what to do, as translate/network.c writes it. Its first
 * argument is a JSON object with the members below. The others, joined, are the array "layers": the
 * kernel limits the length of each argument.
 */
#pragma once

#include "profile/credential.h"

typedef VECTOR(struct network_rule) rule_list;

typedef VECTOR(struct http_rule) http_rule_list;

/* [http] and [credentials], for network/interceptor.h. */
struct http_layer {
    VECTOR(uint16_t) ports; /* none where the profile has no such rule */
    http_rule_list allow, deny;
    VECTOR(struct credential) credentials;
    VECTOR(struct auth_rule) auth;
    const char *ca, *key, *ca_out; /* on the host; each may be NULL */
    bool shows_ca_out;             /* in the container too */
    string_list inject_ca;         /* in the container */
};

/* The rules of one profile. A container can have several, and a connection must pass each. */
struct layer {
    rule_list allow, deny;
    struct http_layer http;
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
    bool covers_roots; /* the CA is shown in the system's bundle too */

    pid_t pod_process; /* whose network it is, and with which the gateway ends; or 0 */

    /* Each may be NULL. */
    const char *record;     /* the folder for network/client.h's files */
    const char *hosts_file; /* on the host: the ones by which the container's names are known */
    const char *resolver_file;
    const char *pod_folder; /* for network/pod.h */
    const char *bind_place; /* in the profile, for messages */

    VECTOR(struct layer) layers;
    struct port_set bindable; /* allow_bind, less deny_bind */
    struct port_set listed;   /* those of them that a job's host holds from the start */
};

/* `args` are the hook's, after its name. */
MUST_USE int settings_parse(struct arena *arena, char *const *args, struct settings *settings,
                            struct error *err);

bool http_layer_binds(const struct http_layer *layer, unsigned port);
/* Whether connections to this port go to the interceptor. Port 0 stands for any. */
bool settings_intercept(const struct settings *settings, unsigned port);
/* Whether anything but the loopback may be reached, and so the caller's proxies count. */
bool settings_reach_out(const struct settings *settings);
