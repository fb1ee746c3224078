/* The grammar of the lists in [http]. */
#pragma once

#include "profile/http_path.h"
#include "profile/network_rule.h"
#include "profile/profile.h"

struct http_rule {
    const char *text;
    const char *method; /* in capitals; NULL for any */
    struct network_rule host;
    const char *path; /* decoded; one that is no prefix has no final slash */
    bool is_prefix;
};

/* METHOD HOST[:PORT][/PATH] */
MUST_USE int http_rule_parse(struct arena *arena, const char *text, struct http_rule *rule,
                             struct error *err);

/* The ports on which the profile's rules hold. */
struct profile_numbers profile_http_ports(struct arena *arena, const struct profile *policy);

/* The words between spaces. */
string_list http_rule_words(struct arena *arena, const char *text);

/* Capitals, "-" and "_". Some servers ignore case, so no other spelling is let through. */
bool is_http_method(const char *text);

/* A denial also covers each spelling that some servers would take for its path. */
bool http_rule_covers_path(const struct http_rule *rule, enum rule_sense sense,
                           const struct http_path *path);
