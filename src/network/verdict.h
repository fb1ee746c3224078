/* What the rules say of a destination, or of the lookup of a name. */
#pragma once

#include "network/settings.h"

/* From closed to open. */
enum verdict {
    VERDICT_DENIED,  /* by a rule of `deny` */
    VERDICT_BLOCKED, /* for lack of a rule */
    VERDICT_BY_NAME, /* open, but for no other name */
    VERDICT_OPEN,
};

struct target {
    enum protocol protocol;
    struct subnet address;
    unsigned port;
    const char *name; /* by which the job knows it, or NULL */
    bool guarded;     /* the address is special or the host's own, so only its own rule opens it */
    bool given;       /* the engine gave the name this address, so it opens even a guarded one */
};

enum verdict verdict_of_target(const struct settings *settings, const struct target *target);

/* Open where the rules allow any address, or port 53 of one of `nameservers`. */
enum verdict verdict_of_lookup(const struct settings *settings, const char *name,
                               const subnet_list *nameservers);

/* Where a request goes. */
struct http_target {
    const char *name; /* NULL for an address, or localhost */
    struct subnet address;
    unsigned port;
};

bool http_rule_covers_host(const struct http_rule *rule, const struct http_target *target);
bool http_rule_covers(const struct http_rule *rule, enum rule_sense sense,
                      const struct http_target *target, const char *method,
                      const struct http_path *path);
/* Never VERDICT_BY_NAME. Sets `*denial` with VERDICT_DENIED. */
enum verdict verdict_of_request(const struct settings *settings, const struct http_target *target,
                                const char *method, const struct http_path *path,
                                const struct http_rule **denial);

/* Whether a proxy that looks a name up itself could get round a rule of `deny`. */
bool rules_deny_addresses(const struct settings *settings);
