/* The credentials' secrets, and each form in which a request carries one. */
#pragma once

#include "network/settings.h"

struct secret {
    const struct auth_rule *rule;
    const char *form; /* as the rule sends it: plain, in base64 with the user, or escaped */
};

/* Starts as {0}. */
struct secrets {
    VECTOR(struct secret) by_rule; /* in the order of the rules */
    string_list forms;             /* all that a response must not show, the longest first */
    size_t longest;
};

/* Reads each source once. No error holds a secret. */
MUST_USE int secrets_read(struct arena *arena, const struct settings *settings,
                          struct secrets *secrets, struct error *err);

void secrets_add(struct arena *arena, struct secrets *secrets, const struct auth_rule *rule,
                 const char *value);
